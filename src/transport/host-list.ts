import { isIP } from 'node:net';
import { MockllmError } from '../base/errors.js';
import { isLoopback } from '../base/loopback.js';
import { authorityOf, hostsPattern, inEachRegion, PROVIDER_HOSTS } from '../protocols/hosts.js';
import { hostOf } from './proxies.js';

const PROVIDERS = Object.values(PROVIDER_HOSTS).flatMap(({ hosts }) => hosts);

const withoutPort = (host: string): string => host.replace(/:\d+$/, '');

/** A value of `--intercept`: a host, which may start with `*.` or have a port, and where to forward its requests. */
function parseIntercept(value: string): { host: string; forward?: URL } {
  const [, given = '', target] = /^([^=]*)(?:=(.*))?$/s.exec(value.trim()) ?? [];
  const [, scheme = 'https://', wildcard = '', name = ''] = /^(https?:\/\/)?(\*\.)?(.*?)\/?$/is.exec(given) ?? [];
  const url = /^[^/?#@*\s]+$/.test(name) && URL.canParse(scheme + name) ? new URL(scheme + name) : undefined;
  const refuse = (text: string, expected: string): Error =>
    new MockllmError(`--intercept: "${text.replace(/\/\/.*@|\?.*/s, '…')}" is not ${expected}`);
  if (!url || (isIP(hostOf(url)) ? wildcard : !/^[\w-]+(\.[\w-]+)*\.?$/.test(url.hostname)))
    throw refuse(given, 'a host, such as api.example.com, *.example.com or localhost:6333');
  if (target !== undefined && !(/^https?:\/\//i.test(target) && URL.canParse(target)))
    throw refuse(target, 'an http(s) URL');
  const port = /:\d+$/.exec(name)?.[0].replace(/^:0+\B/, ':') ?? '';
  if (isLoopback(url.hostname) && !port && !url.hostname.endsWith('.localhost'))
    throw refuse(given, 'enough: give a host on this machine with its port');
  return {
    host: wildcard + url.hostname.replace(/\.$/, '') + port,
    forward: target === undefined ? undefined : new URL(target),
  };
}

/** The hosts whose requests a server answers itself: the providers', those of `--intercept`, and some others. */
export class HostList {
  /** A `host:port` is on the list if it matches this. */
  readonly pattern: RegExp;
  /** Whether the user or a cassette has named a port of this machine, which clients must then reach by the proxy. */
  readonly namesLoopback: boolean;
  readonly #hosts: string[];
  readonly #forwards: { pattern: RegExp; forward: URL }[];
  readonly #local: URL[];

  /** `local` are base URLs on this machine. Their servers may serve more, so only what is below their paths is taken. */
  constructor(intercept: string[] = [], others: URL[] = [], local: URL[] = []) {
    const given = intercept.map(parseIntercept);
    const named = given.map(({ host }) => host);
    this.#local = local.filter((url) => !named.includes(authorityOf(url)));
    const partly = this.#local.map(authorityOf);
    const added = [...named, ...others.map(authorityOf).filter((host) => !partly.includes(host))];
    this.#hosts = [...new Set([...added, ...partly, ...PROVIDERS])];
    // Of several that match, the narrowest decides: one with no wildcard, and then the longest.
    this.#forwards = given
      .sort((a, b) => Number(a.host[0] === '*') - Number(b.host[0] === '*') || b.host.length - a.host.length)
      .flatMap(({ host, forward }) => (forward ? { pattern: new RegExp(hostsPattern([host])), forward } : []));
    this.pattern = new RegExp(hostsPattern(this.#hosts));
    this.namesLoopback = added.some((host) => isLoopback(withoutPort(host)));
  }

  has(url: URL): boolean {
    return this.pattern.test(authorityOf(url));
  }

  /** Whether a request with this path, to a host on the list, is one to answer. */
  takesPath(url: URL, path: string): boolean {
    const bases = this.#local.filter((base) => authorityOf(base) === authorityOf(url));
    return bases.length === 0 || bases.some(({ pathname }) => path.startsWith(pathname.replace(/\/*$/, '/')));
  }

  /** Where `--intercept host=url` sends a host's requests. */
  forwardOf(url: URL): URL | undefined {
    return this.#forwards.find(({ pattern }) => pattern.test(authorityOf(url)))?.forward;
  }

  /** The names and addresses that certificates may be made for, each with any name below it. */
  names(env: NodeJS.ProcessEnv): string[] {
    // The providers' ports on this machine speak plain HTTP.
    const hosts = this.#hosts.filter((host) => !(PROVIDERS.includes(host) && isLoopback(withoutPort(host))));
    return [...new Set(hosts.flatMap((host) => inEachRegion(withoutPort(host).replace(/^\*\.|[[\]]/g, ''), env)))];
  }
}
