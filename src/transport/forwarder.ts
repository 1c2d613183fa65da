import type { IncomingHttpHeaders } from 'node:http';
import { Refusal } from '../base/errors.js';
import { isLoopback } from '../base/loopback.js';
import type { Call } from '../request/call.js';
import { credentialsOf } from '../secrets/credentials.js';
import type { SecretPolicy } from '../secrets/policy.js';
import { UpstreamDispatcher } from './dispatcher.js';
import type { Output } from './output.js';
import { basicAuthorization } from './proxies.js';
import { type Capture, HOP_BY_HOP, Relay } from './relay.js';
import { signAgain } from './sigv4.js';
import { targetOf, type Upstreams } from './upstreams.js';

/** A request's headers as the upstream should get them. zstd is not offered, since it cannot be relayed as it arrives. */
function forwardedHeaders(headers: IncomingHttpHeaders, upstream: URL): Record<string, string> {
  const forwarded = Object.fromEntries(
    Object.entries(headers).flatMap(([name, value]) => (HOP_BY_HOP.test(name) ? [] : [[name, `${value}`]])),
  );
  if (forwarded['accept-encoding'])
    forwarded['accept-encoding'] = forwarded['accept-encoding'].match(/gzip|deflate|br/g)?.join(', ') ?? 'identity';
  const authorization = basicAuthorization(upstream);
  return authorization ? { ...forwarded, authorization } : forwarded;
}

/** Sends requests on to their upstreams. */
export class Forwarder {
  readonly #dispatcher = new UpstreamDispatcher();
  readonly #upstreams: Upstreams;
  readonly #secrets: SecretPolicy;

  constructor(upstreams: Upstreams, secrets: SecretPolicy) {
    this.#upstreams = upstreams;
    this.#secrets = secrets;
  }

  /** Relays the reply to `output`, and leaves that open. `body` is as the client encoded it; `start` is when it arrived. */
  forward(call: Call, body: Buffer, output: Output, start: number): Promise<Capture> {
    const { url, path } = targetOf(this.#upstreams, call);
    const { localPort, remoteAddress } = output.connection;
    if (isLoopback(url.hostname) && Number(url.port) === localPort)
      throw new Refusal(400, `the upstream ${url.host} is this very server; name the provider instead`);
    const headers = forwardedHeaders(call.headers, url);
    const outgoing = signAgain({ url, path, method: call.method, headers, body }, isLoopback(remoteAddress));
    const { captured } = new Relay(this.#dispatcher, outgoing, output, start);
    this.#secrets.learn(credentialsOf(outgoing.headers, url.search));
    return captured;
  }

  /** Gives up every request that is under way. */
  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }
}
