import { findEscaped, type Place } from './escapes.js';

/** What stands where a secret was. */
export const REDACTED = '[REDACTED]';

const KEY_SHAPES = [
  /c?sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|(?=[\w-]{0,40}[A-Za-z0-9]{20})[\w-]{20,})/,
  /AIza[\w-]{35}(?![A-Za-z0-9+/])|ya29\.[\w.-]{30,}/,
  /(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9+/])|ABSK[A-Za-z0-9+/]{60,200}={0,2}(?=$|[^A-Za-z0-9+/])|bedrock-api-key-[\w+/=]{30,}/,
  /(?:gsk_|xai-|hf_|pplx-|r8_|npm_|gh[pousr]_)[A-Za-z0-9]{30,}|[sr]k_(?:live|test)_[A-Za-z0-9]{16,}/,
  /(?:github_pat_|glpat-|nvapi-|xox[abprs]-)[\w-]{20,}/,
  /(?<![_-])eyJ[\w-]{10,2000}\.eyJ[\w-]{10,}\.[\w-]{10,}/,
  // The start of a key, where a stream was cut.
  /(?:sk-(?:ant|proj|svcacct|admin|or)-|AIza|AKIA|gsk_)(?=[\w-]{0,40}\d)[\w-]{8,40}$/,
  // The search for its last line stops at the next key, so that it stays linear.
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:(?:(?!-----BEGIN )[\s\S])*?-----END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----|(?:[\s\\rn]{1,8}(?:Proc-Type|DEK-Info): [\w,-]+){0,2}[A-Za-z0-9+/=\s\\]*)/,
];

/** A key starts a word, perhaps after an escaped line break. Inside a longer run it is chance, as in ciphertext. */
const WELL_KNOWN = new RegExp(
  String.raw`(?<![A-Za-z0-9](?<!\\[nrt]|%3D|%20))(?:${KEY_SHAPES.map((shape) => shape.source).join('|')})`,
  'g',
);

/** Whether a text holds a key of a well-known shape. */
export const hasKeyShape = (text: string): boolean => text.search(WELL_KNOWN) >= 0;

/** How many times JSON may have been put inside a JSON string. */
const MOST_ENCODINGS = 3;

/** The fields of mockllm's own data that hold the user's JSON, where any key or number may be a secret. */
const USERS_JSON = ['args', 'request'];

/** A key of an object that is this long may be data, as in a table of usage by API key. */
export const LONG_KEY = 20;

/** This much of a credential is more than its provider's prefix. */
const TELLING_START = 12;

/** Everything that a redactor needs, as data that can cross to a worker. */
export interface Secrets {
  /** From `--redact`. Each has the `g` flag. */
  patterns: RegExp[];
  /** The request's own credentials. */
  credentials: string[];
}

/** Finds and removes secrets. */
export interface Redactor {
  /** Where the secrets in a text lie, in order and apart. */
  find(text: string): Place[];
  /** The same for whole credentials alone, which are never found by chance. */
  findCredentials(text: string): Place[];
  /** A number, or the mark if a pattern finds a secret in it. */
  number(value: number): number | string;
  text(text: string): string;
  /** A copy of plain data with every string redacted. */
  deep<T>(value: T): T;
}

function spellingsOf(credential: string): string[] {
  if (/^[\w.-]*$/.test(credential)) return [credential];
  return [
    ...new Set([credential, encodeURIComponent(credential.toWellFormed()), JSON.stringify(credential).slice(1, -1)]),
  ];
}

function inOrderAndApart(found: Place[]): Place[] {
  if (found.length < 2) return found;
  const apart: Place[] = [];
  for (const [start, end] of found.sort(([a], [b]) => a - b)) {
    const last = apart.at(-1);
    if (last && start < last[1]) last[1] = Math.max(last[1], end);
    else apart.push([start, end]);
  }
  return apart;
}

/** A redactor for well-known key shapes and the given secrets. */
export function createRedactor({ patterns, credentials }: Secrets): Redactor {
  const spellings = credentials.flatMap(spellingsOf);

  // Other escapes change only what a pattern of the user's would match.
  const hidingEscape = patterns.length > 0 ? /\\/ : /\\(?:\/|u00[2-7])/;

  function findCredentials(text: string): Place[] {
    const found: Place[] = [];
    for (const secret of spellings) {
      for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + secret.length))
        found.push([at, at + secret.length]);
    }
    return inOrderAndApart(found);
  }

  function find(text: string, encodings = 0): Place[] {
    const found = findCredentials(text);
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
    for (const secret of spellings) {
      // A stream that was cut may end inside one.
      const cut = text.indexOf(secret.slice(0, TELLING_START), Math.max(0, text.length - secret.length));
      if (cut >= 0 && secret.startsWith(text.slice(cut))) found.push([cut, text.length]);
    }
    if (encodings === MOST_ENCODINGS || !text.includes('\\') || !hidingEscape.test(text)) return inOrderAndApart(found);
    return inOrderAndApart(found.concat(findEscaped(text, (decoded) => find(decoded, encodings + 1))));
  }

  function redact(text: string): string {
    let clean = '';
    let at = 0;
    for (const [start, end] of find(text)) {
      clean += text.slice(at, start) + REDACTED;
      at = end;
    }
    return at === 0 ? text : clean + text.slice(at);
  }

  function number(value: number): number | string {
    return patterns.length > 0 && find(`${value}`).length > 0 ? REDACTED : value;
  }

  function deep<T>(value: T, isUsers: boolean): T {
    if (typeof value === 'string') return redact(value) as T;
    if (typeof value === 'number' && isUsers) return number(value) as T;
    if (typeof value !== 'object' || value === null) return value;
    if (Array.isArray(value)) return value.map((inner) => deep(inner, isUsers)) as T;
    return Object.fromEntries(
      Object.entries(value).map(([key, inner]) => [
        isUsers || key.length >= LONG_KEY ? redact(key) : key,
        deep(inner, isUsers || (patterns.length > 0 && USERS_JSON.includes(key))),
      ]),
    ) as T;
  }

  return { find: (text) => find(text), findCredentials, number, text: redact, deep: (value) => deep(value, false) };
}
