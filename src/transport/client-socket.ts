import { type IncomingMessage, type OutgoingHttpHeaders, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { type WebSocket, WebSocketServer } from 'ws';
import { LIMITS } from '../base/limits.js';
import type { SocketMessage } from '../wire/messages.js';
import { sendable } from './output.js';

/** Close codes (RFC 6455, 7.4.1). `none` and `dropped` are never sent: they say that no code was, or no frame at all. */
export const CLOSE = { normal: 1000, away: 1001, none: 1005, dropped: 1006, refused: 1008, large: 1009, failed: 1011 };

/** How one side closed a socket. */
export interface Closing {
  code: number;
  reason?: string;
}

const LONGEST_REASON = 123;

/** Closes a socket as another was closed. A reason that is too long for the frame is cut between characters. */
export function closeAs(socket: WebSocket, { code, reason = '' }: Closing): void {
  const { read } = new TextEncoder().encodeInto(reason, new Uint8Array(LONGEST_REASON));
  const isSendable = (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) || code >= 3000;
  if (code === CLOSE.dropped) socket.terminate();
  else if (isSendable) socket.close(code, reason.slice(0, read));
  else socket.close();
}

/** Whether an error of `ws` is about a message past the limit. */
export const isTooLarge = (error: NodeJS.ErrnoException): boolean => error.code === 'WS_ERR_UNSUPPORTED_MESSAGE_LENGTH';

/** What a socket's owner hears of its client. */
export interface ClientListener {
  message(message: SocketMessage): void;
  tooLarge(): void;
  /** The connection has ended. The client `wasCutOff` if `close` ended it. */
  gone(closing: Closing, wasCutOff: boolean): void;
}

const headerLines = (headers: OutgoingHttpHeaders): string[] =>
  Object.entries(sendable(headers)).flatMap(([name, value]) => [value ?? []].flat().map((one) => `${name}: ${one}`));

/** A client that has asked for a WebSocket. Its handshake is answered once it is known how. */
export class ClientSocket {
  readonly connection: Socket;
  readonly #request: IncomingMessage;
  readonly #head: Buffer;
  readonly #listener: ClientListener;
  #socket?: WebSocket;
  #isGone = false;
  #isClosing = false;

  constructor(request: IncomingMessage, connection: Socket, head: Buffer, listener: ClientListener) {
    this.connection = connection;
    this.#request = request;
    this.#head = head;
    this.#listener = listener;
    connection.once('close', () => this.#socket || this.#gone({ code: CLOSE.dropped }));
  }

  get isAccepted(): boolean {
    return this.#socket !== undefined;
  }

  /** Whether nothing more can be sent. */
  get isClosed(): boolean {
    return this.#isGone || this.#isClosing || this.connection.destroyed;
  }

  /**
   * Completes the handshake. With `headers` from a server, its choice of subprotocol stands. Without them, or where that
   * choice is not on offer now, the first that holds no key is taken.
   */
  accept(headers?: OutgoingHttpHeaders): void {
    if (this.#socket || this.isClosed) return;
    const { 'sec-websocket-protocol': chosen, ...others } = headers ?? {};
    const handleProtocols = (offered: Set<string>): string | false => {
      if (offered.has(`${chosen}`)) return `${chosen}`;
      const [first = false] = [...[...offered].filter((name) => !/(key|token|bearer)\./i.test(name)), ...offered];
      return (!headers || chosen !== undefined) && first;
    };
    const server = new WebSocketServer({ noServer: true, maxPayload: LIMITS.messageBytes, handleProtocols });
    server.on('headers', (lines) => lines.push(...headerLines(others)));
    server.handleUpgrade(this.#request, this.connection, this.#head, (socket) => {
      this.#socket = socket
        .on('message', (data, binary) => this.#isGone || this.#listener.message({ data: data as Buffer, binary }))
        .on('error', (error) => isTooLarge(error) && this.#listener.tooLarge())
        .on('close', (code, reason) => this.#gone({ code, reason: reason.toString() }));
    });
  }

  /** Answers the handshake with an ordinary response. */
  decline(status: number, headers: OutgoingHttpHeaders, body: Buffer): void {
    const lines = headerLines({ ...headers, connection: 'close', 'content-length': body.length });
    const head = [`HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ''}`, ...lines, '', ''].join('\r\n');
    this.#isClosing = true;
    this.connection.resume().end(Buffer.concat([Buffer.from(head, 'latin1'), body]));
  }

  send({ data, binary }: SocketMessage): void {
    if (!this.isClosed) this.#socket?.send(data, { binary });
  }

  sendJson(json: unknown, binary = false): void {
    this.send({ data: Buffer.from(JSON.stringify(json)), binary });
  }

  /** Ends the connection, once what was sent has left. */
  close(closing: Closing): void {
    if (this.#isClosing || this.connection.destroyed) return;
    this.#isClosing = true;
    if (this.#socket && closing.code !== CLOSE.dropped) closeAs(this.#socket, closing);
    else this.connection.destroySoon();
  }

  /** Ends the connection as if the client had, and tells the owner at once. */
  dismiss(closing: Closing): void {
    this.#gone(closing);
    this.close(closing);
  }

  #gone(closing: Closing): void {
    if (this.#isGone) return;
    this.#isGone = true;
    this.#listener.gone(closing, this.#isClosing);
  }
}
