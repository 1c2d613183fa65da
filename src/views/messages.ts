import { isObject, type Json, obj, omit, str } from '../base/json.js';
import type { SocketRecord } from '../cassette/exchange.js';
import { isMcpLine } from '../protocols/mcp/detect.js';
import { sayingOfMcpMessage, sayingsOfMcpRequest } from './mcp.js';
import { readableText } from './opaque.js';
import type { Saying } from './transcript.js';

// Exchanges that are no call to a model, as transcripts. Their request line tells which protocol they are of.

/** Whether a request line is that of something on a WebSocket that asks the model nothing. */
export const isSocketLine = (line: string | undefined): boolean => line?.startsWith('WS ') === true;

/** A request that carries no conversation. */
export function sayingsOfBody(line: string, body: string): Saying[] {
  if (isMcpLine(line)) return sayingsOfMcpRequest(line, body);
  return body ? [{ role: 'user', kind: 'message', text: body }] : [];
}

/** A message on a WebSocket, named after its type. */
function sayingOfSocketMessage(data: Json): Saying {
  const name = str(obj(data).type) || undefined;
  const text = readableText(isObject(data) && name ? omit(data, ['type', 'event_id']) : data);
  return { role: 'model', kind: 'message', name, text, failed: name === 'error' || undefined };
}

/** Where each event of a response is a message in its own right, what reads one. */
export function messageReaderFor(line: string | undefined): ((data: Json) => Saying | undefined) | undefined {
  if (isSocketLine(line)) return sayingOfSocketMessage;
  return isMcpLine(line) ? (data) => (obj(data).jsonrpc ? sayingOfMcpMessage(obj(data)) : undefined) : undefined;
}

/** The code and the reason with which a server closed its socket. */
export const describeClose = ({ code, reason }: NonNullable<SocketRecord['close']>): string =>
  reason ? `${code} ${reason}` : `${code}`;
