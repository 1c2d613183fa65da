import { type JsonObject, obj } from '../../base/json.js';
import type { Dialect, Sink, Usage } from '../dialect.js';

/** Reports the token counts, which both versions of the API give in one form. */
export function scanUsage(sink: Sink, usage: JsonObject): void {
  const tokens = obj(usage.tokens ?? usage.billed_units);
  sink.meta('usage.input', tokens, 'input_tokens');
  sink.meta('usage.output', tokens, 'output_tokens');
  sink.meta('usage.cached', usage, 'cached_tokens');
  sink.meta('usage.cost', usage, 'cost');
}

/** Token counts in Cohere's form. */
export function usageOf(usage: Usage | undefined): JsonObject | undefined {
  const tokens = { input_tokens: usage?.input ?? 0, output_tokens: usage?.output ?? 0 };
  return usage && { billed_units: tokens, tokens, cached_tokens: usage.cached, cost: usage.cost };
}

/** What both versions of the API share. */
export const cohere: Pick<Dialect, 'provider' | 'opaque' | 'error'> = {
  provider: 'cohere',
  opaque: [],
  error: ({ message, requestId }) => ({ body: { id: requestId, message } }),
};
