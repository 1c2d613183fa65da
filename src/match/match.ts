import type { Entry } from '../cassette/cassette.js';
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
import { findValues } from './masks.js';
import { promptOf } from './position.js';
import type { Query } from './query.js';
import type { Recorded } from './recorded.js';
import { file, type Shelf } from './shelf.js';
import { wordsOf } from './words.js';

/** The takes of one request in one cassette, in order. */
export type Takes = [Entry, ...Entry[]];

/** What answers a request. `twins` are the same takes in other cassettes. */
export interface Hit {
  takes: Takes;
  twins: Takes[];
  drift: string[];
}

/** Why nothing does: several could, or those that have its words must not. */
export interface NoHit {
  ambiguous?: Entry[];
  refused?: { entry: Entry; why: string };
}

/** Entries with the same words, sorted into takes: by what matching can tell apart, and by their very bytes. */
interface Sorted {
  groups: Takes[];
  identical: Map<string | undefined, Takes[]>;
}

const sortedBuckets = new WeakMap<Entry[], Sorted>();

/** Entries in groups that share a cassette and a key. */
export function groupTakes(entries: Entry[], keyOf: (entry: Entry) => string | undefined): Takes[] {
  const groups = new Map<string, Entry[]>();
  for (const entry of entries) file(groups, `${entry.cassette.file}\0${keyOf(entry)}`, entry);
  return [...groups.values()] as Takes[];
}

const byContext = new WeakMap<Takes, Map<string | undefined, Entry[]>>();

/** Those of some takes that had the request's injected context, if only some did. */
function inContext(query: Query, takes: Takes): Takes {
  if (takes.length === 1) return takes;
  let parts = byContext.get(takes);
  if (!parts) {
    parts = new Map();
    for (const entry of takes) file(parts, entry.head.request?.digests?.context, entry);
    byContext.set(takes, parts);
  }
  return (parts.size > 1 && (parts.get(query.digestOf('context')) as Takes | undefined)) || takes;
}

function sortBucket(bucket: Entry[], recorded: Recorded): Sorted {
  let sorted = sortedBuckets.get(bucket);
  if (!sorted) {
    sorted = {
      groups: bucket.length === 1 ? [bucket as Takes] : groupTakes(bucket, recorded.identity),
      identical: new Map(),
    };
    for (const group of sorted.groups) {
      const parts = groupTakes(group, (entry) => entry.head.wire?.digest);
      for (const part of parts) file(sorted.identical, part[0].head.wire?.digest, parts.length === 1 ? group : part);
    }
    sortedBuckets.set(bucket, sorted);
  }
  return sorted;
}

type Test = (query: Query, entry: Entry, recorded: Recorded) => boolean;

const digestTest =
  (part: 'history' | 'results' | 'context' | 'notes'): Test =>
  (query, { head }) =>
    query.has(part, head.request?.digests?.[part]);

/** Among several candidates, each test in turn keeps those that pass it, if any do. */
const NARROWING: Test[] = [
  ({ call }, { head }) => head.request?.api === call.dialect?.api,
  ({ position, redactor }, { head }) =>
    wordsOf(head).every((text, at) => text === redactor.text(position.words[at] ?? '')),
  ({ position }, entry, recorded) => recorded.run(entry).markers.every((marker) => position.markers.includes(marker)),
  sameToolNames,
  sameTools,
  sameSystem,
  digestTest('notes'),
  ({ call }, { head }) => head.request?.model === call.reading?.conversation.model,
  ({ position }, { head }) => (head.turn ?? 1) === position.turn,
  ({ previous }, { head }) => head.request?.previous === previous,
  digestTest('history'),
  digestTest('results'),
  (query, entry, recorded) => changedParams(query, entry, recorded).length === 0,
  ({ call }, { head }) => head.request?.stream === call.reading?.conversation.stream,
  digestTest('context'),
];

/** Narrows groups down by each test in turn. */
export function narrow(groups: Takes[], tests: ((entry: Entry) => boolean)[]): Takes[] {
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
  [takes, ...twins]: Takes[],
  recorded: Recorded,
  sameRequest = (_entry: Entry): boolean => true,
): Hit | NoHit {
  if (!takes) return {};
  const agrees = (twin: Takes): boolean =>
    sameRequest(twin[0]) &&
    twin.length === takes.length &&
    twin.every((entry, at) => recorded.answer(entry) === recorded.answer(takes[at] as Entry));
  return twins.every(agrees) ? { takes, twins, drift: [] } : { ambiguous: [takes, ...twins].map(([entry]) => entry) };
}

