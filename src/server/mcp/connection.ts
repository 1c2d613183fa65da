import { LRUCache } from 'lru-cache';
import { digest } from '../../base/digest.js';
import { type Json, type JsonObject, obj } from '../../base/json.js';
import { withValue } from '../../protocols/mcp/frames.js';
import { CANCELLED, idKey, isRequest, metaOf, SUBSCRIPTION_KEY } from '../../protocols/mcp/messages.js';
import type { ConnectionRecorder } from './connection-recorder.js';
import type { ServerRequest, Thread } from './thread.js';

/** Past this many unanswered requests, or messages for a stream that the client has not opened, the oldest are forgotten. */
const MOST_WAITING = 1000;

/** What a cassette calls the stream that a thread opens: `GET`, or a digest of a subscription's filter. */
export const streamNameOf = ({ opens = '' }: Thread): string => (opens === 'GET' ? opens : digest(opens));

/** One client's traffic with one server: a session, or a `mockllm mcp` process. Clients with no session share one. */
export class Connection {
  /** Whether its `initialize` was replayed, so that no real server knows of it. */
  isReplayed = false;
  /** Present once a message has gone to the real server. */
  recorder?: ConnectionRecorder;
  /** The threads that have an open response or a take being played. */
  readonly #threads = new Set<Thread>();
  readonly #listeners = new Set<Thread>();
  /** By the id that the client was given. */
  readonly #questions = new LRUCache<string, ServerRequest & { id: Json }>({
    maxSize: MOST_WAITING,
    sizeCalculation: () => 1,
  });
  #spareId = 0;
  #undelivered: string[] = [];

  add(thread: Thread): void {
    const { output } = thread.first.client;
    this.#threads.add(thread);
    if (thread.opens !== undefined) this.#listeners.add(thread);
    output.once('close', () => {
      const wasListener = this.#listeners.delete(thread);
      for (const one of wasListener ? this.#threads : [thread]) this.release(one);
    });
  }

  /** Forgets a thread whose response has closed, unless the rest of its take may be for another stream. */
  release(thread: Thread): void {
    if (thread.first.client.isOpen) return;
    if (thread.stopPlaying && !thread.isPending && this.#listeners.size > 0) return;
    this.#threads.delete(thread);
    thread.isCancelled ||= thread.isPending && !thread.isForwarded;
    thread.stopPlaying?.();
  }

  /** Ends a request that the client has cancelled. */
  cancel(id: Json): void {
    this.recorder?.cancel(id);
    for (const thread of this.#threads)
      if (thread.isPending && idKey(thread.first.message.id) === idKey(id)) this.#endReplay(thread);
  }

  /** Ends what is being replayed, as the end of a session does. */
  close(): void {
    for (const thread of this.#threads) this.#endReplay(thread);
  }

  #endReplay(thread: Thread): void {
    if (thread.isForwarded) return;
    thread.isCancelled = true;
    thread.first.client.end();
    thread.stopPlaying?.();
  }

  /** The threads whose responses are streams for the server's notifications. */
  get listeners(): Thread[] {
    return [...this.#listeners].filter(({ first }) => first.client.takesFrames);
  }

  /**
   * Notes a frame that is about to reach the client. A request of the server's keeps its id unless another has that id,
   * as one from another recording may.
   */
  trackRequest(frame: string, message: JsonObject, thread: Thread): string {
    if (message.method === CANCELLED) return this.#withdrawn(frame, obj(message.params).requestId, thread);
    if (!isRequest(message)) return frame;
    let { id } = message;
    while (this.#questions.get(idKey(id))?.thread.isCancelled === false) id = this.#spareId++;
    const question = { id, message, thread };
    this.#questions.set(idKey(id), question);
    thread.questions.add(question);
    return id === message.id ? frame : withValue(frame, ['id'], id);
  }

  /** Notes that the server no longer waits for an answer. */
  #withdrawn(frame: string, requestId: Json, thread: Thread): string {
    const question = [...this.#questions.values()].find(
      (one) => one.thread === thread && idKey(one.message.id) === idKey(requestId),
    );
    if (!question) return frame;
    thread.questions.delete(question);
    return withValue(frame, ['params', 'requestId'], question.id);
  }

  /** Takes the request that an answer with this id is for. */
  answered(id: Json): ServerRequest | undefined {
    const question = this.#questions.get(idKey(id));
    this.#questions.delete(idKey(id));
    question?.thread.questions.delete(question);
    return question;
  }

  /** Sends a replayed frame on the stream that it was recorded on. One for a GET waits if that is yet to be opened. */
  sendOn(stream: string, frame: string, message: JsonObject, cause: Thread): void {
    const listeners = this.listeners.filter((one) => streamNameOf(one) === stream);
    for (const { first } of stream === 'GET' ? listeners.slice(-1) : listeners)
      first.client.send(forSubscription(frame, message, first.message.id));
    if (listeners.length > 0 || stream !== 'GET') return;
    if (cause.isPending && cause.first.client.takesFrames) cause.first.client.send(frame);
    else if (this.#undelivered.push(frame) > MOST_WAITING) this.#undelivered.shift();
  }

  /** Sends what was waiting for a GET. */
  deliverTo({ first, opens }: Thread): void {
    if (opens === 'GET') for (const frame of this.#undelivered.splice(0)) first.client.send(frame);
  }
}

/** A frame with the id of the live `subscriptions/listen`, if it names a subscription. */
export function forSubscription(frame: string, message: JsonObject, id: Json): string {
  const holder = message.result === undefined ? 'params' : 'result';
  const named = metaOf({ params: message[holder] })[SUBSCRIPTION_KEY];
  return named === undefined ? frame : withValue(frame, [holder, '_meta', SUBSCRIPTION_KEY], id);
}
