import { writeJson } from '../base/exact-json.js';
import { canonical, isObject, type Json, type JsonObject, sameJson } from '../base/json.js';
import { nounOf, wordsIn } from '../request/labels.js';
import { isEmpty, structureOf, withKeyedRows } from '../request/structure.js';
import { alignRows, type Rows } from './align-rows.js';
import { type Aligned, changed, linesOf, merge, paired } from './aligned.js';
import type { Pair } from './pairing.js';
import { type Alignment, type Surroundings, walk, walkWithoutIds } from './walk.js';

// Aligns a recorded text with a live one: JSON and tables by their structure, and the rest by line and word.

const spelled = (value: Json): string => (value === undefined ? '' : writeJson(value));

const has = (object: JsonObject, key: string): boolean => Object.hasOwn(object, key) && object[key] !== undefined;

/** The keys that only the first object has a value under. */
const keysOnlyIn = (these: JsonObject, those: JsonObject): string[] =>
  Object.keys(these).filter((key) => !has(those, key) && !isEmpty(these[key]));

/** The thing that an object or a list under some key is about. Inside a thing with an id, it is another thing. */
function ownerUnder(key: string, parent: JsonObject, owner?: string): string | undefined {
  return nounOf(key) ?? (parent.id === undefined ? owner : wordsIn(key).at(-1));
}

function alignMembers(recorded: JsonObject, live: JsonObject, rules: Alignment, around: Surroundings): Aligned {
  const member = (key: string, liveKey = key): Aligned => {
    const [was, is] = [recorded[key], live[liveKey]];
    if (was === is) return paired();
    const owner = typeof was === 'object' ? ownerUnder(key, recorded, around.owner) : around.owner;
    return alignJson(was, is, rules, { ...around, key, owner });
  };
  const shared = Object.keys(recorded).flatMap((key) => (has(recorded, key) && has(live, key) ? member(key) : []));
  const [removed, added] = [keysOnlyIn(recorded, live), keysOnlyIn(live, recorded)];
  // A key may itself be a per-run value, as in a table by id or by path.
  const renamed: Aligned[] = [];
  for (const [nth, liveKey] of removed.length === added.length ? added.entries() : []) {
    const key = removed[nth] as string;
    const pairs = walk(key, liveKey, { ...rules, learning: false }, around);
    if (!pairs) break;
    renamed.push(merge([paired(pairs), member(key, liveKey)]));
  }
  const rest = [...removed.slice(renamed.length), ...added.slice(renamed.length)];
  return merge([...shared, ...renamed, ...rest.map((key) => member(key))]);
}

function alignElements(recorded: Json[], live: Json[], rules: Alignment, around: Surroundings): Aligned {
  const within = { ...around, listed: around.listed || recorded.length > 1 };
  const align: Rows['align'] = (was, is, some) => alignJson(recorded[was], live[is], some, within);
  // A list with bare numbers is a series or one row's cells: its order is its meaning.
  if (recorded.length === live.length && recorded.some((one) => typeof one === 'number'))
    return merge(recorded.map((_, at) => align(at, at, rules)));
  const texts: Rows['texts'] = () => [recorded.map(canonical), live.map(canonical)];
  return alignRows({ counts: [recorded.length, live.length], texts, align }, rules);
}

/** Aligns two JSON values. The order of keys, and members that are empty on one side and absent on the other, do not count. */
export function alignJson(recorded: Json, live: Json, rules: Alignment, around: Surroundings = {}): Aligned {
  if (sameJson(recorded, live)) return paired();
  if (isObject(recorded) && isObject(live))
    return alignMembers(withKeyedRows(recorded), withKeyedRows(live), rules, around);
  if (Array.isArray(recorded) && Array.isArray(live)) return alignElements(recorded, live, rules, around);
  const [was, is] = [spelled(recorded), spelled(live)];
  // An integer too long for a number is held as a string, so only its spelling shows what it is.
  const areNumbers = /^-?\d/.test(was) && /^-?\d/.test(is);
  if (!areNumbers && typeof recorded === 'string' && typeof live === 'string')
    return alignText(recorded, live, rules, around);
  const pairs = areNumbers && walk(was, is, rules, around);
  return pairs ? paired(pairs) : changed(was, is, rules, around.key);
}

