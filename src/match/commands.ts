import { groupBy } from '../base/lists.js';
import { shellQuote } from '../base/text.js';
import type { Entry } from '../cassette/entry.js';
import { URL_VARIABLES, variablesSetFor } from '../protocols/environment.js';
import { PRESETS, providerOf } from '../protocols/providers.js';
import type { LiveRequest } from '../request/live-request.js';
import type { Redactor } from '../secrets/redactor.js';
import type { CassetteSet } from './cassette-set.js';
import type { Settling } from './settling.js';

// The commands that a miss suggests.

/** A way to make a request that differs from its recording pass. */
export type WayOut = Settling | 'missing';

/** The command for each way out that applies. */
export type Commands = Partial<Record<WayOut, string>>;

/** Gives the command that runs the same tests in a mode. `upstreams` are those that the cassettes came from. */
export type CommandFor = (mode: WayOut, upstreams: string[], redactor: Redactor) => string;

/** What the commands are made from. */
export interface Rerun {
  set: CassetteSet;
  /** Where recordings would go. */
  folder: string;
  commandFor?: CommandFor;
}

/** Whose requests a value of `--upstream` takes. One command can name only one upstream for each. */
const takenBy = (upstream: string): string => /^([\w-]+)=/.exec(upstream)?.[1] ?? PRESETS[upstream]?.speaks ?? 'all';

/** The upstreams that the cassettes came from. That of the `nearest` recording comes before any rival. */
function upstreamsOf(set: CassetteSet, nearest?: Entry): string[] {
  const all = [nearest?.source ?? {}, ...set.sources()].flatMap(({ upstream }) =>
    upstream === undefined || Object.hasOwn(URL_VARIABLES, upstream) ? [] : upstream,
  );
  return [...groupBy(all, takenBy).values()].map(([first]) => first as string);
}

/**
 * The upstreams for a command that `run` or a plugin suggests. Where the user has a gateway and the cassettes came from
 * the provider itself there are none, so that each request goes where its client aims it, and no key goes elsewhere.
 */
export function safeUpstreams(upstreams: string[], env: NodeJS.ProcessEnv): string[] {
  const bypassesGateway = (upstream: string): boolean => variablesSetFor(PRESETS[upstream]?.speaks, env).length > 0;
  return upstreams.some(bypassesGateway) ? [] : upstreams;
}

/** The commands that settle a difference in each way. */
export function commandsFor(
  { call, redactor }: LiveRequest,
  { set, folder, commandFor }: Rerun,
  nearest?: Entry,
): Required<Commands> {
  const upstreams = upstreamsOf(set, nearest);
  // A server by itself cannot see where a client would have gone. An old recording may have come from a gateway.
  const provider = providerOf(call.path, call.headers, call.dialect);
  const guess =
    provider in PRESETS && !set.entries.some(({ isLazy, head }) => isLazy || head.wire) ? provider : '<url>';
  const flags = (upstreams.length > 0 || call.intercepted ? upstreams.map(shellQuote) : [guess]).map(
    (value) => `--upstream ${value}`,
  );
  const command = (mode: WayOut): string =>
    commandFor?.(mode, upstreams, redactor) ??
    (mode === 'missing'
      ? ['mockllm record --missing', ...flags, shellQuote(folder)].join(' ')
      : `mockllm run --${mode} --cassettes ${shellQuote(folder)} -- <your test command>`);
  return { accept: command('accept'), learn: command('learn'), missing: command('missing') };
}
