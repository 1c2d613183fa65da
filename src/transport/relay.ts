import type { IncomingHttpHeaders } from 'node:http';
import { performance } from 'node:perf_hooks';
import { nextTick } from 'node:process';
import { finished, type Transform } from 'node:stream';
import { setImmediate } from 'node:timers';
import type { Dispatcher } from 'undici';
import { messageOf, Refusal } from '../base/errors.js';
import { LIMITS, MB } from '../base/limits.js';
import type { Ending, SocketRecord } from '../cassette/exchange.js';
import { decompressor } from '../wire/compression.js';
import { relayedHeaders } from './headers.js';
import { hasBody, type Output } from './output.js';

/** A response as it arrived, decompressed. Times are milliseconds since the request was written to its connection. */
export interface Capture {
  /** Absent where it ended before its headers. */
  status?: number;
  headers: IncomingHttpHeaders;
  headersAt: number;
  body: Uint8Array;
  /** The offset at which each chunk ended, and when it came. Those of one millisecond may count as one. */
  chunks: { end: number; at: number }[];
  stop: 'end' | 'drop' | 'abort';
  stoppedAt: number;
  /** The origin that the request was for, and the value of `--upstream` that would send it there again. */
  origin?: string;
  upstream?: string;
  via?: string;
  /** On a WebSocket each chunk is a message, and times leave out the waits for the client. An aside says how it ended. */
  socket?: SocketRecord & { end?: Ending };
}

const TOO_LARGE = `went past ${LIMITS.replyBytes / MB} MB or ${LIMITS.frames} chunks, and was not saved`;

/** A body in one piece. A large one is in shared memory, so that it is not copied on its way to a saving thread. */
function joined(parts: Buffer[]): Buffer {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  if (length < MB) return Buffer.concat(parts);
  const body = Buffer.from(new SharedArrayBuffer(length));
  let at = 0;
  for (const part of parts) at += part.copy(body, at);
  return body;
}

/**
 * Handles one response from `host`: each chunk goes to the client as it arrives, and into a capture. The output is left
 * open. `settle` gets a refusal where there is nothing to record: the upstream was not reached, or sent too much.
 */
export function relay(
  host: string,
  output: Output,
  settle: (outcome: Capture | Refusal) => void,
): Dispatcher.DispatchHandler {
  let head: Pick<Capture, 'status' | 'headers' | 'headersAt'> = { headers: {}, headersAt: 0 };
  const chunks: Capture['chunks'] = [];
  const parts: Buffer[] = [];
  /** What has come in one read of the connection, which goes to the client in one write. */
  let unsent: Buffer[] = [];
  let count = 0;
  let start = performance.now();
  /** It is set once the connection is open. */
  let request: Dispatcher.DispatchController | undefined;
  let decoder: Transform | undefined;
  let isOver = false;

  const elapsed = (): number => performance.now() - start;

  function send(): void {
    if (unsent.length === 0) return;
    const part = unsent.length === 1 ? (unsent[0] as Buffer) : Buffer.concat(unsent);
    unsent = [];
    parts.push(part);
    output.write(part);
  }

  function finish(stop: Capture['stop'] | Refusal): void {
    if (isOver) return;
    send();
    isOver = true;
    decoder?.destroy();
    if (stop !== 'end') request?.abort(new Error('the exchange ended'));
    settle(
      stop instanceof Refusal ? stop : { ...head, chunks, body: joined(parts.splice(0)), stop, stoppedAt: elapsed() },
    );
  }

  function finishOnceDecoded(stop: Capture['stop']): void {
    // `finished` also calls back if the decoder has ended already, as it has if bytes followed the compressed data.
    if (decoder && !isOver) finished(decoder.end(), { writable: false }, () => finish(stop));
    else finish(stop);
  }

  function pass(chunk: Buffer): void {
    if (isOver || chunk.length === 0) return;
    if (unsent.push(chunk) === 1) nextTick(send);
    const [last, at] = [chunks.at(-1), Math.round(elapsed())];
    const end = (last?.end ?? 0) + chunk.length;
    if (last?.at === at) last.end = end;
    else chunks.push({ end, at });
    if (end > LIMITS.replyBytes || ++count > LIMITS.frames)
      finish(new Refusal(502, `the reply from ${host} ${TOO_LARGE}`));
  }

  output.once('close', () => finish('abort'));
  return {
    onRequestStart(controller) {
      request = controller;
      // A client that keeps its connection never waits for a handshake, so that time is not part of the recording.
      start = performance.now();
      if (isOver) controller.abort(new Error('the client hung up'));
    },
    onResponseStart(_, status, headers) {
      if (status < 200 || isOver) return;
      const encoding = headers['content-encoding'];
      decoder = typeof encoding === 'string' ? decompressor(encoding, LIMITS.replyBytes) : undefined;
      decoder?.on('data', pass).on('error', () => finish('drop'));
      head = { status, headers: relayedHeaders(headers, decoder !== undefined), headersAt: elapsed() };
      // A response with no body is whole once its headers are out, so they wait until it has been saved.
      if (!hasBody(output, status)) return;
      output.start(status, head.headers);
      setImmediate(() => chunks.length === 0 && !isOver && output.flush());
    },
    onResponseData(_, chunk) {
      if (!decoder) pass(chunk);
      else if (!decoder.readableEnded) decoder.write(chunk);
    },
    onResponseEnd: () => finishOnceDecoded('end'),
    onResponseError(_, error) {
      if (request) finishOnceDecoded('drop');
      else finish(new Refusal(502, `cannot reach the upstream ${host}: ${messageOf(error)}`));
    },
  };
}
