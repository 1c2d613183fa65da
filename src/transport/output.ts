import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { Http2ServerResponse } from 'node:http2';
import type { Socket } from 'node:net';
import type { Hold } from '../answer/gates.js';

/** Where a reply is written. The player and the relay know no more of the client than this. */
export interface Output {
  /** Whether the status has been written, and whether the client has gone. */
  readonly started: boolean;
  readonly closed: boolean;
  /** Whether the client asked for headers only. */
  readonly headersOnly: boolean;
  readonly connection: Pick<Socket, 'localPort' | 'remoteAddress'>;
  /** Sets the status and headers, which leave with the first write. `length` is that of the whole body, if it is known. */
  start(status: number, headers: OutgoingHttpHeaders, length?: number): void;
  /** Sends the headers ahead of the body. */
  flush(): void;
  /** Gives false if the next write should wait for `drain`. */
  write(bytes: Buffer): boolean;
  end(bytes?: Buffer): void;
  /** Ends it as a lost connection would, once what was written has left. */
  drop(): void;
  once(event: 'close' | 'drain', listener: () => void): void;
  /** Where the take must wait for the client, on a connection over which both sides speak. */
  holds?(): Hold[];
}

/** Whether HTTP lets a response with this status have a body. */
export const hasBody = (output: Output, status: number): boolean =>
  status !== 204 && status !== 304 && !output.headersOnly;

const HTTP2_INTERNAL_ERROR = 2;
/** A header's value is bytes, which Node holds as one character each. */
const BEYOND_A_BYTE = /[^\0-\xff]/;

/**
 * Headers in a form that Node sends byte for byte. Text that cannot be bytes is sent as UTF-8. `content-length` goes
 * last, since Node decodes a `content-disposition` that follows it, and throws if the result is not Latin-1.
 */
export function sendable(headers: OutgoingHttpHeaders, length = headers['content-length']): OutgoingHttpHeaders {
  const result: OutgoingHttpHeaders = {};
  for (const name in headers) {
    const value = headers[name];
    if (name === 'content-length') continue;
    result[name] =
      typeof value === 'string' && BEYOND_A_BYTE.test(value) ? Buffer.from(value).toString('latin1') : value;
  }
  if (length !== undefined) result['content-length'] = length;
  return result;
}

/** The output of an HTTP/1.1 or HTTP/2 response. */
export class HttpOutput implements Output {
  readonly #response: ServerResponse;
  #headers: OutgoingHttpHeaders = {};

  constructor(response: ServerResponse) {
    this.#response = response;
  }

  get started(): boolean {
    return this.#response.headersSent;
  }

  get closed(): boolean {
    return this.#response.destroyed;
  }

  get headersOnly(): boolean {
    return this.#response.req.method === 'HEAD';
  }

  get connection(): Socket {
    return this.#response.req.socket;
  }

  start(status: number, headers: OutgoingHttpHeaders, length?: number): void {
    this.#headers = sendable(headers, headers['content-length'] ?? length?.toString());
    this.#response.writeHead(status, this.#headers);
  }

  flush(): void {
    // An empty write sends bytes over 127 as they are, where `flushHeaders` would encode them again.
    if (/[^\0-\x7f]/.test(Object.values(this.#headers).join())) this.write(Buffer.alloc(0));
    this.#response.flushHeaders();
  }

  write(bytes: Buffer): boolean {
    return this.#response.write(bytes);
  }

  end(bytes?: Buffer): void {
    this.#response.end(bytes);
  }

  drop(): void {
    const { stream } = this.#response as unknown as Partial<Http2ServerResponse>;
    if (stream) stream.close(HTTP2_INTERNAL_ERROR);
    else this.#response.socket?.destroySoon();
  }

  once(event: 'close' | 'drain', listener: () => void): void {
    this.#response.once(event, listener);
  }
}
