import type { IncomingMessage } from 'node:http';
import { lazy } from '../base/lazy.js';
import { shellQuote } from '../base/text.js';
import { type CommandFor, safeUpstreams } from '../match/commands.js';
import type { Settings } from '../server/options.js';
import { openSession } from '../server/session.js';
import { type Authority, createAuthority } from '../transport/decrypter.js';
import { gatewaysInEnvFiles } from '../transport/env-files.js';
import type { Handlers } from '../transport/listener.js';
import { nameIn, TEST_PREFIX } from '../transport/naming.js';
import { Roster } from './roster.js';
import { type Opening, type Run, settingsFor } from './settings.js';
import { SharedCalls } from './shared-calls.js';
import { type Outcome, TestSession } from './test-session.js';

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
  readonly sharedCalls = new SharedCalls(() => this.run?.server.session.journal);
  readonly fileGateways = lazy(gatewaysInEnvFiles);
  run?: Run;
  /** Whether a POST without a name has come to the run's own port while a test ran. */
  hadUnnamedCalls = false;
  #running = 0;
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
  handlers(current: () => Handlers, isRunsOwn = false): Handlers {
    const select = async ({ headers }: IncomingMessage): Promise<Handlers> =>
      (this.#named.get(nameIn(headers) ?? '') ?? current)();
    return {
      request: (request, response) => {
        const name = nameIn(request.headers);
        if (isRunsOwn && this.#running > 0 && !name && request.method === 'POST') this.hadUnnamedCalls = true;
        if (!name?.startsWith(TEST_PREFIX)) return current().request(request, response);
        select(request).then(
          (handlers) => handlers.request(request, response),
          () => response.destroy(),
        );
      },
      upgrade: async (request, socket, head) => (await select(request)).upgrade(request, socket, head),
      interceptor: () => current().interceptor(),
    };
  }

  /** Opens a session. `changes` are laid over its settings. */
  async open(opening: Opening, changes?: (settings: Settings) => Settings): Promise<TestSession> {
    const own = this.run?.server.session;
    const { command, staged, otherSources, env = own?.env ?? process.env } = opening;
    const settings = settingsFor(opening, this.run);
    const session = await openSession({
      ...settings,
      ...changes?.(settings),
      staged,
      env,
      optionalCassettes: true,
      tunnels: true,
      fileGateways: this.fileGateways(),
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
    this.#running++;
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
    this.#running--;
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
    return lazy(() => {
      const opened = open();
      this.#late.push(opened);
      return opened;
    });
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
