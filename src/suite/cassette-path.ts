import { basename, dirname, join } from 'node:path';
import { digest } from '../base/digest.js';
import { TEST_CASSETTES } from '../base/file-names.js';
import { slug } from '../cassette/load.js';

/** A file of tests. */
export interface TestFile {
  /** Its path. */
  file: string;
  /** The runner's project, if it has a name. */
  project?: string;
  /** Ends its folder's name with `.d`, for a runner that would take a folder named like a test file for one. */
  marksFolder?: boolean;
}

/** Which test a cassette belongs to. */
export interface TestPlace extends TestFile {
  /** The titles of its suites, then its own. */
  titles: string[];
  /** Which of the file's tests with these titles it is, from 1. */
  nth?: number;
}

const PLAIN = /^(?!(con|prn|aux|nul|com\d|lpt\d|mockllm)$)[\p{L}\p{N}_,]+( [\p{L}\p{N}_,]+)*$/iu;

/** Titles as a name that no other titles give. Where a file name cannot spell them, a digest tells them apart. */
function nameOf(titles: string[], most: number): string {
  const name = titles.map((title) => title.replaceAll(' ', '-')).join('--');
  if (titles.every((title) => PLAIN.test(title)) && Buffer.byteLength(name) <= most) return name;
  const start = Buffer.from(slug(titles.join(' '), most)).toString('utf8', 0, most - 9);
  return `${start.replace(/[-\uFFFD]+$/, '')}.${digest(JSON.stringify(titles), 8)}`;
}

function pathOf(name: string, { file, project, marksFolder }: TestFile): string {
  const suffix = project ? `@${nameOf([project], 40)}` : '';
  return join(dirname(file), TEST_CASSETTES, basename(file) + (marksFolder ? '.d' : ''), `${name}${suffix}.yaml`);
}

/** The path of a test's cassette. It depends on no other test, so filtering and reordering move nothing. */
export function cassettePath({ titles, nth = 1, ...file }: TestPlace): string {
  return pathOf(nameOf(titles, 100) + (nth > 1 ? `~${nth}` : ''), file);
}

/** The cassette of the calls that a file makes outside its tests. No title gives this name. */
export const outsidePath = (file: TestFile): string => pathOf('outside.tests', file);

/** What a cassette's path says of its test. */
export function partsOfPath(cassette: string): { file: string; project: string; isOutside: boolean } {
  const folder = dirname(cassette);
  const [name, project = ''] = basename(cassette, '.yaml').split('@');
  return { file: join(folder, '../..', basename(folder, '.d')), project, isOutside: name === 'outside.tests' };
}

/** Gives the place of each of a file's tests, in the order of their definition. Those with the same titles are numbered. */
export function numbering(file: TestFile): (titles: string[]) => TestPlace {
  const seen = new Map<string, number>();
  return (titles) => {
    // Some file systems ignore case.
    const key = JSON.stringify(titles).toLowerCase();
    seen.set(key, (seen.get(key) ?? 0) + 1);
    return { ...file, titles, nth: seen.get(key) };
  };
}
