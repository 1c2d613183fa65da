import { isIPv6, type Socket, type TcpNetConnectOpts } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import type { DIRECT } from './proxies.js';

// How to read and change what a Node program does with a socket.

/** The options of `net.connect` and `tls.connect`. */
export type ConnectOptions = TcpNetConnectOpts & ConnectionOptions & { [DIRECT]?: boolean };

/** Where a connection is meant to lead. */
export type Place = Pick<ConnectOptions, 'host' | 'port'>;

/** The options and the listener of a call to `connect`, in whichever form it has them. */
export function readArguments(args: unknown[]): [ConnectOptions, unknown] {
  const all: unknown[] = Array.isArray(args[0]) ? args[0] : args;
  const [first, second] = all;
  const options = all.find((one) => typeof one === 'object' && one !== null) as object | undefined;
  const isPath = typeof first === 'string' && !(Number(first) >= 0);
  const place = isPath ? { path: first } : { port: first, ...(typeof second === 'string' && { host: second }) };
  return [
    { ...options, ...(typeof first !== 'object' && place) } as ConnectOptions,
    all.find((one) => typeof one === 'function'),
  ];
}

/** A place's host as a URL has it. */
export function hostnameOf({ host }: Place): string {
  const name = (typeof host === 'string' && host ? host : 'localhost').toLowerCase().replace(/\.$/, '');
  return isIPv6(name) ? `[${name}]` : name;
}

/** Options under which a connection fails with an error, once `before` has settled. */
export function failing(options: ConnectOptions, error: Error, before?: Promise<unknown>): ConnectOptions {
  const lookup: ConnectOptions['lookup'] = (_host, _options, done) =>
    void Promise.resolve(before).then(() => done(error, []));
  return { ...options, host: 'refused.invalid', lookup };
}

/** The first line of a request to a proxy: a `CONNECT`, or any method with a whole URL. */
const PROXY_REQUEST = /^(?:CONNECT |[A-Z]+ (https?):\/\/)([^\s/?]+)/;

/** Calls `listener` if the first thing written to a socket asks a proxy for some URL, before any of it is sent. */
export function onProxyRequest(socket: Socket, listener: (url: URL) => void): void {
  const { write } = socket;
  let isFirst = true;
  socket.write = function watching(this: Socket, ...args: unknown[]): boolean {
    if (!isFirst) return Reflect.apply(write, this, args);
    isFirst = false;
    if (socket.write === watching) socket.write = write;
    const [chunk] = args;
    const start = typeof chunk === 'string' || Buffer.isBuffer(chunk) ? chunk.slice(0, 300).toString() : '';
    const [, scheme = 'https', host] = PROXY_REQUEST.exec(start) ?? [];
    if (host && URL.canParse(`${scheme}://${host}`)) listener(new URL(`${scheme}://${host}`));
    return Reflect.apply(socket.write, this, args);
  };
}

/** Makes a socket write to another connection and read from it. Its own stays idle. */
export function divert(socket: Socket, other: Socket): void {
  socket.write = other.write.bind(other);
  socket.once('close', () => other.destroy());
  other
    .unref()
    .on('data', (chunk) => socket.push(chunk))
    .on('end', () => socket.push(null))
    .on('drain', () => socket.emit('drain'))
    .on('error', (error) => socket.destroy(error));
}
