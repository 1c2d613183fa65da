import type { Entry } from '../cassette/entry.js';
import type { Mark } from '../cassette/exchange.js';
import { groupTakes, type TakeList } from '../match/candidates.js';
import type { CassetteStore } from '../match/cassette-store.js';
import { compare } from '../match/compare.js';
import type { Difference } from '../match/differences.js';
import type { StoredRequest } from '../match/stored-request.js';
import { OPENAI_ORIGIN } from '../protocols/hosts.js';
import type { LiveRequest } from '../request/live-request.js';
import { maskedDigestOf } from '../request/masked-digest.js';
import { countFailed, latestResults } from '../request/messages.js';
import { type ModelInput, textsOf, withoutContext } from '../request/model-input.js';

/** The takes of a request that an earlier run recorded, and that request's key. */
export interface Recorded {
  takes: TakeList;
  request: string;
}

/** What an earlier run recorded at the same place in a conversation as a new request. The nearest come first. */
export interface Earlier {
  /** The new request's key. Its retries share it, as does a recording of it. */
  request: string;
  /** Whether the one recording that replay would have chosen is of another request. */
  drifted: boolean;
  /** The new recording may replace one of these. */
  replaceable: Recorded[];
  /** These may be another test's, so they stay. */
  similar: Recorded[];
}

/** What the run knows besides the cassettes. */
interface Circumstances {
  /** Only what replay lacks is being recorded. */
  missing?: boolean;
  /** Whether a recording continues a step that has been replaced, and the new request continues its replacement. */
  isSuperseded(entry: Entry): boolean;
}

/** Some takes, and how the new request differs from theirs. */
interface Rival {
  takes: TakeList;
  recorded: StoredRequest;
  differences: Difference[];
}

/** A key that leaves out a request's per-run values and injected context, so that its retries share it. */
function requestKeyOf(input: ModelInput): string {
  const { tools, previous = '', run } = input;
  return maskedDigestOf([...textsOf(withoutContext(input), true), ...tools, previous], run);
}

/** Per-run values and injected context do not make another request of it, nor does reasoning, which every reply changes. */
const matters = ({ kind }: Difference): boolean => kind !== 'unnoticed' && kind !== 'values' && kind !== 'reasoning';

const isSame = ({ differences }: Rival): boolean => differences.length === 0;

const differsOnlyInHistory = ({ differences }: Rival): boolean =>
  differences.length > 0 && differences.every(({ kind }) => kind === 'history');

/** Rivals that differ only in what the model said before are one request of the app's, so they are replaced together. */
function withHistoriesJoined(rivals: Rival[]): Rival[] {
  const [first, ...others] = rivals.filter(differsOnlyInHistory);
  if (!first) return rivals;
  const takes: TakeList = [...first.takes, ...others.flatMap((other) => other.takes)];
  takes.sort((a, b) => a.bytes.byteOffset - b.bytes.byteOffset);
  return [{ ...first, takes }, ...rivals.filter((rival) => !differsOnlyInHistory(rival))];
}

/** Whether a request is for a recording's host. An old recording names none, and a base URL may lead anywhere. */
function isSameHost(recorded: StoredRequest, { origin }: LiveRequest): boolean {
  if (recorded.origin !== undefined) return recorded.origin === origin;
  // `--upstream` may route an intercepted call to OpenAI, where its variable had to stay unset.
  return origin === undefined || origin === OPENAI_ORIGIN || origin === (recorded.entry.source.origin ?? origin);
}

/** Whether a request has a recorded one's host, API, model and mode, and as many failed results. */
function isAlike(recorded: StoredRequest, live: LiveRequest): boolean {
  const failures = ({ sorted, promptAt }: ModelInput): number => countFailed(latestResults(sorted, promptAt));
  const agrees = (key: 'api' | 'model' | 'stream'): boolean =>
    recorded[key] === live[key] || recorded[key] === live.redactor.text(`${live[key]}`);
  const failed = recorded.entry.exchange.request?.failed ?? failures(recorded);
  return (
    isSameHost(recorded, live) && agrees('api') && agrees('model') && agrees('stream') && failed === failures(live)
  );
}

