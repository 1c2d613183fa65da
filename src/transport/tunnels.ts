import { request as httpRequest, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { UpstreamDispatcher } from './dispatcher.js';
import { headOf, pathOf } from './incoming.js';
import { basicAuthorization, ESTABLISHED } from './proxies.js';

/** Joins two connections. Either side may finish sending and still await an answer. */
function splice(client: Socket, upstream: Socket): void {
  if (client.destroyed) return void upstream.destroy();
  upstream.allowHalfOpen = true;
  client.pipe(upstream).pipe(client);
  upstream.on('error', () => client.destroy());
  client.once('close', () => upstream.destroySoon());
}

/** Carries a command's traffic with hosts that are not intercepted, untouched, through the user's own proxy if any. */
export class Tunnels {
  readonly #dispatcher: UpstreamDispatcher;

  constructor(env: NodeJS.ProcessEnv) {
    this.#dispatcher = new UpstreamDispatcher(env);
  }

  /** Answers a `CONNECT` by joining its client to the host. */
  async join(client: Socket, url: URL): Promise<void> {
    const upstream = await this.#dispatcher.tunnel(url);
    client.write(ESTABLISHED);
    splice(client, upstream);
  }

  /** Passes on an upgrade in absolute form, and all that follows it. */
  async upgrade(request: IncomingMessage, client: Socket, url: URL): Promise<void> {
    const { socket, path, headers } = await this.#nextHop(request, url);
    socket.write(headOf(request.method, path, headers));
    splice(client, socket);
  }

  /** Passes on a request in absolute form. It rejects if no answer begins. */
  async forward(request: IncomingMessage, response: ServerResponse, url: URL): Promise<void> {
    const { socket, path, headers } = await this.#nextHop(request, url);
    if (response.destroyed) return void socket.destroy();
    response.once('close', () => socket.destroy());
    const answer = await new Promise<IncomingMessage>((resolve, reject) => {
      const options = { createConnection: () => socket, method: request.method, path, headers };
      request.pipe(httpRequest(options, resolve).on('error', reject));
    });
    response.sendDate = false;
    // An empty write sends the headers at once, byte for byte.
    response.writeHead(answer.statusCode ?? 502, answer.statusMessage, answer.rawHeaders).write(Buffer.alloc(0));
    pipeline(answer, response, () => undefined);
  }

  /** Where a request goes next. An HTTP proxy gets it in absolute form too, since many refuse a tunnel to port 80. */
  async #nextHop(request: IncomingMessage, url: URL): Promise<{ socket: Socket; path?: string; headers: string[] }> {
    const headers = request.rawHeaders.filter((_, at, all) => !/^proxy-/i.test(all[at - (at % 2)] ?? ''));
    const proxy = url.protocol === 'http:' ? this.#dispatcher.proxyFor(url) : undefined;
    if (!proxy?.protocol.startsWith('http'))
      return { socket: await this.#dispatcher.connect(url), path: pathOf(request), headers };
    const login = basicAuthorization(proxy);
    if (login) headers.push('proxy-authorization', login);
    return { socket: await this.#dispatcher.open(proxy), path: request.url, headers };
  }
}
