import { isUtf8 } from 'node:buffer';
import { getMultipartBoundary, type MultipartPart, parseMultipart } from '@remix-run/multipart-parser';
import { digest } from '../base/digest.js';
import { parseExact, writeJson } from '../base/exact-json.js';
import { canonical, parseJson } from '../base/json.js';
import type { Head } from '../cassette/exchange.js';
import { providerOf } from '../protocols/providers.js';
import {
  type CredentialListener,
  cleanQuery,
  isSecretKey,
  withoutSecretKeys,
  withPlainMarks,
} from '../secrets/credentials.js';
import { REDACTED, type Redactor } from '../secrets/redactor.js';
import type { Call } from './call.js';
import { mask, type RunValues } from './masks.js';

/** A message longer than this is stored as its start and its digests. */
const WORDS_CAP = 8000;

/** The same, for a system prompt. */
export const SYSTEM_CAP = 100_000;

const CLIPPED = /… \[\d+ characters: ([0-9a-f]{12}) ([0-9a-f]{12})(?: ([0-9a-f]{12}))?\]$/;

/**
 * Text to store: itself, or past the cap its start and the digests of its raw and masked forms. A second masked form is
 * the one with dates as content.
 */
export function clip(raw: string, redacted: string, masked: () => string | string[], cap = WORDS_CAP): string {
  if (raw.length <= cap) return redacted;
  const digests = [...new Set([masked()].flat())].map((form) => digest(form));
  return `${redacted.slice(0, cap / 20).toWellFormed()}… [${raw.length} characters: ${digest(raw)} ${digests.join(' ')}]`;
}

const clippedDigests = (text: string): string[] =>
  text.endsWith(']') ? (CLIPPED.exec(text.slice(-75))?.slice(1) ?? []) : [];

/** What stands for a message, live or stored, when comparing it unmasked. */
export function exactForm(text: string): string {
  return text.length > WORDS_CAP ? digest(text) : (clippedDigests(text)[0] ?? text);
}

/** The words of a stored exchange. */
export function wordsOf({ earlier = [], prompt, later = [], http, body }: Head): string[] {
  if (http !== undefined) return [http, body ?? ''];
  return prompt === undefined ? [...earlier, ...later] : [...earlier, prompt.trim(), ...later];
}

/** The key under which requests with these words at this step are found. */
export function keyOf(step: number, forms: string[]): string {
  return `${step} ${forms.length}\0${forms.join('\0')}`;
}

/**
 * The keys of some words once redacted and masked, the most literal first: with vars and dates as content, with dates
 * as content, and with everything masked. So a path or date that only happened to be the run's own still matches
 * itself. The request line of a request that is no conversation is never masked.
 */
export function maskedKeys(
  step: number,
  words: string[],
  isHttp: boolean,
  run: RunValues,
  redactor: Redactor,
): string[] {
  const timeless = { ...run, moment: undefined };
  const bare = { ...timeless, vars: {} };
  const forms = words.map((text, index): string[] => {
    const [, clipped, undated = clipped] = clippedDigests(text);
    if (clipped && undated) return [undated, undated, clipped];
    // A number that was redacted may be stored with quotes or without.
    const redacted = redactor.text(text);
    const clean = text.length > WORDS_CAP ? redacted : redacted.replaceAll(`"${REDACTED}"`, REDACTED);
    if (isHttp && index === 0) return [clean];
    const masked = mask(clean, run);
    if (masked === clean) return [digest(masked)];
    const dated = /‹(date|time)›/.test(masked) ? mask(clean, timeless) : masked;
    const literal = Object.keys(run.vars).length > 0 ? mask(clean, bare) : dated;
    return literal === masked ? [digest(masked)] : [literal, dated, masked].map((form) => digest(form));
  });
  const keyAt = (level: number): string =>
    keyOf(
      step,
      forms.map((levels) => levels[level] ?? levels[0] ?? ''),
    );
  return [...new Set([0, 1, 2].map(keyAt))];
}

function describeBytes(bytes: Buffer): string {
  return isUtf8(bytes) ? bytes.toString() : `[${bytes.length} bytes ${digest(bytes)}]`;
}

/** The fields of a multipart body. One that cannot be read has none, and is known by its bytes. */
function formParts(bytes: Buffer, type: string): MultipartPart[] {
  const boundary = getMultipartBoundary(type);
  try {
    return boundary
      ? [...parseMultipart(bytes, { boundary, maxFileSize: bytes.length, maxTotalSize: bytes.length })]
      : [];
  } catch {
    return [];
  }
}

