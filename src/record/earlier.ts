import { canonical } from '../base/json.js';
import type { Entry } from '../cassette/cassette.js';
import type { Exchange, RequestFacts } from '../cassette/exchange.js';
import { matchRecording, type Takes } from '../match/match.js';
import type { Query } from '../match/query.js';
import type { Recorded } from '../match/recorded.js';
import type { Library } from '../replay/library.js';

/** The recordings of an earlier run that a new one may replace. */
export interface Earlier {
  /** What replay would have served, or the several in one cassette that it could not choose between. */
  members: Takes[];
  /** Tells the new request from the others that match these. Its retries share it. */
  request: string;
  drifted: boolean;
}

function requestKey(words: string | undefined, request: RequestFacts = {}, mask: (text: string) => string): string {
  const { context: _, ...digests } = request.digests ?? {};
  return canonical([words, request.systemId, request.previous, digests, mask(canonical(request.params))]);
}

/** What `Earlier.request` is for the very request that a recording was made of. */
export function recordedKey(entry: Entry, recorded: Recorded): string {
  return requestKey(recorded.maskedKeys(entry).at(-1), entry.head.request, (text) => recorded.mask(entry, text));
}

/** The takes of each of several recordings, if they are all in one cassette. */
function takesOf(firsts: Entry[], recorded: Recorded): Takes[] {
  if (new Set(firsts.map(({ cassette }) => cassette)).size > 1) return [];
  return firsts.map((first) => {
    const isTake = (entry: Entry): boolean =>
      entry.hint.step === first.hint.step &&
      !firsts.includes(entry) &&
      recorded.identity(entry) === recorded.identity(first) &&
      entry.head.request?.digests?.context === first.head.request?.digests?.context;
    return [first, ...first.cassette.entries.filter(isTake)];
  });
}

/** What a new recording may replace: only what has its API, model and mode, and as many failed tool results. */
export function earlierFor(
  query: Query,
  { request = {} }: Exchange,
  library: Library,
  recorded: Recorded,
): Earlier | undefined {
  const match = matchRecording(query, library.shelf(query.call.cassette), recorded);
  const hit = 'takes' in match;
  const members = (hit ? [match.takes] : takesOf(match.ambiguous ?? [], recorded)).filter(
    ([{ hint, head }]) =>
      hint.wire && (['api', 'model', 'stream', 'failed'] as const).every((key) => head.request?.[key] === request[key]),
  );
  if (members.length === 0) return undefined;
  // Where replay cannot choose, per-run values may be all that tells two requests apart.
  const words = hit ? query.maskedKeys.at(-1) : query.exactKey;
  return {
    members,
    request: requestKey(words, request, (text) => query.mask(text)),
    drifted: hit && match.drift.length > 0,
  };
}
