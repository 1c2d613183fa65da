import { groupBy } from '../base/lists.js';
import type { Entry } from '../cassette/entry.js';
import type { LiveRequest } from '../request/live-request.js';
import { isClock } from '../request/masks.js';
import type { Candidates, TakeList } from './candidates.js';
import { type CompareOptions, type Comparison, compare } from './compare.js';
import { type Difference, withOutcome } from './differences.js';
import { readAsFormat1 } from './format-1.js';
import type { RecordingIndex } from './recording-index.js';
import type { StoredRequests } from './stored-request.js';

/** What answers a request. `twins` are the same takes in other cassettes. */
export interface Takes {
  takes: TakeList;
  twins: TakeList[];
}

/** A recording, and how a request differs from it. */
export interface Compared {
  entry: Entry;
  comparison: Comparison;
}

/** The takes that answer a request, and the one whose turn it is. */
export interface Hit extends Takes, Compared {
  /** Whether it was taken only as the nearest, for `--accept` or `--learn`. */
  isGuess?: boolean;
}

/** Why nothing answers: several recordings could, or the nearest of those with its words differs too much. */
export interface NoHit {
  ambiguous?: TakeList[];
  refused?: Compared;
}

/** What matching works with. */
export interface MatchOptions extends Omit<CompareOptions, 'rules' | 'contested'> {
  stored: StoredRequests;
  /** The index of the take whose turn it is. Default: the first. */
  next?(takes: TakeList): number;
}

interface Tried extends Compared {
  takes: TakeList;
}

/** How far a recording is from a request. An earlier number counts before a later one. */
function scoreOf({ differences, pairs }: Comparison): number[] {
  const total = (isIt: (difference: Difference) => unknown): number =>
    differences.reduce((sum, one) => sum + (isIt(one) ? (one.kind === 'unnoticed' ? 1 : (one.size ?? 1)) : 0), 0);
  const changed = pairs.filter(({ kind }) => !isClock(kind));
  return [
    total(({ outcome, foreign }) => outcome === 'miss' && foreign),
    total(({ outcome }) => outcome === 'miss'),
    total(({ kind }) => kind === 'api'),
    total(({ kind }) => kind !== 'unnoticed'),
    changed.filter(({ mark }) => mark).length,
    total(({ kind }) => kind === 'unnoticed'),
    changed.length,
  ];
}

/** Those of some recordings that are nearest to a request. */
function nearestOf(all: Tried[]): Tried[] {
  if (all.length < 2) return all;
  const order = (one: number[], other: number[]): number =>
    one.reduce((sign, part, at) => sign || part - (other[at] as number), 0);
  const scores = all.map(({ comparison }) => scoreOf(comparison));
  const best = scores.reduce((least, score) => (order(score, least) < 0 ? score : least));
  return all.filter((_, at) => order(scores[at] as number[], best) === 0);
}

const misses = ({ comparison }: Compared): boolean => comparison.differences.some(({ outcome }) => outcome === 'miss');

/** Whether no other recording could be nearer, but for its per-run values. */
const isClean = ({ comparison }: Compared): boolean =>
  comparison.differences.every(({ kind }) => kind === 'unnoticed' || kind === 'values');

/** The one answer that some lists of takes give, or the lists if they give several. */
export function agreedAnswer([takes, ...twins]: TakeList[], stored: StoredRequests): Takes | NoHit {
  if (!takes) return {};
  const agrees = (twin: TakeList): boolean =>
    twin.length === takes.length &&
    twin.every((entry, at) => stored.of(entry).answer() === stored.of(takes[at] as Entry).answer());
  return twins.every(agrees) ? { takes, twins } : { ambiguous: [takes, ...twins] };
}

/** Recordings that are equally near. Those of one cassette are takes if the request differs from each in the same way. */
function breakTie(tied: Tried[], stored: StoredRequests): Takes | NoHit {
  const driftOf = ({ comparison }: Tried): string =>
    JSON.stringify(
      withOutcome(comparison.differences, 'drift', 'fails')
        .map(({ kind, part, recorded, summary }) => kind !== 'values' && [part, recorded, summary])
        .filter(Boolean),
    );
  const requestOf = (one: Tried): string => {
    const { words } = stored.of(one.entry);
    const inWords = one.comparison.pairs.filter(
      ({ kind, from }) => !isClock(kind) && words.some((text) => text.includes(from)),
    );
    return JSON.stringify([one.entry.cassette.file, driftOf(one), inWords.map(({ from }) => from)]);
  };
  const lists = Array.from(groupBy(tied, requestOf).values(), (alike) =>
    alike.flatMap(({ takes }) => takes).sort((a, b) => a.bytes.byteOffset - b.bytes.byteOffset),
  ) as TakeList[];
  return new Set(tied.map(driftOf)).size > 1 ? { ambiguous: lists } : agreedAnswer(lists, stored);
}

