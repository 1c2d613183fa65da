import { basename, dirname, join } from 'node:path';
import { digest } from '../base/digest.js';
import { TEST_CASSETTES } from '../base/file-names.js';
import { slug } from '../cassette/load.js';

/** Which test a cassette belongs to. */
export interface TestPlace {
  /** The path of the test file. */
  file: string;
  /** The titles of its suites, then its own. */
  titles: string[];
  /** The runner's project, if it has a name. */
  project?: string;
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

/** The path of a test's cassette. It depends on no other test, so filtering and reordering move nothing. */
export function cassettePath({ file, titles, project, nth = 1 }: TestPlace): string {
  const name = [nameOf(titles, 100), nth > 1 ? `~${nth}` : '', project ? `@${nameOf([project], 40)}` : ''].join('');
  return join(dirname(file), TEST_CASSETTES, basename(file), `${name}.yaml`);
}
