import { type Json, type JsonObject, num, obj, objs } from '../base/json.js';
import type { Sink, Usage } from './dialect.js';

// Providers count tokens in different ways. The names of the counts tell which way, in conversations and in any other
// request. Here they become one `Usage`: `input` includes cached tokens, and `output` includes thinking.

/** The sum of those values that are numbers, if any is. */
function sum(...values: Json[]): number | undefined {
  const counts = values.filter((value) => typeof value === 'number');
  return counts.length > 0 ? counts.reduce((total, count) => total + count) : undefined;
}

/** OpenAI and its imitators. Some leave thinking out of the output, which then shows in the total. */
function openai(counts: JsonObject): Usage {
  const output = sum(counts.completion_tokens ?? counts.output_tokens);
  const input = sum(counts.prompt_tokens ?? counts.input_tokens ?? (output ? undefined : counts.total_tokens));
  const { cached_tokens: cached } = obj(
    counts.prompt_tokens_details ?? counts.input_tokens_details ?? counts.input_token_details,
  );
  const { reasoning_tokens: thinking } = obj(counts.completion_tokens_details ?? counts.output_tokens_details);
  const uncounted = num(counts.total_tokens) - num(input) - num(output);
  return {
    input,
    output: uncounted > 0 && output !== undefined ? output + (num(thinking) || uncounted) : output,
    cached: sum(cached ?? counts.prompt_cache_hit_tokens ?? counts.num_cached_tokens ?? counts.cached_tokens),
  };
}

/** Anthropic counts the cache apart from the input, and a compaction apart from the reply. */
function anthropic(counts: JsonObject): Usage {
  const passes = [counts, ...objs(counts.iterations).filter(({ type }) => type === 'compaction')];
  const total = (...keys: string[]): number | undefined =>
    sum(...passes.flatMap((pass) => keys.map((key) => pass[key])));
  return {
    input: total('input_tokens', 'cache_read_input_tokens', 'cache_creation_input_tokens'),
    output: total('output_tokens'),
    cached: total('cache_read_input_tokens'),
  };
}

/** Bedrock counts the cache apart from the input. */
function bedrock(counts: JsonObject): Usage {
  const cached = sum(counts.cacheReadInputTokens ?? counts.cacheReadInputTokenCount);
  const written = counts.cacheWriteInputTokens ?? counts.cacheWriteInputTokenCount;
  return {
    input: sum(counts.inputTokens ?? counts.inputTokenCount, cached, written),
    output: sum(counts.outputTokens ?? counts.outputTokenCount),
    cached,
  };
}

/** Gemini counts its own tools' results and its thinking apart, unless the total shows the thinking to be included. */
function gemini(counts: JsonObject): Usage {
  const input = sum(counts.promptTokenCount, counts.toolUsePromptTokenCount);
  const said = counts.candidatesTokenCount ?? counts.responseTokenCount;
  const isIncluded = counts.totalTokenCount === sum(input, said);
  return {
    input,
    output: sum(said, isIncluded ? undefined : counts.thoughtsTokenCount),
    cached: sum(counts.cachedContentTokenCount),
  };
}

function geminiInteraction(counts: JsonObject): Usage {
  return {
    input: sum(counts.total_input_tokens, counts.total_tool_use_tokens),
    output: sum(counts.total_output_tokens, counts.total_thought_tokens),
    cached: sum(counts.total_cached_tokens),
  };
}

function cohere(counts: JsonObject): Usage {
  const tokens = obj(counts.tokens ?? counts.billed_units);
  return { input: sum(tokens.input_tokens), output: sum(tokens.output_tokens), cached: sum(counts.cached_tokens) };
}

/** Each way of counting, with the keys that identify it. The first that fits is used. */
const CONVENTIONS: [names: string[], read: (counts: JsonObject) => Usage][] = [
  [['total_input_tokens'], geminiInteraction],
  [['prompt_tokens', 'completion_tokens', 'input_tokens_details', 'total_tokens'], openai],
  [['input_tokens', 'output_tokens'], anthropic],
  [['promptTokenCount', 'candidatesTokenCount'], gemini],
  [['tokens', 'billed_units'], cohere],
  [['inputTokens', 'inputTokenCount', 'outputTokenCount'], bedrock],
];

