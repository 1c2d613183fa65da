import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';

// One timer serves every stream. Each waits for an absolute deadline, so lateness never adds up.
// Timers come from their module, here and elsewhere, so that a test which fakes the global ones still gets its replies.

/** Something that can wait. `wakeAt` is set by `schedule`, and cleared to cancel. */
export interface Sleeper {
  wakeAt?: number;
  wake(now: number): void;
  /** Hears what `wake` threw. */
  fail(error: unknown): void;
}

/** Wakes a sleeper now. What it throws is its own failure, and reaches neither the process nor other sleepers. */
export function wake(sleeper: Sleeper, now: number): void {
  try {
    sleeper.wake(now);
  } catch (error) {
    sleeper.fail(error);
  }
}

/** Sleepers by the millisecond in which they are due. */
const slots = new Map<number, Set<Sleeper>>();
const LONGEST_TIMEOUT = 2 ** 31 - 1;
let timer: NodeJS.Timeout | undefined;
let armedFor = Number.POSITIVE_INFINITY;

function arm(slot: number): void {
  clearTimeout(timer);
  armedFor = slot;
  timer = setTimeout(tick, Math.max(1, Math.min(slot - performance.now(), LONGEST_TIMEOUT)));
}

function tick(): void {
  const now = performance.now();
  const due = [...slots.keys()].filter((slot) => slot <= now + 0.5).sort((a, b) => a - b);
  armedFor = Number.NEGATIVE_INFINITY;
  for (const slot of due) {
    const sleepers = slots.get(slot) ?? [];
    slots.delete(slot);
    for (const sleeper of sleepers) {
      sleeper.wakeAt = undefined;
      wake(sleeper, Math.max(slot + 0.5, performance.now()));
    }
  }
  armedFor = Number.POSITIVE_INFINITY;
  let next = armedFor;
  for (const slot of slots.keys()) next = Math.min(next, slot);
  if (slots.size > 0) arm(next);
}

/** Wakes a sleeper at a time on the `performance.now()` clock. */
export function schedule(sleeper: Sleeper, at: number): void {
  cancel(sleeper);
  const slot = Math.round(at);
  sleeper.wakeAt = slot;
  slots.set(slot, (slots.get(slot) ?? new Set<Sleeper>()).add(sleeper));
  if (slot < armedFor) arm(slot);
}

/** Forgets a sleeper. With none left, no timer keeps the process alive. */
export function cancel(sleeper: Sleeper): void {
  if (sleeper.wakeAt === undefined) return;
  const sleepers = slots.get(sleeper.wakeAt);
  sleepers?.delete(sleeper);
  if (sleepers?.size === 0) slots.delete(sleeper.wakeAt);
  sleeper.wakeAt = undefined;
  if (slots.size > 0 || armedFor < 0) return;
  clearTimeout(timer);
  armedFor = Number.POSITIVE_INFINITY;
}
