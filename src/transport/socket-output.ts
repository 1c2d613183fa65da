import { EventEmitter } from 'node:events';
import type { OutgoingHttpHeaders } from 'node:http';
import type { Socket } from 'node:net';
import type { Hold } from '../answer/gates.js';
import type { Trace } from '../journal/trace.js';
import { messageOfFrame, type SocketMessage } from '../wire/messages.js';
import { CLOSE, type ClientSocket } from './client-socket.js';
import type { Output } from './output.js';

/** What the session does for one take on its socket. */
export interface TakeHooks {
  /** Where the take waits for the client. */
  holds(): Hold[];
  /** A message as this client is to get it. */
  adapt(message: SocketMessage): SocketMessage;
  /** The take has ended. If it is an error, nothing of it has been sent. */
  ended(): void;
}

/** The output of one take on a WebSocket. Each of its frames becomes a message. */
export class SocketOutput implements Output {
  started = false;
  readonly headersOnly = false;
  readonly #client: ClientSocket;
  readonly #trace: Trace;
  readonly #hooks: TakeHooks;
  readonly #events = new EventEmitter();
  #isError = false;
  #isAbandoned = false;
  #written = 0;
  #framesSent = 0;

  constructor(client: ClientSocket, trace: Trace, hooks: TakeHooks) {
    this.#client = client;
    this.#trace = trace;
    this.#hooks = hooks;
  }

  get closed(): boolean {
    return this.#isAbandoned || this.#client.isClosed;
  }

  get connection(): Socket {
    return this.#client.connection;
  }

  holds(): Hold[] {
    return this.#hooks.holds();
  }

  start(status: number, headers: OutgoingHttpHeaders): void {
    const wire = this.#trace.entry?.exchange.wire;
    this.started = true;
    // A handshake that was recorded with an ordinary response was refused, whatever its status.
    this.#isError = status >= 300 || (!this.#client.isAccepted && wire !== undefined && !wire.socket);
    if (!this.#isError) this.#client.accept(status === 101 ? headers : undefined);
  }

  /** Whether the take is an error, which the session must put in its protocol's form. */
  get isError(): boolean {
    return this.#isError;
  }

  flush(): void {
    // A handshake has left already, and nothing else on a socket has headers.
  }

  /** Sends each frame that these bytes complete. */
  write(bytes: Buffer): boolean {
    const { take } = this.#trace;
    const { connection } = this;
    if (!take || this.#isError) return true;
    const { framing, body, ends } = take;
    this.#written += bytes.length;
    connection.cork();
    for (; (ends[this.#framesSent] ?? Infinity) <= this.#written; this.#framesSent++) {
      const message = messageOfFrame(framing, body.subarray(ends[this.#framesSent - 1] ?? 0, ends[this.#framesSent]));
      if (message) this.#client.send(this.#hooks.adapt(message));
    }
    connection.uncork();
    return !connection.writableNeedDrain;
  }

  end(bytes?: Buffer): void {
    if (bytes) this.write(bytes);
    this.#hooks.ended();
  }

  drop(): void {
    this.#client.close({ code: CLOSE.dropped });
  }

  /** Stops the take where it is, as when its client has gone. */
  abandon(): void {
    this.#isAbandoned = true;
    this.#events.emit('close');
  }

  once(event: 'close' | 'drain', listener: () => void): void {
    (event === 'drain' ? this.connection : this.#events).once(event, listener);
  }
}
