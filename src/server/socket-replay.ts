import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import { FAULT_HEADER } from '../answer/faults.js';
import type { Hold } from '../answer/gates.js';
import { digest } from '../base/digest.js';
import type { JsonObject } from '../base/json.js';
import { type Brief, briefsOf, type Cue, cuesOf } from '../cassette/cues.js';
import type { SocketRecord } from '../cassette/exchange.js';
import type { Trace } from '../journal/trace.js';
import { type Incoming, readCall } from '../request/call.js';
import type { Kind, Lane, Portion, Received } from '../request/lane.js';
import { CLOSE } from '../transport/client-socket.js';
import { SocketOutput } from '../transport/socket-output.js';
import type { WireEvent } from '../wire/framing.js';
import type { SocketMessage } from '../wire/messages.js';
import { cutBody, eventsIn } from '../wire/take.js';
import { isSpared, needsRecording, Responder } from './respond.js';
import { Echoes, inLane, pairByType } from './socket-echoes.js';
import { Chooser, type Patience } from './socket-next.js';
import type { SocketSession } from './socket-session.js';

/** A client that is silent for this much longer than it was when recorded has sent all that it will. */
const QUIET_MS = 2000;

/** The exchange whose take is being sent. */
interface Playing {
  trace: Trace;
  output: SocketOutput;
  kind: Kind;
  /** Absent for the handshake. */
  portion?: Portion;
  /** While the take waits for the client, this looks whether it may go on. */
  recheck?(): void;
}

/** The events of a take that have been sent. */
const sentEvents = ({ take, framesSent }: Trace): WireEvent[] =>
  take ? eventsIn(take.framing, cutBody(take.body, take.ends).slice(0, framesSent)).flatMap((one) => one ?? []) : [];

/** How a take stood in its session, if it is a socket's recording and is sent as it was recorded. */
const recordOf = ({ entry, converted, take }: Trace): SocketRecord | undefined =>
  converted || (take?.status ?? 200) >= 300 ? undefined : entry?.exchange.wire?.socket;

/** Answers one lane of a socket, one take at a time. */
export class LaneReplay implements Patience {
  hasLeft = false;
  readonly #socket: SocketSession;
  readonly #lane: Lane;
  readonly #name: string;
  readonly #chooser: Chooser;
  readonly #echoes = new Echoes();
  #playing?: Playing;
  #isAdvancing = false;
  /** Where the lane may yet be recorded: all that it has received since its latest reply. */
  #since?: Received[];
  #isHandedOver = false;
  #acknowledged = 0;
  /** When the client last spoke or was spoken to, and when its audio was first found to have no answer. */
  #activeAt = 0;
  #unansweredAt?: number;
  /** Whether the client has been waited for in vain since it last spoke. */
  #hasGivenUp = false;
  #timer?: NodeJS.Timeout;

  constructor(socket: SocketSession, lane: Lane, name: string) {
    this.#socket = socket;
    this.#lane = lane;
    this.#name = name;
    this.#chooser = new Chooser(socket.session, lane, socket.handshake.cassette);
    this.#since = socket.mayRecord ? [] : undefined;
  }

