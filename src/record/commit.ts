import { messageOf } from '../base/errors.js';
import { count } from '../base/text.js';
import type { Cassette } from '../cassette/cassette.js';
import type { Entry } from '../cassette/entry.js';
import { MissingDocuments } from '../cassette/write.js';
import type { Journal } from '../journal/journal.js';
import type { CassetteStore, StoreOptions } from '../match/cassette-store.js';
import type { Recorder } from './recorder.js';
import { rewriteCassettes } from './rewrite.js';
import type { Settler } from './settler.js';

/** The parts of the summary that committing has changed. */
export interface Committed {
  notes?: string[];
  unused?: Entry[];
}

/**
 * Ends a run. If it is `sound` (it passed, broken cassettes aside), applies its staged or settled edits and prunes; if
 * not, leaves every cassette as it was. A broken cassette stops the pruning, but is no reason to lose paid-for calls.
 */
export async function commit(
  {
    settings,
    store,
    journal,
    recorder,
    settler,
  }: { settings: StoreOptions; store: CassetteStore; journal: Journal; recorder?: Recorder; settler?: Settler },
  sound: boolean,
  prune?: boolean | 'recordings',
): Promise<Committed> {
  const cassetteSet = store.set;
  const staged = recorder?.updater.staging;
  const unused = prune ? store.unused().filter((entry) => prune === true || entry.head.wire) : [];
  const edits = staged?.edits ?? settler?.edits(unused);
  if (!edits?.size && unused.length === 0) return {};
  const kept = recorder?.updater.heldBackNotes ?? [];
  const isResolved = ({ conflicted, file }: Cassette): boolean => conflicted && staged?.edits.has(file) === true;
  const isBroken = cassetteSet.cassettes.some((cassette) => cassette.problem !== undefined && !isResolved(cassette));
  if (!sound || (isBroken && !staged?.edits.size)) {
    staged?.discard();
    const note = settings.sharedCassettes
      ? `${store.paths.join()} was not changed, since its test did not pass`
      : 'the run failed, so no cassette was changed';
    return { notes: [...kept, note] };
  }
  // A conversation that met an error in place of a good recording never reached its later steps.
  const remove = kept.length > 0 || isBroken ? [] : unused;
  try {
    await rewriteCassettes({ edits, remove }, journal.secrets);
    staged?.discard();
  } catch (error) {
    const unsaved = staged?.edits.size && !(error instanceof MissingDocuments);
    if (!unsaved) staged?.discard();
    const where = unsaved ? '; the recordings are in the .staged files beside them' : '';
    journal.problem(`could not update the cassettes: ${messageOf(error)}${where}`);
    return {};
  }
  for (const cassette of cassetteSet.cassettes.filter(isResolved)) cassette.saved();
  const leftOver = remove.length > 0 ? [] : (recorder?.updater.leftOverNotes ?? []);
  const notes = settler?.notes ?? [...(recorder?.updater.notes ?? []), ...leftOver];
  if (isBroken) return { notes: [...notes, 'a cassette is broken, but what was recorded was saved'] };
  if (unused.length === 0) return { notes };
  const gone = new Set(remove);
  const note =
    remove.length > 0
      ? `pruned ${count(remove.length, 'unused exchange')}`
      : 'nothing was pruned, since an error may have cut a conversation short';
  return { unused: store.unused().filter((entry) => !gone.has(entry)), notes: [...notes, note] };
}
