import { lazy } from './lazy.js';

// Cuts text between the characters that a reader sees, so that an excerpt never ends in part of an emoji or an accent.

const segmenter = lazy(() => new Intl.Segmenter());

/** No character that people write is longer than this, in UTF-16 units. */
const LONGEST = 256;

/** The start of the character that holds an index. */
export function characterStart(text: string, index: number): number {
  if (index <= 0 || index >= text.length || text.charCodeAt(index) < 0x80) return Math.max(0, index);
  const from = Math.max(0, index - LONGEST);
  const near = segmenter().segment(text.slice(from, index + 2));
  return from + (near.containing(index - from)?.index ?? 0);
}

/** The whole characters among the first `length` units of a text. */
export const firstOf = (text: string, length: number): string => text.slice(0, characterStart(text, length));

/** The last `length` units of a text, with the rest of any character that they start in. */
export const lastOf = (text: string, length: number): string => text.slice(characterStart(text, text.length - length));
