import { BlockList, isIP } from 'node:net';
import { unescape as percentDecode } from 'node:querystring';
import { MockllmError } from '../base/errors.js';
import { isLoopback } from '../base/loopback.js';

/** Marks the options of mockllm's own connections, which the redirection of a Node program leaves alone. */
export const DIRECT = 'mockllmDirect';

/** The header of a `CONNECT` that asks for no tunnel, and only says that a program has connected by itself. */
export const REPORT_HEADER = 'x-mockllm-direct';

/** A proxy's answer to a `CONNECT` that it accepts. */
export const ESTABLISHED = 'HTTP/1.1 200 Connection established\r\n\r\n';

const SCHEMES = ['http:', 'https:', 'socks:', 'socks5:', 'socks5h:'];

/** A URL's host as a socket wants it, with no brackets around an IPv6 address. */
export const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, '');

/** A URL's port, or its scheme's. */
export const portOf = (url: URL): number => Number(url.port || ({ 'http:': 80, 'https:': 443 }[url.protocol] ?? 1080));

/** A URL's user name and password. A `%` that starts no escape stands for itself. */
export const loginOf = (url: URL): string[] => [url.username, url.password].map((part) => percentDecode(part));

/** The credentials in a URL, as the value of an `Authorization` header. */
export function basicAuthorization(url: URL): string | undefined {
  return url.username || url.password ? `Basic ${Buffer.from(loginOf(url).join(':')).toString('base64')}` : undefined;
}

/** The proxy in the first of these variables that is set. As in curl, one with no scheme speaks HTTP. */
function proxyIn(env: NodeJS.ProcessEnv, names: string[]): URL | undefined {
  const name = names.flatMap((lower) => [lower, lower.toUpperCase()]).find((each) => env[each]?.trim());
  if (!name) return undefined;
  const value = `${env[name]}`.trim();
  const text = value.includes('://') ? value : `http://${value}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.hostname && SCHEMES.includes(url.protocol)) return url;
  throw new MockllmError(
    `${name}: "${value.replace(/^(\w+:\/\/)?.*@/s, '$1…@')}" is not a usable proxy; give host:port, or an http://, https://, socks5:// or socks5h:// URL`,
  );
}

/** An environment without the proxy variables that name a port of this machine. A server there would call itself for ever. */
export function withoutProxyAt(port: number | undefined, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const leadsThere = (name: string, value = ''): boolean => {
    const [, host, itsPort] = (/^(https?|all)_proxy$/i.test(name) && /([^/@]+):(\d+)\/?$/.exec(value)) || [];
    return isLoopback(host) && Number(itsPort) === port;
  };
  return Object.fromEntries(Object.entries(env).filter(([name, value]) => !leadsThere(name, value)));
}

/** Whether an address is in a range such as `10.0.0.0/8`. */
export function isInRange(range: string, address: string): boolean {
  const [, start = '', bits] = /^(.+)\/(\d+)$/.exec(range) ?? [];
  const version = isIP(start);
  if (!version || version !== isIP(address) || Number(bits) > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const list = new BlockList();
  list.addSubnet(start, Number(bits), family);
  return list.check(address, family);
}

/** Whether an entry of `NO_PROXY` names a host, a domain above it or a range around it. */
export function exempts(entry: string, host: string, port: number): boolean {
  const name = entry.toLowerCase().replace(/^\*?\./, '');
  const bare = host.replace(/^\[|\]$/g, '');
  return isInRange(entry, bare) || [host, bare, `${host}:${port}`].some((one) => `.${one}`.endsWith(`.${name}`));
}

/** The entries of `NO_PROXY`. */
export const directHostsIn = (env: NodeJS.ProcessEnv): string[] =>
  (env.no_proxy || env.NO_PROXY)?.match(/[^\s,]+/g) ?? [];

/** Reads the proxy variables, and gives the function that says which proxy leads to a URL. */
export function readProxies(env: NodeJS.ProcessEnv): (url: URL) => URL | undefined {
  const direct = directHostsIn(env);
  if (direct.includes('*')) return () => undefined;
  const plain = proxyIn(env, ['http_proxy', 'all_proxy']);
  const secure = proxyIn(env, ['https_proxy', 'all_proxy', 'http_proxy']);
  return (url) =>
    direct.some((entry) => exempts(entry, url.hostname, portOf(url)))
      ? undefined
      : url.protocol === 'https:'
        ? secure
        : plain;
}
