import { Refusal } from '../base/errors.js';
import { isLoopback } from '../base/loopback.js';
import type { Call } from '../request/call.js';
import { credentialsOf } from '../secrets/credentials.js';
import type { SecretPolicy } from '../secrets/policy.js';
import { UpstreamDispatcher } from './dispatcher.js';
import { forwardedHeaders } from './headers.js';
import type { Output } from './output.js';
import { type Capture, relay } from './relay.js';
import { signAgain } from './sigv4.js';
import { targetOf, type Upstreams } from './upstreams.js';

/** Sends requests on to their upstreams. */
export class Forwarder {
  readonly #dispatcher = new UpstreamDispatcher();
  readonly #upstreams: Upstreams;
  readonly #secrets: SecretPolicy;

  constructor(upstreams: Upstreams, secrets: SecretPolicy) {
    this.#upstreams = upstreams;
    this.#secrets = secrets;
  }

  /** Relays the reply to `output`, and leaves that open. `sent` is the body as the client encoded it. */
  forward(call: Call, sent: Buffer, output: Output): Promise<Capture> {
    const { url, path } = targetOf(this.#upstreams, call);
    const { localPort, remoteAddress } = output.connection;
    if (isLoopback(url.hostname) && Number(url.port) === localPort)
      throw new Refusal(400, `the upstream ${url.host} is this very server; name the provider instead`);
    const headers = forwardedHeaders(call.headers, url);
    const body = sent.length > 0 ? sent : undefined;
    const outgoing = signAgain({ url, path, method: call.method, headers, body }, isLoopback(remoteAddress));
    return new Promise((resolve, reject) => {
      const handler = relay(url.host, output, (outcome) =>
        outcome instanceof Refusal ? reject(outcome) : resolve(outcome),
      );
      this.#dispatcher.dispatch(outgoing, handler);
      this.#secrets.learn(credentialsOf(outgoing.headers, url.search));
    });
  }

  /** Gives up every request that is under way. */
  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }
}
