import { digest } from '../base/digest.js';
import { canonical, type Json, sameJson } from '../base/json.js';
import { pushTo } from '../base/lists.js';
import { withRelativeEchoes } from './echoes.js';
import type { Entry } from './entry.js';
import {
  type Exchange,
  type Mark,
  type Message,
  type RequestRecord,
  SHARED_FIELDS,
  type SharedField,
} from './exchange.js';
import { continued, sharedValuesIn } from './links.js';
import { isReply, isWords, messagesIn, plainFormOf, transcriptOf } from './messages.js';
import { changesBetween } from './word-changes.js';

/** Parameters that are shorter than this are easier to read in each exchange than behind an id. */
const SHARED_PARAMS_FROM = 100;

/** How many of the latest exchanges with a fitting prompt are tried as the one that a new exchange continues. */
const MOST_PARENTS = 64;

/** How many of the latest system prompts are tried as the one that a new one nearly repeats. */
const MOST_SYSTEMS = 8;

/** A document that another may continue. */
interface Parent {
  ref: string;
  exchange(): Exchange | undefined;
}

/** A way to write an exchange as the continuation of another. */
interface Link {
  ref: string;
  parent: Exchange;
  /** The messages that are left to write. */
  messages: Pick<Exchange, 'earlier' | 'prompt' | 'later'>;
  /** Whether it takes all of the parent's messages, and so needs no range. */
  isWhole: boolean;
}

/** What stood in the place of a document that is being written. */
interface Predecessor {
  /** A document of the same exchange. It keeps that one's `ref` and shared fields, which others may link to. */
  former?: Exchange;
  /** The document of an exchange that it replaces. It takes over that one's names, so that fewer lines change. */
  replaces?: Exchange;
}

const isFormat1 = ({ mockllm = 1 }: Exchange): boolean => mockllm === 1;

const textOf = (value: Json): string => (typeof value === 'string' ? value : canonical(value));

/** Some messages, with each run that a transcript holds replaced by its range there. Both are given by their forms. */
function withRanges(messages: Message[], forms: string[], past: string[]): Message[] {
  const ranged: Message[] = [];
  for (let at = 0; at < messages.length; ) {
    const lengthFrom = (start: number): number => {
      let length = 0;
      while (at + length < messages.length && past[start + length] === forms[at + length]) length++;
      return length;
    };
    let [first, length] = [0, 0];
    for (let start = 0; start + length < past.length; start++)
      if (lengthFrom(start) > length) [first, length] = [start, lengthFrom(start)];
    ranged.push(length > 0 ? { again: `${first + 1}-${first + length}` } : (messages[at] as Message));
    at += Math.max(1, length);
  }
  return ranged;
}

const unlessEmpty = <T>(list: T[] | undefined): T[] | undefined => (list?.length ? list : undefined);

const sizeOf = ({ earlier = [], later = [] }: Exchange): number => earlier.length + later.length;

/** The id of the latest call in some messages. It tells apart takes that said the same. */
const latestCallIn = (messages: Message[]): string | undefined =>
  messages.flatMap((message) => (isWords(message) ? [] : (message.id ?? []))).at(-1);

/** The marks that an exchange does not inherit from its parent. */
function ownMarks({ varies }: Exchange, parent: Exchange): Mark[] | undefined {
  const inherited = new Set(parent.varies?.map((mark) => canonical({ ...mark })));
  return unlessEmpty(varies?.filter((mark) => !inherited.has(canonical({ ...mark }))));
}

/** What is left to write of an exchange that continues a parent. `forms` are its messages', and `past` the parent's. */
function messagesLeft(
  exchange: Exchange,
  forms: string[],
  parent: Exchange,
  past: string[],
): Pick<Link, 'messages' | 'isWhole'> {
  const { earlier = [], prompt, later = [] } = exchange;
  const isPrefix = past.every((form, at) => form === forms[at]);
  if (isPrefix && prompt !== undefined && earlier.length >= past.length)
    return {
      isWhole: true,
      messages: { earlier: unlessEmpty(earlier.slice(past.length)), prompt, later: exchange.later },
    };
  if (isPrefix && prompt === parent.prompt && earlier.length === (parent.earlier?.length ?? 0)) {
    const rest = unlessEmpty(messagesIn(exchange).slice(past.length));
    return { isWhole: true, messages: { earlier: undefined, prompt: undefined, later: rest } };
  }
  const before = withRanges(earlier, forms, past);
  const after = withRanges(later, forms.slice(forms.length - later.length), past);
  return { isWhole: false, messages: { earlier: unlessEmpty(before), prompt, later: unlessEmpty(after) } };
}

