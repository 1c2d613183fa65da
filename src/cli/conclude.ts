import type { Summary } from '../journal/entry.js';
import { type Verdict, verdictOf } from '../journal/verdict.js';
import type { Config } from '../server/config.js';
import type { Service } from '../server/service.js';
import type { Suite } from '../suite/suite.js';
import type { Outcome } from '../suite/test-session.js';
import { planPruning } from './pruning.js';

const NO_REQUESTS = [
  'there are cassettes, but the command made no request, so nothing was checked.',
  'Either it ran no test that calls a model,',
  'or its client went past mockllm: it may run in a container or in a server that was started earlier,',
  'have a cleaned environment, or call a host that needs --intercept. See docs/interception.md',
].join('\n');

const UNNAMED =
  'some calls came during a test without its name, and so belong to the shared cassettes. If a page calls the app at another origin, add that to appOrigins. See docs/testing.md';

const NO_PLUGIN =
  'tests have cassettes of their own in __cassettes__, but no plugin took part; pytest needs -p mockllm. See docs/testing.md';

/** A run whose command has ended. */
export interface EndedRun {
  server: Service;
  suite: Suite;
  options: Config & { unfiltered?: boolean };
  /** Whether the command passed without being interrupted. */
  passed: boolean;
  /** Why it is not the whole suite, if it is a shard or had a filter. */
  whyPartial?: string;
  /** Whether the project has cassettes that belong to tests. */
  hasTestCassettes: boolean;
  /** What went wrong outside any test, where no runner could be told. */
  leftOpen: Outcome;
}

/** How a run went. Its verdict leaves out the tests that have a plugin, since their runner has judged them. */
export interface Conclusion extends Verdict {
  /** This covers those tests too. */
  summary: Summary;
  /** Whether what was recorded into the shared cassettes was kept. */
  isSharedSaved: boolean;
}

/** The likely causes of what a run has shown. */
function hintsFor({ suite, options, hasTestCassettes }: EndedRun, { misses }: Summary): string[] {
  return [
    ...(suite.hadUnnamedCalls && (options.record || misses.length > 0) ? [UNNAMED] : []),
    ...(misses.length > 0 && hasTestCassettes && !suite.roster.hasTests ? [NO_PLUGIN] : []),
  ];
}

/** Closes a run's server, saves and prunes what it may, and judges the run. */
export async function conclude(run: EndedRun): Promise<Conclusion> {
  const { server, suite, options, passed, whyPartial, leftOpen } = run;
  const { mock, session } = server;
  const { roster } = suite;
  for (const failure of leftOpen.failures) session.journal.problem(failure);
  const isSilent = Object.keys(roster.addedTo(mock.summary()).counts).length === 0;
  if (isSilent && passed && !whyPartial && session.store.set.entries.length > 0) session.journal.problem(NO_REQUESTS);

  const pruning = options.prune && !whyPartial ? planPruning(server, roster, options.unfiltered) : undefined;
  // A test that passed may need what was recorded outside it, such as a backend's calls as it started.
  const maySave = passed || (options.record === true && roster.unused.size > 0);
  const own = await mock.close({ passed: maySave, prune: passed && pruning !== undefined && !pruning.doubt });
  const judge = (asPassed: boolean): Verdict =>
    verdictOf(own, { strict: options.strict, passed: asPassed, partial: Boolean(whyPartial) });
  const pruned = judge(passed).sound ? await pruning?.pruneTests() : undefined;
  own.problems.push(...(pruned?.problems ?? []));

  const notes = [...leftOpen.notes, ...(pruned?.notes ?? []), ...hintsFor(run, own)];
  const doubt = options.prune && (whyPartial ?? pruning?.doubt);
  const spared = pruning && roster.hasTests ? ' from the shared cassettes' : '';
  if (doubt) notes.push(`nothing was pruned${spared}, since ${doubt}`);
  own.notes.push(...notes.map(session.journal.secrets.redactor.text));
  return { ...judge(passed), summary: roster.addedTo(own), isSharedSaved: judge(maySave).sound };
}
