import type { IncomingHttpHeaders } from 'node:http';
import type { Dialect } from './dialect.js';

/** Something that shows whose client sent a request: its path, a header's value, or both together. */
interface Sign {
  provider: string;
  path?: RegExp;
  header?: [name: string, value: RegExp];
}

const ANY = /^/;

const OPENAI_PATH =
  /^(\/openai|\/api)?(\/v1)?\/(assistants|audio|batches|chat\/completions|chatkit|completions|containers|conversations|embeddings|evals|files|fine_tuning|images|models|moderations|organization|realtime|responses|skills|threads|traces\/ingest|uploads|vector_stores|videos)(\/|$)/;
const OPENAI_CLIENT =
  /^(Async)?(Azure)?(OpenAI|Groq|Together)\/|^mistral-client|\bai-sdk\/(openai|azure|groq|mistral|xai|deepseek|togetherai)\b/;
const GEMINI_COLLECTION =
  /^(\/upload|\/download)?\/v1(beta|alpha)\/(models|tunedModels|files|generatedFiles|cachedContents|fileSearchStores|corpora|batches|operations|interactions|auth_tokens|openai)\b|^\/+ws\/google\.ai\.generativelanguage\./;
const GEMINI_METHOD = /:(\w*([gG]enerateContent|[eE]mbedContents?)|countTokens|predict(LongRunning)?)$/;

/** Signs that decide the provider even when the request is in another's API. The first that matches is used. */
const STRONG_SIGNS: Sign[] = [
  // Clouds serve other providers' APIs and clients under their own paths and credentials.
  { provider: 'vertex', path: /\/(publishers|projects\/[^/]+\/locations)\/|^\/+ws\/google\.cloud\.aiplatform\./ },
  { provider: 'azure', path: /^\/openai\/deployments\// },
  // Vector stores call their key `api-key` too.
  {
    provider: 'azure',
    header: ['api-key', ANY],
    path: /^\/(openai|anthropic)\/|\/(messages|chat\/completions|responses)$/,
  },
  { provider: 'azure', header: ['api-key', ANY], path: OPENAI_PATH },
  { provider: 'bedrock', path: /^\/model\/.+\/(converse|invoke|count-tokens)[\w-]*$/ },
  { provider: 'bedrock', header: ['authorization', /^AWS4\S+ Credential=\S+\/bedrock[\w-]*\/aws4_request/] },
  { provider: 'anthropic', header: ['anthropic-version', ANY] },
  { provider: 'gemini', header: ['x-goog-api-key', ANY] },
  { provider: 'gemini', path: GEMINI_COLLECTION },
  { provider: 'cohere', header: ['x-fern-sdk-name', /cohere/i] },
  { provider: 'cohere', header: ['user-agent', /\bai-sdk\/cohere\b/] },
  { provider: 'ollama', header: ['user-agent', /^ollama\b/] },
];

/** Signs for a request that is no conversation. A path comes last, since services share such names as `/v1/models`. */
const WEAK_SIGNS: Sign[] = [
  { provider: 'openai', header: ['user-agent', OPENAI_CLIENT] },
  { provider: 'openai', header: ['authorization', /^Bearer (sk-(proj|svcacct|admin|or)-|gsk_|xai-)/] },
  ...['openai-organization', 'openai-project', 'openai-beta'].map(
    (name): Sign => ({ provider: 'openai', header: [name, ANY] }),
  ),
  { provider: 'bedrock', path: /^\/(guardrail(-checks)?\/|async-invoke(\/|$))/ },
  { provider: 'anthropic', path: /^\/v1\/messages(\/|$)|^\/messages\/(count_tokens|batches)/ },
  { provider: 'gemini', path: GEMINI_METHOD },
  {
    provider: 'ollama',
    path: /^\/api\/(chat|generate|embed|embeddings|tags|show|ps|version|pull|push|create|copy|delete|blobs\/.+|web_search|web_fetch)$/,
  },
  {
    provider: 'cohere',
    path: /^\/v[12]\/(chat|embed|rerank)$|^\/v2\/(audio|batches|parse)\b|^\/v1\/(generate|classify|summarize|(de)?tokenize|check-api-key|embed-jobs.*)$/,
  },
  { provider: 'openai', path: OPENAI_PATH },
];

/** Every provider whose clients can be told apart. */
export const PROVIDERS: readonly string[] = [
  ...new Set(['openai', ...[...STRONG_SIGNS, ...WEAK_SIGNS].map(({ provider }) => provider)]),
];

/** Whose client sent a request, or `undefined` if nothing shows that it is any provider's. */
export function senderOf(path: string, headers: IncomingHttpHeaders, dialect?: Dialect): string | undefined {
  const shows = ({ path: pattern = ANY, header }: Sign): boolean =>
    pattern.test(path) && (!header || (header[0] in headers && header[1].test(`${headers[header[0]]}`)));
  return (STRONG_SIGNS.find(shows) ?? dialect ?? WEAK_SIGNS.find(shows))?.provider;
}
