import { randomUUID } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { writeJson } from '../../base/exact-json.js';
import type { Json, JsonObject } from '../../base/json.js';
import { parseMessage } from '../../protocols/mcp/frames.js';
import { SESSION_HEADER } from '../../protocols/mcp/messages.js';
import type { Incoming } from '../../request/call.js';

// Replay gives each client a session of its own. Under `--missing` a real one may have to be opened later, perhaps in
// another test, so there the id carries the params of the client's `initialize`.

const REPLAYED = /^mockllm-[\da-f-]{36}\.([\w-]*)$/;

/** The id for a replayed session. */
export const replayedSessionId = (params?: Json): string =>
  `mockllm-${randomUUID()}.${params === undefined ? '' : Buffer.from(writeJson(params)).toString('base64url')}`;

/** The params with which to open a real session in place of a replayed one. A real session's id has none. */
export function paramsInSessionId(id: unknown): JsonObject | undefined {
  return parseMessage(Buffer.from(REPLAYED.exec(`${id}`)?.[1] ?? '', 'base64url').toString());
}

/** A real response's headers as a request must get them. A client keeps the id of its replayed session. */
export function headersFor(request: Incoming, headers: IncomingHttpHeaders): IncomingHttpHeaders {
  const { [SESSION_HEADER]: _, ...others } = headers;
  return paramsInSessionId(request.headers[SESSION_HEADER]) ? others : headers;
}
