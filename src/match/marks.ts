import type { Mark } from '../cassette/exchange.js';

// `--learn` marks a value as per-run. A mark stands for one value of the shape that was seen, never for any text.

/** One value: a word, a number or an id, or several joined as in a date or an address. A slash parts two values. */
export const VALUE = /[\p{L}\p{N}_]+(?:[-.:@+][\p{L}\p{N}_]+)*/uy;

const isNumber = (value: string): boolean => /^\d+(?:\.\d+)?$/.test(value);
const isWord = (value: string): boolean => /^\p{L}+$/u.test(value);
const withoutDigits = (value: string): string => value.replace(/\d+/g, '0');
const isMixed = (value: string): boolean => /\d/.test(value) && /\p{L}/u.test(value);
const jointsOf = (value: string): string => value.replace(/[\p{L}\p{N}]+/gu, '');

/** Codes are alike if both mix letters and digits, or have parts that are joined alike, or are as long as each other. */
function areAlikeCodes(from: string, to: string): boolean {
  if (isMixed(from) && isMixed(to)) return true;
  if (jointsOf(from) !== '' && jointsOf(from) === jointsOf(to)) return true;
  return from.length === to.length && ![from, to].every((value) => isNumber(value) || isWord(value));
}

/** For each shape, whether a live value has it, given the recorded one. The narrowest is first. */
const FITS: Record<Mark['shape'], (from: string, to: string) => boolean> = {
  number: (from, to) => isNumber(from) && isNumber(to),
  word: (from, to) => isWord(from) && isWord(to),
  digits: (from, to) => withoutDigits(from) === withoutDigits(to),
  code: areAlikeCodes,
};

/** The mark for two values that stand in one place. A number that became a word is no value that varies. */
export function markFor(after: string, from: string, to: string): Mark | undefined {
  const shape = (Object.keys(FITS) as Mark['shape'][]).find((one) => FITS[one](from, to));
  return shape && { after: after || undefined, value: from, shape };
}

/** Whether a mark lets a recorded value be a live one, given the label before it. */
export function valueFor({ after, value, shape }: Mark, label: string, from: string, to: string): boolean {
  const isInPlace = after === undefined || ` ${label}`.endsWith(` ${after}`);
  return (value ?? from) === from && isInPlace && FITS[shape](from, to);
}
