import { matchAt, sharedLength } from '../base/search.js';
import { type FoundValue, findValues, type RunValues } from '../request/masks.js';

/** A recorded and a live text around a place where they part. `shared` characters before it are the same. */
export interface Fork {
  recorded: string;
  live: string;
  at: number;
  liveAt: number;
  shared: number;
}

/** Where two texts next part, from a place in each. Nothing if they are the same from there on. */
export function forkAfter(recorded: string, live: string, start: number, liveStart: number): Fork | undefined {
  const shared = sharedLength(recorded, live, start, liveStart);
  const at = start + shared;
  const liveAt = liveStart + shared;
  return at === recorded.length && liveAt === live.length ? undefined : { recorded, live, at, liveAt, shared };
}

/** What each text has across a fork. Both start `back` characters before it. */
export interface Span {
  from: string;
  to: string;
  back: number;
}

/** A kind of token: what of it may lie before a fork, and the whole of one. */
export interface TokenPattern {
  lead: RegExp;
  whole: RegExp;
}

/** The lead is read backwards from the fork, which takes one pass however it is written. */
export function tokenPattern(lead: RegExp, whole: RegExp): TokenPattern {
  return {
    lead: new RegExp(`(?<=(${lead.source}))`, `${lead.flags}y`),
    whole: new RegExp(whole, `${whole.unicode ? 'u' : ''}y`),
  };
}

/** A token starts at most this far before a fork. */
const LONGEST_LEAD = 200;

/** The two tokens that a fork lies in. Either is empty where its text has none. */
export function tokensAt({ recorded, live, at, liveAt, shared }: Fork, { lead, whole }: TokenPattern): Span {
  const before = recorded.slice(at - Math.min(shared, LONGEST_LEAD), at);
  const back = matchAt(lead, before, before.length).length;
  return { back, from: matchAt(whole, recorded, at - back), to: matchAt(whole, live, liveAt - back) };
}

/** Masks are looked for this far around a fork. */
const REACH = 400;

/** The masked values near each fork in one text. One search serves all the forks in its stretch. */
export class Scanner {
  readonly #text: string;
  readonly #run: RunValues;
  #values: FoundValue[] = [];
  #end = -1;

  constructor(text: string, run: RunValues) {
    this.#text = text;
    this.#run = run;
  }

  /** The values that hold or touch a place. */
  around(at: number): FoundValue[] {
    if (at > this.#end) {
      const start = Math.max(0, at - REACH);
      const stretch = this.#text.slice(start, at + 2 * REACH);
      const lineEnd = stretch.indexOf('\n', at - start);
      const lineStart = stretch.lastIndexOf('\n', Math.max(0, at - start - 1)) + 1;
      this.#values = findValues(stretch.slice(lineStart, lineEnd < 0 ? undefined : lineEnd), this.#run);
      for (const found of this.#values) found.start += start + lineStart;
      this.#end = lineEnd < 0 ? at + REACH : start + lineEnd;
    }
    return this.#values.filter(({ start, value }) => start <= at && at <= start + value.length);
  }
}
