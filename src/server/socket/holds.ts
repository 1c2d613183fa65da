import type { Hold } from '../../answer/gates.js';
import { type Brief, briefsOf, cuesOf } from '../../cassette/cues.js';
import type { SocketRecord } from '../../cassette/exchange.js';
import type { Lane, Portion } from '../../request/lane.js';
import type { EchoedValues } from './echoes.js';
import type { ClientTimeouts } from './timeouts.js';

/** Holds the frames of a lane's recorded takes back until the client has sent what came before them. */
export class InputHolds {
  readonly #lane: Lane;
  readonly #timeouts: ClientTimeouts;
  readonly #echoes: EchoedValues;
  /** While a take waits, this lets it go on if it now may. */
  recheck?: () => void;

  constructor(lane: Lane, timeouts: ClientTimeouts, echoes: EchoedValues) {
    this.#lane = lane;
    this.#timeouts = timeouts;
    this.#echoes = echoes;
  }

  /** The holds of a take that answers a portion. `onMiss` is told what the recorded client sent and this one has not. */
  of(record: SocketRecord, body: Buffer, portion: Portion, onMiss: (sent: string) => void): Hold[] {
    const [first, ...later] = cuesOf(record);
    const briefs = briefsOf(record);
    this.#echoes.pair(briefs.slice(0, first.messages), portion.received);
    this.#echoes.serve(body);
    return (this.#echoes.wrongItem ? [first] : later).map(({ frame, messages, bytes }) => ({
      frames: frame,
      reach: () => {
        const needed = briefs.slice(first.messages, messages);
        return this.#until(() => this.#hasArrived(needed, bytes - first.bytes, record.pause ?? 0, onMiss));
      },
    }));
  }

  #until(isOpen: () => boolean): Promise<void> | undefined {
    this.#timeouts.restart();
    if (isOpen()) return undefined;
    return new Promise((resolve) => {
      this.recheck = () => {
        if (!isOpen()) return;
        this.recheck = undefined;
        resolve();
      };
    });
  }

  /** Whether the client has sent some messages and some audio. Less audio will do once it is silent; fewer messages will not. */
  #hasArrived(needed: Brief[], bytes: number, pause: number, onMiss: (sent: string) => void): boolean {
    const lane = this.#lane;
    const absent = this.#echoes.pair(needed, lane.pending);
    const { wrongItem } = this.#echoes;
    if (wrongItem) onMiss(wrongItem);
    else if (absent && this.#timeouts.isOverdue(pause))
      onMiss(`${absent.type} during the reply. It has not done so within ${this.#timeouts.grace} ms now`);
    if (wrongItem || absent) return false;
    const hasMovedOn = lane.pending.slice(needed.length).some(({ input }) => input.asks || input.endsSpeech);
    return lane.bytes >= bytes || hasMovedOn || this.#timeouts.isQuiet(pause, true);
  }
}
