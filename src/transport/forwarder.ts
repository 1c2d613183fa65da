import { Refusal } from '../base/errors.js';
import { isLoopback } from '../base/loopback.js';
import type { Call } from '../request/call.js';
import { credentialsOf } from '../secrets/credentials.js';
import type { SecretPolicy } from '../secrets/policy.js';
import { UpstreamDispatcher } from './dispatcher.js';
import { forwardedHeaders } from './headers.js';
import type { Output } from './output.js';
import { type Capture, relay } from './relay.js';
import type { Target } from './router.js';
import { signAgain } from './sigv4.js';

/** Sends requests on to their upstreams. */
export class Forwarder {
  readonly #dispatcher: UpstreamDispatcher;
  readonly #secrets: SecretPolicy;

  constructor(secrets: SecretPolicy, env: NodeJS.ProcessEnv) {
    this.#dispatcher = new UpstreamDispatcher(env);
    this.#secrets = secrets;
  }

  /** Relays the reply to `output`, and leaves that open. `sent` is the body as the client encoded it. */
  forward(call: Call, { url, path, ...source }: Target, sent: Buffer, output: Output): Promise<Capture> {
    const { localPort, remoteAddress } = output.connection;
    if (isLoopback(url.hostname) && Number(url.port) === localPort)
      throw new Refusal(400, `the upstream ${url.host} is this very server; name the provider instead`);
    const headers = forwardedHeaders(call.headers, url);
    const body = sent.length > 0 ? sent : undefined;
    const request = { url, path, method: call.method, headers, body };
    // A signature stays good while the host stays the same, unless it covers HTTP/2's own name for the host.
    const staysSigned = url.origin === call.origin && !headers.authorization?.includes(':authority');
    const outgoing = staysSigned ? request : signAgain(request, isLoopback(remoteAddress));
    return new Promise((resolve, reject) => {
      const handler = relay(url.host, output, (outcome) =>
        outcome instanceof Refusal ? reject(outcome) : resolve({ ...outcome, ...source }),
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
