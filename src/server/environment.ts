import { createRequire } from 'node:module';
import { isLoopback } from '../base/loopback.js';
import {
  baseUrlChanges,
  type Changes,
  dummyCredentials,
  neededEndpoint,
  URL_VARIABLES,
  urlIn,
} from '../protocols/environment.js';
import { HostList } from '../transport/host-list.js';
import { directHostsIn, exempts, hostOf, portOf } from '../transport/proxies.js';
import type { Redirection } from '../transport/redirect.js';
import { TrustFiles } from '../transport/trust.js';
import type { Session } from './session.js';

// The variables that lead a command's clients to a server.

/**
 * The hosts that a server intercepts besides the providers': those of `--intercept` and of its cassettes, and the
 * gateways that the user has named. A gateway on this machine is reached by a base URL, and its port is not kept for it.
 */
export function interceptedHosts({
  settings,
  store,
  env,
}: Pick<Session, 'settings' | 'env'> & Partial<Pick<Session, 'store'>>): HostList {
  const { intercept, upstream: upstreams = [] } = settings;
  const recorded = (store?.set.sources() ?? []).map(({ origin, upstream }) => ({
    url: new URL(origin),
    isGateway: upstream !== undefined,
  }));
  const gateways = [
    ...Object.keys(URL_VARIABLES).flatMap((name) => urlIn(name, env) ?? []),
    ...upstreams.flatMap((value) => urlIn('value', { value: value.replace(/^[\w-]+=/, '') }) ?? []),
  ].map((url) => ({ url, isGateway: true }));
  const isLocal = ({ hostname }: URL): boolean => isLoopback(hostname) || hostname === '0.0.0.0';
  return new HostList(
    intercept,
    [...recorded, ...gateways].flatMap(({ url, isGateway }) => (isGateway && isLocal(url) ? [] : url)),
  );
}

/** The base URLs, and unless the server records, dummy keys. */
export function baseUrlsAndKeys({ settings: { record, upstream }, store, env }: Session, url: string): Changes {
  // Without an upstream for it, a request goes where its variable led before.
  const baseUrls = baseUrlChanges(url, env, ({ provider }) => record === true && (!upstream?.length || !provider));
  if (record) return baseUrls;
  return { ...baseUrls, ...neededEndpoint(url, store.set.sources()), ...dummyCredentials(env, store.set.sources()) };
}

/** What makes a command's clients use a server for the hosts that it intercepts. */
export interface Interception {
  /** For a Node program. */
  redirection: Redirection;
  /** The variables that load that into Node programs, and that make clients trust the server. */
  trust: Changes;
  /** The variables that make the server the proxy of other clients. */
  proxy: Changes;
  /** Removes the files that the variables name. */
  end(): void;
}

/** Makes the run's authority, and the files that hold its certificate. */
export async function intercept({ interceptor, settings, env }: Session, url: string): Promise<Interception> {
  const hosts = interceptor.hosts();
  const server = new URL(url);
  const files = new TrustFiles((await interceptor.decrypter.authority()).certificate, env);
  const names = hosts.names(env);
  // The user's own exemptions stay, but for any that would let a call past the server.
  const letsPast = (entry: string): boolean =>
    entry === '*' ||
    names.some(
      (name) => exempts(entry.replace(/:\d+$/, ''), name, 0) || entry.replace(/:\d+$/, '').endsWith(`.${name}`),
    );
  const exempt = directHostsIn(env).filter((entry) => !letsPast(entry) && !isLoopback(entry));
  const direct = [
    ...exempt,
    ...(hosts.namesLoopback ? [server.host] : new Set(['localhost', '127.0.0.1', '::1', hostOf(server)])),
  ].join();
  const redirection: Redirection = {
    hosts: hosts.pattern.source,
    server: { host: hostOf(server), port: portOf(server), authority: files.authority },
    others: settings.offline ? 'refused' : 'reported',
    exempt,
  };
  // Node reads a backslash in NODE_OPTIONS as an escape.
  const preload = `--require ${JSON.stringify(createRequire(import.meta.url).resolve('#preload'))}`;
  const proxyUrl = isLoopback(server.hostname)
    ? url
    : url.replace('//', `//mockllm:${encodeURIComponent(settings.token ?? '')}@`);
  const inBothCases = (changes: Changes): Changes =>
    Object.fromEntries(
      Object.entries(changes).flatMap(([name, value]) => [
        [name, value],
        [name.toLowerCase(), value],
      ]),
    );
  return {
    redirection,
    trust: {
      ...files.variables,
      NODE_OPTIONS: env.NODE_OPTIONS?.includes(preload)
        ? env.NODE_OPTIONS
        : [preload, env.NODE_OPTIONS].filter(Boolean).join(' '),
      MOCKLLM_REDIRECT: JSON.stringify(redirection),
      MOCKLLM_CA: files.authority,
      // npm's look for a newer version of itself would fail the run.
      ...(settings.offline && { npm_config_update_notifier: 'false' }),
    },
    proxy: inBothCases({ HTTPS_PROXY: proxyUrl, HTTP_PROXY: proxyUrl, WSS_PROXY: proxyUrl, NO_PROXY: direct }),
    end: () => files.remove(),
  };
}
