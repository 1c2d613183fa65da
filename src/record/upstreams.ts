import { MockllmError, Refusal } from '../base/errors.js';
import { didYouMean } from '../base/text.js';
import { DIALECTS } from '../dialects/index.js';
import { HOSTED, PRESETS, PROVIDERS, providerOf } from '../dialects/providers.js';
import type { Call } from '../match/call.js';

/** Where requests go: by API or provider, where a provider also serves another's clients, and for all the rest. */
export interface Upstreams {
  named: Map<string, URL>;
  second: Map<string, URL>;
  rest?: URL;
}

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
  const upstreams: Upstreams = { named: new Map(), second: new Map() };
  for (const value of values) {
    const [, api, target = value] = /^([\w-]+)=(.*)$/.exec(value) ?? [];
    if (api && !KEYS.includes(api))
      throw new MockllmError(
        `--upstream: "${api}" is no API or provider${didYouMean(api, KEYS)}; use one of ${KEYS.join(', ')}`,
      );
    const url = urlOf(target, env);
    const preset = api ? undefined : PRESETS[target];
    const key = api ?? preset?.speaks;
    if (key ? upstreams.named.has(key) : upstreams.rest) {
      throw new MockllmError(
        `--upstream: two upstreams would get ${key ?? 'all'} requests; give each as api=url, such as openai-chat=${target}`,
      );
    }
    if (key) upstreams.named.set(key, url);
    else upstreams.rest = url;
    if (preset?.also) upstreams.second.set(preset.also, url);
    for (const [guest, host] of Object.entries(HOSTED))
      if (api === host && !PRESETS[target]) upstreams.second.set(guest, url);
  }
  return upstreams;
}

/** An upstream's path followed by a client's. Where the first ends as the second begins, as with `/v1`, that is sent once. */
function joinPaths(base: string, path: string): string {
  const head = base.replace(/\/+$/, '');
  for (let at = 0; at >= 0 && at < head.length; at = head.indexOf('/', at + 1)) {
    if (`${path}/`.startsWith(`${head.slice(at)}/`)) return head.slice(0, at) + path;
  }
  return head + path;
}

/** Where a request goes. One that no upstream speaks is refused, so that a provider's key never reaches another. */
export function targetOf(
  { named, second, rest }: Upstreams,
  call: Pick<Call, 'path' | 'query' | 'headers' | 'dialect'>,
): { url: URL; path: string } {
  const provider = providerOf(call.path, call.headers, call.dialect);
  const api = call.dialect?.api;
  // An API may share its name with a provider; that name then means the provider.
  const byApi = api === undefined || PROVIDERS.includes(api) ? undefined : named.get(api);
  const url = byApi ?? named.get(provider) ?? rest ?? second.get(provider);
  if (!url) {
    const fix =
      provider in PRESETS ? `--upstream ${provider}, or --upstream ${provider}=<url>` : `--upstream ${provider}=<url>`;
    throw new Refusal(
      400,
      `no upstream speaks ${api ?? provider}, so this request and its key were not sent on. Add ${fix}`,
    );
  }
  const query = [url.search.slice(1), call.query].filter(Boolean).join('&');
  return { url, path: joinPaths(url.pathname, call.path) + (query && `?${query}`) };
}
