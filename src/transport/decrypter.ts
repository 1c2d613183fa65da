import { isIP, type Socket } from 'node:net';
import type { SecureContext, Server, TLSSocket } from 'node:tls';
import { lazy } from '../base/lazy.js';
import { lazyRequire } from '../base/lazy-require.js';

/** A certificate authority that lives for one run. Its key never leaves memory. */
export interface Authority {
  /** Its certificate, as PEM. */
  certificate: string;
  /** A server's key and certificate for some names or addresses, as PEM. */
  issue(names: string[]): Promise<{ key: string; cert: string }>;
}

const tls = lazyRequire<typeof import('node:tls')>('node:tls');
const certificates = lazyRequire<{ createAuthority: typeof createAuthority }>('#certificates');

/** Makes an authority for some names. */
export function createAuthority(names: string[]): Promise<Authority> {
  return certificates().createAuthority(names);
}

/** The alerts by which a client says that it does not trust a certificate. */
const DISTRUST = /alert (unknown ca|decrypt error|\w+ certificate|certificate \w+)/;

/** What a decrypter works with. */
export interface DecrypterOptions {
  /** What its authority may vouch for. */
  names: string[];
  createAuthority?: typeof createAuthority;
  /** Hears that a client refused a host's certificate, or left without a word on seeing it, as Node does to refuse. */
  onDistrust(host: string, how: 'refused' | 'left'): void;
}

/** Ends the TLS of intercepted connections, with certificates from an authority of its own. */
export class Decrypter {
  readonly authority: () => Promise<Authority>;
  readonly #options: DecrypterOptions;
  /** By the listener that they hand connections to, and then by host. */
  readonly #servers = new WeakMap<object, Map<string | undefined, Promise<Server>>>();
  readonly #contexts = new Map<string, Promise<SecureContext>>();

  constructor(options: DecrypterOptions) {
    this.#options = options;
    this.authority = lazy(() => (options.createAuthority ?? createAuthority)(options.names));
  }

  /** Whether the authority can vouch for a host. */
  covers(host: string): boolean {
    return this.#options.names.some((name) => host === name || host.endsWith(`.${name}`));
  }

  /**
   * Decrypts a connection, and hands it to `serve`. The certificate is for the `host` that a `CONNECT` named. Without
   * one it is for the name in the client's greeting, which is absent where the client has only an address.
   */
  async decrypt(socket: Socket, host: string | undefined, serve: (socket: Socket) => void): Promise<void> {
    const servers = this.#servers.get(serve) ?? new Map<string | undefined, Promise<Server>>();
    const starting = servers.get(host) ?? this.#serverFor(host, serve);
    this.#servers.set(serve, servers.set(host, starting));
    const server = await starting;
    if (!socket.destroyed) server.emit('connection', socket);
  }

  async #serverFor(host: string | undefined, serve: (socket: Socket) => void): Promise<Server> {
    const names = host === undefined ? this.#options.names.filter(isIP) : [host];
    const greeted = new WeakMap<object, string>();
    const contextFor = this.#contextFor.bind(this);
    function SNICallback(this: TLSSocket, name: string, done: (error: Error | null, context?: SecureContext) => void) {
      greeted.set(this, name);
      contextFor(name).then((context) => done(null, context), done);
    }
    const options = {
      ...(names.length > 0 && (await (await this.authority()).issue(names))),
      ...(host === undefined && { SNICallback }),
      ALPNProtocols: ['h2', 'http/1.1'],
    };
    return tls()
      .createServer(options, serve)
      .on('tlsClientError', ({ message, code }: NodeJS.ErrnoException, socket) => {
        const how = DISTRUST.test(message) ? 'refused' : code === 'ECONNRESET' ? 'left' : undefined;
        const name = greeted.get(socket) ?? (names.length === 1 ? names[0] : undefined);
        if (how && name) this.#options.onDistrust(name, how);
      });
  }

  /** A client refuses a certificate for a name that the authority does not cover. */
  #contextFor(name: string): Promise<SecureContext> {
    const context =
      this.#contexts.get(name) ??
      this.authority().then(async ({ issue }) => tls().createSecureContext(await issue([name])));
    this.#contexts.set(name, context);
    return context;
  }
}
