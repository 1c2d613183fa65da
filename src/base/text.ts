import { closest, distance } from 'fastest-levenshtein';
import { firstOf } from './graphemes.js';

/** Text as a pattern that matches only itself. */
export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&').replace(/-/g, '\\x2d');
}

/** Text on one line and of bounded length, with no character that a terminal would obey. */
export function oneLine(text: string, most = 80): string {
  if (text.length <= most && !/[^ -~]/.test(text)) return text;
  const line = text.slice(0, most + 1).replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, ' ');
  return line.length > most ? `${firstOf(line, most - 1)}…` : line;
}

/** Lines of text with no character that a terminal would obey. */
export function printable(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, '\uFFFD');
}

/** The end of a message about an unknown word: the nearest known one, if any is near. */
export function didYouMean(word: string, known: readonly string[]): string {
  const nearest = closest(word, known);
  return distance(word, nearest) <= Math.max(2, word.length / 2) ? ` (did you mean "${nearest}"?)` : '';
}

/** A count with its noun: "1 miss", "2 misses". */
export function count(n: number, one: string, many = `${one}s`): string {
  return `${n} ${n === 1 ? one : many}`;
}

/** A word that a POSIX shell reads as itself. */
export function shellQuote(word: string): string {
  return /^[\w./:=@%+-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
