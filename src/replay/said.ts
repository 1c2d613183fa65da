import type { Dialect, Usage } from '../dialects/dialect.js';
import { type ReplyReading, readReply } from '../dialects/reading.js';
import { cutBody, eventsIn, type Take } from '../wire/take.js';

const readings = new WeakMap<Take, ReplyReading>();
const usages = new WeakMap<Take, Usage | undefined>();

/** What a take says in its first `frames` frames. Outside a dialect, every frame counts as a delta. */
export function saidIn(take: Take, dialect: Dialect | undefined, frames = take.ends.length): ReplyReading {
  const whole = frames >= take.ends.length;
  const known = whole ? readings.get(take) : undefined;
  if (known) return known;
  const reading = dialect
    ? readReply(dialect, eventsIn(take.framing, cutBody(take.body, take.ends).slice(0, frames)))
    : { blocks: [], deltas: [...take.ends.keys()].slice(0, frames), terminal: false };
  if (take.unmetered) reading.usage = undefined;
  if (whole) readings.set(take, reading);
  return reading;
}

/** How many frames it takes to send `count` deltas; for none, those before the first. Past the last, up to the last. */
export function framesFor(take: Take, dialect: Dialect | undefined, count: number): number {
  const { deltas } = saidIn(take, dialect);
  if (count === 0) return deltas[0] ?? 0;
  return (deltas[Math.min(count, deltas.length) - 1] ?? -1) + 1;
}

/** The usage in a take's first `frames` frames. It comes at the start or the end, so only those frames are read. */
export function usageIn(take: Take, dialect: Dialect | undefined, frames: number): Usage | undefined {
  if (!dialect || take.unmetered) return undefined;
  const whole = frames >= take.ends.length;
  if (whole && usages.has(take)) return usages.get(take);
  const sent = take.ends.slice(0, frames);
  const edges = [...sent.keys()].filter((frame) => frame === 0 || frame >= sent.length - 3);
  const { usage } = readReply(
    dialect,
    eventsIn(
      take.framing,
      edges.map((frame) => take.body.subarray(sent[frame - 1] ?? 0, sent[frame])),
    ),
  );
  if (whole) usages.set(take, usage);
  return usage;
}
