import { pushTo } from '../base/lists.js';
import { labelBefore, leadsToCount, namesId, namesMeasure, nounOf } from '../request/labels.js';
import type { Pair } from './pairing.js';

// An id that was asked for is no new one. A result that has another in its place is about something else.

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