/** Why words that are the same once masked are still not the same, if they are not. */
function whyOtherWords(query: Query, entry: Entry, recorded: Recorded): string | undefined {
  const [was, is] = [wordsOf(entry.head).join('\n'), query.redactor.text(query.position.words.join('\n'))];
  const pair = changedLookalike(
    { text: was, values: recorded.occurrences(entry) },
    { text: is, values: findValues(is, query.run) },
    query.position.turn,
  );
  return pair && `the user's words: ${firstDifference(...pair)}, which is no per-run value here`;
}

function choose(
  query: Query,
  bucket: Entry[],
  recorded: Recorded,
  usable?: (entry: Entry) => boolean,
  masked = false,
): Hit | NoHit {
  const { groups, identical } = sortBucket(bucket, recorded);
  let refused: NoHit['refused'];
  const allowed = (among: Takes[] = []): Takes[] =>
    among.filter((takes) => {
      if (usable && !usable(takes[0])) return false;
      // Takes differ only in their replies, which matter only where a tool has been withdrawn.
      const checked = takes.length === 1 || sameToolNames(query, takes[0]) ? [takes[0]] : takes;
      return checked.every((entry) => {
        const why = (masked && whyOtherWords(query, entry, recorded)) || whyNot(query, entry, recorded);
        if (why) refused ??= { entry, why };
        return !why;
      });
    });
  const same = identical.size > 1 ? allowed(identical.get(query.digest)) : [];
  const candidates = same.length > 0 ? same : allowed(groups).map((takes) => inContext(query, takes));
  const left =
    candidates.length > 1
      ? narrow(
          candidates,
          NARROWING.map((test) => (entry) => test(query, entry, recorded)),
        )
      : candidates;
  const first = left[0]?.[0];
  if (!first) return { refused };
  const sameRequest = (entry: Entry): boolean =>
    recorded.setting(entry) === recorded.setting(first) &&
    recorded.maskedKeys(entry).at(-1) === recorded.maskedKeys(first).at(-1);
  const outcome = settle(left, recorded, sameRequest);
  if ('takes' in outcome) outcome.drift = driftOf(query, first, recorded);
  return outcome;
}

/** The first message of the user's that differs from a recording's, once masked. */
export function wordingDifference(query: Query, entry: Entry, recorded: Recorded): string | undefined {
  const before = wordsOf(entry.hint);
  const now = query.position.words;
  for (let at = 0; at < Math.max(before.length, now.length); at++) {
    if (before[at] === now[at]) continue;
    const [was, is] = [recorded.mask(entry, before[at] ?? ''), query.mask(now[at] ?? '')];
    if (was !== is)
      return `${query.call.reading ? `user message ${at + 1}` : ['request line', 'body'][at]}: ${firstDifference(was, is)}`;
  }
  return undefined;
}

const FEW = 50;

/** Finds the recording that answers a request. It changes nothing, so a miss consumes nothing. */
export function matchRecording(query: Query, shelf: Shelf, recorded: Recorded): Hit | NoHit {
  const { marker, step, turn } = query.position;
  let refused: NoHit['refused'];
  const attempt = (bucket?: Entry[], usable?: (entry: Entry) => boolean, masked = false): Hit | NoHit | undefined => {
    const outcome = bucket && choose(query, bucket, recorded, usable, masked);
    if (!outcome || 'takes' in outcome || outcome.ambiguous) return outcome;
    refused ??= outcome.refused;
    return undefined;
  };
  const exact = attempt(shelf.withWords(query.exactKey));
  if (exact || shelf.entries.length === 0) return exact ?? {};
  const keys = query.maskedKeys;
  const marked = shelf.withMarker(marker);
  const atStep = (entry: Entry): boolean => (entry.hint.step ?? 0) === step;
  for (const key of keys) {
    // A marker has few recordings as a rule, and looking through those spares building the index of masked words.
    const masked =
      marked && marked.length <= FEW
        ? attempt(marked, (entry) => atStep(entry) && recorded.maskedKeys(entry).includes(key), true)
        : attempt(shelf.withMaskedWords(step, key), marked && ((entry) => entry.hint.marker === marker), true);
    if (masked) return masked;
  }
  // A marked prompt may be reworded, and its history compacted to fewer turns.
  // With other words and no tool in common it is a side call that quotes the prompt, whatever its system prompt.
  const reworded = attempt(
    marker === undefined || isProse(marker, promptOf(query.position), turn) ? undefined : marked,
    (entry) =>
      atStep(entry) &&
      turn <= (entry.hint.turn ?? 1) &&
      sameSystem(query, entry, recorded) &&
      !toolsAreDisjoint(query, entry),
  );
  if (reworded && 'takes' in reworded)
    reworded.drift.unshift(`wording: ${wordingDifference(query, reworded.takes[0], recorded)}`);
  return reworded ?? { refused };
}
