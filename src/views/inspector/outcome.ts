import { count, oneLine, shellQuote } from '../../base/text.js';
import type { Summary } from '../../journal/entry.js';
import type { Trace } from '../../journal/trace.js';
import type { Outcome } from './model.js';

/** What is known of a run once it is over. */
export interface RunEnding {
  /** Why it fails, as `verdictOf` gives them. */
  failures: string[];
  /** Absent for a server that ran by itself. */
  command?: {
    words: string[];
    code: number;
    /** Whether it passed without being interrupted. */
    whole: boolean;
    /** Why it could not be run. */
    error?: string;
  };
  /** Whether what was recorded for an exchange reached its cassette. Default: it did. */
  isSaved?(trace: Trace): boolean;
}

const MOST_FAILURES = 5;

function headlineOf({ failures, command }: RunEnding): string {
  if (!command) return failures.length > 0 ? 'The run failed' : 'The server ran until it was stopped';
  if (command.error !== undefined) return 'The run could not start';
  if (command.code !== 0) return `The run failed: the command exited with code ${command.code}`;
  if (!command.whole) return 'The run was interrupted';
  return failures.length > 0 ? 'The run failed, although the command passed' : 'The run passed';
}

/** How a run ended, for the top of its report. `clean` removes secrets. */
export function outcomeOf(ending: RunEnding, summary: Summary, clean: (text: string) => string): Outcome {
  const { failures, command } = ending;
  // The page lists misses and problems by themselves.
  const others = failures.filter((one) => !summary.misses.includes(one) && !summary.problems.includes(one));
  const details = [
    command?.error,
    ...others.slice(0, MOST_FAILURES).map((failure) => oneLine(failure.split('\n', 1).join(), 300)),
    others.length > MOST_FAILURES ? `and ${count(others.length - MOST_FAILURES, 'more failure')}` : undefined,
    ...summary.notes,
  ];
  return {
    passed: failures.length > 0 ? false : command?.whole,
    headline: headlineOf(ending),
    command: command && oneLine(command.words.map((word) => shellQuote(clean(word))).join(' '), 400),
    details: details.flatMap((line) => (line ? clean(line) : [])),
  };
}
