import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { digest } from '../base/digest.js';
import { messageOf, Refusal } from '../base/errors.js';
import { lazy } from '../base/lazy.js';
import { isLoopback } from '../base/loopback.js';
import { oneLine } from '../base/text.js';
import { authorityOf } from '../protocols/hosts.js';
import type { Authority } from './certificates.js';
import { Decrypter } from './decrypter.js';
import type { HostList } from './host-list.js';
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
}

const REASONS = { offline: '--offline refused', replay: 'replay opens no connection, so it refused' };

const NOT_ADMITTED = 'the proxy serves only this machine, or a client with the token';

const MOST_LISTED = 100;

const urlOf = (text: string): URL | undefined =>
  /^https?:\/\//i.test(text) && URL.canParse(text) ? new URL(text) : undefined;

const isDecrypted = ({ socket }: IncomingMessage): boolean => (socket as Partial<TLSSocket>).encrypted === true;

/** Makes a server's port a proxy too: it answers for the intercepted hosts, and tunnels or refuses the rest. */
export class Interceptor {
  /** The other hosts that were reached, as `host:port`. */
  readonly tunnelled = new Set<string>();
  readonly hosts: () => HostList;
  readonly #options: InterceptorOptions;
  readonly #tunnels = lazy(async () => new (await import('./tunnels.js')).Tunnels(this.#options.env));
  #decrypter?: Decrypter;

  constructor(options: InterceptorOptions) {
    this.#options = options;
    this.hosts = lazy(options.hosts);
  }

  get decrypter(): Decrypter {
    this.#decrypter ??= new Decrypter(this.hosts().names(this.#options.env), this.#options.createAuthority);
    return this.#decrypter;
  }

  /** What went wrong with certificates: what a client said, which fails the run, and what it only seemed to say. */
  get certificateTrouble(): { refusals: string[]; notes: string[] } {
    const { refused = [], abandoned = [] } = this.#decrypter ?? {};
    const advice = (host: string): string =>
      this.decrypter.covers(host)
        ? 'have it trust the file in SSL_CERT_FILE (NODE_EXTRA_CA_CERTS for Node, REQUESTS_CA_BUNDLE for requests), or give it MOCKLLM_URL as its base URL'
        : `add --intercept ${host}, since its region is not known`;
    return {
      refusals: [...refused].map((host) => `a client refused the certificate for ${oneLine(host)}; ${advice(host)}`),
      notes: [...abandoned].map(
        (host) =>
          `a client left before it accepted the certificate for ${oneLine(host)}; if its call failed, ${advice(host)}`,
      ),
    };
  }

  /** Whether a client may use the proxy. It gives the token as either half of a login, or as a bearer. */
  #admits({ socket, headers }: IncomingMessage): boolean {
    const { token } = this.#options;
    if (isLoopback(socket.remoteAddress)) return true;
    const [scheme = '', value = ''] = headers['proxy-authorization']?.split(' ') ?? [];
    const given = /^basic$/i.test(scheme) ? Buffer.from(value, 'base64').toString().split(/:(.*)/s) : [value];
    return token !== undefined && given.some((one) => digest(one, 64) === digest(token, 64));
  }

  /** Notes that a client is about to reach a host that is not intercepted, or throws if it may not. */
  #letPass(url: URL): void {
    const { others, refuse } = this.#options;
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
  async connect(request: IncomingMessage, socket: Socket, serve: (host: string) => void): Promise<void> {
    try {
      if (!this.#admits(request)) throw new Refusal(407, NOT_ADMITTED);
      const url = /^[^/?#@]+:\d+$/.test(request.url ?? '') ? urlOf(`https://${request.url}`) : undefined;
      if (!url) throw new Refusal(400, 'CONNECT takes host:port');
      if (this.hosts().has(url)) {
        socket.write(ESTABLISHED);
        return serve(hostOf(url).replace(/\.$/, ''));
      }
      this.#letPass(url);
      if (request.headers[REPORT_HEADER]) socket.end(ESTABLISHED);
      else await (await this.#tunnels()).join(socket, url);
    } catch (error) {
      const status = error instanceof Refusal ? error.status : 502;
      const text = `mockllm: ${oneLine(messageOf(error), 300)}\n`;
      const challenge = status === 407 ? 'proxy-authenticate: Basic realm="mockllm"\r\n' : '';
      socket
        .resume()
        .end(
          `HTTP/1.1 ${status} Refused by mockllm\r\n${challenge}content-length: ${Buffer.byteLength(text)}\r\nconnection: close\r\n\r\n${text}`,
        );
    }
  }

  /**
   * The host at which a request was aimed, unless it was aimed at this server. A request in absolute form names it. So
   * does the `Host` of one that was decrypted, or that a Node program on this machine was made to send here.
   */
  aimOf(request: IncomingMessage): URL | undefined {
    const { url = '/', headers, socket } = request;
    const host = `${headers.host ?? headers[':authority']}`;
    if (isDecrypted(request)) return urlOf(`https://${host}`) ?? new URL('https://invalid');
    const isAbsolute = !url.startsWith('/') && url !== '*';
    const isOwn = (aim: string): boolean => aim.endsWith(`:${socket.localPort}`);
    if (!isAbsolute && (isOwn(host) || !isLoopback(socket.remoteAddress))) return undefined;
    const aim = urlOf(isAbsolute ? url : `http://${host}`);
    if (isAbsolute)
      return aim && isOwn(aim.host) && isLoopback(aim.hostname) && this.#admits(request) ? undefined : aim;
    return aim && this.hosts().has(aim) ? aim : undefined;
  }

  /** Whether a request is for an intercepted host, from a client that may ask. */
  mayTake(request: IncomingMessage, aim: URL): boolean {
    return this.hosts().has(aim) && (isDecrypted(request) || this.#admits(request));
  }

  /** Gives true for a request to an intercepted host. It passes on or refuses any other. */
  takes(request: IncomingMessage, response: ServerResponse, aim: URL): boolean {
    if (this.mayTake(request, aim)) return true;
    try {
      if (isDecrypted(request)) throw new Refusal(421, `this connection is not to ${aim.host}`);
      if (!this.#admits(request)) throw new Refusal(407, NOT_ADMITTED);
      this.#letPass(aim);
      this.#tunnels()
        .then((tunnels) => tunnels.forward(request, response, aim))
        .catch(() => response.destroy());
    } catch (error) {
      const { status = 502, message } = error as Refusal;
      const challenge = status === 407 && { 'proxy-authenticate': 'Basic realm="mockllm"' };
      response.writeHead(status, { 'content-type': 'text/plain', ...challenge }).end(`mockllm: ${message}\n`);
    }
    return false;
  }
}
