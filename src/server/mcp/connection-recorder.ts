import { performance } from 'node:perf_hooks';
import type { Json, JsonObject } from '../../base/json.js';
import { messageIn, withId, withStreamNote } from '../../protocols/mcp/frames.js';
import { ACKNOWLEDGED, idKey, isRequest, isResponse, metaOf, SUBSCRIPTION_KEY } from '../../protocols/mcp/messages.js';
import { asBuffer } from '../../record/capture.js';
import type { Incoming } from '../../request/call.js';
import type { Capture } from '../../transport/relay.js';
import { CaptureBuilder } from './capture-builder.js';
import { isAddressed, isFor, isUnderWay, likeliestCause, type OpenExchange, reassignGuesses } from './causes.js';
import type { ClientStream } from './client-stream.js';
import { type Connection, streamNameOf } from './connection.js';
import { ResponseReader } from './response-reader.js';
import { headersFor } from './session-ids.js';
import type { ClientAnswer, ServerRequest, Thread } from './thread.js';
import type { Upstream } from './upstream.js';

/** One of the server's responses. A `shared` one also carries what other messages cause. */
interface Stream {
  thread: Thread;
  client: ClientStream;
  isShared: boolean;
  /** Whether its events have ids, by which a client can resume it on another. */
  isResumable?: boolean;
}

/** How long a client has to resume a stream that the server has closed in the middle of a call. */
const RESUME_MS = 5000;

/** A result of more bytes than this is saved before it is sent, since a client may kill `mockllm mcp` soon after it. */
const LARGE = 256 * 1024;

/** Relays one connection's traffic with the real server, and sorts what the server sends into exchanges. */
export class ConnectionRecorder {
  readonly #connection: Connection;
  readonly upstream: Upstream;
  readonly #exchanges = new Map<Thread, OpenExchange>();
  readonly #streams = new Set<Stream>();
  /** A stdio client's subscriptions, by their request ids. */
  readonly #subscriptions = new Map<string, Thread>();
  /** The latest exchange. A message that no call explains is added to it, so it stays open while a shared stream does. */
  #latest?: OpenExchange;
  /** Settles once the exchanges that have closed are saved. */
  #saving: Promise<unknown> = Promise.resolve();

  constructor(connection: Connection, upstream: Upstream) {
    this.#connection = connection;
    this.upstream = upstream;
  }

  /** Sends a thread's first message, or an answer, and gives the capture of the exchange that it begins. */
  record(thread: Thread, saved: Promise<void>, answer?: ClientAnswer): Promise<Capture> {
    const { incoming, client, message } = thread.first;
    if (thread.opens !== undefined && client.isStdio) this.#subscriptions.set(idKey(message.id), thread);
    const before = this.#exchanges.get(thread);
    const builder = new CaptureBuilder(
      before?.builder.source ?? { origin: incoming.intercepted ? incoming.origin : undefined },
    );
    const answersToRepeat = thread.isForwarded ? [] : [...thread.answers];
    const isAwaited = !answer || !thread.isForwarded;
    const exchange = { thread, builder, saved, answersToRepeat, isAwaited, sentAt: builder.start, guessed: new Map() };
    if (before) this.#close(before, 'end');
    this.#exchanges.set(thread, exchange);
    this.#latest = exchange;
    this.#closeFinished();
    if (answer && thread.isForwarded) this.#answer(answer, answer.question.message.id, answer.client);
    else void this.#open(thread, incoming, client, true);
    thread.isForwarded = true;
    return builder.captured;
  }

  /** Relays a GET that resumes a broken stream. It is no exchange, since replay sends each response whole. */
  resume(thread: Thread): void {
    thread.isForwarded = true;
    void this.#open(thread, thread.first.incoming, thread.first.client, true);
  }

