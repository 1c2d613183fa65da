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
import { type Cassette, entriesOf } from './cassette.js';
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

/** How many files one writer can add to by turns without parsing them again. */
const MOST_REMEMBERED = 64;

/** A file as a writer left it. */
interface Written {
  stamp: string;
  compactor: Compactor;
  hasCrlf: boolean;
  /** The size from which it is appended to. */
  appendFrom: number;
  /** Its bytes, unless it is large enough to be appended to. */
  content?: Buffer;
}

/** Changes whenever the file does. */
const stampOf = ({ ino, size, mtimeMs }: Stats): string => `${ino} ${size} ${mtimeMs}`;

const contentOf = (file: string): Buffer => (existsSync(file) ? readFileSync(file) : Buffer.alloc(0));

/** Whether the last document that some edits add is a recording, and so sealed. */
const addsSeal = (edits: Edit[]): boolean => edits.flatMap(({ add }) => add).at(-1)?.wire !== undefined;

/** The bytes that some edits add at the end of a file. */
function documentsOf(edits: Edit[], { compactor, hasCrlf }: Written): Buffer {
  const added = edits.flatMap(({ add }) => add.map((exchange) => formatDocument(compactor.compact(exchange))));
  return withLineEnds(Buffer.concat(added), hasCrlf);
}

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

/** Edits cassettes. Keep one for a series of edits, so that it can add to a file without parsing it. */
export class CassetteWriter {
  /**
   * The files that it last wrote. Every other writer replaces such a file, so an append that goes on after its lock
   * has expired lands in a file that is no longer the cassette.
   */
  readonly #written = new LRUCache<string, Written>({ max: MOST_REMEMBERED });

  /**
   * Applies edits to a cassette, creating it if need be and deleting it if no exchange is left. If the file is still as
   * it was `loaded`, it is not parsed again.
   */
  async edit(path: string, edits: Edit[], loaded?: Cassette): Promise<void> {
    const file = prepare(path);
    let appended = false;
    let missing = 0;
    await withLock(file, (lock) => {
      const last = this.#written.get(file);
      this.#written.delete(file);
      const onlyAdds = edits.every(({ remove, merge }) => !remove?.length && !merge);
      if (onlyAdds && last?.content && contentOf(file).equals(last.content))
        this.#replace(file, Buffer.concat([last.content, documentsOf(edits, last)]), last, lock, addsSeal(edits));
      else if (onlyAdds && last && !last.content && !appended && this.#tryAppend(file, edits, last)) {
        // This runs again if the lock was lost during the append, any part of which the next holder may have kept.
        appended = true;
        lock.confirm();
      } else missing = this.#rewrite(file, edits, lock, appended, loaded);
    });
    if (missing === 0) return;
    const added = edits.some(({ add }) => add.length > 0) ? '; what is new was added, so delete what is stale' : '';
    throw new MissingDocuments(
      `${path} was edited during the run, and ${count(missing, 'exchange')} to remove could not be found in it${added}`,
    );
  }

  /** Appends what the edits add, if the file is as this writer left it. */
  #tryAppend(file: string, edits: Edit[], last: Written): boolean {
    if (!existsSync(file)) return false;
    const descriptor = openSync(file, 'r+');
    try {
      const stats = fstatSync(descriptor);
      if (stampOf(stats) !== last.stamp) return false;
      append(descriptor, stats.size, documentsOf(edits, last));
      this.#written.set(file, { ...last, stamp: stampOf(fstatSync(descriptor)) });
      return true;
    } finally {
      closeSync(descriptor);
    }
  }

  /** Replaces a file, and remembers it unless it is large and does not end in a seal, which an append must follow. */
  #replace(file: string, content: Buffer, known: Omit<Written, 'stamp'>, lock: Lock, endsInSeal: boolean): void {
    const stamp = replaceFile(file, content, lock);
    const isSmall = content.length < known.appendFrom;
    if (isSmall || endsInSeal) this.#written.set(file, { ...known, stamp, content: isSmall ? content : undefined });
  }

  /** Writes a file again with some edits, keeping its line endings. Gives how many documents were not found. */
  #rewrite(file: string, edits: Edit[], lock: Lock, mayBeSaved: boolean, loaded?: Cassette): number {
    const content = contentOf(file);
    const read = normalize(content);
    const same = loaded?.bytes.equals(read) && !loaded.problem && !loaded.conflicted ? loaded : undefined;
    const bytes = same?.bytes ?? read;
    const before = splitDocuments(!same && edits.some((edit) => edit.resolve) ? resolveConflicts(bytes) : bytes);
    const left = mayBeSaved ? withoutSaved(edits, before) : edits;
    const { documents, compactor, missing } = applyEdits(before, left, same?.entries);
    const [last, after] = [documents.at(-1), Buffer.concat(documents)];
    if (!last) lock.remove();
    else if (!after.equals(bytes) || content.at(-1) === 0) {
      const appendFrom = edits.every(({ isBackup }) => isBackup) ? 0 : APPEND_FROM;
      const hasCrlf = content.includes('\r\n');
      this.#replace(file, withLineEnds(after, hasCrlf), { compactor, hasCrlf, appendFrom }, lock, isSealed(last));
    }
    return missing;
  }
}

/** Applies edits to a cassette, as `CassetteWriter.edit` does. */
export const editCassette = (path: string, edits: Edit[], loaded?: Cassette): Promise<void> =>
  new CassetteWriter().edit(path, edits, loaded);

/** Writes a cassette whole, in place of any that is there. */
export async function replaceCassette(path: string, content: Buffer): Promise<void> {
  const file = prepare(path);
  await withLock(file, (lock) => void replaceFile(file, content, lock));
}
