import type { Command } from 'commander';
import { shellQuote } from '../base/text.js';
import type { CommandFor } from '../match/miss.js';

/** The flags that a suggested command leaves out: those that change cassettes, and the one that is a secret. */
const LEFT_OUT = ['record', 'missing', 'accept', 'learn', 'force', 'prune', 'token'];

/** A longer command may be a whole script, and is not repeated in every miss. */
const LONGEST_COMMAND = 400;

/** The flags that were given, as words. */
function flagsOf(command: Command): string[] {
  return command.options.flatMap((option) => {
    const [name, flag] = [option.attributeName(), option.long ?? ''];
    if (LEFT_OUT.includes(name) || command.getOptionValueSource(name) !== 'cli') return [];
    const values: string[] = [command.getOptionValue(name)].flat();
    return option.required ? values.flatMap((value) => [flag, value]) : flag;
  });
}

/** Gives the command that repeats a `run` in another mode, with the same flags. */
export function rerun(command: Command, words: string[], hasUpstream: boolean): CommandFor {
  const flags = flagsOf(command).map(shellQuote);
  const whole = words.map(shellQuote).join(' ');
  return (mode, upstream) =>
    [
      `mockllm run --${mode}`,
      ...(mode === 'missing' && !hasUpstream ? ['--upstream', upstream] : []),
      ...flags,
      '--',
      whole.length > LONGEST_COMMAND || whole.includes('\n') ? '<command>' : whole,
    ].join(' ');
}
