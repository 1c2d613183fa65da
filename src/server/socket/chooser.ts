import type { Answer } from '../../answer/answers.js';
import type { Amount } from '../../cassette/cues.js';
import { AUDIO } from '../../match/compare.js';
import { type Expected, expectedAt } from '../../match/expected.js';
import { type Incoming, readCall } from '../../request/call.js';
import type { ExchangeKind, Lane } from '../../request/lane.js';
import { driftOf } from '../respond.js';
import type { Session } from '../session.js';
import type { ClientTimeouts } from './timeouts.js';

/** Some of a lane's waiting input as a request, and what would answer it. */
interface Request {
  amount: Amount;
  kind: ExchangeKind;
  answer?: Answer;
}

/** The recorded exchanges at the lane's place, sorted by how the waiting input fits them. */
interface Candidates {
  /** The request that is nearest to its recording, and its count of differences. A left-over recording adds a half. */
  nearest?: Request;
  distance: number;
  /** The request to make if the client now leaves, where a recorded client left after the same input. */
  last?: Request;
  /** A recorded aside whose messages have the same types as the waiting ones, and other content. */
  unmatched?: Expected;
  /** The request that has the types of a recorded aside's messages, if nothing at all answers it. */
  changed?: Request;
  /** The exchanges whose input has begun to arrive, and is not complete. */
  ahead: Expected[];
}

/** A client may send this much more unanswered audio than it did when recorded: two seconds or more. */
const SPARE_BYTES = 96_000;

/** Decides where the next request of a replayed lane ends. It changes nothing. */
export class RequestChooser {
  readonly #session: Session;
  readonly #lane: Lane;
  readonly #timeouts: ClientTimeouts;
  readonly #cassette?: string;
  /** What would answer each request that has been tried since the lane last moved on. */
  readonly #tried = new Map<string, Answer | undefined>();

  constructor(session: Session, lane: Lane, timeouts: ClientTimeouts, cassette?: string) {
    this.#timeouts = timeouts;
    this.#session = session;
    this.#lane = lane;
    this.#cassette = cassette;
  }

  /** Forgets what has been tried, once the lane has moved on. */
  reset(): void {
    this.#tried.clear();
  }

