/** Where a secret lies in a text, and what is to stand there if the usual mark would not do. */
export type SecretSpan = [start: number, end: number, mark?: string];

const ESCAPE = /\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g;
const ESCAPE_OR_END = new RegExp(`${ESCAPE.source}|"|$`, 'g');

function findInString(raw: string, offset: number, find: (text: string) => SecretSpan[]): SecretSpan[] {
  const places = find(raw.replace(ESCAPE, (escaped) => JSON.parse(`"${escaped}"`) as string));
  const escapes = raw.matchAll(ESCAPE);
  let next = places.length > 0 ? escapes.next().value : undefined;
  let shift = 0;
  const inRaw = (at: number): number => {
    for (; next && next.index - shift < at; next = escapes.next().value) shift += next[0].length - 1;
    return offset + at + shift;
  };
  return places.map(([start, end, mark]) => [inRaw(start), inRaw(end), mark && JSON.stringify(mark).slice(1, -1)]);
}

/**
 * Searches the decoded form of each JSON string in a text that has escapes, and gives the places in the text itself.
 * The JSON may be cut short. `find` must give places that are sorted and do not overlap.
 */
export function findEscaped(text: string, find: (text: string) => SecretSpan[]): SecretSpan[] {
  const places: SecretSpan[][] = [];
  let start = 0;
  let escaped = false;
  for (const { 0: mark, index } of text.matchAll(ESCAPE_OR_END)) {
    if (mark.length > 1) escaped = true;
    else {
      if (escaped) places.push(findInString(text.slice(start, index), start, find));
      start = index + 1;
      escaped = false;
    }
  }
  return places.flat();
}
