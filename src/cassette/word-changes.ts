// A system prompt that holds the time is new in every request. A cassette stores it once, and then the words that differ.

/** Each word of one text, and what stands for it in another. */
export type WordChanges = Record<string, string>;

const WORD = /[^\s"]+/g;

/** A text with some of its words changed, wherever they occur. */
export const withChanges = (text: string, changes: WordChanges): string =>
  text.replace(WORD, (word) => (Object.hasOwn(changes, word) ? (changes[word] ?? '') : word));

/** The changes that make one text of another, if there are any that do and they are much shorter than the text. */
export function changesBetween(from: string, to: string): WordChanges | undefined {
  const [before, after] = [from.match(WORD) ?? [], to.match(WORD) ?? []];
  if (before.length !== after.length) return undefined;
  const pairs = before.map((word, at) => [word, after[at] ?? word] as const);
  const changes = Object.fromEntries(pairs.filter(([was, is]) => was !== is));
  const isShort = JSON.stringify(changes).length * 4 < to.length;
  return isShort && withChanges(from, changes) === to ? changes : undefined;
}
