import { spawnSync } from 'node:child_process';
import { MockllmError } from '../../base/errors.js';

/** Runs git in the working folder. Gives what it printed, or nothing if it failed. */
export function tryGit(args: string[], input?: string): Buffer | undefined {
  const { status, stdout } = run(args, input);
  return status === 0 ? stdout : undefined;
}

/** Runs git, and gives what it printed. A failure is an error with git's own words. */
export function git(args: string[], input?: string): Buffer {
  const { status, stdout, stderr } = run(args, input);
  if (status !== 0) throw new MockllmError(`git ${args[0]}: ${stderr.toString().replace(/^fatal: |\n.*/gs, '')}`);
  return stdout;
}

function run(args: string[], input?: string): { status: number | null; stdout: Buffer; stderr: Buffer } {
  const result = spawnSync('git', args, { input, maxBuffer: Number.POSITIVE_INFINITY });
  if (result.error) throw new MockllmError(`cannot run git: ${result.error.message}; install it, or add it to PATH`);
  return result;
}

/** A file as git has stored it. */
export interface Stored {
  hash: string;
  isLink: boolean;
}

/** The id of a ref's tree, if there is such a ref. */
export const treeOf = (ref: string): string | undefined =>
  tryGit(['rev-parse', '--verify', '--quiet', '--end-of-options', `${ref}^{tree}`])
    ?.toString()
    .trim();

/** The files that a tree has in some paths, by their path from the working folder. */
export function filesIn(tree: string, paths: string[]): Map<string, Stored> {
  const listing = git(['ls-tree', '-r', '-z', tree, '--', ...paths]).toString();
  const rows = listing.matchAll(/(\d+) blob (\w+)\t([^\0]+\.ya?ml)\0/gi);
  return new Map(Array.from(rows, ([, mode, hash = '', file = '']) => [file, { hash, isLink: mode === '120000' }]));
}

/** The content of some stored files, by their hashes. */
export function contentsOf(hashes: string[]): Map<string, Buffer> {
  const contents = new Map<string, Buffer>();
  const output = hashes.length > 0 ? git(['cat-file', '--batch'], `${hashes.join('\n')}\n`) : Buffer.alloc(0);
  for (let at = 0; at < output.length; ) {
    const start = output.indexOf(0x0a, at) + 1;
    const [hash = '', , size] = output.toString('latin1', at, start - 1).split(' ');
    if (size === undefined) throw new MockllmError(`git lacks the object ${hash}; fetch it, and try again`);
    contents.set(hash, output.subarray(start, start + Number(size)));
    at = start + Number(size) + 1;
  }
  return contents;
}
