import { appendFileSync, closeSync, createReadStream, fstatSync, mkdirSync, openSync, writeSync } from 'node:fs';
import { dirname } from 'node:path';
import { MockllmError, messageOf } from '../base/errors.js';
import { REDACTED, type Redactor } from '../secrets/redactor.js';
import type { Journal } from './journal.js';

/** The three bytes of an ellipsis, as they read when each byte is a character. */
const ELLIPSIS = Buffer.from('…').toString('latin1');

/** Overwrites the credentials in a file from an offset on. No byte moves, since another server may be appending. */
async function blankCredentials(file: string, start: number, redactor: Redactor): Promise<void> {
  const descriptor = openSync(file, 'r+');
  let offset = start;
  let rest = '';
  try {
    for await (const chunk of createReadStream(file, { start, encoding: 'latin1' })) {
      const end = (chunk as string).lastIndexOf('\n') + 1;
      const lines = end > 0 ? rest + chunk.slice(0, end) : '';
      rest = (end > 0 ? '' : rest) + chunk.slice(end);
      for (const [from, to] of redactor.findCredentials(lines.replaceAll(ELLIPSIS, '………'), true))
        writeSync(descriptor, REDACTED.padEnd(to - from, '*').slice(0, to - from), offset + from);
      offset += lines.length;
    }
  } finally {
    closeSync(descriptor);
  }
}

/**
 * Appends each exchange to a file as it ends. Gives the function that closes the file, and removes from it the
 * credentials that the run saw only after a line was written.
 */
export function startLog(journal: Journal, file: string): () => Promise<void> {
  const failure = (error: unknown): string => `cannot write the log ${file}: ${messageOf(error)}`;
  let descriptor: number;
  try {
    mkdirSync(dirname(file), { recursive: true });
    descriptor = openSync(file, 'a');
  } catch (error) {
    throw new MockllmError(failure(error));
  }
  const { secrets, problem } = journal;
  const before = fstatSync(descriptor);
  let firstVersion = Number.POSITIVE_INFINITY;
  const stop = journal.listen((trace) => {
    if (trace.state === 'started') return;
    try {
      appendFileSync(descriptor, `${JSON.stringify(journal.entry(trace))}\n`);
      firstVersion = Math.min(firstVersion, secrets.version);
    } catch (error) {
      problem(failure(error));
    }
  });
  return async () => {
    stop();
    closeSync(descriptor);
    if (firstVersion < secrets.version && before.isFile())
      await blankCredentials(file, before.size, secrets.redactor).catch((error) => problem(failure(error)));
  };
}
