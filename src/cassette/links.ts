import { pushTo } from '../base/lists.js';
import type { Entry } from './entry.js';
import { type Exchange, type Message, SHARED_FIELDS, type SharedField } from './exchange.js';
import { isWords, messagesIn, transcriptOf } from './messages.js';
import { mayHaveKey } from './peek.js';

// A cassette stores each message, and each long field of a request, once. This file reads the links that stand for
// them, and `compact.ts` writes those.

/** Whether a message stands for some of the previous exchange's. */
export const isRange = (message: Message): boolean => !isWords(message) && message.again !== undefined;

/**
 * A document with the messages that it takes from the one that it continues. Those are the ranges that it names, or
 * else all of them with their reply. Without a prompt of its own it is a later step of the same turn.
 */
export function continued(document: Exchange, parent: Exchange): Exchange {
  const { continues: _, ...own } = document;
  const past = transcriptOf(parent);
  if (parent.varies) own.varies = [...parent.varies, ...(own.varies ?? [])];
  const fill = (messages?: Message[]): Message[] | undefined =>
    messages?.flatMap((message) => {
      if (isWords(message) || message.again === undefined) return [message];
      const [first = 1, last = first] = message.again.split('-').map(Number);
      return past.slice(first - 1, last);
    });
  if (messagesIn(own).some(isRange)) return { ...own, earlier: fill(own.earlier), later: fill(own.later) };
  if (own.prompt !== undefined) return { ...own, earlier: past.concat(own.earlier ?? []) };
  const { earlier, prompt } = parent;
  const afterPrompt = (earlier?.length ?? 0) + Number(prompt !== undefined);
  return { ...own, earlier, prompt, later: past.slice(afterPrompt).concat(messagesIn(own)) };
}

/** The shared fields whose value a document stores, by `<field> <id>`. */
export function sharedIn(entry: Entry): [key: string, value: unknown][] {
  if (!SHARED_FIELDS.some((field) => mayHaveKey(entry.bytes, `${field}Id`) && mayHaveKey(entry.bytes, field)))
    return [];
  const { request = {} } = entry.soundDocument ?? {};
  return SHARED_FIELDS.flatMap((field) => {
    const [id, value] = [request[`${field}Id`], request[field]];
    return id === undefined || value === undefined ? [] : [[`${field} ${id}`, value]];
  });
}

/** Follows the links among the documents of one cassette. */
export class Links {
  readonly #entries: Entry[];
  #parents?: Map<Entry, Entry>;
  #shared?: Map<string, unknown>;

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
    const { request = {} } = document;
    const named = (field: SharedField): boolean => request[field] === undefined && request[`${field}Id`] !== undefined;
    if (!SHARED_FIELDS.some(named)) return document;
    this.#shared ??= new Map(this.#entries.flatMap(sharedIn));
    const values = SHARED_FIELDS.filter(named).map((field) => [
      field,
      this.#shared?.get(`${field} ${request[`${field}Id`]}`),
    ]);
    return { ...document, request: { ...request, ...Object.fromEntries(values) } };
  }
}
