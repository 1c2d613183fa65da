import { dirname, resolve } from 'node:path';
import { clearTimeout, setTimeout } from 'node:timers';
import { MockllmError } from '../base/errors.js';
import { type Config, configAbove } from '../server/config.js';
import type { Mock } from '../server/mock.js';
import { type Place, type Service, urlOf } from '../server/service.js';
import type { Session } from '../server/session.js';
import { tokenFor } from '../server/start.js';
import { announce } from '../transport/announce.js';
import { type Handlers, type Listener, listen } from '../transport/listener.js';
import { namingHeaders } from '../transport/naming.js';
import { cassettePath, outsidePath, type TestFile, type TestPlace } from './cassette-path.js';
import { sourcesBeside } from './discovery.js';
import type { Opening, Run } from './settings.js';
import { type Setup, Setups } from './setups.js';
import type { Suite } from './suite.js';
import type { Outcome, TestSession } from './test-session.js';

/** A process that runs tests. */
export interface WorkerInfo extends Partial<TestFile>, Pick<Opening, 'cwd' | 'env' | 'command'> {
  /** Its id, for a plugin that cannot announce its port by itself. */
  pid?: number;
  /** A browser outlives the test that starts it, so it is given no proxy. */
  hasBrowser?: boolean;
}

/** A test that is about to run. */
export interface TestInfo extends TestPlace, Pick<Opening, 'env' | 'command' | 'options'> {
  /** Whether others run in its process at the same time. It then gets a port of its own. */
  concurrent?: boolean;
}

/** A test that has begun. It is known by its `name`. */
export interface Begun extends Setup, Pick<Mock, 'url' | 'port' | 'token' | 'inspectorUrl'> {
  name: string;
  headers: Record<string, string>;
}

/** After its last test, a process whose timers were mocked may be kept alive by its idle connections. They end then. */
const IDLE_MS = 1000;

const NOTHING: Outcome = { failures: [], notes: [] };

/**
 * The port of one process that runs tests. Clients are made at import time and cached, so it outlives each test, and
 * the test that is running selects the session behind it.
 *
 * Calls outside any test go to a cassette beside those of the worker's `file`. A worker that runs several files has
 * none, since any of them may be the first to import the app, and its calls go to the shared folder.
 */
export class TestWorker {
  readonly #suite: Suite;
  readonly #info: WorkerInfo;
  readonly #opening: Opening;
  readonly #tests = new Map<string, { session: TestSession; opening: Opening; concurrent?: boolean }>();
  readonly #setups: Setups;
  /** By folder. */
  readonly #configs = new Map<string, Config>();
  #listener?: Listener;
  #place: Place = { url: '', port: 0 };
  #outside?: TestSession;
  #token?: string;
  #withdraw?: () => void;
  #idle?: NodeJS.Timeout;
  /** Above zero while the runner works for several tests within one of them, as for a shared fixture. */
  #depthOutside = 0;

  constructor(suite: Suite, info: WorkerInfo) {
    const { cwd, env, command } = info;
    const file = info.file && resolve(cwd, info.file);
    const cassette = file && outsidePath({ ...info, file });
    const otherSources = cassette ? sourcesBeside(cassette) : [];
    this.#suite = suite;
    this.#info = info;
    this.#setups = new Setups(suite.run?.server.url, !info.hasBrowser);
    this.#opening = { cassette, config: this.#configIn(file ? dirname(file) : cwd), cwd, env, command, otherSources };
  }

