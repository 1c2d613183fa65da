import { digest } from '../base/digest.js';
import { canonical, type Json, sameJson } from '../base/json.js';
import { pushTo } from '../base/lists.js';
import type { Entry } from './entry.js';
import { type Exchange, type Message, type RequestRecord, SHARED_FIELDS, type SharedField } from './exchange.js';
import { continued, sharedIn } from './links.js';
import { isWords, messagesIn, plainFormOf, transcriptOf } from './messages.js';

/** Parameters that are shorter than this are easier to read in each exchange than behind an id. */
const SHARED_PARAMS_FROM = 100;

/** How many of the latest exchanges with a fitting prompt are tried as the one that a new exchange continues. */
const MOST_TRIED = 64;

/** A document that another may continue. */
interface Parent {
  ref: string;
  exchange(): Exchange | undefined;
}

/** The id under which a cassette would store a field of a request, if it stores that once. */
export function sharedIdOf({ mockllm = 1, request = {}, wire }: Exchange, field: SharedField): string | undefined {
  const [id, value] = [request[`${field}Id`], request[field]];
  if (value === undefined || !wire || mockllm === 1) return id;
  const text = typeof value === 'string' ? value : canonical(value);
  return field === 'params' && text.length < SHARED_PARAMS_FROM ? undefined : digest(text);
}

/** Some messages, with each run that a transcript holds replaced by its range there. */
function withRanges(messages: Message[], forms: string[], past: string[]): Message[] {
  const places = new Map(past.map((form, at) => [form, at] as const).reverse());
  const ranged: Message[] = [];
  for (let at = 0; at < messages.length; at++) {
    const first = places.get(forms[at] as string);
    let length = 1;
    while (first !== undefined && at + length < messages.length && past[first + length] === forms[at + length])
      length++;
    ranged.push(first === undefined ? (messages[at] as Message) : { again: `${first + 1}-${first + length}` });
    at += length - 1;
  }
  return ranged;
}

const unlessEmpty = <T>(list: T[] | undefined): T[] | undefined => (list?.length ? list : undefined);

/** Leaves out of each exchange that is written what its cassette already holds. `links.ts` puts that back. */
export class Compactor {
  readonly #shared: Map<string, unknown>;
  /** The documents so far that can be continued, by their prompt. */
  readonly #parents = new Map<string | undefined, Parent[]>();
  /** The latest document with each `ref`, which is the one that a link finds. */
  readonly #refs = new Map<string, Parent>();
  readonly #forms = new WeakMap<object, string>();

  /** `kept` are the documents that stay as they are. */
  constructor(kept: Entry[]) {
    this.#shared = new Map(kept.flatMap(sharedIn));
  }

  /** Whether the cassette stores a shared field, given as `<field> <id>`. */
  holds(key: string): boolean {
    return this.#shared.has(key);
  }