/** Whether so many words in a row would be learned that the line says something else. */
function isRewrite(pairs: Pair[]): boolean {
  const follows = (at: number): boolean => pairs[at]?.mark?.after?.endsWith(pairs[at - 1]?.from ?? '\0') === true;
  return pairs.some(({ mark }, at) => mark?.shape === 'word' && follows(at) && follows(at - 1));
}

function alignLine(recorded: string, live: string, rules: Alignment, around: Surroundings): Aligned {
  const pairs = recorded === live ? [] : walk(recorded, live, rules, around);
  return pairs && !isRewrite(pairs) ? paired(pairs) : changed(recorded, live, rules, around.key);
}

/**
 * A text's lines, with those of each record of `label: value` lines joined. A value that has moved to another record is
 * no mere change of order.
 */
function recordsOf(text: string): string[] {
  const lines = linesOf(text);
  const labels = lines.map((line) => /^\W*([\p{L}][\p{L} _-]{0,30})[:=]/u.exec(line)?.[1]);
  const first = labels.findIndex((label, at) => label !== undefined && at < 20 && labels.includes(label, at + 2));
  const opens = (at: number): boolean => at <= first || labels[at] === labels[first];
  if (first < 0 || labels[first + 1] === undefined || opens(first + 1)) return lines;
  const records: string[][] = [];
  for (const [at, line] of lines.entries()) {
    if (opens(at) || labels[at] === undefined) records.push([]);
    records.at(-1)?.push(line);
  }
  return records.map((record) => record.sort().join('\n'));
}

function alignLines(recorded: string, live: string, rules: Alignment, around: Surroundings): Aligned {
  if (recorded === live) return paired();
  const by = (split: (text: string) => string[]): Aligned => {
    const [before, now] = [split(recorded), split(live)];
    const align: Rows['align'] = (was, is, some) => alignLine(before[was] ?? '', now[is] ?? '', some, around);
    return alignRows({ counts: [before.length, now.length], texts: () => [before, now], align }, rules);
  };
  const byLine = by(linesOf);
  return byLine.moved && byLine.changes.length === 0 ? { ...by(recordsOf), moved: true } : byLine;
}

/** Aligns two texts by the JSON or the tables in them, if they have as many. */
function alignStructures(recorded: string, live: string, rules: Alignment, around: Surroundings): Aligned | undefined {
  const before = structureOf(recorded);
  const now = before.data.length > 0 ? structureOf(live) : undefined;
  if (before.data.length !== now?.data.length) return undefined;
  const within = { ...around, listed: around.listed || before.data.length > 1 };
  return merge([
    ...before.data.map((json, at) => alignJson(json, now.data[at], rules, within)),
    ...before.prose.map((text, at) => alignLines(text, now.prose[at] ?? '', rules, around)),
  ]);
}

const MAY_HAVE_PARTS = /[\r\n[{]/;

/** Aligns two texts. `isWalked` says that `walkWithoutIds` has already failed on them. */
export function alignText(
  was: string,
  is: string,
  rules: Alignment,
  around: Surroundings = {},
  isWalked = false,
): Aligned {
  if (!MAY_HAVE_PARTS.test(was) && !MAY_HAVE_PARTS.test(is)) return alignLine(was, is, rules, around);
  const recorded = was.replace(/\r\n?/g, '\n');
  const live = is.replace(/\r\n?/g, '\n');
  const pairs = isWalked && recorded === was && live === is ? undefined : walkWithoutIds(recorded, live, rules, around);
  if (pairs) return paired(pairs);
  const byStructure = alignStructures(recorded, live, rules, around);
  if (byStructure?.changes.length === 0) return byStructure;
  // Lines that each hold JSON may have moved, which their structure does not allow for.
  const byLine = alignLines(recorded, live, byStructure ? { ...rules, learning: false } : rules, around);
  return byStructure && byLine.changes.length > 0 ? byStructure : byLine;
}
