import type { State } from '../../journal/entry.js';
import type { Dialect } from '../../protocols/dialect.js';
import { type ClaimListener, readReply } from '../../protocols/reading.js';
import { redactTake } from '../../secrets/redact-frames.js';
import { dataText } from '../../wire/framing.js';
import type { OpenFrame } from '../../wire/json-spans.js';
import type { Take } from '../../wire/take.js';
import { plain } from '../../wire/text-framings.js';
import { sayingsOfReply } from '../transcript.js';
import type { Delivery, TimedFrame } from './model.js';
import type { Scrubber } from './scrubber.js';

/** The page gets this many frames of one response. */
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

/** A frame's text. Its JSON is written anew only where a key such as `access_token` had to lose its value. */
function rawOf({ text, bytes, json, event }: OpenFrame, scrub: Scrubber): string {
  if (text === undefined) return `[${bytes.length} bytes that are not text]`;
  if (!json || !event) return scrub.text(text);
  const clean = JSON.stringify(scrub.json(event.data));
  return scrub.text(clean === dataText(event) ? text : text.slice(0, json.start) + clean + text.slice(json.end));
}

const CONTENT_FIELDS = ['text', 'reasoning', 'refusal', 'args'];

/** What a take delivered, frame by frame. Unsent frames are searched too, so a half-sent secret is still found. */
export function deliveryOf(take: Take, dialect: Dialect | undefined, playing: Playing, scrub: Scrubber): Delivery {
  const { frames } = redactTake(take, scrub.redactor, dialect);
  const { framesSent: sent, state, elapsed, speed } = playing;
  const times = timesOf(take, playing);
  const timed = frames
    .slice(0, MOST_FRAMES)
    .map((frame, index): TimedFrame => ({ at: times[index], raw: rawOf(frame, scrub) }));
  const begun = new Set<number>();
  const listen: ClaimListener = (claim, holder, key, index) => {
    const frame = timed[index];
    if (!frame || !('block' in claim) || claim.role === 'echo' || !CONTENT_FIELDS.includes(claim.field)) return;
    if (claim.role !== 'piece' && begun.has(claim.block)) return;
    begun.add(claim.block);
    const value = scrub.json(holder[key]);
    frame.adds = [...(frame.adds ?? []), [claim.block, dataText({ data: value })]];
  };
  const events = frames.slice(0, sent).map((frame) => frame.event);
  const said = dialect && readReply(dialect, events, listen);
  const streamed = state === 'finished' && said && take.framing !== plain;
  return {
    status: take.status,
    headers: scrub.headers(take.headers),
    reply: sayingsOfReply(said?.blocks ?? []).map(scrub.saying),
    finish: said?.finish && scrub.line(said.finish),
    error: said?.error && scrub.text(said.error),
    frames: timed,
    sent,
    total: frames.length,
    endedAt: Math.round(elapsed ?? (times.at(-1) ?? 0) + (take.recorded?.tail ?? 0) / speed),
    ending: streamed && said.error !== undefined ? 'error' : streamed && !said.terminal ? 'early' : state,
  };
}