/** The counts of APIs that have no object for them: Ollama, Llama and Titan on Bedrock, and Vertex's embeddings. */
function looseCounts(body: JsonObject): JsonObject {
  const embedded = objs(body.predictions).map(({ embeddings }) => obj(obj(embeddings).statistics).token_count);
  const inputTokenCount =
    body.prompt_eval_count ?? body.prompt_token_count ?? body.inputTextTokenCount ?? sum(...embedded);
  const outputTokenCount =
    body.eval_count ??
    body.generation_token_count ??
    body.totalOutputTextTokenCount ??
    objs(body.results)[0]?.tokenCount;
  return {
    inputTokenCount,
    outputTokenCount,
    cost: (inputTokenCount ?? outputTokenCount) === undefined ? null : body.cost,
  };
}

/** The keys under which an event may wrap the object that has its usage. */
const WRAPPERS = ['response', 'message', 'delta', 'metadata', 'interaction', 'x_groq'];

/** The counts in an event or a body, under the provider's own names. */
export function countsIn(data: Json): JsonObject {
  const body = obj(data);
  const holders = [body, ...WRAPPERS.map((key) => obj(body[key]))];
  const groups = [
    looseCounts(body),
    obj(body['amazon-bedrock-invocationMetrics']),
    ...holders.map(({ usage, usageMetadata, meta }) => obj(usage ?? usageMetadata ?? meta)),
  ];
  return Object.fromEntries(
    groups.flatMap(Object.entries).filter(([, value]) => value !== null && value !== undefined),
  );
}

/** The counts in Bedrock's headers, which are all that some of its models report. */
export function countsInHeaders(headers: Record<string, string>): JsonObject {
  const given = ['input', 'output'].map((side) => [
    `${side}TokenCount`,
    Number(headers[`x-amzn-bedrock-${side}-token-count`]),
  ]);
  return Object.fromEntries(given.filter(([, count]) => Number.isInteger(count)));
}

/** A provider's counts as usage, if they hold any. */
export function usageOfCounts(counts: JsonObject): Usage | undefined {
  const read = CONVENTIONS.find(([names]) => names.some((name) => name in counts))?.[1];
  const known = Object.entries({ ...read?.(counts), cost: sum(counts.cost) }).filter(
    ([, value]) => value !== undefined,
  );
  return read && known.length > 0 ? Object.fromEntries(known) : undefined;
}

/** Input tokens without the cached ones. If `input` is the smaller figure, it already leaves them out. */
export function uncachedInput({ input = 0, cached = 0 }: Usage = {}): number {
  return cached > input ? input : input - cached;
}

/** An API's keys for its token counts. `cached` is inside the object under `details`, where that is given. */
export type UsageKeys = { input: string; output: string; total?: string; cached?: string; details?: string };

/** Reports the token counts and cost in a provider's usage object. */
export function scanUsage(sink: Sink, counts: JsonObject, { input, output, total, cached, details }: UsageKeys): void {
  sink.meta('usage.input', counts, input);
  sink.meta('usage.output', counts, output);
  if (cached) sink.meta('usage.cached', details ? obj(counts[details]) : counts, cached);
  sink.meta('usage.cost', counts, 'cost');
  if (total) sink.meta('total', counts, total);
}

/** Usage as a provider's own object, under the keys that `scanUsage` reads. */
export function countsOf(usage: Usage, keys: UsageKeys & { total: string; cached: string }): JsonObject {
  const { input = 0, output = 0, cached, cost } = usage;
  const cache = cached === undefined ? undefined : { [keys.cached]: cached };
  const counts = { [keys.input]: input, [keys.output]: output, [keys.total]: input + output };
  return { ...counts, ...(keys.details ? { [keys.details]: cache } : cache), cost };
}
