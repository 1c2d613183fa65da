import { MockllmError, messageOf } from '../base/errors.js';
import { pushTo } from '../base/lists.js';
import type { Entry } from '../cassette/entry.js';
import { type Edit, editCassette, MissingDocuments } from '../cassette/write.js';
import type { SecretPolicy } from '../secrets/policy.js';
import { redactCassette } from './stored-secrets.js';

/**
 * Applies edits by file, and removes some entries. Each cassette that changes is then cleared of secrets. A file that
 * fails does not hold up the others: the error comes at the end, and is `MissingDocuments` if all that is new was saved.
 */
export async function rewriteCassettes(
  { edits = new Map(), remove }: { edits?: Map<string, Edit[]>; remove: Entry[] },
  secrets: SecretPolicy,
  progress?: (done: number, total: number) => void,
): Promise<void> {
  const all = new Map([...edits].map(([path, list]) => [path, [...list]]));
  for (const entry of remove) pushTo(all, entry.cassette.file, { add: [], remove: [entry.id] });
  const loaded = new Map(remove.map(({ cassette }) => [cassette.file, cassette]));
  const errors: unknown[] = [];
  let done = 0;
  for (const [path, list] of all) {
    await editCassette(path, list, loaded.get(path)).catch((error) => errors.push(error));
    await redactCassette(path, secrets, loaded.get(path)?.entries).catch((error) => errors.push(error));
    progress?.(++done, all.size);
  }
  if (errors.length === 0) return;
  const Failure = errors.every((error) => error instanceof MissingDocuments) ? MissingDocuments : MockllmError;
  throw new Failure(errors.map(messageOf).join('; '));
}
