import type { Socket } from 'node:net';
import { createSecureContext } from 'node:tls';
import { callbackify, promisify } from 'node:util';
import { buildConnector, Client, type Dispatcher } from 'undici';
import { messageOf } from '../base/errors.js';
import { lazy } from '../base/lazy.js';
import { lazyRequire } from '../base/lazy-require.js';
import { STDIO_PATH } from '../protocols/mcp/detect.js';
import { basicAuthorization, DIRECT, hostOf, loginOf, portOf, readProxies } from './proxies.js';
import type { Outgoing } from './sigv4.js';
import { upstreamRoots } from './trust.js';

const socks = lazyRequire<typeof import('socks')>('socks');

/** A connection to a URL's host through a SOCKS5 proxy, which looks up the name. */
async function socksTunnel(proxy: URL, url: URL): Promise<Socket> {
  const [userId, password] = loginOf(proxy);
  const { socket } = await socks().SocksClient.createConnection({
    command: 'connect',
    proxy: { type: 5, host: hostOf(proxy), port: portOf(proxy), userId, password },
    destination: { host: hostOf(url), port: portOf(url) },
    set_tcp_nodelay: true,
  });
  return socket;
}

/** A connection to a URL's host through an HTTP proxy. `open` connects to the proxy itself. */
async function httpTunnel(proxy: URL, url: URL, open: () => Promise<Socket>): Promise<Socket> {
  const client = clientOn(proxy, open);
  const path = `${url.hostname}:${portOf(url)}`;
  const headers = { host: path, 'proxy-authorization': basicAuthorization(proxy) };
  const { socket, statusCode } = await client.connect({ path, headers }).finally(() => void client.destroy());
  if (statusCode === 200) return socket as Socket;
  socket.on('error', () => undefined).destroy();
  throw new Error(`it answered ${statusCode}`);
}

/** A client whose one connection comes from `open`. */
function clientOn(url: URL, open: () => Promise<Socket>, options?: Client.Options): Client {
  const connect: buildConnector.connector = (_, done) => callbackify(open)(done as never);
  return new Client(url.origin, { ...options, connect });
}

type Connector = (options: buildConnector.Options) => Promise<Socket>;

/** Opens connections that are never redirected, and verifies each certificate: by some roots, or else by Node's own. */
function connectorWith(roots?: string[]): Connector {
  const secureContext = roots && createSecureContext({ ca: roots });
  const options = { [DIRECT]: true, rejectUnauthorized: true, secureContext };
  return promisify(buildConnector(options)) as Connector;
}

/**
 * The connections to upstreams. Each request gets a new one. A provider may close an idle connection just as it is used
 * again, and that looks the same as a drop after it began the work: saving it would add a failure, and sending the
 * request again could have it done twice.
 */
export class UpstreamDispatcher {
  /** The user's own proxy for a URL, if there is one. */
  readonly proxyFor: (url: URL) => URL | undefined;
  readonly #plain = connectorWith();
  /** It keeps TLS sessions, which shortens later handshakes. Reading the roots is slow, so it is made when needed. */
  readonly #secure: () => Connector;
  readonly #clients = new Set<Client>();

  /** `env` is the user's environment, before any of it was pointed at mockllm. */
  constructor(env: NodeJS.ProcessEnv) {
    this.proxyFor = readProxies(env);
    this.#secure = lazy(() => connectorWith(upstreamRoots(env)));
  }

  /** Opens a connection to a URL's host, with TLS if the URL asks for it. */
  async connect(url: URL): Promise<Socket> {
    if (!this.proxyFor(url)) return this.open(url);
    const tunnel = await this.tunnel(url);
    return url.protocol === 'https:' ? this.open(url, tunnel) : tunnel;
  }

  /** Opens a connection without TLS to a URL's host and port, through the user's proxy if there is one. */
  async tunnel(url: URL): Promise<Socket> {
    const proxy = this.proxyFor(url);
    if (!proxy) return this.open(new URL(`http://${url.hostname}:${portOf(url)}`));
    const opening = proxy.protocol.startsWith('socks')
      ? socksTunnel(proxy, url)
      : httpTunnel(proxy, url, () => this.open(proxy));
    return opening.catch((error) => {
      throw new Error(`the proxy ${proxy.host} failed: ${messageOf(error)}`);
    });
  }

  /** Opens a connection that uses no proxy. */
  open(url: URL, tunnel?: Socket): Promise<Socket> {
    const { protocol, host, port } = url;
    const connector = protocol === 'https:' ? this.#secure() : this.#plain;
    return connector({ protocol, host, hostname: hostOf(url), port, httpSocket: tunnel });
  }

  /** Sends a request. A reasoning model is silent for minutes, so the reply never times out. */
  dispatch({ url, ...request }: Outgoing, handler: Dispatcher.DispatchHandler): void {
    // A message for a stdio server goes back to `mockllm mcp` on this machine, which no proxy could reach.
    const isStdio = url.hostname === '127.0.0.1' && request.path.startsWith(STDIO_PATH);
    const client = clientOn(url, () => (isStdio ? this.open(url) : this.connect(url)), {
      headersTimeout: 0,
      bodyTimeout: 0,
    });
    this.#clients.add(client);
    client.dispatch(request, handler);
    client.close(() => this.#clients.delete(client));
  }

  /** Gives up every request that is under way. */
  async destroy(): Promise<void> {
    await Promise.all([...this.#clients].map((client) => client.destroy()));
  }
}
