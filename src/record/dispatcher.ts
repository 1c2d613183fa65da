import { type Dispatcher, EnvHttpProxyAgent } from 'undici';

/** The connections to upstreams. A reasoning model is silent for minutes, so nothing times out. */
export function upstreamDispatcher(): Dispatcher {
  return new EnvHttpProxyAgent({ headersTimeout: 0, bodyTimeout: 0 });
}
