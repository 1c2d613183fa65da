import type { IncomingHttpHeaders } from 'node:http';
import { performance } from 'node:perf_hooks';
import type { Json, JsonObject } from '../../base/json.js';
import { messageIn, withId, withStreamNote } from '../../protocols/mcp/frames.js';
import {
  ACKNOWLEDGED,
  idKey,
  isRequest,
  isResponse,
  metaOf,
  SESSION_HEADER,
  SUBSCRIPTION_KEY,
} from '../../protocols/mcp/messages.js';
import { asBuffer } from '../../record/capture.js';
import type { Incoming } from '../../request/call.js';
import type { Capture } from '../../transport/relay.js';
import { isAddressed, isFor, likeliestCause } from './causes.js';
import type { ClientStream } from './client-stream.js';
import { type Connection, streamNameOf } from './connection.js';
import { paramsInSessionId } from './session-ids.js';
import { Tap } from './tap.js';
import { type Piece, Tape } from './tape.js';
import type { Answer, Question, Thread } from './thread.js';
import type { Upstream } from './upstream.js';

/** A thread whose latest exchange is being recorded. */
interface Taped {
  thread: Thread;
  tape: Tape;
  sentAt: number;
  /** Settles once that exchange has been saved. */
  saved: Promise<void>;
  /** Whether the response to its latest message is yet to show all that belongs to it. */
  isAwaited: boolean;
  /** Whether to save it without waiting for what may follow its response. */
  isLeft?: boolean;
  /** The requests that are taken to be its own only by a guess. */
  guessed: Map<Question, Piece>;
  /** The answers to give the server again, where the thread began as a replay. Until then its messages are repeats. */
  owed: Answer[];
}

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

/** A client that closes gives `mockllm mcp` only seconds, so past this many bytes it gets a result once that is saved. */
const LARGE = 256 * 1024;

/** Relays one connection's traffic with the real server, and sorts what the server sends into exchanges. */
export class Taping {
  readonly #connection: Connection;
  readonly upstream: Upstream;
  readonly #taped = new Map<Thread, Taped>();
  readonly #streams = new Set<Stream>();
  /** Those of a stdio client, by their ids. */
  readonly #subscriptions = new Map<string, Thread>();
  /** What the server says unasked is taken to follow from this, so it stays open while a shared stream does. */
  #latest?: Taped;
  /** Settles once the exchanges that have closed are saved. */
  #saving: Promise<unknown> = Promise.resolve();

  constructor(connection: Connection, upstream: Upstream) {
    this.#connection = connection;
    this.upstream = upstream;
  }

  /** Sends a thread's first message, or an answer, and gives the capture of the exchange that it begins. */
  record(thread: Thread, saved: Promise<void>, answer?: Answer): Promise<Capture> {
    const { incoming, client, message } = thread.first;
    if (thread.opens !== undefined && client.isStdio) this.#subscriptions.set(idKey(message.id), thread);
    const before = this.#taped.get(thread);
    const tape = new Tape(before?.tape.source ?? { origin: incoming.intercepted ? incoming.origin : undefined });
    const owed = thread.isForwarded ? [] : [...thread.answers];
    const isAwaited = !answer || !thread.isForwarded;
    const taped = { thread, tape, saved, owed, isAwaited, sentAt: tape.start, guessed: new Map() };
    if (before) this.#close(before, 'end');
    this.#taped.set(thread, taped);
    this.#latest = taped;
    this.#closeFinished();
    if (answer && thread.isForwarded) this.#answer(answer, answer.question.message.id, answer.client);
    else void this.#open(thread, incoming, client, true);
    thread.isForwarded = true;
    return tape.captured;
  }

  /** Relays a GET that resumes a broken stream. It is no exchange, since replay sends each response whole. */
  resume(thread: Thread): void {
    thread.isForwarded = true;
    void this.#open(thread, thread.first.incoming, thread.first.client, true);
  }

  /** Ends the exchange of a request that the client has cancelled. */
  cancel(id: Json): void {
    for (const taped of this.#taped.values())
      if (isFor({ id, result: {} }, taped.thread)) this.#close(taped, isUnderWay(taped) ? 'abort' : 'end');
  }

  /** Has a thread's exchange saved as soon as it has its response, without waiting for what may follow that. */
  leave(thread: Thread): void {
    const taped = this.#taped.get(thread);
    if (taped) taped.isLeft = true;
    this.#closeFinished();
  }

  #answer({ incoming, question }: Answer, id: Json, client: ClientStream): void {
    const bytes = Buffer.from(withId(incoming.bytes.toString(), id));
    void this.#open(question.thread, { ...incoming, bytes }, client, false);
  }

