import type { Changes } from '../protocols/environment.js';
import { authorityOf, hostsPattern } from '../protocols/hosts.js';
import { baseUrlsAndKeys, environmentKey, type Interception, intercept } from '../server/environment.js';
import type { Session } from '../server/session.js';
import type { Redirection } from '../transport/redirect.js';
import { TrustFiles } from '../transport/trust.js';
import { EarlyClients } from './early-clients.js';

/** What leads a process's clients to its port. */
export interface Setup {
  variables: Changes;
  redirection: Redirection;
}

/** A setup, with what the server's side needs of it. */
export interface Prepared {
  setup: Setup;
  interception: Interception;
  earlyClients?: EarlyClients;
}

/** Works out the setups of one worker. Most of its tests have the same, and working one out takes longer than they do. */
export class Setups {
  /** By their authority's certificate. */
  readonly #trust = new Map<string, TrustFiles>();
  readonly #runUrl?: string;
  readonly #withProxy: boolean;
  #last?: { key: string; prepared: Promise<Prepared> };

  constructor(runUrl: string | undefined, withProxy: boolean) {
    this.#runUrl = runUrl;
    this.#withProxy = withProxy;
  }

  /** What leads clients to a session at a URL. */
  for(session: Session, url: string): Promise<Prepared> {
    const key = url + environmentKey(session);
    if (this.#last?.key !== key) this.#last = { key, prepared: this.#prepare(session, url) };
    return this.#last.prepared;
  }

  async #prepare(session: Session, url: string): Promise<Prepared> {
    const { certificate } = await session.interceptor.decrypter.authority();
    const files = this.#trust.get(certificate) ?? new TrustFiles(certificate, session.env);
    this.#trust.set(certificate, files);
    const interception = intercept(session, url, files);
    const { trust, proxy, redirection } = interception;
    const variables: Changes = { ...baseUrlsAndKeys(session, url), ...trust, ...(this.#withProxy && proxy) };
    // The run's preload is there already, perhaps with options that the command has added since.
    if (this.#runUrl) delete variables.NODE_OPTIONS;
    // A client that was made before the plugin loaded has the run's URL, or else the user's own.
    const earlyClients = this.#runUrl ? undefined : new EarlyClients(session, variables);
    const former = earlyClients?.localGateways ?? [authorityOf(new URL(this.#runUrl ?? url))];
    const hosts = `${redirection.hosts}|${hostsPattern(former)}`;
    return { setup: { variables, redirection: { ...redirection, hosts } }, interception, earlyClients };
  }

  /** Removes the files that the setups name. Later ones get new files. */
  clear(): void {
    for (const files of this.#trust.values()) files.remove();
    this.#trust.clear();
    this.#last = undefined;
  }
}
