// How to recognise a generated id by its look. Two ids side by side show more than one does alone.

/** An ObjectId or a hash, a ULID, a cuid. Two of these may share most of their characters, since they start with the time. */
const LONG_ID = /^(?:[\da-f]{24,128}|[0-7][\dA-HJKMNP-TV-Z]{25}|c(?=.*\d)[\da-z]{24})$/;

/** What comes before the random part of an id, as in `cus_9fK2…`. */
const PREFIX = /^(?:[a-z]{1,12}[_-]|[A-Z]{1,12}[_-]){1,2}(?=.{6})/;

/** The lengths of a random token, alone and after a prefix. A longer one is encoded content. */
const LENGTH = { alone: 10, prefixed: 6, most: 128 };

/** The parts of a token, cut where its case changes and at digits. */
const partsOf = (token: string): string[] => token.match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+/g) ?? [];

const isWord = (part: string): boolean =>
  /^(?:[Bb]y|[Ii][dDns]|[Tt]o|[Oo][fn]|[Aa]t)$/.test(part) ||
  (/^[A-Za-z][a-z]{2,}$/.test(part) &&
    /[aeiouy]/i.test(part) &&
    !/[^aeiouy]{5}|q[^u]|[jvwx][^aeiouynhrpt]/i.test(part));

/** The share of some tokens' letters that are in words. Names such as `getUserById` have a large one. */
function shareInWords(...tokens: string[]): number {
  const letters = tokens.flatMap(partsOf).filter((part) => !/\d/.test(part));
  return letters.filter(isWord).join('').length / letters.join('').length;
}

/** Whether a token has the letters of a random one. Codes that people read, such as `BA2490-LHR`, are in capitals. */
function isScrambled(token: string): boolean {
  const hasFewBreaks = token.split(/[-_]/).length <= 3 + token.length / 5;
  return hasFewBreaks && /[a-z]/.test(token) && (/.[A-Z]/.test(token) || /^[\da-z]*\d[a-z][\da-z]*$/.test(token));
}

function looksRandom(token: string, shortest: number): boolean {
  if (token.length > LENGTH.most || !/[A-Za-z]/.test(token)) return false;
  if (LONG_ID.test(token)) return true;
  if (/^(?:[\da-f]{7,}|[\dA-F]{12,})$/.test(token)) return /\d/.test(token);
  const readsAsName = (): boolean => shareInWords(token) >= 0.75 && partsOf(token).length <= 1 + token.length / 3.5;
  return token.length >= shortest && isScrambled(token) && !readsAsName();
}

/** Whether a token looks as if a program drew it at random. */
export function looksGenerated(token: string): boolean {
  return (
    looksRandom(token, LENGTH.alone) || (PREFIX.test(token) && looksRandom(token.replace(PREFIX, ''), LENGTH.prefixed))
  );
}

/** The share of places at which two tokens of one length differ. */
function shareDiffering(one: string, other: string): number {
  let differing = 0;
  for (let at = 0; at < one.length; at++) if (one[at] !== other[at]) differing++;
  return differing / one.length;
}

function areRandom(one: string, other: string, shortest: number): boolean {
  if (/^\d+$/.test(one + other) || Math.abs(one.length - other.length) > 2 || one.length > LENGTH.most) return false;
  if (LONG_ID.test(one) && LONG_ID.test(other)) return true;
  const differing = shareDiffering(one, other);
  if (differing * one.length < 3) return false;
  const random = [one, other].filter((token) => looksRandom(token, shortest)).length;
  const areNames = /[A-Z_-]/.test(one + other) && shareInWords(one, other) >= 0.7;
  if (random === 2) return !areNames || one.length === other.length;
  if (one.length !== other.length || differing < 0.5) return false;
  // One of two ids may read as a number or a name by chance. Without capitals both may, but their digits are scattered.
  const hasScatteredDigits = /^[\da-z]+$/.test(one + other) && /\d[a-z]/.test(`${one} ${other}`) && differing >= 0.7;
  return (
    (random === 1 && !areNames) || (hasScatteredDigits && one.length >= shortest && shareInWords(one, other) < 0.8)
  );
}

/** Whether two tokens look like ids from one generator. */
export function areGenerated(one: string, other: string): boolean {
  const [prefix, otherPrefix] = [one, other].map((token) => PREFIX.exec(token)?.[0]);
  if (prefix && other.startsWith(prefix))
    if (areRandom(one.slice(prefix.length), other.slice(prefix.length), LENGTH.prefixed)) return true;
  // `cus_…` and `sub_…` are ids of different things.
  const areOfTwoKinds = [prefix, otherPrefix].every((some = '') => /^[a-z]{2,}_/.test(some)) && prefix !== otherPrefix;
  return !areOfTwoKinds && areRandom(one, other, LENGTH.alone);
}

/** Whether a token under a key such as `id` may be a generated one. A plain word is a name that someone chose. */
export function mayBeId(token: string): boolean {
  return (
    /\d|^[a-f]{6,}$/.test(token) ||
    (token.length >= 6 && /.[A-Z]/.test(token) && isScrambled(token) && shareInWords(token) < 0.75)
  );
}

/** Whether two tokens under a key such as `id` come from one counter or generator, as `gpt-4o` and `gpt-5` do not. */
export function mayBeIds(one: string, other: string): boolean {
  const withoutCounter = (token: string): string => token.replace(/\d+$/, '0');
  if (withoutCounter(one) === withoutCounter(other)) return true;
  if (one.length !== other.length) return false;
  const start = one.slice(0, Math.max(one.lastIndexOf('-'), one.lastIndexOf('_')) + 1);
  const [end, otherEnd] = other.startsWith(start) ? [one.slice(start.length), other.slice(start.length)] : [one, other];
  if (end.length < 4 || shareDiffering(end, otherEnd) < 0.5) return false;
  return (
    /^[\da-f]+$/i.test(end + otherEnd) || ((mayBeId(end) || mayBeId(otherEnd)) && shareInWords(end, otherEnd) < 0.7)
  );
}

/** The random parts of two names that differ in nothing else, as in `ticket-<id>-draft`. */
export function randomPartsOf(one: string, other: string): [string, string] | undefined {
  const [these = [], those = []] = [one, other].map((token) => token.split(/(?<=[-_])|(?=[-_])/));
  while (these.length > 1 && these[0] === those[0]) for (const parts of [these, those]) parts.shift();
  while (these.length > 1 && these.at(-1) === those.at(-1)) for (const parts of [these, those]) parts.pop();
  const [from, to] = [these.join(''), those.join('')];
  return from !== one && areRandom(from, to, LENGTH.prefixed) ? [from, to] : undefined;
}
