import type { Usage } from '../protocols/dialect.js';

/** The sum of some exchanges' usage. A figure that none of them reported stays absent. */
export function totalUsage(usages: (Usage | undefined)[]): Usage {
  const total: Usage = {};
  for (const usage of usages) {
    for (const key of ['input', 'output', 'cached', 'cost'] as const)
      if (typeof usage?.[key] === 'number') total[key] = (total[key] ?? 0) + usage[key];
  }
  return total;
}
