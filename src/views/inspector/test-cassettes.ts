import { groupBy } from '../../base/lists.js';
import type { Entry } from '../../cassette/entry.js';
import type { CassetteFile } from '../../cassette/load.js';
import type { Trace } from '../../journal/trace.js';
import type { CassetteStore } from '../../match/cassette-store.js';

/** The cassettes of a run's tests. Each test has a store of its own, so the run knows them only by its traces. */
export interface TestCassettes {
  files: CassetteFile[];
  /** Their entries that answered nothing, in the files that were only replayed. */
  unused: Entry[];
}

const entryOf = ({ entry, miss }: Trace): Entry | undefined => entry ?? miss?.nearest;

/** The cassettes that some traces met, and that are not in a store. */
export function testCassettesIn(traces: Trace[], { set }: CassetteStore): TestCassettes {
  const own = new Set(set.cassettes.map(({ file }) => file));
  const found: TestCassettes = { files: [], unused: [] };
  for (const [file, met] of groupBy(traces, (trace) => trace.savedIn?.file ?? entryOf(trace)?.cassette.file)) {
    if (file === undefined || own.has(file)) continue;
    const cassette = met.map(entryOf).find(Boolean)?.cassette;
    const saved = met.find(({ savedIn }) => savedIn)?.savedIn;
    found.files.push({ file, name: saved?.cassette ?? cassette?.name ?? file });
    const used = new Set(met.map(({ entry }) => entry?.line));
    if (cassette && !saved) found.unused = found.unused.concat(cassette.entries.filter(({ line }) => !used.has(line)));
  }
  return found;
}
