import { rmSync } from 'node:fs';
import { pushTo } from '../base/lists.js';
import { hiddenSibling } from '../cassette/load.js';
import type { Edit } from '../cassette/write.js';

/**
 * The edits of a run that changes cassettes only if it passes. Until `commit` applies them, each new recording is also
 * in a hidden staging file beside its cassette, so that a crash loses no call that has been paid for.
 */
export class Staging {
  /** By the cassette's file. */
  readonly edits = new Map<string, Edit[]>();

  /** Notes an edit, and gives the staging file in which to save what it adds. */
  add(file: string, edit: Edit): string {
    pushTo(this.edits, file, edit);
    return stagingFileOf(file);
  }

  /** Deletes the staging files. */
  discard(): void {
    for (const file of this.edits.keys()) rmSync(stagingFileOf(file), { force: true });
  }
}

const stagingFileOf = (file: string): string => hiddenSibling(file, `${process.pid}.staged`);