function describeBody({ headers, bytes, json }: Call, listener?: CredentialListener): string {
  if (json !== undefined) {
    const text = canonical(withoutSecretKeys(json, listener));
    // Parsing has rounded any integer of this length.
    if (!/\d{16}|\de\+\d/.test(text)) return text;
    return writeJson(parseJson(canonical(withoutSecretKeys(parseExact(bytes.toString()), listener))));
  }
  const type = headers['content-type'] ?? '';
  if (type.includes('x-www-form-urlencoded')) return cleanQuery(bytes.toString(), listener);
  const parts = formParts(bytes, type);
  if (parts.length === 0) return describeBytes(bytes);
  return parts
    .map(({ name = '', filename, bytes: content }): [name: string, content: string] => {
      const value = Buffer.from(content.buffer, content.byteOffset, content.length);
      if (isSecretKey(name)) listener?.learn([value.toString()]);
      return [
        name,
        isSecretKey(name)
          ? `: ${REDACTED}`
          : `${filename ? ` (${Buffer.from(filename).toString('latin1')})` : ''}: ${describeBytes(value)}`,
      ];
    })
    .sort(([a], [b]) => Number(a > b) - Number(a < b))
    .map((field) => field.join(''))
    .join('\n');
}

/** Headers that ask for a part of a resource, or make the answer depend on what the client already has. */
const SELECTING_HEADERS = [
  'range',
  'content-range',
  'if-range',
  'if-match',
  'if-none-match',
  'if-modified-since',
  'if-unmodified-since',
  'last-event-id',
];

/** The headers that choose among a resource's answers. What clients accept by default is no choice. */
function selectorsOf({ method, headers }: Call): string[] {
  const chooses = (name: string, usual: RegExp): string[] => (usual.test(`${headers[name] ?? '*'}`) ? [] : [name]);
  const isBrowser = headers['user-agent']?.startsWith('Mozilla/');
  const negotiated =
    method === 'GET' && !isBrowser
      ? [...chooses('accept', /\*|application\/(json|binary|octet-stream)/), ...chooses('accept-language', /^\*$/)]
      : [];
  return [...SELECTING_HEADERS.filter((name) => headers[name]), ...negotiated].map(
    (name) => ` (${name}: ${headers[name]})`,
  );
}

/** Whether a request is for a provider's own API, where a `key` in the query is never anything but a credential. */
function isProvidersOwn({ path, headers }: Call): boolean {
  return /^\/v1\/(models|files|embeddings)\b/.test(path) || /^(gemini|vertex)$/.test(providerOf(path, headers));
}

/**
 * The words of a request that is no conversation: its request line with the headers that choose the answer, and its
 * body in a fixed order. `listener` hears of the credentials that are left out.
 */
export function httpWords(call: Call, listener?: CredentialListener): string[] {
  const { method, path } = call;
  const query = call.query && cleanQuery(call.query, listener, isProvidersOwn(call));
  const line = `${method} ${withPlainMarks(path)}${query && `?${query}`}${selectorsOf(call).join('')}`;
  return [line, describeBody(call, listener)];
}

/** The length of `wire.digest` in a recording whose `http` holds all that `httpWords` gives. */
export const HTTP_DIGEST_LENGTH = 16;

function withoutParameters(text: string, unwanted: RegExp): string {
  const [, start = '', query = '', rest = ''] = /^((?:\w+ [^?\s]*\??)?)(\S*)(.*)$/s.exec(text) ?? [];
  const kept = query.split('&').filter((pair) => !unwanted.test(pair));
  return (kept.length > 0 ? start : start.replace(/\?$/, '')) + kept.join('&') + rest;
}

/** Such words without the headers, `key` and `token`, as hand-written replies and earlier recordings have them. */
export function withoutSelectors([line = '', body = '']: string[]): string[] {
  return [line.replace(/ \(.*/, ''), body].map((text) => withoutParameters(text, /^(key|token)=/i));
}

/** Such words without a `key` or `token` that may have been a credential, as a request with a dummy has them. */
export function withoutDoubtfulKeys(words: string[]): string[] {
  return words.map((text) => withoutParameters(text, /^(key|token)=\[REDACTED\]/i));
}
