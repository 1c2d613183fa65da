import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';

// Timers come from their module, here and elsewhere, so that a test which fakes the global ones still gets its replies.

/** Something that can wait. `wakeAt` is set by `schedule`, and cleared to cancel. */
export interface Sleeper {
  wakeAt?: number;
  wake(now: number): void;
  /** Is called with what `wake` threw. */
  fail(error: unknown): void;
}

/** Wakes a sleeper now. What it throws goes to its `fail`, so one broken reply stops no other. */
export function wake(sleeper: Sleeper, now: number): void {
  try {
    sleeper.wake(now);
  } catch (error) {
    sleeper.fail(error);
  }
}

const LONGEST_TIMEOUT = 2 ** 31 - 1;

/** The one timer for all of a server's streams. Each waits for an absolute deadline, so lateness never adds up. */
export class Timer {
  /** Sleepers by the millisecond in which they are due. */
  readonly #slots = new Map<number, Set<Sleeper>>();
  #timeout?: NodeJS.Timeout;
  /** The slot that the timeout is set for. It is negative while sleepers are being woken. */
  #armedFor = Number.POSITIVE_INFINITY;

  /** Wakes a sleeper at a time on the `performance.now()` clock. */
  schedule(sleeper: Sleeper, at: number): void {
    this.cancel(sleeper);
    const slot = Math.round(at);
    sleeper.wakeAt = slot;
    this.#slots.set(slot, (this.#slots.get(slot) ?? new Set<Sleeper>()).add(sleeper));
    if (slot < this.#armedFor) this.#arm(slot);
  }

  /** Forgets a sleeper. With none left, nothing keeps the process alive. */
  cancel(sleeper: Sleeper): void {
    if (sleeper.wakeAt === undefined) return;
    const sleepers = this.#slots.get(sleeper.wakeAt);
    sleepers?.delete(sleeper);
    if (sleepers?.size === 0) this.#slots.delete(sleeper.wakeAt);
    sleeper.wakeAt = undefined;
    if (this.#slots.size === 0 && this.#armedFor >= 0) this.#arm(Number.POSITIVE_INFINITY);
  }

  #arm(slot: number): void {
    clearTimeout(this.#timeout);
    this.#armedFor = slot;
    const wait = Math.max(1, Math.min(slot - performance.now(), LONGEST_TIMEOUT));
    if (Number.isFinite(slot)) this.#timeout = setTimeout(() => this.#tick(), wait);
  }

  #tick(): void {
    const now = performance.now();
    const due = [...this.#slots.keys()].filter((slot) => slot <= now + 0.5).sort((a, b) => a - b);
    this.#armedFor = Number.NEGATIVE_INFINITY;
    for (const slot of due) {
      const sleepers = this.#slots.get(slot) ?? [];
      this.#slots.delete(slot);
      for (const sleeper of sleepers) {
        sleeper.wakeAt = undefined;
        wake(sleeper, Math.max(slot + 0.5, performance.now()));
      }
    }
    let next = Number.POSITIVE_INFINITY;
    for (const slot of this.#slots.keys()) next = Math.min(next, slot);
    this.#arm(next);
  }
}
