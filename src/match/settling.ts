import type { Entry } from '../cassette/entry.js';
import type { LiveRequest } from '../request/live-request.js';
import { Candidates } from './candidates.js';
import type { Difference } from './differences.js';
import { choose, type Hit, type MatchOptions, matchRecording, type NoHit } from './match.js';
import { unmistakablyNearest } from './nearest.js';
import type { RecordingIndex } from './recording-index.js';

/** How a run settles differences without a provider: it takes them as meant, or as values that vary by themselves. */
export type Settling = 'accept' | 'learn';

/** Whether a reply could still be right in spite of a difference. One that quotes what is gone, or calls it, cannot. */
export const leavesReplyValid = ({ kind }: Difference): boolean =>
  kind !== 'quotes' && kind !== 'tools' && kind !== 'api';

/**
 * Matches as `--accept` or `--learn` does, once plain matching has found differences. `isFree` tells the recordings that
 * no other request has used, which alone may answer a reworded prompt or another caller.
 */
export function matchToSettle(
  live: LiveRequest,
  recordings: RecordingIndex,
  options: MatchOptions & { settling: Settling; isFree(entry: Entry): boolean },
): Hit | NoHit {
  const learning = options.settling === 'learn';
  const isOwn = (difference: Difference): boolean => leavesReplyValid(difference) && !difference.foreign;
  const match = matchRecording(live, recordings, { ...options, learning, waives: learning ? undefined : isOwn });
  if ('takes' in match || match.ambiguous) return match;
  const nearest = new Candidates(unmistakablyNearest(live, recordings.recordings, options.isFree));
  const reworded = choose(live, [nearest], { ...options, learning, waives: learning ? undefined : leavesReplyValid });
  if ('takes' in reworded) return { ...reworded, isGuess: true };
  return reworded.refused ? reworded : match;
}
