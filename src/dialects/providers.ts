import type { IncomingHttpHeaders } from 'node:http';
import type { Json } from '../base/json.js';
import type { Dialect } from './dialect.js';
import { CREATED } from './shared/blocks.js';

/** A provider that `--upstream` knows by name. */
export interface Preset {
  url: (env: NodeJS.ProcessEnv) => string;
  /** Whose clients it serves. */
  speaks: string;
  /** Whose clients it also serves, where no other upstream does. */
  also?: string;
}

const compatible = (url: string): Preset => ({ url: () => url, speaks: 'openai' });

function vertexUrl({ GOOGLE_CLOUD_LOCATION: location = 'global' }: NodeJS.ProcessEnv): string {
  return `https://${location === 'global' ? '' : `${location}-`}aiplatform.googleapis.com`;
}

/** The names that `--upstream` takes. */
export const PRESETS: Readonly<Record<string, Preset>> = {
  openai: compatible('https://api.openai.com/v1'),
  anthropic: { url: () => 'https://api.anthropic.com/v1', speaks: 'anthropic' },
  gemini: { url: () => 'https://generativelanguage.googleapis.com', speaks: 'gemini' },
  vertex: { url: vertexUrl, speaks: 'vertex' },
  bedrock: {
    url: (env) => `https://bedrock-runtime.${env.AWS_REGION ?? env.AWS_DEFAULT_REGION ?? 'us-east-1'}.amazonaws.com`,
    speaks: 'bedrock',
  },
  cohere: { url: () => 'https://api.cohere.com', speaks: 'cohere' },
  ollama: { url: () => 'http://127.0.0.1:11434', speaks: 'ollama', also: 'openai' },
  openrouter: compatible('https://openrouter.ai/api/v1'),
  groq: compatible('https://api.groq.com/openai/v1'),
  mistral: compatible('https://api.mistral.ai/v1'),
  deepseek: compatible('https://api.deepseek.com/v1'),
  xai: compatible('https://api.x.ai/v1'),
  together: compatible('https://api.together.xyz/v1'),
};

