import type { IncomingHttpHeaders } from 'node:http';
import type { Json } from '../base/json.js';
import type { Dialect } from './dialect.js';
import { senderOf } from './senders.js';
import { CREATED } from './shared/blocks.js';

/** A provider that `--upstream` knows by name. */
export interface Preset {
  url: (env: NodeJS.ProcessEnv) => string;
  /** The provider whose API it speaks, and so whose clients it serves. */
  speaks: string;
  /** Whose clients it also serves, where no other upstream does. */
  also?: string;
  /** How its keys begin, where no other provider's do. */
  key?: RegExp;
}

const compatible = (url: string, key?: RegExp): Preset => ({ url: () => url, speaks: 'openai', key });

function vertexUrl(env: NodeJS.ProcessEnv): string {
  const location = env.GOOGLE_CLOUD_LOCATION?.trim() || 'global';
  if (location === 'us' || location === 'eu') return `https://aiplatform.${location}.rep.googleapis.com`;
  return `https://${location === 'global' ? '' : `${location}-`}aiplatform.googleapis.com`;
}

/** The names that `--upstream` takes. */
export const PRESETS: Readonly<Record<string, Preset>> = {
  openai: compatible('https://api.openai.com/v1', /^sk-(proj|svcacct|admin)-/),
  anthropic: { url: () => 'https://api.anthropic.com/v1', speaks: 'anthropic', key: /^sk-ant-/ },
  gemini: { url: () => 'https://generativelanguage.googleapis.com', speaks: 'gemini', key: /^AIza/ },
  vertex: { url: vertexUrl, speaks: 'vertex' },
  bedrock: {
    url: (env) => `https://bedrock-runtime.${env.AWS_REGION ?? env.AWS_DEFAULT_REGION ?? 'us-east-1'}.amazonaws.com`,
    speaks: 'bedrock',
    key: /^(ABSK|bedrock-api-key-)/,
  },
  cohere: { url: () => 'https://api.cohere.com', speaks: 'cohere' },
  ollama: { url: () => 'http://127.0.0.1:11434', speaks: 'ollama', also: 'openai' },
  openrouter: compatible('https://openrouter.ai/api/v1', /^sk-or-/),
  groq: compatible('https://api.groq.com/openai/v1', /^gsk_/),
  mistral: compatible('https://api.mistral.ai/v1'),
  deepseek: compatible('https://api.deepseek.com/v1'),
  xai: compatible('https://api.x.ai/v1', /^xai-/),
  together: compatible('https://api.together.xyz/v1'),
};

/** The provider whose forms an answer to this request should take. OpenAI's are the most widely understood. */
export function providerOf(path: string, headers: IncomingHttpHeaders, dialect?: Dialect): string {
  return senderOf(path, headers, dialect) ?? 'openai';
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

/** Maps a cloud to the provider whose API it hosts. That provider's `--upstream name=url` serves the cloud too. */
export const HOSTED: Readonly<Record<string, string>> = { azure: 'openai', vertex: 'gemini' };

/** Response headers that clients read, and that a cassette therefore keeps. None names an account or sets a cookie. */
export const PROVIDER_HEADERS = new RegExp(
  `^(${[
    // Retries, rate limits and errors.
    '(x-ms-)?retry-after-ms|x-should-retry|(x-|anthropic-)?ratelimit(-(?!key$).*)?|x-amzn-errortype|x-ms-error-code',
    'www-authenticate|dpop-nonce|allow|grpc-(status|message)',
    // What answered, and at what cost.
    '(x-|apim-)?request-id|openai-(model|version|processing-ms)|x-amzn-(requestid|bedrock-.*)|x-litellm-response-cost',
    // Jobs that are polled.
    'operation-(location|id)|azure-asyncoperation|openai-poll-after-ms',
    // Sessions and stream protocols.
    'mcp-(session-id|protocol-version)|x-vercel-ai-.*-stream|x-codex-turn-state|x-reasoning-included',
    // Downloads and resumable uploads.
    'last-modified|content-(location|language)|range|x-goog-upload-.*|upload-(offset|length|complete|expires)|tus-.*',
    // Pages of a list.
    'x-(total(-count|-pages)?|(next-|prev-|per-)?page|next-(cursor|token|page-token)|has-more)|x-ms-continuation.*',
  ].join('|')})$`,
);

/** The keys in a request's headers: each as it was given, or for SigV4 its id. */
export function keysIn(headers: IncomingHttpHeaders): string[] {
  return KEY_HEADERS.flatMap(
    (name) => `${headers[name] ?? ''}`.replace(/^Bearer\b *|^AWS4.*?Credential=|\/\d{8}\/.*/gi, '') || [],
  );
}

/** Headers that carry a credential. */
export const KEY_HEADERS = ['authorization', 'x-api-key', 'api-key', 'x-goog-api-key', 'x-amz-security-token'];

/** The one error body whose message every client shows. Ollama's wants a string. */
export function universalError(status: number, message: string, provider: string): ReturnType<Dialect['error']> {
  const error = { type: 'invalid_request_error', message, code: status, status: 'FAILED_PRECONDITION', param: null };
  return {
    body: { type: 'error', message, error: provider === 'ollama' ? message : error },
    headers: { 'x-should-retry': 'false', 'x-amzn-errortype': 'ValidationException' },
  };
}
