import { PROVIDER_HOSTS, providerAt } from './hosts.js';

/** Changes to an environment. `undefined` removes a variable. */
export type Changes = Record<string, string | undefined>;

/** A variable from which clients read a base URL. */
export interface UrlVariable {
  /** Whose clients read it. Absent where `--upstream` could not tell those from another provider's. */
  provider?: string;
  /** What follows the server's URL in it. */
  suffix?: string;
  /** Whether it is set only where the user has set it, since its clients are otherwise caught at their own host. */
  onlyIfSet?: boolean;
}

/** By name. A provider's first is the one that its official client reads. */
export const URL_VARIABLES: Readonly<Record<string, UrlVariable>> = {
  OPENAI_BASE_URL: { provider: 'openai', suffix: '/v1' },
  AZURE_OPENAI_ENDPOINT: { provider: 'azure', onlyIfSet: true },
  ANTHROPIC_BASE_URL: { provider: 'anthropic' },
  GOOGLE_GEMINI_BASE_URL: { provider: 'gemini' },
  GOOGLE_VERTEX_BASE_URL: { provider: 'vertex' },
  AWS_ENDPOINT_URL_BEDROCK_RUNTIME: { provider: 'bedrock' },
  OLLAMA_HOST: { provider: 'ollama' },
  CO_API_URL: { provider: 'cohere' },
  // Ollama is on this machine as a rule, and clients use no proxy for that.
  OLLAMA_BASE_URL: { provider: 'ollama' },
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

/** The URL in one of those variables, if it holds one. Ollama's may lack its scheme and its port. */
export function urlIn(name: string, env: NodeJS.ProcessEnv): URL | undefined {
  const value = env[name]?.trim() ?? '';
  const text =
    name === 'OLLAMA_HOST' && value && !value.includes('://')
      ? `http://${value.replace(/^[^:/]+(?=\/|$)/, '$&:11434')}`
      : value;
  return /^https?:\/\//i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
}

/** Azure's client reads OpenAI's variable before its own. Where only Azure's is set, OpenAI's must stay unset. */
export const leavesOpenaiUnset = (env: NodeJS.ProcessEnv): boolean =>
  Boolean(env.AZURE_OPENAI_ENDPOINT) && !env.OPENAI_BASE_URL;

/**
 * The variables that point clients at a server. Where `isTagged` says so, a URL's path starts with `/~NAME`, which tells
 * a recorder where the user's own variable would have sent the request.
 */
export function baseUrlVariables(
  url: string,
  env: NodeJS.ProcessEnv,
  isTagged?: (variable: UrlVariable) => boolean,
): Record<string, string> {
  const set = Object.entries(URL_VARIABLES).filter(([name, { onlyIfSet }]) =>
    name === 'OPENAI_BASE_URL' ? !leavesOpenaiUnset(env) : !onlyIfSet || env[name],
  );
  const values = set.map(([name, variable]) => [
    name,
    `${url}${isTagged?.(variable) ? `/~${name}` : ''}${variable.suffix ?? ''}`,
  ]);
  return { ...Object.fromEntries(values), MOCKLLM_URL: url };
}

/** Points clients at a server, and leaves nothing inherited that would lead them past it. */
export function baseUrlChanges(
  url: string,
  env: NodeJS.ProcessEnv,
  isTagged?: (variable: UrlVariable) => boolean,
): Changes {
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

/** Variables that clients refuse to start without. */
const NEEDED_KEYS = [
  'OPENAI_API_KEY',
  'ANTHROPIC_API_KEY',
  'GEMINI_API_KEY',
  'GOOGLE_GENERATIVE_AI_API_KEY',
  'CO_API_KEY',
];

/** Credentials that change how a client signs in, and so are never set unless the user has set them. */
const OTHER_CREDENTIALS = [
  'ANTHROPIC_AUTH_TOKEN',
  'AWS_BEARER_TOKEN_BEDROCK',
  'AZURE_OPENAI_AD_TOKEN',
  'GOOGLE_VERTEX_API_KEY',
  'VERCEL_OIDC_TOKEN',
];

/** The names of the providers' credentials that an environment holds. */
export function credentialVariables(env: NodeJS.ProcessEnv): string[] {
  const names = [...Object.values(PROVIDER_HOSTS).flatMap(({ keys }) => keys), ...OTHER_CREDENTIALS];
  return names.filter((name) => env[name] !== undefined);
}

/**
 * Replaces credentials with dummies, so that a client that escapes cannot be billed. The providers at the `recorded`
 * origins get dummies too, since their clients will not start without. Keys in the environment come first in the AWS
 * SDKs' search unless a profile is named; the profile may also have given the region.
 */
export function dummyCredentials(env: NodeJS.ProcessEnv, recorded: string[] = []): Changes {
  const names = [
    ...NEEDED_KEYS,
    ...credentialVariables(env),
    ...recorded.flatMap((origin) => providerAt(origin)?.keys ?? []),
  ];
  return {
    ...Object.fromEntries(names.map((name) => [name, 'mockllm'])),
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
