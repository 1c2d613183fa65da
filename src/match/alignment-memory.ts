import { LRUCache } from 'lru-cache';
import { MB } from '../base/limits.js';
import type { Aligned } from './aligned.js';
import type { KnownPairs, Pair } from './pairing.js';

/** Two texts that differ by per-run values alone. */
interface Remembered {
  live: string;
  basis: string;
  aligned: Aligned;
  /** The pairs from elsewhere that explained some of those values. */
  reliedOn: Pair[];
}

/**
 * How texts were last aligned. Each step of a conversation sends the system prompt and all earlier messages again, and
 * aligning them again would be most of its cost. Knowing more pairs explains more, so it undoes no alignment.
 */
export class AlignmentMemory {
  readonly #byRecorded = new LRUCache<string, Remembered>({
    maxSize: 16 * MB,
    sizeCalculation: ({ live, basis, aligned }, recorded) =>
      recorded.length + live.length + basis.length + 200 * (aligned.pairs.length + 1),
  });

  /** What `align` gives for two texts and some known pairs. `basis` stands for all else that it depends on. */
  of(recorded: string, live: string, basis: string, known: KnownPairs, align: (known: KnownPairs) => Aligned): Aligned {
    const last = this.#byRecorded.get(recorded);
    const stillHolds = ({ from, to, kind, noun }: Pair): boolean => {
      const now = known.find(from, to);
      return now?.kind === kind && now.noun === noun;
    };
    if (last?.basis === basis && last.live === live && last.reliedOn.every(stillHolds)) return last.aligned;
    const reliedOn = known.folders.map(({ pair }) => pair);
    const find: KnownPairs['find'] = (from, to) => {
      const pair = known.find(from, to);
      if (pair) reliedOn.push(pair);
      return pair;
    };
    const aligned = align({ folders: known.folders, find });
    if (aligned.changes.length === 0 && !aligned.moved)
      this.#byRecorded.set(recorded, { live, basis, aligned, reliedOn });
    return aligned;
  }
}
