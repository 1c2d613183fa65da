import { canonical, type Json, sameJson } from '../../base/json.js';
import { groupBy } from '../../base/lists.js';
import type { Entry } from '../../cassette/entry.js';
import { SHARED_FIELDS } from '../../cassette/exchange.js';
import { sharedValuesIn } from '../../cassette/links.js';
import type { StoredRequests } from '../../match/stored-request.js';
import { maskedDigestOf } from '../../request/masked-digest.js';
import { textsOf } from '../../request/model-input.js';

/** Something that two versions of an exchange have in common. An entry without it is passed over. */
export type KeyOf = (entry: Entry) => string | undefined;

/** Pairs the entries of two lists by each key in turn, and those that share a key in their order. Maps `after` to `before`. */
export function pairBy(before: Entry[], after: Entry[], keys: KeyOf[]): Map<Entry, Entry> {
  const pairs = new Map<Entry, Entry>();
  const [olds, news] = [new Set(before), new Set(after)];
  for (const keyOf of keys) {
    if (olds.size === 0 || news.size === 0) break;
    const waiting = groupBy([...olds].reverse(), keyOf);
    waiting.delete(undefined);
    for (const entry of news) {
      const old = waiting.get(keyOf(entry))?.pop();
      if (old && olds.delete(old) && news.delete(entry)) pairs.set(entry, old);
    }
  }
  return pairs;
}

const bytesKey: KeyOf = ({ bytes }) => bytes.toString('latin1');

/** An exchange's place in a conversation: the user's words, its marker, turn and step, or else its rule. */
function placeOf(entry: Entry, stored: StoredRequests): Json {
  const { when, label, queue, wire } = entry.exchange;
  const request = stored.of(entry);
  const words = request.words.map((text) => request.mask(text));
  return [words, request.mask(request.marker ?? ''), request.turn, request.step, when as Json, label, queue, !wire];
}

/** Equal for two exchanges that would answer one request: all that the app gave the model counts, but per-run values. */
export const requestKey =
  (stored: StoredRequests): KeyOf =>
  (entry) => {
    const request = stored.of(entry);
    const { api, model, stream, tools, params } = request;
    const texts = maskedDigestOf(textsOf(request), request.run);
    return canonical([placeOf(entry, stored), texts, api, model, stream, tools, params]);
  };

/** For each entry of a cassette, the one that it was in an earlier version. The surest evidence is tried first. */
export function counterparts(before: Entry[], after: Entry[], stored: StoredRequests): Map<Entry, Entry> {
  return pairBy(before, after, [
    bytesKey,
    // A document keeps its ref when it is recorded again or accepted.
    (entry) => entry.link('ref'),
    (entry) => entry.id,
    requestKey(stored),
    (entry) => canonical(placeOf(entry, stored)),
  ]);
}

/**
 * Tells without parsing whether an entry is as it was in an earlier version of its cassette: it has the same bytes, and
 * names no shared value that has changed, such as a system prompt.
 */
export function untouchedTest(before: Entry[], after: Entry[]): (was: Entry | undefined, is: Entry) => boolean {
  const [then, now] = [sharedValuesIn(before), sharedValuesIn(after)];
  const changedIds = SHARED_FIELDS.flatMap((field) =>
    [...then[field]].flatMap(([id, value]) => (sameJson(value, now[field].get(id)) ? [] : id)),
  );
  return (was, { bytes }) => was?.bytes.equals(bytes) === true && !changedIds.some((id) => bytes.includes(id));
}
