import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe } from 'node:diagnostics_channel';
import type { EventEmitter } from 'node:events';
import type { ClientRequest, IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import type { ClientHttp2Session } from 'node:http2';
import net from 'node:net';
import { PassThrough } from 'node:stream';
import { lazy } from '../base/lazy.js';
import { lazyRequire } from '../base/lazy-require.js';
import { CASSETTE_HEADER, nameIn, namingHeaders } from './naming.js';

// Passes the name of a test on through a Node program, from the request that it is handling to the calls that it makes.

const http = lazyRequire<typeof import('node:http')>('node:http');
const http2 = lazyRequire<typeof import('node:http2')>('node:http2');

/** Gives the name that a call to a host is to carry, if any. */
export type NameFor = (url: URL) => string | undefined;

/** A request as fetch and undici announce it. Its headers are names and values by turns, or lines in undici 5. */
interface UndiciRequest {
  origin: string | URL;
  headers: string | string[];
  addHeader(name: string, value: string): void;
}

/** The headers to add to a call. What the program has set itself stays as it is, since it may be signed. */
function headersFor(nameFor: NameFor, origin: string, has: (header: string) => boolean): [string, string][] {
  const name = URL.canParse(origin) ? nameFor(new URL(origin)) : undefined;
  if (name === undefined || has(CASSETTE_HEADER)) return [];
  return Object.entries(namingHeaders(name)).filter(([header]) => !has(header));
}

/** Adds a name to the calls that this process makes by fetch, undici, `node:http`, `node:https` and `node:http2`. */
export function nameCalls(nameFor: NameFor): void {
  subscribe('undici:request:create', (message) => {
    const { request } = message as { request: UndiciRequest };
    const given = typeof request.headers === 'string' ? request.headers.split(/: |\r\n/) : request.headers;
    const has = (header: string): boolean => given.some((name, at) => at % 2 === 0 && name.toLowerCase() === header);
    for (const [name, value] of headersFor(nameFor, `${request.origin}`, has)) request.addHeader(name, value);
  });

  // These two change prototypes, since the program may hold the modules' own functions already.
  const http1 = http().ClientRequest.prototype as ClientRequest & { _implicitHeader(): void };
  const writeHead = http1._implicitHeader;
  http1._implicitHeader = function (this: ClientRequest): void {
    const origin = `${this.protocol}//${this.getHeader('host') ?? this.host}`;
    for (const [name, value] of headersFor(nameFor, origin, (header) => this.hasHeader(header)))
      this.setHeader(name, value);
    writeHead.call(this);
  };

  // Node does not export the class of a session, so one is made that leads nowhere.
  const idle = http2().connect('http://localhost', { createConnection: () => new PassThrough() });
  const session: ClientHttp2Session = Object.getPrototypeOf(idle);
  idle.destroy();
  const { request } = session;
  session.request = function (this: ClientHttp2Session, headers: OutgoingHttpHeaders = {}, options) {
    const { servername, remoteAddress } = this.socket as net.Socket & { servername?: string };
    const origin = `${this.encrypted ? 'https' : 'http'}://${headers[':authority'] ?? (servername || remoteAddress)}`;
    const has = (header: string): boolean => Object.keys(headers).some((name) => name.toLowerCase() === header);
    const added = Array.isArray(headers) ? [] : headersFor(nameFor, origin, has);
    return request.call(this, added.length > 0 ? { ...headers, ...Object.fromEntries(added) } : headers, options);
  } as ClientHttp2Session['request'];
}

/** The name under which some code runs, with all that it starts. The calls to `isMeant` hosts carry it. */
export class NameContext {
  readonly #storage = new AsyncLocalStorage<string | undefined>();
  /** A program that is never given a name is left as it is. */
  readonly #start: () => void;

  constructor(isMeant: (url: URL) => boolean) {
    this.#start = lazy(() => nameCalls((url) => (this.name !== undefined && isMeant(url) ? this.name : undefined)));
  }

  get name(): string | undefined {
    return this.#storage.getStore();
  }

  run<T>(name: string | undefined, work: () => T): T {
    this.#start();
    return this.#storage.run(name, work);
  }

  /** Has this process's servers handle each request under the name that it carries. */
  followRequests(): void {
    const context = this;
    const { emit } = net.Server.prototype as EventEmitter;
    net.Server.prototype.emit = function (this: net.Server, event: string, ...args: unknown[]): boolean {
      const { headers } = (/^(request|upgrade|checkContinue)$/.test(event) && (args[0] as IncomingMessage)) || {};
      const name = headers && nameIn(headers);
      // A server that was started while a request was handled has that request's name around it.
      if (!headers || name === context.name) return emit.call(this, event, ...args);
      // Later events, such as the body or a WebSocket's messages, come from the connection, which has no name.
      for (const emitter of args.slice(0, 2) as EventEmitter[]) {
        const own = emitter.emit.bind(emitter);
        emitter.emit = (...all) => context.run(name, () => own(...all));
      }
      return context.run(name, () => emit.call(this, event, ...args));
    };
  }
}
