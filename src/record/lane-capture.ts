import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import { digest } from '../base/digest.js';
import type { JsonObject } from '../base/json.js';
import { MB } from '../base/limits.js';
import { type Cue, echoedIn, writeBrief, writeCues } from '../cassette/cues.js';
import { readReply } from '../protocols/reading.js';
import type { ServerRole } from '../protocols/socket.js';
import type { Incoming } from '../request/call.js';
import { type ExchangeKind, inLetters, type Lane, type Portion } from '../request/lane.js';
import { CLOSE, type Closing } from '../transport/client-socket.js';
import type { Capture } from '../transport/relay.js';
import { frameOfMessage, type SocketMessage } from '../wire/messages.js';

/** An exchange that is in the journal, and is yet to be saved. */
export interface PendingExchange {
  /** In an unknown API, the name by which the next exchange follows it. Otherwise its take gives it one. */
  name?: string;
  save(capture: Capture): void;
}

/** An exchange whose take is still arriving. */
interface OpenTake {
  /** Absent for the handshake. */
  portion?: Portion;
  place?: string;
  opened?: PendingExchange;
  head: Pick<Capture, 'status' | 'headers' | 'headersAt'>;
  frames: Buffer[];
  events: JsonObject[];
  chunks: Capture['chunks'];
  cues: Cue[];
  pause: number;
  isReply: boolean;
  /** The replies that have begun and not ended, and whether any has ended. */
  openReplies: Set<string>;
  hasReplyEnded: boolean;
  isInterrupted?: boolean;
}

/** What a server sends this soon after a reply, such as its rate limits, stays in that reply's take. */
const LINGER_MS = 250;

/** Fewer bytes of audio than this are under a tenth of a second, which is too little to be answered. */
const SHORTEST_SPEECH = 3200;

/** A stream that no reply holds together is saved in takes of about this size. */
const LARGE_TAKE = { bytes: 8 * MB, frames: 50_000 };

/** A client's silences are noted from this length. */
const LONG_PAUSE_MS = 500;

/**
 * Cuts what passes on a lane into exchanges. A server message begins a new one if the client has sent something since
 * the last began, unless a reply is under way: that stays whole, and notes which input each of its frames came after.
 */
export class LaneCapture {
  readonly #lane: Lane;
  readonly #open: (request: Incoming) => PendingExchange;
  #current?: OpenTake;
  #lingerTimer?: NodeJS.Timeout;
  /** When either side last spoke, and the client's longest silence since the current exchange began. */
  #lastMessageAt = performance.now();
  #pause = 0;

  constructor(lane: Lane, open: (request: Incoming) => PendingExchange) {
    this.#lane = lane;
    this.#open = open;
  }

  /** Begins with the handshake, whose take is what the server says before the client has spoken. */
  greet(request: Incoming, head: OpenTake['head']): void {
    this.#begin(undefined, head).opened = this.#open(request);
  }

  /** Notes that the lane has received a message. */
  noteInput(): void {
    this.#pause = Math.max(this.#pause, this.#elapsed());
  }

  /** Adds a server's message. `event` is its JSON, in an API that mockllm knows. */
  add(message: SocketMessage, event: JsonObject): void {
    const { protocol } = this.#lane;
    const role = protocol?.role(event) ?? {};
    const opens = role.trails && this.#isJustAfterReply ? undefined : role.opens;
    const current = this.#continuedBy({ ...role, opens }) ?? this.#next();
    this.#cue(current);
    const frame = frameOfMessage(message);
    const { end = 0, at = current.head.headersAt } = current.chunks.at(-1) ?? {};
    current.frames.push(frame);
    current.chunks.push({ end: end + frame.length, at: at + this.#elapsed() });
    if (protocol) current.events.push(event);
    current.isInterrupted ||= role.interrupts;
    if (opens !== undefined) this.#markReply(current).openReplies.add(opens);
    if (role.closes !== undefined) current.hasReplyEnded = current.openReplies.delete(role.closes) || current.isReply;
    if (current.openReplies.size > 0 || !current.hasReplyEnded) return;
    if (protocol?.isStateless) this.#finish();
    else this.#lingerTimer ??= setTimeout(() => this.#finish(), LINGER_MS);
  }

  /** Saves what is left once the socket has ended: by the server's `closing`, or else because the client left. */
  end(closing?: Closing): void {
    if (closing) {
      this.#cue(this.#continuedBy({}) ?? this.#next());
      this.#finish(closing);
      return;
    }
    this.#finish('left');
    if (this.#lane.pending.length + this.#lane.bytes === 0) return;
    this.#next();
    this.#finish('left', 'last');
  }

  /** Notes what the client has sent before the next frame of a take, or before its end. */
  #cue(current: OpenTake): void {
    const { pending, bytes } = this.#lane;
    const [first, last] = [current.cues[0] as Cue, current.cues.at(-1) as Cue];
    const cue = { frame: current.frames.length, messages: first.messages + pending.length, bytes: first.bytes + bytes };
    const hasNewInput = cue.messages > last.messages || cue.bytes > last.bytes;
    if (!hasNewInput || !current.portion || pending.some(({ input }) => input.standsAlone)) return;
    current.cues.push(cue);
    current.pause = Math.max(current.pause, this.#pause);
  }

  /** The milliseconds since either side spoke, which now one has. */
  #elapsed(): number {
    const before = this.#lastMessageAt;
    this.#lastMessageAt = performance.now();
    return this.#lastMessageAt - before;
  }

  /** Whether a reply has just ended by itself, and the client has had no time to say more. */
  get #isJustAfterReply(): boolean {
    const { pending, bytes } = this.#lane;
    const { cues = [], isInterrupted } = this.#current ?? {};
    const since = bytes + (cues[0]?.bytes ?? 0) - (cues.at(-1)?.bytes ?? 0);
    return this.#lingerTimer !== undefined && !isInterrupted && pending.length === 0 && since < SHORTEST_SPEECH;
  }

  /** The current exchange, if a message with this role belongs to it. */
  #continuedBy({ greets, hears, opens }: ServerRole): OpenTake | undefined {
    const current = this.#current;
    if (!current || current.openReplies.size > 0 || (greets && !current.portion)) return current;
    const { portion, isReply, hasReplyEnded, chunks } = current;
    const { pending, bytes } = this.#lane;
    // A reply that has been asked for is about to begin, whatever else the client sends meanwhile.
    if (isReply && !hasReplyEnded && !hears && !pending.some(({ input }) => input.asks)) return current;
    const isLarge = (chunks.at(-1)?.end ?? 0) > LARGE_TAKE.bytes || chunks.length >= LARGE_TAKE.frames;
    if (pending.length > 0 || isLarge) return undefined;
    if (opens !== undefined && (hasReplyEnded || !portion)) return undefined;
    if (bytes === 0) return current;
    // Audio goes on while the server transcribes it. What it then decides must be matched with all of that audio.
    return hears || opens !== undefined || !(isReply || portion?.bytes) ? undefined : current;
  }

