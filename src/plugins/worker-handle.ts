import { lazy } from '../base/lazy.js';
import type { Mock } from '../server/mock.js';
import type { Declaration } from '../suite/roster.js';
import type { Setup } from '../suite/setups.js';
import type { Outcome } from '../suite/test-session.js';
import type { Begun, TestInfo, WorkerInfo } from '../suite/worker.js';
import { refuseStrayCalls } from './connections.js';
import { ownEnvironment } from './environment.js';
import { openLink } from './link.js';
import { remoteMock } from './remote-mock.js';

/** A `TestWorker` as its plugin sees it, wherever it is. */
export interface WorkerHandle {
  setup: Setup & { url: string };
  begin(test: TestInfo): Promise<Begun & { mock: Mock }>;
  end(name: string, passed: boolean): Promise<Outcome>;
  declare(declaration: Declaration): Promise<void>;
  settle(): Promise<Outcome>;
  close(): Promise<Outcome>;
}

/** A process under `run` needs none of the server's code. */
const ownSuite = lazy(async () => new (await import('../suite/suite.js')).Suite());

/** A worker in this process. `env` is the environment that its tests see. */
export async function localWorker(info: WorkerInfo, env: NodeJS.ProcessEnv): Promise<WorkerHandle> {
  const worker = new (await import('../suite/worker.js')).TestWorker(await ownSuite(), {
    ...info,
    env: ownEnvironment(env),
  });
  return {
    setup: await worker.start(),
    async begin(test) {
      const begun = await worker.begin({ ...test, env: ownEnvironment(env) });
      const { service, place } = worker.sessionOf(begun.name);
      const isReplay = !service.session.settings.record && test.options?.record !== false;
      if (isReplay && place.interception) refuseStrayCalls(place.interception.redirection.hosts);
      return { ...begun, mock: service.mock };
    },
    end: (name, passed) => worker.end(name, passed),
    // Only a run prunes or reports.
    declare: () => Promise.resolve(),
    settle: () => worker.settle(),
    close: () => worker.close(),
  };
}

/** A worker in the process of the run, which has the user's environment. */
export async function remoteWorker(info: WorkerInfo): Promise<WorkerHandle> {
  const link = await openLink();
  return {
    setup: await link.call('start', info),
    async begin(test) {
      const begun = await link.call<Begun>('begin', test);
      return { ...begun, mock: remoteMock(link, begun) };
    },
    end: (name, passed) => link.call('end', name, passed),
    declare: (declaration) => link.call('declare', declaration),
    settle: () => link.call('settle'),
    close: () => link.call<Outcome>('close').finally(link.close),
  };
}
