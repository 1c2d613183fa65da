import { isUtf8 } from 'node:buffer';
import { at, type Field, isMapping, list, refuse, text } from './field.js';

/** A request method, in capitals. */
export function method(field: Field): string {
  const name = text(field);
  return /^[a-z-]+$/i.test(name) ? name.toUpperCase() : refuse(field, 'an HTTP method');
}

/** A status code. */
export function status(field: Field): number {
  const code = text(field);
  return /^[1-9]\d\d$/.test(code) ? Number(code) : refuse(field, 'an HTTP status code');
}

/** An absolute URL. A host that the recorder's filter replaced with a `<PLACEHOLDER>` becomes `redacted.invalid`. */
export function url(field: Field): string {
  const written = text(field);
  if (/^https?:\/\//i.test(written) && URL.canParse(written)) return written;
  const placeholder = /^(?:https?:\/\/)?[^/<]*<[^/]*/.exec(written);
  if (!placeholder) refuse(field, 'an http or https URL');
  return `https://redacted.invalid${written.slice(placeholder[0].length)}`;
}

/**
 * A header's value as one character for each byte that was sent. Some recorders keep it so, and others decode it as
 * UTF-8. Text is taken for the first kind if, read as bytes, it is UTF-8.
 */
function headerValue(field: Field): string {
  const written = text(field);
  const isBytes =
    Buffer.isBuffer(field.value) || (!/[^\0-\xff]/.test(written) && isUtf8(Buffer.from(written, 'latin1')));
  return isBytes ? written : Buffer.from(written).toString('latin1');
}

/** Headers from pairs of name and value. Repeats are joined with commas, and HTTP/2's pseudo-headers dropped. */
export function joinHeaders(pairs: [name: string, value: Field][]): Record<string, string> {
  const joined = new Map<string, string>();
  for (const [written, field] of pairs) {
    const name = written.toLowerCase();
    if (name.startsWith(':')) continue;
    for (const value of Array.isArray(field.value) ? list(field) : [field]) {
      if (value.value == null) continue;
      joined.set(name, joined.has(name) ? `${joined.get(name)}, ${headerValue(value)}` : headerValue(value));
    }
  }
  return Object.fromEntries(joined);
}

/** Headers from a mapping of each name to a value or a list of values. */
export function headerMap(field: Field): Record<string, string> {
  if (field.value == null) return {};
  if (!isMapping(field.value)) refuse(field, 'a mapping of headers');
  return joinHeaders(Object.keys(field.value).map((name) => [name, at(field, name)]));
}

/** A date in ISO or HTTP form; `undefined` for anything else. */
export function date(value: unknown): Date | undefined {
  const time = typeof value === 'string' ? Date.parse(value) : Number.NaN;
  return Number.isNaN(time) ? undefined : new Date(time);
}

/** Whether the headers say that the body is text. */
export function isTextual(headers: Record<string, string>): boolean {
  return /^text\/|json|xml|urlencoded/i.test(headers['content-type'] ?? '');
}
