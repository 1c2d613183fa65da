import type { Socket } from 'node:net';
import { Refusal } from '../base/errors.js';
import { isLoopback } from '../base/loopback.js';
import type { Call, Incoming } from '../request/call.js';
import { credentialsOf } from '../secrets/credentials.js';
import type { SecretPolicy } from '../secrets/policy.js';
import { UpstreamDispatcher } from './dispatcher.js';
import { forwardedHeaders } from './headers.js';
import type { Output } from './output.js';
import { type Capture, relay } from './relay.js';
import type { Target } from './router.js';
import { type Outgoing, signAgain } from './sigv4.js';

/** Sends requests on to their upstreams. */
export class Forwarder {
  readonly #dispatcher: UpstreamDispatcher;
  readonly #secrets: SecretPolicy;

  constructor(secrets: SecretPolicy, env: NodeJS.ProcessEnv) {
    this.#dispatcher = new UpstreamDispatcher(env);
    this.#secrets = secrets;
  }

  /** A call as its upstream is to get it. */
  #outgoing(call: Incoming, { url, path }: Target, client: Output['connection'], body?: Buffer): Outgoing {
    if (isLoopback(url.hostname) && Number(url.port) === client.localPort)
      throw new Refusal(400, `the upstream ${url.host} is this very server; name the provider instead`);
    const headers = forwardedHeaders(call.headers, url);
    const request = { url, path, method: call.method, headers, body };
    // A signature stays good while the host stays the same, unless it covers HTTP/2's own name for the host.
    const staysSigned = url.origin === call.origin && !headers.authorization?.includes(':authority');
    return staysSigned ? request : signAgain(request, isLoopback(client.remoteAddress));
  }

  /** Opens the connection for a request that is to become a WebSocket, and gives the request to send on it. */
  async connect(call: Incoming, target: Target, client: Output['connection']): Promise<[Socket, Outgoing]> {
    const outgoing = this.#outgoing(call, target, client);
    this.#secrets.learn(credentialsOf(outgoing.headers, target.url.search));
    return [await this.#dispatcher.connect(target.url), outgoing];
  }

  /** Relays the reply to `output`, and leaves that open. `sent` is the body as the client encoded it. */
  forward(call: Call, target: Target, sent: Buffer, output: Output): Promise<Capture> {
    const { url, path: _, ...source } = target;
    const outgoing = this.#outgoing(call, target, output.connection, sent.length > 0 ? sent : undefined);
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
