import { resolve } from 'node:path';
import type { Command } from 'commander';
import { printable } from '../base/text.js';
import { type CassetteFile, findCassettes } from '../cassette/load.js';
import { type MatchRules, matchRules } from '../request/rules.js';
import { type Config, serverOptions } from '../server/config.js';
import { toSettings } from '../server/options.js';
import { findTestCassettes } from '../suite/discovery.js';
import { optionsOf } from './flags.js';
import { say } from './log.js';

/** What a command that works on files needs. Nothing that it prints holds a secret. */
export interface Job {
  options: Config;
  paths: string[];
  /** Whether the command line named none. */
  isDefault: boolean;
  /** The cassettes in those paths. By default they are the shared ones, and the tests' own below the working folder. */
  cassettes(): CassetteFile[];
  rules: MatchRules;
  /** Prints the result to stdout: as JSON with `--json`, and otherwise as the text. */
  print(result: unknown, describe: () => string): void;
  warn(message: string): void;
}

/** Reads a command's flags and config. */
export function jobOf(command: Command, paths: string[] = []): Job {
  const options = optionsOf(command, paths).merged;
  const rules = matchRules(toSettings(serverOptions(options)));
  const { redactor } = rules.secrets;
  const [all, isDefault] = [[options.cassettes ?? []].flat(), paths.length === 0];
  return {
    options,
    paths: all,
    isDefault,
    cassettes() {
      const ofTests = isDefault ? findTestCassettes('.') : [];
      const found = [...findCassettes(all, ofTests.length > 0), ...ofTests].filter(({ absent }) => !absent);
      return [...new Map(found.map((one) => [resolve(one.file), one])).values()];
    },
    rules,
    print(result, describe) {
      const text = command.opts().json
        ? JSON.stringify(redactor.deep(result), null, 2)
        : printable(redactor.text(describe()));
      process.stdout.write(`${text}\n`);
    },
    warn: (message) => say(redactor.text(message)),
  };
}
