import type { IncomingHttpHeaders } from 'node:http';
import { performance } from 'node:perf_hooks';
import { finished, type Transform } from 'node:stream';
import { setImmediate } from 'node:timers';
import type { Dispatcher } from 'undici';
import { messageOf, Refusal } from '../base/errors.js';
import { LIMITS, MB } from '../base/limits.js';
import { decompressor } from '../wire/compression.js';
import type { UpstreamDispatcher } from './dispatcher.js';
import type { Output } from './output.js';
import type { Outgoing } from './sigv4.js';

/** A response as it arrived, decompressed. Times are milliseconds since the request. */
export interface Capture {
  /** Absent where it ended before its headers. */
  status?: number;
  headers: IncomingHttpHeaders;
  headersAt: number;
  body: Uint8Array;
  /** The offset at which each chunk ended, and when it came. */
  chunks: { end: number; at: number }[];
  stop: 'end' | 'drop' | 'abort';
  stoppedAt: number;
}

/** Headers that belong to one connection or to mockllm, and are not passed on. */
export const HOP_BY_HOP =
  /^(:|connection$|keep-alive$|proxy-|te$|trailer$|transfer-encoding$|upgrade$|http2-settings$|expect$|host$|content-length$|x-mockllm-)/;

/** One call upstream: each chunk goes to the client as it arrives, and into a capture. The response is left open. */
export class Relay implements Dispatcher.DispatchHandler {
  readonly #output: Output;
  readonly #start: number;
  readonly #host: string;
  readonly #capture: Capture = {
    headers: {},
    headersAt: 0,
    body: Buffer.alloc(0),
    chunks: [],
    stop: 'end',
    stoppedAt: 0,
  };
  readonly #parts: Buffer[] = [];
  #size = 0;
  #controller?: Dispatcher.DispatchController;
  #decoder?: Transform;
  #over = false;
  #settle: (outcome: Capture | Refusal) => void = () => undefined;

  /** The capture. It rejects where there is nothing to record: the upstream was not reached, or sent too much. */
  readonly captured: Promise<Capture>;

  constructor(
    dispatcher: UpstreamDispatcher,
    { url, method, path, headers, body }: Outgoing,
    output: Output,
    start: number,
  ) {
    this.#output = output;
    this.#start = start;
    this.#host = url.host;
    this.captured = new Promise((resolve, reject) => {
      this.#settle = (outcome) => (outcome instanceof Refusal ? reject(outcome) : resolve(outcome));
    });
    output.once('close', () => this.#stop('abort'));
    dispatcher.dispatch(url, { method, path, headers, body: body.length > 0 ? body : null }, this);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#over) controller.abort(new Error('the client hung up'));
  }

  onResponseStart(_: Dispatcher.DispatchController, status: number, headers: IncomingHttpHeaders): void {
    if (status < 200 || this.#over) return;
    const encoding = headers['content-encoding'];
    this.#decoder = typeof encoding === 'string' ? decompressor(encoding, LIMITS.replyBytes) : undefined;
    this.#decoder?.on('data', (chunk: Buffer) => this.#pass(chunk)).on('error', () => this.#stop('drop'));
    const relayed = Object.entries(headers).filter(
      ([name]) =>
        !HOP_BY_HOP.test(name) &&
        !name.startsWith('access-control-') &&
        !(this.#decoder && name === 'content-encoding'),
    );
    Object.assign(this.#capture, {
      status,
      // HTTP/2 refuses to repeat most headers.
      headers: Object.fromEntries(
        relayed.map(([name, value]) => [
          name,
          Array.isArray(value) && name !== 'set-cookie' ? value.join(', ') : value,
        ]),
      ),
      headersAt: performance.now() - this.#start,
    });
    // A response with no body is whole once its headers are out, and must not be so before it is saved.
    if (status === 204 || status === 304 || this.#output.headersOnly) return;
    this.#output.start(status, this.#capture.headers);
    setImmediate(() => this.#size === 0 && !this.#over && this.#output.flush());
  }

  onResponseData(_: Dispatcher.DispatchController, chunk: Buffer): void {
    if (!this.#decoder) this.#pass(chunk);
    else if (!this.#decoder.readableEnded) this.#decoder.write(chunk);
  }

  onResponseEnd(): void {
    this.#drain('end');
  }

  onResponseError(_: Dispatcher.DispatchController, error: Error): void {
    if (this.#controller) this.#drain('drop');
    else this.#fail(new Refusal(502, `cannot reach the upstream ${this.#host}: ${messageOf(error)}`));
  }

  #pass(chunk: Buffer): void {
    if (this.#over || chunk.length === 0) return;
    this.#output.write(chunk);
    this.#parts.push(chunk);
    this.#size += chunk.length;
    this.#capture.chunks.push({ end: this.#size, at: performance.now() - this.#start });
    if (this.#size > LIMITS.replyBytes || this.#parts.length > LIMITS.frames) {
      this.#fail(
        new Refusal(
          502,
          `the reply from ${this.#host} went past ${LIMITS.replyBytes / MB} MB or ${LIMITS.frames} chunks, and was not saved`,
        ),
      );
    }
  }

  #drain(stop: Capture['stop']): void {
    // The decoder has ended already if bytes followed the compressed data.
    if (this.#decoder && !this.#over) finished(this.#decoder.end(), { writable: false }, () => this.#stop(stop));
    else this.#stop(stop);
  }

  #close(): boolean {
    if (this.#over) return false;
    this.#over = true;
    this.#decoder?.destroy();
    return true;
  }

  #stop(stop: Capture['stop']): void {
    if (!this.#close()) return;
    if (stop !== 'end') this.#controller?.abort(new Error('the exchange ended'));
    this.#settle({
      ...this.#capture,
      body: Buffer.concat(this.#parts),
      stop,
      stoppedAt: performance.now() - this.#start,
    });
  }

  #fail(refusal: Refusal): void {
    if (!this.#close()) return;
    this.#controller?.abort(refusal);
    this.#settle(refusal);
  }
}
