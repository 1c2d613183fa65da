import { existsSync, readFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import net from 'node:net';
import tls from 'node:tls';
import { isLoopback } from '../base/loopback.js';
import { hideBaseUrlFromAzure } from './hide-base-url.js';
import { DIRECT, exempts, hostOf, portOf, REPORT_HEADER } from './proxies.js';
import {
  type ConnectOptions,
  divert,
  failing,
  hostnameOf,
  onProxyRequest,
  type Place,
  readArguments,
} from './sockets.js';

// Node's fetch, `ws` and the AWS SDK ignore HTTPS_PROXY. In a Node program this makes every connection to an intercepted
// host go to mockllm's port instead. Connections to other hosts are left as they are.

/** Where a server listens, and the file of its authority. */
interface Server {
  host: string;
  port: number;
  authority: string;
}

/** What a Node program needs to know of the server. */
export interface Redirection {
  /** The source of the pattern that an intercepted `host:port` matches. */
  hosts: string;
  /** Without one, connections to those hosts fail. */
  server?: Server;
  /** Why they fail. */
  refusal?: string;
  /** Whether other hosts are reported to the server, or also refused. */
  others?: 'reported' | 'refused';
  /** The user's own `NO_PROXY`, whose hosts are neither. */
  exempt?: string[];
}

const authorityOf = (place: Place): string => `${hostnameOf(place)}:${place.port}`;

const refused = (message: string): Error => Object.assign(new Error(`mockllm: ${message}`), { code: 'ECONNREFUSED' });

/** The options that reach a server. It asks no token of a client on loopback, whichever address it listens on. */
function reaching({ host, port }: Server): ConnectOptions {
  const loopback = net.isIPv6(host) ? '::1' : '127.0.0.1';
  const localAddress = isLoopback(host) ? undefined : loopback;
  return { host, port, localAddress, lookup: undefined, family: 0, [DIRECT]: true };
}

/** Tells the server of a connection that does not go through it. */
function report(server: Server, authority: string): Promise<unknown> {
  const socket = net.connect(reaching(server)).on('error', () => undefined);
  socket.resume().write(`CONNECT ${authority} HTTP/1.1\r\nhost: ${authority}\r\n${REPORT_HEADER}: 1\r\n\r\n`);
  return new Promise((resolve) => socket.once('close', resolve));
}

/** Redirects this process's connections as it was last told to. */
export class Redirector {
  readonly #reports = new Map<string, Promise<unknown>>();
  /** The sockets that lead to the server. */
  readonly #sockets = new Set<net.Socket>();
  /** Where each socket's program means it to lead: where it connected, or what it asked of a proxy there. */
  readonly #aims = new WeakMap<object, Place>();
  #current: Partial<Redirection> & { pattern?: RegExp; certificate?: string } = {};
  /** The current one as JSON, to tell when it changes. */
  #redirection?: string;

  constructor() {
    const redirector = this;
    const { connect } = net.Socket.prototype;
    net.Socket.prototype.connect = function (this: net.Socket, ...args: unknown[]): net.Socket {
      const [options, listener] = readArguments(args);
      if (options.path || options[DIRECT]) return Reflect.apply(connect, this, args);
      const changed = redirector.#redirect(this, options);
      const result = Reflect.apply(connect, this, changed ? [changed, listener] : args);
      // This comes last, since `connect` restores a socket's `write`.
      if (!changed)
        onProxyRequest(this, (url) => redirector.#bypassProxy(this, { host: hostOf(url), port: portOf(url) }));
      return result;
    };
    const secureConnect = tls.connect;
    tls.connect = (...args: unknown[]): tls.TLSSocket => {
      const [options, listener] = readArguments(args);
      const changed = (options.path && !options.socket) || options[DIRECT] ? undefined : this.#trust(options);
      return Reflect.apply(secureConnect, tls, changed ? [changed, listener] : args);
    };
    syncBuiltinESMExports();
    hideBaseUrlFromAzure();
  }

  /** Changes where connections go. Those that lead to another server, or to hosts that it does not take, are closed. */
  set(redirection: Redirection | undefined): this {
    this.#reports.clear();
    const before = this.#redirection;
    this.#redirection = JSON.stringify(redirection);
    if (this.#redirection === before) return this;
    for (const socket of this.#sockets) socket.destroy();
    // A program may outlive the run, and with it the file.
    const file = redirection?.server?.authority;
    const certificate = file && existsSync(file) ? readFileSync(file, 'utf8') : undefined;
    this.#current = { ...redirection, pattern: redirection && new RegExp(redirection.hosts), certificate };
    return this;
  }

  /** Whether a call to a URL reaches the server: it is to the server itself, or to an intercepted host. */
  leadsToServer(url: URL): boolean {
    const place = { host: hostOf(url), port: portOf(url) };
    const { server } = this.#current;
    return this.#intercepts(place) || (server !== undefined && authorityOf(server) === authorityOf(place));
  }

  #intercepts(place: Place): boolean {
    return this.#current.pattern?.test(authorityOf(place)) === true;
  }

  /** The options by which a socket reaches the server in place of an intercepted host, or fails for want of one. */
  #toServer(socket: net.Socket, options: ConnectOptions): ConnectOptions {
    const { server, refusal } = this.#current;
    if (!server) return failing(options, refused(`${authorityOf(options)} was not called: ${refusal}`));
    this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)));
    return { ...options, ...reaching(server) };
  }

  /** The options of a connection, if they must change. */
  #redirect(socket: net.Socket, options: ConnectOptions): ConnectOptions | undefined {
    const { pattern, server, others, exempt = [] } = this.#current;
    if (!pattern) return undefined;
    this.#aims.set(socket, options);
    if (this.#intercepts(options)) return this.#toServer(socket, options);

    const host = hostnameOf(options);
    const isLocal = isLoopback(host) || [server?.host, '0.0.0.0', '[::]'].includes(host);
    if (!others || !server || isLocal || exempt.some((entry) => exempts(entry, host, options.port))) return undefined;
    const authority = authorityOf(options);
    const reported = this.#reports.get(authority) ?? report(server, authority);
    this.#reports.set(authority, reported);
    if (others === 'reported') return undefined;
    return failing(options, refused(`--offline refused a connection to ${authority}`), reported);
  }

  /** Where a program asks a proxy of its own for an intercepted host, has the server answer in that proxy's place. */
  #bypassProxy(socket: net.Socket, aim: Place): void {
    this.#aims.set(socket, aim);
    if (!this.#intercepts(aim)) return;
    const other = new net.Socket().once('close', () => other.readableEnded || socket.destroy());
    divert(socket, other.connect({ ...this.#toServer(other, aim), [DIRECT]: true } as ConnectOptions));
  }

  /** Where a secure connection leads. One to an address, or through a SOCKS proxy, shows that only by the server's name. */
  #aimOf(options: ConnectOptions): Place {
    const { socket, servername, host, port } = options;
    const aim = socket ? this.#aims.get(socket) : options;
    const named = { host: servername || host, port: port || 443 };
    const isPlain = aim && (this.#intercepts(aim) || hostnameOf(aim) === hostnameOf(named));
    return isPlain ? aim : !socket && isLoopback(hostnameOf(options)) ? options : named;
  }

  /** The options of a secure connection to an intercepted host. They trust the server, whatever else they trust. */
  #trust(options: ConnectOptions): ConnectOptions | undefined {
    const { host, port } = this.#aimOf(options);
    const { server, certificate } = this.#current;
    const ca = [options.ca || [], certificate ?? []].flat();
    if (server && certificate && authorityOf(server) === authorityOf({ host, port }))
      return { ...options, secureContext: undefined, ca };
    if (!this.#intercepts({ host, port })) return undefined;
    // A connection that the program has brought gives way to a new one, unless it leads to the server already.
    const socket = this.#sockets.has(options.socket as net.Socket) ? options.socket : undefined;
    if (!socket) options.socket?.on('error', () => undefined).destroy();
    return {
      ...options,
      socket,
      host,
      port,
      path: undefined,
      servername: net.isIP(host ?? '') ? undefined : hostnameOf({ host, port }),
      secureContext: undefined,
      ca,
    };
  }
}
