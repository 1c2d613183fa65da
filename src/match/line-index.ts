import { pushTo } from '../base/lists.js';
import { printsOfText, readAbridged } from '../request/abridge.js';
import { type ModelInput, textsOf, withoutContext } from '../request/model-input.js';
import type { StoredRequest } from './stored-request.js';

/** The lines that the app or the user gave, without their per-run values. */
function linesOf(input: ModelInput): Set<string> {
  const prints = textsOf(withoutContext(input)).flatMap((text) => printsOfText(text, input.run, 1, true));
  return new Set(prints.map(({ masked }) => masked).filter(Boolean));
}

/** Whether a recording may match a line that it does not spell out. */
const isOpaque = (stored: StoredRequest): boolean =>
  stored.isFormat1 || stored.marks.length > 0 || textsOf(stored).some(readAbridged);

/**
 * Many recordings of one prompt, by the lines of their requests. Once what they share has been edited, no request is
 * the same as any of them, and the lines that it has kept tell which is its own.
 */
export class LineIndex<Item> {
  readonly #items: Item[];
  readonly #holders = new Map<string, Item[]>();
  readonly #opaque = new Set<Item>();

  constructor(items: Item[], requestOf: (item: Item) => StoredRequest) {
    this.#items = items;
    for (const item of items) {
      const stored = requestOf(item);
      if (isOpaque(stored)) this.#opaque.add(item);
      else for (const line of linesOf(stored)) pushTo(this.#holders, line, item);
    }
  }

  /** Those that have, or may have, every line of a request that any of them has. Where none has them all, it gives all. */
  sharingLinesWith(live: ModelInput): Item[] {
    const known = [...linesOf(live)].map((line) => this.#holders.get(line)).filter((holders) => holders !== undefined);
    const telling = known.filter(({ length }) => length + this.#opaque.size < this.#items.length);
    const counts = new Map<Item, number>();
    for (const holders of telling) for (const item of holders) counts.set(item, (counts.get(item) ?? 0) + 1);
    const hasAll = (item: Item): boolean => counts.get(item) === telling.length;
    return this.#items.some(hasAll)
      ? this.#items.filter((item) => hasAll(item) || this.#opaque.has(item))
      : this.#items;
  }
}