  /** Notes a document that stays as it is. Only what comes after it may continue it, so no link can make a loop. */
  pass(entry: Entry): void {
    const [ref, continues] = [entry.link('ref'), entry.link('continues')];
    if (ref === undefined) return;
    if (continues === undefined || this.#refs.has(continues))
      this.#note(entry.prompt, { ref, exchange: () => entry.soundExchange });
    else this.#refs.delete(ref);
  }

  /**
   * The document to write next for an exchange. Where it replaces a `former` document of the same exchange, it keeps
   * that one's `ref` and shared fields, which others may link to.
   */
  compact(exchange: Exchange, former: Exchange = {}): Exchange {
    const request = exchange.request && this.#withoutShared(exchange, former.request);
    const isLinkable = exchange.wire && (exchange.mockllm ?? 1) > 1 && exchange.turn !== undefined;
    if (!isLinkable || exchange.continues !== undefined) return { ...exchange, request };
    const ref = former.ref ?? digest(this.#formsOf(transcriptOf(exchange)).join('\0'), 8);
    const [link, parent] = this.#bestLink(exchange) ?? [];
    const document = { ...exchange, ...link, ref, request };
    const { wire: _, ...said } = link && parent ? continued(document, parent) : document;
    this.#note(exchange.prompt, { ref, exchange: () => said });
    return document;
  }

  #note(prompt: string | undefined, parent: Parent): void {
    pushTo(this.#parents, prompt?.trim(), parent);
    this.#refs.set(parent.ref, parent);
  }

  #formsOf(messages: Message[]): string[] {
    return messages.map((message) => {
      if (isWords(message)) return plainFormOf(message);
      if (!this.#forms.has(message)) this.#forms.set(message, plainFormOf(message));
      return this.#forms.get(message) as string;
    });
  }

  #withoutShared(exchange: Exchange, former: RequestRecord = {}): RequestRecord {
    const request = { ...exchange.request };
    for (const field of SHARED_FIELDS.filter((one) => former[one] === undefined)) {
      const value = request[field];
      let id = sharedIdOf(exchange, field);
      const isTaken = (): boolean => this.holds(`${field} ${id}`);
      // Someone may have edited the text that has this id. In format 1, texts that differ by per-run values share one.
      const mustBeEqual = value !== undefined && (exchange.mockllm ?? 1) > 1;
      while (mustBeEqual && isTaken() && !sameJson(this.#shared.get(`${field} ${id}`) as Json, value))
        id = digest(`${id}`);
      delete request[field];
      delete request[`${field}Id`];
      Object.assign(request, { [`${field}Id`]: id, [field]: isTaken() ? undefined : value });
      if (id !== undefined && value !== undefined && !isTaken()) this.#shared.set(`${field} ${id}`, value);
    }
    return request;
  }

  /** The keys that link an exchange to the document that holds most of its messages, and that document's exchange. */
  #bestLink(exchange: Exchange): [link: Exchange, parent: Exchange] | undefined {
    const { earlier = [], prompt, later = [], varies } = exchange;
    const messages = messagesIn(exchange);
    if (messages.length < 2) return undefined;
    const forms = this.#formsOf(messages);
    const prompts = [...earlier.filter(isWords).slice(-3), prompt];
    let best: { link: Exchange; parent: Exchange; left: number } | undefined;
    for (const candidate of prompts.flatMap((one) => this.#parents.get(one)?.slice(-MOST_TRIED) ?? []).reverse()) {
      const parent = candidate.exchange();
      const isRetry = parent?.turn === exchange.turn && parent?.step === exchange.step && parent?.prompt === prompt;
      if (!parent || parent.continues !== undefined || isRetry || this.#refs.get(candidate.ref) !== candidate) continue;
      const past = this.#formsOf(transcriptOf(parent));
      const inherited = new Set(parent.varies?.map((mark) => canonical({ ...mark })));
      const common = {
        continues: candidate.ref,
        varies: unlessEmpty(varies?.filter((mark) => !inherited.has(canonical({ ...mark })))),
      };
      const isPrefix = past.length <= forms.length && past.every((form, at) => form === forms[at]);
      if (isPrefix && prompt !== undefined && earlier.length >= past.length)
        return [{ ...common, earlier: unlessEmpty(earlier.slice(past.length)) }, parent];
      if (isPrefix && prompt === parent.prompt && earlier.length === (parent.earlier?.length ?? 0))
        return [
          { ...common, earlier: undefined, prompt: undefined, later: unlessEmpty(messages.slice(past.length)) },
          parent,
        ];
      const before = withRanges(earlier, forms, past);
      const after = withRanges(later, forms.slice(messages.length - later.length), past);
      const left = before.length + after.length;
      // A range is worth its link only where it stands for several messages.
      if (left < (best?.left ?? earlier.length + later.length))
        best = { link: { ...common, earlier: unlessEmpty(before), later: unlessEmpty(after) }, parent, left };
    }
    return best && [best.link, best.parent];
  }
}
