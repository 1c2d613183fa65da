import { digest } from '../base/digest.js';
import { writeJson } from '../base/exact-json.js';
import { firstOf } from '../base/graphemes.js';
import { canonical, isObject, type Json } from '../base/json.js';
import { isRecentStamp, STAMP, TIME_SUFFIX } from './clock.js';
import { isBrief, isMeasured, SPAN } from './elapsed.js';
import { looksGenerated, mayBeId } from './ids.js';
import { labelBefore, namesCode, namesId } from './labels.js';
import { type FoundValue, findValues, isAssignedPort, mask, type RunValues } from './masks.js';
import { memoizeByRun } from './memoize-by-run.js';
import { isEmpty, structureOf, withKeyedRows } from './structure.js';

// A text that is too long to store, or that must not be, is abridged: its start, a digest of each line, and digests of
// the whole. That still tells whether it has changed, in which line, and what its per-run values have become.

/** Longer text is abridged. */
export const TEXT_CAP = 100_000;

/** How many characters of its start an abridged text keeps, unless none may be stored. */
export const KEPT_START = 400;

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
  /** Where lines share digests, one of all the lines that does not depend on their order. */
  unordered?: string;
}

/** What stands for a per-run value. It is looked up among all of a recording's tokens, so none may share it by chance. */
export const valueDigest = (value: string): string => digest(value, 12);

/** A value's digest as older cassettes have it. */
export const shortened = (value: string): string => value.slice(0, 8);

const CANDIDATE = new RegExp(`(${STAMP.source})|(${SPAN.source})(?![\\w-])|0m(?=\\d+\\.)|[\\w-]+`, 'g');

/** Every per-run value has one of these, and few words do: a digit, a capital after its start, or six hex letters in a row. */
const MAY_VARY = /\d|^(?=.{6}).+?[A-Z]|[a-f]{6}/;

/** The kind of per-run value that a match of `CANDIDATE` is, if it is one. */
function kindOf(
  { 0: value, 1: stamp, 2: span, index }: RegExpExecArray,
  line: string,
  { moment }: RunValues,
): string | undefined {
  if (stamp && moment && isRecentStamp(stamp, moment)) return 'time';
  if (!MAY_VARY.test(value)) return undefined;
  const label = labelBefore(line, index);
  if (span && isMeasured(span, label) && isBrief(span, label)) return 'elapsed';
  if (namesCode(label)) return undefined;
  if (isAssignedPort(value, label)) return 'port';
  const isNamed =
    namesId(label) &&
    /^[\w-]+$/.test(value) &&
    (mayBeId(value) || (value.length >= 16 && /[a-z].*[A-Z]|[A-Z].*[a-z]/.test(value.slice(1, 64))));
  return isNamed || looksGenerated(value) ? 'id' : undefined;
}

/** The per-run values in a line, as far as they can be told without a second run to compare it with. */
export function valuesIn(line: string, run: RunValues, withIds: boolean): FoundValue[] {
  const masked = findValues(line, run);
  if (!withIds) return masked;
  const all: FoundValue[] = [];
  let end = 0;
  const addIdsUpTo = (stop: number): void => {
    CANDIDATE.lastIndex = end;
    for (let match = CANDIDATE.exec(line); match && CANDIDATE.lastIndex <= stop; match = CANDIDATE.exec(line)) {
      const kind = kindOf(match, line, run);
      if (kind) all.push({ kind, value: match[0], start: match.index });
    }
  };
  for (const found of masked) {
    if (found.start < end) continue;
    addIdsUpTo(found.start);
    TIME_SUFFIX.lastIndex = found.start + found.value.length;
    if (found.kind === 'time') found.value += TIME_SUFFIX.exec(line)?.[0] ?? '';
    all.push(found);
    end = found.start + found.value.length;
  }
  addIdsUpTo(line.length);
  return all;
}

/** A text without its per-run values, ids and elapsed times among them. */
export const maskWithIds = (text: string, run: RunValues): string => mask(text, run, valuesIn(text, run, true));

