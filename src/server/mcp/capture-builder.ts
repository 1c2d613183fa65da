import { performance } from 'node:perf_hooks';
import { Refusal } from '../../base/errors.js';
import { LIMITS, MB } from '../../base/limits.js';
import { EVENT_STREAM, frameOf, isEventStream, parseMessage } from '../../protocols/mcp/frames.js';
import type { Capture } from '../../transport/relay.js';
import { joinFrames } from '../../wire/take.js';

/** Some text from the server, and when it came on the `performance.now()` clock. */
export interface TimedFrame {
  text: string | Buffer;
  at: number;
}

const TOO_LARGE = `the MCP server's reply went past ${LIMITS.replyBytes / MB} MB or ${LIMITS.frames} messages, and was not saved`;

/** Gathers what a server sends because of one message, on whichever stream it comes, into the capture of one exchange. */
export class CaptureBuilder {
  readonly captured: Promise<Capture>;
  start = performance.now();
  /** The head of the message's own response, and where the message went. */
  head?: Pick<Capture, 'status' | 'headers'> & { at: number };
  source: Pick<Capture, 'origin' | 'upstream' | 'via'>;
  #pieces: TimedFrame[] = [];
  /** The piece that was a whole body, and so is no frame. */
  #body?: TimedFrame;
  #size = 0;
  #settle: (outcome: Capture | Error) => void = () => undefined;

  constructor(source: CaptureBuilder['source']) {
    this.source = source;
    this.captured = new Promise((resolve, reject) => {
      this.#settle = (outcome) => (outcome instanceof Error ? reject(outcome) : resolve(outcome));
    });
  }

  add(piece: TimedFrame): void {
    this.#size += piece.text.length;
    if (this.#size > LIMITS.replyBytes || this.#pieces.length >= LIMITS.frames) this.close(new Refusal(502, TOO_LARGE));
    else this.#pieces.push(piece);
  }

  addBody(body: Buffer): void {
    this.#body = { text: body, at: performance.now() };
    if (body.length > 0) this.add(this.#body);
  }

  /** Gives a frame to another capture, if it is still in this one. */
  move(piece: TimedFrame, to: CaptureBuilder): void {
    const at = this.#pieces.indexOf(piece);
    if (at >= 0) to.add(this.#pieces.splice(at, 1)[0] as TimedFrame);
  }

  close(stop: Capture['stop'] | Error): void {
    this.#settle(stop instanceof Error ? stop : this.#capture(stop));
  }

  /** A body that has frames beside it, or that follows the client's answer, is kept as a frame too. */
  #capture(stop: Capture['stop']): Capture {
    const { head } = this;
    const hasFrames = this.#pieces.some((piece) => piece !== this.#body);
    const asEvents = hasFrames || (!head && (stop === 'end' || this.#pieces.length > 0));
    const since = (at: number): number => Math.max(0, at - this.start);
    const asFrame = (body: string): string => (parseMessage(body) ? frameOf(body) : '');
    const pieces = this.#pieces.toSorted((a, b) => a.at - b.at);
    const parts = pieces.map((piece) =>
      Buffer.from(asEvents && piece === this.#body ? asFrame(piece.text.toString()) : piece.text),
    );
    const { body, ends } = joinFrames(parts);
    const chunks = pieces.map(({ at }, index) => ({ end: ends[index] ?? 0, at: since(at) }));
    const headers = head?.headers ?? {};
    const headersAt = Math.min(since(head?.at ?? 0), chunks[0]?.at ?? Infinity);
    return {
      ...this.source,
      status: asEvents ? 200 : head?.status,
      headers: asEvents && !isEventStream(headers) ? { ...headers, ...EVENT_STREAM } : headers,
      headersAt,
      body,
      chunks,
      stop,
      // The time until the client's next message is no part of this exchange.
      stoppedAt: stop === 'end' ? (chunks.at(-1)?.at ?? headersAt) : since(performance.now()),
    };
  }
}
