import { digest } from '../base/digest.js';
import { parseExact, writeJson } from '../base/exact-json.js';
import { canonical } from '../base/json.js';
import { ELAPSED, isMeasured, labelBefore, looksGenerated, mayBeId, namesElapsed, namesId } from './ids.js';
import { type FoundValue, findValues, mask, type RunValues } from './masks.js';

// A text that is too long to store, or that must not be, is abridged: its start, a digest of each line, and digests of
// the whole. That still tells whether it has changed, in which line, and what its per-run values have become.

/** Longer text is abridged. */
export const TEXT_CAP = 100_000;

/** Past this many lines, several share a digest. */
const MOST_LINES = 2000;

/** One line, or several, without its per-run values. */
export interface LinePrint {
  digest: string;
  /** A digest of each value. */
  values: string[];
}

/** What is known of an abridged text. */
export interface Abridged {
  /** Digests of the whole: as it was, masked, and masked but for dates and times. */
  raw: string;
  masked: string;
  undated: string;
  /** Absent in format 1. */
  lines?: LinePrint[];
  linesEach: number;
}

export const valueDigest = (value: string): string => digest(value, 8);

const ELAPSED_OR_TOKEN = new RegExp(`(${ELAPSED.source})|\\d+\\.\\d+|[\\w-]+`, 'g');

/** The per-run values in a line, as far as they can be told without a second run to compare it with. */
function valuesIn(line: string, run: RunValues, withIds: boolean): FoundValue[] {
  const found = findValues(line, run);
  if (!withIds) return found;
  const all = [...found];
  let next = 0;
  for (const { 0: value, 1: span, index: start } of line.matchAll(ELAPSED_OR_TOKEN)) {
    while ((found[next]?.start ?? Infinity) + (found[next]?.value.length ?? 0) <= start) next++;
    if ((found[next]?.start ?? Infinity) < start + value.length || !(mayBeId(value) || value.length >= 10)) continue;
    const label = labelBefore(line, start);
    if (span ? isMeasured(span, label) : /^[\d.]+$/.test(value) && namesElapsed(label))
      all.push({ kind: 'elapsed', value, start });
    else if (looksGenerated(value) || (namesId(label) && mayBeId(value))) all.push({ kind: 'id', value, start });
  }
  return all.sort((a, b) => a.start - b.start);
}

/** A text without its per-run values, ids and elapsed times among them. */
export const maskWithIds = (text: string, run: RunValues): string => mask(text, run, valuesIn(text, run, true));

/** A text's lines. JSON is laid out first, with its keys in order, so that its spelling plays no part. */
export function linesOf(text: string): string[] {
  const json = /^\s*[[{]/.test(text) ? parseExact(text) : undefined;
  const laidOut =
    json === undefined
      ? text
      : writeJson(JSON.parse(canonical(json))).replace(/(?<=[}\]],)|(?<=(?<!\\)",)(?=")/g, '\n');
  return laidOut.trim().split(/[ \t]*\r?\n/);
}

/** The print of each group of lines, with its text and its values. */
export function printsOf(
  lines: string[],
  each: number,
  run: RunValues,
  withIds: boolean,
): (LinePrint & { text: string; found: FoundValue[] })[] {
  return Array.from({ length: Math.ceil(lines.length / each) }, (_, group) => {
    const text = lines.slice(group * each, (group + 1) * each).join('\n');
    const found = valuesIn(text, run, withIds);
    return {
      digest: digest(mask(text, run, found), 6),
      values: found.map(({ value }) => valueDigest(value)),
      text,
      found,
    };
  });
}

/** Abridges a text that is already redacted, keeping `kept` characters of its start. `withIds` says that ids in it are per-run. */
export function abridge(text: string, run: RunValues, withIds: boolean, kept = 400): string {
  const lines = linesOf(text);
  const each = Math.ceil(lines.length / MOST_LINES);
  const prints = printsOf(lines, each, run, withIds).map((print) => [print.digest, ...print.values].join('.'));
  const whole = new Set([mask(text, run), mask(text, { ...run, moment: undefined })].map((form) => digest(form)));
  const start = text.slice(0, kept).toWellFormed();
  return `${start}[lines by ${each}: ${prints.join(' ')}]… [${text.length} characters: ${digest(text)} ${[...whole].join(' ')}]`;
}

const WHOLE = /… \[\d+ characters: ([\da-f]{12}) ([\da-f]{12})(?: ([\da-f]{12}))?\]$/;

/** What an abridged text holds, or `undefined` if the text is whole. */
export function readAbridged(text: string): Abridged | undefined {
  const [end, raw, masked, undated = masked] = (text.endsWith(']') && WHOLE.exec(text.slice(-75))) || [];
  if (!end || !raw || !masked || !undated) return undefined;
  const [, each = 1, prints] =
    /^\[lines by (\d+): ([\da-f. ]*)\]$/.exec(text.slice(text.lastIndexOf('[lines by '), -end.length)) ?? [];
  const lines = prints?.split(' ').map((print) => ({ digest: print.slice(0, 6), values: print.split('.').slice(1) }));
  return { raw, masked, undated, lines, linesEach: Math.max(1, Number(each)) };
}
