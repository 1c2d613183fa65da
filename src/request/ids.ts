// How to recognise the per-run values that no mask finds: generated ids, and elapsed times.

/** The key, or the one or two words, just before a place in a text: `order_id`, `Order ID`. */
export function labelBefore(text: string, at: number): string {
  const before = text.slice(Math.max(0, at - 60), at);
  return /((?:[A-Za-z]+ )?[A-Za-z_][\w-]*?)(?: is| of)?[\s"'`*\\:=#/([>-]*$/.exec(before)?.[1] ?? '';
}

/** The words of a key or a name, in lower case and singular: `openTickets` gives `open` and `ticket`. */
export function wordsIn(label: string): string[] {
  const words = label.match(/[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+/g) ?? [];
  return words.map((word) =>
    word
      .toLowerCase()
      .replace(/(?<=..)ies$/, 'y')
      .replace(/(?<=.[^su])s$/, ''),
  );
}

const ID_WORD = /^(?:id|p[gp]?id|[gu]?uid|(?:last)?rowid|oid|pk)$/;

/** Whether a label says that its value is an id. */
export const namesId = (label: string): boolean => ID_WORD.test(wordsIn(label).at(-1) ?? '');

/** Words of keys and tools' names that name no thing of their own. */
const FILLER = new Set(
  `id uid uuid guid rowid lastrowid oid pk number num no the it with new last data result item row output content value
  get list find search lookup fetch read load create make add insert open update set delete remove close`.split(/\s+/),
);

/** The thing that a key or a tool's name is about: `order` for `order_id` and `get_orders_by_user`; nothing for `id`. */
export function nounOf(label: string): string | undefined {
  const words = wordsIn(label);
  const end = words.findIndex((word, at) => at > 0 && /^(?:by|for|from)$/.test(word));
  return words.slice(0, end < 0 ? undefined : end).findLast((word) => !FILLER.has(word));
}

/** Whether a token is made of words and short numbers, as names are: `getUserById`, `claude-3-5-sonnet`. */
function readsAsName(token: string): boolean {
  const parts = token.match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+/g) ?? [];
  const isWord = (part: string): boolean =>
    /^(?:by|id|to|of|on|in|is|at)$/i.test(part) ||
    (part.length > 2 && /[aeiouy]/i.test(part) && !/[^aeiouy]{4}/i.test(part));
  const lettersInWords = parts.filter(isWord).join('').length;
  return lettersInWords >= 0.8 * token.replace(/[\d_-]/g, '').length && parts.length <= 1 + token.length / 3.5;
}

/** An ObjectId or a hash, a ULID, a cuid. Two of these may share most of their characters, since they start with the time. */
const LONG_ID = /^(?:[\da-f]{24,}|[0-7][\dA-HJKMNP-TV-Z]{25}|c(?=.*\d)[\da-z]{24})$/;

/** What comes before the random part of an id, as in `cus_9fK2…`. */
const PREFIX = /^(?:[A-Za-z]{1,12}[_-]){1,2}(?=.{6})/;

function looksRandom(token: string, shortest: number): boolean {
  if (!/[A-Za-z]/.test(token)) return false;
  if (LONG_ID.test(token)) return true;
  if (/^(?:[\da-f]{7,}|[\dA-F]{12,})$/.test(token)) return /\d/.test(token);
  // Codes that people read, such as `BA2490-LHR`, are in capitals.
  const isMixed = /[a-z]/.test(token) && (/.[A-Z]/.test(token) || /^[\da-z]*\d[a-z][\da-z]*$/.test(token));
  return (
    token.length >= shortest && isMixed && token.split(/[-_]/).length <= 2 + token.length / 5 && !readsAsName(token)
  );
}

/** Whether a token looks as if a program drew it at random. */
export function looksGenerated(token: string): boolean {
  return looksRandom(token, 10) || (PREFIX.test(token) && looksRandom(token.replace(PREFIX, ''), 6));
}

function areRandom(one: string, other: string, shortest: number): boolean {
  if (LONG_ID.test(one) && LONG_ID.test(other)) return true;
  const differing = [...one].filter((char, at) => char !== other[at]).length;
  const random = [one, other].filter((token) => looksRandom(token, shortest)).length;
  if (differing < 3) return false;
  if (one.length !== other.length) return random === 2 && Math.abs(one.length - other.length) <= 2;
  // One of two ids may read as a number or a name by chance.
  const isScrambled =
    one.length >= shortest && differing >= 0.7 * one.length && /\d[a-z]|[a-z]\d+[a-z]/.test(`${one} ${other}`);
  return (random > 0 && differing >= one.length / 2) || random === 2 || (isScrambled && /^[\da-z]+$/.test(one + other));
}

/** Whether two tokens look like ids from one generator. */
export function areGenerated(one: string, other: string): boolean {
  const prefix = PREFIX.exec(one)?.[0];
  if (prefix && other.startsWith(prefix) && areRandom(one.slice(prefix.length), other.slice(prefix.length), 6))
    return true;
  return areRandom(one, other, 10);
}

/** Whether a token under a key such as `id` may be a generated one. A plain word is a name that someone chose. */
export const mayBeId = (token: string): boolean => /\d|^[a-f]{6,}$|[a-z][A-Z].*[a-z][A-Z]/.test(token);

/** A span of time with its unit, of seconds or less. */
export const ELAPSED = /(?<![\w.])\d+(?:\.\d+)?(?:e-\d+)? ?(?:[mnµμu]s|(?:milli|micro|nano)?sec(?:ond)?s?|s)\b/y;

const LIMIT = /timeout|ttl|interval|limit|max|min|delay|wait|every|retry|expir/i;

/** Whether a span that matches `ELAPSED` was measured. A whole number of seconds must be said to be. */
export function isMeasured(span: string, label: string): boolean {
  if (LIMIT.test(label)) return false;
  return /\.|[mnµμu]s$|(?:illi|cro|ano)sec/.test(span) || /\b(?:in|took|after)$|time|elapsed|duration/i.test(label);
}

/** Whether a label says that its bare number is an elapsed time of seconds or less. */
export function namesElapsed(label: string): boolean {
  const words = wordsIn(label).join(' ');
  // Codex gives this beside a command's time. It only measures the output, whose folder may be longer or shorter.
  if (words === 'original token count') return true;
  if (LIMIT.test(words) || /minute|hour|day|week|month|year/.test(words)) return false;
  const unit = /\b(?:[mnu]s|milli\w*|sec(?:ond)?|s)$/.test(words);
  return (
    /\b(?:elapsed|took|latency|wall time)$|\b(?:ms|ns|milli\w*)$/.test(words) ||
    (unit && /time|elapsed|duration|took|latency/.test(words))
  );
}
