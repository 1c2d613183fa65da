import { EventEmitter, once } from 'node:events';
import * as v from 'valibot';
import { numeric, only, validate } from '../base/validate.js';
import type { Dialect } from '../protocols/dialect.js';
import type { Take } from '../wire/take.js';
import { plain } from '../wire/text-framings.js';
import { framesFor, replyIn } from './reply-in.js';
import { isTarget, type Target } from './scripts.js';

/** A point at which a stream waits for a test. */
export interface Hold {
  /** How many frames are sent before it. */
  frames: number;
  /** Called on arrival there. Gives a promise if the stream must wait. */
  reach(): Promise<unknown> | undefined;
}

/** Where a gate stands. */
export interface GateOptions extends Omit<Target, 'marker'> {
  /** How many deltas are sent before it. A plain reply waits before its body. Default: 1. */
  after?: number;
}

const optionsSchema = only({
  after: v.optional(numeric(0)),
  turn: v.optional(numeric(1)),
  step: v.optional(numeric(0)),
  cassette: v.optional(v.string()),
});

/** Holds streams until it is opened. */
export interface Gate {
  /** Resolves once a stream is waiting at the gate. After `timeout` ms it rejects, saying what did arrive. */
  reached(options?: { timeout?: number }): Promise<void>;
  /** Lets the waiting streams go on, and later ones through. */
  open(): void;
}

/** Races a promise against a time-out whose error says what did arrive. */
export type WithTimeout = <T>(awaited: Promise<T>, what: string, timeout?: number) => Promise<T>;

interface Closed {
  target: Target;
  after: number;
  reach: Hold['reach'];
  open(): void;
}

/** The gates that are closed. */
export class Gates {
  readonly #closed = new Set<Closed>();
  readonly #withTimeout: WithTimeout;

  constructor(withTimeout: WithTimeout) {
    this.#withTimeout = withTimeout;
  }

  add(marker: string, options: GateOptions = {}): Gate {
    const { after = 1, ...where } = validate(optionsSchema, options);
    const events = new EventEmitter();
    const reached = once(events, 'reached').then(() => undefined);
    const opened = once(events, 'opened');
    const gate: Closed = {
      target: { ...where, marker },
      after,
      reach: () => {
        events.emit('reached');
        return this.#closed.has(gate) ? opened : undefined;
      },
      open: () => {
        this.#closed.delete(gate);
        events.emit('opened');
      },
    };
    this.#closed.add(gate);
    return {
      reached: ({ timeout } = {}) =>
        this.#withTimeout(reached, `a stream of ${marker} to reach the gate after delta ${after}`, timeout),
      open: gate.open,
    };
  }

  /** Where a take must wait, in order. A stream with fewer deltas than a gate counts passes it by. */
  holdsFor(request: Target, take: Take, dialect?: Dialect): Hold[] | undefined {
    if (this.#closed.size === 0) return undefined;
    const holds = [...this.#closed].flatMap(({ target, after, reach }): Hold[] => {
      if (!isTarget(target, request) || (take.status ?? 400) >= 400) return [];
      if (take.framing === plain) return [{ frames: 0, reach }];
      return after > replyIn(take, dialect).deltas.length ? [] : [{ frames: framesFor(take, dialect, after), reach }];
    });
    return holds.sort((a, b) => a.frames - b.frames);
  }

  openAll(): void {
    for (const gate of this.#closed) gate.open();
  }
}
