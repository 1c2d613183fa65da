import { groupBy } from '../base/lists.js';
import { type FoundValue, findValues, type RunValues } from '../request/masks.js';
import type { Pair } from './pairing.js';
import type { Alignment } from './walk.js';

/** A line or a JSON value that differs by more than per-run values. One side is empty where it was added or removed. */
export interface Change {
  /** The JSON key that it is under, or the number of its line. */
  at?: string;
  recorded: string;
  live: string;
}

/** How two texts differ. */
export interface Aligned {
  pairs: Pair[];
  changes: Change[];
  /** Whether rows or lines have moved. */
  moved?: boolean;
}

/** The lines of a text that count, which are those that are not blank. */
export const linesOf = (text: string): string[] => text.split('\n').filter((line) => line.trim());

/**
 * How many lines some changes amount to. One that is only added or only removed counts as half, so that more changes
 * always come to more, however they were grouped.
 */
export function sizeOf(changes: Change[]): number {
  const lines = changes.reduce((sum, { recorded, live }) => sum + linesOf(recorded).length + linesOf(live).length, 0);
  return Math.max(1, lines / 2);
}

/** Two texts that differ by these per-run values alone. */
export const paired = (pairs: Pair[] = []): Aligned => ({ pairs, changes: [] });

export function merge(all: Aligned[]): Aligned {
  return {
    pairs: all.flatMap(({ pairs }) => pairs),
    changes: all.flatMap(({ changes }) => changes),
    moved: all.some(({ moved }) => moved),
  };
}

const distinctValuesIn = (text: string, run: RunValues): Map<string, FoundValue> =>
  new Map(findValues(text, run).map((found) => [found.value, found]));

/** The values that only one side has, by their kind. */
function valuesOnlyIn(these: Map<string, FoundValue>, those: Map<string, FoundValue>): Map<string, FoundValue[]> {
  const alone = [...these.values()].filter(({ value }) => !those.has(value));
  return groupBy(alone, ({ kind }) => kind);
}

/** A change, with the masked values that can still be paired: those of a kind that each side has as many of. */
export function changed(recorded: string, live: string, { runs }: Alignment, at?: string): Aligned {
  const changes = [{ at, recorded, live }];
  const before = distinctValuesIn(live && recorded, runs[0]);
  if (before.size === 0) return { pairs: [], changes };
  const now = distinctValuesIn(live, runs[1]);
  const added = valuesOnlyIn(now, before);
  const pairs = [...valuesOnlyIn(before, now)].flatMap(([kind, was]) => {
    const is = added.get(kind) ?? [];
    return was.length === is.length
      ? was.map(({ value }, nth) => ({ kind, from: value, to: is[nth]?.value ?? '' }))
      : [];
  });
  return { pairs, changes };
}
