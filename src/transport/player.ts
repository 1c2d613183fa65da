import { performance } from 'node:perf_hooks';
import type { Hold } from '../answer/gates.js';
import { messageOf } from '../base/errors.js';
import type { ExchangeEnd, Trace } from '../journal/trace.js';
import type { Take } from '../wire/take.js';
import { plain } from '../wire/text-framings.js';
import { hasBody, type Output } from './output.js';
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

/** What a playback reports to: when the request arrived, and how much of the reply has been sent. */
type PlaybackListener = Pick<Trace, 'start' | 'status' | 'framesSent' | 'resume' | 'end'>;

/** Beyond this many bytes, frames wait until the reader has taken those before them. */
const MOST_AT_ONCE = 1024 * 1024;

/** A take's headers. At another speed, the wait that an error asks for is scaled too. */
function pacedHeaders(speed: number, { headers, status = 200 }: Take): Take['headers'] {
  if (speed === 1 || status < 400) return headers;
  const wait = Number(headers['retry-after-ms'] ?? Number(headers['retry-after']) * 1000);
  // Anthropic's client reads a wait of 0 as none given.
  return Number.isNaN(wait) ? headers : { ...headers, 'retry-after-ms': `${Math.max(1, Math.round(wait / speed))}` };
}

/** Sends one take. It sleeps until a frame is due, and writes all that are due in one write. */
class Playback implements Sleeper {
  wakeAt?: number;
  /** When the last frame sent was due. */
  #clock: number;
  readonly #headersDue: number;
  /** How many bytes of the body have been written, and how many of the take's `writeAt` offsets have been passed. */
  #written = 0;
  #cutsMade = 0;
  #holdsPassed = 0;
  /** False while headers have been set and have not left. */
  #flushed = true;
  #over = false;
  #next: (now: number) => void = this.#advance;
  readonly #take: Take;
  readonly #output: Output;
  readonly #pacing: Pacing;
  readonly #timer: Timer;
  readonly #listener: PlaybackListener;
  readonly #holds: Hold[];

  constructor(take: Take, output: Output, { pacing, timer }: Player, listener: PlaybackListener, holds: Hold[]) {
    this.#timer = timer;
    this.#take = take;
    this.#output = output;
    this.#pacing = pacing;
    this.#listener = listener;
    this.#holds = holds;
    this.#clock = listener.start + (take.delay ?? 0);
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
    this.#listener.end(outcome, note);
  }

  #dueAt(frame: number): number {
    const { recorded, pauses } = this.#take;
    return this.#clock + (recorded?.gaps[frame] ?? 0) / this.#pacing.speed + (pauses?.[frame] ?? 0);
  }

  #advance(now: number): undefined {
    const take = this.#take;
    const output = this.#output;
    const listener = this.#listener;
    if (take.status !== undefined && !output.started) {
      if (now < this.#headersDue) return this.#sleep(this.#headersDue, this.#advance);
      const isSized = take.stop === 'end' && take.framing === plain && hasBody(output, take.status);
      output.start(take.status, pacedHeaders(this.#pacing.speed, take), isSized ? take.body.length : undefined);
      listener.status = take.status;
      this.#flushed = false;
    }
    let opened: Promise<unknown> | undefined;
    while (!opened) {
      const hold = this.#holds[this.#holdsPassed];
      if (!this.#sendDue(now, take.status === undefined ? 0 : Math.min(take.ends.length, hold?.frames ?? Infinity)))
        return;
      if (!hold) return this.#stop(now);
      this.#holdsPassed++;
      opened = hold.reach();
    }
    opened
      .then(() => {
        this.#clock = performance.now();
        listener.resume(this.#clock);
        if (!this.#over) this.#advance(this.#clock);
      })
      .catch((error) => this.fail(error));
  }

  /** Sends the frames that are due, up to a count. False if it must wait before all of those are sent. */
  #sendDue(now: number, last: number): boolean {
    const { ends } = this.#take;
    const listener = this.#listener;
    while (listener.framesSent < last && (ends[listener.framesSent - 1] ?? 0) - this.#written < MOST_AT_ONCE) {
      const due = this.#dueAt(listener.framesSent);
      if (due > now) break;
      this.#clock = due;
      listener.framesSent++;
    }
    if (!this.#write(ends[listener.framesSent - 1] ?? 0, now)) return false;
    if (listener.framesSent < last) this.#sleep(this.#dueAt(listener.framesSent), this.#advance);
    return listener.framesSent >= last;
  }

  /** Writes the body up to an offset. False if the rest must wait: for a slow reader, or so that a split write arrives split. */
  #write(upTo: number, now: number): boolean {
    const output = this.#output;
    const cut = this.#take.writeAt?.[this.#cutsMade];
    const end = cut !== undefined && cut <= upTo ? cut : upTo;
    const room = end <= this.#written || output.write(this.#take.body.subarray(this.#written, end));
    if (end <= this.#written && !this.#flushed) output.flush();
    this.#flushed = true;
    this.#written = Math.max(end, this.#written);
    if (end === cut) this.#cutsMade++;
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
    const dropAt = (time: number, note?: string): undefined =>
      this.#sleep(time, () => {
        this.#finish('dropped', note);
        this.#output.drop();
      });
    if (stop === 'drop') dropAt(Math.max(due, status === undefined ? now : now + dropDelay));
    else if (stop === 'abort')
      dropAt(due + abortGrace, `the client hung up here when this was recorded, but not within ${abortGrace} ms now`);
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

  play(take: Take, output: Output, listener: PlaybackListener, gates: Hold[] = []): void {
    const holds = output.holds ? gates.concat(output.holds()).sort((a, b) => a.frames - b.frames) : gates;
    const { status, stop, recorded, delay, pauses, writeAt } = take;
    const { speed } = this.pacing;
    const waits = (recorded && speed !== Number.POSITIVE_INFINITY) || delay || pauses || writeAt || holds.length > 0;
    if (waits || stop !== 'end' || status === undefined || take.body.length > MOST_AT_ONCE) {
      new Playback(take, output, this, listener, holds).wake(performance.now());
      return;
    }
    output.start(status, pacedHeaders(speed, take), hasBody(output, status) ? take.body.length : undefined);
    listener.status = status;
    listener.framesSent = take.ends.length;
    // The journal and its log are complete before the client can know that the response is.
    listener.end('finished');
    output.end(take.body);
  }
}
