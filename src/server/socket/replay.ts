import { FAULT_HEADER } from '../../answer/faults.js';
import type { Hold } from '../../answer/gates.js';
import { digest } from '../../base/digest.js';
import type { JsonObject } from '../../base/json.js';
import { type Amount, nameOf } from '../../cassette/cues.js';
import type { SocketRecord } from '../../cassette/exchange.js';
import type { Trace } from '../../journal/trace.js';
import { type Incoming, readCall } from '../../request/call.js';
import type { ClientMessage, ExchangeKind, Lane, Portion } from '../../request/lane.js';
import { CLOSE } from '../../transport/client-socket.js';
import { SocketOutput } from '../../transport/socket-output.js';
import type { WireEvent } from '../../wire/framing.js';
import type { SocketMessage } from '../../wire/messages.js';
import { cutBody, eventsIn } from '../../wire/take.js';
import { hasRejectedKey, isSpared, needsRecording, Responder } from '../respond.js';
import { RequestChooser } from './chooser.js';
import { EchoedValues } from './echoes.js';
import { InputHolds } from './holds.js';
import { withLaneName } from './lane-name.js';
import type { SocketSession } from './session.js';
import { ClientTimeouts } from './timeouts.js';

/** The exchange whose take is being sent. */
interface Playing {
  trace: Trace;
  output: SocketOutput;
  kind: ExchangeKind;
  /** Absent for the handshake. */
  portion?: Portion;
}

const REMEDY =
  'If that is as it should be, record the session again. Sessions that ask the same get its takes in the recorded order, so give each its own cassette or marker.';

/** The events of a take that have been sent. */
const sentEvents = ({ take, framesSent }: Trace): WireEvent[] =>
  take ? eventsIn(take.framing, cutBody(take.body, take.ends).slice(0, framesSent)).flatMap((one) => one ?? []) : [];

/** The `wire.socket` of the recording that is being played. A script, a converted reply and an error have none. */
const recordOf = ({ entry, converted, take }: Trace): SocketRecord | undefined =>
  converted || (take?.status ?? 200) >= 300 ? undefined : entry?.exchange.wire?.socket;

/** Answers one lane of a socket, one take at a time. */
export class LaneReplay {
  readonly #socket: SocketSession;
  readonly #lane: Lane;
  readonly #name: string;
  readonly #chooser: RequestChooser;
  readonly #echoes = new EchoedValues();
  readonly #timeouts: ClientTimeouts;
  readonly #holds: InputHolds;
  #playing?: Playing;
  #isAdvancing = false;
  /** Only with `--missing`: the messages since the latest reply, which the provider needs if recording begins here. */
  #sinceReply?: ClientMessage[];
  #isRecording = false;
  #acknowledged = 0;
  /** Input that differs from its recording and was acknowledged. The next reply reports it, or else the client's leaving. */
  #unreported?: Incoming;
  #hasLeft = false;

  constructor(socket: SocketSession, lane: Lane, name: string) {
    this.#socket = socket;
    this.#lane = lane;
    this.#name = name;
    this.#timeouts = new ClientTimeouts(socket.session.player.pacing.abortGrace, () =>
      socket.guard(() => this.#resume()),
    );
    this.#chooser = new RequestChooser(socket.session, lane, this.#timeouts, socket.handshake.cassette);
    this.#holds = new InputHolds(lane, this.#timeouts, this.#echoes);
    this.#sinceReply = socket.mayRecord ? [] : undefined;
  }

