import type { IncomingMessage } from 'node:http';
import { Refusal } from '../base/errors.js';
import { LIMITS, MB } from '../base/limits.js';
import { checkName } from '../cassette/load.js';
import type { Incoming } from '../request/call.js';

const EMPTY = Buffer.alloc(0);

/** A request's method, path, query and headers. Its body is yet to be read. */
export function incomingOf({ method = 'GET', url = '/', headers }: IncomingMessage): Incoming {
  const mark = url.indexOf('?');
  return {
    origin: `http://${headers.host ?? headers[':authority']}`,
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

/** Moves the cassette's name out of the path or header, and makes a doubled `/v1` single. */
export function selectCassette(incoming: Incoming, otherwise: string | undefined): void {
  const header = incoming.headers['x-mockllm-cassette'];
  const [, name, rest] = (incoming.path[1] !== 'v' && /^\/(?:@|%40)([^/]*)(.*)$/.exec(incoming.path)) || [];
  if (name !== undefined) incoming.path = rest || '/';
  if (incoming.path.startsWith('/v1/v1/')) incoming.path = incoming.path.slice('/v1'.length);
  const named = name === undefined ? header : decodeName(name);
  incoming.cassette = named === undefined ? otherwise : checkName(String(named));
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
