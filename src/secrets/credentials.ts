import type { IncomingHttpHeaders } from 'node:http';
import { unescape as percentDecoded } from 'node:querystring';
import { digest } from '../base/digest.js';
import type { Json } from '../base/json.js';
import { memoize } from '../base/memoize.js';
import { credentialVariables } from '../protocols/environment.js';
import { keysIn } from '../protocols/providers.js';
import { REDACTED, REDACTED_REALTIME } from './redactor.js';
import { hasKeyShape, isReal, looksRandom } from './shapes.js';
import { type Field, walk } from './walk.js';

const SECRET_HEADER =
  /(?<!idempotency-|websocket-|cache-)key$|token$|secret|password|cookie|(?<![a-z])o?auth(?![a-z])|authori[sz]ation|authenticat/;
const SECRET_PARAMETER =
  /^(key|sig|password|token|.*(api[-_]?key|secret)|subscription-key|x-(amz|goog)-(signature|credential)|(.*[-_])?(access|api|app|o?auth|authorization|bearer|bot|client|github|hf|id|jwt|private|refresh|sas|security|session|user)[-_]?token)$/i;
const SESSION_COOKIE = /sess|sid$|auth(?!or(?!i[sz]))|token|jwt|key|secret|passw|[cx]srf/i;
/** Objects in a body whose keys are read as the names of headers. */
const HEADER_HOLDER = /headers$|^auth(entication|orization)?$/i;
/** Beside one of these keys, a `token` is no credential: it is a piece of the model's text, or a pagination cursor. */
const BESIDE_TEXT = /^(log_?prob|bytes$|token_?id$)/i;
const BESIDE_CURSOR = /page|cursor|^(limit|offset|max_?results)$/i;
const SECRET_KEY =
  /^(authorization|password|(x-)?.*(api[-_]?key|secret(_key|_access_key)?|(access|auth|authorization|refresh|session|bearer)[-_]?token))$/i;

/** Parameters that carry a credential in one API, and name the requested item in another. */
const AMBIGUOUS_PARAMETER = /^(key|token)$/i;
/** What people write in place of a key, or in a key that they have made up. */
const KEY_WORD =
  /(?<![a-z])(mock(llm)?|test(ing)?|dummy|fake|placeholder|secret|none|unused|x{3,}|(api)?key|token)(?![a-z])|REDACTED|^$/i;
const PLAIN_WORD = /^(?=.{1,15}$)([a-z]+([-_./:][a-z]+)*|[a-z]{0,4}\d{1,3})$/;

function inCookie(cookie: string): string[] {
  const equals = cookie.indexOf('=');
  const value = cookie.slice(equals + 1);
  return SESSION_COOKIE.test(cookie.slice(0, Math.max(0, equals))) || looksRandom(value) ? [value] : [];
}

function inHeader(name: string, value: string): string[] {
  if (name === 'cookie') return value.split(';').flatMap(inCookie);
  if (name === 'sec-websocket-protocol') return value.match(/(?<=(?:key|token|bearer)\.)[^\s,]+/gi) ?? [];
  const signed = /Credential=(\w+)\/.*Signature=(\w+)/.exec(value);
  if (signed) return signed.slice(1);
  const [, scheme = '', token = value] = /^(Bearer|Basic|Token) +(.*)$/i.exec(value) ?? [];
  if (!/basic/i.test(scheme)) return [token];
  const userAndPassword = Buffer.from(token, 'base64').toString();
  return [token, userAndPassword.replace(/^[^:]*:/, '')];
}

/** Whether a key in a body names a credential. */
export function isSecretKey(key: string): boolean {
  return key.length <= 60 && SECRET_KEY.test(key);
}

/** Is told of each credential found in a request, and knows which ones a reply issued. */
export interface CredentialListener {
  learn(credentials: string[]): void;
  wasIssued?(value: string): boolean;
}

/** The mark for a `token` or `key` that may name the requested item. Its digest keeps different requests apart. */
const digested = (value: string): string => `${REDACTED}[${digest(value)}]`;

/** A part of a URL's path, or its digest if it is long and random enough to be a credential. */
export function withoutRandom(part: string, listener: CredentialListener): string {
  if (part.length < 20 || !looksRandom(part)) return part;
  listener.learn([part]);
  return digested(part);
}

/** Whether a value is the path of a file. Replies may name it too, so it must not be learned as a credential. */
const isPath = (value: string): boolean => /\/|\.[a-z]{2,4}$/.test(value) && !looksRandom(value);

/** Redacts the value of a `token` or `key` if it looks generated, and keeps it if it is a plain word. */
function redactAmbiguous(value: string, listener?: CredentialListener, isCredential = true): string {
  if (value === REDACTED_REALTIME || listener?.wasIssued?.(value)) return REDACTED;
  const isOpaque = /^[\w.~+/=%:|-]{16,4096}$/.test(value) && !/^.[a-z]*$/.test(value);
  if (!isOpaque) return value;
  if (isCredential && !isPath(value) && /[^A-Z]/.test(value)) listener?.learn([value]);
  return hasKeyShape(value) ? REDACTED : digested(value);
}

