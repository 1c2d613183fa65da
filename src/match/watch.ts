import { statSync } from 'node:fs';
import { findCassettes } from '../cassette/load.js';
import type { CassetteStore } from './cassette-store.js';

const POLL_MS = 200;

/**
 * Loads the cassettes again whenever one is added, changed or removed. It polls, since change events miss editors that
 * save by renaming and folders mounted into containers. Gives the function that stops it.
 */
export function watchCassettes(store: CassetteStore): () => void {
  const stamp = (): string =>
    findCassettes(store.paths, true)
      .map(({ file }) => {
        const stats = statSync(file, { throwIfNoEntry: false });
        return `${file} ${stats?.size} ${stats?.mtimeMs}`;
      })
      .join();
  let last = stamp();
  const timer = setInterval(
    () => {
      try {
        const now = stamp();
        if (now !== last) store.reload();
        last = now;
      } catch {
        // A folder that is being replaced cannot be read for a moment; the next look finds it.
      }
    },
    POLL_MS + store.set.cassettes.length / 5,
  ).unref();
  return () => clearInterval(timer);
}
