import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { isSameSecret } from '../base/digest.js';
import { messageOf, Refusal } from '../base/errors.js';
import { lazy } from '../base/lazy.js';
import { isLoopback } from '../base/loopback.js';
import { oneLine } from '../base/text.js';
import { authorityOf } from '../protocols/hosts.js';
import { type Authority, Decrypter } from './decrypter.js';
import type { HostList } from './host-list.js';
import { isWebSocket, pathOf } from './incoming.js';
import { ESTABLISHED, hostOf, REPORT_HEADER } from './proxies.js';

/** What becomes of traffic with a host that is not intercepted: it is `tunnelled`, or refused for one of two reasons. */
export type Others = 'tunnelled' | 'offline' | 'replay';

/** What an interceptor works with. */
export interface InterceptorOptions {
  /** They are worked out only when a client first uses the port as a proxy. */
  hosts(): HostList;
  others: Others;
  /** What a client that is not on this machine must bring. */
  token?: string;
  /** The user's environment, before any of it was pointed at mockllm. */
  env: NodeJS.ProcessEnv;
  createAuthority?(names: string[]): Promise<Authority>;
  /** Hears of what fails the run. */
  refuse(message: string): void;
  /** Hears of what the user must be told at once, since the client's own error does not explain it. */
  warn(message: string): void;
}

const REASONS = { offline: '--offline refused', replay: 'replay opens no connection, so it refused' };

const NOT_ADMITTED = 'the proxy serves only this machine, or a client with the token';

const MOST_LISTED = 100;

const HOW_TO_TRUST =
  'have it trust the file in SSL_CERT_FILE (NODE_EXTRA_CA_CERTS for Node, REQUESTS_CA_BUNDLE for requests), or give it MOCKLLM_URL as its base URL';

const urlOf = (text: string): URL | undefined =>
  /^(http|ws)s?:\/\//i.test(text) && URL.canParse(text) ? new URL(text.replace(/^ws/i, 'http')) : undefined;

/** The proxy's answer to a request that it refuses or cannot pass on. */
function failure(error: unknown): { status: number; headers: Record<string, string | number>; text: string } {
  const status = error instanceof Refusal ? error.status : 502;
  const text = `mockllm: ${oneLine(messageOf(error), 300)}\n`;
  const challenge = status === 407 && { 'proxy-authenticate': 'Basic realm="mockllm"' };
  const headers = { ...challenge, 'content-type': 'text/plain', 'content-length': Buffer.byteLength(text) };
  return { status, headers, text };
}

/** Runs what takes over a request's connection, and answers on that connection if it fails. */
function takeOver(socket: Socket, work: () => Promise<void>): void {
  work().catch((error) => {
    const { status, headers, text } = failure(error);
    const lines = Object.entries({ ...headers, connection: 'close' }).map(([name, value]) => `${name}: ${value}\r\n`);
    socket.resume().end(`HTTP/1.1 ${status} Refused by mockllm\r\n${lines.join('')}\r\n${text}`);
  });
}

const isDecrypted = ({ socket }: IncomingMessage): boolean => (socket as Partial<TLSSocket>).encrypted === true;

/** Makes a server's port a proxy too: it answers for the intercepted hosts, and tunnels or refuses the rest. */
export class Interceptor {
  /** The other hosts that were reached, as `host:port`. */
  readonly tunnelled = new Set<string>();
  /** What may have gone wrong with certificates, and does not fail the run. */
  readonly notes = new Set<string>();
  readonly hosts: () => HostList;
  readonly #options: InterceptorOptions;
  readonly #tunnels = lazy(async () => new (await import('./tunnels.js')).Tunnels(this.#options.env));
  /** The connections on which a `CONNECT` to an intercepted host was accepted. */
  readonly #accepted = new WeakSet<Socket>();
  /** The last `Host` of each decrypted connection. It seldom changes, and is slow to parse. */
  readonly #lastAims = new WeakMap<Socket, { host: string; aim: URL }>();
  readonly #warned = new Set<string>();
  #decrypter?: Decrypter;
  #byBaseUrl?: WeakSet<IncomingMessage>;

  constructor(options: InterceptorOptions) {
    this.#options = options;
    this.hosts = lazy(options.hosts);
  }