/** Whether a request goes to a cassette that was selected by name, which makes that cassette one test's own. */
export const hasOwnCassette = (live: LiveRequest, store: CassetteStore): boolean =>
  live.call.cassette !== undefined || store.soleCassette !== undefined;

/** The takes that a request would be compared with, other than some that are known. */
function otherTakes(live: LiveRequest, store: CassetteStore, known: TakeList[]): TakeList[] {
  const entries = store.set.recordings(live.call.cassette).plausibleFor(live);
  for (const entry of known.flat()) entries.delete(entry);
  return groupTakes([...entries], (entry) => store.stored.of(entry).identity());
}

/**
 * What a new recording may replace. In a test's own cassette that is whatever stands at the same place. Elsewhere it is
 * only the same request, apart from earlier replies that this run has recorded anew.
 */
export function earlierFor(live: LiveRequest, store: CassetteStore, { missing, isSuperseded }: Circumstances): Earlier {
  const options = { ...store.optionsFor(live), next: undefined, waives: ({ foreign }: Difference) => !foreign };
  const match = store.match(live, options);
  const rivalOf = (takes: TakeList): Rival[] => {
    const recorded = store.stored.of(takes[0]);
    if (!takes[0].head.wire || !isAlike(recorded, live)) return [];
    // Format 1's digests are compared only when asked for.
    const isCompared = 'takes' in match && match.entry === takes[0] && !recorded.isFormat1;
    const { differences } = isCompared
      ? match.comparison
      : compare(recorded, live, { ...options, rules: live.rules, contested: true });
    if (differences.some(({ outcome }) => outcome === 'miss')) return [];
    return [{ takes, recorded, differences: differences.filter(matters) }];
  };
  const nearest = 'takes' in match ? [match.takes] : (match.ambiguous ?? []);
  const rivals = nearest.flatMap(rivalOf);
  // Where several requests have all changed, one recording may be the nearest to each of them.
  if (nearest.length > 0 && !missing && !rivals.some(isSame))
    rivals.push(...otherTakes(live, store, nearest).flatMap(rivalOf));
  if (rivals.length === 0) return { request: live.digest, drifted: false, replaceable: [], similar: [] };

  const mayReplace = (rival: Rival): boolean =>
    hasOwnCassette(live, store) || isSame(rival) || (differsOnlyInHistory(rival) && rival.takes.some(isSuperseded));
  const allowed = rivals.filter(mayReplace);
  const replaceable = new Set(allowed.map(({ takes }) => takes[0].cassette)).size === 1 ? allowed : [];
  // Where replay cannot choose, per-run values may be all that tells two requests apart.
  const request = requestKeyOf(live) + (nearest.length > 1 ? live.exactKey : '');
  const toRecorded = (rival: Rival): Recorded => ({
    takes: rival.takes,
    request: isSame(rival) && nearest.length === 1 ? request : requestKeyOf(rival.recorded),
  });
  return {
    request,
    drifted: rivals.length === 1 && !rivals.some(isSame),
    replaceable: withHistoriesJoined(replaceable).map(toRecorded),
    similar: replaceable.length > 0 ? [] : rivals.map(toRecorded),
  };
}

/** A recording's marks, for a new recording at its place: each names the value that stands there now. */
export function carriedMarks(live: LiveRequest, entry: Entry, store: CassetteStore): Mark[] | undefined {
  const { varies } = entry.exchange;
  if (!varies) return undefined;
  const { pairs } = compare(store.stored.of(entry), live, { ...store.optionsFor(live), rules: live.rules });
  const now = (value?: string): string | undefined => pairs.find(({ from }) => from === value)?.to ?? value;
  return live.redactor.deep(varies.map((mark) => ({ ...mark, value: now(mark.value) })));
}
