import { printable } from '../base/text.js';
import { describeExchange } from '../journal/describe.js';
import type { Mock } from '../server/mock.js';
import type { ProgressListener } from '../upkeep/read.js';

/** Lines are written together at most this often, since a write for each costs more than serving it. */
const FLUSH_MS = 50;

/** Logs each exchange to stderr; if `quiet`, only those that need attention. Gives the function that flushes. */
export function logExchanges(mock: Mock, quiet = false): () => void {
  let pending = '';
  const flush = (): void => {
    if (pending) process.stderr.write(pending);
    pending = '';
  };
  mock.onExchange((exchange) => {
    if (quiet && !exchange.message && exchange.drift.length === 0) return;
    if (!pending) setTimeout(flush, FLUSH_MS);
    pending += `${describeExchange(exchange)}\n`;
  });
  return flush;
}

/** Writes a message to stderr. */
export function say(message: string): void {
  process.stderr.write(`mockllm: ${printable(message)}\n`);
}

/** Shows on stderr how far long work has come: in place on a terminal, and otherwise as an occasional line. */
export function showProgress(doing: string): ProgressListener {
  const { isTTY } = process.stderr;
  let due = Date.now() + 1000;
  let shown = false;
  return (done, total) => {
    if (done === total && shown && isTTY) process.stderr.write('\r\x1b[K');
    if (done === total || Date.now() < due) return;
    due = Date.now() + (isTTY ? 100 : 3000);
    shown = true;
    const line = `mockllm: ${doing} ${done} of ${total}`;
    process.stderr.write(isTTY ? `\r${line}` : `${line}\n`);
  };
}
