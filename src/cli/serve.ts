import type { Command } from 'commander';
import { count, printable } from '../base/text.js';
import { describeSummary } from '../journal/describe.js';
import { verdictOf } from '../journal/verdict.js';
import { type Config, serverOptions } from '../server/config.js';
import { startSession } from '../server/start.js';
import { optionsOf } from './flags.js';
import { logExchanges, say } from './log.js';
import { startReports } from './reports.js';
import { optimiseLate } from './warm-up.js';

/** The port of `record` and `replay`. */
export const DEFAULT_PORT = 9099;

/** Serves until SIGINT or SIGTERM. The run fails on a broken cassette or a lost recording, and under `--strict` on any failure. */
export async function serve(
  command: Command,
  paths: string[],
  mode: Pick<Config, 'record' | 'missing'>,
): Promise<number> {
  const options = { port: DEFAULT_PORT, ...optionsOf(command, paths).merged, accept: false, learn: false, ...mode };
  const stopped = new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve).on('SIGHUP', resolve));
  const { mock, session } = await startSession(serverOptions(options));
  const writeReports = await startReports(options.report, mock, session);
  const { store } = session;
  const { cassettes, entries } = store.set;
  const { redactor } = store.rules.secrets;
  const doing = options.record
    ? `recording into ${store.folder}`
    : `replaying ${count(entries.length, 'exchange')} from ${count(cassettes.length, 'cassette')}`;
  process.stdout.write(
    `mockllm is ${printable(redactor.text(doing))} at ${mock.url}\nInspector: ${mock.inspectorUrl}\n`,
  );
  const logProblems = (): void => store.set.cassettes.forEach(({ fault }) => void (fault && say(redactor.text(fault))));
  logProblems();
  store.onReload.push(() => {
    say(`loaded ${count(store.set.entries.length, 'exchange')} again`);
    logProblems();
  });
  const flush = logExchanges(mock, options.quiet);
  optimiseLate(session);
  await stopped;
  const summary = await mock.close();
  flush();
  process.stderr.write(`${describeSummary(summary, options.strict)}\n`);
  const { failures, sound } = verdictOf(summary, { strict: options.strict, standalone: true });
  await writeReports({ summary, passed: sound }, { failures });
  return failures.length > 0 ? 1 : 0;
}
