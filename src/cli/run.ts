import { createRequire } from 'node:module';
import type { Command } from 'commander';
import { describeSummary } from '../journal/describe.js';
import { verdictOf } from '../journal/verdict.js';
import { layered, modeOf, serverOptions } from '../server/config.js';
import { baseUrlsAndKeys } from '../server/environment.js';
import { startSession } from '../server/start.js';
import { findTestCassettes, sourcesOfFiles } from '../suite/discovery.js';
import { openHost } from '../suite/host.js';
import { Suite } from '../suite/suite.js';
import { announce } from '../transport/announce.js';
import { filterIn, OVERRIDE_HINT, parseShard, shardIn } from '../upkeep/coverage.js';
import { loadTestCassettes, testsReportOf } from '../upkeep/test-cassettes.js';
import { execute } from './execute.js';
import { optionsOf } from './flags.js';
import { logExchanges } from './log.js';
import { planPruning } from './pruning.js';
import { startReports } from './reports.js';
import { rerun } from './rerun.js';
import { optimiseLate } from './warm-up.js';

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

/** Serves for one command. Gives the command's exit code, or 1 if it passed although a request failed. */
export async function run(command: Command, words: string[]): Promise<number> {
  const { flags, config, merged } = optionsOf(command);
  const given = command.opts<{ shard?: string; unfiltered?: boolean; config?: string }>();
  const mode = modeOf(flags, config);
  const options = { ...merged, ...mode, watch: false };
  const givenShard = given.shard === undefined ? undefined : parseShard(given.shard);
  const testCassettes = findTestCassettes('.');
  const suite = new Suite();
  const harness = {
    staged: true,
    tunnels: true,
    // A suite may have only its tests' own cassettes, or only scripts.
    optionalCassettes: !flags.cassettes && (!config.cassettes || testCassettes.length > 0),
    otherSources: sourcesOfFiles(testCassettes),
    fileGateways: suite.fileGateways(),
    sharedReply: suite.sharedCalls.replyFor,
    createAuthority: suite.authority,
    commandFor: rerun(command, words, Boolean(options.upstream?.length)),
  };
  const server = await startSession(serverOptions(options), harness, (own) => suite.handlers(() => own, true));
  const { mock, session, interception } = server;
  const { roster } = suite;
  optimiseLate(session.journal);
  suite.run = { server, mode, config, flags: given.config ? layered(config, flags) : flags };
  const writeReports = await startReports(options.report, mock, session);
  const flush = logExchanges(mock, options.quiet);
  const host = await openHost(suite, process.env);
  const needsRoster = options.prune || options.report !== undefined || options.strict;
  const env = {
    ...(needsRoster && { PW_TEST_REPORTER: createRequire(import.meta.url).resolve('#playwright-reporter') }),
    ...process.env,
    ...baseUrlsAndKeys(session, mock.url),
    ...interception?.trust,
    ...interception?.proxy,
    ...host.variables,
  };
  const withdraw = announce(process.pid, mock.url);
  const execution = await execute(words, env);
  withdraw();
  const leftOpen = await host.close();
  for (const failure of leftOpen.failures) session.journal.problem(failure);

  const { code, whole } = execution;
  const shard = givenShard ?? shardIn(words) ?? roster.shard;
  const filter = given.unfiltered
    ? undefined
    : (filterIn(words) ?? (roster.filter && `${roster.filter}; ${OVERRIDE_HINT}`));
  const whyPartial =
    shard && shard.total > 1 ? 'it is one shard of several; give `mockllm prune` the report of each' : filter;
  const isSilent = Object.keys(roster.addedTo(mock.summary()).counts).length === 0;
  if (isSilent && whole && !whyPartial && session.store.set.entries.length > 0) session.journal.problem(NO_REQUESTS);
  const pruning = options.prune && !whyPartial ? planPruning(server, roster, given.unfiltered) : undefined;
  // A test that passed may need what was recorded outside it, such as a backend's calls as it started.
  const maySave = whole || (options.record === true && roster.unused.size > 0);
  const own = await mock.close({ passed: maySave, prune: whole && pruning !== undefined && !pruning.doubt });
  const circumstances = { strict: options.strict, passed: whole, partial: Boolean(whyPartial) };
  const pruned = verdictOf(own, circumstances).sound ? await pruning?.pruneTests() : undefined;
  own.problems.push(...(pruned?.problems ?? []));
  const { failures, sound } = verdictOf(own, circumstances);

  const doubt = options.prune ? (whyPartial ?? pruning?.doubt) : undefined;
  const notes = [
    ...leftOpen.notes,
    ...(pruned?.notes ?? []),
    ...(doubt
      ? [`nothing was pruned${whyPartial || !roster.hasTests ? '' : ' from the shared cassettes'}, since ${doubt}`]
      : []),
    ...(suite.hadUnnamedCalls && (options.record || own.misses.length > 0) ? [UNNAMED] : []),
    ...(own.misses.length > 0 && testCassettes.length > 0 && !roster.hasTests ? [NO_PLUGIN] : []),
  ];
  const summary = roster.addedTo({
    ...own,
    notes: [...own.notes, ...notes.map(session.journal.secrets.redactor.text)],
  });
  flush();
  process.stderr.write(`${describeSummary(whyPartial ? { ...summary, unused: [] } : summary, options.strict)}\n`);
  const tests = options.report && roster.hasTests ? testsReportOf(roster, loadTestCassettes()) : undefined;
  const isOwnSaved = verdictOf(own, { strict: options.strict, passed: maySave }).sound;
  await writeReports(
    { summary, passed: sound, shard, filter, tests },
    { failures, command: { words, ...execution }, isSaved: (trace) => roster.isSaved(trace) ?? isOwnSaved },
  );
  return code || (failures.length > 0 ? 1 : 0);
}
