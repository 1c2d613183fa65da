import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { Http2ServerResponse } from 'node:http2';
import { performance } from 'node:perf_hooks';
import { messageOf } from '../base/errors.js';
import { flushHeaders, sendable } from '../wire/headers.js';
import type { Take } from '../wire/take.js';
import { plain } from '../wire/text-framings.js';
import { cancel, type Sleeper, schedule, wake } from './timer.js';

/** How a response ended: sent in full, `aborted` by the client, or `dropped` by mockllm or the provider. */
export type ExchangeEnd = 'finished' | 'aborted' | 'dropped';

/** How takes are played. */
export interface Pacing {
  /** `Infinity` drops the recorded waits. */
  speed: number;
  /** Milliseconds between the last frame and a drop. A slow reader loses queued events without them. */
  dropDelay: number;
  /** Milliseconds to wait for a client to hang up again where it did when recorded. */
  abortGrace: number;
}

/** A point at which a stream waits for a test. */
export interface Hold {
  /** How many frames are sent before it. */
  frames: number;
  /** Called on arrival there. Gives a promise if the stream must wait. */
  reach(): Promise<void> | undefined;
}

/** Hears how far a take has got. */
export interface PlaybackListener {
  framesSent: number;
  begin(status: number): void;
  /** A gate has let it go on, at this time on the `performance.now()` clock. */
  resume(at: number): void;
  end(outcome: ExchangeEnd, note?: string): void;
}

const HTTP2_INTERNAL_ERROR = 2;

/** Beyond this many bytes, frames wait until the reader has taken those before them. */
const MOST_AT_ONCE = 1024 * 1024;

/** Ends a response as a lost connection would, once what was written has left. */
export function dropConnection(response: ServerResponse): void {
  const { stream } = response as unknown as Partial<Http2ServerResponse>;
  if (stream) stream.close(HTTP2_INTERNAL_ERROR);
  else response.socket?.destroySoon();
}

function headersOf(
  { headers, body, framing, stop, status }: Take,
  speed: number,
  atOnce: boolean,
  method?: string,
): OutgoingHttpHeaders {
  const sized =
    stop === 'end' && (atOnce || framing === plain) && status !== 204 && status !== 304 && method !== 'HEAD';
  const result = sendable(headers, headers['content-length'] ?? (sized ? `${body.length}` : undefined));
  if (speed === 1 || (status ?? 0) < 400) return result;
  const wait = Number(headers['retry-after-ms'] ?? Number(headers['retry-after']) * 1000);
  // Anthropic's client reads a wait of 0 as none given.
  return Number.isNaN(wait) ? result : { ...result, 'retry-after-ms': `${Math.max(1, Math.round(wait / speed))}` };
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
  readonly #response: ServerResponse;
  readonly #pacing: Pacing;
  readonly #progress: PlaybackListener;
  readonly #holds: Hold[];

  constructor(
    take: Take,
    response: ServerResponse,
    pacing: Pacing,
    progress: PlaybackListener,
    start: number,
    holds: Hold[],
  ) {
    this.#take = take;
    this.#response = response;
    this.#pacing = pacing;
    this.#progress = progress;
    this.#holds = holds;
    this.#clock = start + (take.delay ?? 0);
    this.#headersDue = this.#clock + (take.recorded?.wait ?? 0) / pacing.speed;
    response.once('close', () => this.#finish('aborted'));
  }

  wake(now: number): void {
    if (!this.#over) this.#next(now);
  }

  /** Gives up this one response, and says why in the journal. */
  fail(error: unknown): void {
    dropConnection(this.#response);
    this.#finish('dropped', `could not send the reply: ${messageOf(error)}`);
  }

  #sleep(until: number, next: (now: number) => void): undefined {
    this.#next = next;
    if (!this.#over) schedule(this, until);
  }

  #finish(outcome: ExchangeEnd, note?: string): void {
    if (this.#over) return;
    this.#over = true;
    cancel(this);
    this.#progress.end(outcome, note);
  }

  #dueAt(frame: number): number {
    const { recorded, pauses } = this.#take;
    return this.#clock + (recorded?.gaps[frame] ?? 0) / this.#pacing.speed + (pauses?.[frame] ?? 0);
  }

  #advance(now: number): undefined {
    const take = this.#take;
    const response = this.#response;
    const progress = this.#progress;
    if (take.status !== undefined && !response.headersSent) {
      if (now < this.#headersDue) return this.#sleep(this.#headersDue, this.#advance);
      response.writeHead(take.status, headersOf(take, this.#pacing.speed, false, response.req.method));
      progress.begin(take.status);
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
    const response = this.#response;
    const cut = this.#take.writeAt?.[this.#cut];
    const end = cut !== undefined && cut <= upTo ? cut : upTo;
    const room = end <= this.#written || response.write(this.#take.body.subarray(this.#written, end));
    if (end <= this.#written && !this.#flushed) flushHeaders(response, this.#take.headers);
    this.#flushed = true;
    this.#written = Math.max(end, this.#written);
    if (end === cut) this.#cut++;
    if (!room) {
      this.#next = this.#advance;
      response.once('drain', () => wake(this, performance.now()));
    } else if (end === cut) this.#sleep(now + 2, this.#advance);
    return room && end !== cut;
  }

  #stop(now: number): undefined {
    const { stop, recorded, status } = this.#take;
    const { speed, dropDelay, abortGrace } = this.#pacing;
    const due = this.#clock + (recorded?.tail ?? 0) / speed;
    const drop = (note?: string) => (): void => {
      this.#finish('dropped', note);
      dropConnection(this.#response);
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
      this.#response.end();
    }
  }
}

/** Plays a take whose request arrived at `start`, on the `performance.now()` clock. */
export function play(
  take: Take,
  response: ServerResponse,
  pacing: Pacing,
  progress: PlaybackListener,
  start: number,
  holds: Hold[] = [],
): void {
  const { status, stop, recorded, delay, pauses, writeAt } = take;
  const waits =
    (recorded && pacing.speed !== Number.POSITIVE_INFINITY) || delay || pauses || writeAt || holds.length > 0;
  if (waits || stop !== 'end' || status === undefined || take.body.length > MOST_AT_ONCE) {
    new Playback(take, response, pacing, progress, start, holds).wake(performance.now());
    return;
  }
  response.writeHead(status, headersOf(take, pacing.speed, true, response.req.method));
  progress.begin(status);
  progress.framesSent = take.ends.length;
  // The journal and its log are complete before the client can know that the response is.
  progress.end('finished');
  response.end(take.body);
}
