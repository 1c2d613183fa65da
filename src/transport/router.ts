import { Refusal } from '../base/errors.js';
import { leavesOpenaiUnset, URL_VARIABLES, urlIn } from '../protocols/environment.js';
import { PRESETS } from '../protocols/providers.js';
import { senderOf } from '../protocols/senders.js';
import type { Call } from '../request/call.js';
import type { HostList } from './host-list.js';
import { issuerOf, joinPaths, parseUpstreams, targetOf, type Upstreams } from './upstreams.js';

/** Where a request is sent. */
export interface Target {
  url: URL;
  /** With its query. */
  path: string;
  /** The origin that it is for. It is another than the URL's under `--intercept host=url`. */
  origin: string;
  /** The value of `--upstream` that would send it there again, if it came by a base URL and one would. */
  upstream?: string;
}

type Routed = Omit<Call, 'bytes'>;

const withQuery = (path: string, ...queries: string[]): string =>
  [path, queries.filter(Boolean).join('&')].filter(Boolean).join('?');

/** An upstream as a cassette may hold it: without a login or a query, either of which may be a secret. */
const withoutSecrets = (value: string): string => value.replace(/\/\/[^/]*@/, '//').replace(/[?#].*/s, '');

/** The environment of a client that is in the region which its request shows. */
function inRegionOf({ path, headers }: Routed, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return {
    ...env,
    AWS_REGION: /Credential=[^/]+\/\d+\/([a-z\d-]+)\//.exec(headers.authorization ?? '')?.[1] ?? env.AWS_REGION,
    GOOGLE_CLOUD_LOCATION: /\/locations\/([a-z\d-]+)\//.exec(path)?.[1] ?? env.GOOGLE_CLOUD_LOCATION,
  };
}

/** Decides where each request goes while recording: where its client aimed it, unless the options say otherwise. */
export class Router {
  readonly #upstreams?: Upstreams;
  readonly #hosts: () => HostList;
  readonly #env: NodeJS.ProcessEnv;

  /** `env` is the user's environment, before any of it was pointed at mockllm. */
  constructor(upstreams: string[], hosts: () => HostList, env: NodeJS.ProcessEnv) {
    this.#upstreams = upstreams.length > 0 ? parseUpstreams(upstreams, env) : undefined;
    this.#hosts = hosts;
    this.#env = env;
  }

  targetOf(call: Routed): Target {
    const { url, path, upstream } = this.#aimOf(call);
    const forward = this.#hosts().forwardOf(url);
    const target = { url, path, origin: url.origin, upstream: upstream && withoutSecrets(upstream) };
    if (!forward) return target;
    const [, pathname = '', query = ''] = /^([^?]*)\??(.*)$/s.exec(path) ?? [];
    return {
      ...target,
      url: forward,
      path: withQuery(joinPaths(forward.pathname, pathname, 'none'), forward.search.slice(1), query),
    };
  }

  #aimOf(call: Routed): Omit<Target, 'origin'> {
    // Where OpenAI's variable had to stay unset, its clients are caught at their own host instead.
    const standsForVariable =
      call.origin === 'https://api.openai.com' && leavesOpenaiUnset(this.#env) && this.#takesOpenai();
    if (call.intercepted && !standsForVariable)
      return { url: new URL(call.origin), path: withQuery(call.path, call.query) };
    if (call.variable !== undefined && Object.hasOwn(URL_VARIABLES, call.variable))
      return this.#byVariable(call, call.variable);
    const upstreams = this.#upstreams ?? this.#guessed(call);
    const target = targetOf(upstreams, call);
    return { ...target, upstream: upstreams.values.get(target.url) };
  }

  #takesOpenai(): boolean {
    return (
      this.#upstreams !== undefined &&
      (this.#upstreams.rest !== undefined || [...this.#upstreams.named.keys()].some((key) => key.startsWith('openai')))
    );
  }

  /** Where a client would have sent a request, had mockllm left its variable alone. */
  #byVariable(call: Routed, name: string): Omit<Target, 'origin'> {
    const { provider = '', suffix = '' } = URL_VARIABLES[name] ?? {};
    const own = urlIn(name, this.#env);
    const preset = this.#env[name]?.trim() ? undefined : PRESETS[provider];
    if (preset) {
      const url = new URL(preset.url(inRegionOf(call, this.#env)));
      return { url, path: withQuery(joinPaths(url.pathname, call.path, provider), call.query), upstream: provider };
    }
    if (!own) throw new Refusal(400, `${name} holds no http(s) URL, so this request and its key were not sent on`);
    const base = own.pathname.replace(/\/+$/, '');
    // A link in an earlier reply has the whole path already.
    const isWhole = base !== '' && call.path.startsWith(`${base}/`);
    const path = isWhole
      ? call.path
      : base + (call.path.startsWith(`${suffix}/`) ? call.path.slice(suffix.length) : call.path);
    return {
      url: own,
      path: withQuery(path, own.search.slice(1), call.query),
      upstream: provider ? `${provider}=${own.href}` : undefined,
    };
  }

  /** For a client that was pointed at the server by hand: the user's variable for its provider, or else its key's issuer. */
  #guessed(call: Routed): Upstreams {
    const sender = senderOf(call.path, call.headers, call.dialect);
    const own = Object.entries(URL_VARIABLES).flatMap(([name, { provider }]) =>
      sender && provider === sender ? (urlIn(name, this.#env) ?? []) : [],
    );
    const gateway = own.find(({ origin }) => origin !== call.origin);
    const value = gateway
      ? `${sender}=${gateway.href}`
      : (issuerOf(call) ?? (sender === 'ollama' ? sender : undefined));
    if (value) return parseUpstreams([value], this.#env);
    const example = sender !== undefined && sender in PRESETS ? sender : 'openai';
    throw new Refusal(
      400,
      `nothing shows which host this request is for, so it and its key were not sent on. Add --upstream ${example}, or --upstream <url>`,
    );
  }
}
