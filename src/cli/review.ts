import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { styleText } from 'node:util';
import type { Command } from 'commander';
import { MockllmError, messageOf } from '../base/errors.js';
import { printable } from '../base/text.js';
import { matchRules } from '../request/rules.js';
import { findTestCassettes } from '../suite/discovery.js';
import { describeReview, markdownOf, type Paint } from '../upkeep/review/describe.js';
import { treeOf, tryGit } from '../upkeep/review/git.js';
import { mergeCassettes } from '../upkeep/review/merge.js';
import { reviewSince } from '../upkeep/review/review.js';
import { registerDrivers, writeAttributes, writeConfig } from '../upkeep/review/setup.js';
import { transcriptForGit } from '../upkeep/review/transcript.js';
import { jobOf } from './output.js';

const paint: Paint = (style, text) =>
  process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;

/** `mockllm diff`. The first argument is a path where it names no commit, and something is there. */
export async function diff(command: Command, args: string[]): Promise<number> {
  const [first = 'HEAD', ...rest] = args;
  const isPath = existsSync(first) && treeOf(first) === undefined;
  const { paths, isDefault, rules } = jobOf(command, isPath ? args : rest);
  const review = reviewSince(isPath ? 'HEAD' : first, { paths, withTests: isDefault }, rules);
  if (review.cassettes.length === 0 && isDefault && !paths.some(existsSync) && findTestCassettes('.').length === 0)
    process.stderr.write(
      'mockllm: found no cassettes below this folder; run diff where they are, or give their path\n',
    );
  const { json, markdown, html, exitCode } = command.opts();
  if (html) process.stdout.write((await import('../views/inspector/review.js')).reviewHtml(review));
  else if (json) process.stdout.write(`${JSON.stringify(review, null, 2)}\n`);
  else process.stdout.write(`${markdown ? markdownOf(review) : describeReview(review, paint)}\n`);
  const isBroken = review.cassettes.some(({ problem }) => problem !== undefined);
  return isBroken || (exitCode && review.cassettes.length > 0) ? 1 : 0;
}

/** `mockllm init` */
export function init(command: Command, given: string[]): number {
  const { paths } = jobOf(command, given);
  const tell = (lines: string[]): number => lines.map((line) => process.stdout.write(`${printable(line)}\n`)).length;
  try {
    let told = tell(writeConfig(paths));
    if (tryGit(['rev-parse', '--show-toplevel'])) told += tell(writeAttributes(paths)) + tell(registerDrivers());
    else told += tell(['this folder is in no git repository; run init again once it is, to set up diffs and merges']);
    if (told === 0) tell(['all is set up already']);
    return 0;
  } catch (error) {
    throw error instanceof MockllmError ? error : new MockllmError(`cannot set this folder up: ${messageOf(error)}`);
  }
}

function read(file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    throw new MockllmError(`cannot read ${file}: ${messageOf(error)}`);
  }
}

/** `mockllm git-textconv`, which git runs on each version of a cassette that it compares. */
export function gitTextconv(file: string): number {
  process.stdout.write(transcriptForGit(file, read(file)));
  return 0;
}

/** `mockllm git-merge`, which git runs on a cassette that two branches have changed. The result replaces `ours`. */
export function gitMerge(ours: string, base: string, theirs: string): number {
  const merged = mergeCassettes({ base: read(base), ours: read(ours), theirs: read(theirs) }, matchRules());
  if (!merged) return tryGit(['merge-file', '-L', 'ours', '-L', 'base', '-L', 'theirs', ours, base, theirs]) ? 0 : 1;
  writeFileSync(ours, merged.content);
  return merged.conflicts > 0 ? 1 : 0;
}
