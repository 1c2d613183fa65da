import type { Summary } from './entry.js';

/** What is known of a run besides its summary. */
export interface Circumstances {
  strict?: boolean;
  /** Whether its command or test passed. Default: true. */
  passed?: boolean;
  /** Whether tests were left out, so that an unused exchange may belong to one of them. */
  partial?: boolean;
  /** Whether the server ran by itself, with no command or test whose result it must back up. */
  standalone?: boolean;
}

/** How a run went. */
export interface Verdict {
  /** Why it fails, each in full; empty if it does not. */
  failures: string[];
  /** Whether it passed, unused exchanges aside. Only then may it change cassettes, or vouch for what is unused. */
  sound: boolean;
}

/** The one decision on whether a run passed. A miss, a refusal or failing drift fails it, and `strict` adds the rest. */
export function verdictOf(summary: Summary, { strict, passed = true, partial, standalone }: Circumstances): Verdict {
  const { problems, misses, refusals, failingDrift } = summary;
  const strictly = (name: string, lines: string[]): string[] => (strict ? lines.map((line) => `${name}: ${line}`) : []);
  const faults = [
    ...problems,
    ...misses,
    ...refusals,
    ...failingDrift,
    ...strictly('drift', summary.drift),
    ...strictly('warning', summary.warnings),
  ];
  const unused = passed && !partial ? strictly('unused', summary.unused) : [];
  return { failures: standalone && !strict ? problems : [...faults, ...unused], sound: passed && faults.length === 0 };
}
