import { statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { MockllmError } from '../base/errors.js';
import { isObject } from '../base/json.js';
import type { FileLine } from '../base/yaml.js';
import { idOf, isBlank, isSealed, normalize, soundExchange, splitDocuments } from './documents.js';
import { type Exchange, FORMAT_VERSION, type Head } from './exchange.js';
import { CONFLICT_MARKER, resolveConflicts } from './merge.js';
import { parseExchange } from './parse.js';
import { Header, hasRecordingLayout, mayHaveKey, peekNested } from './peek.js';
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
  /** The line on which each document starts, by its offset. */
  #startLines?: Map<number, number>;
  #systemHolders?: Map<string | undefined, Entry>;
  #continuedIds?: Set<string | undefined>;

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
    this.#startLines = undefined;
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

  /** The file and line at which one of its documents starts. */
  placeOf(document: Buffer): FileLine {
    this.#startLines ??= startLinesOf(this.bytes);
    return { file: this.file, line: this.#startLines.get(document.byteOffset) ?? 1 };
  }

  /** The entry that stores the text of a system prompt. Others that had the same prompt store only its id. */
  holderOfSystem(systemId: string): Entry | undefined {
    this.#systemHolders ??= new Map(
      this.entries
        .filter((entry) => mayHaveKey(entry.bytes, 'system') && entry.exchange.request?.system !== undefined)
        .map((entry) => [entry.exchange.request?.systemId, entry]),
    );
    return this.#systemHolders.get(systemId);
  }

  /** Whether one of its requests continues the reply that has this id, as `previous_response_id` does. */
  continues(replyId: string | undefined): boolean {
    this.#continuedIds ??= new Set(
      mayHaveKey(this.bytes, 'previous') ? this.entries.flatMap((entry) => entry.exchange.request?.previous ?? []) : [],
    );
    return this.#continuedIds.has(replyId);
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

/** When an exchange was recorded, and the vars of that run. */
export interface RunFacts {
  at?: string;
  vars: Record<string, string>;
}

/** A document in a cassette. It is parsed when it is first needed. */
export class Entry {
  readonly cassette: Cassette;
  readonly bytes: Buffer;
  /** Whether it was loaded without being parsed. Only a recording can be. */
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

  /** The keys that it is indexed by: the user's messages, marker and step. `wire` tells only whether it is a recording. */
  get hint(): Head {
    this.#hint ??= this.#exchange ?? indexKeysOf(this.bytes) ?? this.exchange;
    return this.#hint;
  }

  /** The user's last message, if it can be read without parsing even the header. */
  get glimpse(): string | undefined {
    if (!this.unread) return undefined;
    const header = new Header(this.bytes);
    const prompt = header.get('prompt');
    return typeof prompt === 'string' && !header.has('later') && !header.has('http') ? prompt : undefined;
  }

  /** Masking needs these facts of every recording, so a sealed one is not parsed for them. */
  get run(): RunFacts {
    if (isSealed(this.bytes)) {
      const at = peekNested(this.bytes, 'wire', 'clock', peekNested(this.bytes, 'wire', 'at'));
      const vars = peekNested(this.bytes, 'request', 'vars', {});
      if (typeof at === 'string' && isObject(vars)) return { at, vars: vars as RunFacts['vars'] };
    }
    const { wire, request } = this.exchange;
    return { at: wire?.clock ?? wire?.at, vars: request?.vars ?? {} };
  }

  /** Whether it is a turn of the queue. */
  get queued(): boolean {
    return !this.unread && this.hint.queue === true;
  }

  /** The whole document, typed as only the keys that say which requests it answers. */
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
    this.#line ??= this.cassette.placeOf(this.bytes).line + (this.bytes[0] === 0x2d ? 1 : 0);
    return this.#line;
  }

  /** `file:line` */
  get place(): string {
    return `${this.cassette.file}:${this.line}`;
  }

  /** A digest of its content, by which an edit finds it again even if the file has been reformatted. */
  get id(): string {
    this.#id ??= idOf(this.bytes, this.#exchange ?? soundExchange(this.bytes));
    return this.#id;
  }
}

function countLines(bytes: Buffer): number {
  let lines = 0;
  for (let at = bytes.indexOf(0x0a); at >= 0; at = bytes.indexOf(0x0a, at + 1)) lines++;
  return lines;
}

function startLinesOf(file: Buffer): Map<number, number> {
  const starts = new Map<number, number>();
  let line = 1;
  for (const document of splitDocuments(file)) {
    starts.set(document.byteOffset, line);
    line += countLines(document);
  }
  return starts;
}

function parseDocument(cassette: Cassette, bytes: Buffer, sealed: boolean): Exchange | undefined {
  return parseExchange(bytes, () => cassette.placeOf(bytes), sealed ? undefined : checkWire);
}

/** How many more edited recordings may be parsed now, rather than when first used or asked about. */
export interface Budget {
  parses: number;
}

const VERSION_AT = '---\nmockllm: '.length;

/** A recording's header, if it can be read without the parser and its values have the right types. */
function indexKeysOf(bytes: Buffer): Head | undefined {
  const keys: Exchange = new Header(bytes).all() ?? {};
  const { mockllm, prompt = '', body = '', marker = '', step = 0 } = keys;
  if (mockllm !== FORMAT_VERSION || typeof step !== 'number') return undefined;
  keys.wire = {};
  return typeof prompt === 'string' && typeof body === 'string' && typeof marker === 'string' ? keys : undefined;
}

function readEntry(cassette: Cassette, bytes: Buffer, budget: Budget): Entry | undefined {
  const sealed = isSealed(bytes);
  if (sealed && bytes[VERSION_AT] === 0x30 + FORMAT_VERSION) return new Entry(cassette, bytes);
  const text = bytes.toString();
  const conflict = CONFLICT_MARKER.exec(text);
  if (conflict) {
    const { file, line } = cassette.placeOf(bytes);
    throw new MockllmError(
      `${file}:${line + countLines(Buffer.from(text.slice(0, conflict.index)))}: a merge conflict marker; resolve the conflict, or record again`,
    );
  }
  if (isBlank(bytes)) return undefined;
  if (budget.parses-- <= 0 && hasRecordingLayout(text) && indexKeysOf(bytes)) {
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
    // The first fault in the file is the one to report, and it may be in a document that has not been parsed yet.
    cassette.check(cassette.unchecked.splice(0));
    cassette.fault ??= error.message;
    cassette.entries = [];
  }
  return cassette;
}

/** The entry that holds the text of an entry's system prompt, if the cassette has it. */
export function systemHolder(entry: Entry): Entry | undefined {
  const { system, systemId } = entry.exchange.request ?? {};
  if (system !== undefined) return entry;
  return systemId === undefined ? undefined : entry.cassette.holderOfSystem(systemId);
}

/** Whether a recorded request in an entry's cassette continues that entry's reply by its id. */
export const isContinued = ({ cassette, exchange }: Entry): boolean => cassette.continues(exchange.id);
