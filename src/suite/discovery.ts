import { dirname, join } from 'node:path';
import { TEST_CASSETTES } from '../base/file-names.js';
import { childrenOf } from '../base/files.js';
import { type CassetteFile, findCassettes, loadCassettes } from '../cassette/load.js';
import { sourcesIn } from '../match/cassette-set.js';
import type { Source } from '../protocols/environment.js';

/** A command may be run in any folder, such as a home folder, so the search ends after this many, nearest first. */
const MOST_FOLDERS = 5000;

const HOLDS_NO_TESTS = /^(\.|node_modules$|site-packages$|__pycache__$)/;

const TEST_CASSETTE = new RegExp(String.raw`(^|[/\\])${TEST_CASSETTES}[/\\][^/\\]+\.\w+[/\\][^/\\]+\.yaml$`);

/** Whether a cassette is a test's own: it is in `__cassettes__/<test file>/`. */
export const isTestCassette = (file: string): boolean => TEST_CASSETTE.test(file);

/** The tests' cassettes below a folder. */
export function findTestCassettes(root: string): CassetteFile[] {
  const folders = [root];
  const found: string[] = [];
  for (let at = 0; at < Math.min(folders.length, MOST_FOLDERS); at++) {
    const folder = folders[at] as string;
    for (const child of childrenOf(folder))
      if (child.isDirectory() && !HOLDS_NO_TESTS.test(child.name))
        (child.name === TEST_CASSETTES ? found : folders).push(join(folder, child.name));
  }
  return findCassettes(found).filter(({ file }) => isTestCassette(file));
}

/** Where the recordings in some cassettes came from. */
export const sourcesOfFiles = (files: CassetteFile[]): Source[] =>
  sourcesIn(loadCassettes(files, 0).flatMap(({ entries }) => entries));

/** The same for a cassette and those beside it. */
export const sourcesBeside = (cassette: string): Source[] => sourcesOfFiles(findCassettes([dirname(cassette)], true));
