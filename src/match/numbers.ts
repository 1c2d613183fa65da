import { labelBefore, namesId, nounOf } from '../request/ids.js';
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

/** The things that some texts have a number under, such as `quantity`. */
export function thingsNumbered(number: string, texts: string[]): Set<string | undefined> {
  const pattern = new RegExp(String.raw`(?<![\w.])${number}(?!\w|\.\d)`, 'g');
  const labels = texts.flatMap((text) => Array.from(text.matchAll(pattern), ({ index }) => labelBefore(text, index)));
  return new Set(labels.map((label) => nounOf(label) ?? (namesId(label) ? BARE_ID : undefined)));
}

const TIME_UNIT = /^ ?(?:[mnµμu]?s|(?:milli|micro|nano)?sec(?:ond)?s?)\b/;

/** Whether prose shows a number to be a price, a place in a list, or a count of something. */
function isMeasure({ before, after }: Use): boolean {
  const isListed = /(?:^|\n)[ \t]*$/.test(before) && /^[.)] /.test(after);
  const counts = /^(?:%|[ -]?(?!(?:is|was|has|had|and|or|to|for|with|in|on|at|as|now|will)\b)\p{L})/u.test(after);
  return isListed || counts || /[$€£¥]$/.test(before);
}

/**
 * What a number is where a reply uses it: the value of one of `pairs`, something `else`, or `unsure`. `kept` has the
 * things that the live request still has that number under.
 */
export function judgeNumber(use: Use, pairs: Pair[], kept: Set<string | undefined>): Pair | 'else' | 'unsure' {
  const only = (some: Pair[]): Pair | undefined => (some.every(({ to }) => to === some[0]?.to) ? some[0] : undefined);
  const isId = namesId(use.label) || /#$/.test(use.before);
  const noun = nounOf(use.label) ?? (isId ? use.owner : undefined);
  const times = pairs.filter(({ kind }) => kind === 'elapsed');
  const ids = pairs.filter(({ kind }) => kind !== 'elapsed');
  if (times.length > 0 && TIME_UNIT.test(use.after)) return only(times) ?? 'else';
  if (ids.length === 0 || /[$€£¥]$/.test(use.before)) return 'else';

  const named = ids.filter((pair) => pair.noun === noun && (noun !== undefined || (isId && use.isMember)));
  if (named.length > 0) return only(named) ?? 'unsure';
  if (noun !== undefined && kept.has(noun)) return 'else';
  const isAlone = kept.size === 0;
  const isTelling = use.number.length >= (ids[0]?.kind === 'id' ? 4 : 2);
  if ((isAlone && isTelling) || (isId && (isAlone || (nounOf(use.label) === undefined && !kept.has(BARE_ID)))))
    return only(ids) ?? 'unsure';
  return !isId && !use.isMember && isMeasure(use) ? 'else' : 'unsure';
}
