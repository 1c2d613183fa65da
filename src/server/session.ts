import { Answers } from '../answer/answers.js';
import { Gates } from '../answer/gates.js';
import { Preparer } from '../answer/preparer.js';
import { MockllmError } from '../base/errors.js';
import { Journal } from '../journal/journal.js';
import { Waits } from '../journal/waits.js';
import { CassetteStore } from '../match/cassette-store.js';
import type { CommandFor } from '../match/miss.js';
import type { Recorder } from '../record/recorder.js';
import type { Settler } from '../record/settler.js';
import { matchRules } from '../request/rules.js';
import type { Passthrough } from '../transport/passthrough.js';
import { Player } from '../transport/player.js';
import type { Settings } from './options.js';

/** How `run` and the plugins use a server for one test or command. */
export interface Harness {
  /** Hold recordings back until `close` is told that the run passed. */
  staged?: boolean;
  /** Serve even if a cassette path does not exist, as a test's own cassette may not yet. */
  optionalCassettes?: boolean;
  /** The commands that a miss suggests. */
  commandFor?: CommandFor;
}

/** The parts of one server, in the order in which a request meets them. Each owns its own state. */
export interface Session {
  settings: Settings & Harness;
  journal: Journal;
  store: CassetteStore;
  answers: Answers;
  preparer: Preparer;
  gates: Gates;
  player: Player;
  waits: Waits;
  recorder?: Recorder;
  settler?: Settler;
  passthrough?: Passthrough;
}

/** Loads what recording needs. Replay never does, so it has no way to open a connection. */
async function withRecorder(session: Session): Promise<Session> {
  const { settings, store, journal, player } = session;
  if (!settings.upstream?.length)
    throw new MockllmError('recording needs an upstream: pass --upstream with a provider, such as openai, or a URL');
  const [{ Recorder }, { parseUpstreams }] = await Promise.all([
    import('../record/recorder.js'),
    import('../transport/upstreams.js'),
  ]);
  const upstreams = parseUpstreams(settings.upstream);
  const recorder = new Recorder({ ...settings, ...player.pacing, store, journal, upstreams });
  if (!settings.passthrough?.length) return { ...session, recorder };
  return {
    ...session,
    recorder,
    passthrough: new (await import('../transport/passthrough.js')).Passthrough(upstreams),
  };
}

/** Loads the cassettes, and makes the parts of a server. */
export async function openSession(settings: Settings & Harness): Promise<Session> {
  if ([settings.record || settings.missing, settings.accept, settings.learn].filter(Boolean).length > 1)
    throw new MockllmError('give only one of --accept, --learn, and --record or --missing');
  const store = new CassetteStore(settings, matchRules(settings), settings.optionalCassettes);
  const journal = new Journal(store.rules.secrets, settings.conformance !== false);
  const waits = new Waits(journal);
  const session: Session = {
    settings,
    journal,
    store,
    answers: new Answers(store, settings),
    preparer: new Preparer(store),
    gates: new Gates(waits.withTimeout),
    player: new Player(settings),
    waits,
  };
  if (store.settling) return { ...session, settler: new (await import('../record/settler.js')).Settler(store) };
  return settings.record ? withRecorder(session) : session;
}
