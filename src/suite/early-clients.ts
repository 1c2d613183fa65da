import type { IncomingMessage } from 'node:http';
import { isLoopback } from '../base/loopback.js';
import { type Changes, URL_VARIABLES, urlIn } from '../protocols/environment.js';
import { authorityOf } from '../protocols/hosts.js';
import { keysIn } from '../protocols/providers.js';
import type { Session } from '../server/session.js';
import { pathOf } from '../transport/incoming.js';
import type { Interceptor } from '../transport/interceptor.js';

// An app that is imported before the plugin makes its client from the user's own variables. Its calls are caught at the
// host that those name, and then treated as if the client had read mockllm's. So the order of imports changes nothing.

/** Where the clients that all read a variable aim while it is unset, and the key that they then read. */
const DEFAULTS: Record<string, { url: string; key: string }> = {
  OPENAI_BASE_URL: { url: 'https://api.openai.com/v1', key: 'OPENAI_API_KEY' },
  ANTHROPIC_BASE_URL: { url: 'https://api.anthropic.com', key: 'ANTHROPIC_API_KEY' },
};

/** A base URL before and after the plugin changed its variable. With a `key`, it holds only for calls that bring that. */
interface Move {
  from: URL;
  to: URL;
  key?: string;
}

const withoutSlash = ({ pathname }: URL): string => pathname.replace(/\/+$/, '');

/** The base URLs that a process's clients may have read before they were changed. */
export class EarlyClients {
  readonly #moves: Move[];

  constructor({ env, settings }: Session, changes: Changes) {
    this.#moves = Object.keys(URL_VARIABLES).flatMap((name): Move[] => {
      const [own, to, usual] = [urlIn(name, env), changes[name], DEFAULTS[name]];
      if (!to || own?.search) return [];
      if (own) return [{ from: own, to: new URL(to) }];
      // Only an upstream would send such a call anywhere but to its provider.
      const key = usual && settings.upstream?.length ? env[usual.key] : undefined;
      return usual && key ? [{ from: new URL(usual.url), to: new URL(to), key }] : [];
    });
  }

  /** The gateways on this machine, as `host:port`. No other rule intercepts them. */
  get localGateways(): string[] {
    return this.#moves.flatMap(({ from }) =>
      from.protocol === 'http:' && isLoopback(from.hostname) ? authorityOf(from) : [],
    );
  }

  /** Makes a call from such a client look like one from a client that was made later. */
  adopt(request: IncomingMessage, interceptor: Interceptor): void {
    const { headers } = request;
    const host = headers.host ?? headers[':authority'];
    const moves = this.#moves.filter(({ from }) => from.host === host);
    if (moves.length === 0) return;
    const path = pathOf(request);
    const isBelow = ({ from, key }: Move): boolean =>
      path.startsWith(`${withoutSlash(from)}/`) && (key === undefined || keysIn(headers).includes(key));
    const [move] = moves.filter(isBelow).sort((a, b) => b.from.pathname.length - a.from.pathname.length);
    if (move) {
      request.url = withoutSlash(move.to) + path.slice(withoutSlash(move.from).length);
      headers.host = move.to.host;
      interceptor.takeAsByBaseUrl(request);
    } else if (moves.some(({ from }) => from.protocol === 'http:')) {
      // It is for something else that the gateway serves. In this form the proxy passes it on.
      request.url = `http://${host}${path}`;
    }
  }
}