  /** Answers the handshake. An API that mockllm knows needs no recording for that. */
  greet(): void {
    const { session, client, handshake, protocol } = this.#socket;
    const { store, answers } = session;
    const found = answers.find(store.read(readCall(handshake)));
    const answer = 'source' in found ? found : undefined;
    const needsNoHandshake = protocol?.isStateless
      ? store.set.recordings(handshake.cassette).entries.length > 0
      : false;
    if (needsRecording(answer) && !needsNoHandshake && !(protocol && answers.scripts.any) && this.#switchToRecording())
      return;
    if (!protocol || (answer && !answer.hit?.isGuess) || hasRejectedKey(session, handshake))
      this.#play(handshake, 'aside');
    else {
      client.accept();
      const request = this.#lane.history?.request({ messages: [] }) ?? {};
      for (const message of protocol.greeting?.(request) ?? []) this.#socket.send(message);
    }
  }

  /** Notes that the lane has received a message. */
  noteInput(received: ClientMessage): void {
    this.#sinceReply?.push(received);
    this.#timeouts.noteInput();
    if (!received.input.media) this.#interruptBy(received);
    this.#resume();
  }

  /** The socket has ended. What the client asked before it left is still matched, unless it `wasCutOff`. */
  leave(wasCutOff: boolean): void {
    const playing = this.#playing;
    this.#hasLeft = true;
    this.#timeouts.stop();
    playing?.output.abandon();
    if (wasCutOff || this.#socket.hasFailed) return;
    if (playing) this.#settle(playing);
    this.#advance();
    if (this.#unreported && !this.#socket.hasFailed) this.#play(this.#unreported, 'aside');
  }

  #resume(): void {
    if (this.#playing) this.#holds.recheck?.();
    else this.#advance();
  }

  /** Answers waiting input until a take is under way or more input is needed. */
  #advance(): void {
    if (this.#isAdvancing) return;
    this.#isAdvancing = true;
    try {
      while (!this.#playing && !this.#isRecording && (this.#hasLeft || !this.#socket.client.isClosed)) {
        const next = this.#chooser.next(this.#hasLeft);
        if (!next || this.#socket.hasFailed) return;
        if (next === 'acknowledge') this.#acknowledge();
        else if (!(needsRecording(next.answer) && this.#switchToRecording())) {
          const portion = this.#take(next.amount);
          this.#play(this.#lane.requestOf(portion, next.kind), next.kind, portion);
        }
      }
    } finally {
      this.#isAdvancing = false;
    }
  }

  #take(amount: Amount): Portion {
    const portion = this.#lane.peek(amount);
    this.#lane.take(portion);
    this.#chooser.reset();
    return portion;
  }

  /** With `--missing`, passes the rest of the lane to the relay. Gives whether it has. */
  #switchToRecording(): boolean {
    if (!this.#sinceReply) return false;
    this.#isRecording = true;
    this.#timeouts.stop();
    if (!this.#hasLeft) this.#socket.record(this.#lane, this.#sinceReply);
    return true;
  }

  /** Answers a message that asks for no reply as its server would, where no recording does. */
  #acknowledge(): void {
    const { protocol, history } = this.#lane;
    const needsRecordings = !protocol?.isStateless && !this.#socket.session.answers.scripts.any;
    if (needsRecordings && this.#switchToRecording()) return;
    if (needsRecordings) this.#unreported ??= this.#chooser.changedRequest();
    const portion = this.#take({ messages: 1, bytes: 0 });
    const request = history?.request(portion.sent) ?? {};
    const id = digest(`${this.#name} ${this.#acknowledged++}`, 16);
    const messages = portion.received.flatMap(({ json }) => protocol?.acknowledge(json, request, id) ?? []);
    for (const message of messages) this.#socket.send({ ...message, ...this.#laneMember });
    this.#lane.settle(portion, 'aside', { blocks: [], events: () => messages.map((data) => ({ data })) });
  }

  get #laneMember(): JsonObject | undefined {
    const key = this.#lane.protocol?.laneKey;
    return key && this.#name ? { [key]: this.#name } : undefined;
  }

  #play(request: Incoming, kind: ExchangeKind, portion?: Portion): void {
    const { session, client } = this.#socket;
    // The header of a handshake asks for a fault in each of the model's replies.
    const headers = isSpared(request) ? { ...request.headers, [FAULT_HEADER]: undefined } : request.headers;
    const trace = this.#socket.open({ ...request, headers });
    const output = new SocketOutput(client, trace, {
      holds: () => this.#holdsOf(playing),
      adapt: (message) => this.#adapt(message),
      ended: () => this.#socket.guard(() => this.#ended(playing)),
    });
    const playing: Playing = { trace, output, kind, portion };
    this.#playing = playing;
    if (kind === 'reply' || portion?.messages) this.#unreported = undefined;
    this.#echoes.forgetReadings();
    new Responder(session, trace, output).respond(request.bytes);
    if (trace.source === 'miss' || trace.source === 'refused') this.#socket.hasFailed = true;
    else if (this.#hasLeft) this.#settle(playing);
  }

  #adapt(message: SocketMessage): SocketMessage {
    const key = this.#lane.protocol?.laneKey;
    return this.#echoes.apply(key ? withLaneName(message, key, this.#name) : message);
  }

  /** Where a recorded take waits for the input that came before its frames. */
  #holdsOf({ trace, output, portion }: Playing): Hold[] {
    const record = recordOf(trace);
    if (!record || !portion) return [];
    const holds = this.#holds.of(record, trace.take?.body ?? Buffer.alloc(0), portion, (sent) => {
      output.abandon();
      this.#socket.miss(`mockllm: when ${trace.entry?.place} was recorded, the client sent ${sent}.\n${REMEDY}`);
    });
    // A fault may have ended the take before the frames that wait.
    const { faults, take } = trace;
    return faults.length > 0 ? holds.filter(({ frames }) => frames < (take?.ends.length ?? 0)) : holds;
  }

