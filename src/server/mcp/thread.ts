import { writeJson } from '../../base/exact-json.js';
import type { JsonObject } from '../../base/json.js';
import type { Envelope } from '../../protocols/mcp/envelope.js';
import { answerOf, isRequest, paramsOf, streamOpenedBy, subjectOf } from '../../protocols/mcp/messages.js';
import type { Incoming } from '../../request/call.js';
import type { ClientStream } from './client-stream.js';

/** One message from a client. A GET or a DELETE is read as a notification with that word for its method. */
export interface ClientMessage {
  incoming: Incoming;
  message: JsonObject;
  client: ClientStream;
  /** Present if it came over stdio. */
  envelope?: Envelope;
}

/** A request of the server's own, as the server sent it. */
export interface ServerRequest {
  message: JsonObject;
  thread: Thread;
}

/** A client's answer to one. */
export interface ClientAnswer extends ClientMessage {
  question: ServerRequest;
}

/** An exchange is matched by this many of the answers that led to it, so that a long thread costs no more for each. */
const MOST_ANSWERS_MATCHED = 20;

/**
 * A client's message and all that follows from it. That is one exchange, and one more for each request of the server's
 * that the client answers.
 */
export class Thread {
  readonly first: ClientMessage;
  /** The stream that it opens for the server's notifications, if it opens one. */
  readonly opens?: string;
  /** The server's requests that the client has yet to answer. */
  readonly questions = new Set<ServerRequest>();
  /** The answers that have begun an exchange, and those that wait for their turn to. */
  readonly answers: ClientAnswer[] = [];
  readonly waiting: ClientAnswer[] = [];
  /** Whether the server has yet to respond. It never responds to a notification. */
  isPending: boolean;
  isCancelled = false;
  /** Whether the real server has had its messages. */
  isForwarded = false;
  /** Stops the take that is being played, if one is. */
  stopPlaying?: () => void;
  readonly #line: string;

  /** `address` starts the request line of each message to its server. */
  constructor(address: string, first: ClientMessage) {
    this.first = first;
    this.opens = streamOpenedBy(first.message);
    this.isPending = isRequest(first.message);
    this.#line = `${address} ${subjectOf(first.message)}`;
  }

  /** The request of its first exchange, or of the one that an answer would begin. */
  requestFor(answer?: ClientAnswer): Incoming {
    const { incoming, message } = this.first;
    const params = paramsOf(message);
    if (!answer) {
      const isEmpty = Object.keys(params).length === 0;
      return { ...incoming, mcp: { line: this.#line, params: isEmpty ? '' : writeJson(params) } };
    }
    const recent = [...this.answers.slice(1 - MOST_ANSWERS_MATCHED), answer];
    const answers = recent.map((one) => answerOf(one.question.message, one.message));
    const line = `${this.#line}, answer ${this.answers.length + 1} to ${subjectOf(answer.question.message)}`;
    return { ...answer.incoming, mcp: { line, params: writeJson({ answers, params }) } };
  }
}
