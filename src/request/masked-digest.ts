import { digest } from '../base/digest.js';
import { valuesIn } from './abridge.js';
import { mask, type RunValues } from './masks.js';
import { memoizeByRun } from './memoize-by-run.js';

const summaryOf = memoizeByRun(
  (text, run) => {
    const found = valuesIn(text, run, true);
    const uuids = found.flatMap(({ kind, value }) => (kind === 'uuid' ? value : []));
    // A slice would keep the whole text alive.
    return { masked: digest(mask(text, run, found)), uuids: structuredClone(uuids.join(' ')) };
  },
  ({ uuids }) => 200 + uuids.length,
);

/** Equal for lists of texts that differ by no more than the per-run values that can be told without comparing them. */
export function maskedDigestOf(texts: string[], run: RunValues): string {
  const summaries = texts.map((text) => summaryOf(text, run));
  // Masking numbers the UUIDs, so those of all the texts together show where two texts name the same thing.
  const uuids = mask(summaries.map((summary) => summary.uuids).join(' '), run);
  return digest(`${summaries.map(({ masked }) => masked)} ${uuids}`);
}
