import { MockllmError, Refusal } from '../base/errors.js';
import { isObject } from '../base/json.js';
import { isLoopback } from '../base/loopback.js';
import { didYouMean } from '../base/text.js';
import { DIALECTS } from '../protocols/index.js';
import { HOSTED, keysIn, PRESETS } from '../protocols/providers.js';
import { PROVIDERS, senderOf } from '../protocols/senders.js';
import type { Call } from '../request/call.js';

/** Where requests go, as `--upstream` says. */
export interface Upstreams {
  /** By API or provider. */
  named: Map<string, URL>;
  /** By provider: another provider that also serves its clients, for when it has no upstream of its own. */
  compatible: Map<string, URL>;
  /** For every request that `named` does not cover. */
  rest?: URL;
  /** How each was given. */
  values: Map<URL, string>;
}

/** Where a request is meant to go. */
export interface Aim {
  url: URL;
  /** With its query. */
  path: string;
  /** If it came by a base URL: the value of `--upstream` that would send it there again, or else its variable's name. */
  upstream?: string;
}

/** A path with those of some queries that are not empty. */
export const withQuery = (path: string, ...queries: string[]): string =>
  [path, queries.filter(Boolean).join('&')].filter(Boolean).join('?');

/** What decides where a request goes. */
type Routed = Pick<Call, 'path' | 'query' | 'headers' | 'dialect' | 'json'>;

const KEYS = [...new Set([...PROVIDERS, ...DIALECTS.map(({ api }) => api)])];

