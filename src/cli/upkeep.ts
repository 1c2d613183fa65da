import type { Command } from 'commander';
import { MockllmError } from '../base/errors.js';
import { count, oneLine } from '../base/text.js';
import type { Cassette } from '../cassette/cassette.js';
import { loadCassettes } from '../cassette/load.js';
import { rewriteCassettes } from '../record/rewrite.js';
import { isTestCassette } from '../suite/discovery.js';
import { ambiguousIn, brokenIn, type Finding, findingAt, oldIn, secretsIn } from '../upkeep/check.js';
import { describeListings, listingOf } from '../upkeep/list.js';
import { readWhole } from '../upkeep/read.js';
import { readReports, type Unused, unusedIn } from '../upkeep/report.js';
import { removeEmptyFolders } from '../upkeep/test-cassettes.js';
import { describeTranscript, shownOf } from '../views/show.js';
import { showProgress } from './log.js';
import { type Job, jobOf } from './output.js';

/** Names the broken cassettes, and gives the exit code. */
function warnOfBroken(job: Job, cassettes: { problem?: string }[]): number {
  const problems = cassettes.flatMap(({ problem }) => problem ?? []);
  for (const problem of problems) job.warn(problem);
  return problems.length > 0 ? 1 : 0;
}

/** A job with reports. A shell turns `--report *.json` into one value and more arguments, which are reports too. */
function withReports(command: Command, args: string[]): Job & { reports: string[] } {
  const isReport = (path: string): boolean => /\.json$/i.test(path);
  const paths = args.filter((path) => !isReport(path));
  return { ...jobOf(command, paths), reports: [...(command.opts().report ?? []), ...args.filter(isReport)] };
}

/** What a job's reports leave unused. Where no plugin took part, a test's cassette is like any other that is named. */
function unusedBy(job: Job & { reports: string[] }, cassettes: Cassette[], unfiltered?: boolean): Unused {
  const reports = readReports(job.reports, unfiltered);
  const areApart = job.isDefault || reports.some(({ tests }) => tests);
  const ofTests = cassettes.filter(({ file }) => areApart && isTestCassette(file));
  const shared = cassettes.filter(({ file }) => !(areApart && isTestCassette(file)));
  const unused = unusedIn({ shared, ofTests }, reports, unfiltered);
  if (unused.doubt) job.warn(`the shared cassettes were left out, since ${unused.doubt}`);
  return unused;
}

/** `mockllm ls` */
export function ls(command: Command, paths: string[]): number {
  const job = jobOf(command, paths);
  const listings = Array.from(readWhole(job.cassettes(), showProgress('read')), listingOf);
  job.print(listings, () => describeListings(listings));
  return warnOfBroken(job, listings);
}

/** `mockllm show` */
export function show(command: Command, paths: string[]): number {
  const job = jobOf(command, paths);
  const shown = Array.from(readWhole(job.cassettes(), showProgress('read')), ({ file, entries, problem }) => ({
    file,
    exchanges: entries.map((entry) => shownOf(entry, job.rules.secrets)),
    problem,
  }));
  job.print(shown, () => shown.map(({ file, exchanges }) => describeTranscript(file, exchanges)).join('\n\n'));
  return warnOfBroken(job, shown);
}

/** `mockllm check` */
export function check(command: Command, args: string[]): number {
  const job = withReports(command, args);
  const { rules, options, reports, print } = job;
  const cassettes: Cassette[] = [];
  const found: Finding[][] = [];
  for (const cassette of readWhole(job.cassettes(), showProgress('checked'))) {
    cassettes.push(cassette);
    found.push(brokenIn(cassette), secretsIn(cassette, rules.secrets));
    if (options.maxAge !== undefined) found.push(oldIn(cassette, options.maxAge));
  }
  const entries = cassettes.flatMap((cassette) => cassette.entries);
  if (!options.isolated) found.push(ambiguousIn(cassettes, rules));
  const { shared = [], ofTests = [] } = reports.length > 0 ? unusedBy(job, cassettes, command.opts().unfiltered) : {};
  const unused = [...shared, ...ofTests];
  found.push(unused.map((entry) => findingAt(entry, 'unused', 'no run used this exchange; mockllm prune removes it')));
  const problems = found.flat();
  print({ ok: problems.length === 0, cassettes: cassettes.length, exchanges: entries.length, problems }, () =>
    [
      ...problems.map(({ kind, file, line, message }) => `${file}:${line}: ${kind}: ${message}`),
      `${count(entries.length, 'exchange')} in ${count(cassettes.length, 'cassette')}: ${count(problems.length, 'problem')}`,
    ].join('\n'),
  );
  return problems.length > 0 ? 1 : 0;
}

/** `mockllm prune` */
export async function prune(command: Command, args: string[]): Promise<number> {
  const job = withReports(command, args);
  const { dryRun = false, unfiltered } = command.opts();
  if (job.reports.length === 0)
    throw new MockllmError('prune needs --report, from a run such as: mockllm run --report run.json -- npm test');
  const cassettes = loadCassettes(job.cassettes(), Number.POSITIVE_INFINITY);
  if (warnOfBroken(job, cassettes)) return 1;
  const entries = cassettes.flatMap((cassette) => cassette.entries);
  const { shared, ofTests } = unusedBy(job, cassettes, unfiltered);
  const remove = [...shared, ...ofTests];
  const removed = remove.map(({ cassette: { file }, line, head: { marker, prompt, http, step = 0 } }) => {
    return { file, line, marker, prompt, http, step };
  });
  if (!dryRun) await rewriteCassettes({ remove }, job.rules.secrets, showProgress('rewrote'));
  removeEmptyFolders(ofTests);
  // Each line is redacted before it is shortened, since a part of a secret would not be recognised.
  job.print({ dryRun, kept: entries.length - removed.length, removed }, () =>
    [
      ...removed.map(
        ({ file, line, marker, prompt, http, step }) =>
          `${file}:${line}: ${oneLine(job.rules.secrets.redactor.text(`step ${step} ${prompt ?? marker ?? http ?? ''}`))}`,
      ),
      `${dryRun ? 'would remove' : 'removed'} ${removed.length} of ${count(entries.length, 'exchange')}`,
    ].join('\n'),
  );
  return 0;
}
