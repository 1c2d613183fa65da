import { sharedLength } from '../base/search.js';
import type { SecretSpan } from './escapes.js';

/** The length of the shortest credential, and how many characters a 32-bit rolling hash covers at four bits each. */
const WINDOW = 8;
const FILTER_BITS = 20;

/** A truncated credential is redacted from this length on. Anything shorter may be only its provider's prefix. */
const SHORTEST_TRUNCATED = 12;

const roll = (hash: number, code: number): number => (hash << 4) ^ code;
const slotOf = (hash: number): number => Math.imul(hash, 0x9e3779b1) >>> (32 - FILTER_BITS);

/** A credential as it is written in text, in a URL or form, and in JSON. */
function spellingsOf(credential: string): Set<string> {
  if (/^[\w.-]*$/.test(credential)) return new Set([credential]);
  const encoded = encodeURIComponent(credential.toWellFormed());
  return new Set([
    credential,
    encoded,
    encoded.replace(/%../g, (code) => code.toLowerCase()),
    `${new URLSearchParams({ '': credential })}`.slice(1),
    JSON.stringify(credential).slice(1, -1),
  ]);
}

/** Finds any of many credentials in one pass over a text, however many there are. */
export class CredentialIndex {
  #sorted: string[] = [];
  /** A Bloom filter of the credentials' first characters. The sorted list is searched only where it matches. */
  #filter?: Uint8Array;
  /** The credentials by their last characters. */
  readonly #byEnd = new Map<string, string[]>();
  #longest = 0;

  add(credential: string): void {
    if (credential.length < WINDOW) return;
    this.#filter ??= new Uint8Array(2 ** FILTER_BITS / 8);
    for (const spelling of spellingsOf(credential)) {
      let hash = 0;
      for (let at = 0; at < WINDOW; at++) hash = roll(hash, spelling.charCodeAt(at));
      const slot = slotOf(hash);
      this.#filter[slot >> 3] = (this.#filter[slot >> 3] as number) | (1 << (slot & 7));
      this.#sorted.splice(this.#after(spelling), 0, spelling);
      const end = spelling.slice(-WINDOW);
      if (!this.#byEnd.get(end)?.push(spelling)) this.#byEnd.set(end, [spelling]);
      this.#longest = Math.max(this.#longest, spelling.length);
    }
  }

  clear(): void {
    this.#sorted = [];
    this.#filter = undefined;
    this.#byEnd.clear();
  }

  /** Where credentials lie. With `cut`, also a part of one that meets an ellipsis or the end of the text. */
  find(text: string, cut: boolean): SecretSpan[] {
    const found: SecretSpan[] = [];
    const filter = this.#filter;
    if (!filter) return found;
    for (let at = 0, hash = 0; at < text.length; at++) {
      hash = roll(hash, text.charCodeAt(at));
      const slot = slotOf(hash);
      if (!((filter[slot >> 3] as number) & (1 << (slot & 7))) || at < WINDOW - 1) continue;
      const start = at + 1 - WINDOW;
      const length = this.#lengthAt(text.slice(start, start + this.#longest + 1), cut);
      if (length > 0) found.push([start, start + length]);
    }
    return cut && text.includes('…') ? found.concat(this.#findEnds(text)) : found;
  }

  #findEnds(text: string): SecretSpan[] {
    return [...text.matchAll(/(?<=…)[!-~]+/g)].flatMap(({ 0: word, index }): SecretSpan[] => {
      for (let end = Math.min(word.length, this.#longest); end >= WINDOW; end--) {
        const alike = this.#byEnd.get(word.slice(end - WINDOW, end));
        if (alike?.some((credential) => credential.endsWith(word.slice(0, end)))) return [[index, index + end]];
      }
      return [];
    });
  }

  /** The length of the longest credential that a text starts with, or 0. */
  #lengthAt(text: string, cut: boolean): number {
    const next = this.#after(text);
    const shared = Math.max(...[next - 1, next].map((near) => sharedLength(text, this.#sorted[near] ?? '')));
    if (cut && shared >= SHORTEST_TRUNCATED && (text[shared] ?? '…') === '…') return shared;
    for (let start = text.slice(0, shared); start.length >= WINDOW; ) {
      const before = this.#sorted[this.#after(start) - 1];
      if (before !== undefined && start.startsWith(before)) return before.length;
      start = start.slice(0, sharedLength(start, before ?? ''));
    }
    return 0;
  }

  /** The index of the first credential that sorts after a text. */
  #after(text: string): number {
    let [low, high] = [0, this.#sorted.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#sorted[middle] as string) <= text) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
