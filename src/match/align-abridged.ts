import { digest } from '../base/digest.js';
import { pushTo } from '../base/lists.js';
import {
  type Abridged,
  type FullPrint,
  type LinePrint,
  printsOf,
  printsOfText,
  shortened,
  unorderedDigest,
  valueDigest,
} from '../request/abridge.js';
import { SPAN } from '../request/elapsed.js';
import { labelBefore, nounOf } from '../request/labels.js';
import { findValues, mask, type RunValues } from '../request/masks.js';
import { withNamedMarked } from '../secrets/named.js';
import { REDACTED } from '../secrets/redactor.js';
import { type Aligned, paired } from './aligned.js';
import { type Pair, tokensIn } from './pairing.js';
import type { Alignment, Surroundings } from './walk.js';

// Aligns an abridged text with a live one. A recorded value is known only by its digest, so it is paired where the rest
// of the recording spells it out, which is the only place where it would be rebound.

/** What a change shows for a line of which only a digest was kept. */
export const NOT_STORED = '[not stored]';

/** After this many changes, a line that differs is given no second look. */
const MOST_SECOND_LOOKS = 20;

/** Everything in a text that could be a per-run value, by both forms of its digest. Of two with one, the likelier stands. */
export function valuesByDigest(text: string, run: RunValues): Map<string, string> {
  const spans = text.match(new RegExp(SPAN, 'g')) ?? [];
  const byDigest = new Map<string, string>();
  for (const value of [...new Set([...tokensIn(text), ...spans]), ...findValues(text, run).map(({ value }) => value)]) {
    const whole = valueDigest(value);
    byDigest.set(whole, value).set(shortened(whole), value);
  }
  return byDigest;
}

/** The thing that a number in a line belongs to: by its own key, or by the key of the object that it is in. */
function nounAt(line: string, at: number, owner?: string): string | undefined {
  const before = line.slice(Math.max(0, at - 300), at);
  const [, key = ''] = /$(?<=(\w*)"?: ?\[?\{[^{}\n]*)/.exec(before) ?? [];
  return nounOf(labelBefore(line, at)) ?? nounOf(`${key} id`) ?? owner;
}

/** The pairs of two lines that are the same without their values. */
function pairsOf(was: LinePrint, is: FullPrint, known: Map<string, string>, { owner, listed }: Surroundings): Pair[] {
  return is.found.flatMap(({ kind, value: to, start }, nth) => {
    const from = known.get(was.values[nth] ?? '');
    if (from === undefined || from === to) return [];
    return /^\d+$/.test(to) ? { kind, from, to, noun: nounAt(is.text, start, owner), listed } : { kind, from, to };
  });
}

/** For each live print, the place of the recorded one with its digest. Where no value is new, with its values too. */
function matchPrints(recorded: LinePrint[], live: LinePrint[]): Map<number, number> {
  const matches = new Map<number, number>();
  const keysOf = (print: LinePrint): string => `${print.digest} ${print.values.map(shortened)}`;
  const hasMoved = new Set([...recorded, ...live].map(keysOf)).size === new Set(recorded.map(keysOf)).size;
  const keyOf = hasMoved ? keysOf : (print: LinePrint): string => print.digest;
  const waiting = new Map<string, number[]>();
  for (const [was, print] of [...recorded.entries()].reverse()) pushTo(waiting, keyOf(print), was);
  for (const [is, print] of live.entries()) {
    const was = waiting.get(keyOf(print))?.pop();
    if (was !== undefined) matches.set(is, was);
  }
  return matches;
}

/** Format 1 kept digests of the whole text alone. */
function alignWhole({ masked, undated }: Abridged, live: string, run: RunValues): Aligned {
  const forms = [run, { ...run, moment: undefined }].map((some) => digest(mask(live, some)));
  return forms.includes(masked) || forms.includes(undated)
    ? paired()
    : { pairs: [], changes: [{ recorded: NOT_STORED, live }] };
}

/** Whether rows that share digests have only moved. Their values cannot be paired, so those in use must still be there. */
function hasOnlyMoved(recorded: Abridged, prints: FullPrint[], known: Map<string, string>): boolean {
  if (recorded.unordered !== unorderedDigest(prints)) return false;
  const present = new Set(prints.flatMap(({ values }) => values.map(shortened)));
  const isKept = (value: string): boolean => present.has(shortened(value)) || !known.has(value);
  return (recorded.lines ?? []).every(({ values }) => values.every(isKept));
}

/** Aligns an abridged text with a live one, in which a dummy may stand where the recording has lost a secret. */
export function alignAbridged(...[recorded, live, ...rest]: Parameters<typeof alignPrints>): Aligned {
  const aligned = alignPrints(recorded, live, ...rest);
  const marked = aligned.changes.length > 0 ? withNamedMarked(live, REDACTED) : live;
  const retried = marked === live ? aligned : alignPrints(recorded, marked, ...rest);
  return retried.changes.length < aligned.changes.length ? retried : aligned;
}

/** Aligns the prints of an abridged text with a live text. `spelledOut` gives the values that the rest of the recording holds. */
function alignPrints(
  recorded: Abridged,
  live: string,
  { runs: [recordedRun, run], source }: Alignment,
  around: Surroundings,
  spelledOut: () => Map<string, string>,
): Aligned {
  const { lines, linesEach } = recorded;
  if (digest(live) === recorded.raw) return paired();
  if (!lines) return alignWhole(recorded, live, run);
  const withIds = source === 'data';
  const prints = printsOfText(live, run, linesEach, withIds);
  const matches = matchPrints(lines, prints);
  const unmatched = new Set(lines.keys());
  for (const was of matches.values()) unmatched.delete(was);

  const aligned = paired();
  const within = { ...around, listed: lines.length > 1 && prints.every(({ text }) => text.endsWith('}')) };
  const lineAt = (group: number): string => `line ${group * linesEach + 1}`;
  // A fixed date may have looked like today's on one side only.
  const wasAlike = ({ text }: FullPrint, at: number): boolean =>
    aligned.changes.length < MOST_SECOND_LOOKS &&
    printsOf([text], 1, { ...run, moment: recordedRun.moment }, withIds)[0]?.digest === lines[at]?.digest &&
    unmatched.delete(at);
  let last = -1;
  for (const [at, print] of prints.entries()) {
    const was = matches.get(at);
    if (was !== undefined) {
      aligned.moved ||= was < last;
      last = was;
      for (const pair of pairsOf(lines[was] as LinePrint, print, spelledOut(), within)) aligned.pairs.push(pair);
    } else if (!wasAlike(print, at)) aligned.changes.push({ at: lineAt(at), recorded: NOT_STORED, live: print.text });
  }
  const [gone] = unmatched;
  if (aligned.changes.length === 0 && gone !== undefined)
    aligned.changes.push({ at: lineAt(gone), recorded: NOT_STORED, live: '' });
  const isReordered = aligned.changes.length > 0 && linesEach > 1 && hasOnlyMoved(recorded, prints, spelledOut());
  return isReordered ? { ...paired(), moved: true } : aligned;
}
