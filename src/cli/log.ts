import { describeExchange } from '../journal/describe.js';
import type { Mock } from '../server/mock.js';

/** Lines are written together at most this often, since a write for each costs more than serving it. */
const FLUSH_MS = 10;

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