  /** Saves the current exchange, and begins one whose request is the waiting input. */
  #next(): OpenTake {
    this.#finish();
    const lane = this.#lane;
    const first = lane.pending.findIndex(({ input }) => input.standsAlone);
    const portion = lane.peek({ messages: first < 0 ? lane.pending.length : first + 1, bytes: lane.bytes });
    lane.take(portion);
    const current = this.#begin(portion, { status: 200, headers: {}, headersAt: 0 });
    return portion.received.some(({ input }) => input.asks) ? this.#markReply(current) : current;
  }

  #begin(portion: Portion | undefined, head: OpenTake['head']): OpenTake {
    const cues = [{ frame: 0, messages: portion?.messages ?? 0, bytes: portion?.bytes ?? 0 }];
    const empty = {
      frames: [],
      events: [],
      chunks: [],
      openReplies: new Set<string>(),
      isReply: false,
      hasReplyEnded: false,
    };
    const place = portion && (portion.messages + portion.bytes > 0 ? this.#lane.place : this.#lane.follows);
    this.#current = { ...empty, portion, place, head, cues, pause: this.#pause };
    this.#pause = 0;
    return this.#current;
  }

  #markReply(current: OpenTake): OpenTake {
    current.isReply = true;
    current.opened ??= this.#open(this.#lane.requestOf(current.portion as Portion, 'reply'));
    return current;
  }

  #finish(ending?: Closing | 'left', asideKind: ExchangeKind = 'aside'): void {
    const current = this.#current;
    const lane = this.#lane;
    clearTimeout(this.#lingerTimer);
    this.#current = undefined;
    this.#lingerTimer = undefined;
    if (!current) return;
    const { portion, place, head, frames, chunks, cues, isReply } = current;
    const kind = isReply ? 'reply' : asideKind;
    const opened = current.opened ?? this.#open(lane.requestOf(portion as Portion, kind));
    const events = current.events.map((data) => ({ data }));
    const { id, blocks = [], error } = lane.protocol ? readReply(lane.protocol.dialect, events) : {};
    const body = Buffer.concat(frames);
    const name = opened.name ?? (id === undefined ? inLetters(digest(body)) : undefined);
    const closing = ending === 'left' ? undefined : ending;
    const isCut = isReply && (current.openReplies.size > 0 || !current.hasReplyEnded);
    const isDropped = closing?.code === CLOSE.dropped;
    const stop = isCut && ending === 'left' ? 'abort' : isCut && isDropped ? 'drop' : 'end';
    const sent = [...(portion?.received ?? []), ...lane.pending].slice(0, cues.at(-1)?.messages);
    const briefs = sent.map(({ input, json }) => writeBrief({ type: input.type, values: echoedIn(json) }));
    const hasFailed = closing !== undefined && ![CLOSE.normal, CLOSE.none].includes(closing.code);
    // A reply that was asked for during another was played within that one's take, so none begins in this one.
    const isOverlapped =
      isReply && !ending && error === undefined && current.openReplies.size === 0 && !current.hasReplyEnded;
    const tail = closing || stop === 'abort' ? performance.now() - this.#lastMessageAt : 0;
    opened.save({
      ...head,
      body,
      chunks,
      stop,
      stoppedAt: (chunks.at(-1)?.at ?? head.headersAt) + tail,
      socket: {
        name,
        follows: (!lane.protocol?.isStateless && place !== lane.follows && lane.follows) || undefined,
        place,
        sent: lane.protocol && briefs.length > 0 ? briefs : undefined,
        after: portion && writeCues(cues),
        pause: current.pause >= LONG_PAUSE_MS ? Math.round(current.pause) : undefined,
        close: closing && stop !== 'drop' ? { code: closing.code, reason: closing.reason || undefined } : undefined,
        end: isReply && !isOverlapped ? undefined : hasFailed ? 'early' : 'complete',
      },
    });
    lane.follows = name ?? id ?? '';
    if (portion) lane.settle(portion, kind, { blocks, events: () => events }, { isLive: true });
  }
}
