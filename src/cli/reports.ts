import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { MockllmError, messageOf } from '../base/errors.js';
import type { Mock } from '../server/mock.js';
import type { Session } from '../server/session.js';
import { type RunResult, reportOf } from '../upkeep/report.js';

function write(file: string, content: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content);
  } catch (error) {
    throw new MockllmError(`cannot write the report ${file}: ${messageOf(error)}`);
  }
}

/**
 * Empties the report files, so that a run that is killed leaves no earlier run's report, and a bad path fails at once.
 * Gives the function that writes them.
 */
export async function startReports(
  paths: string | string[] = [],
  mock: Mock,
  session: Session,
): Promise<(outcome: RunResult) => Promise<void>> {
  const files = [paths].flat();
  try {
    const yaml = files.find((file) => /\.ya?ml$/i.test(file));
    if (yaml) throw new MockllmError(`--report: ${yaml} is named like a cassette; use .json or .html`);
    for (const file of files) write(file, '');
  } catch (error) {
    await mock.close();
    throw error;
  }
  return async (outcome) => {
    const filter = outcome.filter && session.journal.secrets.redactor.text(outcome.filter);
    for (const file of files) {
      if (/\.html?$/i.test(file))
        write(file, await (await import('../views/inspector/report.js')).renderReport(session));
      else write(file, `${JSON.stringify(reportOf(session, { ...outcome, filter }), null, 2)}\n`);
    }
  };
}
