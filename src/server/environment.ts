import { createRequire } from 'node:module';
import { isIP } from 'node:net';
import { lazy } from '../base/lazy.js';
import { isLoopback } from '../base/loopback.js';
import {
  baseUrlChanges,
  type Changes,
  dummyCredentials,
  neededEndpoint,
  type Source,
  URL_VARIABLES,
  urlIn,
} from '../protocols/environment.js';
import { HostList } from '../transport/host-list.js';
import { directHostsIn, hostOf, isInRange, portOf } from '../transport/proxies.js';
import type { Redirection } from '../transport/redirect.js';
import type { TrustFiles } from '../transport/trust.js';
import type { Session } from './session.js';

// The variables that lead a command's clients to a server.

/** As much of a session as decides which hosts it intercepts. */
type Intercepting = Pick<Session, 'settings' | 'env'> & Partial<Pick<Session, 'store'>>;

const sourcesOf = ({ settings, store }: Intercepting): Source[] => [
  ...(settings.otherSources ?? []),
  ...(store?.set.sources() ?? []),
];

/**
 * The hosts that a server intercepts besides the providers': those of `--intercept` and of its cassettes, and the
 * gateways that the user has named. A gateway on this machine is reached by a base URL, and its port is not kept for it.
 */
export function interceptedHosts(session: Intercepting): HostList {
  const { settings, env } = session;
  const { intercept, upstream: upstreams = [], fileGateways = [] } = settings;
  const recorded = sourcesOf(session).map(({ origin, upstream }) => ({
    url: new URL(origin),
    isGateway: upstream !== undefined,
  }));
  const gateways = [
    ...Object.keys(URL_VARIABLES).flatMap((name) => urlIn(name, env) ?? []),
    ...upstreams.flatMap((value) => urlIn('value', { value: value.replace(/^[\w-]+=/, '') }) ?? []),
    ...fileGateways,
  ].map((url) => ({ url, isGateway: true }));
  const isLocal = ({ hostname }: URL): boolean => isLoopback(hostname) || hostname === '0.0.0.0';
  return new HostList(
    intercept,
    [...recorded, ...gateways].flatMap(({ url, isGateway }) => (isGateway && isLocal(url) ? [] : url)),
    fileGateways.filter(isLocal),
  );
}

/** Two sessions for which this is equal give a command the same variables. */
export function environmentKey(session: Session): string {
  const { record, upstream, intercept, offline, token } = session.settings;
  const sources = new Set(sourcesOf(session).map(({ origin, upstream }) => `${origin} ${upstream}`));
  return JSON.stringify([record, upstream, intercept, offline, token, [...sources], session.env]);
}

/** The base URLs, and unless the server records, dummy keys. */
export function baseUrlsAndKeys(session: Session, url: string): Changes {
  const { settings, env } = session;
  const { record, upstream } = settings;
  // Without an upstream for it, a request goes where its variable led before.
  const baseUrls = baseUrlChanges(url, env, ({ provider }) => record === true && (!upstream?.length || !provider));
  if (record) return baseUrls;
  const sources = sourcesOf(session);
  return { ...baseUrls, ...neededEndpoint(url, sources), ...dummyCredentials(env, sources) };
}

/** What makes a command's clients use a server for the hosts that it intercepts. */
export interface Interception {
  /** For a Node program. */
  redirection: Redirection;
  /** The variables that load that into Node programs, and that make clients trust the server. */
  trust: Changes;
  /** The variables that make the server the proxy of other clients. */
  proxy: Changes;
}

/** Whether some client would take an entry of `NO_PROXY` to cover one of these names, or a name below one. */
function letsPast(entry: string, names: string[]): boolean {
  const text = entry.toLowerCase().replace(/^\w+:\/\//, '');
  const host = (isIP(text) ? text : text.replace(/:\d+$/, '')).replace(/^[*.[]+|[\].]$/g, '');
  // Some clients compare only the end of a name, with no regard for its dots.
  return names.some((name) => name.endsWith(host) || host.endsWith(`.${name}`) || isInRange(text, name));
}

/** The variables that make a server the proxy for all hosts but some. Clients differ in which case they read. */
function proxyVariables(url: string, direct: string[], { settings, env }: Session): Changes {
  const login = isLoopback(new URL(url).hostname) ? '' : `mockllm:${encodeURIComponent(settings.token ?? '')}@`;
  const proxy = url.replace('//', `//${login}`);
  const values = {
    HTTPS_PROXY: proxy,
    HTTP_PROXY: proxy,
    WSS_PROXY: proxy,
    // A few clients prefer this to the others.
    ...((env.ALL_PROXY || env.all_proxy) && { ALL_PROXY: proxy }),
    NO_PROXY: direct.join(),
  };
  return {
    ...values,
    ...Object.fromEntries(Object.entries(values).map(([name, value]) => [name.toLowerCase(), value])),
  };
}

const preloadFile = lazy(() => createRequire(import.meta.url).resolve('#preload'));

/** The variables that load a redirection into Node programs, after those of any runs around this one. */
function preloadVariables(
  redirection: Redirection,
  { NODE_OPTIONS: options = '', MOCKLLM_REDIRECT: outer }: NodeJS.ProcessEnv,
): Changes {
  // Node reads a backslash in NODE_OPTIONS as an escape.
  const preload = `--require ${JSON.stringify(preloadFile())}`;
  return {
    NODE_OPTIONS: options.includes(preload) ? options : `${preload} ${options}`.trim(),
    MOCKLLM_REDIRECT: JSON.stringify([...JSON.parse(outer || '[]'), redirection]),
  };
}

/** Leads a command's clients to the server at a URL. `files` hold its authority's certificate. */
export function intercept(session: Session, url: string, files: TrustFiles): Interception {
  const { interceptor, settings, env } = session;
  const hosts = interceptor.hosts();
  const names = hosts.names(env);
  const server = new URL(url);
  const exempt = directHostsIn(env).filter((entry) => !letsPast(entry, names) && !isLoopback(entry));
  const local = hosts.namesLoopback ? [server.host] : new Set(['localhost', '127.0.0.1', '::1', hostOf(server)]);
  const redirection: Redirection = {
    hosts: hosts.pattern.source,
    server: { host: hostOf(server), port: portOf(server), authority: files.authority },
    others: settings.offline ? 'refused' : 'reported',
    exempt,
  };
  return {
    redirection,
    trust: {
      ...files.variables,
      ...preloadVariables(redirection, env),
      MOCKLLM_CA: files.authority,
      // npm's look for a newer version of itself would fail the run.
      ...(settings.offline && { npm_config_update_notifier: 'false' }),
    },
    proxy: proxyVariables(url, [...exempt, ...local], session),
  };
}
