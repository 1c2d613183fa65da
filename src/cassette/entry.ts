import { digest } from '../base/digest.js';
import { MockllmError } from '../base/errors.js';
import { canonical, isObject, type Json, type JsonObject, omit } from '../base/json.js';
import type { Cassette } from './cassette.js';
import { isSealed } from './documents.js';
import { type Exchange, FORMAT_VERSION, type Head, type Wire } from './exchange.js';
import { continued } from './links.js';
import { isRange, messagesIn, plainFormOf } from './messages.js';
import { parseExchange } from './parse.js';
import { type Opening, peekHeader, peekNested, peekOpening, peekTake } from './peek.js';

/** When an exchange was recorded, and the vars of that run. */
export interface RunFacts {
  at?: string;
  vars: Record<string, string>;
}

/**
 * An id for an exchange: `<digest of its content>.<digest of its request>`. Layout does not change it, and nor does
 * which document stores what they share. The second part lets a search skip most documents unparsed.
 */
export function exchangeId(exchange: Exchange): string {
  const { earlier = [], later = [], request = {} } = exchange;
  const settings = omit(request as JsonObject, ['paramsId', 'definitionsId', 'systemId']);
  // In format 1, the text behind a system prompt's id may be that of another run.
  if ((exchange.mockllm ?? 1) === 1 && request.systemId !== undefined) settings.system = request.systemId;
  const content = omit(exchange as JsonObject, ['earlier', 'later', 'ref', 'varies', 'request']);
  content.settings = settings;
  content.messages = [earlier.map(plainFormOf), later.map(plainFormOf)];
  return `${digest(canonical(content), 16)}.${exchange.wire?.digest ?? ''}`;
}

/** The digest of the request that an id holds. */
export const requestDigestOf = (id: string): string => id.slice(id.indexOf('.') + 1);

/** A recording's header, if it can be read without the parser and its values have the right types. */
function headerOf(bytes: Buffer): Head | undefined {
  const keys: Head = peekHeader(bytes) ?? {};
  const {
    mockllm = 0,
    prompt = '',
    body = '',
    marker = '',
    ref = '',
    continues = '',
    step = 0,
    earlier = [],
    later = [],
  } = keys;
  const isTyped =
    [prompt, body, marker, ref, continues].every((text) => typeof text === 'string') &&
    [earlier, later].every(
      (some) => Array.isArray(some) && some.every((one) => typeof one === 'string' || isObject(one as Json)),
    );
  return isTyped && typeof step === 'number' && mockllm >= 1 && mockllm <= FORMAT_VERSION
    ? Object.assign(keys, { wire: {} })
    : undefined;
}

/** What some code gives, or `undefined` where that fails on a broken document. */
function unlessBroken<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof MockllmError) return undefined;
    throw error;
  }
}

/** A document in a cassette. It is parsed when it is first needed. */
export class Entry {
  readonly cassette: Cassette;
  readonly bytes: Buffer;
  /** Whether it was loaded without being parsed, as a recording in mockllm's own layout is. */
  readonly isLazy: boolean;
  #document?: Exchange;
  #opening?: Opening;
  #head?: Head;
  #exchange?: Exchange;
  #prompt?: string;
  #isOrphan?: boolean;
  #id?: string;

  constructor(cassette: Cassette, bytes: Buffer, document?: Exchange) {
    this.cassette = cassette;
    this.bytes = bytes;
    this.isLazy = document === undefined;
    this.#document = document;
  }

  /** An entry for an edited recording that is not parsed yet, if its header can be read by itself. */
  static withHeader(cassette: Cassette, bytes: Buffer): Entry | undefined {
    const entry = new Entry(cassette, bytes);
    entry.#opening = peekOpening(bytes) ?? headerOf(bytes);
    return entry.#opening && entry;
  }

  /** The document as it is written. Throws, naming the file and line, if it is broken. */
  get document(): Exchange {
    const { bytes } = this;
    this.#document ??= parseExchange(bytes, () => this.cassette.placeOf(bytes), isSealed(bytes)) ?? {};
    return this.#document;
  }

