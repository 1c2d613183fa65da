import { statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { MockllmError } from '../base/errors.js';
import type { FileLine } from '../base/yaml.js';
import { idOf, isBlank, isSealed, mayHaveKey, normalize, soundExchange, splitDocuments } from './documents.js';
import { type Exchange, FORMAT_VERSION, type Head } from './exchange.js';
import { CONFLICT_MARKER, resolveConflicts } from './merge.js';
import { parseExchange } from './parse.js';
import { quickRead, quickText } from './quick-read.js';
import { checkWire } from './recording.js';

/** One file of exchanges. */
export class Cassette {
  /** Its path within its folder, without the extension: what `/@name` selects. */
  readonly name: string;
  readonly file: string;
  bytes: Buffer;
  entries: Entry[] = [];
  /** Why it could not be read, as `file:line: cause`. */
  fault?: string;
  /** Edited recordings that were not parsed at start-up. */
  unchecked: Entry[] = [];
  /** Whether it is a file that was asked for by name, and does not exist yet. */
  absent = false;
  /** Whether the file has merge conflicts, and `bytes` are what it will be once they are resolved. */
  conflicted = false;

  constructor(name: string, file: string, bytes: Buffer = Buffer.alloc(0)) {
    this.name = name;
    this.file = file;
    this.bytes = bytes;
  }

  /** The first thing wrong with it, as `file:line: cause`. Asking finishes the checks that start-up put off. */
  get problem(): string | undefined {
    this.check(this.unchecked.splice(0));
    const lacking = this.fault === undefined ? this.entries.find(lacksFile) : undefined;
    return lacking ? `${lacking.place}: file: ${lacking.exchange.file} does not exist` : this.fault;
  }

  /** Parses some of its entries, and notes the first fault. */
  check(entries: Entry[]): void {
    try {
      for (const entry of entries) void entry.exchange;
    } catch (error) {
      if (!(error instanceof MockllmError)) throw error;
      this.fault ??= error.message;
    }
  }

  /** Gives a broken cassette the entries that are sound, so that recording again can replace them. */
  salvage(): void {
    const resolved = resolveConflicts(this.bytes);
    this.conflicted = resolved !== this.bytes;
    this.bytes = resolved;
    lineStarts.delete(this);
    this.entries = splitDocuments(resolved).flatMap((bytes) => {
      const exchange = soundExchange(bytes);
      return exchange ? new Entry(this, bytes, exchange) : [];
    });
  }

  /** Notes that edits have been written to the file, which resolves its conflicts. */
  saved(): void {
    if (this.conflicted) this.fault = undefined;
    this.conflicted = false;
  }
}

/** Whether an entry's reply is in a file that is not there. */
export function lacksFile(entry: Entry): boolean {
  const path = entry.unread ? undefined : entry.exchange.file;
  if (path === undefined) return false;
  try {
    return !statSync(resolve(dirname(entry.cassette.file), path)).isFile();
  } catch {
    return true;
  }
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
  #id?: string;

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

  /** Names it by what it says, so that it is found again however its file has been laid out since. */
  get id(): string {
    this.#id ??= idOf(this.bytes, this.#exchange ?? soundExchange(this.bytes));
    return this.#id;
  }
}

const lineStarts = new WeakMap<Cassette, Map<number, number>>();

function countLines(bytes: Buffer): number {
  let lines = 0;
  for (let at = bytes.indexOf(0x0a); at >= 0; at = bytes.indexOf(0x0a, at + 1)) lines++;
  return lines;
}

function placeOf(cassette: Cassette, document: Buffer): FileLine {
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

/** How many more edited recordings may be parsed now, rather than when first used or asked about. */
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
  const text = bytes.toString();
  const conflict = CONFLICT_MARKER.exec(text);
  if (conflict) {
    const { file, line } = placeOf(cassette, bytes);
    throw new MockllmError(
      `${file}:${line + countLines(Buffer.from(text.slice(0, conflict.index)))}: a merge conflict marker; resolve the conflict, or record again`,
    );
  }
  if (isBlank(bytes)) return undefined;
  if (budget.parses-- <= 0 && keepsItsLayout(text) && hintOf(bytes)) {
    const entry = new Entry(cassette, bytes);
    cassette.unchecked.push(entry);
    return entry;
  }
  const exchange = parseDocument(cassette, bytes, sealed);
  return exchange && new Entry(cassette, bytes, exchange);
}

/** Finds the documents of a file. A broken cassette has a `problem` and no entries, so that no part of it misleads. */
export function readCassette(name: string, file: string, content: Buffer, budget: Budget): Cassette {
  const cassette = new Cassette(name, file, normalize(content));
  try {
    for (const bytes of splitDocuments(cassette.bytes)) {
      const entry = readEntry(cassette, bytes, budget);
      if (entry) cassette.entries.push(entry);
    }
  } catch (error) {
    if (!(error instanceof MockllmError)) throw error;
    // A document whose check was put off comes earlier in the file.
    cassette.check(cassette.unchecked.splice(0));
    cassette.fault ??= error.message;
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
      (other) => mayHaveKey(other.bytes, 'system') && other.head.request?.system !== undefined,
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
    const continuing = mayHaveKey(cassette.bytes, 'previous') ? cassette.entries : [];
    ids = new Set(continuing.flatMap((entry) => entry.head.request?.previous ?? []));
    continuedIds.set(cassette, ids);
  }
  return ids.has(head.id);
}
