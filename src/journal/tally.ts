import { describePlace } from './describe.js';
import type { Source, Summary } from './entry.js';
import type { Trace } from './trace.js';

const MOST_LISTED = 100;

type Listed = 'misses' | 'refusals' | 'drift' | 'failingDrift' | 'warnings' | 'problems';

/** The counts and lists of a run. Unlike the journal it forgets no failure, however long the run or often it is reset. */
export class Tally {
  readonly #counts: Partial<Record<Source, number>> = {};
  readonly #lists: Record<Listed, Set<string>> = {
    misses: new Set(),
    refusals: new Set(),
    drift: new Set(),
    failingDrift: new Set(),
    warnings: new Set(),
    problems: new Set(),
  };

  note(list: Listed, line: string): void {
    if (this.#lists[list].size < MOST_LISTED) this.#lists[list].add(line);
  }

  /** Counts an exchange once it is known what answers it. If that changes, `before` is the count to take it from. */
  count(trace: Trace, source: Source, before?: Source): void {
    if (before) this.#counts[before] = (this.#counts[before] ?? 1) - 1;
    this.#counts[source] = (this.#counts[source] ?? 0) + 1;
    if (trace.failingDrift && !before && this.#lists.failingDrift.size < MOST_LISTED)
      this.note(
        'failingDrift',
        `${trace.entry?.place} (${describePlace(trace.outline())}): ${trace.failingDrift}\n${trace.message}`,
      );
    const list =
      source === 'miss' ? 'misses' : source === 'refused' ? 'refusals' : trace.drift.length > 0 ? 'drift' : undefined;
    if (!list || this.#lists[list].size >= MOST_LISTED) return;
    const outline = trace.outline();
    if (list === 'misses') this.note(list, outline.message ?? '');
    else if (list === 'refusals') this.note(list, `${describePlace(outline)}: ${outline.message}`);
    else
      for (const drift of outline.drift) this.note(list, `${trace.entry?.place} (${describePlace(outline)}): ${drift}`);
  }

  summary(problems: string[], notes: string[] = [], unused: string[] = []): Omit<Summary, 'tunnelled'> {
    const { misses, refusals, drift, failingDrift, warnings } = this.#lists;
    return {
      counts: { ...this.#counts },
      misses: [...misses],
      refusals: [...refusals],
      drift: [...drift],
      failingDrift: [...failingDrift],
      warnings: [...warnings],
      notes,
      problems: [...new Set([...problems, ...this.#lists.problems])],
      unused,
    };
  }
}
