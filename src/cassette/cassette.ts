import { MockllmError } from '../base/errors.js';
import type { Place } from '../base/yaml.js';
import { documentId, isSealed, normalize, splitDocuments } from './documents.js';
import { type Exchange, FORMAT_VERSION, type Head } from './exchange.js';
import { parseExchange } from './parse.js';
import { quickRead, quickText } from './quick-read.js';
import { checkWire } from './recording.js';

/** One file of exchanges. */
export interface Cassette {
  /** Its path within its folder, without the extension: what `/@name` selects. */
  name: string;
  file: string;
  bytes: Buffer;
  entries: Entry[];
  /** Why it cannot be served, as `file:line: cause`. */
  problem?: string;
}

const LAST_PROMPT = /\nprompt: ([^\n]*)\nturn: \d+\nstep: \d+\nrequest:/;
const GLIMPSE_BYTES = 320;

/** A document in a cassette. It is parsed when it is first needed. */
export class Entry {
  readonly cassette: Cassette;
  readonly bytes: Buffer;
  /** Whether it is known, without reading it, to be a recording. */
  readonly unread: boolean;
  #hint?: Head;
  #exchange?: Exchange;
  #line?: number;

  constructor(cassette: Cassette, bytes: Buffer, exchange?: Exchange) {
    this.cassette = cassette;
    this.bytes = bytes;
    this.unread = exchange === undefined;
    this.#exchange = exchange;
  }

  /** Enough of the head to index it: the words, marker and step, and whether it has a `wire`. */
  get hint(): Head {
    this.#hint ??= this.#exchange ?? hintOf(this.bytes) ?? this.exchange;
    return this.#hint;
  }

  /** Its prompt, if that is the user's last message and can be seen at a glance. */
  get glimpse(): string | undefined {
    const inline = this.unread ? LAST_PROMPT.exec(this.bytes.toString('utf8', 0, GLIMPSE_BYTES))?.[1] : undefined;
    return inline && quickText(inline);
  }

  /** Whether it is a turn of the queue. */
  get queued(): boolean {
    return !this.unread && this.hint.queue === true;
  }

  /** Which requests it answers. */
  get head(): Head {
    return this.exchange;
  }

  /** The whole document. Throws, naming the file and line, if it is broken. */
  get exchange(): Exchange {
    this.#exchange ??= parseDocument(this.cassette, this.bytes, isSealed(this.bytes)) ?? {};
    return this.#exchange;
  }

  /** The line of its first key. */
  get line(): number {
    this.#line ??= placeOf(this.cassette, this.bytes).line + (this.bytes[0] === 0x2d ? 1 : 0);
    return this.#line;
  }

  /** `file:line` */
  get place(): string {
    return `${this.cassette.file}:${this.line}`;
  }

  get id(): string {
    return documentId(this.bytes);
  }
}

const lineStarts = new WeakMap<Cassette, Map<number, number>>();

function countLines(bytes: Buffer): number {
  let lines = 0;
  for (let at = bytes.indexOf(0x0a); at >= 0; at = bytes.indexOf(0x0a, at + 1)) lines++;
  return lines;
}

function placeOf(cassette: Cassette, document: Buffer): Place {
  let starts = lineStarts.get(cassette);
  if (!starts) {
    starts = new Map();
    lineStarts.set(cassette, starts);
    let line = 1;
    for (const bytes of splitDocuments(cassette.bytes)) {
      starts.set(bytes.byteOffset, line);
      line += countLines(bytes);
    }
  }
  return { file: cassette.file, line: starts.get(document.byteOffset) ?? 1 };
}

function parseDocument(cassette: Cassette, bytes: Buffer, sealed: boolean): Exchange | undefined {
  return parseExchange(bytes, () => placeOf(cassette, bytes), sealed ? undefined : checkWire);
}

/** How many more edited recordings may be parsed now, to report their faults at start-up. */
export interface Budget {
  parses: number;
}

const REQUEST = Buffer.from('\nrequest:');
const RECORDED = {};
const VERSION_AT = '---\nmockllm: '.length;