  /** The request that some input makes, with what would answer it. */
  #request(amount: Amount, kind: ExchangeKind): Request {
    const key = `${kind} ${amount.messages} ${amount.bytes}`;
    if (!this.#tried.has(key)) {
      const { store, answers } = this.#session;
      const found = answers.find(store.read(readCall(this.#lane.requestOf(this.#lane.peek(amount), kind))));
      this.#tried.set(key, 'source' in found ? found : undefined);
    }
    return { amount, kind, answer: this.#tried.get(key) };
  }

  /**
   * How much of the waiting input corresponds to a recorded exchange's. Gives `ahead` if more must come first, and
   * nothing if the client has sent other messages. Once the client `isDone`, less audio than was recorded will do.
   */
  #amountFor({ kind, types, messages, bytes }: Expected, isDone: boolean): Amount | 'ahead' | undefined {
    const lane = this.#lane;
    const own = lane.pending.slice(0, messages);
    if (own.some(({ input }, at) => input.type !== (types[at] ?? ''))) return undefined;
    if (own.length < messages) return 'ahead';
    if (kind === 'last') return { messages, bytes: 0 };
    const following = lane.pending[messages];
    const isCutShort = following !== undefined && lane.bytesBefore(following) < bytes;
    if (isCutShort && !(lane.hasAudio && (following.input.asks || following.input.endsSpeech))) return undefined;
    const closing = own.findLast(({ input }) => input.endsSpeech);
    const wanted = isCutShort ? lane.bytesBefore(following) : Math.max(bytes, closing ? lane.bytesBefore(closing) : 0);
    if (wanted <= lane.bytes) return { messages, bytes: wanted };
    return isDone && lane.hasAudio ? { messages, bytes: lane.bytes } : 'ahead';
  }

  /** Whether the answer that matching found is one of the expected recordings, and may be sent. */
  #isRecorded({ answer }: Request, { kind, entries, messages }: Expected): boolean {
    const { hit } = answer ?? {};
    const { protocol, pending } = this.#lane;
    if (!hit || ![hit.takes, ...hit.twins].flat().some((entry) => entries.has(entry))) return false;
    if (!protocol || kind === 'reply') return true;
    // A server echoes its settings, so changed ones are acknowledged afresh. The next reply is compared with them.
    const configures = pending.slice(0, messages).some(({ input }) => input.configures);
    const differs = driftOf(answer).some(({ part }) => part !== AUDIO);
    return !hit.isGuess && !(configures && differs && !this.#session.settler);
  }

  #candidates(isDone: boolean): Candidates {
    const lane = this.#lane;
    const recordings = this.#session.store.set.recordings(this.#cassette);
    const candidates: Candidates = { distance: Infinity, ahead: [] };
    for (const expected of [...new Set([lane.follows, lane.place])].flatMap((place) => expectedAt(recordings, place))) {
      const amount = this.#amountFor(expected, isDone);
      if (amount === 'ahead') candidates.ahead.push(expected);
      if (typeof amount !== 'object') continue;
      const request = this.#request(amount, expected.kind);
      const distance = driftOf(request.answer).length + (expected.isStale ? 0.5 : 0);
      if (!this.#isRecorded(request, expected)) {
        if (expected.kind === 'aside' && expected.messages > 0) candidates.unmatched ??= expected;
        const isOwnAside = expected.kind !== 'reply' && expected.messages > 0 && expected.follows.has(lane.follows);
        if (isOwnAside && !request.answer) candidates.changed ??= request;
      } else if (expected.kind === 'last') {
        if (amount.messages === lane.pending.length && lane.bytes <= expected.bytes + SPARE_BYTES)
          candidates.last = request;
      } else if (distance < candidates.distance) Object.assign(candidates, { nearest: request, distance });
      if (candidates.distance === 0) break;
    }
    return candidates;
  }

  /** The request of the first waiting messages, if a recording has messages of their types here with other content. */
  changedRequest(): Incoming | undefined {
    const { changed } = this.#candidates(false);
    return changed && this.#lane.requestOf(this.#lane.peek(changed.amount), changed.kind);
  }

  /** What to do with the waiting input: answer some of it as a request, acknowledge its first message, or wait. */
  next(hasLeft: boolean): Request | 'acknowledge' | undefined {
    const lane = this.#lane;
    const { pending, protocol } = lane;
    let candidates = this.#candidates(false);
    const { nearest, distance, last } = candidates;
    if (nearest && (distance === 0 || pending.length + lane.bytes === 0)) return nearest;
    if (last && (hasLeft || pending.length > 0)) return hasLeft ? last : undefined;
    if (pending.length === 0 && (hasLeft || !lane.hasAudio)) return undefined;

    const at = pending.findIndex(({ input }) => input.asks);
    const ask = pending[at];
    const asked = ask && this.#request({ messages: at + 1, bytes: lane.bytesBefore(ask) }, 'reply');
    // A script or an HTTP recording holds only the reply, so the messages before the request are acknowledged first.
    if (asked?.answer && !asked.answer.entry?.exchange.wire?.socket) return at > 0 ? 'acknowledge' : asked;

    // A recorded client sent more before it was answered, so wait to see whether this one does.
    const ahead = candidates.ahead.filter(({ messages, bytes }) => (pending.length > 0 ? messages : bytes) > 0);
    if (!hasLeft && ahead.length > 0) {
      if (!this.#timeouts.isQuiet(ahead.reduce((most, { pause }) => Math.max(most, pause), 0))) return undefined;
      if (!last) candidates = this.#candidates(true);
    }
    const { unmatched } = candidates;
    if (candidates.nearest) return candidates.nearest;
    if (!protocol) return this.#request({ messages: unmatched?.messages ?? 1, bytes: 0 }, 'aside');
    if (asked && (!unmatched || at < unmatched.messages)) return asked;
    if (pending.length > 0) return 'acknowledge';
    return !last && this.#isSpeech(candidates) ? this.#request({ messages: 0, bytes: lane.bytes }, 'reply') : undefined;
  }

  /** Whether the waiting audio, which no recording answers, is something that the server would have replied to. */
  #isSpeech({ ahead }: Candidates): boolean {
    const lane = this.#lane;
    const { recorder, answers } = this.#session;
    // A recorded client may have had its microphone open until it typed something.
    const isNoise = ahead.some(({ messages, bytes }) => messages > 0 && bytes > 0 && lane.bytes <= bytes + SPARE_BYTES);
    if (lane.bytes === 0 || isNoise || !lane.history?.detectsSpeech(lane.peek({ messages: 0, bytes: 0 }).sent))
      return false;
    return (recorder !== undefined && !answers.scripts.any) || this.#timeouts.isSpeechOver();
  }
}
