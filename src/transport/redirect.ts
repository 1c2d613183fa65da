import { existsSync, readFileSync } from 'node:fs';
import { createRequire, syncBuiltinESMExports } from 'node:module';
import net from 'node:net';
import { isAbsolute, join } from 'node:path';
import tls from 'node:tls';
import { isLoopback } from '../base/loopback.js';
import { DIRECT, exempts, REPORT_HEADER } from './proxies.js';

// Node's fetch, `ws` and the AWS SDK ignore HTTPS_PROXY. In a Node program this makes every connection to an intercepted
// host go to mockllm's port instead. Connections to other hosts are left as they are.

/** What a Node program needs to know of the server. */
export interface Redirection {
  /** The source of the pattern that an intercepted `host:port` matches. */
  hosts: string;
  /** Where the server listens, and the file of its authority. Without one, connections to those hosts fail. */
  server?: { host: string; port: number; authority: string };
  /** Why they fail. */
  refusal?: string;
  /** Whether other hosts are reported to the server, or also refused. */
  others?: 'reported' | 'refused';
  /** The user's own `NO_PROXY`, whose hosts are neither. */
  exempt?: string[];
}

type Options = net.TcpNetConnectOpts & tls.ConnectionOptions & { [DIRECT]?: boolean };
type Lookup = (host: string, options: unknown, done: (error: Error) => void) => void;

/** The options and the listener of a call to `connect`, in whichever form it has them. */
function readArguments(args: unknown[]): [Options, (() => void) | undefined] {
  const all: unknown[] = Array.isArray(args[0]) ? args[0] : args;
  const [first, second] = all;
  const options = all.find((one) => typeof one === 'object' && one !== null) as Options | undefined;
  const place =
    typeof first === 'object'
      ? {}
      : Number(first) >= 0
        ? { port: Number(first), ...(typeof second === 'string' && { host: second }) }
        : { path: first };
  return [
    { ...options, ...place } as Options,
    all.find((one) => typeof one === 'function') as (() => void) | undefined,
  ];
}

function authorityIn({ host, port }: Options): string {
  const name = (host || 'localhost').toLowerCase().replace(/\.$/, '');
  return `${net.isIPv6(name) ? `[${name}]` : name}:${port}`;
}

/** Options under which a connection fails, once `before` has settled. */
function failing(options: Options, message: string, before?: Promise<unknown>): Options {
  const error = Object.assign(new Error(`mockllm: ${message}`), { code: 'ECONNREFUSED' });
  const lookup: Lookup = (_host, _options, done) => void Promise.resolve(before).then(() => done(error));
  return { ...options, host: 'refused.invalid', lookup: lookup as Options['lookup'] };
}

/** Redirects this process's connections as it was last told to. */
export class Redirector {
  readonly #reports = new Map<string, Promise<unknown>>();
  readonly #sockets = new Set<net.Socket>();
  #current?: Redirection & { pattern: RegExp };

  constructor() {
    const redirector = this;
    const { connect } = net.Socket.prototype;
    net.Socket.prototype.connect = function (this: net.Socket, ...args: unknown[]): net.Socket {
      const [options, listener] = readArguments(args);
      const redirected = options.path || options[DIRECT] ? undefined : redirector.#redirect(this, options);
      return Reflect.apply(connect, this, redirected ? [redirected, listener] : args);
    };
    const secureConnect = tls.connect;
    tls.connect = (...args: unknown[]): tls.TLSSocket => {
      const [options, listener] = readArguments(args);
      const trusting = options.path || options[DIRECT] ? undefined : this.#trust(options);
      return Reflect.apply(secureConnect, tls, trusting ? [trusting, listener] : args);
    };
    syncBuiltinESMExports();
    hideBaseUrlFromAzure();
  }

  /** Changes where connections go, and closes those that went to the former server. */
  set(redirection: Redirection | undefined): void {
    for (const socket of this.#sockets) socket.destroy();
    this.#current = redirection && { ...redirection, pattern: new RegExp(redirection.hosts) };
  }

  #redirect(socket: net.Socket, options: Options): Options | undefined {
    if (!this.#current) return undefined;
    const { pattern, server, refusal, others, exempt = [] } = this.#current;
    const authority = authorityIn(options);
    if (pattern.test(authority)) {
      if (!server) return failing(options, `${authority} was not called: ${refusal}`);
      this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)));
      return {
        ...options,
        host: server.host,
        port: server.port,
        lookup: undefined,
        localAddress: undefined,
        family: 0,
      };
    }
    const host = authority.replace(/:\w+$/, '');
    const isOwn = isLoopback(host) || host === server?.host || /^(0\.0\.0\.0|\[::\])$/.test(host);
    if (!others || !server || isOwn || exempt.some((entry) => exempts(entry, host, options.port))) return undefined;
    const reported = this.#reports.get(authority) ?? report(server, authority);
    this.#reports.set(authority, reported);
    return others === 'refused'
      ? failing(options, `--offline refused a connection to ${authority}`, reported)
      : undefined;
  }

  /** The options of a secure connection to an intercepted host. They trust the server, whatever else they trust. */
  #trust(options: Options): Options | undefined {
    const { pattern, server } = this.#current ?? {};
    const { socket, servername, port = 443 } = options;
    // Through a proxy of the app's own, the connection is there already, and only the server's name says where it leads.
    const host = socket ? (servername ?? options.host) : options.host;
    if (!pattern?.test(authorityIn({ host, port: port || 443 }))) return undefined;
    const isOurs =
      socket instanceof net.Socket && socket.remotePort === server?.port && isLoopback(socket.remoteAddress);
    if (socket && !isOurs) socket.on('error', () => undefined).destroy();
    return {
      ...options,
      ...(!isOurs && { socket: undefined, host, port: port || 443 }),
      servername: servername || (net.isIP(host ?? '') ? undefined : host),
      secureContext: undefined,
      ca: server && [options.ca ?? [], readFileSync(server.authority)].flat(),
    };
  }
}

/** Tells the server of a connection that does not go through it. */
function report({ host, port }: NonNullable<Redirection['server']>, authority: string): Promise<unknown> {
  const socket = net.connect({ host, port, [DIRECT]: true } as Options).on('error', () => undefined);
  socket.resume().write(`CONNECT ${authority} HTTP/1.1\r\nhost: ${authority}\r\n${REPORT_HEADER}: 1\r\n\r\n`);
  return new Promise((resolve) => socket.once('close', resolve));
}

/**
 * `new AzureOpenAI({ endpoint })` throws while OPENAI_BASE_URL is set, and without an endpoint it takes that URL for
 * Azure's. So in a project that has the `openai` package, mockllm's value is hidden from that one constructor.
 */
function hideBaseUrlFromAzure(): void {
  const folders = [process.argv[1], join(process.cwd(), 'index.js')].flatMap((file) =>
    file && isAbsolute(file) ? (createRequire(file).resolve.paths('openai') ?? []) : [],
  );
  if (!folders.some((folder) => existsSync(join(folder, 'openai')))) return;
  const isHidden = ({ OPENAI_BASE_URL: url, MOCKLLM_URL: server }: NodeJS.ProcessEnv): boolean =>
    Boolean(server && url?.startsWith(server)) &&
    /^ +at new _?AzureOpenAI\b/m.test(new Error().stack?.split('\n', 5).join('\n') ?? '');
  process.env = new Proxy(process.env, {
    get: (env, name: string) => (name === 'OPENAI_BASE_URL' && isHidden(env) ? undefined : env[name]),
    set: (env, name, value) => Reflect.set(env, name, value),
  });
}
