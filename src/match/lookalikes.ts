import { saysNow } from '../request/clock.js';
import type { FoundValue } from '../request/masks.js';

// Some content has the look of a per-run value: "the U17-football cup", an order number near the Unix time. One text
// cannot show which it is, but the recorded and the live text side by side can.

/** Whether a marker's suffix is a word or a small number, and so was not drawn at random. */
const readsAsWord = (suffix: string): boolean =>
  /^\d{1,4}$/.test(suffix) || (/^[a-z]*[aeiouy][a-z]*$/.test(suffix) && !/(.)\1\1|[^aeiouy]{5}/.test(suffix));

/** How a token of the default marker pattern falls short of one that a test put there: by its number, by its place. */
function doubtsAbout(text: string, { value, start }: Pick<FoundValue, 'value' | 'start'>, turn: number): number {
  const [lead, number] = /U(\d+)-$/.exec(text.slice(Math.max(0, start - 12), start)) ?? [];
  if (!lead || !readsAsWord(value)) return 0;
  const startsLine = /(^|\n)\W*$/.test(text.slice(0, start - lead.length).slice(-20));
  const endsLine = /^[\])\s]*($|\n)/.test(text.slice(start + value.length, start + value.length + 20));
  return Number(Number(number) > turn) + Number(!startsLine && !endsLine);
}

/** Whether a prompt's marker is a word of its sentence, and so does not vouch for a rewording. */
export function isProse(marker: string, prompt: string, turn: number): boolean {
  const value = marker.replace(/^U\d+-/, '');
  return doubtsAbout(prompt, { value, start: prompt.indexOf(marker) + marker.length - value.length }, turn) === 2;
}

/** Whether the text before a number says that it is a time, or makes it the end of a generated name. */
const leadsToUnixTime = (before: string): boolean =>
  saysNow(before) ||
  /(?:[a-z][-_/]|(?:time|stamp|epoch|date|(?<![a-z])(?:ts|at|since|of))\W{1,4}|[a-z]At\W{1,4})$/i.test(before);

/** A value, and the text that it is in. */
type Found = [text: string, value: FoundValue];

/** Whether two values of one kind in the user's words are content, although they look per-run. */
export function isLookalike(was: Found, is: Found, turn: number): boolean {
  const [text, { kind, value, start }] = was;
  if (kind === 'marker') return doubtsAbout(...was, turn) > 0 && doubtsAbout(...is, turn) > 0;
  return kind === 'time' && !value.includes(':') && !leadsToUnixTime(text.slice(Math.max(0, start - 30), start));
}