/** A JSON value as lines that start with their keys: one for each member, and one for each row of a list. */
function layOut(value: Json, keys: string): string[] {
  const lineOf = (inner: Json): string => `${keys && `${keys}: `}${writeJson(JSON.parse(canonical(inner)))}`;
  if (isObject(value) && !isEmpty(value)) {
    const members = Object.entries(withKeyedRows(value)).filter(([, inner]) => !isEmpty(inner));
    return members
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .flatMap(([key, inner]) => layOut(inner, `${keys.slice(-100)} ${key}`.trim()));
  }
  if (Array.isArray(value) && value.length > 0 && value.every((row) => typeof row !== 'number'))
    return value.map(lineOf);
  const isText = typeof value === 'string' && /\n|^[[{]/.test(value);
  return isText ? linesOf(value).map((line) => `${keys}: ${line}`) : [lineOf(value)];
}

/** A text's lines. Its JSON and its tables are laid out first, so that their spelling plays no part. */
function linesOf(text: string): string[] {
  const { prose, data } = structureOf(text.replace(/\r\n?/g, '\n'));
  const lines = prose.flatMap((part, at) => [
    ...part.split('\n').map((line) => line.trimEnd()),
    ...(at < data.length ? layOut(data[at], '') : []),
  ]);
  return lines.some(Boolean) ? lines.filter(Boolean) : [''];
}

/** A print, with the lines that it stands for: as they are, their values, and without those. */
export type FullPrint = LinePrint & { text: string; found: FoundValue[]; masked: string };

/** The print of each group of lines. */
export function printsOf(lines: string[], each: number, run: RunValues, withIds: boolean): FullPrint[] {
  return Array.from({ length: Math.ceil(lines.length / each) }, (_, group) => {
    const text = lines.slice(group * each, (group + 1) * each).join('\n');
    const found = valuesIn(text, run, withIds);
    const masked = mask(text, run, found);
    return { digest: digest(masked, 6), values: found.map(({ value }) => valueDigest(value)), text, found, masked };
  });
}

/** The prints of a text, with `each` lines to a print. */
export const printsOfText = memoizeByRun(
  (text, run, each: number, withIds: boolean) => printsOf(linesOf(text), each, run, withIds),
  (prints) => prints.reduce((sum, { text, found }) => sum + 2 * text.length + 200 * (found.length + 1), 0),
);

/** A digest of all the lines of some prints, in any order. */
export function unorderedDigest(prints: FullPrint[]): string {
  const lines = prints.flatMap(({ masked }) => masked.replace(/(?<=‹uuid)\d+/g, '').split('\n'));
  return digest(lines.sort().join('\n'));
}

function abridgeAnew(text: string, run: RunValues, withIds: boolean, kept: number): string {
  const lines = linesOf(text);
  const each = Math.ceil(lines.length / MOST_LINES);
  const prints = printsOf(lines, each, run, withIds);
  const list = prints.map((print) => [print.digest, ...print.values].join('.')).join(' ');
  const unordered = each > 1 ? `; ${unorderedDigest(prints)}` : '';
  const whole = new Set([mask(text, run), mask(text, { ...run, moment: undefined })].map((form) => digest(form)));
  const start = firstOf(text, kept).toWellFormed();
  return `${start}[lines by ${each}: ${list}${unordered}]… [${text.length} characters: ${digest(text)} ${[...whole].join(' ')}]`;
}

/** Abridges a text that is already redacted, keeping `kept` characters of its start. `withIds` says that ids in it are per-run. */
export const abridge = memoizeByRun(abridgeAnew, ({ length }) => length);

const WHOLE = /… \[\d+ characters: ([\da-f]{12}) ([\da-f]{12})(?: ([\da-f]{12}))?\]$/;

/** What an abridged text holds, or `undefined` if the text is whole. */
export function readAbridged(text: string): Abridged | undefined {
  const [end, raw, masked, undated = masked] = (text.endsWith(']') && WHOLE.exec(text.slice(-75))) || [];
  if (!end || !raw || !masked || !undated) return undefined;
  const [, each = 1, prints, unordered] =
    /^\[lines by (\d+): ([\da-f. ]*)(?:; (\w+))?\]$/.exec(text.slice(text.lastIndexOf('[lines by '), -end.length)) ??
    [];
  const lines = prints?.split(' ').map((print) => ({ digest: print.slice(0, 6), values: print.split('.').slice(1) }));
  return { raw, masked, undated, lines, unordered, linesEach: Math.max(1, Number(each)) };
}
