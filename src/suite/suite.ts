import type { IncomingMessage } from 'node:http';
import { relative } from 'node:path';
import { lazy } from '../base/lazy.js';
import { shellQuote } from '../base/text.js';
import { type CommandFor, safeUpstreams } from '../match/commands.js';
import type { Source } from '../protocols/environment.js';
import { type Config, configAbove, layered, type Mode, modeOf, serverOptions } from '../server/config.js';
import { type MockOptions, type Settings, toSettings } from '../server/options.js';
import type { Place, Service } from '../server/service.js';
import { type Harness, openSession } from '../server/session.js';
import { type Authority, createAuthority } from '../transport/decrypter.js';
import type { Handlers } from '../transport/listener.js';
import { nameIn, TEST_PREFIX } from '../transport/naming.js';
import { Roster } from './roster.js';
import { type Outcome, TestSession } from './test-session.js';

/** The options of a test. They are laid over `mockllm.yaml`. With `record: false` it never records. */
export type TestOptions = Omit<MockOptions, 'cassettes' | 'watch'>;

/** The `mockllm run` that a suite is under. */
export interface Run {
  server: Service & Place;
  config: Config;
  /** What the command line asks for, which comes before any config. */
  flags: Config;
  mode: Mode;
}

/** What a session is opened with. */
export interface Opening {
  /** The absolute path of its cassette. Without one it has the shared folder. */
  cassette?: string;
  /** Where the search for its config begins. */
  folder: string;
  /** The working folder of the process that runs the test. */
  cwd: string;
  /** The user's environment, where there is no run to have kept it. */
  env?: NodeJS.ProcessEnv;
  options?: TestOptions;
  /** How the user runs the test, for a miss to suggest. */
  command?: string;
  staged?: boolean;
  otherSources?: Source[];
}

/** Gives the command that runs a test again in another mode. */
function rerun(command: string | undefined, hasUpstream: boolean, env: NodeJS.ProcessEnv): CommandFor {
  return (mode, recorded) => {
    const upstreams = mode === 'missing' && !hasUpstream ? safeUpstreams(recorded, env).join() : '';
    const words = [`MOCKLLM_MODE=${mode}`, upstreams && `MOCKLLM_UPSTREAM=${shellQuote(upstreams)}`];
    return [...words, command ?? '<your test command>'].filter(Boolean).join(' ');
  };
}

/** Sessions that agree in this can have one secret policy. */
const secrecyOf = ({ redact = [], upstream, token }: Settings): string =>
  JSON.stringify([redact.map(String), upstream, token]);

/** Gives each test a session, and finds the one that a request names. It is in `run`'s process, or else in a test's. */
export class Suite {
  readonly roster = new Roster();
  run?: Run;
  readonly #authorities = new Map<string, Promise<Authority>>();
  /** What answers the requests that name each test. */
  readonly #named = new Map<string, () => Handlers | Promise<Handlers>>();
  /** The sessions of calls that came after their test had ended. */
  readonly #late: Promise<TestSession>[] = [];

  /** The authority for some names. Making one takes longer than a short test, so those with the same hosts share it. */
  readonly authority = (names: string[]): Promise<Authority> => {
    const key = names.toSorted().join();
    const authority = this.#authorities.get(key) ?? createAuthority(names);
    this.#authorities.set(key, authority);
    return authority;
  };

  /** What answers on a port: the test that a request names, and otherwise `current`. */
  handlers(current: () => Handlers): Handlers {
    const select = async ({ headers }: IncomingMessage): Promise<Handlers> =>
      (this.#named.get(nameIn(headers) ?? '') ?? current)();
    return {
      request: (request, response) => {
        if (!nameIn(request.headers)?.startsWith(TEST_PREFIX)) return current().request(request, response);
        select(request).then(
          (handlers) => handlers.request(request, response),
          () => response.destroy(),
        );
      },
      upgrade: async (request, socket, head) => (await select(request)).upgrade(request, socket, head),
      interceptor: () => current().interceptor(),
    };
  }

  /** The settings of a session: the run's config, the nearest one, the run's flags, and then the test's own options. */
  #settingsFor({ cassette, folder, cwd, env, options = {} }: Opening): Settings & Harness {
    const { run } = this;
    const own = run?.server.session.settings;
    const { port: _, log, ...config } = layered(run?.config ?? {}, configAbove(folder), run?.flags ?? {});
    const merged = {
      ...config,
      // A run's log has its tests' exchanges already.
      ...(own ? { token: own.token } : { log }),
      ...options,
      redact: [config.redact ?? [], options.redact ?? []].flat(),
    };
    const asked = { ...run?.mode, upstream: options.upstream && run ? options.upstream : run?.flags.upstream };
    const mode = { ...modeOf(asked, merged, env), ...(options.record === false && { record: false, missing: false }) };
    const shared = [run?.server.session.store.paths ?? config.cassettes ?? 'cassettes'].flat();
    // Messages are easier to read with a short path, but writing must not follow a test that changes folder.
    const isWritten = !run && (mode.record || mode.accept || mode.learn);
    const cassettes = cassette === undefined ? shared : isWritten ? cassette : relative('', cassette);
    const settings = toSettings(serverOptions({ ...merged, ...mode, cassettes, watch: false }));
    return { ...settings, var: { project: cwd, ...settings.var }, sharedCassettes: cassette ? shared : undefined };
  }

