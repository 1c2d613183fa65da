import { canonical } from '../base/json.js';
import type { Entry } from '../cassette/cassette.js';
import type { Exchange, RequestRecord } from '../cassette/exchange.js';
import type { CassetteSet } from '../match/cassette-set.js';
import { matchRecording, type TakeList } from '../match/match.js';
import type { StoredRequests } from '../match/stored-requests.js';
import type { LiveRequest } from '../request/live-request.js';

/** The recordings of an earlier run that a new one may replace. */
export interface Earlier {
  /** What replay would have served, or the several in one cassette that it could not choose between. */
  members: TakeList[];
  /** Tells the new request from the others that match these. Its retries share it. */
  request: string;
  drifted: boolean;
}

function requestKey(words: string | undefined, request: RequestRecord = {}, mask: (text: string) => string): string {
  const { context: _, ...digests } = request.digests ?? {};
  return canonical([words, request.systemId, request.previous, digests, mask(canonical(request.params))]);
}

/** What `Earlier.request` is for the very request that a recording was made of. */
export function recordedKey(entry: Entry, stored: StoredRequests): string {
  return requestKey(stored.maskedKeys(entry).at(-1), entry.head.request, (text) => stored.mask(entry, text));
}

/** The takes of each of several recordings, if they are all in one cassette. */
function takesOf(firsts: Entry[], stored: StoredRequests): TakeList[] {
  if (new Set(firsts.map(({ cassette }) => cassette)).size > 1) return [];
  return firsts.map((first) => {
    const isTake = (entry: Entry): boolean =>
      entry.hint.step === first.hint.step &&
      !firsts.includes(entry) &&
      stored.identity(entry) === stored.identity(first) &&
      entry.head.request?.digests?.context === first.head.request?.digests?.context;
    return [first, ...first.cassette.entries.filter(isTake)];
  });
}

/** What a new recording may replace: only what has its API, model and mode, and as many failed tool results. */
export function earlierFor(
  live: LiveRequest,
  { request = {} }: Exchange,
  cassetteSet: CassetteSet,
  stored: StoredRequests,
): Earlier | undefined {
  const match = matchRecording(live, cassetteSet.recordings(live.call.cassette), stored);
  const hit = 'takes' in match;
  const members = (hit ? [match.takes] : takesOf(match.ambiguous ?? [], stored)).filter(
    ([{ hint, head }]) =>
      hint.wire && (['api', 'model', 'stream', 'failed'] as const).every((key) => head.request?.[key] === request[key]),
  );
  if (members.length === 0) return undefined;
  // Where replay cannot choose, per-run values may be all that tells two requests apart.
  const words = hit ? live.maskedKeys.at(-1) : live.exactKey;
  return {
    members,
    request: requestKey(words, request, (text) => live.mask(text)),
    drifted: hit && match.drift.length > 0,
  };
}
