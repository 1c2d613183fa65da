import type { Violation } from '../dialect.js';

/**
 * The tool results of a voice session that name no call of the model's. A call may go unanswered there, since the user
 * can interrupt it.
 */
export const uncalledResults = (calls: string[], results: string[]): Violation[] => {
  const known = new Set(calls);
  return results
    .filter((id) => !known.has(id))
    .map((id) => ({ rule: 'uncalled-result', message: `Tool call ID '${id}' not found in conversation.` }));
};
