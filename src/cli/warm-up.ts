// V8 optimises a function once it has been busy for a moment. A test run is over before most of that work pays off,
// and it would be a quarter of the server's CPU. So V8 is told to wait longer, until the server proves long-lived.

import { lazyRequire } from '../base/lazy-require.js';
import type { Journal } from '../journal/journal.js';

const v8 = lazyRequire<typeof import('node:v8')>('node:v8');

/** After this many exchanges a server counts as long-lived. */
const LONG_LIVED = 2000;

/** How long a function must be busy before it is optimised, in V8's ticks: at first, and as V8 has it. */
const TICKS = { patient: 50, usual: 3 };

const waitFor = (ticks: number): void => v8().setFlagsFromString(`--ticks-before-optimization=${ticks}`);

/** Tunes the whole process, so it is only for one that mockllm has to itself. */
export function optimiseLate(journal: Journal): void {
  // The flag is that of Node 20's V8. Later ones have a cheaper optimiser for code that is only warm.
  if (!process.versions.v8.startsWith('11.3.')) return;
  let exchanges = 0;
  const stop = journal.listen(({ state }) => {
    if (state === 'started') return;
    if (++exchanges === 1) waitFor(TICKS.patient);
    if (exchanges < LONG_LIVED) return;
    waitFor(TICKS.usual);
    stop();
  });
}
