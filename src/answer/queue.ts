import { MockllmError } from '../base/errors.js';
import type { Entry } from '../cassette/entry.js';
import type { Step } from '../cassette/exchange.js';
import { formatExchange } from '../cassette/format.js';
import { checkSteps, type StepInput } from './scripts.js';

/** Turns that calls take one after another, whatever they ask. */
export interface Queue {
  /** Adds turns at the end. */
  push(...turns: StepInput[]): void;
  /** The turns not yet taken. */
  left(): Step[];
  /** The turns not yet taken, as a cassette that fills the queue when it is loaded. */
  toYaml(): string;
  /** Writes that cassette. */
  save(file: string): Promise<void>;
}

/** A turn in the queue. `serial` tells it from every other. */
export interface Turn {
  step: Step;
  serial: number;
  entry?: Entry;
}

/** The queue of a server. */
export class TurnQueue implements Queue {
  /** The turns left, in order. */
  readonly #turns = new Set<Turn>();
  #queued = 0;
  readonly #clean: (step: Step) => Step;

  /** `clean` redacts a turn before it is saved. */
  constructor(clean: (step: Step) => Step) {
    this.#clean = clean;
  }

  /** Whether anything was ever queued: only then is an empty queue an error. */
  get used(): boolean {
    return this.#queued > 0;
  }

  get taken(): number {
    return this.#queued - this.#turns.size;
  }

  /** The next turn for a request. One that names a cassette takes no other cassette's. */
  next(cassette?: string): Turn | undefined {
    for (const turn of this.#turns)
      if (cassette === undefined || (turn.entry?.cassette.name ?? cassette) === cassette) return turn;
    return undefined;
  }

  take(turn: Turn): void {
    this.#turns.delete(turn);
  }

  push(...turns: StepInput[]): void {
    for (const step of checkSteps('queue', turns)) {
      if (typeof step === 'function')
        throw new MockllmError('queue: a turn cannot be a function, since the queue can be saved; use a rule');
      this.#turns.add({ step, serial: this.#queued++ });
    }
  }

  left(): Step[] {
    return [...this.#turns].map(({ step }) => {
      const { queue: _, ...rest } = structuredClone(step) as Step & { queue?: boolean };
      return rest;
    });
  }

  toYaml(): string {
    return this.left()
      .map((step) => `---\n${formatExchange({ queue: true, ...this.#clean(step) })}`)
      .join('');
  }

  async save(file: string): Promise<void> {
    const { replaceCassette } = await import('../cassette/write.js');
    await replaceCassette(file, Buffer.from(this.toYaml()));
  }

  /** Starts again with the turns that cassettes hold. */
  reset(entries: Entry[]): void {
    this.#turns.clear();
    this.#queued = 0;
    for (const entry of entries)
      if (entry.queued) this.#turns.add({ step: entry.exchange, serial: this.#queued++, entry });
  }
}
