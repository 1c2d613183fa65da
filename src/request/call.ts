import type { IncomingHttpHeaders } from 'node:http';
import { Refusal } from '../base/errors.js';
import { isObject, type Json, limitBrokenBy, parseJson } from '../base/json.js';
import type { Dialect, Reading, Route } from '../protocols/dialect.js';
import { dialectFor, dialectNamed } from '../protocols/index.js';

/** A request as it arrived. */
export interface Incoming extends Route {
  /** The scheme, host and port at which the client aimed it. */
  origin: string;
  /** Whether that is another host's, and it was intercepted on its way. If not, it came by a base URL. */
  intercepted?: boolean;
  /** What that base URL has before the API's own path: a cassette's name, a variable's, or both. */
  prefix?: string;
  /** The variable that held that base URL, where its path says so. */
  variable?: string;
  method: string;
  headers: IncomingHttpHeaders;
  /** The cassette that it names, if any. */
  cassette?: string;
  /** For a message to an MCP server, what it is matched by in place of its request line and body. */
  mcp?: { line: string; params: Json };
  /** For an exchange on a WebSocket: the API of its body, and the request line of one that asks for no reply. */
  socket?: { api?: string; line?: string };
  /** Its body, decompressed. */
  bytes: Buffer;
}

/** A request as far as it could be read. A conversation has a `dialect` and a `reading`. */
export interface Call extends Incoming {
  /** Its body, if that is JSON. */
  json?: Json;
  dialect?: Dialect;
  reading?: Reading;
}

/** A request's path, after its origin if it was intercepted. */
export const addressOf = ({ intercepted, origin, path }: Incoming): string => (intercepted ? origin + path : path);

/** Reads a request in whichever API it speaks. */
export function readCall(incoming: Incoming): Call {
  const { origin, intercepted, prefix, variable, method, path, query, headers, cassette, bytes } = incoming;
  const text = headers['content-type']?.startsWith('multipart/') ? '' : bytes.toString();
  const json = text ? parseJson(text) : undefined;
  const broken = json === undefined && /json$|json;/.test(headers['content-type'] ?? '') && limitBrokenBy(text);
  if (broken) throw new Refusal(400, `the request's JSON ${broken}`);
  const { socket } = incoming;
  const dialect = method === 'POST' && isObject(json) ? dialectFor(path, json) : socket && dialectNamed(socket.api);
  const reading =
    dialect && isObject(json)
      ? { path, query, socket, body: json, conversation: dialect.read(json, incoming) }
      : undefined;
  return {
    origin,
    intercepted,
    prefix,
    variable,
    method,
    path,
    query,
    headers,
    cassette,
    mcp: incoming.mcp,
    socket,
    bytes,
    json,
    dialect,
    reading,
  };
}
