import type { Trace } from '../../journal/trace.js';
import { MCP } from '../../protocols/mcp/detect.js';
import {
  errorMessage,
  isRequest,
  isResponse,
  METHOD_NOT_FOUND,
  resultMessage,
  SESSION_HEADER,
} from '../../protocols/mcp/messages.js';
import type { Capturer } from '../../record/recorder.js';
import { type Incoming, readCall } from '../../request/call.js';
import { bodyTake, streamTake, type Take } from '../../wire/take.js';
import { sse } from '../../wire/text-framings.js';
import { Responder } from '../respond.js';
import type { Session } from '../session.js';
import type { Connection } from './connection.js';
import { ConnectionRecorder } from './connection-recorder.js';
import { paramsInSessionId } from './session-ids.js';
import { TakeOutput } from './take-output.js';
import type { ClientAnswer, Thread } from './thread.js';
import { Upstream } from './upstream.js';

/** Takes a thread through its exchanges. A responder answers or records each, as it does any request. */
export class Exchanges {
  readonly #session: Session;
  readonly #connection: Connection;
  readonly #thread: Thread;

  constructor(session: Session, connection: Connection, thread: Thread) {
    this.#session = session;
    this.#connection = connection;
    this.#thread = thread;
  }

  /** Begins the first exchange, or the one that follows an answer. */
  begin(answer?: ClientAnswer): void {
    const [connection, thread] = [this.#connection, this.#thread];
    const { journal, settings, recorder } = this.#session;
    const request = thread.requestFor(answer);
    const trace = journal.open(request);
    const output = new TakeOutput({
      connection,
      thread,
      trace,
      mayRecord: recorder !== undefined,
      done: () => {
        thread.stopPlaying = undefined;
        this.#next();
      },
    });
    const capturer: Capturer = (forward) => {
      thread.stopPlaying = undefined;
      connection.recorder ??= new ConnectionRecorder(connection, new Upstream(forward, thread.first.envelope));
      connection.recorder.upstream.forward = forward;
      return connection.recorder.record(thread, this.#untilSaved(trace), answer);
    };
    // Once the real server has sent a request, the client's answer must go to it, even if a recording matches.
    const session = thread.isForwarded
      ? { ...this.#session, settings: { ...settings, missing: false } }
      : this.#session;
    const responder = new Responder(session, trace, output, capturer);
    if (answer) thread.answers.push(answer);
    thread.stopPlaying = () => output.close();
    const usual = this.#mayUseDefault() ? this.#defaultReply(request, answer) : undefined;
    if (usual && !this.#isRecorded(request)) responder.send('built-in', usual);
    else responder.respond(request.bytes);
    if (thread.first.message.method === 'initialize') connection.isReplayed = !thread.isForwarded;
    // `mockllm mcp` sends its next message once this one's response has begun.
    if (thread.first.client.isStdio && !thread.isForwarded) thread.first.client.open();
  }

  /** Takes the client's answer to one of the thread's requests. */
  answer(answer: ClientAnswer): void {
    const thread = this.#thread;
    if (thread.isForwarded) {
      this.begin(answer);
      return;
    }
    if (!thread.isCancelled) thread.waiting.push(answer);
    this.#next();
    answer.client.end();
  }

  /**
   * Goes on once a take has been played. Answers to several requests are taken in the order in which they were recorded,
   * so one that has no recording yet waits for the others.
   */
  #next(): void {
    const thread = this.#thread;
    const { waiting, questions, opens, first } = thread;
    if (thread.stopPlaying || (thread.isForwarded && waiting.length === 0)) return;
    const hasChoice = waiting.length + questions.size > 1;
    const recorded = hasChoice ? waiting.findIndex((one) => this.#isRecorded(thread.requestFor(one))) : -1;
    const [answer] = recorded >= 0 || questions.size === 0 ? waiting.splice(Math.max(0, recorded), 1) : [];
    if (answer) {
      this.begin(answer);
      if (thread.isForwarded) for (const other of waiting.splice(0)) this.begin(other);
      return;
    }
    const isListening = first.client.takesFrames && (opens === 'GET' || (opens !== undefined && thread.isPending));
    const isAsking = questions.size > 0 && (thread.isPending || first.client.isStdio);
    if (!isListening && !isAsking) first.client.end();
    this.#connection.release(thread);
  }

  /** Whether a message may get a default reply. While recording, that is only where no real server knows the client. */
  #mayUseDefault(): boolean {
    const { recorder, settings } = this.#session;
    const { isReplayed, recorder: forwarding } = this.#connection;
    const hasReplayedSession = paramsInSessionId(this.#thread.first.incoming.headers[SESSION_HEADER]) !== undefined;
    return !recorder || (settings.missing === true && !forwarding && (isReplayed || hasReplayedSession));
  }

  /** The reply to a message that needs no recording, since whether a client sends it depends on timing or on its SDK. */
  #defaultReply({ mcp }: Incoming, answer?: ClientAnswer): Take | undefined {
    const { first, isPending } = this.#thread;
    const { message } = first;
    const line = mcp?.line ?? '';
    // The recorded client may have gone before it could answer a request that nothing waited for.
    if (answer) return isPending || this.#hasLine(line) ? undefined : bodyTake(202, '');
    if (message.method === 'GET') return streamTake(sse, []);
    if (message.method === 'ping') return bodyTake(200, resultMessage(message.id, {}));
    // A client that probes for the stateless protocol then falls back to the recorded one.
    if (message.method === 'server/discover' && this.#hasLine(`${MCP} ${line.split(' ')[1]} initialize`))
      return bodyTake(200, errorMessage(message.id, 'Method not found', METHOD_NOT_FOUND));
    return isRequest(message) || isResponse(message)
      ? undefined
      : bodyTake(message.method === 'DELETE' ? 200 : 202, '');
  }

  #hasLine(line: string): boolean {
    const { recordings } = this.#session.store.set.recordings(this.#thread.first.incoming.cassette);
    return recordings.some(({ head }) => head.http === line);
  }

  #isRecorded(request: Incoming): boolean {
    const { store } = this.#session;
    return 'takes' in store.match(store.read(readCall(request)));
  }

  /** Settles once a recorded exchange has ended. A session that closes does not wait for the client's next message. */
  #untilSaved(trace: Trace): Promise<void> {
    const { journal, sockets } = this.#session;
    const leave = (): void => this.#connection.recorder?.leave(this.#thread);
    sockets.add(leave);
    return new Promise((resolve) => {
      const stop = journal.listen(() => {
        if (trace.state === 'started') return;
        stop();
        sockets.delete(leave);
        resolve();
      });
    });
  }
}