/** The words, marker and step of a recording, which mockllm writes before its `request`. */
function hintOf(bytes: Buffer): Head | undefined {
  const request = bytes.indexOf(REQUEST);
  const hint: Head | undefined = request < 0 ? undefined : quickRead(bytes.toString('utf8', 0, request + 1));
  const { mockllm, prompt = '', body = '', marker = '', step = 0 } = (hint ?? {}) as Exchange;
  if (!hint || mockllm !== FORMAT_VERSION || typeof step !== 'number') return undefined;
  hint.wire = RECORDED;
  return typeof prompt === 'string' && typeof body === 'string' && typeof marker === 'string' ? hint : undefined;
}

/** Whether an edited document is still a recording, with nothing that indexes it after its `request`. */
const keepsItsLayout = (text: string): boolean =>
  /\nrequest:.*(?:\n(?:[ #].*|(?:reply|id|finish|usage|end):.*)?)*\nwire:\n(?:(?:[ #].*)?\n)*$/.test(text) &&
  !/^(?:earlier|later): (?!\[")/m.test(text);

function readEntry(cassette: Cassette, bytes: Buffer, budget: Budget): Entry | undefined {
  const sealed = isSealed(bytes);
  if (sealed && bytes[VERSION_AT] === 0x30 + FORMAT_VERSION) return new Entry(cassette, bytes);
  if (budget.parses-- <= 0 && keepsItsLayout(bytes.toString()) && hintOf(bytes)) return new Entry(cassette, bytes);
  const text = bytes.toString();
  const conflict = /^(<{7}|>{7}) /m.exec(text);
  if (conflict) {
    const { file, line } = placeOf(cassette, bytes);
    throw new MockllmError(
      `${file}:${line + countLines(Buffer.from(text.slice(0, conflict.index)))}: a merge conflict marker; resolve the conflict, or record again`,
    );
  }
  if (!/^(?!---(?:[ \t]+#.*)?\s*$|\.\.\.\s*$|%)[ \t]*[^\s#]/m.test(text)) return undefined;
  const exchange = parseDocument(cassette, bytes, sealed);
  return exchange && new Entry(cassette, bytes, exchange);
}

/** Finds the documents of a file. A broken cassette has a `problem` and no entries, so that no part of it misleads. */
export function readCassette(name: string, file: string, content: Buffer, budget: Budget): Cassette {
  const cassette: Cassette = { name, file, bytes: normalize(content), entries: [] };
  try {
    for (const bytes of splitDocuments(cassette.bytes)) {
      const entry = readEntry(cassette, bytes, budget);
      if (entry) cassette.entries.push(entry);
    }
  } catch (error) {
    if (!(error instanceof MockllmError)) throw error;
    cassette.problem = error.message;
    cassette.entries = [];
  }
  return cassette;
}

const systemHolders = new WeakMap<Cassette, Map<string | undefined, Entry>>();

/** The entry that holds the text of an entry's system prompt, if the cassette has it. */
export function systemHolder(entry: Entry): Entry | undefined {
  const { system, systemId } = entry.head.request ?? {};
  if (system !== undefined || systemId === undefined) return system === undefined ? undefined : entry;
  let holders = systemHolders.get(entry.cassette);
  if (!holders) {
    const holding = entry.cassette.entries.filter(
      (other) => other.bytes.includes('system:') && other.head.request?.system !== undefined,
    );
    holders = new Map(holding.map((other) => [other.head.request?.systemId, other]));
    systemHolders.set(entry.cassette, holders);
  }
  return holders.get(systemId);
}

const continuedIds = new WeakMap<Cassette, Set<string | undefined>>();

/** Whether a recorded request in an entry's cassette continues that entry's reply by its id. */
export function isContinued({ cassette, head }: Entry): boolean {
  let ids = continuedIds.get(cassette);
  if (!ids) {
    const continuing = cassette.bytes.includes('previous:') ? cassette.entries : [];
    ids = new Set(continuing.flatMap((entry) => entry.head.request?.previous ?? []));
    continuedIds.set(cassette, ids);
  }
  return ids.has(head.id);
}
