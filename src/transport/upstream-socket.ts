import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { WebSocket } from 'ws';
import { LIMITS, MB } from '../base/limits.js';
import { relayedHeaders } from './headers.js';
import type { Outgoing } from './sigv4.js';

/** How an upstream answered a handshake: with a socket, which is paused, or with an ordinary response. */
export interface Greeted {
  status: number;
  headers: IncomingHttpHeaders;
  socket?: WebSocket;
  body: Buffer;
}

/** Headers that each side of the relay makes for itself. Compression is not offered, so none is asked for. */
const OWN_HEADER = /^sec-websocket-(key|version|extensions|accept)$|^accept-encoding$/;

const withoutOwn = <Value>(headers: Record<string, Value>): Record<string, Value> =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !OWN_HEADER.test(name)));

/** Sends a handshake on an open connection. */
export function openSocket(connection: Socket, { url, path, headers }: Outgoing): Promise<Greeted> {
  const socket = new WebSocket(url.origin + path, {
    headers: withoutOwn(headers),
    createConnection: () => connection,
    perMessageDeflate: false,
    maxPayload: LIMITS.messageBytes,
  });
  const headOf = ({ statusCode = 0, headers }: IncomingMessage): Pick<Greeted, 'status' | 'headers'> => ({
    status: statusCode,
    headers: withoutOwn(relayedHeaders(headers, false)),
  });
  return new Promise((resolve, reject) => {
    socket.on('error', reject).on('upgrade', (response) => {
      const head = headOf(response);
      // Whether the choice of subprotocol is a valid one is for the client to judge.
      delete response.headers['sec-websocket-protocol'];
      socket.once('open', () => {
        socket.pause();
        resolve({ ...head, socket, body: Buffer.alloc(0) });
      });
    });
    socket.on('unexpected-response', (_, response) => {
      const chunks: Buffer[] = [];
      let size = 0;
      response.on('error', reject).on('data', (chunk: Buffer) => {
        size += chunk.length;
        if (size > MB) response.destroy(new Error('it answered the handshake with over 1 MB'));
        else chunks.push(chunk);
      });
      response.on('end', () => {
        resolve({ ...headOf(response), body: Buffer.concat(chunks) });
        connection.destroy();
      });
    });
  });
}
