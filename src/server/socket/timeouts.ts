import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';

/** A client that is silent for this much longer than it was when recorded has sent all that it will. */
const QUIET_MS = 2000;

/**
 * Says whether a client has been waited for long enough. After each "no" it calls `recheck`, no later than the answer
 * could change.
 */
export class ClientTimeouts {
  /** `--abort-grace`: the milliseconds to wait for something that a client may delay, such as an interruption. */
  readonly grace: number;
  readonly #recheck: () => void;
  /** When the present wait began, and when some audio was first found to have no answer. */
  #waitingSince = 0;
  #unansweredAt?: number;
  #isQuiet = false;
  /** Whether the client has said nothing since a reply ended. What it sent during that reply may be only noise. */
  #isSilentSinceReply = false;
  #timer?: NodeJS.Timeout;

  constructor(grace: number, recheck: () => void) {
    this.grace = grace;
    this.#recheck = recheck;
  }

  /** A message has come from the client. */
  noteInput(): void {
    this.#isQuiet = false;
    this.#isSilentSinceReply = false;
    this.restart();
  }

  /** The client has been sent something, and needs time to react. */
  restart(): void {
    this.#waitingSince = performance.now();
  }

  /** An exchange has ended: a reply of the model's, or an aside. */
  answered(byReply: boolean): void {
    this.#unansweredAt = undefined;
    this.#isQuiet &&= !byReply;
    this.#isSilentSinceReply ||= byReply;
    this.restart();
  }

  /** Whether the client has stopped sending. `pause` is the longest that it was silent here when recorded. */
  isQuiet(pause: number, isDuringTake = false): boolean {
    this.#isQuiet ||= this.#isPast(pause + (this.#isSilentSinceReply && !isDuringTake ? this.grace : QUIET_MS));
    return this.#isQuiet;
  }

  /** Whether a message that the client sent here when recorded will no longer come. */
  isOverdue(pause: number): boolean {
    return this.#isPast(pause + this.grace);
  }

  /** Whether audio that nothing answers is all that the user will say: it has stopped, or has gone on for long. */
  isSpeechOver(): boolean {
    this.#unansweredAt ??= performance.now();
    return performance.now() - this.#unansweredAt > this.grace || this.isQuiet(0);
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #isPast(wait: number): boolean {
    const left = this.#waitingSince + wait - performance.now();
    if (left <= 0) return true;
    const wake = (): void => {
      this.#timer = undefined;
      this.#recheck();
    };
    // One timer serves while audio streams in: it finds that the wait has begun anew, and is set again.
    this.#timer ??= setTimeout(wake, Math.min(left, QUIET_MS) + 1);
    return false;
  }
}
