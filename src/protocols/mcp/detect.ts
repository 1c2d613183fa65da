import type { IncomingHttpHeaders } from 'node:http';
import { isObject, parseJson, str } from '../../base/json.js';
import type { Route } from '../dialect.js';

/** Where `mockllm mcp` posts its client's messages. The server's name follows. */
export const STDIO_PATH = '/mockllm-stdio/';

/** The word that takes the place of HTTP's method in the request line of a message to an MCP server. */
export const MCP = 'MCP';

/** Whether a request line is that of a message to an MCP server. */
export const isMcpLine = (line: string | undefined): line is string => line?.startsWith(`${MCP} `) === true;

const METHOD =
  /^(?:initialize|ping|server\/discover|subscriptions\/listen|completion\/complete|logging\/setLevel|(?:tools|prompts|resources|notifications)\/.+)$/;

/** On the HTTP+SSE transport of 2024, responses come on a GET that nothing marks as MCP's, so ids must stay as they were. */
const OLD_TRANSPORT = /(?:^|&)session_?id=/i;

/** A JSON-RPC message names its protocol first or last, or after a few short members. */
const EDGE_BYTES = 200;

/** Every request is looked at, and searching text is quicker than searching bytes. */
const edgesOf = (body: Buffer): string =>
  body.length <= 2 * EDGE_BYTES
    ? body.toString('latin1')
    : body.toString('latin1', 0, EDGE_BYTES) + body.toString('latin1', body.length - EDGE_BYTES);

/** Whether a request is for an MCP server. Other protocols use JSON-RPC too, so its method or a header must say so. */
export function isMcp({ method, path, query, headers }: Required<Route> & { method: string }, body: Buffer): boolean {
  const isDeclared = (headers['mcp-protocol-version'] ?? headers['mcp-session-id']) !== undefined;
  // Clients send these headers while they look for a server's OAuth metadata, too.
  if (method === 'GET') return isDeclared && headers.accept?.includes('text/event-stream') === true;
  if (method !== 'POST') return isDeclared && method === 'DELETE';
  if (path.startsWith(STDIO_PATH)) return true;
  const mayBeRpc = isDeclared || edgesOf(body).includes('"jsonrpc"');
  const message = mayBeRpc ? parseJson(body.toString()) : undefined;
  if (!isObject(message) || message.jsonrpc !== '2.0' || OLD_TRANSPORT.test(query)) return false;
  return isDeclared || METHOD.test(str(message.method)) || isAnswer(message.method, headers);
}

/** A client's answer has no method, and on the oldest servers no header of MCP's either. */
const isAnswer = (method: unknown, { accept }: IncomingHttpHeaders): boolean =>
  method === undefined && accept?.includes('text/event-stream') === true;
