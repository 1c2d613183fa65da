// V8 optimises a function once it has been busy for a moment. A test run is over before most of that work pays off,
// and it would be a quarter of the server's CPU. So V8 is told to wait longer, until the server proves long-lived.

import { lazyRequire } from '../base/lazy-require.js';
import { MB } from '../base/limits.js';
import type { Session } from '../server/session.js';

const v8 = lazyRequire<typeof import('node:v8')>('node:v8');

/** After this many exchanges, or bytes of requests, a server counts as long-lived. */
const LONG_LIVED = { exchanges: 1000, bytes: 40 * MB };

/** How many ticks a function must be busy for before it is optimised, and the size up to which it need not wait. */
const FLAGS = {
  patient: '--ticks-before-optimization=50 --max-bytecode-size-for-early-opt=0',
  usual: '--ticks-before-optimization=3 --max-bytecode-size-for-early-opt=81',
};

/** Tunes the whole process, so it is only for one that mockllm has to itself. */
export function optimiseLate({ journal, player, recorder }: Session): void {
  // A paced replay has few exchanges and many frames, and needs optimised code to send each on time.
  if (!recorder && player.pacing.speed !== Number.POSITIVE_INFINITY) return;
  // The flags are those of Node 20's V8. Later ones have a cheaper optimiser for code that is only warm.
  if (!process.versions.v8.startsWith('11.3.')) return;
  let exchanges = 0;
  let bytes = 0;
  const stop = journal.listen(({ state, incoming }) => {
    if (state === 'started') return;
    if (++exchanges === 1) v8().setFlagsFromString(FLAGS.patient);
    bytes += incoming.bytes.length;
    if (exchanges < LONG_LIVED.exchanges && bytes < LONG_LIVED.bytes) return;
    v8().setFlagsFromString(FLAGS.usual);
    stop();
  });
}
