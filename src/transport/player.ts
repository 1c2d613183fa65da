import { performance } from 'node:perf_hooks';
import type { Hold } from '../answer/gates.js';
import { messageOf } from '../base/errors.js';
import type { ExchangeEnd, Trace } from '../journal/trace.js';
import type { Take } from '../wire/take.js';
import { plain } from '../wire/text-framings.js';
import type { Output } from './output.js';
import { type Sleeper, Timer, wake } from './timer.js';

/** How takes are played. */
export interface Pacing {
  /** `Infinity` drops the recorded waits. */
  speed: number;
  /** Milliseconds between the last frame and a drop. A slow reader loses queued events without them. */
  dropDelay: number;
  /** Milliseconds to wait for a client to hang up again where it did when recorded. */
  abortGrace: number;
}

/** Hears how far a take has got. */
type PlaybackListener = Pick<Trace, 'start' | 'status' | 'framesSent' | 'resume' | 'end'>;

/** Beyond this many bytes, frames wait until the reader has taken those before them. */
const MOST_AT_ONCE = 1024 * 1024;

/** Writes a take's status and headers. At another speed, the wait that an error asks for is scaled too. */
function start(
  output: Output,
  { headers, body, framing, stop }: Take,
  status: number,
  speed: number,
  atOnce: boolean,
): void {
  const isSized =
    stop === 'end' && (atOnce || framing === plain) && status !== 204 && status !== 304 && !output.headersOnly;
  const wait =
    speed === 1 || status < 400
      ? Number.NaN
      : Number(headers['retry-after-ms'] ?? Number(headers['retry-after']) * 1000);
  // Anthropic's client reads a wait of 0 as none given.
  const scaled = Number.isNaN(wait)
    ? headers
    : { ...headers, 'retry-after-ms': `${Math.max(1, Math.round(wait / speed))}` };
  output.start(status, scaled, isSized ? body.length : undefined);
}

/** Sends one take. It sleeps until a frame is due, and writes all that are due in one write. */
class Playback implements Sleeper {
  wakeAt?: number;
  /** When the last frame sent was due. */
  #clock: number;
  readonly #headersDue: number;
  #written = 0;
  #cut = 0;
  #flushed = true;
  #over = false;
  #next: (now: number) => void = this.#advance;
  readonly #take: Take;
  readonly #output: Output;
  readonly #pacing: Pacing;
  readonly #timer: Timer;
  readonly #progress: PlaybackListener;
  readonly #holds: Hold[];

