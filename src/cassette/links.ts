import { extended, type Json, type JsonObject } from '../base/json.js';
import { pushTo } from '../base/lists.js';
import { withWholeEchoes } from './echoes.js';
import type { Entry } from './entry.js';
import { type Exchange, type Message, type RequestRecord, SHARED_FIELDS, type SharedField } from './exchange.js';
import { isRange, isWords, messagesIn, transcriptOf } from './messages.js';
import { mayHaveKey } from './peek.js';
import { withChanges } from './word-changes.js';

// A cassette stores each message, and each long field of a request, once. This file reads the links that stand for
// them, and `compact.ts` writes those.

/** The messages that one stands for: itself, or a range of a transcript. A range that does not fit it gives nothing. */
function messagesFor(message: Message, past: Message[]): Message[] {
  if (isWords(message) || message.again === undefined) return [message];
  const [first = 1, last = first] = message.again.split('-').map(Number);
  return last > past.length ? [] : past.slice(first - 1, last);
}

/**
 * A document with the messages that it takes from the one that it continues. Those are the ranges that it names, or
 * else all of them with their reply. Without a prompt of its own it is a later step of the same turn. If a range does
 * not fit, the document is left as it is.
 */
export function continued(document: Exchange, parent: Exchange): Exchange {
  const { continues: _, ...own } = document;
  const past = transcriptOf(parent);
  if (own.request) own.request = withWholeEchoes(own.request, parent);
  if (parent.varies) own.varies = [...parent.varies, ...(own.varies ?? [])];
  const ranges = messagesIn(own).filter(isRange);
  if (ranges.some((range) => messagesFor(range, past).length === 0)) return document;
  const fill = (messages?: Message[]): Message[] | undefined => messages?.flatMap((one) => messagesFor(one, past));
  if (ranges.length > 0) return extended(own, { earlier: fill(own.earlier), later: fill(own.later) });
  if (own.prompt !== undefined) return extended(own, { earlier: past.concat(own.earlier ?? []) });
  const { earlier, prompt } = parent;
  const afterPrompt = (earlier?.length ?? 0) + Number(prompt !== undefined);
  return extended(own, { earlier, prompt, later: past.slice(afterPrompt).concat(messagesIn(own)) });
}

/** A field of a request that one document stores for all. */
export interface Shared {
  field: SharedField;
  id: string;
  value: Json;
}

/** The shared fields whose value a document stores. */
export function sharedIn(entry: Entry): Shared[] {
  const mayStore = (field: string): boolean => mayHaveKey(entry.bytes, `${field}Id`) && mayHaveKey(entry.bytes, field);
  if (!entry.isParsed && !SHARED_FIELDS.some(mayStore)) return [];
  const { request = {} } = entry.soundDocument ?? {};
  return SHARED_FIELDS.flatMap((field) => {
    const [id, value] = [request[`${field}Id`], request[field]];
    return id === undefined || value === undefined ? [] : { field, id, value };
  });
}

/** The values of the shared fields that some documents store, by their ids. */
export function sharedValuesIn(entries: Entry[]): Record<SharedField, Map<string, Json>> {
  const values = { params: new Map(), definitions: new Map(), system: new Map() };
  for (const { field, id, value } of entries.flatMap(sharedIn)) values[field].set(id, value);
  return values;
}

/** The shared fields that a request names by their id, and does not hold. */
const namedIn = (request: RequestRecord = {}): SharedField[] =>
  SHARED_FIELDS.filter((field) => request[field] === undefined && request[`${field}Id`] !== undefined);

/** Follows the links among the documents of one cassette. */
export class Links {
  readonly #entries: Entry[];
  #parents?: Map<Entry, Entry>;
  #shared?: Record<SharedField, Map<string, Json>>;

  constructor(entries: Entry[]) {
    this.#entries = entries;
  }

  /** The entry that one continues: the nearest above it that has that `ref`, or else the first below. */
  parentOf(entry: Entry): Entry | undefined {
    if (entry.link('continues') === undefined) return undefined;
    if (!this.#parents) {
      const parents = new Map<Entry, Entry>();
      const byRef = new Map<string | undefined, Entry>();
      const waiting = new Map<string | undefined, Entry[]>();
      for (const one of this.#entries) {
        const [ref, continues] = [one.link('ref'), one.link('continues')];
        const parent = byRef.get(continues);
        if (parent) parents.set(one, parent);
        else if (continues !== undefined) pushTo(waiting, continues, one);
        if (ref === undefined) continue;
        for (const child of byRef.has(ref) ? [] : (waiting.get(ref) ?? [])) parents.set(child, one);
        byRef.set(ref, one);
      }
      this.#parents = parents;
    }
    return this.#parents.get(entry);
  }

  /**
   * An entry and those that it continues, the earliest first, as far back as the first of which `isKnown` holds. A
   * loop is cut where it closes.
   */
  lineOf(entry: Entry, isKnown: (entry: Entry) => boolean): Entry[] {
    const line = new Set([entry]);
    for (let one = this.parentOf(entry); one && !line.has(one) && !isKnown(one); one = this.parentOf(one))
      line.add(one);
    return [...line].reverse();
  }

  /** A document with the value of each field that it names only by its id, where the cassette has that. */
  withShared(document: Exchange): Exchange {
    const named = namedIn(document.request);
    if (named.length === 0) return document;
    this.#shared ??= sharedValuesIn(this.#entries);
    const values: JsonObject = {};
    for (const field of named) values[field] = this.#shared[field].get(document.request?.[`${field}Id`] ?? '');
    const request = extended(document.request ?? {}, values);
    const { systemChanges, system } = request;
    if (!systemChanges || system === undefined) return extended(document, { request });
    const { systemChanges: _changes, systemId: _id, ...rest } = request;
    return extended(document, { request: { ...rest, system: withChanges(system, systemChanges) } });
  }

  /** Why an entry's own link makes no sense, if it does not. Those that merely continue it are not to blame. */
  wrongLinkOf(entry: Entry): string | undefined {
    const parent = this.parentOf(entry);
    if (!parent || entry.exchange.continues === undefined) return undefined;
    if (parent.exchange.continues === undefined) {
      const { length } = transcriptOf(parent.exchange);
      return `again: a range does not fit the ${length} messages of the exchange that it continues`;
    }
    const [earliest = entry] = this.lineOf(entry, () => false);
    return this.parentOf(earliest) === entry ? 'continues: the links lead back to this exchange' : undefined;
  }

  /** What an entry has lost with a document that was deleted by hand, if anything. */
  lossOf(entry: Entry): string | undefined {
    const { continues, request, mockllm = 1 } = entry.exchange;
    if (continues !== undefined && !this.parentOf(entry))
      return 'it continues an exchange that has been removed, so it can never answer; restore that, or remove this too';
    const [lost] = mockllm > 1 ? namedIn(request) : [];
    return lost && `${lost}Id: the exchange that held its ${lost} has been removed; restore that, or record again`;
  }
}
