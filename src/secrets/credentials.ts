import type { IncomingHttpHeaders } from 'node:http';
import { isObject, type Json } from '../base/json.js';
import { keysIn } from '../dialects/providers.js';
import { REDACTED } from './redactor.js';

const SECRET_HEADER = /(?<!idempotency-|websocket-|cache-)key$|token$|secret|auth|password|cookie/;
const SECRET_PARAMETER =
  /^(key|sig|password|(?!page|next).*token|.*(api[-_]?key|secret)|subscription-key|x-(amz|goog)-(signature|credential))$/i;
const SECRET_KEY =
  /^(authorization|password|(x-)?.*(api[-_]?key|secret(_key|_access_key)?|(access|auth|authorization|refresh|session|bearer)[-_]?token))$/i;

/** A short word such as `test` or `dummy-key` is no secret, and removing it would damage the prose that has it. */
function isReal(credential: string): boolean {
  return credential.length >= 16 || (credential.length >= 8 && /\d/.test(credential) && /[a-z]/i.test(credential));
}

function inHeader(name: string, value: string): string[] {
  if (name === 'cookie') return value.split(';').map((cookie) => cookie.slice(cookie.indexOf('=') + 1));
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

/** A copy of JSON without the text under keys such as `api_key`. What is removed is passed to `found`. */
export function withoutSecretKeys(value: Json, found?: (secret: string) => void): Json {
  if (Array.isArray(value)) return value.map((inner) => withoutSecretKeys(inner, found));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => {
      if (typeof inner !== 'string' || !isSecretKey(key)) return [key, withoutSecretKeys(inner, found)];
      found?.(inner);
      return [key, REDACTED];
    }),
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
  withoutSecretKeys(settings, (secret) => found.push(...inHeader('', secret)));
  return found.filter(isReal);
}

/** The keys that a request was sent with, dummies included. */
export function keysOf({ headers, query }: { headers: IncomingHttpHeaders; query: string }): string[] {
  return [...keysIn(headers), ...credentialsInQuery(query)];
}
