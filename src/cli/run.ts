import { createRequire } from 'node:module';
import type { Command } from 'commander';
import { describeSummary } from '../journal/describe.js';
import { layered, modeOf, serverOptions } from '../server/config.js';
import { baseUrlsAndKeys } from '../server/environment.js';
import { startSession } from '../server/start.js';
import { findTestCassettes, sourcesOfFiles } from '../suite/discovery.js';
import { openHost } from '../suite/host.js';
import { Suite } from '../suite/suite.js';
import { announce } from '../transport/announce.js';
import { filterIn, OVERRIDE_HINT, parseShard, shardIn } from '../upkeep/coverage.js';
import { loadTestCassettes, testsReportOf } from '../upkeep/test-cassettes.js';
import { conclude } from './conclude.js';
import { execute } from './execute.js';
import { optionsOf } from './flags.js';
import { logExchanges } from './log.js';
import { startReports } from './reports.js';
import { rerun } from './rerun.js';
import { optimiseLate } from './warm-up.js';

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
  optimiseLate(session);
  suite.run = { server, mode, config, flags: given.config ? layered(config, flags) : flags };
  const writeReports = await startReports(options.report, mock, session);
  const flush = logExchanges(mock, options.quiet);
  const host = await openHost(suite, process.env);
  // Only pruning and reports need to know which tests Playwright has.
  const needsRoster = options.prune || options.report !== undefined;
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

  const shard = givenShard ?? shardIn(words) ?? roster.shard;
  const filter = given.unfiltered
    ? undefined
    : (filterIn(words) ?? (roster.filter && `${roster.filter}; ${OVERRIDE_HINT}`));
  const whyPartial =
    shard && shard.total > 1 ? 'it is one shard of several; give `mockllm prune` the report of each' : filter;
  const { summary, failures, sound, isSharedSaved } = await conclude({
    server,
    suite,
    options: { ...options, unfiltered: given.unfiltered },
    passed: execution.whole,
    whyPartial,
    hasTestCassettes: testCassettes.length > 0,
    leftOpen,
  });
  flush();
  process.stderr.write(`${describeSummary(whyPartial ? { ...summary, unused: [] } : summary, options.strict)}\n`);
  const tests = options.report && roster.hasTests ? testsReportOf(roster, loadTestCassettes()) : undefined;
  await writeReports(
    { summary, passed: sound, shard, filter, tests },
    { failures, command: { words, ...execution }, isSaved: (trace) => roster.isSaved(trace) ?? isSharedSaved },
  );
  return execution.code || (failures.length > 0 ? 1 : 0);
}