/** How many messages a link leaves to write. One that takes all of its parent's is worth having however few those are. */
const costOf = ({ messages, isWhole }: Link): number => sizeOf(messages) - Number(isWhole);

/** Leaves out of each exchange that is written what its cassette already holds. `links.ts` puts that back. */
export class Compactor {
  readonly #shared: Record<SharedField, Map<string, Json>>;
  /** The documents so far that can be continued, by their prompt. */
  readonly #parents = new Map<string | undefined, Parent[]>();
  /** The latest document with each `ref`, which is the one that a link finds. */
  readonly #latest = new Map<string, Parent>();
  /** Every `ref` in the cassette. A new document that reused one would take over the links to it. */
  readonly #taken: Set<string | undefined>;
  readonly #kept: Entry[];
  /** The id under which the cassette stores each value, by the value's digest. They differ once a value has changed. */
  readonly #ids = new Map<string, string>();
  /** The value that each shared field last had, which the next exchange most likely repeats. */
  readonly #latestShared: Partial<Record<SharedField, { value: Json; id?: string }>> = {};
  #latestForms: { messages: Message[]; forms: string[] } = { messages: [], forms: [] };

  /** `kept` are the documents that stay. */
  constructor(kept: Entry[]) {
    this.#shared = sharedValuesIn(kept);
    this.#taken = new Set(kept.map((entry) => entry.link('ref')));
    this.#kept = kept;
    for (const [id, value] of SHARED_FIELDS.flatMap((field) => [...this.#shared[field]]))
      this.#ids.set(digest(textOf(value)), id);
  }

  /** What the cassette stores under an id. */
  shared(field: SharedField, id: string): Json {
    return this.#shared[field].get(id);
  }

  /** Notes a document that stays as it is. Only what comes after it may continue it, so no link can make a loop. */
  pass(entry: Entry): void {
    const [ref, continues] = [entry.link('ref'), entry.link('continues')];
    if (ref === undefined) return;
    if (continues === undefined || this.#latest.has(continues))
      this.#note(entry.prompt, { ref, exchange: () => entry.soundExchange });
    else this.#latest.delete(ref);
  }

  /** The document to write next for an exchange. */
  compact(exchange: Exchange, predecessor: Predecessor = {}): Exchange {
    const isStep = exchange.wire !== undefined && !isFormat1(exchange) && exchange.turn !== undefined;
    if (!isStep || exchange.continues !== undefined) {
      if (exchange.ref !== undefined) this.#latest.delete(exchange.ref);
      return { ...exchange, request: this.#withoutShared(exchange, predecessor) };
    }
    const ref = predecessor.former?.ref ?? this.#newRef(exchange, predecessor.replaces?.ref);
    const link = this.#bestLink(exchange);
    const own = this.#withoutShared(exchange, predecessor, link !== undefined);
    const request = own && link ? withRelativeEchoes(own, link.parent) : own;
    const linked = link && { ...link.messages, continues: link.ref, varies: ownMarks(exchange, link.parent) };
    const document = { ...exchange, ...linked, ref, request };
    // Those that continue it need its messages as a reader will find them, and none of its frames.
    const { wire: _, ...said } = link ? continued(document, link.parent) : document;
    this.#note(exchange.prompt, { ref, exchange: () => said });
    return document;
  }

  /** The `ref` that it inherits, so that the links to it stay as they are, or else a digest of its transcript. */
  #newRef(exchange: Exchange, inherited?: string): string {
    let ref = inherited ?? digest(this.#formsOf(transcriptOf(exchange)).join('\0'), 8);
    while (this.#taken.has(ref)) ref = digest(ref, 8);
    this.#taken.add(ref);
    return ref;
  }

  #note(prompt: string | undefined, parent: Parent): void {
    pushTo(this.#parents, prompt?.trim(), parent);
    this.#latest.set(parent.ref, parent);
  }

  /** Most of an exchange's messages are those of the one before, and comparing them is quicker than finding their forms. */
  #formsOf(messages: Message[]): string[] {
    const before = this.#latestForms;
    const forms = messages.map((message, at) => {
      const known = before.forms[at];
      return known !== undefined && sameJson(message as Json, before.messages[at] as Json)
        ? known
        : plainFormOf(message);
    });
    this.#latestForms = { messages, forms };
    return forms;
  }

  /** A request with ids in place of what the cassette holds. `mayChange` lets it name a system prompt that is nearly its own. */
  #withoutShared(exchange: Exchange, { former, replaces }: Predecessor, mayChange = false): RequestRecord | undefined {
    if (!exchange.request) return undefined;
    const request = { ...exchange.request };
    for (const field of SHARED_FIELDS.filter((one) => former?.request?.[one] === undefined)) {
      const [value, stored] = [request[field], this.#shared[field]];
      const own = this.#sharedIdOf(exchange, field);
      if (own === undefined || value === undefined) continue;
      // In format 1, texts that differ by per-run values share an id.
      const id = isFormat1(exchange) ? own : this.#idFor(field, value, own, replaces);
      const changed = mayChange && typeof value === 'string' && !stored.has(id) && this.#asChanges(value);
      // The id is written before the value.
      delete request[field];
      delete request[`${field}Id`];
      Object.assign(request, changed || { [`${field}Id`]: id, [field]: stored.has(id) ? undefined : value });
      if (changed || stored.has(id)) continue;
      stored.set(id, value);
      this.#ids.set(own, id);
    }
    return request;
  }

  /** The id under which a cassette would store a field of a request, if it stores that once. */
  #sharedIdOf(exchange: Exchange, field: SharedField): string | undefined {
    const { request = {}, wire } = exchange;
    const [id, value] = [request[`${field}Id`], request[field]];
    if (value === undefined || !wire || isFormat1(exchange)) return id;
    const latest = this.#latestShared[field];
    if (latest && sameJson(latest.value, value)) return latest.id;
    const text = textOf(value);
    const own = field === 'params' && text.length < SHARED_PARAMS_FROM ? undefined : digest(text);
    this.#latestShared[field] = { value, id: own };
    return own;
  }

  /** The id that a value has in the cassette, or else that of the value which it replaces, or else its digest. */
  #idFor(field: SharedField, value: Json, own: string, replaces: Exchange = {}): string {
    const stored = this.#shared[field];
    const known = this.#ids.get(own);
    if (known !== undefined && sameJson(stored.get(known), value)) return known;
    const { [`${field}Id` as const]: former, [field]: was } = replaces.request ?? {};
    const isFree = (id: string): boolean =>
      !stored.has(id) && (sameJson(was, value) || !this.#kept.some(({ bytes }) => bytes.includes(id)));
    if (former !== undefined && was !== undefined && !isFormat1(replaces) && isFree(former)) return former;
    let id = own;
    // Someone may have edited the text that has this id.
    while (stored.has(id) && !sameJson(stored.get(id), value)) id = digest(id);
    return id;
  }

  /** A system prompt as the words in which it differs from one that the cassette holds, if it can be written so. */
  #asChanges(system: string): RequestRecord | undefined {
    for (const [systemId, text] of [...this.#shared.system].slice(-MOST_SYSTEMS)) {
      const systemChanges = changesBetween(`${text}`, system);
      if (systemChanges) return { systemId, systemChanges };
    }
    return undefined;
  }

  /** The documents that an exchange may continue, the latest first. */
  *#parentsFor({ earlier = [], prompt, turn, step }: Exchange): Generator<[ref: string, parent: Exchange]> {
    for (const words of new Set([prompt, ...earlier.filter(isWords).slice(-3).reverse()])) {
      for (const candidate of this.#parents.get(words)?.slice(-MOST_PARENTS).reverse() ?? []) {
        const parent = this.#latest.get(candidate.ref) === candidate ? candidate.exchange() : undefined;
        const isRetry = parent?.turn === turn && parent?.step === step && parent?.prompt === prompt;
        if (parent && parent.continues === undefined && !isRetry) yield [candidate.ref, parent];
      }
    }
  }

  /** The link to the step that an exchange goes on from, or else to the one that holds most of its messages. */
  #bestLink(exchange: Exchange): Link | undefined {
    const messages = messagesIn(exchange);
    if (messages.length < 2) return undefined;
    const forms = this.#formsOf(messages);
    let best: Link | undefined;
    for (const [ref, parent] of this.#parentsFor(exchange)) {
      const transcript = transcriptOf(parent);
      const link = { ref, parent, ...messagesLeft(exchange, forms, parent, this.#formsOf(transcript)) };
      const isNext = link.isWhole && !messagesIn(link.messages).some(isReply);
      if (isNext && latestCallIn(transcript) === latestCallIn(messages)) return link;
      if (costOf(link) < (best ? costOf(best) : sizeOf(exchange))) best = link;
    }
    return best;
  }
}
