import { parseJson } from '../../base/json.js';
import { joinChunks, textOrHex } from './encoding.js';
import type { ForeignExchange, Format } from './exchange.js';
import { at, bytes, decoded, type Field, has, items, list, text } from './field.js';
import { date, joinHeaders, method, status, url } from './http.js';

/** HTTP Archives, as browsers, proxies and Polly.js write them. */
export const har: Format = {
  name: 'har',
  entries: (root) => (has(at(root, 'log'), 'entries') ? items(at(root, 'log', 'entries')) : undefined),
  read(entry) {
    const skipped = whyUnusable(entry);
    if (skipped) return { skipped };
    const request = at(entry, 'request');
    const response = at(entry, 'response');
    const headers = headersOf(response, at(response, 'content'));
    const byPolly = has(entry, '_order');
    return {
      method: method(at(request, 'method')),
      url: url(at(request, 'url')),
      requestHeaders: headersOf(request, at(request, 'postData')),
      requestBody: postedBody(at(request, 'postData')),
      status: status(at(response, 'status')),
      headers,
      body: byPolly ? pollyBody(at(response, 'content'), headers) : bodyOf(at(response, 'content')),
      recordedAt: date(at(entry, 'startedDateTime').value),
      // Polly measures only the whole exchange, and stores that as `wait`.
      ...(byPolly ? { totalMs: measured(at(entry, 'time')) } : timingOf(entry)),
    };
  },
};

/** A browser lists everything that a page asked for, answered or not. */
function whyUnusable(entry: Field): string | undefined {
  if (/^(?!https?:)[a-z-]+:/i.test(text(at(entry, 'request', 'url')))) return 'is not an HTTP request';
  const code = at(entry, 'response', 'status').value;
  if (typeof code === 'number' && code < 200) return 'has no response';
  const content = at(entry, 'response', 'content');
  const expectsBody = measured(at(content, 'size')) || has(content, '_file');
  return expectsBody && !has(content, 'text') ? 'was saved without its response body' : undefined;
}

function headersOf(message: Field, content: Field): Record<string, string> {
  const headers = joinHeaders(list(at(message, 'headers')).map((pair) => [text(at(pair, 'name')), at(pair, 'value')]));
  const mimeType = at(content, 'mimeType').value;
  if (typeof mimeType === 'string' && mimeType.includes('/')) headers['content-type'] ??= mimeType;
  return headers;
}

function bodyOf(content: Field): Buffer {
  const written = at(content, 'text');
  return written.value && at(content, 'encoding').value === 'base64' ? decoded(written, 'base64') : bytes(written);
}

/** A form may be given as its fields alone. */
function postedBody(postData: Field): Buffer {
  if (at(postData, 'text').value) return bodyOf(postData);
  const fields = list(at(postData, 'params')).map((pair) => [text(at(pair, 'name')), String(bytes(at(pair, 'value')))]);
  return Buffer.from(new URLSearchParams(fields).toString());
}

/** Polly keeps a compressed body as a JSON list of chunks. Binary is base64 from version 6, and hex before. */
function pollyBody(content: Field, headers: Record<string, string>): Buffer {
  const written = at(content, 'text');
  if (typeof written.value !== 'string') return bytes(written);
  const encoding = at(content, 'encoding').value === 'base64' ? 'base64' : 'hex';
  const flagged = encoding === 'base64' || at(content, '_isBinary').value === true;
  const chunks = 'content-encoding' in headers && written.value.startsWith('["') ? parseJson(written.value) : undefined;
  return joinChunks(chunks, encoding) ?? (flagged ? decoded(written, encoding) : textOrHex(written.value, headers));
}

/** `time` also counts queueing and connecting, which are not the server's doing. */
function timingOf(entry: Field): Pick<ForeignExchange, 'waitMs' | 'totalMs'> {
  const waitMs = measured(at(entry, 'timings', 'wait'));
  if (waitMs === undefined) return { totalMs: measured(at(entry, 'time')) };
  return { waitMs, totalMs: waitMs + (measured(at(entry, 'timings', 'receive')) ?? 0) };
}

/** HAR writes -1 for what was not measured. */
function measured({ value }: Field): number | undefined {
  return typeof value === 'number' && value >= 0 ? value : undefined;
}
