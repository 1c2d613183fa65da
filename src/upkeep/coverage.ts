import { existsSync, readdirSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { MockllmError } from '../base/errors.js';
import { count, oneLine } from '../base/text.js';

// Signs that a run left tests out, so that pruning would delete recordings that are still needed. The checks err on
// the side of caution, since `--unfiltered` overrides them.

/** One part of a suite that is split over several jobs. `index` counts from 1. */
export interface Shard {
  index: number;
  total: number;
}

/** What ends each reason to think that tests were left out. */
export const OVERRIDE_HINT = 'if every test did run, pass --unfiltered';

/** The options by which Vitest, Jest, Playwright, Mocha, node:test, pytest, RSpec and Go select tests. */
const FILTER_FLAG =
  /^(-[tgk]|-[gk]\S+|-run|--(test-?name-?pattern|test-?path-?(ignore-?)?patterns?|test-(only|skip-pattern)|f?grep(-invert)?|(only-?)?changed(-?since)?|last-failed|lf|only-?failures|find-?related-?tests|run-?tests-?by-?path|(select-?)?projects?|(tags-?)?filter|exclude|deselect|ignore(-glob)?|example|tag|test-list))(=|$)/i;

/** Runners that take their other words as patterns or paths of tests. */
const RUNNER =
  /\b(?:vitest|jest|playwright test|pytest|go test|npm (?:run test|test|t) --|(?:pnpm|yarn) test)(?= |$)([^;&|]*)/;

/** Their options whose value is the next word. The word after any other option may be a filter. */
const TAKES_VALUE =
  /^(-[cjnp]|--(config|reporters?|root|workers|max-?workers|shard|splits|group|pool|retries|timeout|output(-?file)?))$/i;

/** The first word that a known runner would take as a choice of tests. */
function patternIn(words: string[]): string | undefined {
  const given = RUNNER.exec(words.join(' '))?.[1]?.trim().split(' ') ?? [];
  const isValue = (at: number): boolean => TAKES_VALUE.test(given[at - 1] ?? '');
  return given.find((word, at) => !/^(-|(run|tests?\/?|\.|\.\/\.\.\.)?$)/.test(word) && !isValue(at));
}

const TEST_FILE = /[._](test|spec)\.\w+$|^test_\w+\.py$/;

/** The words of a command, and of the script that it hands to a shell. */
function wordsIn(command: string[]): string[] {
  return command.flatMap((word, at) => (/^-l?c$/.test(command[at - 1] ?? '') ? word.split(/\s+/) : word));
}

/** A test file that the command names while it leaves out another beside it. */
function singledOut(words: string[]): string | undefined {
  const files = words.filter((word) => TEST_FILE.test(basename(word).replace(/:\d+$/, '')) && !/^-|\*/.test(word));
  const named = new Set(files.map((file) => resolve(file)));
  const isLeftOut = (folder: string, name: string): boolean =>
    TEST_FILE.test(name) && !named.has(resolve(folder, name));
  return files.find(
    (file) => !existsSync(file) || readdirSync(dirname(file)).some((name) => isLeftOut(dirname(file), name)),
  );
}

/** Why a command seems to run only some tests, if it does. */
export function filterIn(command: string[]): string | undefined {
  const words = wordsIn(command);
  const sign =
    words.find((word) => FILTER_FLAG.test(word))?.replace(/=.*/s, '') ?? patternIn(words) ?? singledOut(words);
  return sign && `"${oneLine(sign)}" in the command looks like a test filter; ${OVERRIDE_HINT}`;
}

/** Reads `2/3`. */
export function parseShard(text: string): Shard {
  const [index = 0, total = 0] = /^(\d+)\/(\d+)$/.exec(text)?.slice(1).map(Number) ?? [];
  if (index < 1 || index > total)
    throw new MockllmError(`--shard: expected a part such as 2/3, got "${oneLine(text)}"`);
  return { index, total };
}

/** The shard that a command's own options name: `--shard`, node:test's `--test-shard`, or pytest-split's. */
export function shardIn(command: string[]): Shard | undefined {
  const line = wordsIn(command).join(' ');
  const shard = /--(?:test-)?shard[ =](\d+)\/(\d+)/.exec(line);
  const index = shard?.[1] ?? /--group[ =](\d+)/.exec(line)?.[1];
  const total = shard?.[2] ?? /--splits[ =](\d+)/.exec(line)?.[1];
  return index && total ? { index: Number(index), total: Number(total) } : undefined;
}

/** In a small suite, one deleted test may leave most exchanges unused. */
const FEW = 5;

/** Why so little use suggests a filter that the command does not show, such as `.only`, if it does. */
export function tooFewUsed(used: number, unused: number): string | undefined {
  if (unused === 0 || (used > 0 && (unused <= used || unused <= FEW))) return undefined;
  return `the run used ${used} of ${count(used + unused, 'exchange')}, as a filtered run would; ${OVERRIDE_HINT}`;
}
