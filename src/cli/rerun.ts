import type { Command } from 'commander';
import { shellQuote } from '../base/text.js';
import { type CommandFor, safeUpstreams } from '../match/commands.js';
import type { Redactor } from '../secrets/redactor.js';

/** The flags that a suggested command leaves out: those that change cassettes, and the one that is a secret. */
const LEFT_OUT = ['record', 'missing', 'accept', 'learn', 'force', 'prune', 'token'];

/** A longer command may be a whole script, and is not repeated in every miss. */
const LONGEST_COMMAND = 400;

/** A flag's value as a word. A secret gives way to a placeholder that no shell accepts, so it cannot be lost unnoticed. */
function wordFor(value: string, redactor: Redactor): string {
  // The pattern of a secret may be the secret itself, with its punctuation escaped.
  const isSecret = [value, value.replace(/\\(?=\W)/g, '')].some((text) => redactor.text(text) !== text);
  return isSecret ? '<as before>' : shellQuote(value);
}

/** The flags that were given, as words. */
function flagsOf(command: Command, redactor: Redactor): string[] {
  return command.options.flatMap((option) => {
    const [name, flag] = [option.attributeName(), option.long ?? ''];
    if (LEFT_OUT.includes(name) || command.getOptionValueSource(name) !== 'cli') return [];
    const values: string[] = [command.getOptionValue(name)].flat();
    return option.required ? values.flatMap((value) => [flag, wordFor(value, redactor)]) : flag;
  });
}

/** Gives the command that repeats a `run` in another mode, with the same flags. */
export function rerun(command: Command, words: string[], hasUpstream: boolean): CommandFor {
  const whole = words.map(shellQuote).join(' ');
  return (mode, upstreams, redactor) =>
    [
      `mockllm run --${mode}`,
      ...(mode === 'missing' && !hasUpstream
        ? safeUpstreams(upstreams, process.env).flatMap((upstream) => ['--upstream', shellQuote(upstream)])
        : []),
      ...flagsOf(command, redactor),
      '--',
      whole.length > LONGEST_COMMAND || whole.includes('\n') ? '<command>' : whole,
    ].join(' ');
}
