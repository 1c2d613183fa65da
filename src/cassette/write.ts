import {
  closeSync,
  existsSync,
  fstatSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readFileSync,
  realpathSync,
  type Stats,
  statSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { LRUCache } from 'lru-cache';
import { MockllmError } from '../base/errors.js';
import { MB } from '../base/limits.js';
import { count } from '../base/text.js';
import { entriesOf } from './cassette.js';
import type { Compactor } from './compact.js';
import { isSealed, normalize, splitDocuments, withLineEnds } from './documents.js';
import { applyEdits, type Edit } from './edit.js';
import { exchangeId } from './entry.js';
import { formatDocument } from './format.js';
import { type Lock, withLock } from './lock.js';
import { resolveConflicts } from './merge.js';

export type { Edit };

/** Documents that were to be removed are no longer in their file. The rest of the edits were made. */
export class MissingDocuments extends MockllmError {}

/** A file larger than this is appended to, so that a long recording does not rewrite it each time. */
export const APPEND_FROM = MB / 4;

/** How many large files one writer can append to by turns. */
const MOST_APPENDABLE = 16;

/** Changes whenever the file does. */
const stampOf = ({ ino, size, mtimeMs }: Stats): string => `${ino} ${size} ${mtimeMs}`;

/** Grows the file with zeros and then fills them, so that a reader can tell an append that was cut short. */
function append(descriptor: number, size: number, content: Buffer): void {
  try {
    ftruncateSync(descriptor, size + content.length);
    for (let done = 0; done < content.length; )
      done += writeSync(descriptor, content, done, content.length - done, size + done);
  } catch (error) {
    ftruncateSync(descriptor, size);
    throw error;
  }
}

/** Replaces a file, keeping its permissions. Gives the stamp of the new one. */
function replaceFile(file: string, content: Buffer, lock: Lock): string {
  let stamp = '';
  lock.replace((draft) => {
    writeFileSync(draft, content, { flush: true, mode: statSync(file, { throwIfNoEntry: false })?.mode });
    stamp = stampOf(statSync(draft));
  });
  return stamp;
}

/** Edits without the exchanges that are already among some documents. */
function withoutSaved(edits: Edit[], documents: Buffer[]): Edit[] {
  const saved = new Set(entriesOf(documents).map(({ id }) => id));
  return edits.map(({ add }) => ({ add: add.filter((exchange) => !saved.has(exchangeId(exchange))) }));
}

/** The file that a cassette's path leads to, in a folder that exists. */
function prepare(path: string): string {
  mkdirSync(dirname(path), { recursive: true });
  return existsSync(path) ? realpathSync(path) : path;
}

/** Edits cassettes. Keep one for a series of edits, so that it can append to a large file instead of rewriting it. */
export class CassetteWriter {
  /**
   * The large files that it last wrote, and what each holds. Every other writer replaces such a file, so an append
   * that goes on after its lock has expired lands in a file that is no longer the cassette.
   */
  readonly #appendable = new LRUCache<string, { stamp: string; compactor: Compactor; hasCrlf: boolean }>({
    max: MOST_APPENDABLE,
  });

  /** Applies edits to a cassette, creating it if need be and deleting it if no exchange is left. */
  async edit(path: string, edits: Edit[]): Promise<void> {
    const file = prepare(path);
    let appended = false;
    let missing = 0;
    await withLock(file, (lock) => {
      // This runs again if the lock was lost during an append, any part of which the next holder may have kept.
      if (appended || !this.#tryAppend(file, edits)) missing = this.#rewrite(file, edits, lock, appended);
      else {
        appended = true;
        lock.confirm();
      }
    });
    if (missing === 0) return;
    const added = edits.some(({ add }) => add.length > 0) ? '; what is new was added, so delete what is stale' : '';
    throw new MissingDocuments(
      `${path} was edited during the run, and ${count(missing, 'exchange')} to remove could not be found in it${added}`,
    );
  }

  /** Appends the edits if they only add, and the file is as this writer left it. */
  #tryAppend(file: string, edits: Edit[]): boolean {
    const last = this.#appendable.get(file);
    this.#appendable.delete(file);
    if (!last || !existsSync(file) || edits.some((edit) => edit.remove?.length)) return false;
    const descriptor = openSync(file, 'r+');
    try {
      const stats = fstatSync(descriptor);
      if (stampOf(stats) !== last.stamp) return false;
      const added = edits.flatMap(({ add }) => add.map((exchange) => formatDocument(last.compactor.compact(exchange))));
      append(descriptor, stats.size, withLineEnds(Buffer.concat(added), last.hasCrlf));
      this.#appendable.set(file, { ...last, stamp: stampOf(fstatSync(descriptor)) });
      return true;
    } finally {
      closeSync(descriptor);
    }
  }

  /** Writes a file again with some edits, keeping its line endings. Gives how many documents were not found. */
  #rewrite(file: string, edits: Edit[], lock: Lock, mayBeSaved: boolean): number {
    const content = existsSync(file) ? readFileSync(file) : Buffer.alloc(0);
    const bytes = normalize(content);
    const before = splitDocuments(edits.some((edit) => edit.resolve) ? resolveConflicts(bytes) : bytes);
    const { documents, compactor, missing } = applyEdits(before, mayBeSaved ? withoutSaved(edits, before) : edits);
    const [last, after] = [documents.at(-1), Buffer.concat(documents)];
    if (!last) lock.remove();
    else if (!after.equals(bytes) || content.at(-1) === 0) {
      const hasCrlf = content.includes('\r\n');
      const stamp = replaceFile(file, withLineEnds(after, hasCrlf), lock);
      if (after.length >= APPEND_FROM && isSealed(last)) this.#appendable.set(file, { stamp, compactor, hasCrlf });
    }
    return missing;
  }
}

/** Applies edits to a cassette, as `CassetteWriter.edit` does. */
export const editCassette = (path: string, edits: Edit[]): Promise<void> => new CassetteWriter().edit(path, edits);

/** Writes a cassette whole, in place of any that is there. */
export async function replaceCassette(path: string, content: Buffer): Promise<void> {
  const file = prepare(path);
  await withLock(file, (lock) => void replaceFile(file, content, lock));
}
