import { characterStart } from '../base/graphemes.js';
import { oneLine } from '../base/text.js';
import type { Allowance } from '../request/rules.js';

/** What a difference is in. */
export type Kind =
  Allowance | 'words' | 'api' | 'tools' | 'model' | 'parameters' | 'reasoning' | 'order' | 'values' | 'unnoticed';

/**
 * What a difference leads to: a `miss`; an answer that `fails` the run; an answer with `drift`, which is only named; or
 * a `hit`, where it does no more than help to choose among recordings.
 */
export type Outcome = 'miss' | 'fails' | 'drift' | 'hit';

/** One way in which a live request differs from a recorded one. */
export interface Difference {
  kind: Kind;
  outcome: Outcome;
  /** Where it is, such as `the result of get_order`. */
  part: string;
  /** The lines or values that differ. */
  recorded: string;
  live: string;
  /** What is said of it in place of those. */
  summary?: string;
  /** How many lines or values differ. Default: 1. */
  size?: number;
  /** Whether it shows the request to be of another kind than the recording, such as a side call with the same prompt. */
  foreign?: boolean;
  /** The whole of the part on each side, for a view that has the room. */
  whole?: [recorded: string, live: string];
}

/** Two texts around the first place where they differ. */
export function firstDifference(recorded: string, live: string): string {
  let at = 0;
  while (at < live.length && recorded[at] === live[at]) at++;
  const isShort = Math.max(recorded.length, live.length) <= 200;
  const from = isShort || at < 60 ? 0 : characterStart(live, at - 40);
  const around = (text: string): string =>
    text ? `"${from > 0 ? '…' : ''}${oneLine(text.slice(from), isShort ? 200 : 160)}"` : 'nothing';
  return `recorded ${around(recorded)}, now ${around(live)}`;
}

/** A difference on one line. */
export function describeDifference({ part, recorded, live, summary }: Difference): string {
  return `${part}: ${summary ?? firstDifference(recorded, live)}`;
}

/** Those of some differences that have one of these outcomes. */
export const withOutcome = (differences: Difference[], ...outcomes: Outcome[]): Difference[] =>
  differences.filter(({ outcome }) => outcomes.includes(outcome));
