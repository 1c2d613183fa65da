import type { JsonObject } from '../base/json.js';
import type { Exchange } from '../cassette/exchange.js';
import { openRecording, renderRecording } from '../cassette/recording.js';
import type { Dialect, Usage } from '../protocols/dialect.js';
import { dialectNamed } from '../protocols/index.js';
import { type ReplyReading, readReply } from '../protocols/reading.js';
import { countsIn, countsInHeaders, usageOfCounts } from '../protocols/usage.js';
import { eventIn, utf8 } from '../wire/framing.js';
import { cutBody, eventsIn, type Take } from '../wire/take.js';

/** What a take says in its first `frames` frames. Outside a dialect, every frame counts as a delta. */
export function replyIn(take: Take, dialect: Dialect | undefined, frames = take.ends.length): ReplyReading {
  const reading = dialect
    ? readReply(dialect, eventsIn(take.framing, cutBody(take.body, take.ends).slice(0, frames)))
    : { blocks: [], deltas: [...take.ends.keys()].slice(0, frames), terminal: false };
  reading.usage = usageIn(take, dialect, frames);
  return reading;
}

/** How many frames it takes to send `count` deltas; for none, those before the first. Past the last, up to the last. */
export function framesFor(take: Take, dialect: Dialect | undefined, count: number): number {
  const { deltas } = replyIn(take, dialect);
  if (count === 0) return deltas[0] ?? 0;
  return (deltas[Math.min(count, deltas.length) - 1] ?? -1) + 1;
}

/** The counts in one frame. A frame that names no tokens is not parsed. */
function countsAt({ framing, body, ends }: Take, frame: number): JsonObject {
  const text = framing.decode(body.subarray(ends[frame - 1] ?? 0, ends[frame]));
  return text && /[tT]oken|eval_count/.test(text) ? countsIn(eventIn(framing, text)?.data) : {};
}

/** A frame that `countsAt` parses has one of these, which can be searched for as bytes. */
const COUNT_WORDS = ['oken', 'eval_count'];

/** How many frames at each end of a stream may share its counts. */
const EDGE = 3;

/** The usage in a take's first `frames` frames. It comes at the start or the end, so only those frames are read. */
export function usageIn(take: Take, dialect: Dialect | undefined, frames = take.ends.length): Usage | undefined {
  if (take.unmetered || !(dialect || /json|event-?stream/.test(take.headers['content-type'] ?? ''))) return undefined;
  let unread = Math.min(frames, take.ends.length);
  // Many streams report none. One search of the bytes then spares decoding each frame.
  const last =
    take.framing.decode === utf8.decode
      ? Math.max(...COUNT_WORDS.map((word) => take.body.lastIndexOf(word)))
      : Infinity;
  while (unread > 0 && (take.ends[unread - 2] ?? 0) > last) unread--;
  const closing: JsonObject[] = [];
  while (unread > 0 && closing.length < EDGE) {
    const counts = countsAt(take, --unread);
    if (closing.length > 0 || Object.keys(counts).length > 0) closing.unshift(counts);
  }
  const opening = Array.from({ length: Math.min(EDGE, unread) }, (_, frame) => countsAt(take, frame));
  return usageOfCounts(Object.assign(countsInHeaders(take.headers), ...opening, ...closing));
}

/** The usage that an exchange in a cassette reports when it is served. */
export function usageOfExchange(exchange: Exchange): Usage | undefined {
  const { wire, raw, request, usage } = exchange;
  if (raw !== undefined) return usageOfCounts(countsIn(raw));
  if (!wire) return usage ?? undefined;
  const dialect = dialectNamed(request?.api);
  // Where the provider's total is the sum of the readable figures, they leave nothing out.
  const addsUp = wire.shapes?.some((shape) => typeof shape === 'string' && shape.includes('{{total}}'));
  if (usage && addsUp && !dialect?.cachedApart) return usage;
  const take = renderRecording(openRecording(exchange, wire));
  if (take) return usageIn(take, dialect);
  // An edit has made the frames unfit, so the readable figures are all that is sent.
  return usage?.cached && dialect?.cachedApart
    ? { ...usage, input: (usage.input ?? 0) + usage.cached }
    : (usage ?? undefined);
}
