import { groupBy, pushTo } from '../base/lists.js';
import { type Amount, briefsOf, cuesOf, nameOf } from '../cassette/cues.js';
import type { Entry } from '../cassette/entry.js';
import type { Exchange } from '../cassette/exchange.js';
import { type ExchangeKind, LEFT } from '../request/lane.js';
import type { RecordingIndex } from './recording-index.js';

// On a socket nothing says where a request ends: a server may answer one message, or several, or reply by itself in the
// middle of some audio. So the recordings say how much input to try, and matching then decides as it does for any request.

/** The amount and types of input that one or more recorded exchanges answered. */
export interface Expected extends Amount {
  kind: ExchangeKind;
  /** The types of its messages. */
  types: string[];
  /** The longest that a recorded client was silent before it had sent all that, in milliseconds. */
  pause: number;
  entries: Set<Entry>;
  /** The names of the exchanges that those came after. */
  follows: Set<string | undefined>;
  /** Whether all of those are left over from a session that has been recorded again. */
  isStale: boolean;
}

/**
 * The exchanges that are left over from a session that has been recorded again: the one before them is gone, or a newer
 * one follows it. Sessions in which the server said the same bytes share a name, and each has its own follower.
 */
function leftOverAmong(documents: Exchange[]): Set<Exchange> {
  const named = groupBy(documents, nameOf);
  const oldestFirst = documents.toSorted((a, b) => Date.parse(a.wire?.at ?? '') - Date.parse(b.wire?.at ?? '') || 0);
  return new Set(
    [...groupBy(oldestFirst, ({ wire }) => wire?.socket?.follows)].flatMap(([name, followers]) =>
      name === undefined ? [] : followers.slice(0, Math.max(0, followers.length - (named.get(name)?.length ?? 0))),
    ),
  );
}

function indexOf({ recordings }: RecordingIndex): Map<string, Expected[]> {
  const byPlace = new Map<string, Expected[]>();
  const known = new Map<string, Expected>();
  const documents = recordings.flatMap((entry) => {
    const document = entry.bytes.includes('socket:') ? entry.soundDocument : undefined;
    return document ? { entry, document } : [];
  });
  const leftOver = leftOverAmong(documents.map(({ document }) => document));
  for (const { entry, document } of documents) {
    const { http, wire: { socket } = {} } = document;
    if (socket?.place === undefined) continue;
    const [{ messages, bytes }] = cuesOf(socket);
    const types = briefsOf(socket)
      .slice(0, messages)
      .map(({ type }) => type);
    const kind = http === undefined ? 'reply' : http.endsWith(LEFT) ? 'last' : 'aside';
    const key = JSON.stringify([socket.place, kind, messages, bytes, types]);
    const expected = known.get(key) ?? {
      kind,
      messages,
      bytes,
      types,
      pause: 0,
      entries: new Set(),
      follows: new Set(),
      isStale: true,
    };
    if (!known.has(key)) pushTo(byPlace, socket.place, expected);
    known.set(key, expected);
    expected.pause = Math.max(expected.pause, socket.pause ?? 0);
    expected.entries.add(entry);
    expected.follows.add(socket.follows);
    expected.isStale &&= leftOver.has(document);
  }
  for (const list of byPlace.values()) list.sort((a, b) => a.bytes - b.bytes || a.messages - b.messages);
  return byPlace;
}

const indexes = new WeakMap<RecordingIndex, Map<string, Expected[]>>();

/** What recorded sessions did next at a place, the least input first. */
export function expectedAt(recordings: RecordingIndex, place: string): Expected[] {
  const index = indexes.get(recordings) ?? indexOf(recordings);
  indexes.set(recordings, index);
  return index.get(place) ?? [];
}
