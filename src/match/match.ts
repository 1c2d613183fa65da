import { pushTo } from '../base/lists.js';
import type { Entry } from '../cassette/cassette.js';
import type { LiveRequest } from '../request/live-request.js';
import { findValues } from '../request/masks.js';
import { promptOf } from '../request/position.js';
import { wordsOf } from '../request/words.js';
import {
  changedParams,
  driftOf,
  firstDifference,
  sameSystem,
  sameToolNames,
  sameTools,
  toolsAreDisjoint,
  whyNot,
} from './compare.js';
import { changedLookalike, isProse } from './lookalikes.js';
import type { RecordingIndex } from './recording-index.js';
import type { StoredRequests } from './stored-requests.js';

/** The takes of one request in one cassette, in order. */
export type TakeList = [Entry, ...Entry[]];

/** What answers a request. `twins` are the same takes in other cassettes. */
export interface Hit {
  takes: TakeList;
  twins: TakeList[];
  drift: string[];
}

/** Why nothing does: several could, or those that have its words must not. */
export interface NoHit {
  ambiguous?: Entry[];
  refused?: { entry: Entry; why: string };
}

/** Entries with the same words, sorted into takes: by what matching can tell apart, and by their very bytes. */
interface Sorted {
  groups: TakeList[];
  identical: Map<string | undefined, TakeList[]>;
}

const sortedBuckets = new WeakMap<Entry[], Sorted>();

/** Entries in groups that share a cassette and a key. */
export function groupTakes(entries: Entry[], keyOf: (entry: Entry) => string | undefined): TakeList[] {
  const groups = new Map<string, Entry[]>();
  for (const entry of entries) pushTo(groups, `${entry.cassette.file}\0${keyOf(entry)}`, entry);
  return [...groups.values()] as TakeList[];
}

const byContext = new WeakMap<TakeList, Map<string | undefined, Entry[]>>();

/** Those of some takes that had the request's injected context, if only some did. */
function inContext(live: LiveRequest, takes: TakeList): TakeList {
  if (takes.length === 1) return takes;
  let parts = byContext.get(takes);
  if (!parts) {
    parts = new Map();
    for (const entry of takes) pushTo(parts, entry.head.request?.digests?.context, entry);
    byContext.set(takes, parts);
  }
  return (parts.size > 1 && (parts.get(live.digestOf('context')) as TakeList | undefined)) || takes;
}

function sortBucket(bucket: Entry[], stored: StoredRequests): Sorted {
  let sorted = sortedBuckets.get(bucket);
  if (!sorted) {
    sorted = {
      groups: bucket.length === 1 ? [bucket as TakeList] : groupTakes(bucket, stored.identity),
      identical: new Map(),
    };
    for (const group of sorted.groups) {
      const parts = groupTakes(group, (entry) => entry.head.wire?.digest);
      for (const part of parts) pushTo(sorted.identical, part[0].head.wire?.digest, parts.length === 1 ? group : part);
    }
    sortedBuckets.set(bucket, sorted);
  }
  return sorted;
}

type Test = (live: LiveRequest, entry: Entry, stored: StoredRequests) => boolean;

const digestTest =
  (part: 'history' | 'results' | 'context' | 'notes'): Test =>
  (live, { head }) =>
    live.has(part, head.request?.digests?.[part]);

/** Among several candidates, each test in turn keeps those that pass it, if any do. */
const NARROWING: Test[] = [
  ({ call }, { head }) => head.request?.api === call.dialect?.api,
  ({ position, redactor }, { head }) =>
    wordsOf(head).every((text, at) => text === redactor.text(position.words[at] ?? '')),
  ({ position }, entry, stored) => stored.run(entry).markers.every((marker) => position.markers.includes(marker)),
  sameToolNames,
  sameTools,
  sameSystem,
  digestTest('notes'),
  ({ call }, { head }) => head.request?.model === call.reading?.conversation.model,
  ({ position }, { head }) => (head.turn ?? 1) === position.turn,
  ({ previous }, { head }) => head.request?.previous === previous,
  digestTest('history'),
  digestTest('results'),
  (live, entry, stored) => changedParams(live, entry, stored).length === 0,
  ({ call }, { head }) => head.request?.stream === call.reading?.conversation.stream,
  digestTest('context'),
];

/** Narrows groups down by each test in turn. */
export function narrow(groups: TakeList[], tests: ((entry: Entry) => boolean)[]): TakeList[] {
  let left = groups;
  for (const test of tests) {
    if (left.length < 2) break;
    const passing = left.filter(([entry]) => test(entry));
    if (passing.length > 0) left = passing;
  }
  return left;
}

/** The one answer that some groups give, or the groups if they give several. */
export function settle(
  [takes, ...twins]: TakeList[],
  stored: StoredRequests,
  sameRequest = (_entry: Entry): boolean => true,
): Hit | NoHit {
  if (!takes) return {};
  const agrees = (twin: TakeList): boolean =>
    sameRequest(twin[0]) &&
    twin.length === takes.length &&
    twin.every((entry, at) => stored.answer(entry) === stored.answer(takes[at] as Entry));
  return twins.every(agrees) ? { takes, twins, drift: [] } : { ambiguous: [takes, ...twins].map(([entry]) => entry) };
}