  /** The document with all that it shares with others. It still `continues` one only if that one is missing. */
  get exchange(): Exchange {
    if (this.#exchange) return this.#exchange;
    const { links } = this.cassette;
    for (const entry of links.lineOf(this, (one) => one.#exchange !== undefined)) {
      const parent = links.parentOf(entry);
      const past = parent ? parent.#exchange : undefined;
      const own = links.withShared(entry.document);
      entry.#exchange = past && past.continues === undefined ? continued(own, past) : own;
    }
    return this.exchange;
  }

  get isParsed(): boolean {
    return this.#document !== undefined;
  }

  get soundDocument(): Exchange | undefined {
    return unlessBroken(() => this.document);
  }

  get soundExchange(): Exchange | undefined {
    return unlessBroken(() => this.exchange);
  }

  /** The keys that it is indexed by, which are quicker to read than the whole. The model's replies may be left out. */
  get head(): Head {
    const known = this.#head ?? this.#exchange;
    if (known) return known;
    const { links } = this.cassette;
    for (const entry of links.lineOf(this, (one) => (one.#head ?? one.#exchange) !== undefined)) {
      const parent = links.parentOf(entry);
      const past = parent && (parent.#head ?? parent.#exchange);
      const own = entry.#document ?? headerOf(entry.bytes);
      // A range counts the replies too.
      if (!own || messagesIn(own).some(isRange)) entry.#head = entry.exchange;
      else entry.#head = past && past.continues === undefined ? continued(own, past) : own;
    }
    return this.head;
  }

  /** Start-up asks these of every recording, so they are read from its first lines where they can be. */
  #open(): Opening {
    this.#opening ??= this.#document ?? peekOpening(this.bytes) ?? headerOf(this.bytes) ?? this.soundDocument ?? {};
    return this.#opening;
  }

  /** Its own `ref`, or that of the document which it continues. */
  link(key: 'ref' | 'continues'): string | undefined {
    return this.#open()[key];
  }

  /** Whether a document that it continues is missing, so that its messages are not all known. */
  get isOrphan(): boolean {
    if (this.link('continues') === undefined) this.#isOrphan = false;
    if (this.#isOrphan === undefined) {
      const { links } = this.cassette;
      for (const entry of links.lineOf(this, (one) => one.#isOrphan !== undefined)) {
        const parent = links.parentOf(entry);
        entry.#isOrphan = entry.link('continues') !== undefined && (parent ? parent.#isOrphan !== false : true);
      }
    }
    return this.#isOrphan === true;
  }

  /** Its latest prompt, which a later step of a turn leaves to the document that it continues. */
  get prompt(): string | undefined {
    const { prompt, continues } = this.#open();
    const parent = prompt === undefined && continues !== undefined ? this.cassette.links.parentOf(this) : undefined;
    this.#prompt ??= parent ? (parent.#prompt ?? unlessBroken(() => this.head.prompt)) : prompt;
    return this.#prompt;
  }

  /** Masking needs these facts of every recording, so a sealed one is not parsed for them. */
  get run(): RunFacts {
    if (!this.#document && isSealed(this.bytes)) {
      const { at } = peekTake(this.bytes);
      const vars = peekNested(this.bytes, 'request', 'vars', {});
      if (typeof at === 'string' && isObject(vars)) return { at, vars: vars as RunFacts['vars'] };
    }
    const { wire, request } = this.document;
    return { at: wire?.clock ?? wire?.at, vars: request?.vars ?? {} };
  }

  /** Where it was recorded from. A hand-written reply has an origin if its request line does. */
  get source(): Pick<Wire, 'origin' | 'upstream'> {
    if (!this.#document && isSealed(this.bytes)) {
      const origin = peekNested(this.bytes, 'wire', 'origin', '');
      const upstream = origin && peekNested(this.bytes, 'wire', 'upstream', '');
      if (typeof origin === 'string' && typeof upstream === 'string')
        return { origin: origin || undefined, upstream: upstream || undefined };
    }
    const { wire, http = '' } = this.soundDocument ?? {};
    return { origin: wire?.origin ?? /^\w+ (https?:\/\/[^/?\s]+)/.exec(http)?.[1], upstream: wire?.upstream };
  }

  /** Whether it is a turn of the queue. */
  get queued(): boolean {
    return !this.isLazy && this.document.queue === true;
  }

  /** The line of its first key. */
  get line(): number {
    return this.cassette.placeOf(this.bytes).line + (this.bytes[0] === 0x2d ? 1 : 0);
  }

  /** `file:line` */
  get place(): string {
    return `${this.cassette.file}:${this.line}`;
  }

  /** A digest of its content, by which an edit finds it again even if the file has been reformatted. */
  get id(): string {
    if (this.#id === undefined) {
      const exchange = this.soundExchange ?? this.soundDocument;
      this.#id = exchange && Object.keys(exchange).length > 0 ? exchangeId(exchange) : `${digest(this.bytes, 16)}.`;
    }
    return this.#id;
  }
}
