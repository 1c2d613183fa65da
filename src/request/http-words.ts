import { isUtf8 } from 'node:buffer';
import { getMultipartBoundary, type MultipartPart, parseMultipart } from '@remix-run/multipart-parser';
import { digest } from '../base/digest.js';
import { parseExact, writeJson } from '../base/exact-json.js';
import { canonical, parseJson, str } from '../base/json.js';
import { providerAt } from '../protocols/hosts.js';
import { providerOf } from '../protocols/providers.js';
import { cleanQuery, isSecretKey, withoutRandom, withoutSecretKeys, withPlainMarks } from '../secrets/credentials.js';
import { REDACTED } from '../secrets/redactor.js';
import type { Call, Incoming } from './call.js';
import type { MatchRules } from './rules.js';

// The words of a request that is no conversation: its request line, and its body in a fixed order.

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

function describeBody({ headers, bytes, json }: Call, { secrets: listener, format1 }: MatchRules): string {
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
      if (isSecretKey(name)) listener.learn([value.toString()]);
      return [
        name,
        isSecretKey(name)
          ? `: ${REDACTED}`
          : `${filename ? ` (${format1 ? Buffer.from(filename).toString('latin1') : filename})` : ''}: ${describeBytes(value)}`,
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
 * The origin that is part of a request's match: that of an intercepted host that is no provider's. A provider's clients
 * may come by a base URL in one run and not in the next.
 */
export const serviceOf = ({ intercepted, origin }: Call): string => (intercepted && !providerAt(origin) ? origin : '');

/** The method, path and query, with the headers that choose the answer. Credentials are learned, and left out. */
export function requestLineOf(call: Call, { secrets, format1 }: MatchRules): string {
  const query = call.query && cleanQuery(call.query, secrets, isProvidersOwn(call));
  const line = `${call.method} ${serviceOf(call)}${withPlainMarks(call.path)}${query && `?${query}`}`;
  return format1 ? withoutParameters(line, /^(key|token)=/i) : line + selectorsOf(call).join('');
}

/** An MCP server's origin, path and query. Some hosts put the user's credential in the path, so a random part is digested. */
export function mcpAddressOf(call: Incoming, { secrets }: MatchRules): string {
  const query = call.query && cleanQuery(call.query, secrets);
  const path = secrets.constant
    .text(withPlainMarks(call.path))
    .replace(/[^/]+/g, (part) => withoutRandom(part, secrets));
  return `${call.intercepted ? call.origin : ''}${path}${query && `?${query}`}`;
}

/** The request line and the body. Format 1 knew a message to an MCP server only as an HTTP request. */
export function httpWords(call: Call, rules: MatchRules): string[] {
  if (call.mcp && !rules.format1) {
    const [line, params] = [call.mcp.line, str(call.mcp.params)];
    const json = parseJson(params);
    return [line, json === undefined ? '' : describeBody({ ...call, json, bytes: Buffer.from(params) }, rules)];
  }
  const body = describeBody(call, rules);
  return [requestLineOf(call, rules), rules.format1 ? withoutParameters(body, /^(key|token)=/i) : body];
}

function withoutParameters(text: string, unwanted: RegExp): string {
  const [, start = '', query = '', rest = ''] = /^((?:\w+ [^?\s]*\??)?)(\S*)(.*)$/s.exec(text) ?? [];
  const kept = query.split('&').filter((pair) => !unwanted.test(pair));
  return (kept.length > 0 ? start : start.replace(/\?$/, '')) + kept.join('&') + rest;
}

/** Such words without a `key` or `token` that may have been a credential, as a request with a dummy has them. */
export function withoutDoubtfulKeys(words: string[]): string[] {
  return words.map((text) => withoutParameters(text, /^(key|token)=\[REDACTED\]/i));
}
