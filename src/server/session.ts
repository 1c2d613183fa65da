import { Answers } from '../answer/answers.js';
import { Gates } from '../answer/gates.js';
import { Preparer } from '../answer/preparer.js';
import { MockllmError } from '../base/errors.js';
import { lazy } from '../base/lazy.js';
import { Journal } from '../journal/journal.js';
import type { Trace } from '../journal/trace.js';
import { Waits } from '../journal/waits.js';
import { CassetteStore } from '../match/cassette-store.js';
import type { CommandFor } from '../match/commands.js';
import type { Source } from '../protocols/environment.js';
import type { Recorder } from '../record/recorder.js';
import type { Settler } from '../record/settler.js';
import { matchRules } from '../request/rules.js';
import { Interceptor, type InterceptorOptions } from '../transport/interceptor.js';
import type { Passthrough } from '../transport/passthrough.js';
import { Player } from '../transport/player.js';
import { withoutProxyAt } from '../transport/proxies.js';
import type { Take } from '../wire/take.js';
import { interceptedHosts } from './environment.js';
import type { Settings } from './options.js';

/** How `run` and the plugins use a server for one test or command. */
export interface Harness {
  /** Hold recordings back until `close` is told that the run passed. */
  staged?: boolean;
  /** Serve even if a cassette path does not exist, as a test's own cassette may not yet. */
  optionalCassettes?: boolean;
  /** The commands that a miss suggests. */
  commandFor?: CommandFor;
  /** Let the command reach the hosts that are not intercepted, unless the options say `offline`. */
  tunnels?: boolean;
  /** Gives the authority for some names, where several servers share one. */
  createAuthority?: InterceptorOptions['createAuthority'];
  /** The user's environment, where `process.env` has been changed. */
  env?: NodeJS.ProcessEnv;
  /** For a test: where the cassettes that a request may name are. */
  sharedCassettes?: string[];
  /** Where the recordings of the suite's other cassettes came from. Their hosts are intercepted, and get dummy keys. */
  otherSources?: Source[];
  /** The base URLs in the app's `.env` files, which are intercepted too. */
  fileGateways?: URL[];
  /** Gives the reply to an earlier request that is to answer this one too, in place of a new recording. */
  sharedReply?(trace: Trace, port: number | undefined): Promise<Take | undefined> | undefined;
  /** The journal of the run that a test is part of. They then have one secret policy. */
  outerJournal?: Journal;
}

/** The parts of one server, in the order in which a request meets them. Each owns its own state. */
export interface Session {
  settings: Settings & Harness;
  /** The user's environment, before any of it was pointed at mockllm. */
  env: NodeJS.ProcessEnv;
  interceptor: Interceptor;
  journal: Journal;
  store: CassetteStore;
  answers: Answers;
  preparer: Preparer;
  gates: Gates;
  player: Player;
  waits: Waits;
  /** Each ends a WebSocket that is still open, as if its client had left. */
  sockets: Set<() => void>;
  recorder?: Recorder;
  settler?: Settler;
  /** It is loaded when it is first needed. */
  passthrough?: () => Promise<Passthrough>;
}

/** Loads what recording needs. Replay never does, so it has no way to reach a provider. */
async function withRecorder(session: Session): Promise<Session> {
  const { settings, env, interceptor, store, journal, player } = session;
  const [{ Recorder }, { Router }] = await Promise.all([
    import('../record/recorder.js'),
    import('../transport/router.js'),
  ]);
  const router = new Router(settings.upstream ?? [], interceptor.hosts, env);
  return {
    ...session,
    recorder: new Recorder({ ...settings, ...player.pacing, store, journal, router, env }),
    passthrough: lazy(async () => new (await import('../transport/passthrough.js')).Passthrough(router, env)),
  };
}

/** Loads the cassettes, and makes the parts of a server. */
export async function openSession(settings: Settings & Harness): Promise<Session> {
  if ([settings.record || settings.missing, settings.accept, settings.learn].filter(Boolean).length > 1)
    throw new MockllmError('give only one of --accept, --learn, and --record or --missing');
  const { outerJournal } = settings;
  const rules = matchRules({ ...settings, secrets: outerJournal?.secrets });
  const store = new CassetteStore(settings, rules, settings.optionalCassettes);
  const journal = new Journal(rules.secrets, settings.conformance !== false, outerJournal);
  const waits = new Waits(journal);
  const env = withoutProxyAt(settings.port, settings.env ?? process.env);
  const { token, offline, tunnels, record, createAuthority } = settings;
  const interceptor = new Interceptor({
    hosts: () => interceptedHosts({ settings, store, env }),
    others: offline ? 'offline' : tunnels || record ? 'tunnelled' : 'replay',
    refuse: (message) => journal.tally.note('refusals', message),
    warn: (message) => process.stderr.write(`mockllm: ${message}\n`),
    token,
    env,
    createAuthority,
  });
  // A mistake in --intercept is reported at once.
  if (settings.intercept) interceptor.hosts();
  const session: Session = {
    settings,
    env,
    interceptor,
    journal,
    store,
    answers: new Answers(store, settings),
    preparer: new Preparer(store),
    gates: new Gates(waits.withTimeout),
    player: new Player(settings),
    waits,
    sockets: new Set(),
  };
  if (store.settling) return { ...session, settler: new (await import('../record/settler.js')).Settler(store) };
  return settings.record ? withRecorder(session) : session;
}
