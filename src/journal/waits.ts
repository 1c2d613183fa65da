import { clearTimeout, setTimeout } from 'node:timers';
import { isTarget } from '../answer/scripts.js';
import { MockllmError } from '../base/errors.js';
import { describeOutline } from './describe.js';
import type { JournalEntry, State } from './entry.js';
import type { Journal, JournalFilter } from './journal.js';
import type { Trace } from './trace.js';

const DEFAULT_TIMEOUT = 5000;

/** Lets a test wait for an exchange, with a time-out. */
export class Waits {
  readonly #journal: Journal;
  readonly #failWaits = new Set<(why: string) => void>();

  constructor(journal: Journal) {
    this.#journal = journal;
  }

  /** Resolves with the first exchange of a target that has reached a state, now or later. An ended one counts as `started`. */
  async waitFor(target: JournalFilter, state: State, timeout?: number): Promise<JournalEntry> {
    const isAwaited = (trace: Trace): boolean =>
      trace.source !== undefined &&
      (state === 'started' || trace.state === state) &&
      trace.id > (target.after ?? 0) &&
      isTarget(target, trace);
    let stop = (): void => undefined;
    const found = new Promise<Trace>((resolve) => {
      const known = this.#journal.traces(target).find(isAwaited);
      if (known) resolve(known);
      else stop = this.#journal.listen((trace) => isAwaited(trace) && resolve(trace));
    });
    const step = target.step === undefined ? '' : ` step ${target.step}`;
    return this.#journal.entry(
      await this.withTimeout(found, `${target.marker}${step} to have ${state}`, timeout).finally(() => stop()),
    );
  }

  /** Races a promise against a time-out whose error lists the latest exchanges. */
  readonly withTimeout = <T>(awaited: Promise<T>, what: string, timeout = DEFAULT_TIMEOUT): Promise<T> =>
    new Promise<T>((resolve, reject) => {
      const done = (): void => {
        clearTimeout(timer);
        this.#failWaits.delete(fail);
      };
      const fail = (why: string): void => {
        done();
        const lines = this.#journal
          .traces()
          .slice(-10)
          .map((trace) => `\n  ${describeOutline(trace.outline())}, ${trace.sent().deltas} deltas sent`);
        reject(
          new MockllmError(
            `${why} waiting for ${what}. ${lines.length > 0 ? `What did arrive:${lines.join('')}` : 'No request arrived.'}`,
          ),
        );
      };
      const timer = setTimeout(fail, timeout, `Timed out after ${timeout} ms`);
      this.#failWaits.add(fail);
      awaited.then(resolve, reject).finally(done);
    });

  /** Rejects the waits that are still open. */
  close(): void {
    for (const fail of this.#failWaits) fail('The server closed while');
  }
}
