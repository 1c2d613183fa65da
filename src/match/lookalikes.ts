import { saysNow } from '../request/clock.js';
import { type FoundValue, tempFolderOf } from '../request/masks.js';

// Some content has the look of a per-run value: "the U17-football cup", an order number near the Unix time. One text
// cannot show which it is, but the recorded and the live text side by side can.

/** A text with its per-run values. */
export interface Scanned {
  text: string;
  values: FoundValue[];
}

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

/** The first two values that look per-run but are content, given two texts that are the same once masked. */
export function changedLookalike(was: Scanned, is: Scanned, turn: number): [string, string] | undefined {
  if (was.values.length !== is.values.length) return undefined;
  const [forward, backward] = [new Map<string, string>(), new Map<string, string>()];
  for (const [at, before] of was.values.entries()) {
    const now = is.values[at] as FoundValue;
    const pair: [string, string] = [before.value, now.value];
    if (before.kind === 'folder' && pair.every(tempFolderOf)) {
      if ((forward.get(pair[0]) ?? pair[1]) !== pair[1] || (backward.get(pair[1]) ?? pair[0]) !== pair[0]) return pair;
      forward.set(...pair);
      backward.set(pair[1], pair[0]);
    }
    if (before.value === now.value) continue;
    if (before.kind === 'marker' && doubtsAbout(was.text, before, turn) && doubtsAbout(is.text, now, turn)) return pair;
    const lead = was.text.slice(Math.max(0, before.start - 30), before.start);
    if (before.kind === 'time' && !before.value.includes(':') && !leadsToUnixTime(lead)) return pair;
  }
  return undefined;
}
