import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import { FrameReader, isEventStream } from '../../protocols/mcp/frames.js';
import type { Output } from '../../transport/output.js';

/** What is told of a server's response as it arrives. A body that is no stream of events is left to its capture. */
export interface ResponseListener {
  head?(status: number, headers: IncomingHttpHeaders): void;
  frame?(frame: string): void;
}

/** An output that reads a server's response. It lasts as long as the client's response that it stands in front of. */
export class ResponseReader implements Output {
  readonly headersOnly = false;
  started = false;
  /** Present if the response is a stream of events. */
  events?: FrameReader;
  readonly #client: Output;
  readonly #listener: ResponseListener;

  constructor(client: Output, listener: ResponseListener = {}) {
    this.#client = client;
    this.#listener = listener;
  }

  get closed(): boolean {
    return this.#client.closed;
  }

  get connection(): Output['connection'] {
    return this.#client.connection;
  }

  start(status: number, headers: OutgoingHttpHeaders): void {
    this.started = true;
    if (status < 300 && isEventStream(headers)) this.events = new FrameReader();
    this.#listener.head?.(status, headers as IncomingHttpHeaders);
  }

  write(bytes: Buffer): boolean {
    for (const frame of this.events?.read(bytes) ?? []) this.#listener.frame?.(frame);
    return true;
  }

  /** Passes on a last frame that was cut short. */
  end(): void {
    for (const frame of this.events?.rest() ?? []) this.#listener.frame?.(frame);
  }

  drop(): void {
    this.end();
  }

  flush(): void {
    // The listener has had the head already.
  }

  once(event: 'close' | 'drain', listener: () => void): void {
    if (event === 'close' && this.closed) listener();
    else this.#client.once(event, listener);
  }
}