/** Signs of whose client sent a request, the most telling first. */
const CLIENTS: [provider: string, path: RegExp, header?: string][] = [
  ['vertex', /\/(publishers|projects\/[^/]+\/locations)\//],
  ['azure', /^\/openai\/deployments\//, 'api-key'],
  ['bedrock', /^\/(model|guardrail|async-invoke)\//, 'x-amz-date'],
  ['anthropic', /^(\/v1)?\/messages/, 'anthropic-version'],
  ['gemini', /^(\/upload)?\/v1(beta|alpha)\/|:\w+$/, 'x-goog-api-key'],
  ['ollama', /^\/api\/(?!v\d)/],
  ['cohere', /^\/v2\/|^\/v1\/(chat|embed|rerank|generate|classify|tokenize)$/, 'x-fern-sdk-name'],
];

/** Every provider whose clients can be told apart. */
export const PROVIDERS: readonly string[] = ['openai', ...CLIENTS.map(([provider]) => provider)];

/** Whose client sent a request, and so whose key it carries. */
export function providerOf(path: string, headers: IncomingHttpHeaders, dialect?: Dialect): string {
  const sign = CLIENTS.find(([, pattern, header]) => pattern.test(path) || (header && header in headers));
  return sign?.[0] ?? dialect?.provider ?? 'openai';
}

/** The answer to a request for a provider's list of models, if the path asks for one. */
export function modelList(provider: string, path: string, models: string[]): Json {
  const at = CREATED.toISOString();
  if (path === '/api/tags') {
    return { models: models.map((name) => ({ name, model: name, modified_at: at, size: 0, digest: '', details: {} })) };
  }
  if (!path.endsWith('/models')) return undefined;
  if (provider === 'vertex')
    return { publisherModels: models.map((name) => ({ name: `publishers/google/models/${name}` })) };
  if (provider === 'gemini' && !path.endsWith('/openai/models')) {
    return {
      models: models.map((name) => ({
        name: `models/${name}`,
        displayName: name,
        supportedGenerationMethods: ['generateContent'],
      })),
    };
  }
  if (provider === 'cohere') return { models: models.map((name) => ({ name, endpoints: ['chat'] })) };
  if (provider === 'anthropic') {
    const data = models.map((id) => ({ type: 'model', id, display_name: id, created_at: at }));
    return { data, has_more: false, first_id: models[0], last_id: models.at(-1) };
  }
  return {
    object: 'list',
    data: models.map((id) => ({ id, object: 'model', created: +CREATED / 1000, owned_by: 'mockllm' })),
  };
}

/** Clients of the first provider are served by the second's upstream where that was given as `name=url`. */
export const HOSTED: Readonly<Record<string, string>> = { azure: 'openai', vertex: 'gemini' };

/** Providers' own response headers that clients read, and that a cassette therefore keeps. */
export const PROVIDER_HEADERS =
  /^(retry-after-ms|x-should-retry|(x-|apim-)?request-id|(x|anthropic)-ratelimit-(?!key$).*|openai-(model|version|processing-ms|poll-after-ms)|x-amzn-(errortype|requestid|bedrock-.*)|x-goog-upload-.*|x-litellm-response-cost)$/;

/** The keys in a request's headers: each as it was given, or for SigV4 its id. */
export function keysIn(headers: IncomingHttpHeaders): string[] {
  return KEY_HEADERS.flatMap(
    (name) => `${headers[name] ?? ''}`.replace(/^Bearer\b *|^AWS4.*?Credential=|\/\d{8}\/.*/gi, '') || [],
  );
}

/** Headers that carry a credential. */
export const KEY_HEADERS = ['authorization', 'x-api-key', 'api-key', 'x-goog-api-key', 'x-amz-security-token'];

/** The variables that point the official clients at a server. Azure's replaces OpenAI's, since its client refuses both. */
export function baseUrlVariables(url: string, env: NodeJS.ProcessEnv): Record<string, string> {
  return {
    ...(env.AZURE_OPENAI_ENDPOINT ? { AZURE_OPENAI_ENDPOINT: url } : { OPENAI_BASE_URL: `${url}/v1` }),
    ANTHROPIC_BASE_URL: url,
    GOOGLE_GEMINI_BASE_URL: url,
    GOOGLE_VERTEX_BASE_URL: url,
    AWS_ENDPOINT_URL_BEDROCK_RUNTIME: url,
    OLLAMA_HOST: url,
    CO_API_URL: url,
    MOCKLLM_URL: url,
  };
}

/** Variables that clients refuse to start without. */
const NEEDED_KEYS = [
  'OPENAI_API_KEY',
  'ANTHROPIC_API_KEY',
  'GEMINI_API_KEY',
  'GOOGLE_GENERATIVE_AI_API_KEY',
  'CO_API_KEY',
];
const OTHER_KEYS =
  /^(ANTHROPIC_AUTH_TOKEN|AWS_BEARER_TOKEN_BEDROCK|AZURE_OPENAI_AD_TOKEN|(AZURE|AZURE_OPENAI|CODEX|GOOGLE|GOOGLE_VERTEX|COHERE|OLLAMA|OPENROUTER|GROQ|MISTRAL|DEEPSEEK|XAI|TOGETHER|TOGETHER_AI|FIREWORKS|CEREBRAS|PERPLEXITY|AI_GATEWAY)_API_KEY)$/;

/** Dummies for the keys that clients need, and for every other provider key that is set. */
export function dummyKeys(env: NodeJS.ProcessEnv): Record<string, string> {
  const names = [...NEEDED_KEYS, ...Object.keys(env).filter((name) => OTHER_KEYS.test(name))];
  return Object.fromEntries(names.map((name) => [name, 'mockllm']));
}

/** The one error body whose message every client shows. Ollama's wants a string. */
export function universalError(
  status: number,
  message: string,
  provider: string,
): { body: Json; headers: Record<string, string> } {
  const error = { type: 'invalid_request_error', message, code: status, status: 'FAILED_PRECONDITION', param: null };
  return {
    body: { type: 'error', message, error: provider === 'ollama' ? message : error },
    headers: { 'x-should-retry': 'false', 'x-amzn-errortype': 'ValidationException' },
  };
}
