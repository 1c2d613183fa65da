import { lazy } from '../base/lazy.js';
import type { Mock } from '../server/mock.js';
import type { Declaration } from '../suite/roster.js';
import type { Outcome } from '../suite/test-session.js';
import type { Begun, Setup, TestInfo, WorkerInfo } from '../suite/worker.js';
import { refuseStrayCalls } from './connections.js';
import { openLink } from './link.js';
import { remoteMock } from './remote-mock.js';

/** A `TestWorker` as its plugin sees it, wherever it is. */
export interface Backend {
  setup: Setup & { url: string };
  begin(test: TestInfo): Promise<Begun & { mock: Mock }>;
  end(name: string, passed: boolean): Promise<Outcome>;
  declare(declaration: Declaration): Promise<void>;
  settle(): Promise<Outcome>;
  close(): Promise<Outcome>;
}

/** A process under `run` needs none of the server's code. */
const ownSuite = lazy(async () => new (await import('../suite/suite.js')).Suite());

/** A worker in this process. */
export async function localBackend(info: WorkerInfo): Promise<Backend> {
  const worker = new (await import('../suite/worker.js')).TestWorker(await ownSuite(), info);
  return {
    setup: await worker.start(),
    async begin(test) {
      const begun = await worker.begin(test);
      const { settings, interceptor } = worker.sessionOf(begun.name);
      if (!settings.record && test.options?.record !== false) refuseStrayCalls(interceptor.hosts());
      return { ...begun, mock: worker.mockOf(begun.name) };
    },
    end: (name, passed) => worker.end(name, passed),
    // Only a run prunes or reports.
    declare: () => Promise.resolve(),
    settle: () => worker.settle(),
    close: () => worker.close(),
  };
}

/** A worker in the process of the run. That has the user's environment, of which this one is a changed copy. */
export async function remoteBackend(info: WorkerInfo): Promise<Backend> {
  const link = await openLink();
  return {
    setup: await link.call('start', { ...info, env: undefined }),
    async begin(test) {
      const begun = await link.call<Begun>('begin', { ...test, env: undefined });
      return { ...begun, mock: remoteMock(link, begun) };
    },
    end: (name, passed) => link.call('end', name, passed),
    declare: (declaration) => link.call('declare', declaration),
    settle: () => link.call('settle'),
    close: () => link.call<Outcome>('close').finally(link.close),
  };
}
