import { once } from 'node:events';
import { createServer as createHttpServer, type IncomingMessage, type RequestListener } from 'node:http';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { MockllmError, messageOf } from '../base/errors.js';
import { lazy } from '../base/lazy.js';
import { lazyRequire } from '../base/lazy-require.js';
import { isLoopback } from '../base/loopback.js';
import { headOf, isWebSocket } from './incoming.js';
import type { Interceptor } from './interceptor.js';

const http2 = lazyRequire<typeof import('node:http2')>('node:http2');

/** How an HTTP/2 client that assumes the protocol, as the AWS SDK does, begins. */
const PREFACE = 'PRI ';

/** How TLS begins. */
const HANDSHAKE = 0x16;

const PORT_IN_USE = 'the port is in use; stop what has it, or pass --port 0 for a free one';

/** What answers on a port. */
export interface Handlers {
  request: RequestListener;
  /** Takes over a request for a WebSocket, or gives false to have it handled as an ordinary request. */
  upgrade(request: IncomingMessage, socket: Socket, head: Buffer): Promise<boolean>;
  interceptor(): Interceptor;
}

/** A port that is being listened on. */
export interface Listener {
  port: number;
  /** Lets the process end although the port and its connections are open. */
  unref(): void;
  /** Closes every connection. */
  disconnect(): Promise<unknown>;
  /** Stops listening and closes every connection. */
  close(): Promise<void>;
}

/** An upgrade request's bytes without `Connection`, so that Node parses it as an ordinary one. `Upgrade` stays. */
function withoutUpgrade({ method, url, rawHeaders }: IncomingMessage, head: Buffer): Buffer {
  const headers = rawHeaders.filter((_, at) => !/^connection$/i.test(rawHeaders[at - (at % 2)] ?? ''));
  return Buffer.concat([headOf(method, url, headers), head]);
}

/** Ends some connections, and waits until they have closed. */
export const destroyAll = (sockets: Set<Socket>): Promise<unknown> =>
  Promise.all([...sockets].map((socket) => new Promise((resolve) => socket.once('close', resolve).destroy())));

/** Serves HTTP/1.1 and HTTP/2 on one port, to clients that call it and to those that use it as a proxy. */
export async function listen(host: string, port: number, handlers: Handlers): Promise<Listener> {
  const { request: onRequest, upgrade, interceptor } = handlers;
  // An idle connection is the client's to close: closing it here could race with its next request.
  const http1 = createHttpServer({ keepAliveTimeout: 0, maxHeaderSize: 256 * 1024 }, onRequest);
  const http2Server = lazy(() => http2().createServer({ maxSessionMemory: 1000 }, onRequest as never));
  http1.on('upgrade', async (request, socket: Socket, head) => {
    if (interceptor().passesUpgrade(request, socket, head)) return;
    if (isWebSocket(request) && (await upgrade(request, socket, head))) return;
    socket.unshift(withoutUpgrade(request, head));
    http1.emit('connection', socket);
  });
  /** Serves a connection in the protocol that its first bytes show. `aimedAt` is the host that a `CONNECT` named. */
  function serve(socket: Socket, aimedAt?: string): void {
    socket.on('error', () => socket.destroy());
    socket.resume().once('data', (first: Buffer) => {
      socket.pause().unshift(first);
      const mayDecrypt = aimedAt !== undefined || isLoopback(socket.remoteAddress);
      if (first[0] === HANDSHAKE && mayDecrypt)
        interceptor()
          .decrypter.decrypt(socket, aimedAt, serve)
          .catch(() => socket.destroy());
      else if (first.toString('latin1', 0, PREFACE.length) === PREFACE) http2Server().emit('connection', socket);
      else http1.emit('connection', socket.resume());
    });
  }
  http1.on('connect', (request, socket: Socket, head) => {
    socket.unshift(head);
    interceptor().connect(request, socket, (aimedAt) => serve(socket, aimedAt));
  });
  const sockets = new Set<Socket>();
  let isUnrefed = false;
  const server = createServer({ noDelay: true }, (socket) => {
    if (isUnrefed) socket.unref();
    sockets.add(socket.once('close', () => sockets.delete(socket)));
    serve(socket);
  });
  await once(server.listen({ host, port, backlog: 4096 }), 'listening').catch((error: NodeJS.ErrnoException) => {
    const cause = error.code === 'EADDRINUSE' ? PORT_IN_USE : messageOf(error);
    throw new MockllmError(`cannot listen on ${host}:${port}: ${cause}`);
  });
  const disconnect = (): Promise<unknown> => destroyAll(sockets);
  return {
    disconnect,
    port: (server.address() as AddressInfo).port,
    unref() {
      isUnrefed = true;
      server.unref();
    },
    async close() {
      server.ref();
      await Promise.all([disconnect(), new Promise((resolve) => server.close(resolve))]);
    },
  };
}
