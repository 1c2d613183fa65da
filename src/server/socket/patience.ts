import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';

/** A client that is silent for this much longer than it was when recorded has sent all that it will. */
const QUIET_MS = 2000;

/**
 * Says whether a client has been waited for long enough. After each "no" it calls `again`, no later than the answer
 * could change.
 */
export class Patience {
  /** The longer wait, in milliseconds, for what a client may have reason to put off. */
  readonly grace: number;
  readonly #again: () => void;
  /** When the present wait began, and when some audio was first found to have no answer. */
  #since = 0;
  #unansweredAt?: number;
  #hasGivenUp = false;
  /** Whether the client has said nothing since a reply ended. What it sent during that reply may be only noise. */
  #isListening = false;
  #timer?: NodeJS.Timeout;

  constructor(grace: number, again: () => void) {
    this.grace = grace;
    this.#again = again;
  }

  /** The client has spoken. */
  heard(): void {
    this.#hasGivenUp = false;
    this.#isListening = false;
    this.restart();
  }

  /** The client has been sent something, and needs time to react. */
  restart(): void {
    this.#since = performance.now();
  }

  /** Some input has been answered, and that may have been by a reply of the model's. */
  answered(byReply: boolean): void {
    this.#unansweredAt = undefined;
    this.#hasGivenUp &&= !byReply;
    this.#isListening ||= byReply;
    this.restart();
  }

  /** Whether the client has stopped sending. `pause` is the longest that it was silent here when recorded. */
  isQuiet(pause: number, isDuringTake = false): boolean {
    this.#hasGivenUp ||= this.#isPast(pause + (this.#isListening && !isDuringTake ? this.grace : QUIET_MS));
    return this.#hasGivenUp;
  }

  /** Whether a message that the client sent here when recorded will no longer come. */
  isOverdue(pause: number): boolean {
    return this.#isPast(pause + this.grace);
  }

  /** Whether audio that nothing answers is all that the user will say: it has stopped, or has gone on for long. */
  hasSpoken(): boolean {
    this.#unansweredAt ??= performance.now();
    return performance.now() - this.#unansweredAt > this.grace || this.isQuiet(0);
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #isPast(wait: number): boolean {
    const left = this.#since + wait - performance.now();
    if (left <= 0) return true;
    const wake = (): void => {
      this.#timer = undefined;
      this.#again();
    };
    // One timer serves while audio streams in: it finds that the wait has begun anew, and is set again.
    this.#timer ??= setTimeout(wake, Math.min(left, QUIET_MS) + 1);
    return false;
  }
}
