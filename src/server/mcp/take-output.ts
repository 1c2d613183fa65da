import type { OutgoingHttpHeaders } from 'node:http';
import { writeJson } from '../../base/exact-json.js';
import { type JsonObject, obj, str } from '../../base/json.js';
import type { Trace } from '../../journal/trace.js';
import {
  FrameReader,
  isEventStream,
  messageIn,
  parseMessage,
  readStreamNote,
  withId,
  withValue,
} from '../../protocols/mcp/frames.js';
import {
  errorMessage,
  idKey,
  isRequest,
  isResponse,
  metaOf,
  PROGRESS,
  resultMessage,
  SESSION_HEADER,
} from '../../protocols/mcp/messages.js';
import type { Output } from '../../transport/output.js';
import { type Connection, forSubscription } from './connection.js';
import { replayedSessionId } from './session-ids.js';
import type { Thread } from './thread.js';

const JSON_BODY = { 'content-type': 'application/json' };

/** What a take is played for. */
export interface Playing {
  connection: Connection;
  thread: Thread;
  trace: Trace;
  /** Whether a real session may have to follow a replayed one. */
  mayRecord: boolean;
  /** Called once the take has been played. */
  done(): void;
}

/**
 * Where the player sends one exchange of a thread. Each message gets the live ids, and goes to the stream that it was
 * recorded on. An exchange that is being recorded has been relayed already.
 */
export class TakeOutput implements Output {
  readonly headersOnly = false;
  started = false;
  closed = false;
  readonly #playing: Playing;
  readonly #closeListeners: (() => void)[] = [];
  #status = 200;
  #headers: OutgoingHttpHeaders = {};
  /** A stream's frames are sent as they come, and any other body once it is whole. */
  #reader?: FrameReader;
  readonly #body: Buffer[] = [];

  constructor(playing: Playing) {
    this.#playing = playing;
  }

  get connection(): Output['connection'] {
    return this.#playing.thread.first.client.output.connection;
  }

  get #isRelayed(): boolean {
    return this.#playing.trace.source === 'recorded';
  }

  start(status: number, { [SESSION_HEADER]: session, ...headers }: OutgoingHttpHeaders): void {
    const { connection, thread, mayRecord } = this.#playing;
    const { client, message } = thread.first;
    this.started = true;
    if (this.#isRelayed) return;
    if (session && message.method === 'initialize')
      headers[SESSION_HEADER] = replayedSessionId(mayRecord ? message.params : undefined);
    this.#status = status;
    this.#headers = headers;
    if (!isEventStream(headers) || status >= 300) return;
    this.#reader = new FrameReader();
    // What a notification causes comes on other streams, and its own response is empty.
    if (isRequest(message) || thread.opens !== undefined || client.isStdio) client.open(headers);
    else client.end();
    connection.deliverTo(thread);
  }

  flush(): void {
    // A stream's headers have left already, and a body's leave with it.
  }

  write(bytes: Buffer): boolean {
    if (this.#reader) for (const frame of this.#reader.read(bytes)) this.#send(frame);
    else this.#body.push(bytes);
    return true;
  }

  end(bytes?: Buffer): void {
    if (this.#isRelayed) return;
    if (bytes) this.write(bytes);
    this.#sendRest();
    this.#playing.done();
  }

  drop(): void {
    if (this.#isRelayed) return;
    for (const frame of this.#reader?.rest() ?? []) this.#send(frame);
    this.#playing.thread.first.client.drop();
    this.#playing.done();
  }

  once(event: 'close' | 'drain', listener: () => void): void {
    if (event === 'close') this.#closeListeners.push(listener);
  }

  /** Tells the player that the client no longer waits. */
  close(): void {
    this.closed = true;
    for (const listener of this.#closeListeners.splice(0)) listener();
  }

  #send(noted: string): void {
    const { connection, thread } = this.#playing;
    const { frame, stream } = readStreamNote(noted);
    const message = messageIn(frame);
    const live = message ? this.#withLiveIds(frame, message) : frame;
    if (live === undefined) return;
    if (message && stream !== undefined) connection.sendOn(stream, live, message, thread);
    else thread.first.client.send(message ? forSubscription(live, message, thread.first.message.id) : live);
  }

  /** A frame as this client must get it. One that asked for no progress gets none. */
  #withLiveIds(frame: string, message: JsonObject): string | undefined {
    const { connection, thread } = this.#playing;
    const request = thread.first.message;
    if (isResponse(message)) {
      thread.isPending = false;
      return idKey(message.id) === idKey(request.id) ? frame : withValue(frame, ['id'], request.id);
    }
    if (message.method !== PROGRESS) return connection.trackRequest(frame, message, thread);
    const { progressToken } = metaOf(request);
    return progressToken === undefined ? undefined : withValue(frame, ['params', 'progressToken'], progressToken);
  }

  #sendRest(): void {
    const { thread, trace } = this.#playing;
    const { client, message } = thread.first;
    if (this.#reader) {
      for (const frame of this.#reader.rest()) this.#send(frame);
      return;
    }
    const body = Buffer.concat(this.#body);
    const isRefusal = trace.source === 'miss' || trace.source === 'refused';
    if (isRefusal) {
      // Clients show the message of a JSON-RPC error only if it comes with a 200. Over stdio, only a request can get one.
      const error = errorMessage(message.id, `${trace.source === 'miss' ? '' : 'mockllm: '}${trace.message}`);
      if (thread.isPending) trace.status = 200;
      if (thread.isPending || !(client.isStdio || client.output.started))
        client.reply(thread.isPending ? 200 : this.#status, JSON_BODY, writeJson(error));
    } else if (thread.isPending && body.length > 0) client.reply(...this.#responseIn(body));
    else client.reply(this.#status, this.#headers, body);
    if (isRefusal || body.length > 0) thread.isPending = false;
  }

  /** A whole body as the response to the live request. A hand-written one may be just the result, or a tool's text. */
  #responseIn(body: Buffer): [status: number, headers: OutgoingHttpHeaders, body: string | Buffer] {
    const { thread, trace } = this.#playing;
    const {
      client,
      message: { id },
    } = thread.first;
    const [status, text] = [this.#status, body.toString()];
    const json = parseMessage(text);
    if (json?.jsonrpc !== undefined) {
      const isLive = idKey(json.id) === idKey(id) || (json.id === null && !client.isStdio);
      return [status, this.#headers, isLive ? body : withId(text, id)];
    }
    if (trace.entry?.head.wire && !client.isStdio) return [status, this.#headers, body];
    const isText = `${this.#headers['content-type']}`.startsWith('text/');
    const response =
      status >= 300
        ? errorMessage(id, str(obj(json?.error).message) || text)
        : resultMessage(id, isText ? { resultType: 'complete', content: [{ type: 'text', text }] } : json);
    return [200, { ...this.#headers, ...JSON_BODY }, writeJson(response)];
  }
}
