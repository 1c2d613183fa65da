import type { IncomingMessage } from 'node:http';
import { Refusal } from '../base/errors.js';
import { LIMITS, MB } from '../base/limits.js';
import { checkName } from '../cassette/load.js';
import type { Incoming } from '../request/call.js';
import { nameIn, TEST_PREFIX } from './naming.js';

const EMPTY = Buffer.alloc(0);

/** The path and query of a request, also where it is in absolute form. */
export const pathOf = ({ url = '/' }: IncomingMessage): string =>
  url[0] === '/' ? url : url.replace(/^\w+:\/\/[^/?]*\/?/, '/');

/** The bytes with which an HTTP/1.1 request begins. `headers` has names and values by turns. */
export function headOf(method: string | undefined, path: string | undefined, headers: string[]): Buffer {
  const lines = headers.map((text, at) => (at % 2 ? `${text}\r\n` : `${text}: `));
  return Buffer.from(`${method} ${path} HTTP/1.1\r\n${lines.join('')}\r\n`, 'latin1');
}

/** Whether a request asks to become a WebSocket. */
export const isWebSocket = ({ headers }: Pick<Incoming, 'headers'>): boolean =>
  headers.upgrade?.toLowerCase() === 'websocket';

/** A request's method, path, query and headers. Its body is yet to be read. `aim` is the intercepted host that it is for. */
export function incomingOf(request: IncomingMessage, aim?: URL): Incoming {
  const { method = 'GET', headers } = request;
  const url = pathOf(request);
  const mark = url.indexOf('?');
  return {
    origin: aim?.origin ?? `http://${headers.host ?? headers[':authority']}`,
    intercepted: aim !== undefined,
    prefix: '',
    variable: undefined,
    method,
    path: mark < 0 ? url : url.slice(0, mark),
    query: mark < 0 ? '' : url.slice(mark + 1),
    headers,
    cassette: undefined,
    bytes: EMPTY,
  };
}

function decodeName(name: string): string {
  try {
    return decodeURIComponent(name);
  } catch {
    throw new Refusal(400, 'the cassette name in the URL is not valid percent-encoding');
  }
}

/** What a base URL may have before the API's own path: `/@cassette`, then `/~VARIABLE`. */
const PREFIX = /^(?:\/(?:@|%40)([^/]*))?(?:\/(?:~|%7[Ee])([A-Z_]+)(?=\/|$))?/;

/** Moves a base URL's prefix out of the path, makes a doubled `/v1` single, and notes which cassette is asked for. */
export function selectCassette(incoming: Incoming, otherwise: string | undefined): void {
  const { path, intercepted, headers } = incoming;
  const given = nameIn(headers);
  // A test's name has already chosen the session that answers.
  const header = given?.startsWith(TEST_PREFIX) ? undefined : given;
  const [prefix, name, variable] = (!intercepted && path[1] !== 'v' && PREFIX.exec(path)) || [];
  if (prefix) Object.assign(incoming, { prefix, variable, path: path.slice(prefix.length) || '/' });
  if (!intercepted && incoming.path.startsWith('/v1/v1/')) incoming.path = incoming.path.slice('/v1'.length);
  const named = name === undefined ? header : decodeName(name);
  incoming.cassette = named === undefined ? otherwise : checkName(named);
}

/** How long a client may go on sending a body that has been refused. It must finish to read the answer. */
const DISCARD_MS = 10_000;

/** Reads a request's body. One past the limit is refused as soon as that is known. */
export function readBody(request: IncomingMessage, done: (body: Buffer | Refusal) => void): void {
  let chunks: Buffer[] = [];
  let size = 0;
  const onEnd = (): void => done(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks, size));
  const refuse = (): void => {
    chunks = [];
    const timer = setTimeout(() => request.destroy(), DISCARD_MS).unref();
    request
      .off('data', onData)
      .off('end', onEnd)
      .once('close', () => clearTimeout(timer))
      .resume();
    done(new Refusal(413, `the request is over ${LIMITS.requestBytes / MB} MB`));
  };
  const onData = (chunk: Buffer): void => {
    chunks.push(chunk);
    size += chunk.length;
    if (size > LIMITS.requestBytes) refuse();
  };
  if (Number(request.headers['content-length']) > LIMITS.requestBytes) refuse();
  else request.on('data', onData).on('end', onEnd);
}
