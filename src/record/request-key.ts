import { digest } from '../base/digest.js';
import { maskWithIds } from '../request/abridge.js';
import { memoizeByRun } from '../request/memoize-by-run.js';
import { type ModelInput, textsOf } from '../request/model-input.js';

/** A text this long is masked by itself, and only once, since each later step of its conversation repeats it. */
const LONG_TEXT = 500;

const maskedDigestOf = memoizeByRun(
  (text, run) => digest(maskWithIds(text, run)),
  () => 200,
);

/** A key that leaves out a request's per-run values, so that its retries share it. */
export function requestKeyOf(input: ModelInput): string {
  const { sorted, tools, previous, run } = input;
  const texts = textsOf({ ...input, run, sorted: { ...sorted, context: [] } }, true);
  const long = texts.map((text) => (text.length < LONG_TEXT ? '' : maskedDigestOf(text, run)));
  const short = [...texts.filter((text) => text.length < LONG_TEXT), ...tools, previous];
  return digest(`${long} ${maskWithIds(short.join('\n'), run)}`);
}
