import { messageOf } from '../base/errors.js';
import { count } from '../base/text.js';
import { type Edit, editCassette } from '../cassette/write.js';
import { failuresOf } from '../journal/describe.js';
import type { Summary } from '../journal/entry.js';
import { file } from '../match/shelf.js';
import type { CloseOptions } from '../server/mock.js';
import type { Session } from '../server/session.js';

/** Ends a run: if it passed, swaps its staged recordings in and prunes; if not, leaves every cassette as it was. */
export async function commit(session: Session, commandPassed: boolean, prune: CloseOptions['prune']): Promise<Summary> {
  const before = session.summary();
  const pruned = prune ? session.unused().filter((entry) => prune === true || entry.hint.wire) : [];
  const gone = new Set(pruned.map((entry) => entry.place));
  const left = before.unused.filter((place) => !gone.has(place));
  const passed = commandPassed && failuresOf({ ...before, unused: left }, session.settings.strict).length === 0;
  const staged = session.recorder?.filing.unstage();
  const edits = new Map<string, Edit[]>([...(staged?.edits ?? [])].map(([path, list]) => [path, [...list]]));
  if (!passed) {
    staged?.discard();
    return {
      ...before,
      notes: edits.size > 0 || pruned.length > 0 ? ['the run failed, so no cassette was changed'] : before.notes,
    };
  }
  for (const entry of pruned) file(edits, entry.cassette.file, { add: [], remove: [entry.id] });
  try {
    for (const [path, list] of edits) await editCassette(path, list);
    staged?.discard();
  } catch (error) {
    session.tally.note(
      'problems',
      `could not update the cassettes: ${messageOf(error)}${staged?.edits.size ? '; the recordings are in the .staged files beside them' : ''}`,
    );
    return session.summary();
  }
  return {
    ...before,
    unused: left,
    notes: pruned.length > 0 ? [...before.notes, `pruned ${count(pruned.length, 'unused exchange')}`] : before.notes,
  };
}
