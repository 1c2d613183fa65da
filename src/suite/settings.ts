import { relative } from 'node:path';
import type { Source } from '../protocols/environment.js';
import { type Config, layered, type Mode, modeOf, serverOptions } from '../server/config.js';
import { type MockOptions, type Settings, toSettings } from '../server/options.js';
import type { Place, Service } from '../server/service.js';
import type { Harness } from '../server/session.js';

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
  /** The config nearest above its file. */
  config: Config;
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

/** A session's options: the run's config, then the nearest one, the run's flags, and the test's own. */
function optionsFor({ config: nearest, options = {} }: Opening, run?: Run): Config {
  const { port: _, log, ...config } = layered(run?.config ?? {}, nearest, run?.flags ?? {});
  return {
    ...config,
    // A run's log has its tests' exchanges already.
    ...(run ? { token: run.server.mock.token } : { log }),
    ...options,
    redact: [config.redact ?? [], options.redact ?? []].flat(),
  };
}

/** A session's mode: the run's, or else what the variables or the options ask for. A test may decline to record. */
function modeFor({ options = {}, env }: Opening, merged: Config, run?: Run): Mode {
  const asked = run && { ...run.mode, upstream: options.upstream ?? run.flags.upstream };
  return { ...modeOf(asked ?? {}, merged, env), ...(options.record === false && { record: false, missing: false }) };
}

/** The settings of a test's session, or of the one for calls outside any test. */
export function settingsFor(opening: Opening, run?: Run): Settings & Harness {
  const { cassette, cwd } = opening;
  const merged = optionsFor(opening, run);
  const mode = modeFor(opening, merged, run);
  const shared = [run?.server.session.store.paths ?? merged.cassettes ?? 'cassettes'].flat();
  // Messages are easier to read with a short path, but writing must not follow a test that changes folder.
  const mayMove = !run && (mode.record || mode.accept || mode.learn);
  const cassettes = cassette === undefined ? shared : mayMove ? cassette : relative('', cassette);
  const settings = toSettings(serverOptions({ ...merged, ...mode, cassettes, watch: false }));
  return { ...settings, var: { project: cwd, ...settings.var }, sharedCassettes: cassette ? shared : undefined };
}