function urlOf(target: string, env: NodeJS.ProcessEnv): URL {
  const text = Object.hasOwn(PRESETS, target) ? PRESETS[target]?.url(env) : target;
  if (text && /^https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
  const names = Object.keys(PRESETS);
  throw new MockllmError(
    `--upstream: "${target.replace(/\/\/.*@|\?.*/, '…')}" is neither an http(s) URL nor one of ${names.join(', ')}${didYouMean(target, names)}`,
  );
}

/** Reads the values of `--upstream`: a name, a URL, or either after `api=`. */
export function parseUpstreams(values: string[], env: NodeJS.ProcessEnv = process.env): Upstreams {
  const upstreams: Upstreams = { named: new Map(), compatible: new Map(), values: new Map() };
  for (const value of values) {
    const [, api, target = value] = /^([\w-]+)=(.*)$/.exec(value) ?? [];
    if (api && !KEYS.includes(api))
      throw new MockllmError(
        `--upstream: "${api}" is no API or provider${didYouMean(api, KEYS)}; use one of ${KEYS.join(', ')}`,
      );
    const url = urlOf(target, env);
    upstreams.values.set(url, value);
    const preset = api ? undefined : PRESETS[target];
    const key = api ?? preset?.speaks;
    if (key ? upstreams.named.has(key) : upstreams.rest) {
      throw new MockllmError(
        `--upstream: two upstreams would get ${key ?? 'all'} requests; give each as api=url, such as openai-chat=${target}`,
      );
    }
    if (key) upstreams.named.set(key, url);
    else upstreams.rest = url;
    if (preset?.also) upstreams.compatible.set(preset.also, url);
    for (const [guest, host] of Object.entries(HOSTED))
      if (api === host && !PRESETS[target]) upstreams.compatible.set(guest, url);
  }
  return upstreams;
}

const VERSION = /\/(v\d+([a-z]+\d*)?|beta)(\/|$)/;

/**
 * An upstream's path followed by a client's. Where the first ends as the second begins, as with `/v1`, that is sent
 * once. OpenAI's clients take the version from their base URL, so an upstream's own replaces mockllm's `/v1`.
 * Anthropic's API is always under a version, which `@ai-sdk/anthropic` leaves to its base URL.
 */
export function joinPaths(base: string, path: string, sender = 'openai'): string {
  const head = base.replace(/\/+$/, '');
  for (let at = 0; at >= 0 && at < head.length; at = head.indexOf('/', at + 1)) {
    if (`${path}/`.startsWith(`${head.slice(at)}/`)) return head.slice(0, at) + path;
  }
  if ((sender === 'openai' || sender === 'azure') && VERSION.test(head)) return head + path.replace(/^\/v1(?=\/)/, '');
  const lacksVersion = !VERSION.test(head.slice(head.lastIndexOf('/')) + path);
  return head + (sender === 'anthropic' && lacksVersion ? '/v1' : '') + path;
}

/**
 * Whether a request with no sign of its sender can be given to OpenAI's upstream, since compatible servers have paths of
 * their own. It must carry no credential, or only a bearer token under `/v1`, as OpenAI's clients would send it.
 */
function passesForOpenai({ path, query, headers, json }: Routed): boolean {
  const isBearer = path.startsWith('/v1/') && /^Bearer\b/i.test(headers.authorization ?? '');
  const names = [
    ...Object.keys(headers),
    ...new URLSearchParams(query).keys(),
    ...Object.keys(isObject(json) ? json : {}),
  ];
  return isBearer || !names.some((name) => /(^key|api.?key|subscription.key|token|secret|authorization)$/i.test(name));
}

/** The upstreams that could take a request, best first. `sender` is the provider whose client seems to have sent it. */
function candidatesFor({ named, compatible, rest }: Upstreams, call: Routed, sender: string | undefined): URL[] {
  const api = call.dialect?.api;
  // An API may share its name with a provider; that name then means the provider.
  const byApi = api === undefined || PROVIDERS.includes(api) ? undefined : named.get(api);
  const candidates = sender
    ? [byApi, named.get(sender), rest, compatible.get(sender)]
    : [rest, ...(passesForOpenai(call) ? [named.get('openai'), compatible.get('openai')] : [])];
  // A client may repeat the whole path of its API's upstream, such as `/v1beta/openai`, which looks like another's.
  const own = call.dialect && named.get(call.dialect.provider);
  if (own && call.path.startsWith(own.pathname) && senderOf(`${own.pathname}/`, {}) === sender) candidates.push(own);
  return candidates.filter((url) => url !== undefined);
}

/** The preset whose key a request carries, where the key's shape shows it. */
export function issuerOf({ headers, query }: Routed): string | undefined {
  const keys = [...keysIn(headers), ...new URLSearchParams(query).getAll('key')];
  return Object.keys(PRESETS).find((name) => keys.some((key) => PRESETS[name]?.key?.test(key)));
}

const domainOf = ({ hostname }: URL): string => hostname.split('.').slice(-2).join('.');

/** Where a known provider's key may go: to that provider if it is an upstream, or else to a gateway. */
function upstreamForKey({ named }: Upstreams, candidates: URL[], issuer: string, sender = 'openai'): URL | undefined {
  const homes = new Map(Object.entries(PRESETS).map(([name, { url }]) => [name, new URL(url({}))]));
  const home = homes.get(issuer) as URL;
  const isIssuers = (url: URL): boolean =>
    domainOf(url) === domainOf(home) || senderOf(`${url.pathname}/`, {}) === issuer;
  const isGateway = ({ hostname }: URL): boolean =>
    isLoopback(hostname) || ![...homes.values()].some((url) => url.hostname === hostname);
  if (candidates[0] && isIssuers(candidates[0])) return candidates[0];
  // Most providers serve OpenAI's clients too, so there the key says more than the client does.
  const own = sender === 'openai' && issuer !== 'openai' ? named.get(issuer) : undefined;
  return [own, ...candidates].find((url) => url && (isIssuers(url) || isGateway(url)));
}

function whyRefused({ dialect, path }: Routed, sender?: string, issuer?: string): string {
  const unsent = 'so this request and its key were not sent on';
  if (issuer) return `no upstream takes ${issuer}'s keys, ${unsent}. Add --upstream ${issuer}`;
  if (!sender)
    return `${path} is no known provider's path, ${unsent}. Add --upstream <url>, which takes all such requests`;
  const preset = sender in PRESETS ? `--upstream ${sender}, or ` : '';
  return `no upstream speaks ${dialect?.api ?? sender}, ${unsent}. Add ${preset}--upstream ${sender}=<url>`;
}

/** Where a request goes. One that no upstream takes is refused, so that a provider's key never reaches another. */
export function targetOf(upstreams: Upstreams, call: Routed): Aim {
  const sender = senderOf(call.path, call.headers, call.dialect);
  const issuer = issuerOf(call);
  const candidates = candidatesFor(upstreams, call, sender);
  const url = issuer ? upstreamForKey(upstreams, candidates, issuer, sender) : candidates[0];
  if (!url) throw new Refusal(400, whyRefused(call, sender, candidates[0] || !sender ? issuer : undefined));
  return { url, path: withQuery(joinPaths(url.pathname, call.path, sender), url.search.slice(1), call.query) };
}