  /** Ends a scripted reply if this message interrupts it. A recording has its own ending, and is left to play. */
  #interruptBy({ json }: ClientMessage): void {
    const playing = this.#playing;
    if (playing?.kind !== 'reply' || recordOf(playing.trace)) return;
    const ending = this.#lane.protocol?.interrupt?.(json, sentEvents(playing.trace));
    if (!ending) return;
    playing.output.abandon();
    for (const message of ending) this.#socket.send(message);
    this.#settle(playing);
  }

  #ended(playing: Playing): void {
    const { trace, output, kind } = playing;
    const { session, client, protocol } = this.#socket;
    const said = kind === 'reply' && !output.isError ? session.journal.replyOf(trace) : undefined;
    const record = recordOf(trace);
    const isAsRecorded = record !== undefined && trace.faults.length === 0;
    const endedInError = !isAsRecorded && said?.error !== undefined;
    if (output.isError) this.#socket.sendError(trace, this.#laneMember);
    else if (endedInError && protocol?.closesOnError) client.close({ code: CLOSE.failed, reason: said.error });
    else if (record?.close && !endedInError) client.close(record.close);
    // A stream that ends cleanly before its last event is, on a socket, a close.
    else if (!isAsRecorded && !endedInError && (said ? !said.terminal : trace.faults.some((one) => /\bend=/.test(one))))
      client.close({ code: CLOSE.normal });
    this.#settle(playing, output.isError || endedInError);
    this.#advance();
  }

  /** Adds an exchange that has ended to the lane's history. */
  #settle({ trace, kind, portion }: Playing, failed = false): void {
    const lane = this.#lane;
    const blocks = (lane.protocol && this.#socket.session.journal.replyOf(trace)?.blocks) || [];
    this.#playing = undefined;
    this.#timeouts.answered(kind === 'reply');
    // A client may send again the messages that met an error.
    if (!failed || !portion?.messages) lane.follows = (!failed && nameOf(trace.entry?.exchange ?? {})) || '';
    if (portion) lane.settle(portion, kind, { blocks, events: () => sentEvents(trace) }, { failed });
    if (kind === 'reply') this.#sinceReply &&= this.#sinceReply.filter((one) => lane.isWaiting(one));
  }
}
