import { lazy } from '../../base/lazy.js';
import { groupBy } from '../../base/lists.js';
import type { Cassette } from '../../cassette/cassette.js';
import type { Entry } from '../../cassette/entry.js';
import { findCassettes, loadCassettes } from '../../cassette/load.js';
import type { Inspected } from './inspected.js';
import type { CassetteRow } from './model.js';
import type { Scrubber } from './scrubber.js';

function titleOf({ head: { prompt, http, marker, label, when, queue } }: Entry): string {
  return prompt ?? http ?? marker ?? label ?? (when ? `when ${JSON.stringify(when)}` : queue ? 'queued' : '');
}

/** The cassettes as they are now, with every exchange numbered. While recording, they are read from disk. */
export class Catalogue {
  readonly cassettes: Cassette[];
  readonly entries: Entry[];
  readonly #session: Inspected;
  readonly #numbers: Map<Entry, number>;
  /** For each file, its entries by `Entry.id`. An id needs its document parsed, so a file is indexed on first use. */
  readonly #byContent = new Map<string, () => Map<string, Entry[]>>();

  constructor(session: Inspected) {
    const { paths: cassettes } = session.store;
    this.#session = session;
    this.cassettes = session.settings.record
      ? loadCassettes(findCassettes(cassettes.length > 0 ? cassettes : [session.store.folder], true))
      : session.store.set.cassettes;
    this.entries = this.cassettes.flatMap(({ entries }) => entries);
    this.#numbers = new Map(this.entries.map((entry, number) => [entry, number]));
    for (const { file, entries } of this.cassettes) {
      const index = lazy(() => groupBy(entries, ({ id }) => id));
      this.#byContent.set(file, index);
    }
  }

  /** The number of an entry, which may come from an earlier reading of its file. */
  idOf(entry: Entry): number | undefined {
    if (this.#numbers.has(entry)) return this.#numbers.get(entry);
    const alike = this.#byContent.get(entry.cassette.file)?.().get(entry.id) ?? [];
    return this.#numbers.get(alike.find(({ line }) => line === entry.line) ?? alike[0] ?? entry);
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
        const { turn, step } = entry.head;
        return { id: id++, line: entry.line, title: scrub.line(titleOf(entry)), turn, step };
      }),
    }));
  }
}
