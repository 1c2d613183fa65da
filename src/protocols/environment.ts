import { PROVIDER_HOSTS, providerAt } from './hosts.js';

/** Changes to an environment. `undefined` removes a variable. */
export type Changes = Record<string, string | undefined>;

/** Where a recording came from. It has an `upstream` if its request came by a base URL. */
export interface Source {
  origin: string;
  upstream?: string;
}

/** The provider whose client made a recording. An upstream begins with that name, or with the name of its variable. */
const clientOf = ({ origin, upstream = '' }: Source): string | undefined =>
  /^[a-z]+(?=[=_]|$)/i.exec(upstream)?.[0].toLowerCase() ?? providerAt(origin);

/** A variable from which clients read a base URL. */
export interface UrlVariable {
  /** Whose clients read it. Absent where `--upstream` could not tell those from another provider's. */
  provider?: string;
  /** What follows the server's URL in it. */
  suffix?: string;
  /** Whether it is set only where the user has set it, since its clients are otherwise caught at their own host. */
  onlyIfSet?: boolean;
  /** The variable that its clients read where it is unset. */
  fallback?: string;
}

/** By name. A provider's first is the one that its official client reads. */
export const URL_VARIABLES: Readonly<Record<string, UrlVariable>> = {
  OPENAI_BASE_URL: { provider: 'openai', suffix: '/v1' },
  AZURE_OPENAI_ENDPOINT: { provider: 'azure', onlyIfSet: true },
  ANTHROPIC_BASE_URL: { provider: 'anthropic' },
  GOOGLE_GEMINI_BASE_URL: { provider: 'gemini' },
  GOOGLE_VERTEX_BASE_URL: { provider: 'vertex' },
  AWS_ENDPOINT_URL_BEDROCK_RUNTIME: { provider: 'bedrock', fallback: 'AWS_ENDPOINT_URL' },
  OLLAMA_HOST: { provider: 'ollama' },
  CO_API_URL: { provider: 'cohere' },
  // Ollama is on this machine as a rule, and clients use no proxy for that.
  OLLAMA_BASE_URL: { provider: 'ollama', fallback: 'OLLAMA_HOST' },
  OLLAMA_API_BASE: { provider: 'ollama' },
  OPENAI_API_BASE: { provider: 'openai', suffix: '/v1', onlyIfSet: true },
  AZURE_API_BASE: { provider: 'azure', onlyIfSet: true },
  ANTHROPIC_API_URL: { provider: 'anthropic', onlyIfSet: true },
  ANTHROPIC_API_BASE: { provider: 'anthropic', onlyIfSet: true },
  ANTHROPIC_BEDROCK_BASE_URL: { provider: 'bedrock', onlyIfSet: true },
  ANTHROPIC_VERTEX_BASE_URL: { provider: 'vertex', suffix: '/v1', onlyIfSet: true },
  GEMINI_API_BASE: { provider: 'gemini', onlyIfSet: true },
  CO_BASE_URL: { provider: 'cohere', onlyIfSet: true },
  AWS_BEDROCK_BASE_URL: { suffix: '/v1', onlyIfSet: true },
  GROQ_BASE_URL: { onlyIfSet: true },
  TOGETHER_BASE_URL: { suffix: '/v1', onlyIfSet: true },
};

