import { messageOf } from '../base/errors.js';
import { groupBy } from '../base/lists.js';
import { count } from '../base/text.js';
import { rewriteCassettes } from '../record/rewrite.js';
import type { Service } from '../server/service.js';
import type { Roster } from '../suite/roster.js';
import { sharedDoubt } from '../upkeep/report.js';
import { loadTestCassettes, removeEmptyFolders, TestCoverage, testsReportOf } from '../upkeep/test-cassettes.js';

/** What `run --prune` does once a command that left no test out has ended. */
export interface Pruning {
  /** Why the shared cassettes must stay as they are. */
  doubt?: string;
  /** Prunes the tests' own cassettes, and gives what the summary is to say. */
  pruneTests(): Promise<{ notes: string[]; problems: string[] }>;
}

/** Works out what may be pruned. With `unfiltered`, the user vouches for the shared cassettes. */
export function planPruning({ session, mock }: Service, roster: Roster, unfiltered = false): Pruning {
  const { store, journal } = session;
  const cassettes = roster.hasTests ? loadTestCassettes() : [];
  const coverage = roster.hasTests ? new TestCoverage([testsReportOf(roster, cassettes)]) : undefined;
  const unused = store.unused().length;
  const used = store.set.entries.length - unused + (mock.summary().counts.recorded ?? 0);
  return {
    doubt: unfiltered ? undefined : sharedDoubt(used, unused, coverage, cassettes),
    async pruneTests() {
      const remove = coverage?.unusedIn(cassettes) ?? [];
      try {
        await rewriteCassettes({ remove }, journal.secrets);
        removeEmptyFolders(remove);
      } catch (error) {
        return { notes: [], problems: [`could not update the cassettes: ${messageOf(error)}`] };
      }
      const notes = Array.from(
        groupBy(remove, ({ cassette }) => cassette),
        ([{ file, entries }, { length }]) =>
          length === entries.length ? `pruned ${file}` : `pruned ${count(length, 'unused exchange')} from ${file}`,
      );
      return { notes, problems: [] };
    },
  };
}
