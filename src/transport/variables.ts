import { Refusal } from '../base/errors.js';
import { lazy } from '../base/lazy.js';
import { URL_VARIABLES, urlIn } from '../protocols/environment.js';
import { keysIn, PRESETS } from '../protocols/providers.js';
import type { Call } from '../request/call.js';
import { type EnvFile, readEnvFiles } from './env-files.js';
import { LINK_SUFFIX } from './rebase.js';
import { type Aim, issuerOf, joinPaths, withQuery } from './upstreams.js';

/** A request whose body may be yet to come. */
export type Routed = Omit<Call, 'bytes'>;

const UNSENT = 'so this request and its key were not sent on';

/** The environment of a client that is in the region which its request shows. */
function inRegionOf({ path, headers }: Routed, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const signedFor = /Credential=[^/]+\/\d+\/([a-z\d-]+)\//.exec(headers.authorization ?? '')?.[1];
  const location = /\/locations\/([a-z\d-]+)(?:\/|$)/.exec(path)?.[1];
  return {
    ...env,
    AWS_REGION: signedFor ?? env.AWS_REGION,
    // Vertex takes an API key without a location at its global host.
    GOOGLE_CLOUD_LOCATION: location ?? (headers['x-goog-api-key'] ? 'global' : env.GOOGLE_CLOUD_LOCATION),
  };
}

/** The user's own base-URL variables, which mockllm has pointed at itself. */
export class OwnVariables {
  readonly #env: NodeJS.ProcessEnv;
  readonly #files = lazy(readEnvFiles);

  constructor(env: NodeJS.ProcessEnv) {
    this.#env = env;
  }

  /** Where a client would have sent a request, had its variable been left alone. `tag` is from the request's path. */
  aimOf(call: Routed, tag: string): Aim {
    const isLink = tag.endsWith(LINK_SUFFIX);
    const name = isLink ? tag.slice(0, -LINK_SUFFIX.length) : tag;
    const { provider, suffix = '' } = URL_VARIABLES[name] ?? {};
    const own = this.#ownUrl(call, name);
    if (!own) return this.#byDefault(call, name, isLink);
    // A link has its whole path. Any other path has mockllm's suffix where the user's URL had a path of its own.
    const rest = call.path.startsWith(`${suffix}/`) ? call.path.slice(suffix.length) : call.path;
    const path = isLink ? call.path : own.pathname.replace(/\/+$/, '') + rest;
    return {
      url: own,
      path: withQuery(path, own.search.slice(1), call.query),
      upstream: provider ? `${provider}=${own.href}` : name,
    };
  }

  #byDefault(call: Routed, name: string, isLink: boolean): Aim {
    const { provider = '' } = URL_VARIABLES[name] ?? {};
    const preset = PRESETS[provider];
    if (!preset) throw new Refusal(400, `${name} is not set, ${UNSENT}`);
    // The app may have meant a variable of its own to lead elsewhere. Ollama's clients send whatever key they are given.
    const issuer = provider === 'ollama' ? undefined : issuerOf(call);
    if (issuer && issuer !== provider && !(issuer === 'gemini' && provider === 'vertex'))
      throw new Refusal(400, `${name} is not set, and the key is ${issuer}'s, ${UNSENT}. Add --upstream ${issuer}`);
    const url = new URL(preset.url(inRegionOf(call, this.#env)));
    const path = isLink ? call.path : joinPaths(url.pathname, call.path, provider);
    return { url, path: withQuery(path, call.query), upstream: provider };
  }

  #ownUrl(call: Routed, name: string): URL | undefined {
    const names = [name, URL_VARIABLES[name]?.fallback ?? name];
    const exported = names.find((one) => this.#env[one]?.trim());
    const url = exported && urlIn(exported, this.#env);
    if (exported && !url) throw new Refusal(400, `${exported} holds no http(s) URL, ${UNSENT}`);
    return url || this.#urlInFile(call, name);
  }

  /** The URL in an app's `.env` file. That the request has a key from such a file shows that the app loads them. */
  #urlInFile({ headers }: Routed, name: string): URL | undefined {
    const keys = keysIn(headers);
    const holdKeys = (files: EnvFile[]): boolean =>
      keys.every((key) => files.some(({ env }) => Object.values(env).includes(key)));
    const usual = this.#files().filter(({ isUsual }) => isUsual);
    const others = keys.length > 0 && !holdKeys(usual) ? this.#files().filter((one) => holdKeys([one])) : [];
    // A key that only some other file has was loaded from there, and so was that file's URL.
    const found = (others.length > 0 ? others : usual).find(({ env }) => urlIn(name, env));
    if (!found) return undefined;
    const isLoaded = others.length > 0 ? !keys.some((key) => Object.values(this.#env).includes(key)) : holdKeys(usual);
    if (isLoaded) return urlIn(name, found.env);
    throw new Refusal(
      400,
      `${found.file} sets ${name}, and the client may or may not have meant that, ${UNSENT}. Export ${name}, or add --upstream`,
    );
  }
}
