import { request as httpRequest, type IncomingMessage, type ServerResponse } from 'node:http';
import { type Duplex, pipeline } from 'node:stream';
import { messageOf } from '../base/errors.js';
import { UpstreamDispatcher } from './dispatcher.js';
import { pathOf } from './incoming.js';
import { basicAuthorization, ESTABLISHED } from './proxies.js';

/** Carries a command's traffic with hosts that are not intercepted, untouched, through the user's own proxy if any. */
export class Tunnels {
  readonly #dispatcher: UpstreamDispatcher;

  constructor(env: NodeJS.ProcessEnv) {
    this.#dispatcher = new UpstreamDispatcher(env);
  }

  /** Answers a `CONNECT` by joining its client to the host. */
  async join(client: Duplex, url: URL): Promise<void> {
    const upstream = await this.#dispatcher.tunnel(url);
    if (client.destroyed) return void upstream.destroy();
    client.write(ESTABLISHED);
    // Either side may finish sending and still await an answer.
    client.allowHalfOpen = true;
    upstream.allowHalfOpen = true;
    client.pipe(upstream).pipe(client);
    upstream.on('error', () => client.destroy());
    client.once('close', () => upstream.destroy());
  }

  /** Passes on a request in absolute form. An HTTP proxy gets it in that form too, since many refuse a tunnel to port 80. */
  async forward(request: IncomingMessage, response: ServerResponse, url: URL): Promise<void> {
    const found = url.protocol === 'http:' ? this.#dispatcher.proxyFor(url) : undefined;
    const proxy = found?.protocol.startsWith('http') ? found : undefined;
    const login = proxy && basicAuthorization(proxy);
    const fail = (error: unknown): void => {
      if (response.headersSent) response.destroy();
      else
        response
          .writeHead(502, { 'content-type': 'text/plain' })
          .end(`mockllm: cannot reach ${url.host}: ${messageOf(error)}\n`);
    };
    const socket = await (proxy ? this.#dispatcher.open(proxy) : this.#dispatcher.connect(url)).catch(fail);
    if (!socket) return;
    const outgoing = httpRequest({
      createConnection: () => socket,
      method: request.method,
      path: proxy ? request.url : pathOf(request),
      headers: [...withoutProxyHeaders(request), ...(login ? ['proxy-authorization', login] : [])],
    });
    outgoing.on('error', fail).on('response', (answer) => {
      response.sendDate = false;
      response.writeHead(answer.statusCode ?? 502, answer.statusMessage, answer.rawHeaders).flushHeaders();
      pipeline(answer, response, () => undefined);
    });
    response.once('close', () => socket.destroy());
    request.pipe(outgoing);
  }
}

/** A request's raw headers, without those that were meant for the proxy. */
function withoutProxyHeaders({ rawHeaders }: IncomingMessage): string[] {
  return rawHeaders.filter((_, at) => !/^proxy-/i.test(rawHeaders[at - (at % 2)] ?? ''));
}
