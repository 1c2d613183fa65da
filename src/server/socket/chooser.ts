import type { Answer } from '../../answer/answers.js';
import type { Amount } from '../../cassette/cues.js';
import { AUDIO } from '../../match/compare.js';
import { type Expected, expectedAt } from '../../match/expected.js';
import { type Incoming, readCall } from '../../request/call.js';
import type { Kind, Lane } from '../../request/lane.js';
import { driftOf } from '../respond.js';
import type { Session } from '../session.js';
import type { Patience } from './patience.js';

/** Some of a lane's waiting input as a request, and what would answer it. */
interface Request {
  amount: Amount;
  kind: Kind;
  answer?: Answer;
}

/** How the waiting input stands to what recorded sessions did at its place. */
interface Survey {
  /** The request that is nearest to its recording, and how many differences there are. Being stale is half of one. */
  nearest?: Request;
  distance: number;
  /** The request that it makes if the client now leaves, as a recorded one did. */
  last?: Request;
  /** An aside that has the types of its first messages, and not their content. */
  unmatched?: Expected;
  /** The request that has the types of a recorded aside's messages, if nothing at all answers it. */
  changed?: Request;
  /** Those that need more input. */
  ahead: Expected[];
}

/** A client may send this much more unanswered audio than it did when recorded: two seconds or more. */
const SPARE_BYTES = 96_000;

/** Decides where the next request of a replayed lane ends. It changes nothing. */
export class Chooser {
  readonly #session: Session;
  readonly #lane: Lane;
  readonly #patience: Patience;
  readonly #cassette?: string;
  /** What would answer each request that has been tried since the lane last moved on. */
  readonly #tried = new Map<string, Answer | undefined>();

  constructor(session: Session, lane: Lane, patience: Patience, cassette?: string) {
    this.#patience = patience;
    this.#session = session;
    this.#lane = lane;
    this.#cassette = cassette;
  }

  /** Forgets what has been tried, once the lane has moved on. */
  reset(): void {
    this.#tried.clear();
  }

  /** The request that some input makes, with what would answer it. */
  #request(amount: Amount, kind: Kind): Request {
    const key = `${kind} ${amount.messages} ${amount.bytes}`;
    if (!this.#tried.has(key)) {
      const { store, answers } = this.#session;
      const found = answers.find(store.read(readCall(this.#lane.requestOf(this.#lane.peek(amount), kind))));
      this.#tried.set(key, 'source' in found ? found : undefined);
    }
    return { amount, kind, answer: this.#tried.get(key) };
  }

  /**
   * The waiting input that stands where a recording's did. It is `ahead` while more must come, unless the client `isDone`
   * and has sent some audio at all. It is absent where the client has gone another way.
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

  /** Whether a request's answer was recorded after just such input, and may be sent. */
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

  #survey(isDone: boolean): Survey {
    const lane = this.#lane;
    const recordings = this.#session.store.set.recordings(this.#cassette);
    const survey: Survey = { distance: Infinity, ahead: [] };
    for (const expected of [...new Set([lane.follows, lane.place])].flatMap((place) => expectedAt(recordings, place))) {
      const amount = this.#amountFor(expected, isDone);
      if (amount === 'ahead') survey.ahead.push(expected);
      if (typeof amount !== 'object') continue;
      const request = this.#request(amount, expected.kind);
      const distance = driftOf(request.answer).length + (expected.isStale ? 0.5 : 0);
      if (!this.#isRecorded(request, expected)) {
        if (expected.kind === 'aside' && expected.messages > 0) survey.unmatched ??= expected;
        const isOwnAside = expected.kind !== 'reply' && expected.messages > 0 && expected.follows.has(lane.follows);
        if (isOwnAside && !request.answer) survey.changed ??= request;
      } else if (expected.kind === 'last') {
        if (amount.messages === lane.pending.length && lane.bytes <= expected.bytes + SPARE_BYTES)
          survey.last = request;
      } else if (distance < survey.distance) Object.assign(survey, { nearest: request, distance });
      if (survey.distance === 0) break;
    }
    return survey;
  }

  /** The request of the first waiting messages, if a recording has messages of their types here with other content. */
  changedRequest(): Incoming | undefined {
    const { changed } = this.#survey(false);
    return changed && this.#lane.requestOf(this.#lane.peek(changed.amount), changed.kind);
  }

  /** What to do with the waiting input: answer some of it as a request, acknowledge its first message, or wait. */
  next(hasLeft: boolean): Request | 'acknowledge' | undefined {
    const lane = this.#lane;
    const { pending, protocol } = lane;
    let survey = this.#survey(false);
    const { nearest, distance, last } = survey;
    if (nearest && (distance === 0 || pending.length + lane.bytes === 0)) return nearest;
    if (last && (hasLeft || pending.length > 0)) return hasLeft ? last : undefined;
    if (pending.length === 0 && (hasLeft || !lane.hasAudio)) return undefined;

    const at = pending.findIndex(({ input }) => input.asks);
    const ask = pending[at];
    const asked = ask && this.#request({ messages: at + 1, bytes: lane.bytesBefore(ask) }, 'reply');
    // A recorded session's take has the answers to the messages before the request. No other take has.
    if (asked?.answer && !asked.answer.entry?.exchange.wire?.socket) return at > 0 ? 'acknowledge' : asked;

    // Some recorded client went on from here before it was answered, and so may this one.
    const ahead = survey.ahead.filter(({ messages, bytes }) => (pending.length > 0 ? messages : bytes) > 0);
    if (!hasLeft && ahead.length > 0) {
      if (!this.#patience.isQuiet(ahead.reduce((most, { pause }) => Math.max(most, pause), 0))) return undefined;
      if (!last) survey = this.#survey(true);
    }
    const { unmatched } = survey;
    if (survey.nearest) return survey.nearest;
    if (!protocol) return this.#request({ messages: unmatched?.messages ?? 1, bytes: 0 }, 'aside');
    if (asked && (!unmatched || at < unmatched.messages)) return asked;
    if (pending.length > 0) return 'acknowledge';
    return !last && this.#isSpeech(survey) ? this.#request({ messages: 0, bytes: lane.bytes }, 'reply') : undefined;
  }

  /** Whether the waiting audio, which no recording answers, is something that the server would have replied to. */
  #isSpeech({ ahead }: Survey): boolean {
    const lane = this.#lane;
    const { recorder, answers } = this.#session;
    // A recorded client may have had its microphone open until it typed something.
    const isNoise = ahead.some(({ messages, bytes }) => messages > 0 && bytes > 0 && lane.bytes <= bytes + SPARE_BYTES);
    if (lane.bytes === 0 || isNoise || !lane.history?.detectsSpeech(lane.peek({ messages: 0, bytes: 0 }).sent))
      return false;
    return (recorder !== undefined && !answers.scripts.any) || this.#patience.hasSpoken();
  }
}
