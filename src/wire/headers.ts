import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';

// A header's value is bytes, which Node holds as one character each.

const NOTHING = Buffer.alloc(0);
const BEYOND_A_BYTE = /[^\0-\xff]/;

/**
 * Headers in a form that Node sends byte for byte. Text that cannot be bytes is sent as UTF-8. `content-length` goes
 * last, since Node decodes a `content-disposition` that follows it, and throws if the result is not Latin-1.
 */
export function sendable(headers: OutgoingHttpHeaders, length = headers['content-length']): OutgoingHttpHeaders {
  const result: OutgoingHttpHeaders = {};
  for (const name in headers) {
    const value = headers[name];
    if (name === 'content-length') continue;
    result[name] =
      typeof value === 'string' && BEYOND_A_BYTE.test(value) ? Buffer.from(value).toString('latin1') : value;
  }
  if (length !== undefined) result['content-length'] = length;
  return result;
}

/** Sends a response's headers ahead of its body. An empty write keeps bytes over 127, which `flushHeaders` would encode. */
export function flushHeaders(response: ServerResponse, headers: OutgoingHttpHeaders): void {
  if (/[^\0-\x7f]/.test(Object.values(headers).join())) response.write(NOTHING);
  response.flushHeaders();
}