  /** Answers the handshake. An API that mockllm knows needs no recording for that. */
  greet(): void {
    const { session, client, handshake, protocol } = this.#socket;
    const { store, answers } = session;
    const found = answers.find(store.read(readCall(handshake)));
    const answer = 'source' in found ? found : undefined;
    const mayGoWithout = protocol?.isStateless ? store.set.recordings(handshake.cassette).entries.length > 0 : false;
    if (needsRecording(answer) && !mayGoWithout && !(protocol && answers.scripts.any) && this.#handOver()) return;
    if (!protocol || (answer && !answer.hit?.isGuess)) this.#play(handshake, 'aside');
    else {
      client.accept();
      const request = this.#lane.history?.request({ messages: [] }) ?? {};
      for (const message of protocol.greeting?.(request) ?? []) this.#socket.send(message);
    }
  }

  /** Notes that the lane has received a message. */
  heard(received: Received): void {
    this.#since?.push(received);
    this.#activeAt = performance.now();
    this.#hasGivenUp = false;
    if (!received.input.media) this.#interruptBy(received);
    this.#resume();
  }

  /** The client has gone. What it asked before it went is still matched. */
  leave(): void {
    const playing = this.#playing;
    this.hasLeft = true;
    clearTimeout(this.#timer);
    playing?.output.abandon();
    if (this.#socket.hasFailed) return;
    if (playing) this.#settle(playing);
    this.#advance();
  }

  hasWaited(pause: number): boolean {
    this.#hasGivenUp ||= this.#isPast(this.#activeAt + QUIET_MS + pause);
    return this.#hasGivenUp;
  }

  hasSpoken(): boolean {
    const { answers, player } = this.#socket.session;
    if (this.#since && !answers.scripts.any) return true;
    this.#unansweredAt ??= performance.now();
    return performance.now() - this.#unansweredAt > player.pacing.abortGrace || this.hasWaited(0);
  }

  /** Whether a time has come. If not, the lane is looked at again by then. */
  #isPast(time: number): boolean {
    const wait = time - performance.now();
    if (wait <= 0) return true;
    // One timer serves while audio streams in: it finds the deadline moved, and is set again.
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#socket.guard(() => this.#resume());
    }, Math.min(wait, QUIET_MS) + 1);
    return false;
  }

  #resume(): void {
    if (this.#playing) this.#playing.recheck?.();
    else this.#advance();
  }

  /** Answers waiting input until a take is under way or more input is needed. */
  #advance(): void {
    if (this.#isAdvancing) return;
    this.#isAdvancing = true;
    try {
      while (!this.#playing && !this.#isHandedOver && (this.hasLeft || !this.#socket.client.isClosed)) {
        const next = this.#chooser.next(this);
        if (!next || this.#socket.hasFailed) return;
        if (next === 'acknowledge') this.#acknowledge();
        else if (!(needsRecording(next.answer) && this.#handOver())) {
          const portion = this.#take(next.amount);
          this.#play(this.#lane.requestOf(portion, next.kind), next.kind, portion);
        }
      }
    } finally {
      this.#isAdvancing = false;
    }
  }

  #take(amount: Pick<Portion, 'messages' | 'bytes'>): Portion {
    const portion = this.#lane.peek(amount);
    this.#lane.take(portion);
    this.#chooser.reset();
    this.#unansweredAt = undefined;
    return portion;
  }

  /** Has the rest of the lane recorded, if the server records. */
  #handOver(): boolean {
    if (!this.#since) return false;
    this.#isHandedOver = true;
    clearTimeout(this.#timer);
    if (!this.hasLeft) this.#socket.record(this.#lane, this.#since);
    return true;
  }

  /** Answers a message that asks for no reply as its server would, where no recording does. */
  #acknowledge(): void {
    const { protocol, history } = this.#lane;
    if (!protocol?.isStateless && !this.#socket.session.answers.scripts.any && this.#handOver()) return;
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

  #play(request: Incoming, kind: Kind, portion?: Portion): void {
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
    this.#echoes.forgetReadings();
    new Responder(session, trace, output).respond(request.bytes);
    if (trace.source === 'miss' || trace.source === 'refused') this.#socket.hasFailed = true;
    else if (this.hasLeft) this.#settle(playing);
  }

  #adapt(message: SocketMessage): SocketMessage {
    const key = this.#lane.protocol?.laneKey;
    return this.#echoes.apply(key ? inLane(message, key, this.#name) : message);
  }

  /** Where a recorded take waits for the input that came before its frames. */
  #holdsOf(playing: Playing): Hold[] {
    const record = recordOf(playing.trace);
    if (!record || !playing.portion) return [];
    const [first, ...cues] = cuesOf(record);
    const briefs = briefsOf(record);
    this.#pair(briefs.slice(0, first.messages), playing.portion.received);
    return cues.map((cue) => ({
      frames: cue.frame,
      reach: () => {
        const needed = briefs.slice(first.messages, cue.messages);
        const isReached = (): boolean => this.#isReached(playing, needed, { ...cue, bytes: cue.bytes - first.bytes });
        this.#activeAt = performance.now();
        if (isReached()) return undefined;
        return new Promise<void>((resolve) => {
          playing.recheck = () => {
            if (!isReached()) return;
            playing.recheck = undefined;
            resolve();
          };
        });
      },
    }));
  }

  /** Pairs recorded messages with live ones. Gives the first that has none. */
  #pair(briefs: Brief[], received: Received[]): Brief | undefined {
    const live = pairByType(briefs, received);
    for (const [at, one] of live.entries()) if (one) this.#echoes.pair(briefs[at] as Brief, one);
    return briefs[live.indexOf(undefined)];
  }

  /** Whether the client has sent what a frame waits for. Audio that stops short is let go; a message is not. */
  #isReached({ trace, output }: Playing, needed: Brief[], { bytes }: Cue): boolean {
    const lane = this.#lane;
    const pause = recordOf(trace)?.pause ?? 0;
    const absent = this.#pair(needed, lane.pending);
    if (!absent) {
      const hasMovedOn = lane.pending.slice(needed.length).some(({ input }) => input.asks || input.endsSpeech);
      return lane.bytes >= bytes || hasMovedOn || this.hasWaited(pause);
    }
    const { abortGrace } = this.#socket.session.player.pacing;
    if (!this.#isPast(this.#activeAt + pause + abortGrace)) return false;
    output.abandon();
    this.#socket.miss(
      `mockllm: when ${trace.entry?.place} was recorded, the client sent ${absent.type} during the reply. It has not done so within ${abortGrace} ms now. If that is as it should be, record the session again.`,
    );
    return false;
  }

  /** Ends a reply that a message interrupts, unless it is a recording, which knows how its own client did so. */
  #interruptBy({ json }: Received): void {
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
    const isErred = !isAsRecorded && said?.error !== undefined;
    if (output.isError) this.#socket.sendError(trace, this.#laneMember);
    else if (isErred && protocol?.closesOnError) client.close({ code: CLOSE.failed, reason: said.error });
    else if (record?.close && !isErred) client.close(record.close);
    // A stream that ends cleanly before its last event is, on a socket, a close.
    else if (!isAsRecorded && !isErred && (said ? !said.terminal : trace.faults.some((one) => /\bend=/.test(one))))
      client.close({ code: CLOSE.normal });
    this.#settle(playing, output.isError || isErred);
    this.#advance();
  }

  /** Moves the lane past an exchange. */
  #settle({ trace, kind, portion }: Playing, failed = false): void {
    const lane = this.#lane;
    const blocks = (lane.protocol && this.#socket.session.journal.replyOf(trace)?.blocks) || [];
    this.#playing = undefined;
    this.#activeAt = performance.now();
    const { wire, id } = trace.entry?.exchange ?? {};
    // A client may send again the messages that met an error.
    if (!failed || !portion?.messages) lane.follows = (!failed && (wire?.socket?.next ?? id)) || '';
    if (portion) lane.settle(portion, kind, { blocks, events: () => sentEvents(trace) }, { failed });
    if (kind === 'reply') this.#since &&= this.#since.filter((one) => lane.isWaiting(one));
  }
}
