import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { provider, record, serve } from './harness.js';

function parsed(data) {
  try {
    return JSON.parse(data);
  } catch {
    return undefined;
  }
}

/** One end of a socket. It keeps every message as `{ data, binary, json }`, and `until` waits for one. */
export class Peer {
  messages = [];
  #read = 0;
  #wake = () => undefined;
  #isClosed = false;

  constructor(socket) {
    this.socket = socket;
    socket.on('error', () => undefined);
    socket.on('message', (data, binary) => {
      this.messages.push({ data, binary, json: parsed(data) });
      this.#wake();
    });
    this.closed = new Promise((resolve) =>
      socket.on('close', (code, reason) => {
        this.#isClosed = true;
        this.#wake();
        resolve({ code, reason: `${reason}` });
      }),
    );
  }

  get texts() {
    return this.messages.map(({ data }) => `${data}`);
  }

  get types() {
    return this.messages.map(({ json }) => json?.type);
  }

  /** Sends each: text and bytes as they are, and anything else as JSON. */
  send(...messages) {
    for (const one of messages)
      this.socket.send(typeof one === 'string' || Buffer.isBuffer(one) ? one : JSON.stringify(one));
    return this;
  }

  /** The next unread message, or `undefined` once the socket has closed. */
  async next() {
    while (this.#read === this.messages.length && !this.#isClosed)
      await new Promise((resolve) => {
        this.#wake = resolve;
      });
    return this.#read < this.messages.length ? this.messages[this.#read++] : undefined;
  }

  /** The JSON of the next unread message that has this type or passes this test. */
  async until(wanted) {
    for (let message = await this.next(); message; message = await this.next())
      if (typeof wanted === 'string' ? message.json?.type === wanted : wanted(message.json)) return message.json;
    throw new Error(`the socket closed before ${wanted}; the last message was ${this.texts.at(-1)}`);
  }

  close(code = 1000) {
    this.socket.close(code);
    return this.closed;
  }
}

/** Opens a socket to an `http:` or `ws:` URL. It ends with the test. */
export async function connect(url, { protocols, ...options } = {}) {
  const peer = new Peer(new WebSocket(url, protocols, options));
  onTestFinished(() => peer.socket.terminate());
  peer.socket.once('upgrade', ({ headers }) => Object.assign(peer, { headers }));
  await once(peer.socket, 'open');
  return peer;
}

/** A provider on loopback that takes sockets. The handler gets a `Peer` and the handshake. */
export async function socketProvider(
  handler,
  options = {},
  onRequest = (_, response) => response.writeHead(404).end(),
) {
  const upstream = await provider(onRequest);
  const peers = [];
  const server = new WebSocketServer({ server: upstream.server, ...options });
  server.on('connection', (socket, request) => {
    const peer = Object.assign(new Peer(socket), { request });
    peers.push(peer);
    void handler(peer, request);
  });
  onTestFinished(() => {
    for (const { socket } of peers) socket.terminate();
  });
  return { ...upstream, peers, sockets: server };
}

/** Records what `use` does against a handler of sockets, and starts a server that replays it. */
export async function recordSockets(handler, use, { replay, ...options } = {}) {
  const upstream = await socketProvider(handler);
  const recorded = await record(upstream.url, use, options);
  return { ...recorded, upstream, mock: await serve({ cassettes: recorded.dir, ...replay }) };
}
