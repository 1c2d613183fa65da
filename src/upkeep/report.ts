import { readFileSync } from 'node:fs';
import * as v from 'valibot';
import { MockllmError, messageOf } from '../base/errors.js';
import { parseJson } from '../base/json.js';
import type { Cassette } from '../cassette/cassette.js';
import type { Entry } from '../cassette/entry.js';
import type { Summary } from '../journal/entry.js';
import type { Session } from '../server/session.js';
import { OVERRIDE_HINT, type Shard, tooFewUsed } from './coverage.js';
import { TestCoverage, type TestsReport, testsSchema } from './test-cassettes.js';

/** How a run ended, and how much of its suite it covered. */
export interface RunResult {
  passed: boolean;
  shard?: Shard;
  /** Why it seems to have left tests out. */
  filter?: string;
  summary: Summary;
  /** Absent if no plugin took part. */
  tests?: TestsReport;
}

/** What `--report file.json` holds. Exchanges are named by their content, which is the same in every checkout and layout. */
const reportSchema = v.object({
  mockllmReport: v.literal(1),
  passed: v.boolean(),
  shard: v.optional(v.object({ index: v.number(), total: v.number() })),
  filter: v.optional(v.string()),
  used: v.array(v.string()),
  unused: v.array(v.string()),
  tests: v.optional(testsSchema),
});
type Report = v.InferOutput<typeof reportSchema>;

/** The report of a run that has ended. */
export function reportOf({ store }: Session, outcome: RunResult): Report & RunResult {
  const unused = new Set(store.unused());
  const used = store.set.entries.filter((entry) => !unused.has(entry));
  return { mockllmReport: 1, ...outcome, used: used.map(({ id }) => id), unused: [...unused].map(({ id }) => id) };
}

function readReport(file: string): Report {
  let text: string;
  try {
    text = new TextDecoder().decode(readFileSync(file));
  } catch (error) {
    throw new MockllmError(`cannot read the report ${file}: ${messageOf(error)}`);
  }
  if (!text) throw new MockllmError(`${file} is empty: its run did not finish`);
  const result = v.safeParse(reportSchema, parseJson(text));
  if (!result.success) throw new MockllmError(`${file} is not a report; write one with mockllm run --report run.json`);
  return result.output;
}

function checkShards(shards: Shard[]): void {
  const [total = 0, other] = new Set(shards.map((shard) => shard.total));
  if (other) throw new MockllmError(`the reports are of different runs: one of ${total} shards, and one of ${other}`);
  for (let index = 1; index <= total; index++) {
    if (!shards.some((shard) => shard.index === index))
      throw new MockllmError(`the report of shard ${index}/${total} is missing`);
  }
}

/** Reads some reports. Throws unless they make up one whole, passing run. */
export function readReports(files: string[], unfiltered = false): (Report & { file: string })[] {
  const reports = files.map((file) => {
    const report = readReport(file);
    if (!report.passed) throw new MockllmError(`${file} is of a failed run, which may have stopped early`);
    if (report.filter && !unfiltered) throw new MockllmError(`${file} is of a filtered run: ${report.filter}`);
    return { ...report, file };
  });
  checkShards(reports.flatMap(({ shard }) => shard ?? []));
  return reports;
}

/** What some reports leave unused, of the `shared` cassettes and of the tests' own. */
export interface Unused {
  shared: Entry[];
  ofTests: Entry[];
  /** Why what is unused in the shared cassettes was not listed. */
  doubt?: string;
}

/** The entries that no report used. Throws if the run did not have the shared cassettes as they are now. */
export function unusedIn(
  cassettes: { shared: Cassette[]; ofTests: Cassette[] },
  reports: ReturnType<typeof readReports>,
  unfiltered = false,
): Unused {
  const entries = cassettes.shared.flatMap((cassette) => cassette.entries);
  for (const { file, used, unused } of reports) {
    const loaded = new Set([...used, ...unused]);
    const unknown = entries.find((entry) => !loaded.has(entry.id));
    if (unknown)
      throw new MockllmError(
        `${file} is stale: its run did not load ${unknown.place} as it is now; run the tests again`,
      );
  }
  const used = new Set(reports.flatMap((report) => report.used));
  const shared = entries.filter((entry) => !used.has(entry.id));
  const tests = reports.flatMap((report) => report.tests ?? []);
  const coverage = tests.length > 0 ? new TestCoverage(tests) : undefined;
  const doubt = unfiltered
    ? undefined
    : sharedDoubt(entries.length - shared.length, shared.length, coverage, cassettes.ofTests);
  if (doubt && !coverage) throw new MockllmError(doubt);
  return { shared: doubt ? [] : shared, ofTests: coverage?.unusedIn(cassettes.ofTests) ?? [], doubt };
}

/** Why the exchanges that a run left unused in the shared cassettes may still be needed, if they may. */
export function sharedDoubt(
  used: number,
  unused: number,
  coverage: TestCoverage | undefined,
  ofTests: Cassette[],
): string | undefined {
  const leftOut = unused > 0 ? coverage?.doubtAbout(ofTests) : undefined;
  return leftOut ? `${leftOut}; ${OVERRIDE_HINT}` : tooFewUsed(used, unused);
}
