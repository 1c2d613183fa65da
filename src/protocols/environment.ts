import { baseUrlVariables, dummyKeys } from './providers.js';

/** Changes to an environment. `undefined` removes a variable. */
export type Changes = Record<string, string | undefined>;

/** Variables that some clients prefer to those in `baseUrlVariables`, and what follows the server's URL in each. */
const RIVAL_URLS: Record<string, string> = {
  OPENAI_API_BASE: '/v1',
  AZURE_API_BASE: '',
  ANTHROPIC_API_URL: '',
  ANTHROPIC_API_BASE: '',
  ANTHROPIC_BEDROCK_BASE_URL: '',
  ANTHROPIC_VERTEX_BASE_URL: '/v1',
  OLLAMA_BASE_URL: '',
  OLLAMA_API_BASE: '',
};

/** Points clients at a server, and leaves nothing inherited that would lead them past it. */
export function baseUrlChanges(url: string, env: NodeJS.ProcessEnv): Changes {
  const rivals = Object.entries(RIVAL_URLS).filter(([name]) => env[name]);
  const proxied = Object.keys(env).some((name) => /^(https?|all)_proxy$/i.test(name));
  const listed = env.no_proxy || env.NO_PROXY;
  const direct = listed === '*' ? listed : [listed, new URL(url).hostname].filter(Boolean).join();
  return {
    OPENAI_BASE_URL: undefined,
    ...baseUrlVariables(url, env),
    ...Object.fromEntries(rivals.map(([name, path]) => [name, url + path])),
    // This overrides the same setting in ~/.aws/config.
    AWS_IGNORE_CONFIGURED_ENDPOINT_URLS: 'false',
    ...(proxied && { NO_PROXY: direct, no_proxy: direct }),
  };
}

/**
 * Replaces credentials with dummies, so that a client that ignores the base URL cannot be billed. Keys in the
 * environment come first in the AWS SDKs' search unless a profile is named; the profile may also have given the region.
 */
export function dummyCredentials(env: NodeJS.ProcessEnv): Changes {
  return {
    ...dummyKeys(env),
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
