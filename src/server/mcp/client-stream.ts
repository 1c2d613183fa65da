import type { OutgoingHttpHeaders } from 'node:http';
import { EVENT_STREAM, EXIT_EVENT, frameOf, isEventStream } from '../../protocols/mcp/frames.js';
import type { Output } from '../../transport/output.js';

/** The response to one of a client's HTTP requests. Several exchanges may write to it, so it ignores what comes too late. */
export class ClientStream {
  readonly output: Output;
  /** Whether the client is `mockllm mcp`, which gets events whatever was recorded. */
  readonly isStdio: boolean;
  #isEvents = false;
  #isEnded = false;

  constructor(output: Output, isStdio: boolean) {
    this.output = output;
    this.isStdio = isStdio;
  }

  get isOpen(): boolean {
    return !this.#isEnded && !this.output.closed;
  }

  /** Whether a frame can be sent on it. */
  get takesFrames(): boolean {
    return this.isOpen && (this.#isEvents || !this.output.started);
  }

  /** Begins a stream of events, unless the response has begun. */
  open(headers: OutgoingHttpHeaders = EVENT_STREAM): void {
    if (!this.isOpen || this.output.started) return;
    this.#isEvents = true;
    this.output.start(200, headers);
    this.output.flush();
  }

  send(frame: string): void {
    this.open();
    if (this.takesFrames) this.output.write(Buffer.from(frame));
  }

  /** Sends a whole body. Where events have begun, a message in it becomes one more. */
  reply(status: number, headers: OutgoingHttpHeaders, body: string | Buffer = ''): void {
    if (this.isStdio) this.open();
    if (this.#isEvents) {
      if (body.length > 0 && !isEventStream(headers)) this.send(frameOf(body.toString()));
    } else if (this.isOpen && !this.output.started) {
      this.output.start(status, headers);
      if (body.length > 0) this.output.write(Buffer.from(body));
    }
  }

  /** Ends it. With nothing sent, that is the 202 by which a server accepts a notification or an answer. */
  end(): void {
    this.reply(202, {});
    if (this.isOpen) this.output.end();
    this.#isEnded = true;
  }

  /** Ends it as a lost connection would, or over stdio as the end of the server's process. */
  drop(): void {
    if (this.isStdio) {
      this.send(`event: ${EXIT_EVENT}\ndata:\n\n`);
      this.end();
    } else if (this.isOpen) this.output.drop();
    this.#isEnded = true;
  }
}
