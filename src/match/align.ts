import { parseExact, writeJson } from '../base/exact-json.js';
import { canonical, isObject, type Json, type JsonObject, sameJson } from '../base/json.js';
import { nounOf } from '../request/ids.js';
import { findValues } from '../request/masks.js';
import type { Pair } from './pairing.js';
import { type Alignment, type Surroundings, walk } from './walk.js';

// Aligns a recorded text with a live one: JSON by its structure, also inside text, and the rest by line and word.

/** A line or a JSON value that differs by more than per-run values. One side is empty where it was added or removed. */
export interface Change {
  /** The JSON key that it is under, or the number of its line. */
  at?: string;
  recorded: string;
  live: string;
}

/** How two texts differ. */
export interface Aligned {
  pairs: Pair[];
  changes: Change[];
  /** Whether rows or lines have moved. */
  moved?: boolean;
}

const SAME: Aligned = { pairs: [], changes: [] };

function merge(all: Aligned[]): Aligned {
  return {
    pairs: all.flatMap(({ pairs }) => pairs),
    changes: all.flatMap(({ changes }) => changes),
    moved: all.some(({ moved }) => moved),
  };
}

/** A change, with the masked values that can still be paired: those of a kind that each side has as many of. */
function changed(recorded: string, live: string, { runs }: Alignment, at?: string): Aligned {
  const [before = [], now = []] = [recorded, live].map((text, side) => {
    const found = findValues(recorded && live && text, runs[side as 0 | 1]);
    return [...new Map(found.map((one) => [one.value, one])).values()];
  });
  const pairs = [...new Set(before.map(({ kind }) => kind))].flatMap((kind) => {
    const only = (these: typeof before, those: typeof before): string[] =>
      these.flatMap((one) => (one.kind === kind && !those.some(({ value }) => value === one.value) ? one.value : []));
    const [was, is] = before.length + now.length > 200 ? [[], []] : [only(before, now), only(now, before)];
    return was.length === is.length ? was.map((from, nth) => ({ kind, from, to: is[nth] as string })) : [];
  });
  return { pairs, changes: [{ at, recorded, live }] };
}

/** Whether the ids have only changed places, which means that their rows have. */
function isShuffle({ pairs }: Aligned): boolean {
  const ids = pairs.filter(({ kind }) => kind === 'id' || kind === 'uuid');
  const recorded = new Set(ids.map(({ from }) => from));
  return ids.length > 0 && ids.every(({ to }) => recorded.has(to));
}

/** A row without anything that could be a per-run value. Rows that correspond have the same outline. */
const outlineOf = (row: string): string =>
  row
    .replace(/[\w./\\:-]+/g, (token) => (/[\d/\\]|.[A-Z]/.test(token) || token.length > 15 ? '' : token))
    .replace(/\s+/g, '');

/** A row is tried against this many that have its outline. */
const MOST_TRIES = 20;

/** For each recorded row, the live one that it is: the same text, or else the same but for per-run values. */
function matchRows(
  recorded: string[],
  live: string[],
  alignPair: (was: number, is: number) => Aligned,
): (number | undefined)[] {
  const matches: (number | undefined)[] = recorded.map(() => undefined);
  const taken = new Set<number>();
  for (const keyOf of [(row: string): string => row, outlineOf]) {
    const waiting = new Map<string, number[]>();
    for (let is = live.length - 1; is >= 0; is--) {
      const key = taken.has(is) ? undefined : keyOf(live[is] as string);
      if (key !== undefined && !waiting.get(key)?.push(is)) waiting.set(key, [is]);
    }
    recorded.forEach((row, was) => {
      const alike = matches[was] === undefined ? (waiting.get(keyOf(row)) ?? []) : [];
      const match = alike.slice(-MOST_TRIES).findLast((is) => alignPair(was, is).changes.length === 0);
      if (match === undefined) return;
      alike.splice(alike.lastIndexOf(match), 1);
      matches[was] = match;
      taken.add(match);
    });
  }
  return matches;
}

/** Aligns rows in whatever order they come. Rows that match none are set against each other in order. */
function alignRows(
  recorded: string[],
  live: string[],
  rules: Alignment,
  alignPair: (was: number, is: number, rules: Alignment) => Aligned,
): Aligned {
  const known = new Map<number, Aligned>();
  const strictly = { ...rules, learning: false };
  const align = (was: number, is: number): Aligned => {
    const key = was * live.length + is;
    const aligned = known.get(key) ?? (recorded[was] === live[is] ? SAME : alignPair(was, is, strictly));
    known.set(key, aligned);
    return aligned;
  };
  if (recorded.length === live.length && recorded.every((_, row) => align(row, row).changes.length === 0)) {
    const inOrder = merge(recorded.map((_, row) => align(row, row)));
    if (!isShuffle(inOrder)) return inOrder;
  }
  const matches = matchRows(recorded, live, align);
  const taken = new Set(matches);
  const added = [...live.keys()].filter((is) => !taken.has(is));
  const removed = [...recorded.keys()].filter((was) => matches[was] === undefined);
  const order = matches.filter((is) => is !== undefined);
  const textOf = (rows: string[], some: number[]): string => some.map((row) => rows[row]).join('\n');
  const rest =
    added.length === removed.length
      ? removed.map((was, nth) =>
          rules.learning ? alignPair(was, added[nth] as number, rules) : align(was, added[nth] as number),
        )
      : [changed(textOf(recorded, removed), textOf(live, added), rules)];
  const all = merge([...matches.flatMap((is, was) => (is === undefined ? [] : align(was, is))), ...rest]);
  return { ...all, moved: all.moved || order.some((is, nth) => is < (order[nth - 1] ?? 0)) };
}