/** Compares a request with some takes, by one of them. */
function tryTakes(live: LiveRequest, takes: TakeList, entry: Entry, options: MatchOptions, contested: boolean): Tried {
  // Spreading the options would cost more than comparing a short request does.
  const { stored, earlier, inherited, learning, waives } = options;
  const comparison = compare(stored.of(entry), live, {
    rules: live.rules,
    earlier,
    inherited,
    learning,
    waives,
    contested,
  });
  return { entry, takes, comparison };
}

/** Compares a request with ever more recordings, until one is as near as any could be. */
function search(
  live: LiveRequest,
  found: Iterable<Candidates | undefined>,
  options: MatchOptions,
  usable?: (entry: Entry) => boolean,
): Tried[] {
  const tried = new Map<Entry, Tried>();
  for (const candidates of found) {
    if (!candidates) continue;
    for (const selection of candidates.selections(live, options.stored)) {
      const contested = tried.size > 0 || candidates.entries.length > (selection[0]?.length ?? 0);
      const fresh = selection
        .filter(([first]) => !tried.has(first) && usable?.(first) !== false)
        .map((takes) => tryTakes(live, takes, takes[0], options, contested));
      for (const one of fresh) tried.set(one.entry, one);
      if (fresh.some(isClean)) return [...tried.values()];
    }
  }
  return [...tried.values()];
}

/**
 * A recording of format 1 cannot tell a changed result from a per-run value, so it answers either. Where one of format 2
 * has found the conversation to differ, only the very results of the older one let it answer.
 */
function withoutBlind(all: Tried[]): Tried[] {
  const isBlind = ({ comparison }: Tried): boolean =>
    comparison.differences.some(({ kind, outcome }) => kind === 'results' && outcome === 'hit');
  const hasFoundFault = (one: Tried): boolean =>
    misses(one) && one.comparison.differences.every(({ foreign }) => !foreign);
  return all.length > 1 && all.some(hasFoundFault) ? all.filter((one) => !isBlind(one) || misses(one)) : all;
}

/** Chooses among some recordings: the one with the fewest differences answers, and a tie is a miss. */
export function choose(
  live: LiveRequest,
  found: Iterable<Candidates | undefined>,
  options: MatchOptions,
  usable?: (entry: Entry) => boolean,
): Hit | NoHit {
  const nearest = nearestOf(withoutBlind(search(live, found, options, usable)));
  const [best] = nearest;
  if (!best || misses(best)) return { refused: best };
  const answer = nearest.length > 1 ? breakTie(nearest, options.stored) : { takes: best.takes, twins: [] };
  if (!('takes' in answer)) return answer;
  // A take's own reply decides what is rebound, what it quotes, and which tools it needs.
  const { takes, twins } = answer;
  const entry = takes[options.next?.(takes) ?? 0] as Entry;
  const due = nearest.find((one) => one.entry === entry) ?? tryTakes(live, takes, entry, options, false);
  return misses(due) ? { refused: due } : { takes, twins, entry, comparison: due.comparison };
}

/** Finds the recording that answers a request. It changes nothing, so a miss consumes nothing. */
export function matchRecording(live: LiveRequest, recordings: RecordingIndex, options: MatchOptions): Hit | NoHit {
  // A marker that is recorded as it stands has no random part, so another marker's later steps are not its own.
  const fitsMarker = ({ head }: Entry): boolean => head.marker === live.marker || !recordings.withWords(live, 0);
  const match = choose(live, recordings.candidatesFor(live), options, fitsMarker);
  const former =
    'takes' in match || match.ambiguous || recordings.recordings.length === 0 ? undefined : readAsFormat1(live);
  const retried =
    former &&
    choose(
      former,
      recordings.candidatesFor(former),
      options,
      (entry) => options.stored.of(entry).isFormat1 && fitsMarker(entry),
    );
  return retried && ('takes' in retried || retried.ambiguous) ? retried : match;
}
