import { existsSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { MockllmError } from '../base/errors.js';
import { printable, shellQuote } from '../base/text.js';
import { CONFIG_FILE } from '../cassette/load.js';
import { verdictOf } from '../journal/verdict.js';
import { type CommandFor, safeUpstreams } from '../match/commands.js';
import { dummyCredentials } from '../protocols/environment.js';
import { type Config, loadConfig, modeOf, serverOptions } from '../server/config.js';
import { baseUrlsAndKeys, interceptedHosts } from '../server/environment.js';
import type { Mock } from '../server/mock.js';
import { type MockOptions, toSettings } from '../server/options.js';
import { startSession } from '../server/start.js';
import { cassettePath, type TestPlace } from './cassette-path.js';
import { redirectTo, refuseStrayCalls, sharedAuthority } from './connections.js';
import { borrowEnvironment, ownEnvironment } from './environment.js';

export type { TestPlace };

/** The options of a test's server. They are laid over `mockllm.yaml`. With `record: false` it never records. */
export type TestOptions = Omit<MockOptions, 'cassettes' | 'watch'>;

/** A server for one test. */
export interface TestMock {
  mock: Mock;
  /** Closes it. If the test passed, what it recorded replaces its cassette. Throws if the run failed. */
  finish(passed: boolean): Promise<void>;
}

/** The config nearest above a folder, or else the working folder's. */
function configFor(folder: string): Config {
  const [file, parent] = [join(folder, CONFIG_FILE), dirname(folder)];
  return existsSync(file) ? loadConfig(file) : parent === folder ? loadConfig() : configFor(parent);
}

/** Unless recording is asked for, refuses calls outside any test, and replaces the keys until the function returned is called. */
export function withholdKeys(): () => void {
  const config = configFor(process.cwd());
  if (modeOf({}, config).record) return borrowEnvironment({});
  refuseStrayCalls(interceptedHosts({ settings: toSettings(serverOptions(config)), env: process.env }));
  return borrowEnvironment(dummyCredentials(process.env));
}

/** Gives the command that runs a test again in another mode. */
function rerun(command: string | undefined, hasUpstream: boolean, env: NodeJS.ProcessEnv): CommandFor {
  return (mode, recorded) => {
    const upstreams = mode === 'missing' && !hasUpstream ? safeUpstreams(recorded, env).join() : '';
    const words = [`MOCKLLM_MODE=${mode}`, upstreams && `MOCKLLM_UPSTREAM=${shellQuote(upstreams)}`];
    return [...words, command ?? '<your test command>'].filter(Boolean).join(' ');
  };
}

/**
 * Starts a server with a test's own cassette, and points `process.env` and the process's connections at it until
 * `finish`. Tests that are `concurrent` share those, so for them only the keys are replaced. A miss suggests `command`.
 */
export async function startTestMock(
  place: TestPlace & { concurrent?: boolean; hasBrowser?: boolean; command?: string },
  options: TestOptions = {},
): Promise<TestMock> {
  const { port: _, ...config } = configFor(dirname(resolve(place.file)));
  const merged = { ...config, ...options, redact: [config.redact ?? [], options.redact ?? []].flat() };
  const mode = { ...modeOf({}, merged), ...(options.record === false && { record: false, missing: false }) };
  const path = cassettePath(place);
  // Messages are easier to read with a short path, but writing must not follow a test that changes folder.
  const cassettes = mode.record || mode.accept || mode.learn ? resolve(path) : relative('', path);
  const env = ownEnvironment();
  const { mock, session, interception } = await startSession(
    serverOptions({ ...merged, ...mode, cassettes, watch: false }),
    {
      staged: true,
      optionalCassettes: true,
      tunnels: !place.concurrent,
      createAuthority: sharedAuthority,
      env,
      commandFor: rerun(place.command, Boolean(mode.upstream?.length), env),
    },
  );
  if (!mode.record && !modeOf({}, config).record) refuseStrayCalls(session.interceptor.hosts());
  const own = place.concurrent ? undefined : interception;
  const keys = mode.record ? {} : dummyCredentials(env, session.store.set.sources());
  // A browser outlives the test that starts it, and would keep that test's server as its proxy.
  const restore = borrowEnvironment(
    own ? { ...baseUrlsAndKeys(session, mock.url), ...own.trust, ...(!place.hasBrowser && own.proxy) } : keys,
  );
  const endRedirection = own && redirectTo(own.redirection);
  return {
    mock,
    async finish(passed) {
      restore();
      endRedirection?.();
      const summary = await mock.close({ passed, prune: mode.record && 'recordings' });
      const uncompared = mode.accept || mode.record ? [] : session.store.format1Notes;
      for (const note of session.recorder?.updater.heldBackNotes ?? []) process.emitWarning(note, 'MockllmWarning');
      for (const note of uncompared)
        process.emitWarning(`${cassettes}: ${note.replace('--accept', 'MOCKLLM_MODE=accept')}`, 'MockllmWarning');
      const { failures } = verdictOf(summary, { strict: merged.strict, passed });
      if (failures.length > 0) throw new MockllmError(printable(failures.join('\n\n')));
    },
  };
}
