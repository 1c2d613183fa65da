import { statSync } from 'node:fs';
import { exchangeId } from '../cassette/entry.js';
import { APPEND_FROM, type Edit } from '../cassette/write.js';

/** How often a large cassette is written again for a replacement before the rest wait. */
const MOST_REWRITES = 2;

/**
 * Replacing an exchange rewrites its whole file, so replacing each of a large cassette would write bytes by the square.
 * After the first few, a new exchange is appended instead, and all are moved to their places in one last rewrite.
 */
export class DeferredEdits {
  readonly #rewrites = new Map<string, number>();
  /** By file: the ids of what was appended, and the edits that wait. */
  readonly #waiting = new Map<string, { appended: string[]; edits: Edit[] }>();

  /** What to do to a file now, for an edit. */
  now(file: string, edit: Edit): Edit {
    if (!edit.remove?.length || (statSync(file, { throwIfNoEntry: false })?.size ?? 0) < APPEND_FROM) return edit;
    const rewrites = this.#rewrites.get(file) ?? 0;
    this.#rewrites.set(file, rewrites + 1);
    if (rewrites < MOST_REWRITES) return edit;
    const waiting = this.#waiting.get(file) ?? { appended: [], edits: [] };
    this.#waiting.set(file, waiting);
    waiting.appended.push(...edit.add.map(exchangeId));
    waiting.edits.push(edit);
    return { add: edit.add };
  }

  /** The edits that have waited, by file, which must be made in one step. It forgets them. */
  take(): Map<string, Edit[]> {
    const batches = Array.from(this.#waiting, ([file, { appended, edits }]): [string, Edit[]] => [
      file,
      [{ add: [], remove: appended }, ...edits],
    ]);
    this.#waiting.clear();
    return new Map(batches);
  }
}
