import type { Entry, RunFacts } from './cassette.js';

/** The same as `entry.run`. */
export const peekRun = (entry: Entry): RunFacts => entry.run;
