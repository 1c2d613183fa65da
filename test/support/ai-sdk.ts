import { createAnthropic } from '@ai-sdk/anthropic';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import { generateText, streamText } from 'ai';

const MODELS = {
  'openai-chat': (options) => createOpenAI(options).chat('gpt-5'),
  'openai-responses': (options) => createOpenAI(options).responses('gpt-5'),
  'openai-completions': (options) => createOpenAI(options).completion('gpt-3.5-turbo-instruct'),
  'gemini-interactions': (options) => createGoogleGenerativeAI(options).interactions('gemini-3-pro-preview'),
  anthropic: (options) => createAnthropic(options)('claude-sonnet-4-5'),
  gemini: (options) => createGoogleGenerativeAI(options)('gemini-3-pro-preview'),
};

/** Whether `readByAiSdk` has a model for an API. */
export const hasAiSdk = (api) => api in MODELS;

/** The steps of a call. A streamed one throws its first error, as a plain one does. */
export async function stepsOf(stream, options) {
  if (!stream) return (await generateText({ maxRetries: 0, ...options })).steps;
  const errors = [];
  const result = streamText({ maxRetries: 0, ...options, onError: ({ error }) => errors.push(error) });
  await result.consumeStream();
  if (errors.length > 0) throw new Error(errors[0].message ?? JSON.stringify(errors[0]));
  return result.steps;
}

/** What the AI SDK makes of a response's bytes. Its `fetch` is given them, and opens no socket. */
export async function readByAiSdk(api, stream, bytes) {
  const headers = { 'content-type': stream ? 'text/event-stream' : 'application/json' };
  const fetch = async () => new Response(bytes, { headers });
  const model = MODELS[api]({ baseURL: 'http://127.0.0.1:9', apiKey: 'dummy', fetch });
  const [step] = await stepsOf(stream, { model, prompt: 'Hi' });
  const { content, text, reasoningText, finishReason, usage, providerMetadata } = step;
  const parts = (...types) => content.filter(({ type }) => types.includes(type));
  const metadata = Object.values(providerMetadata ?? {})[0] ?? {};
  return {
    text,
    reasoning: reasoningText || undefined,
    finishReason,
    tokens: [usage.inputTokens, usage.outputTokens],
    // From a Gemini stream, the SDK takes only sources with a URL. The others show in the metadata.
    sources: [...new Set(parts('source').flatMap(({ url, title }) => url ?? (api === 'gemini' ? [] : title)))],
    annotations: parts('text').flatMap((part) => part.providerMetadata?.openai?.annotations ?? []),
    calls: parts('tool-call').map(({ toolName, input }) => [toolName, input]),
    results: parts('tool-result').map(({ toolName, output }) => [toolName, output]),
    files: parts('file').map(({ file }) => file.base64),
    custom: parts('custom').map((part) => part.providerMetadata),
    metadata: Object.fromEntries(Object.entries(metadata).filter(([key, value]) => value && !/usage/i.test(key))),
  };
}
