import { type Json, parseJson } from '../base/json.js';
import { CredentialIndex } from './credential-index.js';
import { findEscaped, type SecretSpan } from './escapes.js';
import { findNamed, isSecretMember, MAY_NAME_SECRET } from './named.js';
import { hasKeyShape, WELL_KNOWN } from './shapes.js';
import { type Field, isWithin, type WalkRules, walk } from './walk.js';

/** The usual mark that is left where a secret was. */
export const REDACTED = '[REDACTED]';

/** A client checks the prefix of a Realtime secret, and sends it as a WebSocket subprotocol, which allows no brackets. */
export const REDACTED_REALTIME = 'ek_REDACTED';

/** The mark that replaces a secret. */
export const markFor = (secret: string): string => (secret.startsWith('ek_') ? REDACTED_REALTIME : REDACTED);

/** How many times JSON may have been put inside a JSON string. */
const MOST_ENCODINGS = 3;

/** The fields of mockllm's own data that hold the user's JSON, where any key or number may be a secret. */
const USERS_JSON = ['args', 'request'];

/** A key of an object that is this long may be data, as in a table of usage by API key. */
export const LONG_KEY = 20;

/** Finds and removes secrets. */
export interface Redactor {
  /** Where the secrets in a text lie, sorted and not overlapping. */
  find(text: string): SecretSpan[];
  /** Where known credentials lie, leaving key shapes and patterns aside. With `cut`, also truncated credentials. */
  findCredentials(text: string, cut?: boolean): SecretSpan[];
  /** A number, or the mark if a pattern finds a secret in it. */
  number(value: number): number | string;
  text(text: string): string;
  /** A copy of plain data with every string redacted. */
  deep<T>(value: T): T;
}

function sortAndMerge(found: SecretSpan[]): SecretSpan[] {
  if (found.length < 2) return found;
  const apart: SecretSpan[] = [];
  for (const [start, end, mark] of found.sort(([a], [b]) => a - b)) {
    const last = apart.at(-1);
    if (last && start < last[1]) apart[apart.length - 1] = [last[0], Math.max(last[1], end), last[2] ?? mark];
    else apart.push([start, end, mark]);
  }
  return apart;
}

/** In JSON, a secret in a number takes the whole number with it, and leaves a string, so that the JSON still parses. */
function keepingJson(text: string, places: SecretSpan[]): SecretSpan[] {
  const isNumeric = ([start, end]: SecretSpan): boolean => /^[\d.eE+-]+$/.test(text.slice(start, end));
  if (!places.some(isNumeric) || !/^\s*[[{]/.test(text) || parseJson(text) === undefined) return places;
  const numbers: SecretSpan[] = [];
  let next = 0;
  for (const { 0: token, index } of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g)) {
    while ((places[next]?.[1] ?? text.length) <= index) next++;
    const end = index + token.length;
    if (token[0] !== '"' && (places[next]?.[0] ?? end) < end) numbers.push([index, end, `"${REDACTED}"`]);
  }
  return sortAndMerge([...numbers, ...places]);
}

/** A redactor for a fixed list of credentials, apart from the run's policy. */
export function createRedactor(
  { patterns, credentials }: { patterns: RegExp[]; credentials: string[] },
  byName = true,
): Redactor {
  const index = new CredentialIndex();
  for (const credential of credentials) index.add(credential);
  return redactorOf(patterns, index, byName);
}

/**
 * A redactor for well-known key shapes, the user's patterns (each with the `g` flag), and an index of credentials that
 * may still grow. With `byName`, it also finds values that text gives under a name such as `password`.
 */
export function redactorOf(patterns: RegExp[], credentials: CredentialIndex, byName = true): Redactor {
  // Only an escaped slash or printable character can hide a key. Any escape can hide a match of the user's patterns.
  const hidingEscape = patterns.length > 0 ? /\\/ : /\\(?:\/|u00[2-7])/;

  function find(text: string, encodings = 0): SecretSpan[] {
    const mayName = byName && MAY_NAME_SECRET.test(text);
    const found = credentials.find(text, true).concat(mayName ? findNamed(text) : []);
    // `matchAll` copies its pattern, which costs more than the search, and most text has no secret.
    for (const pattern of hasKeyShape(text) ? [WELL_KNOWN, ...patterns] : patterns) {
      for (const { 0: secret, index } of text.matchAll(pattern)) {
        // What is already redacted stays as it is, whatever a pattern would make of it.
        const mark = text.slice(Math.max(0, index - REDACTED.length), index + REDACTED.length).lastIndexOf(REDACTED);
        const inside =
          mark >= 0 && Math.max(0, index - REDACTED.length) + mark + REDACTED.length >= index + secret.length;
        if (secret && !inside) found.push([index, index + secret.length]);
      }
    }
    const mayHide = encodings < MOST_ENCODINGS && text.includes('\\') && (mayName || hidingEscape.test(text));
    const all = mayHide ? found.concat(findEscaped(text, (decoded) => find(decoded, encodings + 1))) : found;
    return all.length === 0 ? all : keepingJson(text, sortAndMerge(all));
  }

  function redact(text: string): string {
    let clean = '';
    let at = 0;
    for (const [start, end, mark] of find(text)) {
      clean += text.slice(at, start) + (mark ?? markFor(text.slice(start, end)));
      at = end;
    }
    return at === 0 ? text : clean + text.slice(at);
  }

  function number(value: number): number | string {
    return patterns.length > 0 && find(`${value}`).length > 0 ? REDACTED : value;
  }

  const isUsers = (field: Field): boolean => patterns.length > 0 && isWithin(field, USERS_JSON);
  const rules: WalkRules = {
    key: (key, field) => (key.length >= LONG_KEY || isUsers(field) ? redact(key) : key),
    value(value, field) {
      if (typeof value === 'string') return isSecretMember(field.key, value) ? markFor(value) : redact(value);
      return typeof value === 'number' && isUsers(field) ? number(value) : undefined;
    },
  };

  return {
    find: (text) => find(text),
    findCredentials: (text, cut = false) => sortAndMerge(credentials.find(text, cut)),
    number,
    text: redact,
    deep: <T>(value: T) => walk(value as Json, rules) as T,
  };
}