  constructor(take: Take, output: Output, { pacing, timer }: Player, progress: PlaybackListener, holds: Hold[]) {
    this.#timer = timer;
    this.#take = take;
    this.#output = output;
    this.#pacing = pacing;
    this.#progress = progress;
    this.#holds = holds;
    this.#clock = progress.start + (take.delay ?? 0);
    this.#headersDue = this.#clock + (take.recorded?.wait ?? 0) / pacing.speed;
    output.once('close', () => this.#finish('aborted'));
  }

  wake(now: number): void {
    if (!this.#over) this.#next(now);
  }

  /** Gives up this one response, and says why in the journal. */
  fail(error: unknown): void {
    this.#output.drop();
    this.#finish('dropped', `could not send the reply: ${messageOf(error)}`);
  }

  #sleep(until: number, next: (now: number) => void): undefined {
    this.#next = next;
    if (!this.#over) this.#timer.schedule(this, until);
  }

  #finish(outcome: ExchangeEnd, note?: string): void {
    if (this.#over) return;
    this.#over = true;
    this.#timer.cancel(this);
    this.#progress.end(outcome, note);
  }

  #dueAt(frame: number): number {
    const { recorded, pauses } = this.#take;
    return this.#clock + (recorded?.gaps[frame] ?? 0) / this.#pacing.speed + (pauses?.[frame] ?? 0);
  }

  #advance(now: number): undefined {
    const take = this.#take;
    const output = this.#output;
    const progress = this.#progress;
    if (take.status !== undefined && !output.started) {
      if (now < this.#headersDue) return this.#sleep(this.#headersDue, this.#advance);
      start(output, take, take.status, this.#pacing.speed, false);
      progress.status = take.status;
      this.#flushed = false;
    }
    const last = take.status === undefined ? 0 : Math.min(take.ends.length, this.#holds[0]?.frames ?? take.ends.length);
    while (progress.framesSent < last && (take.ends[progress.framesSent - 1] ?? 0) - this.#written < MOST_AT_ONCE) {
      const due = this.#dueAt(progress.framesSent);
      if (due > now) break;
      this.#clock = due;
      progress.framesSent++;
    }
    if (!this.#write(take.ends[progress.framesSent - 1] ?? 0, now)) return;
    if (progress.framesSent < last) return this.#sleep(this.#dueAt(progress.framesSent), this.#advance);
    const hold = this.#holds.shift();
    if (!hold) return this.#stop(now);
    const opened = hold.reach();
    if (!opened) return this.#advance(now);
    opened
      .then(() => {
        this.#clock = performance.now();
        progress.resume(this.#clock);
        if (!this.#over) this.#advance(this.#clock);
      })
      .catch((error) => this.fail(error));
  }

  /** Writes the body up to an offset. False if the rest must wait for a slow reader or for a cut to arrive alone. */
  #write(upTo: number, now: number): boolean {
    const output = this.#output;
    const cut = this.#take.writeAt?.[this.#cut];
    const end = cut !== undefined && cut <= upTo ? cut : upTo;
    const room = end <= this.#written || output.write(this.#take.body.subarray(this.#written, end));
    if (end <= this.#written && !this.#flushed) output.flush();
    this.#flushed = true;
    this.#written = Math.max(end, this.#written);
    if (end === cut) this.#cut++;
    if (!room) {
      this.#next = this.#advance;
      output.once('drain', () => wake(this, performance.now()));
    } else if (end === cut) this.#sleep(now + 2, this.#advance);
    return room && end !== cut;
  }

  #stop(now: number): undefined {
    const { stop, recorded, status } = this.#take;
    const { speed, dropDelay, abortGrace } = this.#pacing;
    const due = this.#clock + (recorded?.tail ?? 0) / speed;
    const drop = (note?: string) => (): void => {
      this.#finish('dropped', note);
      this.#output.drop();
    };
    if (stop === 'drop') this.#sleep(Math.max(due, status === undefined ? now : now + dropDelay), drop());
    else if (stop === 'abort')
      this.#sleep(
        due + abortGrace,
        drop(`the client hung up here when this was recorded, but not within ${abortGrace} ms now`),
      );
    else if (stop === 'end' && due > now) this.#sleep(due, this.#stop);
    else if (stop === 'end') {
      this.#finish('finished');
      this.#output.end();
    }
  }
}

/** Plays takes at their pace. */
export class Player {
  readonly pacing: Pacing;
  readonly timer = new Timer();

  constructor({ speed = 1, dropDelay = 100, abortGrace = 10_000 }: Partial<Pacing>) {
    this.pacing = { speed, dropDelay, abortGrace };
  }

  play(take: Take, output: Output, progress: PlaybackListener, holds: Hold[] = []): void {
    const { status, stop, recorded, delay, pauses, writeAt } = take;
    const { speed } = this.pacing;
    const waits = (recorded && speed !== Number.POSITIVE_INFINITY) || delay || pauses || writeAt || holds.length > 0;
    if (waits || stop !== 'end' || status === undefined || take.body.length > MOST_AT_ONCE) {
      new Playback(take, output, this, progress, holds).wake(performance.now());
      return;
    }
    start(output, take, status, speed, true);
    progress.status = status;
    progress.framesSent = take.ends.length;
    // The journal and its log are complete before the client can know that the response is.
    progress.end('finished');
    output.end(take.body);
  }
}
