import type { Command } from 'commander';
import { printable } from '../base/text.js';
import { type MatchRules, matchRules } from '../request/rules.js';
import { type Config, serverOptions } from '../server/config.js';
import { toSettings } from '../server/options.js';
import { optionsOf } from './flags.js';
import { say } from './log.js';

/** What a command that works on files needs. Nothing that it prints holds a secret. */
export interface Job {
  options: Config;
  paths: string[];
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
  return {
    options,
    paths: [options.cassettes ?? []].flat(),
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
