import { constants } from 'node:os';
import { isatty } from 'node:tty';
import type { Command } from 'commander';
import spawn from 'cross-spawn';
import { messageOf } from '../base/errors.js';
import { describeSummary } from '../journal/describe.js';
import { verdictOf } from '../journal/verdict.js';
import { modeOf, serverOptions } from '../server/config.js';
import { baseUrlsAndKeys } from '../server/environment.js';
import { startSession } from '../server/start.js';
import { announce } from '../transport/announce.js';
import { filterIn, parseShard, shardIn, tooFewUsed } from '../upkeep/coverage.js';
import { optionsOf } from './flags.js';
import { logExchanges, say } from './log.js';
import { startReports } from './reports.js';
import { rerun } from './rerun.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

/** How long a command has to end by itself on a signal that it may already have had from the terminal. */
const CLEAN_UP_MS = 1500;

const NO_REQUESTS = [
  'there are cassettes, but the command made no request, so nothing was checked.',
  'Either it ran no test that calls a model, or its tests have servers of their own from a plugin,',
  'or its client went past mockllm: it may run in a container or in a server that was started earlier,',
  'have a cleaned environment, or call a host that needs --intercept. See docs/interception.md',
].join('\n');

/** Runs a command on this terminal, passing signals on. Its code is what a shell would report. */
function execute(
  [file = '', ...args]: string[],
  env: NodeJS.ProcessEnv,
): Promise<{ code: number; whole: boolean; error?: string }> {
  const child = spawn(file, args, { stdio: 'inherit', env });
  // A terminal sends Ctrl-C to the command too, and test runners take a second one as an order to skip their clean-up.
  const fromKeyboard = [0, 1, 2].some((descriptor) => isatty(descriptor)) ? ['SIGINT', 'SIGQUIT'] : [];
  let interrupted = false;
  for (const signal of SIGNALS) {
    process.on(signal, () => {
      interrupted = true;
      setTimeout(() => child.kill(signal), fromKeyboard.includes(signal) ? CLEAN_UP_MS : 0).unref();
    });
  }
  return new Promise((resolve) => {
    child.on('error', (error: NodeJS.ErrnoException) => {
      const absent = error.code === 'ENOENT';
      const cause = `cannot run ${file}: ${absent ? 'command not found' : messageOf(error)}`;
      say(cause);
      resolve({ code: absent ? 127 : 126, whole: false, error: cause });
    });
    child.on('exit', (code, signal) =>
      resolve({ code: signal ? 128 + constants.signals[signal] : (code ?? 1), whole: code === 0 && !interrupted }),
    );
  });
}

/** Serves for one command. Gives the command's exit code, or 1 if it passed although a request failed. */
export async function run(command: Command, words: string[]): Promise<number> {
  const { flags, config, merged } = optionsOf(command);
  const given = command.opts<{ shard?: string; unfiltered?: boolean }>();
  const options = { ...merged, ...modeOf(flags, config), watch: false };
  const shard = given.shard === undefined ? shardIn(words) : parseShard(given.shard);
  const filter = given.unfiltered ? undefined : filterIn(words);
  const { mock, session, interception } = await startSession(serverOptions(options), {
    staged: true,
    tunnels: true,
    commandFor: rerun(command, words, Boolean(options.upstream?.length)),
  });
  const writeReports = await startReports(options.report, mock, session);
  const flush = logExchanges(mock, options.quiet);
  const env = { ...process.env, ...baseUrlsAndKeys(session, mock.url), ...interception?.trust, ...interception?.proxy };
  const withdraw = announce(process.pid, mock.url);
  const { code, whole, error } = await execute(words, env);
  withdraw();

  const partial =
    shard && shard.total > 1 ? 'it is one shard of several; give `mockllm prune` the report of each' : filter;
  const isSilent = Object.keys(mock.summary().counts).length === 0 && session.store.set.entries.length > 0;
  if (isSilent && whole && !partial) session.journal.problem(NO_REQUESTS);
  const used = session.store.set.entries.length - session.store.unused().length + (mock.summary().counts.recorded ?? 0);
  const doubt = partial ?? (given.unfiltered ? undefined : tooFewUsed(used, session.store.unused().length));
  const summary = await mock.close({ passed: whole, prune: options.prune && !doubt });
  if (options.prune && doubt)
    summary.notes.push(session.journal.secrets.redactor.text(`nothing was pruned, since ${doubt}`));
  const { failures, sound } = verdictOf(summary, { strict: options.strict, passed: whole, partial: Boolean(partial) });
  flush();
  process.stderr.write(`${describeSummary(partial ? { ...summary, unused: [] } : summary, options.strict)}\n`);
  await writeReports(
    { summary, passed: sound, shard, filter },
    { failures, command: { words, code, whole, error }, isSaved: () => sound },
  );
  return code || (failures.length > 0 ? 1 : 0);
}
