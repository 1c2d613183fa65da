import { constants, gunzipSync } from 'node:zlib';
import { LIMITS } from '../../base/limits.js';
import { isGzip } from './encoding.js';
import type { ForeignExchange } from './exchange.js';

// LangChain's tests blank out the URL and every header. What replay needs of them can be told from the reply.

/** What a recorder's filter leaves in place of a whole value. */
export const BLANK = /^\*\*REDACTED\*\*$/;

/** A pattern that identifies each API's replies, and its path. Responses hold messages, so they come before Anthropic's. */
const PATHS: [mark: RegExp, path: string][] = [
  [/"object": ?"chat\.completion/, '/v1/chat/completions'],
  [/"object": ?"response"/, '/v1/responses'],
  [/"object": ?"response\.compaction"/, '/v1/responses/compact'],
  [/"object": ?"text_completion"/, '/v1/completions'],
  [/"object": ?"embedding"/, '/v1/embeddings'],
  [/"type": ?"message"/, '/v1/messages'],
  [/^\{\s*"input_tokens":/, '/v1/messages/count_tokens'],
];

function pathOf(reply: string): string | undefined {
  const gemini = /"modelVersion": ?"(?:models\/)?([\w.-]+)"/.exec(reply)?.[1];
  if (!gemini) return PATHS.find(([mark]) => mark.test(reply))?.[1];
  const method = { '{': 'generateContent', '[': 'streamGenerateContent' }[reply.charAt(0)];
  return `/v1beta/models/${gemini}:${method ?? 'streamGenerateContent?alt=sse'}`;
}

/** A body as text. One that does not decompress is reported later, when it is converted. */
function textOf(body: Buffer): string {
  try {
    const options = { finishFlush: constants.Z_SYNC_FLUSH, maxOutputLength: LIMITS.replyBytes };
    return String(isGzip(body) ? gunzipSync(body, options) : body).trimStart();
  } catch {
    return '';
  }
}

function restoreHeaders(headers: Record<string, string>, body: Buffer): Record<string, string> {
  const kept = Object.fromEntries(Object.entries(headers).filter(([, value]) => !BLANK.test(value)));
  if (!BLANK.test(headers['content-type'] ?? '')) return kept;
  const text = textOf(body);
  const boundary = /^--(\S+)\r\n/.exec(text)?.[1];
  if (boundary) kept['content-type'] = `multipart/form-data; boundary=${boundary}`;
  else if (/^(event|data)?:/.test(text)) kept['content-type'] = 'text/event-stream';
  else if (/^[[{]/.test(text)) kept['content-type'] = 'application/json';
  return kept;
}

/** An exchange with its blank URL and content types worked out, and its other blank headers dropped. */
export function restoreBlanks(
  exchange: Omit<ForeignExchange, 'url'> & { url?: string },
): ForeignExchange | { skipped: string } {
  const { method, requestHeaders, requestBody, headers, body } = exchange;
  // Only a POST's path can be worked out: a GET of a stored reply has an id in its path.
  const path = exchange.url || method !== 'POST' ? undefined : pathOf(textOf(body));
  const url = exchange.url ?? (path && `https://redacted.invalid${path}`);
  if (!url) return { skipped: 'has a redacted URL, and its reply does not show which it was' };
  return {
    ...exchange,
    url,
    requestHeaders: restoreHeaders(requestHeaders, requestBody),
    headers: restoreHeaders(headers, body),
  };
}
