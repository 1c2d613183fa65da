// Searches in text. They leave the reading to the engine, since a new process runs a loop over characters slowly.

/** Below this many characters, reading them one by one is quicker than comparing slices. */
const FEW = 16;

/** How many characters two texts have in common, from a place in each. */
export function sharedLength(one: string, other: string, at = 0, otherAt = 0): number {
  let shared = 0;
  let most = Math.min(one.length - at, other.length - otherAt);
  // Each turn halves the stretch in which they can part.
  for (let end = most; most - shared > FEW; end = (shared + most) >> 1) {
    if (one.slice(at + shared, at + end) === other.slice(otherAt + shared, otherAt + end)) shared = end;
    else most = end;
  }
  while (shared < most && one.charCodeAt(at + shared) === other.charCodeAt(otherAt + shared)) shared++;
  return shared;
}

/** Every place at which a text has another, even where two overlap. */
export function indexesOf(text: string, part: string): number[] {
  const indexes: number[] = [];
  for (let at = text.indexOf(part); at >= 0 && at < text.length; at = text.indexOf(part, at + 1)) indexes.push(at);
  return indexes;
}

/** A part of a text, and where it starts. */
export interface Stretch {
  value: string;
  start: number;
}

/** Up to this many parts are each searched for. More are looked up, so that thousands cost no more each than one. */
export const FEW_PARTS = 32;

/** How many characters a rolling hash of 32 bits covers, at four bits each. */
const WINDOW = 8;

/** Finds many parts in one pass, by a rolling hash of as many characters as all of them have (Rabin and Karp's way). */
function hashedFinderOf(parts: string[]): (text: string) => Stretch[] {
  const width = parts.reduce((least, { length }) => Math.min(least, length), WINDOW);
  const bits = Math.min(24, 40 - Math.clz32(parts.length));
  const slotOf = (hash: number): number => Math.imul(hash << (4 * (WINDOW - width)), 0x9e3779b1) >>> (32 - bits);
  const all = new Set(parts);
  /** For each slot, the lengths of the parts that start so. */
  const lengths = new Map<number, Set<number>>();
  const isUsed = new Uint8Array(2 ** bits);
  for (const part of all) {
    let hash = 0;
    for (let at = 0; at < width; at++) hash = (hash << 4) ^ (part.charCodeAt(at) & 0xf);
    const slot = slotOf(hash);
    isUsed[slot] = 1;
    lengths.set(slot, (lengths.get(slot) ?? new Set<number>()).add(part.length));
  }
  return (text) => {
    const found: Stretch[] = [];
    for (let at = 0, hash = 0; at < text.length; at++) {
      hash = (hash << 4) ^ (text.charCodeAt(at) & 0xf);
      const slot = slotOf(hash);
      const start = at + 1 - width;
      if (!isUsed[slot] || start < 0) continue;
      for (const length of lengths.get(slot) ?? []) {
        const value = text.slice(start, start + length);
        if (value.length === length && all.has(value)) found.push({ value, start });
      }
    }
    return found;
  };
}

/** Gives the function that finds every place at which a text has one of some parts, none of which is empty. */
export function finderOf(parts: string[]): (text: string) => Stretch[] {
  if (parts.length > FEW_PARTS) return hashedFinderOf(parts);
  return (text) => {
    const found: Stretch[] = [];
    for (const value of parts) for (const start of indexesOf(text, value)) found.push({ value, start });
    return found;
  };
}

/** Some stretches in order. Where two overlap, the earlier stands, and then the longer. */
export function withoutOverlaps<Found extends Stretch>(found: Found[]): Found[] {
  if (found.length < 2) return found;
  let end = 0;
  return found
    .sort((a, b) => a.start - b.start || b.value.length - a.value.length)
    .filter(({ start, value }) => {
      if (start < end) return false;
      end = start + value.length;
      return true;
    });
}

/** The matches of a global pattern that is never empty. `matchAll` copies its pattern, which costs more than most searches. */
export function matchesOf(pattern: RegExp, text: string): RegExpExecArray[] {
  const matches: RegExpExecArray[] = [];
  pattern.lastIndex = 0;
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) matches.push(match);
  return matches;
}

/** What a sticky pattern matches at a place: its group if it has one. */
export function matchAt(pattern: RegExp, text: string, at: number): string {
  pattern.lastIndex = at;
  const match = pattern.exec(text);
  return match?.[1] ?? match?.[0] ?? '';
}

/** Whether a sticky pattern matches at a place. */
export function holdsAt(pattern: RegExp, text: string, at: number): boolean {
  pattern.lastIndex = at;
  return pattern.test(text);
}
