import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Command } from 'commander';
import { MockllmError, messageOf } from '../base/errors.js';
import { loadConfig } from '../server/config.js';
import type { Mock } from '../server/mock.js';
import type { Session } from '../server/session.js';
import { type RunResult, reportOf } from '../upkeep/report.js';
import type { RunEnding } from '../views/inspector/outcome.js';

const isPage = (file: string): boolean => /\.html?$/i.test(file);
const pages = (): Promise<typeof import('../views/inspector/report.js')> => import('../views/inspector/report.js');
const asJson = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;

const UNFINISHED = [
  'The run has not ended',
  'It is still going, or mockllm was killed before it could report.',
] as const;

/** Whether this process has started its run, after which no failure is one of starting. */
let hasStarted = false;

function write(file: string, content: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content);
  } catch (error) {
    throw new MockllmError(`cannot write the report ${file}: ${messageOf(error)}`);
  }
}

/** A page shows its run's command, which may hold a credential after a flag such as `--token`. */
async function learnSecretsIn(words: string[], { journal }: Session): Promise<void> {
  journal.secrets.learn((await import('./mcp/secrets.js')).secretsOf({}, words));
}

/**
 * Resets the report files, so that a run that is killed leaves no earlier run's report, and a bad path fails at once.
 * Gives the function that writes them.
 */
export async function startReports(
  paths: string | string[] = [],
  mock: Mock,
  session: Session,
): Promise<(result: RunResult, ending?: RunEnding) => Promise<void>> {
  const files = [paths].flat();
  try {
    const yaml = files.find((file) => /\.ya?ml$/i.test(file));
    if (yaml) throw new MockllmError(`--report: ${yaml} is named like a cassette; use .json or .html`);
    for (const file of files) write(file, isPage(file) ? (await pages()).renderFailure(...UNFINISHED) : '');
  } catch (error) {
    await mock.close();
    throw error;
  }
  hasStarted = true;
  return async (result, ending) => {
    if (files.some(isPage)) await learnSecretsIn(ending?.command?.words ?? [], session);
    const filter = result.filter && session.journal.secrets.redactor.text(result.filter);
    for (const file of files) {
      if (!isPage(file)) write(file, asJson(reportOf(session, { ...result, filter })));
      else write(file, (await pages()).renderReport(session, ending && { ...ending, summary: result.summary }));
    }
  };
}

/** The reports that a command was asked for, as far as that can be told with flags or a config that may be wrong. */
function reportsAskedOf(command: Command): string[] {
  const { report, config } = command.opts<{ report?: string[]; config?: string }>();
  try {
    return [report ?? loadConfig(config).report ?? []].flat();
  } catch {
    return [];
  }
}

/** Replaces an earlier run's reports with the reason why this one could not start. `cause` holds no secret. */
export async function reportFailedStart(root: Command, cause: string): Promise<void> {
  const command = root.commands.find((one) => one.name() === root.args[0]);
  if (hasStarted || !command || !['run', 'record', 'replay'].includes(command.name())) return;
  const json = asJson({ mockllmReport: 1, passed: false, error: cause, used: [], unused: [] });
  // In a command line that is wrong, any other name may be that of the user's own script.
  for (const file of reportsAskedOf(command).filter((name) => /\.(html?|json)$/i.test(name))) {
    const content = isPage(file) ? (await pages()).renderFailure('The run could not start', cause) : json;
    try {
      write(file, content);
    } catch {
      // The user has been told the first cause, which may be this very one.
    }
  }
}
