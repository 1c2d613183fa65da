import type { Hold } from '../../answer/gates.js';
import { type Brief, briefsOf, cuesOf } from '../../cassette/cues.js';
import type { SocketRecord } from '../../cassette/exchange.js';
import type { Lane, Portion } from '../../request/lane.js';
import type { Echoes } from './echoes.js';
import type { Patience } from './patience.js';

/** Holds the frames of a lane's recorded takes back until the client has sent what came before them. */
export class InputHolds {
  readonly #lane: Lane;
  readonly #patience: Patience;
  readonly #echoes: Echoes;
  /** While a take waits, this lets it go on if it now may. */
  recheck?: () => void;

  constructor(lane: Lane, patience: Patience, echoes: Echoes) {
    this.#lane = lane;
    this.#patience = patience;
    this.#echoes = echoes;
  }

  /** The holds of a take that answers a portion. `onAbsent` hears of a message that was waited for in vain. */
  of(record: SocketRecord, portion: Portion, onAbsent: (message: Brief) => void): Hold[] {
    const [first, ...cues] = cuesOf(record);
    const briefs = briefsOf(record);
    this.#echoes.pair(briefs.slice(0, first.messages), portion.received);
    return cues.map(({ frame, messages, bytes }) => ({
      frames: frame,
      reach: () => {
        const needed = briefs.slice(first.messages, messages);
        return this.#until(() => this.#hasArrived(needed, bytes - first.bytes, record.pause ?? 0, onAbsent));
      },
    }));
  }

  #until(isOpen: () => boolean): Promise<void> | undefined {
    this.#patience.restart();
    if (isOpen()) return undefined;
    return new Promise((resolve) => {
      this.recheck = () => {
        if (!isOpen()) return;
        this.recheck = undefined;
        resolve();
      };
    });
  }

  /** Whether some messages and some audio are waiting. Audio that stops short is let go; a message is not. */
  #hasArrived(needed: Brief[], bytes: number, pause: number, onAbsent: (message: Brief) => void): boolean {
    const lane = this.#lane;
    const absent = this.#echoes.pair(needed, lane.pending);
    if (absent) {
      if (this.#patience.isOverdue(pause)) onAbsent(absent);
      return false;
    }
    const hasMovedOn = lane.pending.slice(needed.length).some(({ input }) => input.asks || input.endsSpeech);
    return lane.bytes >= bytes || hasMovedOn || this.#patience.isQuiet(pause, true);
  }
}