function withoutUrlSecrets(text: string, listener?: CredentialListener): string {
  if (!/^(http|ws)s?:\/\//.test(text) || /\s/.test(text)) return text;
  return text
    .replace(/^(\w+:\/\/[^/?#:@]*:)([^/?#@]+)@/, (_, start: string, password: string) => {
      listener?.learn([password]);
      return `${start}${REDACTED}@`;
    })
    .replace(/(?<=[?&])([\w-]{1,60})=([^&#]+)/g, (pair, name: string, value: string) => {
      if (!SECRET_PARAMETER.test(name)) return pair;
      if (AMBIGUOUS_PARAMETER.test(name)) return `${name}=${redactAmbiguous(value, listener)}`;
      listener?.learn([new URLSearchParams(pair).get(name) ?? '']);
      return `${name}=${REDACTED}`;
    });
}

/** A string in JSON without its credentials, which are known by the field that it is in, or by their place in a URL. */
export function withoutCredentials(
  text: string,
  { key, holder = {}, parent }: Field,
  listener?: CredentialListener,
): string {
  const header = HEADER_HOLDER.test(parent?.key ?? '') ? key.toLowerCase() : '';
  if (isSecretKey(key) || SECRET_HEADER.test(header) || header === 'connection_string') {
    listener?.learn(inHeader(header, text));
    return REDACTED;
  }
  if (key !== 'token') return withoutUrlSecrets(text, listener);
  const isBeside = (pattern: RegExp): boolean => Object.keys(holder).some((other) => pattern.test(other));
  return isBeside(BESIDE_TEXT) ? text : redactAmbiguous(text, listener, !isBeside(BESIDE_CURSOR));
}

/** A copy of JSON without credentials: under keys such as `api_key`, among headers, and in URLs. */
export function withoutSecretKeys(json: Json, listener?: CredentialListener): Json {
  return walk(json, {
    value: (value, field) => (typeof value === 'string' ? withoutCredentials(value, field, listener) : undefined),
  });
}

/** Whether a parameter is a credential, real or dummy, as opposed to a part of what is asked for. */
function isCredential(name: string, value: string): boolean {
  if (!AMBIGUOUS_PARAMETER.test(name)) return SECRET_PARAMETER.test(name);
  return !isPath(value) && (KEY_WORD.test(value) || looksRandom(value) || hasKeyShape(value));
}

/** A query string in a fixed order, without credentials. `keyed` says that in this API `key` is always one. */
export function cleanQuery(query: string, listener?: CredentialListener, keyed = false): string {
  const kept = [...new URLSearchParams(query)].flatMap(([name, value]): [string, string][] => {
    const isAmbiguous = AMBIGUOUS_PARAMETER.test(name);
    if (isCredential(name, value) || (isAmbiguous && (keyed || listener?.wasIssued?.(value)))) {
      listener?.learn([value]);
      return [];
    }
    return [[name, isAmbiguous && !PLAIN_WORD.test(value) ? digested(value) : value]];
  });
  return withPlainMarks(new URLSearchParams(kept.sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0))).toString());
}

/** Decodes the redaction marks in a URL. A client that got one in a replayed reply sends it back percent-encoded. */
export const withPlainMarks = (text: string): string =>
  text.replace(/%5BREDACTED%5D(%5B\w{12}%5D)?/gi, decodeURIComponent);

/** The values of the parameters in a query string that may be credentials, dummies included. */
function keysInQuery(query: string): [name: string, value: string][] {
  return query ? [...new URLSearchParams(query)].filter(([name]) => SECRET_PARAMETER.test(name)) : [];
}

/** The credentials in a query string. */
export function credentialsInQuery(query: string): string[] {
  return keysInQuery(query).flatMap(([name, value]) =>
    isCredential(name, value) || (value.length >= 16 && !isPath(value)) ? value : [],
  );
}

/** The credentials in a URL: its password, or a user name that stands alone, and those in its query. */
export function credentialsInUrl(text: string): string[] {
  if (!URL.canParse(text)) return [];
  const { username, password, search } = new URL(text);
  const secret = password || username;
  return [secret, percentDecoded(secret), ...credentialsInQuery(search)];
}

/** The credentials in the settings of a request's body. */
export function credentialsIn(settings: Json): string[] {
  const found: string[] = [];
  withoutSecretKeys(settings, { learn: (credentials) => found.push(...credentials) });
  return found;
}

const holdsCredential = memoize(
  (header) => header === 'sec-websocket-protocol' || (SECRET_HEADER.test(header) && header !== ':authority'),
);

/** The credentials that a request carries in its headers, its query and the settings in its body. */
export function credentialsOf(headers: IncomingHttpHeaders, query: string, settings?: Json): string[] {
  const found = credentialsInQuery(query);
  for (const name in headers) if (holdsCredential(name)) found.push(...inHeader(name, String(headers[name])));
  return (settings === undefined ? found : found.concat(credentialsIn(settings))).filter(isReal);
}

/** The providers' keys in an environment. */
export function credentialsInEnvironment(env: NodeJS.ProcessEnv): string[] {
  const others = Object.keys(env).filter((name) =>
    /_API_KEY$|^AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN)$/.test(name),
  );
  return [...credentialVariables(env), ...others].flatMap((name) => env[name]?.trim() ?? []);
}

/** The keys that a request was sent with, dummies included. */
export function keysOf({ headers, query }: { headers: IncomingHttpHeaders; query: string }): string[] {
  return [...keysIn(headers), ...keysInQuery(query).map(([, value]) => value)];
}
