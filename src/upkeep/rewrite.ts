import type { Entry } from '../cassette/cassette.js';
import { type Edit, editCassette } from '../cassette/write.js';
import { file } from '../match/shelf.js';
import type { Progress } from './read.js';
import { redactCassette } from './secrets.js';

/** Applies edits by file, and removes some entries. Each cassette that changes is then cleared of secrets. */
export async function rewriteCassettes(
  { edits = new Map(), remove }: { edits?: Map<string, Edit[]>; remove: Entry[] },
  patterns: RegExp[],
  progress?: Progress,
): Promise<void> {
  const all = new Map([...edits].map(([path, list]) => [path, [...list]]));
  for (const entry of remove) file(all, entry.cassette.file, { add: [], remove: [entry.id] });
  let done = 0;
  for (const [path, list] of all) {
    await editCassette(path, list);
    await redactCassette(path, patterns);
    progress?.(++done, all.size);
  }
}
