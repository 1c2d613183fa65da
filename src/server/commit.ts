import { messageOf } from '../base/errors.js';
import { count } from '../base/text.js';
import { failuresOf } from '../journal/describe.js';
import type { Summary } from '../journal/entry.js';
import type { CloseOptions } from './mock.js';
import type { Session } from './session.js';

/** Ends a run: if it passed, swaps its staged recordings in and prunes; if not, leaves every cassette as it was. */
export async function commit(session: Session, commandPassed: boolean, prune: CloseOptions['prune']): Promise<Summary> {
  const before = session.summary();
  const staged = session.recorder?.filing.unstage();
  const unused = prune ? session.unused().filter((entry) => prune === true || entry.hint.wire) : [];
  if (!staged?.edits.size && unused.length === 0) return before;
  const kept = session.recorder?.filing.spared ?? [];
  // Unused exchanges fail a strict run, but are no reason to lose what it recorded.
  if (!commandPassed || failuresOf({ ...before, unused: [] }, session.settings.strict).length > 0) {
    staged?.discard();
    return { ...before, notes: [...kept, 'the run failed, so no cassette was changed'] };
  }
  // A conversation that met an error in place of a good recording never reached its later steps.
  const remove = kept.length > 0 ? [] : unused;
  try {
    const { rewriteCassettes } = await import('../upkeep/rewrite.js');
    await rewriteCassettes({ edits: staged?.edits, remove }, session.rules.redact);
    staged?.discard();
  } catch (error) {
    session.tally.note(
      'problems',
      `could not update the cassettes: ${messageOf(error)}${staged?.edits.size ? '; the recordings are in the .staged files beside them' : ''}`,
    );
    return session.summary();
  }
  if (unused.length === 0) return before;
  const gone = new Set(remove.map((entry) => entry.place));
  const note =
    remove.length > 0
      ? `pruned ${count(remove.length, 'unused exchange')}`
      : 'nothing was pruned, since an error may have cut a conversation short';
  return { ...before, unused: before.unused.filter((place) => !gone.has(place)), notes: [...before.notes, note] };
}