const isEmpty = (value: Json): boolean =>
  value === null ||
  value === undefined ||
  value === '' ||
  (typeof value === 'object' && Object.keys(value).length === 0);

const spelled = (value: Json): string => (value === undefined ? '' : writeJson(value));

function alignMembers(recorded: JsonObject, live: JsonObject, rules: Alignment, around: Surroundings): Aligned {
  const owner = nounOf(around.key ?? '') ?? around.owner;
  const alone = (these: JsonObject, those: JsonObject): string[] =>
    Object.keys(these).filter((key) => those[key] === undefined && !isEmpty(these[key]));
  const [removed, added] = [alone(recorded, live), alone(live, recorded)];
  const member = (key: string, liveKey: string): Aligned =>
    alignJson(recorded[key], live[liveKey], rules, { ...around, key, owner });
  // A key may itself be a per-run value, as in a table by id or by path.
  const renamed =
    removed.length === added.length &&
    removed.map((key, nth) => walk(key, added[nth] as string, { ...rules, learning: false }, around));
  const rest =
    renamed && !renamed.includes(undefined)
      ? removed.flatMap((key, nth) => [{ pairs: renamed[nth] ?? [], changes: [] }, member(key, added[nth] as string)])
      : [...removed, ...added].map((key) => member(key, key));
  return merge([
    ...Object.keys(recorded).flatMap((key) =>
      recorded[key] !== undefined && live[key] !== undefined ? member(key, key) : [],
    ),
    ...rest,
  ]);
}

/** Aligns two JSON values. The order of keys, and members that are empty on one side and absent on the other, do not count. */
export function alignJson(recorded: Json, live: Json, rules: Alignment, around: Surroundings = {}): Aligned {
  if (sameJson(recorded, live)) return SAME;
  if (isObject(recorded) && isObject(live)) return alignMembers(recorded, live, rules, around);
  if (Array.isArray(recorded) && Array.isArray(live)) {
    const element = (was: number, is: number, some: Alignment): Aligned =>
      alignJson(recorded[was], live[is], some, { ...around, listed: true });
    // Numbers in a list are no rows: their order is their meaning.
    if (recorded.length === live.length && recorded.every((one) => typeof one === 'number'))
      return merge(recorded.map((_, at) => element(at, at, rules)));
    return alignRows(recorded.map(canonical), live.map(canonical), rules, element);
  }
  if (typeof recorded === 'string' && typeof live === 'string') return alignText(recorded, live, rules, around);
  const pairs =
    typeof recorded === 'number' && typeof live === 'number' && walk(`${recorded}`, `${live}`, rules, around);
  return pairs ? { pairs, changes: [] } : changed(spelled(recorded), spelled(live), rules, around.key);
}

/** Brackets that open JSON are looked for at most this often in vain, so that the search stays linear. */
const MOST_FALSE_STARTS = 20;

/** A text as prose and JSON in turn, the prose first. */
function splitJson(text: string): Json[] {
  const parts: Json[] = [];
  const opening = /\{\s*"|\[\s*[{["\d]/g;
  const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]/g;
  let end = 0;
  let falseStarts = 0;
  for (let open = opening.exec(text); open && falseStarts < MOST_FALSE_STARTS; open = opening.exec(text)) {
    let depth = 0;
    tokens.lastIndex = open.index;
    for (let token = tokens.exec(text); token; token = depth > 0 ? tokens.exec(text) : null)
      depth += Number('{['.includes(token[0])) - Number('}]'.includes(token[0]));
    const json = depth === 0 ? parseExact(text.slice(open.index, tokens.lastIndex)) : undefined;
    if (json === undefined) falseStarts++;
    else {
      parts.push(text.slice(end, open.index).trim(), json);
      end = opening.lastIndex = tokens.lastIndex;
    }
  }
  return [...parts, text.slice(end).trim()];
}

const linesIn = (text: string): string[] => text.split('\n').filter((line) => line.trim());

function alignLines(recorded: string, live: string, rules: Alignment, around: Surroundings): Aligned {
  const [before, now] = [linesIn(recorded), linesIn(live)];
  return alignRows(before, now, rules, (was, is, some) => {
    const [one = '', other = ''] = [before[was], now[is]];
    const pairs = walk(one, other, some, around);
    return pairs && !isRewrite(pairs) ? { pairs, changes: [] } : changed(one, other, some, around.key);
  });
}

/** Whether so many words in a row would be learned that the line says something else. */
function isRewrite(pairs: Pair[]): boolean {
  const follows = (at: number): boolean => pairs[at]?.mark?.after?.endsWith(pairs[at - 1]?.from ?? '\0') === true;
  return pairs.some(({ mark }, at) => mark?.shape === 'word' && follows(at) && follows(at - 1));
}

/** Aligns two texts. */
export function alignText(was: string, is: string, rules: Alignment, around: Surroundings = {}): Aligned {
  if (was === is) return SAME;
  const [recorded = '', live = ''] = [was, is].map((text) =>
    text.includes('\r') ? text.replace(/\r\n?/g, '\n') : text,
  );
  // Numbers are paired with what they identify, which the structure of JSON shows and a walk does not.
  const pairs = walk(recorded, live, { ...rules, learning: false }, around);
  const walked = pairs && { pairs, changes: [] };
  if (walked && !isShuffle(walked) && !pairs.some((pair) => 'noun' in pair)) return walked;
  const [before, now] = [splitJson(recorded), splitJson(live)];
  if (before.length > 1 && before.length === now.length) {
    const aligned = merge(
      before.map((part, at) =>
        at % 2 ? alignJson(part, now[at], rules, around) : alignLines(`${part}`, `${now[at]}`, rules, around),
      ),
    );
    return aligned.changes.length > 0 && walked ? walked : aligned;
  }
  return alignLines(recorded, live, rules, around);
}
