import { pushTo } from '../base/lists.js';
import { maskWithIds } from '../request/abridge.js';
import { type Aligned, changed, merge, paired } from './aligned.js';
import type { Alignment } from './walk.js';

// Aligns the lines of two texts, or the elements of two arrays, in whatever order they come.

/** The rows of the recorded and of the live side. */
export interface Rows {
  counts: [recorded: number, live: number];
  /** Each row as text. It is asked for only where the rows do not correspond in order. */
  texts(): [recorded: string[], live: string[]];
  align(was: number, is: number, rules: Alignment): Aligned;
}

/** Whether the ids have only changed places, which means that their rows have. */
function isShuffle({ pairs }: Aligned): boolean {
  const ids = pairs.filter(({ kind }) => kind === 'id' || kind === 'uuid');
  const [recorded, live] = [new Set(ids.map(({ from }) => from)), new Set(ids.map(({ to }) => to))];
  return ids.length > 0 && recorded.size === live.size && ids.every(({ to }) => recorded.has(to));
}

/** A row without anything that could be a per-run value. */
const outlineOf = (row: string): string =>
  row
    .replace(/[\w./\\:-]+/g, (token) => (/[\d/\\]|.[A-Z]/.test(token) || token.length > 15 ? '' : token))
    .replace(/\s+/g, '');

/** Rows that look alike are tried against each other this often in vain, besides once each. That keeps the search linear. */
const SPARE_TRIES = 500;

/** For each recorded row that has one, the live row that is the same but for per-run values. */
function matchRows(
  [recorded, live]: [string[], string[]],
  { runs }: Alignment,
  isSame: (was: number, is: number) => boolean,
): Map<number, number> {
  const matches = new Map<number, number>();
  let spare = SPARE_TRIES;
  const keys = [
    (row: string): string => row,
    (row: string, side: 0 | 1): string => maskWithIds(row, runs[side]),
    outlineOf,
  ];
  for (const keyOf of keys) {
    if (matches.size === Math.min(recorded.length, live.length)) break;
    const taken = new Set(matches.values());
    // The earliest row is last in its list, where taking it costs least.
    const waiting = new Map<string, number[]>();
    for (const [is, row] of [...live.entries()].reverse()) if (!taken.has(is)) pushTo(waiting, keyOf(row, 1), is);
    for (const [was, row] of recorded.entries()) {
      const alike = matches.has(was) ? [] : (waiting.get(keyOf(row, 0)) ?? []);
      for (let at = alike.length - 1; at >= 0; at--) {
        const isIt = isSame(was, alike[at] as number);
        if (isIt) matches.set(was, alike.splice(at, 1)[0] as number);
        if (isIt || spare-- <= 0) break;
      }
    }
  }
  return matches;
}

/** A list this long may well hold a random id that reads as a word. */
const LONG_LIST = 10;

/**
 * Aligns the rows at one place by way of a neighbour. Two ids that do not look generated beside each other are so all the
 * same if each does beside the neighbour's. Without this they would be paired with other rows' ids.
 */
function alignByNeighbour(
  row: number,
  count: number,
  align: (was: number, is: number) => Aligned,
): Aligned | undefined {
  for (const other of count < LONG_LIST ? [] : [1, 2, 3].map((step) => (row + step) % count)) {
    const all = [align(other, other), align(row, other), align(other, row)] as const;
    const [{ pairs: usual }, { pairs: from }, { pairs: to }] = all;
    const isAlike = ({ changes, pairs }: Aligned): boolean =>
      changes.length === 0 && pairs.length === usual.length && pairs.every(({ kind }) => kind === 'id');
    if (usual.length > 0 && all.every(isAlike))
      return paired(from.map((pair, at) => ({ ...pair, to: to[at]?.to ?? '' })));
  }
  return undefined;
}

/** Aligns rows. Those that match none are set against each other in order. */
export function alignRows(rows: Rows, rules: Alignment): Aligned {
  const [before = [], now = []] = rows.counts.map((length) => Array.from({ length }, (_, row) => row));
  // A mark is made only of rows that are known to correspond.
  const strictly = { ...rules, learning: false };
  const known = new Map<number, Aligned>();
  const align = (was: number, is: number): Aligned => {
    const aligned = known.get(was * now.length + is) ?? rows.align(was, is, strictly);
    known.set(was * now.length + is, aligned);
    return aligned;
  };
  const isSame = (was: number, is: number): boolean => align(was, is).changes.length === 0;
  if (before.length === 1 && now.length === 1) return rows.align(0, 0, rules);
  const isInPlace = (row: number): boolean => {
    const aligned = isSame(row, row) ? align(row, row) : alignByNeighbour(row, now.length, align);
    if (aligned) known.set(row * now.length + row, aligned);
    return aligned !== undefined;
  };
  if (before.length === now.length && before.every(isInPlace)) {
    const inOrder = merge(before.map((row) => align(row, row)));
    if (!isShuffle(inOrder)) return inOrder;
  }

  const texts = rows.texts();
  const matches = matchRows(texts, rules, isSame);
  const taken = new Set(matches.values());
  const [removed, added] = [before.filter((was) => !matches.has(was)), now.filter((is) => !taken.has(is))];
  const textOf = (some: number[], side: 0 | 1): string => some.map((row) => texts[side][row]).join('\n');
  const alignChanged = (was: number, is: number): Aligned =>
    rules.learning ? rows.align(was, is, rules) : align(was, is);
  const rest =
    added.length === removed.length
      ? removed.map((was, nth) => alignChanged(was, added[nth] as number))
      : [changed(textOf(removed, 0), textOf(added, 1), rules)];
  const matched = [...matches].sort(([a], [b]) => a - b);
  const all = merge([...matched.map(([was, is]) => align(was, is)), ...rest]);
  return { ...all, moved: all.moved || matched.some(([, is], nth) => is < (matched[nth - 1]?.[1] ?? 0)) };
}
