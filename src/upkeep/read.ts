import type { Cassette } from '../cassette/cassette.js';
import { type CassetteFile, loadCassettes } from '../cassette/load.js';

/** Is told how many of the files are done. */
export type ProgressListener = (done: number, total: number) => void;

/** Reads cassettes one at a time, and parses every document. A broken one has a `problem` and no entries. */
export function* readWhole(files: CassetteFile[], progress?: ProgressListener): Generator<Cassette> {
  for (const [index, file] of files.entries()) {
    for (const cassette of loadCassettes([file], Number.POSITIVE_INFINITY)) {
      cassette.check(cassette.entries);
      if (cassette.fault !== undefined) cassette.entries = [];
      yield cassette;
    }
    progress?.(index + 1, files.length);
  }
}

/** The days since a recording was made, given its `wire.at`. */
export function ageOf(at: string | undefined): number | undefined {
  const days = (Date.now() - Date.parse(at ?? '')) / 86_400_000;
  return Number.isNaN(days) ? undefined : Math.max(0, days);
}
