import { type Audio, audioIn } from '../../cassette/audio.js';
import type { State } from '../../journal/entry.js';
import { redactTake } from '../../secrets/redact-frames.js';
import { dataText } from '../../wire/framing.js';
import type { OpenFrame } from '../../wire/json-spans.js';
import type { Take } from '../../wire/take.js';
import { secondsOf } from '../audio.js';
import { withoutBytes } from '../opaque.js';
import type { Delivery, TimedFrame } from './model.js';
import { type Protocol, saidIn } from './reply.js';
import type { Scrubber } from './scrubber.js';
import { byMoment, stallsIn } from './timing.js';

/** The page gets this many frames of one response as they were sent, and what the rest say. */
const MOST_FRAMES = 5000;

/** How a take was played. */
export interface Playing {
  speed: number;
  framesSent: number;
  state: State;
  /** Milliseconds from the request to the end, or to now. Absent, it ends as it was recorded. */
  elapsed?: number;
  /** When each gate opened, keyed by how many frames had been sent before it. */
  resumed?: Map<number, number>;
}

/** When the player sent each frame, which is never after the exchange ended. */
function timesOf({ delay = 0, recorded, pauses }: Take, { speed, framesSent, elapsed, resumed }: Playing): number[] {
  let clock = delay;
  const headersAt = delay + (recorded?.wait ?? 0) / speed;
  return Array.from({ length: framesSent }, (_, frame) => {
    clock = (resumed?.get(frame) ?? clock) + (recorded?.gaps[frame] ?? 0) / speed + (pauses?.[frame] ?? 0);
    return Math.round(Math.min(Math.max(clock, headersAt), elapsed ?? Number.POSITIVE_INFINITY));
  });
}

/** A frame's text. Its JSON is written anew only where a key such as `access_token` had to lose its value, or audio its bytes. */
function rawOf({ text, bytes, json, event }: OpenFrame, hasAudio: boolean, scrub: Scrubber): string {
  if (text === undefined) return `[${bytes.length} bytes that are not text]`;
  if (!json || !event) return scrub.text(text);
  const clean = JSON.stringify(scrub.json(hasAudio ? withoutBytes(event.data) : event.data));
  return scrub.text(clean === dataText(event) ? text : text.slice(0, json.start) + clean + text.slice(json.end));
}

/** The audio in the first frames of a take. */
export function audioSent(take: Take, api: string | undefined, frames: number): Audio | undefined {
  const ends = take.ends.slice(0, frames);
  return audioIn({ ...take, ends, body: take.body.subarray(0, ends.at(-1) ?? 0) }, api);
}

/** What a take delivered, frame by frame. Unsent frames are searched too, so a half-sent secret is still found. */
export function deliveryOf(take: Take, protocol: Protocol, playing: Playing, scrub: Scrubber): Delivery {
  const { frames } = redactTake(take, scrub.redactor, protocol.dialect);
  const { framesSent: sent, state, elapsed, speed } = playing;
  const events = frames.slice(0, sent).map((frame) => frame.event);
  const { sayings, adds, failure, finish, error } = saidIn(take, protocol, events, scrub);
  const audio = audioSent(take, protocol.dialect?.api, sent);
  const times = timesOf(take, playing);
  const timed = frames.map(
    (frame, index): TimedFrame => ({
      at: times[index],
      raw: index < MOST_FRAMES ? rawOf(frame, audio !== undefined, scrub) : '',
      adds: adds.get(index),
    }),
  );
  const endedAt = Math.round(elapsed ?? (times.at(-1) ?? 0) + (take.recorded?.tail ?? 0) / speed);
  return {
    status: take.status,
    headers: scrub.headers(take.headers),
    reply: sayings,
    finish,
    error,
    frames: timed.slice(0, MOST_FRAMES),
    later: byMoment(timed.slice(MOST_FRAMES, sent)),
    sent,
    total: frames.length,
    deltas: adds.size,
    stalls: stallsIn(timed.slice(0, sent), endedAt),
    audio: audio && secondsOf(audio),
    endedAt,
    ending: (state === 'finished' && failure) || state,
  };
}