  /** Sends a message and relays its response. Gives a promise of the response's head. `isFirst` says that it is no answer. */
  #open(thread: Thread, incoming: Incoming, client: ClientStream, isFirst: boolean): Promise<void> {
    const stream: Stream = { thread, client, isShared: client.isStdio || (isFirst && thread.opens !== undefined) };
    // The client must keep the id of a replayed session, and not learn that of the real one behind it.
    const visible = ({ [SESSION_HEADER]: id, ...headers }: IncomingHttpHeaders): IncomingHttpHeaders =>
      id && !paramsInSessionId(incoming.headers[SESSION_HEADER]) ? { ...headers, [SESSION_HEADER]: id } : headers;
    this.#streams.add(stream);
    return new Promise((headed) => {
      const tap: Tap = new Tap(client.output, {
        head: (status, headers) => {
          const taped = isFirst ? this.#taped.get(thread) : undefined;
          if (taped && thread.answers.length === 0) taped.tape.head = { status, headers, at: performance.now() };
          if (tap.reader) client.open(visible(headers));
          if (taped && tap.reader && stream.isShared) taped.isAwaited = false;
          this.#closeFinished();
          headed();
        },
        frame: (frame) => this.#receive(stream, frame),
      });
      const ended = (capture: Capture): void => {
        const { status, headers, body, origin, upstream, via } = capture;
        const taped = isFirst ? this.#taped.get(thread) : undefined;
        tap.end();
        if (taped) taped.tape.source = { origin, upstream, via };
        if (tap.reader || status === undefined) return;
        client.reply(status, visible(headers), asBuffer(body));
        taped?.tape.addBody(asBuffer(body));
        if (taped && capture.stop === 'end') this.#responded(taped);
      };
      const send = (): Promise<Capture> => {
        const taped = this.#taped.get(thread);
        if (taped) taped.tape.start = performance.now();
        return this.upstream.send(incoming, tap, () => this.#listen(thread));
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

  /** Opens the GET stream of a real session for a thread's sake, where the client's own was replayed. */
  async #listen(cause: Thread): Promise<void> {
    const listener = this.#connection.listeners.find((one) => one.opens === 'GET' && one !== cause);
    if (listener && ![...this.#streams].some(({ thread }) => thread === listener))
      await this.#open(listener, listener.first.incoming, listener.first.client, true);
  }

  /** The exchange that a frame belongs to, and whether that is only a guess. */
  #causeOf(stream: Stream, message?: JsonObject): [taped?: Taped, isGuess?: boolean] {
    if (!stream.isShared) return [this.#taped.get(stream.thread)];
    if (!message) return [];
    const all = [...this.#taped.values()];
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
    const [taped, isGuess] = this.#causeOf(stream, message);
    const isLast = message !== undefined && isResponse(message);
    stream.isResumable ||= /^id:/m.test(frame);
    if (taped && taped.owed.length > 0 && !isLast) {
      this.#catchUp(taped, message);
      return;
    }
    const { thread } = taped ?? stream;
    const isHeld =
      taped && isLast && stream.client.isStdio && frame.length + thread.first.incoming.bytes.length > LARGE;
    if (!isHeld) stream.client.send(message ? this.#connection.noted(frame, message, thread) : frame);
    if (!taped) return;
    const listener = message && isGuess && this.#listenerOf(stream, message);
    const text = listener && listener !== thread ? withStreamNote(frame, streamNameOf(listener)) : frame;
    const piece = { text, at: performance.now() };
    taped.tape.add(piece);
    if (message && isGuess && isRequest(message)) taped.guessed.set([...thread.questions].at(-1) as Question, piece);
    if (isLast || message?.method === ACKNOWLEDGED) this.#responded(taped);
    taped.isLeft ||= isHeld;
    this.#closeFinished();
    if (isHeld) void this.#saving.then(() => stream.client.send(frame));
  }

  /** Answers a request that the client has had from a cassette and has answered already. */
  #catchUp(taped: Taped, message?: JsonObject): void {
    const answer = message && isRequest(message) && taped.owed.shift();
    if (!answer) return;
    this.#answer(answer, message.id, taped.thread.first.client);
  }

  /** A call that has its response was not waiting for the client, so the requests guessed to be its own are another's. */
  #responded(taped: Taped): void {
    taped.thread.isPending = false;
    this.#latest = taped;
    for (const [question, piece] of taped.guessed) {
      const others = [...this.#taped.values()].filter((one) => isUnderWay(one) && one.sentAt < piece.at);
      const other = likeliestCause(question.message, others);
      if (!other || !taped.thread.questions.delete(question)) continue;
      taped.tape.move(piece, other.tape);
      question.thread = other.thread;
      other.thread.questions.add(question);
      other.guessed.set(question, piece);
    }
  }

  #end(stream: Stream, stop: Capture['stop'] | Error, isFirst: boolean): void {
    const { thread, client, isResumable } = stream;
    const own = isFirst ? this.#taped.get(thread) : undefined;
    this.#streams.delete(stream);
    if (own) own.isAwaited = false;
    // Over stdio, and where a stream can be resumed, the response may come on a later stream.
    const mayGoOn = stop === 'end' && (client.isStdio || isResumable);
    const isCut =
      stop instanceof Error || (thread.isPending ? !mayGoOn : own?.tape.head === undefined && stop !== 'end');
    if (own && isCut) this.#close(own, stop);
    this.#closeFinished();
    if (this.#streams.size === 0 && this.#taped.size > 0) {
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
    for (const taped of this.#streams.size === 0 ? this.#taped.values() : [])
      this.#close(taped, taped.thread.isPending ? stop : 'end');
  }

  #closeFinished(): void {
    const mayGoOn = [...this.#streams].some(({ isShared }) => isShared);
    for (const taped of this.#taped.values())
      if (!taped.isAwaited && !taped.thread.isPending && !(mayGoOn && taped === this.#latest && !taped.isLeft))
        this.#close(taped, 'end');
  }

  #close(taped: Taped, stop: Capture['stop'] | Error): void {
    this.#taped.delete(taped.thread);
    if (this.#latest === taped) this.#latest = undefined;
    taped.tape.close(stop);
    this.#saving = Promise.all([this.#saving, taped.saved]).then(() => undefined);
  }
}

/** Whether it is a call that has no response yet. A subscription has none while it lasts. */
const isUnderWay = ({ thread }: Taped): boolean => thread.isPending && thread.opens === undefined;