  get decrypter(): Decrypter {
    this.#decrypter ??= new Decrypter({
      // Some clients make `wss://` of any base URL, and so ask this very server for a certificate.
      names: [...new Set([...this.hosts().names(this.#options.env), '127.0.0.1'])],
      createAuthority: this.#options.createAuthority,
      onDistrust: (host, how) => this.#onDistrust(host, how),
    });
    return this.#decrypter;
  }

  /** Forgets what clients have done so far. */
  reset(): void {
    for (const list of [this.tunnelled, this.notes, this.#warned]) list.clear();
  }

  #onDistrust(host: string, how: 'refused' | 'left'): void {
    const isCovered = this.decrypter.covers(host);
    const url = urlOf(`https://${host}`);
    if (!url || !(isCovered || this.hosts().has(url))) return;
    const advice = isCovered ? HOW_TO_TRUST : `add --intercept ${host}, since its region is not known`;
    const message =
      how === 'refused'
        ? `a client refused the certificate for ${oneLine(host)}; ${advice}`
        : `a client left on seeing the certificate for ${oneLine(host)}; if it refused it, ${advice}`;
    if (this.#warned.has(message) || this.#warned.size >= MOST_LISTED) return;
    this.#warned.add(message);
    this.#options.warn(message);
    if (how === 'refused') this.#options.refuse(message);
    else this.notes.add(message);
  }

  /** Whether a client may use the proxy. It gives the token as either half of a login, or as a bearer. */
  #admits({ socket, headers }: IncomingMessage): boolean {
    const { token } = this.#options;
    if (isLoopback(socket.remoteAddress) || this.#accepted.has(socket)) return true;
    const [scheme = '', value = ''] = headers['proxy-authorization']?.split(' ') ?? [];
    const given = /^basic$/i.test(scheme) ? Buffer.from(value, 'base64').toString().split(/:(.*)/s) : [value];
    return token !== undefined && given.some((one) => isSameSecret(one, token));
  }

  /** Notes that a client is about to reach a host that is not intercepted, or throws if it may not. */
  #letPass(request: IncomingMessage, url: URL): void {
    const { others, refuse } = this.#options;
    if (isDecrypted(request)) throw new Refusal(421, `this connection is not to ${url.host}`);
    if (!this.#admits(request)) throw new Refusal(407, NOT_ADMITTED);
    const authority = authorityOf(url);
    if (others === 'tunnelled' || (others === 'offline' && isLoopback(url.hostname))) {
      if (!isLoopback(url.hostname) && this.tunnelled.size < MOST_LISTED) this.tunnelled.add(authority);
      return;
    }
    const message = `${REASONS[others]} a connection to ${authority}; to record that host, add --intercept ${url.hostname}`;
    refuse(message);
    throw new Refusal(403, message);
  }

  /** Handles a `CONNECT`. `serve` takes a connection to an intercepted host, given that host. */
  connect(request: IncomingMessage, socket: Socket, serve: (host: string) => void): void {
    takeOver(socket, async () => {
      if (!this.#admits(request)) throw new Refusal(407, NOT_ADMITTED);
      const url = /^[^/?#@]+:\d+$/.test(request.url ?? '') ? urlOf(`https://${request.url}`) : undefined;
      if (!url) throw new Refusal(400, 'CONNECT takes host:port');
      if (this.hosts().has(url)) {
        this.#accepted.add(socket);
        socket.write(ESTABLISHED);
        return serve(hostOf(url).replace(/\.$/, ''));
      }
      this.#letPass(request, url);
      if (request.headers[REPORT_HEADER]) return void socket.resume().end(ESTABLISHED);
      socket.allowHalfOpen = true;
      await (await this.#tunnels()).join(socket, url);
    });
  }

  /** Passes on or refuses a WebSocket to a host that is not intercepted. Gives false for any other upgrade. */
  passesUpgrade(request: IncomingMessage, socket: Socket, head: Buffer): boolean {
    const aim = this.aimOf(request);
    if (!aim || !isWebSocket(request) || this.mayTake(request, aim)) return false;
    takeOver(socket, async () => {
      this.#letPass(request, aim);
      socket.allowHalfOpen = true;
      socket.unshift(head);
      await (await this.#tunnels()).upgrade(request, socket, aim);
    });
    return true;
  }

  /** Has a request count as one that came by a base URL, however it reached this server. */
  takeAsByBaseUrl(request: IncomingMessage): void {
    this.#byBaseUrl = (this.#byBaseUrl ?? new WeakSet<IncomingMessage>()).add(request);
  }

  /**
   * The host at which a request was aimed, unless it was aimed at this server. A request in absolute form names it. So
   * does the `Host` of one that was decrypted, or that a Node program on this machine was made to send here.
   */
  aimOf(request: IncomingMessage): URL | undefined {
    if (this.#byBaseUrl?.has(request)) return undefined;
    const { url = '/', headers, socket } = request;
    const host = `${headers.host ?? headers[':authority']}`;
    if (isDecrypted(request))
      return host === `127.0.0.1:${socket.localPort}` ? undefined : this.#decryptedAim(socket, host);
    const isOwnPort = (authority: string): boolean => authority.endsWith(`:${socket.localPort}`);
    if (url[0] !== '/' && url !== '*') {
      const aim = urlOf(url);
      const isOwn = aim && isOwnPort(aim.host) && (isLoopback(aim.hostname) || hostOf(aim) === socket.localAddress);
      return isOwn && this.#admits(request) ? undefined : aim;
    }
    const aim = isOwnPort(host) || !this.#admits(request) ? undefined : urlOf(`http://${host}`);
    return aim && this.hosts().has(aim) ? aim : undefined;
  }

  #decryptedAim(socket: Socket, host: string): URL {
    const last = this.#lastAims.get(socket);
    if (last?.host === host) return last.aim;
    const aim = urlOf(`https://${host}`) ?? new URL('https://invalid');
    this.#lastAims.set(socket, { host, aim });
    return aim;
  }

  /** Whether a request is for an intercepted host, from a client that may ask. */
  mayTake(request: IncomingMessage, aim: URL): boolean {
    const hosts = this.hosts();
    return hosts.has(aim) && (isDecrypted(request) || (this.#admits(request) && hosts.takesPath(aim, pathOf(request))));
  }

  /** Gives true for a request to an intercepted host. It passes on or refuses any other. */
  takes(request: IncomingMessage, response: ServerResponse, aim: URL): boolean {
    if (this.mayTake(request, aim)) return true;
    this.#forward(request, response, aim).catch((error) => {
      const { status, headers, text } = failure(error);
      // A host that drops the connection has the client see just that.
      if (response.headersSent || error.code === 'ECONNRESET') response.destroy();
      else response.writeHead(status, 'Refused by mockllm', headers).end(text);
    });
    return false;
  }

  async #forward(request: IncomingMessage, response: ServerResponse, aim: URL): Promise<void> {
    this.#letPass(request, aim);
    await (await this.#tunnels()).forward(request, response, aim);
  }
}
