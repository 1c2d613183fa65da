import { groupBy } from '../../base/lists.js';
import type { Stall, TimedFrame } from './model.js';

const MOST_STALLS = 200;

/** Frames are joined into at most this many moments, each at least as long as a screen shows one picture. */
const MOMENTS = { most: 2000, shortest: 16 };

/** The silences after the first token that last 250 ms and five times the usual gap. Of very many, the longest. */
export function stallsIn(sent: TimedFrame[], endedAt: number): Stall[] {
  const times = [...sent.map(({ at = 0 }) => at), endedAt];
  const firstDelta = sent.findIndex(({ adds }) => adds);
  const lengthOf = ({ from, to }: Stall): number => to - from;
  const gaps = times
    .map((to, before) => ({ from: times[before - 1] ?? 0, to, before }))
    .slice(Math.max(0, firstDelta) + 1)
    .sort((a, b) => lengthOf(a) - lengthOf(b));
  const usual = gaps.map(lengthOf)[(gaps.length >> 1) - 1] ?? 0;
  return gaps.filter((gap) => lengthOf(gap) >= Math.max(250, 5 * usual)).slice(-MOST_STALLS);
}

/** Any number of frames as a few that add the same text at about the same times. */
export function byMoment(frames: TimedFrame[]): TimedFrame[] {
  const length = Math.max(MOMENTS.shortest, (frames.at(-1)?.at ?? 0) / MOMENTS.most);
  return Array.from(groupBy(frames, ({ at = 0 }) => Math.floor(at / length)).values(), (moment) => {
    const pieces = groupBy(
      moment.flatMap(({ adds = [] }) => adds),
      ([saying]) => saying,
    );
    const adds = Array.from(pieces, ([saying, texts]): [number, string] => [
      saying,
      texts.map(([, text]) => text).join(''),
    ]);
    return { at: moment.at(-1)?.at, raw: '', adds: adds.length > 0 ? adds : undefined };
  });
}
