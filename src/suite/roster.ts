import { portablePath } from '../base/files.js';
import type { Entry } from '../cassette/entry.js';
import type { Summary } from '../journal/entry.js';
import type { Trace } from '../journal/trace.js';
import { cassettePath, outsidePath, type TestPlace } from './cassette-path.js';

/** What a runner knows of its suite. */
export interface Declaration {
  /** Every test of some files, whether or not it ran. */
  tests?: TestPlace[];
  /** What made it leave tests out, such as `.only`. */
  filter?: string;
  /** Which part of the suite it ran, where it reports only that part's tests. */
  shard?: { index: number; total: number };
}

/** Which tests a run has, and what became of each. Tests are known by their cassettes' portable paths. */
export class Roster {
  readonly declared = new Set<string>();
  /** For each test that has passed, the ids of the exchanges that it did not use. */
  readonly unused = new Map<string, string[]>();
  filter?: string;
  shard?: Declaration['shard'];
  readonly #saved = new WeakMap<Trace, boolean>();
  readonly #counts: Summary['counts'] = {};
  /** That of each test's last attempt. */
  readonly #summaries = new Map<string, Summary>();

  declare({ tests = [], filter, shard }: Declaration): void {
    for (const test of tests) this.declared.add(portablePath(cassettePath(test))).add(portablePath(outsidePath(test)));
    this.filter ??= filter;
    this.shard ??= shard;
  }

  /** Notes an attempt. `unused` is given if it passed. */
  note(cassette: string, summary: Summary, unused?: Entry[]): void {
    const path = portablePath(cassette);
    addCounts(this.#counts, summary.counts);
    this.#summaries.set(path, summary);
    const before = this.unused.get(path);
    const ids = unused?.map(({ id }) => id).filter((id) => before?.includes(id) ?? true);
    if (ids) this.unused.set(path, ids);
  }

  /** Notes the calls that came after a test had ended. Gives whether it passed, and still leaves an exchange unused. */
  noteLate(cassette: string, { counts }: Summary, unused: Entry[]): boolean {
    const path = portablePath(cassette);
    addCounts(this.#counts, counts);
    const left = this.unused.get(path)?.filter((id) => unused.some((entry) => entry.id === id));
    if (left) this.unused.set(path, left);
    return Boolean(left?.length);
  }

  /** Notes whether what a session recorded for these exchanges has reached its cassette. */
  noteSaved(traces: Trace[], isSaved: boolean): void {
    for (const trace of traces) this.#saved.set(trace, isSaved);
  }

  /** That, or nothing for an exchange that was no test's. */
  isSaved(trace: Trace): boolean | undefined {
    return this.#saved.get(trace);
  }

  /** Whether a plugin has taken part in the run. */
  get hasTests(): boolean {
    return this.#summaries.size + this.declared.size > 0;
  }

  /** A run's own summary, with those of its tests added. */
  addedTo({ counts, ...lists }: Summary): Summary {
    const all = [lists, ...this.#summaries.values()];
    const merged = (Object.keys(lists) as (keyof typeof lists)[]).map((key) => [
      key,
      [...new Set(all.flatMap((one) => one[key]))],
    ]);
    return { ...Object.fromEntries(merged), counts: addCounts({ ...counts }, this.#counts) };
  }
}

function addCounts(sum: Summary['counts'], more: Summary['counts']): Summary['counts'] {
  for (const source of Object.keys(more) as (keyof typeof more)[])
    sum[source] = (sum[source] ?? 0) + (more[source] ?? 0);
  return sum;
}
