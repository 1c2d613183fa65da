import { Refusal } from '../base/errors.js';
import { leavesOpenaiUnset, urlIn, variablesSetFor } from '../protocols/environment.js';
import { OPENAI_ORIGIN } from '../protocols/hosts.js';
import { keysIn, PRESETS } from '../protocols/providers.js';
import { senderOf } from '../protocols/senders.js';
import type { HostList } from './host-list.js';
import { type Aim, issuerOf, joinPaths, parseUpstreams, targetOf, type Upstreams, withQuery } from './upstreams.js';
import { OwnVariables, type Routed } from './variables.js';

/** Where a request is sent. */
export interface Target extends Aim {
  /** The origin that it is for. */
  origin: string;
  /** The origin that stands in for that under `--intercept host=url`, where the reply may link to it. */
  via?: string;
}

/** An upstream as a cassette may hold it: without a login or a query, either of which may be a secret. */
const withoutSecrets = (value: string): string => value.replace(/\/\/[^/]*@/, '//').replace(/[?#].*/s, '');

const takesOpenai = ({ rest, named }: Upstreams): boolean =>
  rest !== undefined || [...named.keys()].some((key) => key.startsWith('openai'));

/** Decides where each request goes while recording: where its client aimed it, unless the options say otherwise. */
export class Router {
  readonly #upstreams?: Upstreams;
  readonly #hosts: () => HostList;
  readonly #env: NodeJS.ProcessEnv;
  readonly #variables: OwnVariables;

  /** `env` is the user's environment, before any of it was pointed at mockllm. */
  constructor(upstreams: string[], hosts: () => HostList, env: NodeJS.ProcessEnv) {
    this.#upstreams = upstreams.length > 0 ? parseUpstreams(upstreams, env) : undefined;
    this.#hosts = hosts;
    this.#env = env;
    this.#variables = new OwnVariables(env);
  }

  targetOf(call: Routed): Target {
    const { url, path, upstream } = this.#aimOf(call);
    const target = { url, path, origin: url.origin, upstream: upstream && withoutSecrets(upstream) };
    const forward = this.#hosts().forwardOf(url);
    if (!forward) return target;
    const [, pathname = '', query = ''] = /^([^?]*)\??(.*)$/s.exec(path) ?? [];
    const joined = joinPaths(forward.pathname, pathname, 'none');
    const via = call.reading ? undefined : forward.origin;
    return { ...target, via, url: forward, path: withQuery(joined, forward.search.slice(1), query) };
  }

  #aimOf(call: Routed): Aim {
    if (call.intercepted && !this.#standsForBaseUrl(call))
      return { url: new URL(call.origin), path: withQuery(call.path, call.query) };
    if (call.variable !== undefined) return this.#variables.aimOf(call, call.variable);
    const sender = senderOf(call.path, call.headers, call.dialect);
    const variable = this.#variableFor(call, sender);
    if (variable) return this.#variables.aimOf(call, variable);
    const upstreams = this.#upstreams ?? this.#issuer(call, sender);
    const { url, path } = targetOf(upstreams, call);
    return { url, path, upstream: upstreams.values.get(url) };
  }

  /** Where OpenAI's variable had to stay unset, its clients are caught at their own host, and `--upstream` still holds. */
  #standsForBaseUrl({ origin }: Routed): boolean {
    return (
      origin === OPENAI_ORIGIN &&
      leavesOpenaiUnset(this.#env) &&
      Boolean(this.#upstreams && takesOpenai(this.#upstreams))
    );
  }

  /** The user's variable that is to route a request whose path names none, if one is. */
  #variableFor(call: Routed, sender?: string): string | undefined {
    const given = this.#upstreams && targetOf(this.#upstreams, call).url;
    return variablesSetFor(sender, this.#env).find((name) => {
      const own = urlIn(name, this.#env);
      if (!own || own.origin === call.origin) return false;
      // A miss names a gateway without its login and its query, and the variable still has those.
      if (given) return this.#upstreams?.values.get(given) === `${sender}=${withoutSecrets(own.href)}`;
      // Many providers' clients look like OpenAI's. One with another provider's key is not the gateway's client.
      const isOwnKey = keysIn(call.headers).includes(this.#env.OPENAI_API_KEY ?? '');
      return isOwnKey || (issuerOf(call) ?? sender) === sender;
    });
  }

  /** For a client that was pointed at the server by hand, only its key can show where it would have gone. */
  #issuer(call: Routed, sender?: string): Upstreams {
    const preset = issuerOf(call) ?? (sender === 'ollama' ? sender : undefined);
    if (preset) return parseUpstreams([preset], this.#env);
    const example = sender !== undefined && sender in PRESETS ? sender : 'openai';
    throw new Refusal(
      400,
      `nothing shows which host this request is for, so it and its key were not sent on. Add --upstream ${example}, or --upstream <url>`,
    );
  }
}