/** OLLAMA_HOST as a URL. It may be in quotes, and may lack its scheme, its host or its port. */
function ollamaUrl(value: string): string {
  const text = value.replace(/^["']|["']$/g, '');
  const [, host, port = ':11434', path] = /^(\[.*\]|[^:/]*)(:\d+)?(\/.*|)$/.exec(text) ?? [];
  return text && host !== undefined ? `http://${host || '127.0.0.1'}${port}${path}` : text;
}

/** The URL in one of those variables, if it holds one. */
export function urlIn(name: string, env: NodeJS.ProcessEnv): URL | undefined {
  const value = env[name]?.trim() ?? '';
  const text = name === 'OLLAMA_HOST' ? ollamaUrl(value) : value;
  return /^https?:\/\//i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
}

/** The variables of a provider's clients that the user has set. */
export const variablesSetFor = (provider: string | undefined, env: NodeJS.ProcessEnv): string[] =>
  Object.keys(URL_VARIABLES).filter((name) => provider && URL_VARIABLES[name]?.provider === provider && env[name]);

/** Azure's client reads OpenAI's variable before its own. Where only Azure's is set, OpenAI's must stay unset. */
export const leavesOpenaiUnset = (env: NodeJS.ProcessEnv): boolean =>
  Boolean(env.AZURE_OPENAI_ENDPOINT) && !env.OPENAI_BASE_URL;

/** Whether a variable's URL is to start with `/~NAME`, which tells a recorder where the user's own would have led. */
type IsTagged = (variable: UrlVariable) => boolean;

function isLeftUnset(name: string, variable: UrlVariable, env: NodeJS.ProcessEnv, isTagged?: IsTagged): boolean {
  if (env[name]) return false;
  if (variable.onlyIfSet || (name === 'OPENAI_BASE_URL' && leavesOpenaiUnset(env))) return true;
  // Some clients would read it in place of the user's other spelling, and so take a gateway's key to the provider.
  const hidesAnother = variablesSetFor(variable.provider, env).some((other) => URL_VARIABLES[other]?.onlyIfSet);
  return hidesAnother && isTagged?.(variable) === true;
}

/** The variables that point clients at a server. */
export function baseUrlVariables(url: string, env: NodeJS.ProcessEnv, isTagged?: IsTagged): Record<string, string> {
  const values = Object.entries(URL_VARIABLES)
    .filter(([name, variable]) => !isLeftUnset(name, variable, env, isTagged))
    .map(([name, variable]) => [name, `${url}${isTagged?.(variable) ? `/~${name}` : ''}${variable.suffix ?? ''}`]);
  return { ...Object.fromEntries(values), MOCKLLM_URL: url };
}

/** Azure's client has no default endpoint, so one that was recorded by its variable needs that on replay too. */
export const neededEndpoint = (url: string, recorded: Source[]): Changes =>
  recorded.some(({ upstream }) => upstream?.startsWith('azure=')) ? { AZURE_OPENAI_ENDPOINT: url } : {};

/** Points clients at a server, and leaves nothing inherited that would lead them past it. */
export function baseUrlChanges(url: string, env: NodeJS.ProcessEnv, isTagged?: IsTagged): Changes {
  const proxied = Object.keys(env).some((name) => /^(https?|all)_proxy$/i.test(name));
  const listed = env.no_proxy || env.NO_PROXY;
  const direct = listed === '*' ? listed : [listed, new URL(url).hostname].filter(Boolean).join();
  return {
    ...baseUrlVariables(url, env, isTagged),
    // This overrides the same setting in ~/.aws/config.
    AWS_IGNORE_CONFIGURED_ENDPOINT_URLS: 'false',
    ...(proxied && { NO_PROXY: direct, no_proxy: direct }),
  };
}

/** Keys that get dummies even where no cassette names their provider, since a script may answer its clients. */
const ALWAYS_KEYED = ['OPENAI_API_KEY', 'ANTHROPIC_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY', 'CO_API_KEY'];

/** Credentials that change how a client signs in, and so are never set unless the user has set them. */
const OTHER_CREDENTIALS = [
  'ANTHROPIC_AUTH_TOKEN',
  'AWS_BEARER_TOKEN_BEDROCK',
  'AZURE_OPENAI_AD_TOKEN',
  'CODEX_API_KEY',
  'GOOGLE_VERTEX_API_KEY',
  'OLLAMA_API_KEY',
  'VERCEL_OIDC_TOKEN',
];

/** By provider: variables which show that its clients sign in without a key. A dummy key would displace that. */
const KEYLESS_SIGN_IN: Readonly<Record<string, string[]>> = {
  azure: ['AZURE_OPENAI_AD_TOKEN', 'AZURE_CLIENT_ID', 'AZURE_TENANT_ID'],
  vercel: ['VERCEL_OIDC_TOKEN'],
};

/** Google's SDK reads either of these, and warns if both are set. Other clients read only one. */
const GEMINI_KEYS = ['GEMINI_API_KEY', 'GOOGLE_API_KEY'];

/** Vercel's client reads its token's expiry, and signs in again unless that is still to come. */
const DUMMY_JWT = ['{"alg":"none"}', '{"sub":"mockllm","exp":32503680000}', 'mockllm']
  .map((part) => Buffer.from(part).toString('base64url'))
  .join('.');

/** The names of the providers' credentials that an environment holds. */
export function credentialVariables(env: NodeJS.ProcessEnv): string[] {
  const names = [...Object.values(PROVIDER_HOSTS).flatMap(({ keys }) => keys), ...GEMINI_KEYS, ...OTHER_CREDENTIALS];
  return names.filter((name) => env[name]);
}

/** The keys that the clients of the recorded providers need in order to start. */
function neededKeys(env: NodeJS.ProcessEnv, recorded: Source[]): string[] {
  const providers = recorded.flatMap((source) => clientOf(source) ?? []);
  const keys = providers.flatMap((name) =>
    KEYLESS_SIGN_IN[name]?.some((sign) => env[sign]) ? [] : (PROVIDER_HOSTS[name]?.keys ?? []),
  );
  if (GEMINI_KEYS.some((name) => env[name])) return keys;
  // LangChain reads GOOGLE_API_KEY and no base URL. The clients that need GEMINI_API_KEY read a base URL.
  const gemini = recorded.filter((source) => clientOf(source) === 'gemini');
  const wasIntercepted = gemini.length > 0 && gemini.every(({ upstream }) => upstream === undefined);
  return [...keys, wasIntercepted ? 'GOOGLE_API_KEY' : 'GEMINI_API_KEY'];
}

/**
 * Replaces credentials with dummies, so that a client that escapes cannot be billed, and adds those that clients need.
 * Keys in the environment come first in the AWS SDKs' search unless a profile is named; the profile may also have given
 * the region.
 */
export function dummyCredentials(env: NodeJS.ProcessEnv, recorded: Source[] = []): Changes {
  const names = [...ALWAYS_KEYED, ...credentialVariables(env), ...neededKeys(env, recorded)];
  return {
    ...Object.fromEntries(names.map((name) => [name, name === 'VERCEL_OIDC_TOKEN' ? DUMMY_JWT : 'mockllm'])),
    AWS_ACCESS_KEY_ID: 'mockllm',
    AWS_SECRET_ACCESS_KEY: 'mockllm',
    AWS_SESSION_TOKEN: undefined,
    AWS_SECURITY_TOKEN: undefined,
    AWS_PROFILE: undefined,
    AWS_DEFAULT_PROFILE: undefined,
    AWS_REGION: env.AWS_REGION || env.AWS_DEFAULT_REGION || 'us-east-1',
    AWS_DEFAULT_REGION: env.AWS_DEFAULT_REGION || env.AWS_REGION || 'us-east-1',
  };
}