  #configIn(folder: string): Config {
    const config = this.#configs.get(folder) ?? configAbove(folder);
    this.#configs.set(folder, config);
    return config;
  }

  /** Opens the port. */
  async start(): Promise<Setup & { url: string }> {
    await this.#openOutside();
    const { session } = this.#outsideService;
    const { host = '127.0.0.1' } = session.settings;
    this.#listener = await listen(
      host,
      0,
      this.#suite.handlers(() => this.#current()),
    );
    if (!this.#suite.run) this.#listener.unref();
    this.#place = { url: urlOf(host, this.#listener.port), port: this.#listener.port };
    this.#suite.sharedCalls.ports.add(this.#place.port);
    if (this.#info.pid !== undefined) this.#withdraw = announce(this.#info.pid, this.#place.url);
    return { ...(await this.#setUp(this.#outside, this.#place)), url: this.#place.url };
  }

  /** Beyond this machine every session of the port needs the same token, since clients keep it. */
  readonly #withToken = (settings: Session['settings']): Session['settings'] => {
    this.#token ??= tokenFor({ host: settings.host });
    return { token: settings.token ?? this.#token };
  };

  async #openOutside(): Promise<void> {
    const { cassette } = this.#opening;
    if (this.#suite.run && !cassette) return;
    // Each worker makes the same calls, and none may replace the reply on which another's tests have built.
    const outside = await this.#suite.open(this.#opening, (settings) => ({
      ...this.#withToken(settings),
      missing: settings.missing || (settings.record && !cassette),
    }));
    Object.assign(outside, { place: this.#outside?.place ?? this.#place, earlyClients: this.#outside?.earlyClients });
    this.#outside = outside;
  }

  /** A worker without a session of its own for the calls outside tests is under a run. */
  get #outsideService(): Service {
    return this.#outside?.service ?? (this.#suite.run as Run).server;
  }

  #current(): Handlers {
    const running = this.#depthOutside > 0 ? [] : [...this.#tests.values()];
    return running.findLast(({ concurrent }) => !concurrent)?.session ?? this.#outside ?? this.#outsideService;
  }

  /** Puts a session at a place, and gives what leads clients there. Without one, that is for the run's own. */
  async #setUp(test: TestSession | undefined, { url, port }: Place): Promise<Setup> {
    const { setup, interception, earlyClients } = await this.#setups.for(
      (test?.service ?? this.#outsideService).session,
      url,
    );
    if (test) Object.assign(test, { place: { url, port, interception }, earlyClients });
    return setup;
  }

  async begin({ concurrent, options, env, command, ...place }: TestInfo): Promise<Begun> {
    clearTimeout(this.#idle);
    const file = resolve(this.#info.cwd, place.file);
    const cassette = cassettePath({ ...place, file });
    const opening = {
      ...this.#opening,
      cassette,
      config: this.#configIn(dirname(file)),
      staged: true,
      options,
      env,
      command,
    };
    const session = await this.#suite.open(opening, this.#withToken);
    try {
      const setup = await this.#setUp(session, await this.#placeFor(session, concurrent));
      const name = this.#suite.name(session);
      this.#tests.set(name, { session, opening, concurrent });
      const { url, port, token, inspectorUrl } = session.service.mock;
      return { ...setup, name, headers: namingHeaders(name), url, port, token, inspectorUrl };
    } catch (error) {
      await session.end(false);
      throw error;
    }
  }

  /** The worker's port, unless the test runs beside others or its options ask for another address. */
  async #placeFor(test: TestSession, concurrent?: boolean): Promise<Place> {
    const { host = '127.0.0.1', port = 0 } = test.service.session.settings;
    const usual = this.#outsideService.session.settings.host ?? '127.0.0.1';
    if (!concurrent && port === 0 && host === usual) return this.#place;
    test.listener = await listen(
      host,
      port,
      this.#suite.handlers(() => test),
    );
    return { url: urlOf(host, test.listener.port), port: test.listener.port };
  }

  #test(name: string): { session: TestSession; opening: Opening } {
    const test = this.#tests.get(name);
    if (!test) throw new MockllmError('this mock belongs to a test that has ended');
    return test;
  }

  sessionOf(name: string): TestSession {
    return this.#test(name).session;
  }

  /** Why a test that has not ended yet must fail. */
  judge(name: string, passed: boolean): Promise<string[]> {
    return this.#test(name).session.failures(passed);
  }

  end(name: string, passed: boolean): Promise<Outcome> {
    const { session, opening } = this.#test(name);
    this.#tests.delete(name);
    return this.#suite.endTest(name, session, opening, passed);
  }

  /** Has the calls from now on count as outside any test, or ends that. */
  outside(isOutside: boolean): void {
    this.#depthOutside += isOutside ? 1 : -1;
  }

  /** Judges the calls outside any test so far, and leaves nothing on disk, since a runner may kill the process next. */
  async settle(): Promise<Outcome> {
    this.#setups.clear();
    clearTimeout(this.#idle);
    this.#idle = setTimeout(() => this.#outside?.isUsed === false && this.#listener?.disconnect(), IDLE_MS).unref();
    const outside = this.#outside;
    if (!outside?.isUsed) return NOTHING;
    const outcome = await this.#suite.end(outside, true, true);
    await this.#openOutside();
    return outcome;
  }

  /** Closes the port. The tests that are still running have failed. */
  async close(): Promise<Outcome> {
    const listener = this.#listener;
    this.#listener = undefined;
    this.#withdraw?.();
    await Promise.all([...this.#tests.keys()].map((name) => this.end(name, false)));
    const outcome = await this.settle();
    await listener?.close();
    await this.#outside?.end(false);
    return outcome;
  }
}