/** Why words that are the same once masked are still not the same, if they are not. */
function whyOtherWords(live: LiveRequest, entry: Entry, stored: StoredRequests): string | undefined {
  const [was, is] = [wordsOf(entry.head).join('\n'), live.redactor.text(live.position.words.join('\n'))];
  const pair = changedLookalike(
    { text: was, values: stored.occurrences(entry) },
    { text: is, values: findValues(is, live.run) },
    live.position.turn,
  );
  return pair && `the user's words: ${firstDifference(...pair)}, which is no per-run value here`;
}

function choose(
  live: LiveRequest,
  bucket: Entry[],
  stored: StoredRequests,
  usable?: (entry: Entry) => boolean,
  masked = false,
): Hit | NoHit {
  const { groups, identical } = sortBucket(bucket, stored);
  let refused: NoHit['refused'];
  const allowed = (among: TakeList[] = []): TakeList[] =>
    among.filter((takes) => {
      if (usable && !usable(takes[0])) return false;
      // Takes differ only in their replies, which matter only where a tool has been withdrawn.
      const checked = takes.length === 1 || sameToolNames(live, takes[0]) ? [takes[0]] : takes;
      return checked.every((entry) => {
        const why = (masked && whyOtherWords(live, entry, stored)) || whyNot(live, entry, stored);
        if (why) refused ??= { entry, why };
        return !why;
      });
    });
  const same = identical.size > 1 ? allowed(identical.get(live.digest)) : [];
  const candidates = same.length > 0 ? same : allowed(groups).map((takes) => inContext(live, takes));
  const left =
    candidates.length > 1
      ? narrow(
          candidates,
          NARROWING.map((test) => (entry) => test(live, entry, stored)),
        )
      : candidates;
  const first = left[0]?.[0];
  if (!first) return { refused };
  const sameRequest = (entry: Entry): boolean =>
    stored.setting(entry) === stored.setting(first) &&
    stored.maskedKeys(entry).at(-1) === stored.maskedKeys(first).at(-1);
  const outcome = settle(left, stored, sameRequest);
  if ('takes' in outcome) outcome.drift = driftOf(live, first, stored);
  return outcome;
}

/** The first message of the user's that differs from a recording's, once masked. */
export function wordingDifference(live: LiveRequest, entry: Entry, stored: StoredRequests): string | undefined {
  const before = wordsOf(entry.hint);
  const now = live.position.words;
  for (let at = 0; at < Math.max(before.length, now.length); at++) {
    if (before[at] === now[at]) continue;
    const [was, is] = [stored.mask(entry, before[at] ?? ''), live.mask(now[at] ?? '')];
    if (was !== is)
      return `${live.call.reading ? `user message ${at + 1}` : ['request line', 'body'][at]}: ${firstDifference(was, is)}`;
  }
  return undefined;
}

const FEW = 50;

/** Finds the recording that answers a request. It changes nothing, so a miss consumes nothing. */
export function matchRecording(live: LiveRequest, recordings: RecordingIndex, stored: StoredRequests): Hit | NoHit {
  const { marker, step, turn } = live.position;
  let refused: NoHit['refused'];
  const attempt = (bucket?: Entry[], usable?: (entry: Entry) => boolean, masked = false): Hit | NoHit | undefined => {
    const outcome = bucket && choose(live, bucket, stored, usable, masked);
    if (!outcome || 'takes' in outcome || outcome.ambiguous) return outcome;
    refused ??= outcome.refused;
    return undefined;
  };
  const exact = attempt(recordings.withWords(live.exactKey));
  if (exact || recordings.entries.length === 0) return exact ?? {};
  const keys = live.maskedKeys;
  const marked = recordings.withMarker(marker);
  const atStep = (entry: Entry): boolean => (entry.hint.step ?? 0) === step;
  for (const key of keys) {
    // A marker has few recordings as a rule, and looking through those spares building the index of masked words.
    const masked =
      marked && marked.length <= FEW
        ? attempt(marked, (entry) => atStep(entry) && stored.maskedKeys(entry).includes(key), true)
        : attempt(recordings.withMaskedWords(step, key), marked && ((entry) => entry.hint.marker === marker), true);
    if (masked) return masked;
  }
  // A marked prompt may be reworded, and its history compacted to fewer turns.
  // With other words and no tool in common it is a side call that quotes the prompt, whatever its system prompt.
  const reworded = attempt(
    marker === undefined || isProse(marker, promptOf(live.position), turn) ? undefined : marked,
    (entry) =>
      atStep(entry) &&
      turn <= (entry.hint.turn ?? 1) &&
      sameSystem(live, entry, stored) &&
      !toolsAreDisjoint(live, entry),
  );
  if (reworded && 'takes' in reworded)
    reworded.drift.unshift(`wording: ${wordingDifference(live, reworded.takes[0], stored)}`);
  return reworded ?? { refused };
}
