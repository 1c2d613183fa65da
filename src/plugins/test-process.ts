import { MockllmError } from '../base/errors.js';
import { printable } from '../base/text.js';
import type { Mock } from '../server/mock.js';
import type { Declaration } from '../suite/roster.js';
import type { Setup } from '../suite/setups.js';
import type { Outcome } from '../suite/test-session.js';
import type { TestInfo, WorkerInfo } from '../suite/worker.js';
import { announce } from '../transport/announce.js';
import { prepareRedirection, redirectTo } from './connections.js';
import { borrowEnvironment } from './environment.js';
import { isUnderRun } from './link.js';
import { localWorker, remoteWorker, type WorkerHandle } from './worker-handle.js';

/** The server as one test sees it. */
export interface TestServer extends Mock {
  /** Send these to a backend that several tests share, and the calls that it then makes count as this test's. */
  readonly headers: Record<string, string>;
}

/** A test that has begun. */
export interface TestMock {
  mock: TestServer;
  /** Ends it. If the test passed, what it recorded replaces its cassette. Throws if the test must fail. */
  finish(passed: boolean): Promise<void>;
}

/** Shows a note with the test that it is about. */
export type Print = (note: string) => void;

/** Prints an outcome's notes, and throws its failures. */
function deliver({ failures, notes }: Outcome, print: Print = console.warn): void {
  for (const note of notes) print(`mockllm: ${printable(note)}`);
  if (failures.length > 0) throw new MockllmError(printable(failures.join('\n\n')));
}

/** Keeps this process's variables and connections pointed at its port, and tells the server of each test. */
export class TestProcess {
  readonly #worker: WorkerHandle;
  readonly #envs: NodeJS.ProcessEnv[];
  #withdraw?: () => void;

  private constructor(worker: WorkerHandle, envs: NodeJS.ProcessEnv[]) {
    this.#worker = worker;
    this.#envs = envs;
  }

  /** Starts a worker, at the run if there is one. `copy` is the tests' own `process.env`, where they have one. */
  static async start(info: Omit<WorkerInfo, 'cwd' | 'env' | 'pid'>, copy?: NodeJS.ProcessEnv): Promise<TestProcess> {
    prepareRedirection();
    const start = isUnderRun() ? remoteWorker : localWorker;
    const worker = await start({ ...info, cwd: process.cwd() }, copy ?? process.env);
    return new TestProcess(worker, copy ? [copy, process.env] : [process.env]);
  }

  /** Points the process at the port, until the function returned is called. */
  point({ variables, redirection }: Setup = this.#worker.setup): () => void {
    this.#withdraw ??= announce(process.pid, this.#worker.setup.url);
    const undo = [...this.#envs.map((env) => borrowEnvironment(variables, env)), redirectTo(redirection)];
    return () => {
      for (const one of undo) one();
    };
  }

  /** Begins a test. One that is concurrent shares the variables with others, so it leaves them as they are. */
  async begin(test: Omit<TestInfo, 'env'>, print?: Print): Promise<TestMock & { name: string }> {
    const begun = await this.#worker.begin(test);
    const { name, mock, headers } = begun;
    const undo = test.concurrent ? undefined : this.point(begun);
    let ending: Promise<void> | undefined;
    const end = async (passed: boolean): Promise<void> =>
      deliver(await this.#worker.end(name, passed).finally(undo), print);
    return {
      name,
      mock: Object.assign(mock, { headers }),
      finish: (passed) => {
        ending ??= end(passed);
        return ending;
      },
    };
  }

  declare(declaration: Declaration): Promise<void> {
    return this.#worker.declare(declaration);
  }

  /** Throws if a call outside any test has failed since this was last asked. */
  async settle(print?: Print): Promise<void> {
    this.#withdraw?.();
    this.#withdraw = undefined;
    deliver(await this.#worker.settle(), print);
  }

  /** The same, and closes the port. */
  async close(print?: Print): Promise<void> {
    this.#withdraw?.();
    deliver(await this.#worker.close(), print);
  }
}

let shared: Promise<TestProcess> | undefined;

/** The worker of a process that has just one. Vitest may load its plugin again, and clients still have the first URL. */
export function sharedProcess(info: Parameters<typeof TestProcess.start>[0]): Promise<TestProcess> {
  shared ??= TestProcess.start(info).catch((error) => {
    shared = undefined;
    throw error;
  });
  return shared;
}
