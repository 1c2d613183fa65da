import http, { type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { Duplex } from 'node:stream';
import util from 'node:util';
import type { ServerOptions } from 'http-proxy';
import { messageOf, Refusal } from '../base/errors.js';
import { lazyRequire } from '../base/lazy-require.js';
import type { ExchangeEnd } from '../journal/trace.js';
import type { Incoming } from '../request/call.js';
import { UpstreamDispatcher } from './dispatcher.js';
import { HttpOutput, sendable } from './output.js';
import { basicAuthorization } from './proxies.js';
import type { Router } from './router.js';

const httpProxy = lazyRequire<typeof import('http-proxy')>('http-proxy');

/** http-proxy keeps a reference to `util._extend`, which warns from Node 22. While it loads, that is `Object.assign`. */
function loadHttpProxy(): ReturnType<typeof httpProxy> {
  const deprecated: unknown = Reflect.get(util, '_extend');
  Reflect.set(util, '_extend', Object.assign);
  try {
    return httpProxy();
  } finally {
    Reflect.set(util, '_extend', deprecated);
  }
}

/** Headers of an HTTP/1.1 connection, which HTTP/2 forbids. */
const HTTP1_ONLY = ['connection', 'keep-alive', 'proxy-connection', 'transfer-encoding', 'upgrade'];

/** Makes an upstream's answer fit to be sent in the client's version of HTTP. */
function adapt(answer: IncomingMessage, request: IncomingMessage): void {
  answer.headers = sendable(answer.headers) as IncomingHttpHeaders;
  if (request.httpVersionMajor < 2) return;
  answer.statusMessage = '';
  for (const name of HTTP1_ONLY) delete answer.headers[name];
}

/** Carries requests to the upstream and back without recording them, WebSockets included. */
export class Passthrough {
  readonly #proxy = loadHttpProxy().createProxyServer({ changeOrigin: true, ignorePath: true, toProxy: true });
  readonly #dispatcher: UpstreamDispatcher;
  readonly #router: Router;

  constructor(router: Router, env: NodeJS.ProcessEnv) {
    this.#dispatcher = new UpstreamDispatcher(env);
    this.#router = router;
    // By itself http-proxy ignores a client's abort, and hangs when the upstream closes mid-body.
    this.#proxy.on('proxyReq', (outgoing, _request, response) => response.once('close', () => outgoing.destroy()));
    this.#proxy.on('proxyRes', (answer, request, response) => {
      adapt(answer, request);
      answer.once('close', () => answer.complete || new HttpOutput(response).drop());
    });
  }

  #proxyOptions(request: IncomingMessage, incoming: Omit<Incoming, 'bytes'>): ServerOptions {
    const { url, path } = this.#router.targetOf(incoming);
    const { protocol, host, hostname, port } = url;
    const authorization = basicAuthorization(url);
    const agent = new (protocol === 'https:' ? https : http).Agent();
    agent.createConnection = (_, done) => void util.callbackify(() => this.#dispatcher.connect(url))(done as never);
    for (const name of Object.keys(request.headers))
      if (/^(x-mockllm-|proxy-|:)/.test(name)) delete request.headers[name];
    return {
      target: { protocol, host, hostname, port, path },
      method: incoming.method,
      headers: authorization ? { authorization } : undefined,
      agent,
    };
  }

  /** Resolves with how the exchange ended. */
  web(request: IncomingMessage, response: ServerResponse, incoming: Incoming): Promise<ExchangeEnd> {
    return new Promise((resolve, reject) => {
      response.once('close', () => resolve(response.writableEnded ? 'finished' : 'aborted'));
      this.#proxy.web(request, response, this.#proxyOptions(request, incoming), (error) =>
        reject(new Refusal(502, `cannot pass the request through: ${messageOf(error)}`)),
      );
    });
  }

  webSocket(request: IncomingMessage, socket: Duplex, head: Buffer, incoming: Incoming): void {
    this.#proxy.ws(request, socket, head, this.#proxyOptions(request, incoming), () => socket.destroy());
  }
}
