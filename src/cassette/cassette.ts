import { statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { MockllmError } from '../base/errors.js';
import type { FileLine } from '../base/yaml.js';
import { CONFLICT_MARKER, isBlank, isSealed, normalize, soundExchange, splitDocuments } from './documents.js';
import { Entry } from './entry.js';
import { FORMAT_VERSION } from './exchange.js';
import { Links } from './links.js';
import { parseExchange } from './parse.js';
import { hasRecordingLayout, mayHaveKey } from './peek.js';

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
  #links?: Links;
  #continuedIds?: Set<string | undefined>;

  constructor(name: string, file: string, bytes: Buffer = Buffer.alloc(0)) {
    this.name = name;
    this.file = file;
    this.bytes = bytes;
  }

  /** The first thing wrong with it, as `file:line: cause`. Asking finishes the checks that start-up put off. */
  get problem(): string | undefined {
    this.check(this.unchecked.splice(0));
    if (this.fault !== undefined) return this.fault;
    for (const entry of this.entries.filter(({ isLazy }) => !isLazy)) {
      if (lacksFile(entry)) return `${entry.place}: file: ${entry.document.file} does not exist`;
      const wrong = this.links.wrongLinkOf(entry);
      if (wrong) return `${entry.place}: ${wrong}`;
    }
    return undefined;
  }

  /** Parses some of its entries, and notes the first fault. */
  check(entries: Entry[]): void {
    try {
      for (const entry of entries) void entry.document;
    } catch (error) {
      if (!(error instanceof MockllmError)) throw error;
      this.fault ??= error.message;
    }
  }

  /** Gives a broken cassette the entries that are sound once it is `resolved`, so that recording can replace them. */
  salvage(resolved: Buffer): void {
    this.conflicted = resolved !== this.bytes;
    this.bytes = resolved;
    this.#startLines = undefined;
    this.#links = undefined;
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

  get links(): Links {
    this.#links ??= new Links(this.entries);
    return this.#links;
  }

  /** Whether one of its requests continues the reply that has this id, as `previous_response_id` does. */
  isContinuedById(replyId: string | undefined): boolean {
    this.#continuedIds ??= new Set(
      mayHaveKey(this.bytes, 'previous') ? this.entries.flatMap((entry) => entry.document.request?.previous ?? []) : [],
    );
    return this.#continuedIds.has(replyId);
  }
}

/** Whether an entry's reply is in a file that is not there. */
export function lacksFile(entry: Entry): boolean {
  const path = entry.isLazy ? undefined : entry.document.file;
  if (path === undefined) return false;
  try {
    return !statSync(resolve(dirname(entry.cassette.file), path)).isFile();
  } catch {
    return true;
  }
}

const countLines = (bytes: Buffer): number => bytes.toString('latin1').match(/\n/g)?.length ?? 0;

function startLinesOf(file: Buffer): Map<number, number> {
  const starts = new Map<number, number>();
  let line = 1;
  for (const document of splitDocuments(file)) {
    starts.set(document.byteOffset, line);
    line += countLines(document);
  }
  return starts;
}

const VERSION_AT = '---\nmockllm: '.length;

function readEntry(cassette: Cassette, bytes: Buffer, isEager: boolean): Entry | undefined {
  const sealed = isSealed(bytes);
  if (sealed && (bytes[VERSION_AT] as number) <= 0x30 + FORMAT_VERSION && bytes[VERSION_AT + 1] === 0x0a)
    return new Entry(cassette, bytes);
  // Only its layout is looked at, which is ASCII.
  const text = bytes.toString('latin1');
  const conflict = (text.includes('<<<<<<<') || text.includes('>>>>>>>')) && CONFLICT_MARKER.exec(text);
  if (conflict) {
    const { file, line } = cassette.placeOf(bytes);
    throw new MockllmError(
      `${file}:${line + countLines(bytes.subarray(0, conflict.index))}: a merge conflict marker; resolve the conflict, or record again`,
    );
  }
  const unparsed = !isEager && hasRecordingLayout(text) && Entry.withHeader(cassette, bytes);
  if (unparsed) {
    cassette.unchecked.push(unparsed);
    return unparsed;
  }
  if (isBlank(bytes)) return undefined;
  const exchange = parseExchange(bytes, () => cassette.placeOf(bytes), sealed);
  return exchange && new Entry(cassette, bytes, exchange);
}

/**
 * Finds the documents of a file. Unless it `isEager`, edited recordings are parsed only when they are used or asked about.
 * A broken cassette has a `problem` and no entries, so that no part of it misleads.
 */
export function readCassette(name: string, file: string, content: Buffer, isEager: boolean): Cassette {
  const cassette = new Cassette(name, file, normalize(content));
  try {
    for (const bytes of splitDocuments(cassette.bytes)) {
      const entry = readEntry(cassette, bytes, isEager);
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

/** An entry for each of some documents, blank and broken ones too, as an edit must keep those. */
export function entriesOf(documents: Buffer[]): Entry[] {
  const cassette = new Cassette('', '');
  cassette.entries = documents.map(
    (bytes) => new Entry(cassette, bytes, isSealed(bytes) ? undefined : (soundExchange(bytes) ?? {})),
  );
  return cassette.entries;
}
