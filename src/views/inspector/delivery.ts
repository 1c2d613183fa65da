import type { State } from '../../journal/entry.js';
import type { Dialect } from '../../protocols/dialect.js';
import { type ClaimListener, readReply } from '../../protocols/reading.js';
import { redactFrames } from '../../secrets/redact-frames.js';
import { dataText } from '../../wire/framing.js';
import { type OpenFrame, openFrame } from '../../wire/json-spans.js';
import { cutBody, type Take } from '../../wire/take.js';
import { plain } from '../../wire/text-framings.js';
import type { Delivery, TimedFrame } from './model.js';
import type { Scrubber } from './scrubber.js';
import { sayingsOf } from './transcript.js';

/** The page gets this many frames of one response. */
const MOST_FRAMES = 5000;

/** How a take was played. */
export interface Playing {
  speed: number;
  framesSent: number;
  state: State;
  /** Milliseconds from the request to the end, or to now. Absent, it ends as it was recorded. */
  elapsed?: number;
  /** When gates let it go on, by the number of frames sent before. */
  resumed?: Map<number, number>;
}

/** A take's frames without secrets, and whether it had any. */
export function cleanFrames(
  { framing, body, ends }: Pick<Take, 'framing' | 'body' | 'ends'>,
  scrub: Scrubber,
  dialect?: Dialect,
): { frames: OpenFrame[]; changed: boolean } {
  const opened = cutBody(body, ends).map((bytes) => openFrame(framing, bytes));
  const frames = redactFrames(opened, framing, scrub.redactor, dialect);
  return { frames, changed: frames.some((frame, index) => frame.text !== opened[index]?.text) };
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

const SPOKEN = ['text', 'reasoning', 'refusal', 'args'];

/** What a take delivered, frame by frame. All of it is redacted, so that a secret is found though only part was sent. */
export function deliveryOf(take: Take, dialect: Dialect | undefined, playing: Playing, scrub: Scrubber): Delivery {
  const { frames } = cleanFrames(take, scrub, dialect);
  const { framesSent: sent, state, elapsed, speed } = playing;
  const times = timesOf(take, playing);
  const timed = frames
    .slice(0, MOST_FRAMES)
    .map((frame, index): TimedFrame => ({ at: times[index], raw: rawOf(frame, scrub) }));
  const begun = new Set<number>();
  const listen: ClaimListener = (claim, holder, key, index) => {
    const frame = timed[index];
    if (!frame || !('block' in claim) || claim.role === 'echo' || !SPOKEN.includes(claim.field)) return;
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
    reply: sayingsOf(said?.blocks ?? [], scrub),
    finish: said?.finish && scrub.line(said.finish),
    error: said?.error && scrub.text(said.error),
    frames: timed,
    sent,
    total: frames.length,
    endedAt: Math.round(elapsed ?? (times.at(-1) ?? 0) + (take.recorded?.tail ?? 0) / speed),
    ending: streamed && said.error !== undefined ? 'error' : streamed && !said.terminal ? 'early' : state,
  };
}