  /** Ends the exchange of a request that the client has cancelled. */
  cancel(id: Json): void {
    for (const exchange of this.#exchanges.values())
      if (isFor({ id, result: {} }, exchange.thread)) this.#close(exchange, isUnderWay(exchange) ? 'abort' : 'end');
  }

  /** Has a thread's exchange saved as soon as it has its response, without waiting for what may follow that. */
  leave(thread: Thread): void {
    const exchange = this.#exchanges.get(thread);
    if (!exchange) return;
    exchange.savesEarly = true;
    // Its stream was closed for the client to resume, which it has not done.
    const isStranded = ![...this.#streams].some((one) => one.thread === thread || one.client.isStdio);
    if (isStranded && thread.isPending) this.#close(exchange, 'abort');
    this.#closeFinished();
  }

  #answer({ incoming, question }: ClientAnswer, id: Json, client: ClientStream): void {
    const bytes = Buffer.from(withId(incoming.bytes.toString(), id));
    void this.#open(question.thread, { ...incoming, bytes }, client, false);
  }

  /** Sends a message and relays its response. Gives a promise of the response's head. `isFirst` says that it is no answer. */
  #open(thread: Thread, incoming: Incoming, client: ClientStream, isFirst: boolean): Promise<void> {
    const stream: Stream = { thread, client, isShared: client.isStdio || (isFirst && thread.opens !== undefined) };
    this.#streams.add(stream);
    return new Promise((headed) => {
      const response: ResponseReader = new ResponseReader(client.output, {
        head: (status, headers) => {
          const exchange = isFirst ? this.#exchanges.get(thread) : undefined;
          if (exchange && thread.answers.length === 0)
            exchange.builder.head = { status, headers, at: performance.now() };
          if (response.events) client.open(headersFor(incoming, headers));
          if (exchange && response.events && stream.isShared) exchange.isAwaited = false;
          this.#closeFinished();
          headed();
        },
        frame: (frame) => this.#receive(stream, frame),
      });
      const ended = (capture: Capture): void => {
        const { status, headers, body, origin, upstream, via } = capture;
        const exchange = isFirst ? this.#exchanges.get(thread) : undefined;
        response.end();
        if (exchange) exchange.builder.source = { origin, upstream, via };
        if (response.events || status === undefined) return;
        client.reply(status, headersFor(incoming, headers), asBuffer(body));
        exchange?.builder.addBody(asBuffer(body));
        if (exchange && capture.stop === 'end') this.#responded(exchange);
      };
      const send = (): Promise<Capture> => {
        const exchange = this.#exchanges.get(thread);
        if (exchange) exchange.builder.start = performance.now();
        return this.upstream.send(incoming, response, () => this.#listen(thread));
      };
      // A client goes on as soon as it has a result. Waiting here keeps takes in order, and leaves little unsaved when
      // it stops `mockllm mcp`.
      this.#saving
        .then(send)
        .then(
          (capture) => {
            ended(capture);
            this.#end(stream, capture.stop, isFirst);
          },
          (error) => this.#end(stream, error, true),
        )
        .finally(headed);
    });
  }

  /** With `--missing`, opens a GET stream to the real server, since the client's own GET was answered from a cassette. */
  async #listen(cause: Thread): Promise<void> {
    const listener = this.#connection.listeners.find((one) => one.opens === 'GET' && one !== cause);
    if (listener && ![...this.#streams].some(({ thread }) => thread === listener))
      await this.#open(listener, listener.first.incoming, listener.first.client, true);
  }

  /** The exchange that a frame belongs to, and whether that is only a guess. */
  #causeOf(stream: Stream, message?: JsonObject): [exchange?: OpenExchange, isGuess?: boolean] {
    if (!stream.isShared) return [this.#exchanges.get(stream.thread)];
    if (!message) return [];
    const all = [...this.#exchanges.values()];
    if (isAddressed(message)) return [all.findLast((one) => isFor(message, one.thread))];
    if (message.method === ACKNOWLEDGED) return [all.find((one) => one.thread === this.#listenerOf(stream, message))];
    return [likeliestCause(message, all.filter(isUnderWay)) ?? this.#latest, true];
  }

  /** The GET or subscription on which a message came. Over stdio, only a subscription's id tells. */
  #listenerOf({ thread, client }: Stream, message: JsonObject): Thread | undefined {
    const id = metaOf(message)[SUBSCRIPTION_KEY];
    return client.isStdio ? this.#subscriptions.get(idKey(id)) : thread;
  }

  #receive(stream: Stream, frame: string): void {
    const message = messageIn(frame);
    const [exchange, isGuess] = this.#causeOf(stream, message);
    const isLast = message !== undefined && isResponse(message);
    stream.isResumable ||= /^id:/m.test(frame);
    if (exchange && exchange.answersToRepeat.length > 0 && !isLast) {
      this.#catchUp(exchange, message);
      return;
    }
    const { thread } = exchange ?? stream;
    const isHeld =
      exchange && isLast && stream.client.isStdio && frame.length + thread.first.incoming.bytes.length > LARGE;
    if (!isHeld) stream.client.send(message ? this.#connection.trackRequest(frame, message, thread) : frame);
    if (!exchange) return;
    const listener = message && isGuess && this.#listenerOf(stream, message);
    const text = listener && listener !== thread ? withStreamNote(frame, streamNameOf(listener)) : frame;
    const piece = { text, at: performance.now() };
    exchange.builder.add(piece);
    if (message && isGuess && isRequest(message))
      exchange.guessed.set([...thread.questions].at(-1) as ServerRequest, piece);
    if (isLast || message?.method === ACKNOWLEDGED) this.#responded(exchange);
    exchange.savesEarly ||= isHeld;
    this.#closeFinished();
    if (isHeld) void this.#saving.then(() => stream.client.send(frame));
  }

  /** Answers a request that the client has had from a cassette and has answered already. */
  #catchUp(exchange: OpenExchange, message?: JsonObject): void {
    const answer = message && isRequest(message) && exchange.answersToRepeat.shift();
    if (!answer) return;
    this.#answer(answer, message.id, exchange.thread.first.client);
  }

  #responded(exchange: OpenExchange): void {
    exchange.thread.isPending = false;
    this.#latest = exchange;
    reassignGuesses(exchange, [...this.#exchanges.values()]);
  }

  #end(stream: Stream, stop: Capture['stop'] | Error, isFirst: boolean): void {
    const { thread, client, isResumable } = stream;
    const own = isFirst ? this.#exchanges.get(thread) : undefined;
    this.#streams.delete(stream);
    if (own) own.isAwaited = false;
    // Over stdio, and where a stream can be resumed, the response may come on a later stream.
    const mayGoOn = stop === 'end' && (client.isStdio || isResumable);
    const isCut =
      stop instanceof Error || (thread.isPending ? !mayGoOn : own?.builder.head === undefined && stop !== 'end');
    if (own && isCut) this.#close(own, stop);
    this.#closeFinished();
    if (this.#streams.size === 0 && this.#exchanges.size > 0) {
      if (stop === 'end' && !client.isStdio) setTimeout(() => this.#closeAbandoned('abort'), RESUME_MS);
      else this.#closeAbandoned(stop === 'drop' ? stop : 'abort');
    }
    // The client learns that the response is whole only once what it carried is on disk.
    void this.#saving.then(() => {
      if ([...this.#streams].some((other) => other.client === client)) return;
      if (stop === 'drop') client.drop();
      else client.end();
    });
  }

  /** Ends every exchange, unless a stream is open on which one could go on. */
  #closeAbandoned(stop: Capture['stop']): void {
    for (const exchange of this.#streams.size === 0 ? this.#exchanges.values() : [])
      this.#close(exchange, exchange.thread.isPending ? stop : 'end');
  }

  #closeFinished(): void {
    const mayGoOn = [...this.#streams].some(({ isShared }) => isShared);
    for (const exchange of this.#exchanges.values())
      if (
        !exchange.isAwaited &&
        !exchange.thread.isPending &&
        !(mayGoOn && exchange === this.#latest && !exchange.savesEarly)
      )
        this.#close(exchange, 'end');
  }

  #close(exchange: OpenExchange, stop: Capture['stop'] | Error): void {
    this.#exchanges.delete(exchange.thread);
    if (this.#latest === exchange) this.#latest = undefined;
    exchange.builder.close(stop);
    this.#saving = Promise.all([this.#saving, exchange.saved]).then(() => undefined);
  }
}
