import { LRUCache } from 'lru-cache';
import { MB } from '../base/limits.js';
import { daysOf } from '../request/clock.js';
import type { Pair } from './pairing.js';
import type { Alignment } from './walk.js';

/** All that decides which folders and dates a walk finds in two texts, besides those texts and the server's options. */
const basisOf = ({ runs }: Alignment): string =>
  JSON.stringify(runs.map(({ vars, markers, moment }) => [vars, markers, moment && daysOf(moment)]));

/** The folders and dates by which system prompts have differed. Every step of a conversation sends its prompt again. */
export class WalkMemory {
  readonly #byRecorded = new LRUCache<string, { live: string; basis: string; pairs: Pair[] }>({
    maxSize: 4 * MB,
    sizeCalculation: ({ live, basis }, recorded) => recorded.length + basis.length + live.length,
  });

  /** What `walk` gives for two texts, where no pairs are known yet. */
  pairsOf(recorded: string, live: string, rules: Alignment, walk: () => Pair[] | undefined): Pair[] | undefined {
    const known = this.#byRecorded.get(recorded);
    const basis = basisOf(rules);
    if (known?.basis === basis && known.live === live) return known.pairs;
    const pairs = walk();
    if (pairs?.length && pairs.every(({ kind }) => kind === 'folder' || kind === 'date'))
      this.#byRecorded.set(recorded, { live, basis, pairs });
    return pairs;
  }
}
