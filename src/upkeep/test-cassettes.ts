import { existsSync, readdirSync, rmdirSync } from 'node:fs';
import { dirname } from 'node:path';
import * as v from 'valibot';
import { portablePath } from '../base/files.js';
import { count } from '../base/text.js';
import type { Cassette } from '../cassette/cassette.js';
import type { Entry } from '../cassette/entry.js';
import { loadCassettes } from '../cassette/load.js';
import { partsOfPath } from '../suite/cassette-path.js';
import { findTestCassettes } from '../suite/discovery.js';
import type { Roster } from '../suite/roster.js';

// What pruning removes from the cassettes that belong to tests. It goes by what the runners have said, so a test that
// was skipped, filtered out or left to another runner keeps its cassette.

const idsByCassette = v.record(v.string(), v.array(v.string()));

/** What a report holds of a run's tests, each known by its cassette's path. */
export const testsSchema = v.object({
  /** Every test of the files that were loaded. */
  declared: v.array(v.string()),
  /** What each test that passed did not use. */
  unused: idsByCassette,
  /** What the cassettes held as the run ended. Anything newer is left alone. */
  found: idsByCassette,
});
export type TestsReport = v.InferOutput<typeof testsSchema>;

/** The tests' cassettes below the working folder, with every document checked. */
export const loadTestCassettes = (): Cassette[] => loadCassettes(findTestCassettes('.'), Number.POSITIVE_INFINITY);

/** The report of a run whose tests have ended. */
export function testsReportOf({ declared, unused }: Roster, cassettes: Cassette[]): TestsReport {
  const found = cassettes.map(({ file, entries }) => [portablePath(file), entries.map(({ id }) => id)]);
  return { declared: [...declared], unused: Object.fromEntries(unused), found: Object.fromEntries(found) };
}

/** Names a test file as one project runs it. */
function groupOf(cassette: string): string {
  const { file, project } = partsOfPath(cassette);
  return `${project}@${file}`;
}

/** The tests of one run, or of all its shards. */
export class TestCoverage {
  readonly #reports: TestsReport[];
  readonly #declared: Set<string>;
  readonly #loaded: Set<string>;
  /** The tests that were declared, and passed nowhere. */
  readonly #leftOut: string[];

  constructor(reports: TestsReport[]) {
    this.#reports = reports;
    this.#declared = new Set(reports.flatMap(({ declared }) => declared));
    this.#loaded = new Set(Array.from(this.#declared, groupOf));
    const isLeftOut = (test: string): boolean => !partsOfPath(test).isOutside && this.#unusedLists(test).length === 0;
    this.#leftOut = [...this.#declared].filter(isLeftOut);
  }

  #unusedLists(cassette: string): string[][] {
    return this.#reports.flatMap(({ unused }) => (unused[cassette] ? [unused[cassette]] : []));
  }

  #isDeleted(cassette: string): boolean {
    if (this.#declared.has(cassette) || this.#unusedLists(cassette).length > 0) return false;
    return this.#loaded.has(groupOf(cassette)) || !existsSync(partsOfPath(cassette).file);
  }

  /** The exchanges of deleted tests, and those that a test which passed did not use. */
  unusedIn(cassettes: Cassette[]): Entry[] {
    const incomplete = new Set(this.#leftOut.map(groupOf));
    return cassettes.flatMap(({ file, entries, problem }) => {
      const path = portablePath(file);
      const group = groupOf(path);
      const found = new Set(this.#reports.flatMap((report) => report.found[path] ?? []));
      if (problem !== undefined || entries.some(({ id }) => !found.has(id))) return [];
      if (this.#isDeleted(path)) return entries;
      // A hook of a suite that was left out may need what the others did not.
      if (partsOfPath(path).isOutside && (incomplete.has(group) || !this.#loaded.has(group))) return [];
      const lists = this.#unusedLists(path);
      return lists.length > 0 ? entries.filter(({ id }) => lists.every((unused) => unused.includes(id))) : [];
    });
  }

  /** Why the shared folder may hold what a test needs, although the run did not use it. */
  doubtAbout(cassettes: Cassette[]): string | undefined {
    const isUnseen = (path: string): boolean => !this.#loaded.has(groupOf(path)) && !this.#isDeleted(path);
    const unseen = cassettes.map(({ file }) => portablePath(file)).find(isUnseen);
    if (unseen) return `the tests of ${portablePath(partsOfPath(unseen).file)} did not all run`;
    return this.#leftOut.length > 0 ? `${count(this.#leftOut.length, 'test was', 'tests were')} skipped` : undefined;
  }
}

/** Removes the folders of some deleted cassettes, and then `__cassettes__`, where that leaves them empty. */
export function removeEmptyFolders(removed: Entry[]): void {
  const folders = new Set(removed.map(({ cassette }) => dirname(cassette.file)));
  for (const folder of [...folders, ...Array.from(folders, (one) => dirname(one))])
    if (existsSync(folder) && readdirSync(folder).length === 0) rmdirSync(folder);
}
