import type { Cassette, Entry } from '../../cassette/cassette.js';
import { findCassettes, loadCassettes } from '../../cassette/load.js';
import type { Inspected } from './inspected.js';
import type { CassetteRow } from './model.js';
import type { Scrubber } from './scrubber.js';

const keyOf = (entry: Entry): string => `${entry.id} ${entry.cassette.file}`;

function titleOf({ hint: { prompt, http, marker, label, when, queue } }: Entry): string {
  return prompt ?? http ?? marker ?? label ?? (when ? `when ${JSON.stringify(when)}` : queue ? 'queued' : '');
}

/** The cassettes as they are now, with every exchange numbered. A recorder's are read from disk, where its work is. */
export class Catalogue {
  readonly cassettes: Cassette[];
  readonly entries: Entry[];
  readonly #session: Inspected;
  readonly #ids = new Map<string, number[]>();

  constructor(session: Inspected) {
    const { paths: cassettes } = session.store;
    this.#session = session;
    this.cassettes = session.settings.record
      ? loadCassettes(findCassettes(cassettes.length > 0 ? cassettes : [session.store.folder], true))
      : session.store.set.cassettes;
    this.entries = this.cassettes.flatMap(({ entries }) => entries);
    for (const [id, entry] of this.entries.entries()) {
      const key = keyOf(entry);
      if (!this.#ids.get(key)?.push(id)) this.#ids.set(key, [id]);
    }
  }

  /** The number of an entry, which may come from an earlier reading of its file. */
  idOf(entry: Entry): number | undefined {
    const ids = this.#ids.get(keyOf(entry));
    return ids?.find((id) => this.entries[id]?.line === entry.line) ?? ids?.[0];
  }

  /** The latest recording in a file of the request with this digest. */
  recordingOf(file: string, digest: string): Entry | undefined {
    const { entries } = this.cassettes.find((cassette) => cassette.file === file) ?? {};
    return entries?.findLast((entry) => entry.bytes.includes(digest));
  }

  unused(): number[] {
    return this.#session.store.unused().flatMap((entry) => this.idOf(entry) ?? []);
  }

  rows(scrub: Scrubber): CassetteRow[] {
    let id = 0;
    return this.cassettes.map(({ name, file, problem, entries }) => ({
      name: scrub.text(name),
      file: scrub.text(file),
      problem: problem && scrub.text(problem),
      exchanges: entries.map((entry) => {
        const { turn, step } = entry.hint;
        return { id: id++, line: entry.line, title: scrub.line(titleOf(entry)), turn, step };
      }),
    }));
  }
}
