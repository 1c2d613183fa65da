import { distance } from 'fastest-levenshtein';
import type { Entry } from '../cassette/entry.js';
import { wordsOf } from '../cassette/messages.js';
import type { LiveRequest } from '../request/live-request.js';
import { promptOf } from '../request/position.js';
import type { Difference } from './differences.js';

// Finds the recording that is most like a request in other words.

const WORD = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Thai}]|[\p{L}\p{N}]+/gu;

const wordSet = (text = '', length = 600): Set<string> => new Set(text.slice(0, length).toLowerCase().match(WORD));

/** The share of words that two sets have in common, from 0 to 1. */
function likeness(one: Set<string>, other: Set<string>): number {
  let shared = 0;
  for (const word of one) if (other.has(word)) shared++;
  return shared / (one.size + other.size - shared || 1);
}

/** Words that unrelated requests have in common: short ones, the commonest in English, and those of a request line. */
const SAYS_LITTLE =
  /^(?:[a-z]{1,3}|v\d\w*|what|when|where|which|that|this|there|with|from|have|does|your|about|please|tell|post|https?)$/;

/** Whether two texts share a word that says something, or else most of their words. */
function areRelated(one: Set<string>, other: Set<string>): boolean {
  for (const word of one) if (other.has(word) && !SAYS_LITTLE.test(word)) return true;
  return likeness(one, other) >= 0.5;
}

/** Whether two texts start with nearly the same spelling. */
function areSpelledAlike(...texts: [string, string]): boolean {
  const [one = '', other = ''] = texts.map((text) => text.slice(0, 100).toLowerCase());
  return one !== '' && distance(one, other) <= Math.max(one.length, other.length) / 4;
}

/** In the cassette that a request names, the only recording at its turn and step. The request has taken its place. */
function onlyOneInPlace(live: LiveRequest, entries: Entry[]): Entry | undefined {
  if (live.call.cassette === undefined || live.http !== undefined) return undefined;
  const [only, other] = entries.filter(
    ({ head: { wire, http, turn, step = 0 } }) =>
      wire && http === undefined && turn === live.turn && step === live.step,
  );
  return other ? undefined : only;
}

/**
 * The entry most like a request: in its marker, its prompt and its first message, and then in its turn and step.
 * One that shares none of the first three is no help, unless the request has taken its place, so there may be none.
 */
export function nearestTo(live: LiveRequest, entries: Entry[]): Entry | undefined {
  const { words } = live;
  const livePrompt = wordSet(live.http === undefined ? promptOf(live.position) : words.join(' '));
  const liveFirst = wordSet(words[0]);
  let best: { entry: Entry; score: number } | undefined;
  for (const entry of entries) {
    const { marker, prompt, http, turn = 1, step = 0, when, queue } = entry.head;
    if ((http === undefined) !== (live.http === undefined) || when || queue) continue;
    const before = wordsOf(entry.head);
    const itsPrompt = wordSet(http === undefined ? prompt : before.join(' '));
    const itsFirst = before.length + words.length > 2 && !entry.isOrphan ? wordSet(before[0]) : undefined;
    const ofPrompt = likeness(itsPrompt, livePrompt);
    const ofFirst = itsFirst ? likeness(itsFirst, liveFirst) : ofPrompt;
    const sameWords = before.filter((text, at) => text !== '' && text === words[at]).length;
    const score =
      (marker !== undefined && marker === live.marker ? 300 : 0) +
      100 * (ofPrompt + ofFirst) +
      2 * sameWords +
      1 / (1 + Math.abs(step - live.step) + Math.abs(turn - live.turn));
    if (best && score <= best.score) continue;
    const isRelated =
      (marker !== undefined && (marker === live.marker || areRelated(wordSet(marker), livePrompt))) ||
      sameWords > 0 ||
      areRelated(itsPrompt, livePrompt) ||
      areSpelledAlike(prompt ?? '', promptOf(live.position)) ||
      (itsFirst !== undefined && areRelated(itsFirst, liveFirst));
    if (isRelated) best = { entry, score };
  }
  return best?.entry ?? onlyOneInPlace(live, entries);
}

/** How unlike the parts are that keep a recording from answering: from 0 to 1 for each. */
export const distanceOf = (misses: Difference[]): number =>
  misses.reduce(
    (sum, { whole }) => sum + (whole ? 1 - likeness(wordSet(whole[0], 20_000), wordSet(whole[1], 20_000)) : 0),
    0,
  );

/** A recording is unmistakably the nearest if it is at least this alike, and this far ahead of any other that is free. */
const UNMISTAKABLE = { likeness: 0.3, lead: 0.2 };

/** The recordings of the one prompt that a request may be a rewording of, if they are free and there is no doubt. */
export function unmistakablyNearest(
  live: LiveRequest,
  recordings: Entry[],
  isFree: (entry: Entry) => boolean,
): Entry[] {
  const now = live.words.map((text) => wordSet(text, 20_000));
  const ranked = recordings
    .flatMap((entry) => {
      const { wire, http, step = 0 } = entry.head;
      const words = wordsOf(entry.head);
      const isComparable =
        wire && step === live.step && words.length === now.length && (http === undefined) === (live.http === undefined);
      if (!isComparable) return [];
      // A conversation is only as alike as its least alike message.
      const alike = words.reduce(
        (least, text, at) =>
          text === live.words[at] ? least : Math.min(least, likeness(wordSet(text, 20_000), now[at] as Set<string>)),
        1,
      );
      return { entry, alike, said: words.join('\0') };
    })
    .sort((a, b) => b.alike - a.alike);
  const free = ranked.filter(({ entry }) => isFree(entry));
  const [best] = free;
  if (!best || best.alike < Math.max(UNMISTAKABLE.likeness, ranked[0]?.alike ?? 0)) return [];
  const isRival = ({ said, alike }: typeof best): boolean =>
    said !== best.said && best.alike - alike < UNMISTAKABLE.lead;
  return free.some(isRival) ? [] : free.flatMap(({ entry, said }) => (said === best.said ? entry : []));
}
