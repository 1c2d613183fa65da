import { digest } from '../base/digest.js';
import { maskWithIds } from './abridge.js';
import { type RunValues, UUID } from './masks.js';
import { memoizeByRun } from './memoize-by-run.js';

/** A text this long is masked by itself, and only once, since each later step of its conversation repeats it. */
const LONG_TEXT = 500;

const summaryOf = memoizeByRun(
  // A slice would keep the whole text alive.
  (text, run) => ({
    masked: digest(maskWithIds(text, run)),
    uuids: structuredClone(text.match(UUID)?.join(' ') ?? ''),
  }),
  ({ uuids }) => 200 + uuids.length,
);

/** Equal for lists of texts that differ by no more than the per-run values that can be told without comparing them. */
export function maskedDigestOf(texts: string[], run: RunValues): string {
  const summaries = texts.map((text) => (text.length < LONG_TEXT ? undefined : summaryOf(text, run)));
  // The UUIDs of a long text are masked with the short ones, which shows where two texts name the same thing.
  const rest = texts.map((text, at) => summaries[at]?.uuids ?? text).join('\n');
  return digest(`${summaries.map((summary) => summary?.masked)} ${maskWithIds(rest, run)}`);
}