  /** Opens a session. `changes` are laid over its settings. */
  async open(opening: Opening, changes?: (settings: Settings) => Settings): Promise<TestSession> {
    const own = this.run?.server.session;
    const { command, staged, otherSources, env = own?.env ?? process.env } = opening;
    const settings = this.#settingsFor(opening);
    const session = await openSession({
      ...settings,
      ...changes?.(settings),
      staged,
      env,
      optionalCassettes: true,
      tunnels: true,
      createAuthority: this.authority,
      otherSources: [...(own?.settings.otherSources ?? []), ...(otherSources ?? [])],
      commandFor: own?.settings.commandFor ?? rerun(command, Boolean(settings.upstream?.length), env),
      outerJournal: own && secrecyOf(own.settings) === secrecyOf(settings) ? own.journal : undefined,
    });
    return new TestSession(session);
  }

  /** Gives a test the name by which requests on any port select it. */
  name(test: TestSession): string {
    const name = `${TEST_PREFIX}${this.#named.size + 1}`;
    this.#named.set(name, () => test);
    return name;
  }

  /** Closes a session, and notes how it went. */
  async end(test: TestSession, passed: boolean, partial = false): Promise<Outcome> {
    const { failures, notes, summary, sound } = await test.end(passed, partial);
    const { store, journal } = test.service.session;
    const shared = this.run?.server.session.store;
    if (!shared) return { failures, notes };
    this.roster.note(store.paths.join(), summary, sound ? store.unused() : undefined);
    this.roster.noteSaved(journal.traces(), sound || partial);
    // A request that named a shared cassette was answered from a copy of it.
    for (const { cassette, id } of store.used)
      for (const { entries } of store.set.cassettes.includes(cassette) ? [] : shared.set.named(cassette.name))
        for (const entry of entries) if (entry.id === id) shared.used.add(entry);
    return { failures, notes };
  }

  /**
   * Closes a test's session. A backend may still make calls in its name, such as one for a title. Its cassette answers
   * those too, and where the test has just been recorded, they are added to it.
   */
  endTest(name: string, test: TestSession, opening: Opening, passed: boolean): Promise<Outcome> {
    const outcome = this.end(test, passed);
    // A test whose only calls are late would fail on replay for its silence, so those are not kept.
    this.#named.set(name, this.#lateSession(opening, outcome, passed && test.isUsed));
    return outcome;
  }

  #lateSession(opening: Opening, outcome: Promise<Outcome>, passed: boolean): () => Promise<TestSession> {
    const open = async (): Promise<TestSession> => {
      const isKept = (await outcome).failures.length === 0 && passed;
      return this.open({ ...opening, staged: false }, ({ record = false }) => ({
        record: record && isKept,
        missing: record && isKept,
        log: undefined,
      }));
    };
    return lazy(() => this.#late[this.#late.push(open()) - 1] as Promise<TestSession>);
  }

  /**
   * Closes the sessions of late calls. Whether such a call is made before a run ends is a matter of timing, so one that
   * misses fails the run only where its test passed and left a recording unused.
   */
  async close(): Promise<Outcome> {
    const outcome: Outcome = { failures: [], notes: [] };
    for (const opened of await Promise.allSettled(this.#late.splice(0))) {
      if (opened.status === 'rejected') continue;
      const { store, journal } = opened.value.service.session;
      this.roster.noteSaved(journal.traces(), true);
      const { failures, summary } = await opened.value.end(true, true);
      const expected = this.roster.noteLate(store.paths.join(), summary, store.unused());
      outcome[expected ? 'failures' : 'notes'].push(...failures.map((line) => `after its test had ended: ${line}`));
    }
    return outcome;
  }
}
