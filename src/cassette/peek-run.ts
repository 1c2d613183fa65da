import { isObject, parseJson } from '../base/json.js';
import type { Entry } from './cassette.js';
import { isSealed } from './documents.js';

/** When an exchange was recorded, and the vars of that run. */
export interface RunFacts {
  at?: string;
  vars: Record<string, string>;
}

function valueAfter(bytes: Buffer, key: string, from: number): string | undefined {
  const start = bytes.indexOf(key, from);
  return start < 0 ? undefined : bytes.toString('utf8', start + key.length, bytes.indexOf(0x0a, start + key.length));
}

/**
 * Indexing masked words needs these two facts of every recording. In a document that is as mockllm wrote it, each is on
 * a line of its own, so the rest need not be parsed.
 */
export function peekRun(entry: Entry): RunFacts {
  const { bytes } = entry;
  const request = isSealed(bytes) ? bytes.indexOf('\nrequest:\n') : -1;
  if (request >= 0) {
    const vars = parseJson(valueAfter(bytes, '\n  vars:', request) ?? '{}');
    const wire = bytes.indexOf('\nwire:\n', request);
    const at = (valueAfter(bytes, '\n  clock: ', wire) ?? valueAfter(bytes, '\n  at: ', wire))?.replace(/['"]/g, '');
    if (at && isObject(vars)) return { at, vars: vars as RunFacts['vars'] };
  }
  return { at: entry.head.wire?.clock ?? entry.head.wire?.at, vars: entry.head.request?.vars ?? {} };
}
