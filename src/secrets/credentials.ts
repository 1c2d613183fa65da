import type { IncomingHttpHeaders } from 'node:http';
import { digest } from '../base/digest.js';
import { isObject, type Json, type JsonObject } from '../base/json.js';
import { keysIn } from '../dialects/providers.js';
import { hasKeyShape, REDACTED } from './redactor.js';

const SECRET_HEADER =
  /(?<!idempotency-|websocket-|cache-)key$|token$|secret|password|cookie|(?<![a-z])o?auth(?![a-z])|authori[sz]ation|authenticat/;
const SECRET_PARAMETER =
  /^(key|sig|password|token|.*(api[-_]?key|secret)|subscription-key|x-(amz|goog)-(signature|credential)|(.*[-_])?(access|api|app|o?auth|authorization|bearer|bot|client|github|hf|id|jwt|private|refresh|sas|security|session|user)[-_]?token)$/i;
const SESSION_COOKIE = /sess|sid$|auth(?!or(?!i[sz]))|token|jwt|key|secret|passw|[cx]srf/i;
/** Objects in a body whose keys are read as the names of headers. */
const HEADER_HOLDER = /headers$|^auth(entication|orization)?$/i;
/** Keys that show a `token` beside them to be a piece of text, or a place in a list. */
const BESIDE_TEXT = /^(log_?prob|bytes$|token_?id$)/i;
const BESIDE_PLACE = /page|cursor|^(limit|offset|max_?results)$/i;
const SECRET_KEY =
  /^(authorization|password|(x-)?.*(api[-_]?key|secret(_key|_access_key)?|(access|auth|authorization|refresh|session|bearer)[-_]?token))$/i;

/** A short word such as `test` or `dummy-key` is no secret, and removing it would damage the prose that has it. */
function isReal(credential: string): boolean {
  return credential.length >= 16 || (credential.length >= 8 && /\d/.test(credential) && /[a-z]/i.test(credential));
}

/** Whether a value mixes letters, digits and cases as names and words do not. */
function looksRandom(value: string): boolean {
  return value.length >= 16 && (value.match(/[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])/g)?.length ?? 0) >= 5;
}

function inCookie(cookie: string): string[] {
  const equals = cookie.indexOf('=');
  const value = cookie.slice(equals + 1);
  return SESSION_COOKIE.test(cookie.slice(0, Math.max(0, equals))) || looksRandom(value) ? [value] : [];
}

function inHeader(name: string, value: string): string[] {
  if (name === 'cookie') return value.split(';').flatMap(inCookie);
  const signed = /Credential=(\w+)\/.*Signature=(\w+)/.exec(value);
  if (signed) return signed.slice(1);
  const [, scheme = '', token = value] = /^(Bearer|Basic|Token) +(.*)$/i.exec(value) ?? [];
  return /basic/i.test(scheme)
    ? [
        token,
        Buffer.from(token, 'base64')
          .toString()
          .replace(/^[^:]*:/, ''),
      ]
    : [token];
}

/** Whether a key in a body names a credential. */
export function isSecretKey(key: string): boolean {
  return key.length <= 60 && SECRET_KEY.test(key);
}

/** Hears of a credential, and of the header that it is sent in, if any. */
type Found = (secret: string, header?: string) => void;

/** A bare `token` or `key` may as well say what is asked for, so a digest keeps requests that differ in it apart. */
function withoutDoubtful(value: string, found?: Found): string {
  const isOpaque = /^[\w.~+/=%:|-]{16,4096}$/.test(value) && !/^.[a-z]*$/.test(value);
  if (!isOpaque) return value;
  found?.(value);
  return hasKeyShape(value) ? REDACTED : `${REDACTED}[${digest(value)}]`;
}

function withoutUrlSecrets(text: string, found?: Found): string {
  if (!/^(http|ws)s?:\/\//.test(text) || /\s/.test(text)) return text;
  return text
    .replace(/^(\w+:\/\/[^/?#:@]*:)([^/?#@]+)@/, (_, start: string, password: string) => {
      found?.(password);
      return `${start}${REDACTED}@`;
    })
    .replace(/(?<=[?&])([\w-]{1,60})=([^&#]+)/g, (pair, name: string, value: string) => {
      if (!SECRET_PARAMETER.test(name)) return pair;
      const hear = (): void => found?.(new URLSearchParams(pair).get(name) ?? '');
      if (/^(key|token)$/i.test(name)) return `${name}=${withoutDoubtful(value, hear)}`;
      hear();
      return `${name}=${REDACTED}`;
    });
}

function withoutSecretText(text: string, key: string, holder: JsonObject, holderKey: string, found?: Found): string {
  const header = HEADER_HOLDER.test(holderKey) ? key.toLowerCase() : '';
  if (isSecretKey(key) || SECRET_HEADER.test(header) || header === 'connection_string') {
    found?.(text, header);
    return REDACTED;
  }
  if (key !== 'token') return withoutUrlSecrets(text, found);
  const isBeside = (pattern: RegExp): boolean => Object.keys(holder).some((other) => pattern.test(other));
  return isBeside(BESIDE_TEXT) ? text : withoutDoubtful(text, isBeside(BESIDE_PLACE) ? undefined : found);
}

/** A copy of JSON without credentials: under keys such as `api_key`, among headers, and in URLs. */
export function withoutSecretKeys(value: Json, found?: Found, ownKey = ''): Json {
  if (typeof value === 'string') return withoutUrlSecrets(value, found);
  if (Array.isArray(value)) return value.map((inner) => withoutSecretKeys(inner, found));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [
      key,
      typeof inner === 'string'
        ? withoutSecretText(inner, key, value, ownKey, found)
        : withoutSecretKeys(inner, found, key),
    ]),
  );
}

/** A query string in a fixed order, without credentials. */
export function cleanQuery(query: string): string {
  const kept = [...new URLSearchParams(query)].filter(([name]) => !SECRET_PARAMETER.test(name));
  return new URLSearchParams(kept.sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0))).toString();
}

/** The credentials in a query string. */
export function credentialsInQuery(query: string): string[] {
  if (!query) return [];
  return [...new URLSearchParams(query)].flatMap(([name, value]) => (SECRET_PARAMETER.test(name) ? value : []));
}

/** The credentials that a request carries in its headers, its query and the settings in its body. */
export function credentialsOf(headers: IncomingHttpHeaders, query: string, settings: Json): string[] {
  const found = credentialsInQuery(query);
  for (const name in headers) {
    if (SECRET_HEADER.test(name) && name !== ':authority') found.push(...inHeader(name, String(headers[name])));
  }
  withoutSecretKeys(settings, (secret, header = '') => found.push(...inHeader(header, secret)));
  return found.filter(isReal);
}

/** The keys that a request was sent with, dummies included. */
export function keysOf({ headers, query }: { headers: IncomingHttpHeaders; query: string }): string[] {
  return [...keysIn(headers), ...credentialsInQuery(query)];
}
