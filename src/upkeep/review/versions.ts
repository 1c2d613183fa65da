import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { relative, sep } from 'node:path';
import { MockllmError } from '../../base/errors.js';
import { groupBy, pushTo } from '../../base/lists.js';
import { type Cassette, readCassette } from '../../cassette/cassette.js';
import { CONFIG_FILE, findCassettes } from '../../cassette/load.js';
import { findTestCassettes, isTestCassette } from '../../suite/discovery.js';
import { contentsOf, filesIn, git, type Stored, treeOf } from './git.js';

/** A cassette as a ref has it and as it is now. One of the two may be absent. */
export interface Versions {
  before?: Cassette;
  after?: Cassette;
}

/** Where the cassettes are: in some paths, and `withTests` also in the tests' folders below the working folder. */
export interface Scope {
  paths: string[];
  withTests: boolean;
}

/** A path as git prints it. */
export const gitPath = (path: string): string => relative('.', path).split(sep).join('/') || '.';

/** The folders and files that `findCassettes` passes over. */
const SKIPPED = new RegExp(`(?:^|/)(?:\\.[^/]*|node_modules|${CONFIG_FILE})(?:/|$)`);

function isInScope(file: string, { paths, withTests }: Scope): boolean {
  const isBelow = (path: string): boolean =>
    file === path ||
    (path === '.' ? !SKIPPED.test(file) : file.startsWith(`${path}/`) && !SKIPPED.test(file.slice(path.length)));
  return paths.some(isBelow) || (withTests && isTestCassette(file) && isBelow('.'));
}

/** Whether git would give some content this hash. Its length tells which function the repository uses. */
const hasHash = (content: Buffer, hash: string): boolean =>
  createHash(hash.length > 40 ? 'sha256' : 'sha1')
    .update(`blob ${content.length}\0`)
    .update(content)
    .digest('hex') === hash;

const read = (file: string, content: Buffer = Buffer.alloc(0)): Cassette => readCassette('', file, content, false);

/** A cassette's prompts and request lines, by which it is recognised after a rename. */
const requestsIn = ({ entries }: Cassette): string[] => [
  ...new Set(entries.map((entry) => entry.prompt ?? entry.soundDocument?.http ?? entry.id)),
];

/** How many removed cassettes with the same prompt are tried as the one that a new cassette was renamed from. */
const MOST_ALIKE = 50;

/** Pairs each new cassette with a removed one that has the same content, or else most of the same requests. */
function withRenames(removed: Cassette[], added: Cassette[]): Versions[] {
  const contentOf = ({ bytes }: Cassette): string => bytes.toString('latin1');
  const byContent = groupBy(added.length > 0 ? removed.toReversed() : [], contentOf);
  const pairs = added.map((after): Versions & { after: Cassette } => ({
    before: byContent.get(contentOf(after))?.pop(),
    after,
  }));
  const left = new Set(removed);
  for (const { before } of pairs) if (before) left.delete(before);
  const byRequest = new Map<string, Cassette[]>();
  for (const cassette of left) for (const request of requestsIn(cassette)) pushTo(byRequest, request, cassette);
  for (const pair of left.size > 0 ? pairs.filter(({ before }) => !before) : []) {
    const requests = requestsIn(pair.after);
    const sharing = requests.flatMap((request) => byRequest.get(request)?.slice(0, MOST_ALIKE) ?? []);
    const ranked = [...groupBy(sharing, (one) => one)].sort(([, a], [, b]) => b.length - a.length);
    const [best, shared = []] = ranked.find(([one]) => left.has(one)) ?? [];
    if (best && shared.length * 2 >= Math.max(requests.length, requestsIn(best).length) && left.delete(best))
      pair.before = best;
  }
  return [...pairs, ...Array.from(left, (before) => ({ before }))];
}

function storedAt(ref: string, scope: Scope): Map<string, Stored> {
  const tree = treeOf(ref);
  if (tree) return filesIn(tree, scope.withTests ? ['.', ...scope.paths] : scope.paths);
  git(['rev-parse', '--show-toplevel']);
  // A new repository has no commit yet.
  if (ref === 'HEAD') return new Map();
  throw new MockllmError(`git knows no commit "${ref}"; name a branch, tag or commit that has been fetched`);
}

/** The cassettes whose bytes differ from a ref's, whether or not git tracks them. No other is parsed. */
export function changedSince(ref: string, { paths: given, withTests }: Scope): Versions[] {
  const scope = { paths: given.map(gitPath), withTests };
  const stored = new Map([...storedAt(ref, scope)].filter(([file]) => isInScope(file, scope)));
  const found = [...findCassettes(given, true), ...(withTests ? findTestCassettes('.') : [])];
  const files = new Set([...found.map(({ file }) => gitPath(file)), ...stored.keys()]);
  const lacking = withTests
    ? undefined
    : scope.paths.find(
        (path) =>
          !existsSync(path) && ![...stored.keys()].some((file) => isInScope(file, { paths: [path], withTests })),
      );
  if (lacking) throw new MockllmError(`${lacking} does not exist, here or in ${ref}`);
  const changed = [...files].flatMap((file) => {
    const { hash, isLink } = stored.get(file) ?? {};
    const content = existsSync(file) ? readFileSync(file) : undefined;
    const isSame = hash === undefined ? !content : isLink || (content && hasHash(content, hash));
    return isSame ? [] : { file, hash, content };
  });
  const contents = contentsOf(changed.flatMap(({ hash }) => hash ?? []));
  const all = changed.map(({ file, hash, content }) => ({
    before: hash === undefined ? undefined : read(file, contents.get(hash)),
    after: content && read(file, content),
  }));
  const removed = all.flatMap(({ before, after }) => (after ? [] : (before ?? [])));
  const added = all.flatMap(({ before, after }) => (before ? [] : (after ?? [])));
  return [...all.filter(({ before, after }) => before && after), ...withRenames(removed, added)];
}
