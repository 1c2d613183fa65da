import { digest } from '../base/digest.js';
import type { QuotedValue } from '../cassette/exchange.js';
import { type FoundValue, findValues, type RunValues } from '../request/masks.js';

// Format 1 kept no text of tool results. For each per-run value that a reply quotes, it kept the value's place instead.

/** How far to each side of a value its surroundings go. */
const REACH = 300;

/** The length of some text up to the bracket that closes an object which is already open, if there is one. */
function lengthInside(characters: string[], open: string, close: string): number {
  let depth = 0;
  return characters.findIndex((one) => {
    depth += Number(one === open) - Number(one === close);
    return depth < 0;
  });
}

/** The JSON object around a value, or else its line, given the text on each side. */
function rowOf(before: string, after: string): string {
  const [lineBefore = '', lineAfter = ''] = [before.split(/\\n/).at(-1), after.split(/\\n/)[0]];
  const back = lengthInside(lineBefore.split('').reverse(), '}', '{');
  if (back < 0) return `${lineBefore.split('\n').at(-1)}\0${lineAfter.split('\n')[0]?.trimEnd()}`;
  const ahead = lengthInside(lineAfter.split(''), '{', '}');
  return `${lineBefore.slice(lineBefore.length - back)}\0${ahead < 0 ? lineAfter : lineAfter.slice(0, ahead)}`;
}

/** The `around` of each value in a text. */
function surroundings(text: string, found: FoundValue[]): string[] {
  let blanked = '';
  let end = 0;
  const places = found.map(({ value, start }) => {
    blanked += `${text.slice(end, start)}\x01`;
    end = start + value.length;
    return blanked.length - 1;
  });
  blanked += text.slice(end);
  return places.map((at) => {
    const [before, after] = [blanked.slice(Math.max(0, at - REACH), at), blanked.slice(at + 1, at + 1 + REACH)];
    const row = rowOf(before, after);
    const between = `${before.split('\x01').at(-1)}\0${after.split('\x01')[0]}`;
    return [row, row.replace(/\d+/g, ''), between.replace(/\d+/g, '')].map((form) => digest(form, 6)).join(' ');
  });
}

/** Each per-run value in one part of a request, with its place, as often as it occurs. */
export function placesIn(section: string, text: string, run: RunValues): QuotedValue[] {
  const found = findValues(text, run);
  const around = section === 'words' ? [] : surroundings(text, found);
  const byKind = new Map<string, Map<string, number>>();
  for (const { kind, value } of found) {
    const distinct = byKind.get(kind) ?? new Map<string, number>();
    byKind.set(kind, distinct.set(value, distinct.get(value) ?? distinct.size));
  }
  let end = 0;
  return found.map(({ kind, value, start }, at) => {
    const after = text.slice(Math.max(end, start - 16), start);
    end = start + value.length;
    const distinct = byKind.get(kind);
    const nth: QuotedValue['nth'] = [distinct?.get(value) ?? 0, distinct?.size ?? 1];
    return { value, kind, in: section, after, nth, ...(around[at] && { around: around[at] }) };
  });
}

/** A live value that plays a recorded value's part. It is `unsure` if nothing but its position says so. */
export interface Counterpart {
  value?: string;
  unsure?: boolean;
}

/** The key or word just before a value. */
const labelOf = ({ after }: QuotedValue): string | undefined => /(\w+)[^\w\n]*$/.exec(after)?.[1];

/**
 * The live value that plays a recorded value's part. In the user's words, which are known to correspond, it is the one
 * at its place. Elsewhere it is the value itself if that is still there, or else the one with its surroundings.
 */
export function counterpart(recorded: QuotedValue, current: QuotedValue[]): Counterpart {
  const [index, count] = recorded.nth;
  const ofKind = current.filter(({ kind }) => kind === recorded.kind);
  const byPlace = ofKind.find(({ nth }) => nth[0] === index && nth[1] === count);
  const only = (places: QuotedValue[]): QuotedValue | undefined =>
    places.every(({ value }) => value === places[0]?.value) ? places[0] : undefined;
  const byText = only(ofKind.filter(({ after }) => after === recorded.after));
  if (recorded.in === 'words') return byPlace ?? byText ?? {};
  if (ofKind.some(({ value }) => value === recorded.value)) return recorded;
  if (recorded.around === undefined) return byText ?? byPlace ?? {};
  if (ofKind.length === 0 || (byPlace && count === 1)) return byPlace ?? {};
  const digests = recorded.around.split(' ');
  const alike = (places: QuotedValue[], level: number): QuotedValue[] =>
    places.filter(({ around }) => around?.split(' ')[level] === digests[level]);
  const sameRow = alike(ofKind, 0);
  const rows = sameRow.length > 0 ? sameRow : alike(ofKind, 1);
  const neighbours = alike(rows.length > 0 ? rows : ofKind, 2);
  const label = labelOf(recorded);
  const sure =
    only(rows) ??
    only(neighbours) ??
    neighbours.find(({ value }) => value === byPlace?.value) ??
    (label && byPlace ? only(ofKind.filter((one) => labelOf(one) === label)) : undefined);
  return sure ?? { value: (byPlace ?? byText)?.value, unsure: true };
}
