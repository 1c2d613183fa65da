import type { Reply } from '../dialect.js';

/** A provider's word for each reason that every API can give. */
export type FinishWords = Record<'stop' | 'tool_calls' | 'length' | 'content_filter', string>;

const SYNONYMS: [keyof FinishWords, RegExp][] = [
  ['stop', /^(stop|end_turn|completed?)$/i],
  ['tool_calls', /^(tool_calls?|tool_use)$/i],
  ['length', /^(length|max_tokens|max_output_tokens|incomplete)$/i],
  ['content_filter', /^(content_filter(ed)?|refusal|safety)$/i],
];

/** A reply's finish reason in one provider's words. A reason with no counterpart is sent as written. */
export function finishIn(words: FinishWords, { finish, blocks }: Reply): string {
  if (finish === undefined) return blocks.some((block) => block.tool !== undefined) ? words.tool_calls : words.stop;
  const reason = SYNONYMS.find(([, pattern]) => pattern.test(finish))?.[0];
  return reason ? words[reason] : finish;
}

/** A reply's finish reason for another provider. A normal stop or a tool call gives none, so its default applies. */
export function portableFinish({ finish = '' }: Reply): string | undefined {
  return SYNONYMS.slice(2).find(([, pattern]) => pattern.test(finish))?.[0];
}
