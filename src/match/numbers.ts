import { isMeasured } from '../request/elapsed.js';
import { labelBefore, leadsToCount, namesId, namesMeasure, nounOf } from '../request/labels.js';
import type { Pair } from './pairing.js';

// A number that was an id in the recording may be a quantity too. It is rebound only where a reply uses it as that id.

/** One place where a reply has a number. */
export interface Use {
  number: string;
  /** The JSON key that it is under, or the words before it. */
  label: string;
  /** Whether it is the whole value of a JSON member. */
  isMember: boolean;
  /** The thing that the tool being called is about. */
  owner?: string;
  before: string;
  after: string;
}

/** Stands for `id` alone among the things that a number is kept under. */
const BARE_ID = '';

/** The things that a request has a number under, such as `quantity`. `undefined` stands for no label. */
export type Things = Set<string | undefined>;

/** For each of some numbers that these texts hold, the things that they have it under. */
export function thingsNumbered(numbers: { has(number: string): boolean }, texts: string[]): Map<string, Things> {
  const things = new Map<string, Things>();
  for (const text of texts) {
    for (const { 0: number, index } of text.matchAll(/(?<![\w.])\d+(?!\w|\.\d)/g)) {
      if (!numbers.has(number)) continue;
      const label = labelBefore(text, index);
      things.set(
        number,
        (things.get(number) ?? new Set()).add(nounOf(label) ?? (namesId(label) ? BARE_ID : undefined)),
      );
    }
  }
  return things;
}

const TIME_UNIT = /^ ?(?:[mnµμu]?s|(?:milli|micro|nano)?sec(?:ond)?s?)\b/;

/** Whether prose shows a number to be a price, a place in a list, or a count of something. */
function isMeasure({ before, after }: Use): boolean {
  const isListed = /(?:^|\n)[ \t]*$/.test(before) && /^[.)] /.test(after);
  const counts = /^(?:%|[ -]?(?!(?:is|was|has|had|and|or|to|for|with|in|on|at|as|now|will)\b)\p{L})/u.test(after);
  return isListed || counts || /[$€£¥]$/.test(before);
}

/**
 * What a number is where a reply uses it: the value of one of `pairs`, something `else`, or `unsure`. `keptUnder` gives the
 * things that the live request still has that number under.
 */
export function judgeNumber(use: Use, pairs: Pair[], keptUnder: () => Things): Pair | 'else' | 'unsure' {
  const only = (some: Pair[]): Pair | undefined => (some.every(({ to }) => to === some[0]?.to) ? some[0] : undefined);
  const isId = namesId(use.label) || /#$/.test(use.before);
  const noun = nounOf(use.label) ?? (isId ? use.owner : undefined);
  const times = pairs.filter(({ kind }) => kind === 'elapsed');
  const ids = pairs.filter(({ kind }) => kind !== 'elapsed');
  const isTiming = TIME_UNIT.test(use.after) || isMeasured(use.number, use.label);
  if (times.length > 0 && isTiming) return only(times) ?? 'else';
  if (ids.length === 0 || /[$€£¥]$/.test(use.before)) return 'else';

  // "The ticket is 1 day old" and "Open tickets: 1" name the thing, and do not identify it.
  if (!isId && !use.isMember && /(?: is| of|:) $/.test(use.before) && isMeasure(use)) return 'else';
  if (!isId && leadsToCount(use.before)) return 'unsure';

  const named = ids.filter((pair) => pair.noun === noun && (noun !== undefined || (isId && use.isMember)));
  if (named.length > 0) return only(named) ?? 'unsure';
  const kept = keptUnder();
  if (namesMeasure(use.label) || (noun !== undefined && kept.has(noun))) return 'else';
  const isAlone = kept.size === 0;
  const isTelling = use.number.length >= (ids[0]?.kind === 'id' ? 4 : 2);
  if ((isAlone && isTelling) || (isId && (isAlone || (nounOf(use.label) === undefined && !kept.has(BARE_ID)))))
    return only(ids) ?? 'unsure';
  return !isId && !use.isMember && isMeasure(use) ? 'else' : 'unsure';
}
