import { messageOf } from '../base/errors.js';
import { count } from '../base/text.js';
import type { Cassette } from '../cassette/cassette.js';
import { failuresOf } from '../journal/describe.js';
import type { Summary } from '../journal/entry.js';
import type { CloseOptions } from '../server/mock.js';
import type { Session } from '../server/session.js';

/**
 * Ends a run: if it passed, swaps its staged recordings in and prunes; if not, leaves every cassette as it was. A broken
 * cassette fails the run, but is no reason to lose calls that have been paid for.
 */
export async function commit(session: Session, commandPassed: boolean, prune: CloseOptions['prune']): Promise<Summary> {
  const { cassetteSet, recorder, settings, tally } = session;
  const before = session.summary();
  const staged = recorder?.filing.unstage();
  const unused = prune ? session.unused().filter((entry) => prune === true || entry.hint.wire) : [];
  if (!staged?.edits.size && unused.length === 0) return before;
  const kept = recorder?.filing.spared ?? [];
  const isMended = ({ conflicted, file }: Cassette): boolean => conflicted && staged?.edits.has(file) === true;
  const isBroken = cassetteSet.cassettes.some((cassette) => cassette.problem !== undefined && !isMended(cassette));
  // Unused exchanges fail a strict run, but are no reason to lose what it recorded.
  const failures = failuresOf(tally.summary([], [], []), settings.strict);
  if (!commandPassed || failures.length > 0 || (isBroken && !staged?.edits.size)) {
    staged?.discard();
    return { ...before, notes: [...kept, 'the run failed, so no cassette was changed'] };
  }
  // A conversation that met an error in place of a good recording never reached its later steps.
  const remove = kept.length > 0 || isBroken ? [] : unused;
  const [{ rewriteCassettes }, { MissingDocuments }] = await Promise.all([
    import('./rewrite.js'),
    import('../cassette/write.js'),
  ]);
  try {
    await rewriteCassettes({ edits: staged?.edits, remove }, session.rules.secrets);
    staged?.discard();
  } catch (error) {
    const unsaved = staged?.edits.size && !(error instanceof MissingDocuments);
    if (!unsaved) staged?.discard();
    const where = unsaved ? '; the recordings are in the .staged files beside them' : '';
    tally.note('problems', `could not update the cassettes: ${messageOf(error)}${where}`);
    return session.summary();
  }
  for (const cassette of cassetteSet.cassettes.filter(isMended)) cassette.saved();
  const after = session.summary();
  if (isBroken) return { ...after, notes: [...after.notes, 'a cassette is broken, but what was recorded was saved'] };
  if (unused.length === 0) return after;
  const gone = new Set(remove.map((entry) => session.rules.secrets.redactor.text(entry.place)));
  const note =
    remove.length > 0
      ? `pruned ${count(remove.length, 'unused exchange')}`
      : 'nothing was pruned, since an error may have cut a conversation short';
  return { ...after, unused: after.unused.filter((place) => !gone.has(place)), notes: [...after.notes, note] };
}
