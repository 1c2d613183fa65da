import { groupBy, pushTo } from '../../base/lists.js';
import type { State } from '../../journal/entry.js';
import type { Dialect } from '../../protocols/dialect.js';
import { itemsOfReply } from '../../protocols/items.js';
import { type ClaimListener, type ReplyReading, readReply } from '../../protocols/reading.js';
import { redactTake } from '../../secrets/redact-frames.js';
import { dataText, type WireEvent } from '../../wire/framing.js';
import type { OpenFrame } from '../../wire/json-spans.js';
import type { Take } from '../../wire/take.js';
import { plain } from '../../wire/text-framings.js';
import { type Saying, sayingOfItem, sayingsOfReply } from '../transcript.js';
import type { Delivery, StreamFailure, TimedFrame } from './model.js';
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

/** A frame's text. Its JSON is written anew only where a key such as `access_token` had to lose its value. */
function rawOf({ text, bytes, json, event }: OpenFrame, scrub: Scrubber): string {
  if (text === undefined) return `[${bytes.length} bytes that are not text]`;
  if (!json || !event) return scrub.text(text);
  const clean = JSON.stringify(scrub.json(event.data));
  return scrub.text(clean === dataText(event) ? text : text.slice(0, json.start) + clean + text.slice(json.end));
}

const CONTENT_FIELDS = ['text', 'reasoning', 'refusal', 'args'];

/** How a response that was sent in full failed, if it did and its status does not say so. */
export function failureOf({ status = 0, framing }: Take, said: ReplyReading | undefined): StreamFailure | undefined {
  if (!said || status >= 300) return undefined;
  if (said.error !== undefined) return 'error';
  return framing === plain || said.terminal ? undefined : 'early';
}

/** The blocks of a whole reply, with the work of the provider's own tools in its place among them. */
function withItems(blocks: Saying[], { framing }: Take, dialect: Dialect, events: WireEvent[]): Saying[] {
  const body = framing === plain ? events[0]?.data : dialect.assemble(events);
  const items = groupBy(itemsOfReply(dialect, body), ({ after }) => Math.min(after, blocks.length));
  const before = (block: number): Saying[] => items.get(block)?.map(sayingOfItem) ?? [];
  return [...blocks.flatMap((saying, block) => [...before(block), saying]), ...before(blocks.length)];
}

/** What a take delivered, frame by frame. Unsent frames are searched too, so a half-sent secret is still found. */
export function deliveryOf(take: Take, dialect: Dialect | undefined, playing: Playing, scrub: Scrubber): Delivery {
  const { frames } = redactTake(take, scrub.redactor, dialect);
  const { framesSent: sent, state, elapsed, speed } = playing;
  const added = new Map<number, [block: number, text: string][]>();
  const begun = new Set<number>();
  const listen: ClaimListener = (claim, holder, key, frame) => {
    if (!('block' in claim) || claim.role === 'echo' || !CONTENT_FIELDS.includes(claim.field)) return;
    if (claim.role !== 'piece' && begun.has(claim.block)) return;
    begun.add(claim.block);
    pushTo(added, frame, [claim.block, dataText({ data: scrub.json(holder[key]) })]);
  };
  const events = frames.slice(0, sent).map((frame) => frame.event);
  const said = dialect && readReply(dialect, events, listen);
  const failure = state === 'finished' ? failureOf(take, said) : undefined;
  const blocks = sayingsOfReply(said?.blocks ?? []);
  const isWhole = dialect && !failure && (take.framing === plain || said?.terminal);
  const reply = isWhole
    ? withItems(
        blocks,
        take,
        dialect,
        events.flatMap((event) => event ?? []),
      )
    : blocks;
  const places = new Map(reply.map((saying, place) => [saying, place]));

  const times = timesOf(take, playing);
  const timed = frames.map(
    (frame, index): TimedFrame => ({
      at: times[index],
      raw: index < MOST_FRAMES ? rawOf(frame, scrub) : '',
      adds: added.get(index)?.map(([block, text]) => [places.get(blocks[block] as Saying) ?? block, text]),
    }),
  );
  const endedAt = Math.round(elapsed ?? (times.at(-1) ?? 0) + (take.recorded?.tail ?? 0) / speed);
  return {
    status: take.status,
    headers: scrub.headers(take.headers),
    reply: reply.map(scrub.saying),
    finish: said?.finish && scrub.line(said.finish),
    error: said?.error && scrub.text(said.error),
    frames: timed.slice(0, MOST_FRAMES),
    later: byMoment(timed.slice(MOST_FRAMES, sent)),
    sent,
    total: frames.length,
    deltas: added.size,
    stalls: stallsIn(timed.slice(0, sent), endedAt),
    endedAt,
    ending: failure ?? state,
  };
}
