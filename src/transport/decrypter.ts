import { isIP, type Socket } from 'node:net';
import type { SecureContext, Server, TLSSocket } from 'node:tls';
import { lazy } from '../base/lazy.js';
import { lazyRequire } from '../base/lazy-require.js';
import type { Authority } from './certificates.js';

const tls = lazyRequire<typeof import('node:tls')>('node:tls');
const certificates = lazyRequire<typeof import('./certificates.js')>('#certificates');

/** Makes an authority for some names. */
export const createAuthority = (names: string[]): Promise<Authority> => certificates().createAuthority(names);

/** The alerts by which a client says that it does not trust a certificate. */
const DISTRUST = /unknown.ca|certificate|decrypt.error/i;

/** Ends the TLS of intercepted connections, with certificates from an authority of its own. */
export class Decrypter {
  readonly authority: () => Promise<Authority>;
  /** The hosts whose certificate a client has refused. */
  readonly refused = new Set<string>();
  /** The hosts with which a client began a handshake and left, unless one has since been completed. */
  readonly abandoned = new Set<string>();
  readonly #completed = new Set<string>();
  readonly #names: string[];
  readonly #servers = new Map<string | undefined, Promise<Server>>();
  readonly #contexts = new Map<string, Promise<SecureContext>>();

  constructor(names: string[], create = createAuthority) {
    this.#names = names;
    this.authority = lazy(() => create(names));
  }

  /** Whether the authority can vouch for a host. */
  covers(host: string): boolean {
    return this.#names.some((name) => host === name || host.endsWith(`.${name}`));
  }

  /**
   * Decrypts a connection, and hands it to `serve`. The certificate is for the `host` that a `CONNECT` named. Without
   * one it is for the name in the client's greeting, which is absent where the client has only an address.
   */
  async decrypt(socket: Socket, host: string | undefined, serve: (socket: Socket) => void): Promise<void> {
    const server = this.#servers.get(host) ?? this.#serverFor(host, serve);
    this.#servers.set(host, server);
    (await server).emit('connection', socket);
  }

  async #serverFor(host: string | undefined, serve: (socket: Socket) => void): Promise<Server> {
    const names = host === undefined ? this.#names.filter(isIP) : [host];
    const hostOf = (socket: TLSSocket): string =>
      host ?? ((socket as { servername?: string }).servername || names.join(' or '));
    const server = tls().createServer({
      ...(names.length > 0 && (await (await this.authority()).issue(names))),
      ALPNProtocols: ['h2', 'http/1.1'],
      SNICallback:
        host === undefined
          ? (name, done) => void this.#contextFor(name).then((context) => done(null, context), done)
          : undefined,
    });
    server.on('secureConnection', (socket) => {
      this.#completed.add(hostOf(socket));
      this.abandoned.delete(hostOf(socket));
      serve(socket);
    });
    return server.on('tlsClientError', ({ message }, socket) => {
      const name = hostOf(socket);
      if (DISTRUST.test(message)) this.refused.add(name);
      else if (name && !this.#completed.has(name)) this.abandoned.add(name);
    });
  }

  #contextFor(name: string): Promise<SecureContext> {
    if (!this.covers(name)) {
      this.refused.add(name);
      return Promise.reject(new Error(`no certificate for ${name}`));
    }
    const context =
      this.#contexts.get(name) ??
      this.authority().then(async ({ issue }) => tls().createSecureContext(await issue([name])));
    this.#contexts.set(name, context);
    return context;
  }
}
