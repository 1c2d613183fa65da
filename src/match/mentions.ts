import { pushTo } from '../base/lists.js';
import { labelBefore, leadsToCount, namesId, namesMeasure, nounOf } from '../request/labels.js';
import type { Change } from './aligned.js';
import type { Pair } from './pairing.js';

// Where a text mentions ids. One that was asked for is no new one: a result with another is about something else.

/** The tokens of some text that could be ids, each with the labels that it has there. */
export class Mentions {
  readonly #text: string;
  readonly #places = new Map<string, number[]>();

  constructor(text: string) {
    this.#text = text;
    for (const { 0: token, index } of text.matchAll(/(?<![\w-]|\d\.)[\w-]+(?![\w-]|\.\d)/g))
      pushTo(this.#places, token, index);
  }

  has(token: string): boolean {
    return this.#places.has(token);
  }

  /** Whether the text has a number under a key such as `order_id`, for that thing. */
  hasId(number: string, noun: string): boolean {
    return (this.#places.get(number) ?? []).some((at) => {
      const label = labelBefore(this.#text, at);
      return namesId(label) && nounOf(label) === noun;
    });
  }

  /**
   * Whether the text names a pair's recorded value as that id. `owner` is the thing that a bare `id` in it stands for.
   * Where something is being `created`, an equal number is a coincidence unless it is under the same name.
   */
  names({ from, noun, listed }: Pair, owner?: string, created = false): boolean {
    if (!/^\d+$/.test(from)) return this.has(from);
    return (this.#places.get(from) ?? []).some((at) => {
      if (leadsToCount(this.#text.slice(Math.max(0, at - 12), at))) return false;
      const label = labelBefore(this.#text, at);
      const [named, isId] = [nounOf(label), namesId(label)];
      const isSameThing = named === undefined ? isId && !listed && owner === noun : named === noun;
      const isUnlikelyByChance = !listed && !created && !namesMeasure(label) && from.length >= (isId ? 2 : 4);
      return isSameThing || isUnlikelyByChance;
    });
  }
}

/** The numbers that a text has under an id's key, each with the thing that the key names. */
function keyedIdsIn(text: string): { value: string; noun?: string }[] {
  return Array.from(text.matchAll(/(?<=id\W{1,4})\d+\b/gi)).flatMap(({ 0: value, index }) => {
    const label = labelBefore(text, index);
    return namesId(label) ? { value, noun: nounOf(label) } : [];
  });
}

/** The ids that two lines which differ in more seem to pair, since they have as many under such keys. */
export function likelyPairs({ recorded, live }: Change, owner?: string): Pair[] {
  const [was, is] = [keyedIdsIn(recorded), keyedIdsIn(live)];
  if (was.length !== is.length) return [];
  return was.map(({ value, noun = owner }, at) => ({ kind: 'id', from: value, to: is[at]?.value ?? value, noun }));
}
