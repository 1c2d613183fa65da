import { digest } from '../base/digest.js';
import { type Abridged, linesOf, printsOf, valueDigest } from '../request/abridge.js';
import { labelBefore, nounOf } from '../request/ids.js';
import { findValues, mask } from '../request/masks.js';
import type { Aligned } from './align.js';
import { type Pair, tokensIn } from './pairing.js';
import type { Alignment, Surroundings } from './walk.js';

/** What a change shows for a line of which only a digest was kept. */
export const NOT_STORED = '[not stored]';

/**
 * Aligns an abridged text with a live one. A recorded value is known only by its digest, so it is paired where
 * `replies` holds it, which is the only place where it would be rebound.
 */
export function alignAbridged(
  recorded: Abridged,
  live: string,
  rules: Alignment,
  around: Surroundings,
  replies: () => string,
): Aligned {
  const [recordedRun, run] = rules.runs;
  if (digest(live) === recorded.raw) return { pairs: [], changes: [] };
  if (!recorded.lines) {
    const forms = [run, { ...run, moment: undefined }].map((some) => digest(mask(live, some)));
    const isSame = forms.includes(recorded.masked) || forms.includes(recorded.undated);
    return { pairs: [], changes: isSame ? [] : [{ recorded: NOT_STORED, live }] };
  }
  const said = replies();
  const spelled = [...findValues(said, recordedRun).map(({ value }) => value), ...tokensIn(said)];
  const known = new Map([...new Set(spelled)].map((value) => [valueDigest(value), value]));
  const waiting = new Map<string, number[]>();
  for (const [line, print] of [...recorded.lines.entries()].reverse())
    if (!waiting.get(print.digest)?.push(line)) waiting.set(print.digest, [line]);

  const aligned: Aligned = { pairs: [], changes: [] };
  const lines = linesOf(live);
  const [withIds, { linesEach }] = [rules.source === 'data', recorded];
  const prints = printsOf(lines, linesEach, run, withIds);
  let last = -1;
  for (const [at, print] of prints.entries()) {
    // A fixed date may have looked like today's on one side only.
    const then = (): string =>
      printsOf([print.text], 1, { ...run, moment: recordedRun.moment }, withIds)[0]?.digest ?? '';
    const line = waiting.get(print.digest)?.pop();
    const match = line ?? waiting.get(then())?.pop();
    if (match === undefined) {
      aligned.changes.push({ at: `line ${at * linesEach + 1}`, recorded: NOT_STORED, live: print.text });
      continue;
    }
    aligned.moved ||= match < last;
    last = match;
    for (const [nth, { kind, value: to, start }] of line === undefined ? [] : print.found.entries()) {
      const from = known.get(recorded.lines?.[match]?.values[nth] ?? '');
      const noun: Partial<Pair> = /^\d+$/.test(to)
        ? { noun: nounOf(labelBefore(print.text, start)) ?? around.owner }
        : {};
      if (from !== undefined && from !== to) aligned.pairs.push({ kind, from, to, ...noun });
    }
  }
  const [gone] = [...waiting.values()].flat();
  if (aligned.changes.length === 0 && gone !== undefined)
    aligned.changes.push({ at: `line ${gone * linesEach + 1}`, recorded: NOT_STORED, live: '' });
  return aligned;
}
