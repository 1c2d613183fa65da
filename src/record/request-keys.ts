import { LRUCache } from 'lru-cache';
import { digest } from '../base/digest.js';
import { MB } from '../base/limits.js';
import { maskWithIds } from '../request/abridge.js';
import { runKey } from '../request/masks.js';
import { type ModelInput, textsOf } from '../request/model-input.js';

/** A text this long is masked by itself, and only once, since each later step of its conversation repeats it. */
const LONG_TEXT = 500;

/** Gives one run's requests a key that leaves out their per-run values, so that retries share it. */
export class RequestKeys {
  /** The digest of each long text once masked, by the text and what it was masked with. */
  readonly #digests = new LRUCache<string, string>({ maxSize: 4 * MB, sizeCalculation: (_, key) => key.length });

  of(input: ModelInput): string {
    const { sorted, tools, previous, run } = input;
    const values = runKey(run);
    const digestOf = (text: string): string => {
      const key = values + text;
      const known = this.#digests.get(key) ?? digest(maskWithIds(text, run));
      this.#digests.set(key, known);
      return known;
    };
    const texts = textsOf({ ...input, run, sorted: { ...sorted, context: [] } }, true);
    const long = texts.map((text) => (text.length < LONG_TEXT ? '' : digestOf(text)));
    const short = [...texts.filter((text) => text.length < LONG_TEXT), ...tools, previous];
    return digest(`${long} ${maskWithIds(short.join('\n'), run)}`);
  }
}
