import type { Entry } from '../cassette/entry.js';
import type { LiveRequest } from '../request/live-request.js';
import { Candidates } from './candidates.js';
import { compare } from './compare.js';
import { type Difference, withOutcome } from './differences.js';
import { choose, type Hit, type MatchOptions, matchRecording, type NoHit } from './match.js';
import { distanceOf, unmistakablyNearest } from './nearest.js';
import type { RecordingIndex } from './recording-index.js';

/** How a run settles differences without a provider: it takes them as meant, or as values that vary by themselves. */
export type Settling = 'accept' | 'learn';

/** Whether a reply could still be right in spite of a difference. One that quotes what is gone, or calls it, cannot. */
export const leavesReplyValid = ({ kind }: Difference): boolean =>
  kind !== 'quotes' && kind !== 'tools' && kind !== 'api';

/** What settling needs besides plain matching. */
interface SettlingOptions extends MatchOptions {
  settling: Settling;
  /** Whether no other request has used a recording. Only such a one may answer a reworded prompt or another caller. */
  isFree(entry: Entry): boolean;
}

/** Recordings this close in distance are left for the count of their differences to tell apart. */
const AS_NEAR = 0.1;

/**
 * Matches with changed results and history waived. Only the recordings that read most like the request take part: if
 * their reply quotes what is gone, that of another test with the same prompt must not answer in its place.
 */
function matchToAccept(live: LiveRequest, recordings: RecordingIndex, options: MatchOptions): Hit | NoHit {
  const plain = matchRecording(live, recordings, options);
  if (!('refused' in plain && plain.refused)) return plain;
  const hasOwnMarker = plain.refused.entry.head.marker === live.marker;
  const distances = new Map<Entry, number>();
  for (const entry of recordings.plausibleFor(live)) {
    if (hasOwnMarker && entry.head.marker !== live.marker) continue;
    const { differences } = compare(options.stored.of(entry), live, { ...options, rules: live.rules });
    const misses = withOutcome(differences, 'miss');
    if (!misses.some(({ foreign }) => foreign)) distances.set(entry, distanceOf(misses));
  }
  const least = [...distances.values()].reduce((a, b) => Math.min(a, b), Infinity);
  const isNear = (entry: Entry): boolean => (distances.get(entry) ?? Infinity) <= least + AS_NEAR;
  const waives = (difference: Difference): boolean => leavesReplyValid(difference) && !difference.foreign;
  return choose(live, recordings.candidatesFor(live), { ...options, waives }, isNear);
}

/** Matches as `--accept` or `--learn` does, once plain matching has found differences. */
export function matchToSettle(live: LiveRequest, recordings: RecordingIndex, options: SettlingOptions): Hit | NoHit {
  const learning = options.settling === 'learn';
  const match = learning
    ? matchRecording(live, recordings, { ...options, learning })
    : matchToAccept(live, recordings, options);
  if ('takes' in match || match.ambiguous) return match;
  // A recording of these very words is the request's own, so no other prompt's may stand in for it.
  if (match.refused?.comparison.differences.every(({ foreign }) => !foreign)) return match;
  const nearest = new Candidates(unmistakablyNearest(live, recordings.recordings, options.isFree));
  const reworded = choose(live, [nearest], { ...options, learning, waives: learning ? undefined : leavesReplyValid });
  if ('takes' in reworded) return { ...reworded, isGuess: true };
  return reworded.refused ? reworded : match;
}
