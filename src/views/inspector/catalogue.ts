import { existsSync } from 'node:fs';
import { digest } from '../../base/digest.js';
import { lazy } from '../../base/lazy.js';
import { groupBy } from '../../base/lists.js';
import type { Cassette } from '../../cassette/cassette.js';
import type { Entry } from '../../cassette/entry.js';
import { type CassetteFile, findCassettes, loadCassettes } from '../../cassette/load.js';
import { wordsOf } from '../../cassette/messages.js';
import type { Inspected } from './inspected.js';
import type { CassetteRow } from './model.js';
import type { Scrubber } from './scrubber.js';

function titleOf({ head: { prompt, http, marker, label, when, queue } }: Entry): string {
  return (
    http ?? prompt ?? marker ?? label ?? (when ? `when ${JSON.stringify(when)}` : queue ? 'queued' : '(no prompt)')
  );
}

/** A number that stands for some values, the same in every run. */
const numberFor = (...values: unknown[]): number => Number.parseInt(digest(JSON.stringify(values), 12), 16);

/**
 * An id for each of a cassette's entries. It stands for the request, so a link still holds once the reply is edited or
 * other exchanges are added. Entries that answer one request are told apart by their content.
 */
function idsIn({ file, entries }: Cassette): Map<Entry, number> {
  const byRequest = groupBy(entries, (entry) => {
    const { marker, turn, step } = entry.head;
    return numberFor(file, titleOf(entry), wordsOf(entry.head), marker, turn, step);
  });
  const ids = new Map<Entry, number>();
  for (const [request, takes] of byRequest) {
    for (const [content, copies] of groupBy(takes, (entry) => (takes.length > 1 ? entry.id : '')))
      for (const [nth, entry] of copies.entries()) ids.set(entry, content ? numberFor(request, content, nth) : request);
  }
  return ids;
}

/** The cassettes as they are now, with an id for every exchange. While recording, they are read from disk. */
export class Catalogue {
  readonly cassettes: Cassette[];
  /** For each file, its entries' ids, and its entries by `Entry.id`. Both need it read, so they are made on first use. */
  readonly #files = new Map<string, { ids(): Map<Entry, number>; byContent(): Map<string, Entry[]> }>();
  /** Every entry by its id, in the order of the files. */
  readonly entries = lazy(() => {
    const all = this.cassettes.flatMap(({ entries }) => entries);
    return new Map(all.map((entry) => [this.idOf(entry) ?? 0, entry]));
  });

  /** `ofTests` are listed after the session's own. */
  constructor({ store, settings }: Inspected, ofTests: CassetteFile[]) {
    const own = settings.record
      ? loadCassettes(findCassettes(store.paths.length > 0 ? store.paths : [store.folder], true))
      : store.set.cassettes;
    const listed = new Set(own.map(({ file }) => file));
    this.cassettes = [...own, ...loadCassettes(ofTests.filter(({ file }) => !listed.has(file) && existsSync(file)))];
    for (const cassette of this.cassettes) {
      const byContent = lazy(() => groupBy(cassette.entries, ({ id }) => id));
      this.#files.set(cassette.file, { ids: lazy(() => idsIn(cassette)), byContent });
    }
  }

  /** The id of an entry, which may come from another reading of its file. */
  idOf(entry: Entry): number | undefined {
    const file = this.#files.get(entry.cassette.file);
    if (file?.ids().has(entry)) return file.ids().get(entry);
    const alike = file?.byContent().get(entry.id) ?? [];
    return file?.ids().get(alike.find(({ line }) => line === entry.line) ?? alike[0] ?? entry);
  }

  /** The latest recording in a file of the request with this digest. */
  recordingOf(file: string, digest: string): Entry | undefined {
    const { entries } = this.cassettes.find((cassette) => cassette.file === file) ?? {};
    return entries?.findLast((entry) => entry.bytes.includes(digest));
  }

  rows(scrub: Scrubber): CassetteRow[] {
    return this.cassettes.map(({ name, file, problem, entries }) => ({
      id: numberFor(file),
      name: scrub.text(name),
      file: scrub.text(file),
      problem: problem && scrub.text(problem),
      exchanges: entries.map((entry) => {
        const { http, turn, step = 0 } = entry.head;
        return {
          id: this.idOf(entry) ?? 0,
          line: entry.line,
          title: scrub.line(titleOf(entry)),
          ...(http === undefined && { turn, step }),
        };
      }),
    }));
  }
}
