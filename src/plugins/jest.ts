import type { JestEnvironment } from '@jest/environment';
import type { Circus } from '@jest/types';
import { TestEnvironment } from 'jest-environment-node';
import { numbering, type TestPlace } from '../suite/cassette-path.js';
import type { TestOptions } from '../suite/settings.js';
import { hideBaseUrlFromAzure } from '../transport/hide-base-url.js';
import { testContext } from './connections.js';
import { commandToRun } from './fixtures.js';
import { type TestMock, TestProcess, type TestServer } from './test-process.js';

declare global {
  /** The server as the running test sees it. */
  var mockllm: TestServer;
}

type Environment = new (...args: ConstructorParameters<typeof TestEnvironment>) => JestEnvironment;

const titlesOf = ({ name, parent }: Circus.TestEntry | Circus.DescribeBlock): string[] =>
  parent ? [...titlesOf(parent), name] : [];

const testsIn = ({ children }: Circus.DescribeBlock): Circus.TestEntry[] =>
  children.flatMap((child) => (child.type === 'test' ? child : testsIn(child)));

/** Adds a cassette for each test to a Jest environment, such as jsdom's. The running test's server is the global `mockllm`. */
export function withMockllm(Base: Environment): Environment {
  return class extends Base {
    readonly #file: { file: string; project?: string };
    readonly #options?: TestOptions;
    readonly #places = new Map<Circus.TestEntry, TestPlace>();
    readonly #running = new Map<Circus.TestEntry, TestMock & { name: string }>();
    #worker?: TestProcess;
    #undo?: () => void;

    constructor(...args: ConstructorParameters<Environment>) {
      super(...args);
      const [{ projectConfig }, { testPath }] = args;
      this.#file = { file: testPath, project: projectConfig.displayName?.name };
      this.#options = projectConfig.testEnvironmentOptions.mockllm as TestOptions | undefined;
    }

    override async setup(): Promise<void> {
      await super.setup();
      hideBaseUrlFromAzure(this.global);
      // The tests have a copy of `process.env`, and the processes that they start get the original.
      this.#worker = await TestProcess.start({ ...this.#file, command: this.#command }, this.global.process.env);
      this.#undo = this.#worker.point();
      const current = (): TestMock | undefined =>
        [...this.#running.values()].find(({ name }) => name === (testContext.name ?? name));
      Object.defineProperty(this.global, 'mockllm', { get: () => current()?.mock, configurable: true });
    }

    get #command(): string {
      return commandToRun('npx jest', this.#file.file);
    }

    readonly #print = (note: string): void => this.global.console.warn(note);

    // Jest's type has this as a property, which would hide the method of an environment that has one.
    override handleTestEvent = (async (event: Circus.Event, state: Circus.State): Promise<void> => {
      await Base.prototype.handleTestEvent?.call(this, event, state);
      if (event.name === 'run_start') await this.#declare(state);
      if (event.name === 'test_started') await this.#begin(event.test).catch((error) => event.test.errors.push(error));
      if (event.name === 'test_done') await this.#end(event.test).catch((error) => event.test.errors.push(error));
      if (event.name === 'run_finish')
        await this.#worker?.settle(this.#print).catch((error) => state.unhandledErrors.push(error));
    }) as Circus.EventHandler;

    async #declare({ rootDescribeBlock, hasFocusedTests, testNamePattern }: Circus.State): Promise<void> {
      const tests = testsIn(rootDescribeBlock);
      const places = tests.map(titlesOf).map(numbering(this.#file));
      for (const [at, test] of tests.entries()) this.#places.set(test, places[at] as TestPlace);
      const filter = hasFocusedTests
        ? `${this.#file.file} has .only`
        : testNamePattern && 'Jest had a pattern of test names';
      await this.#worker?.declare({ tests: places, filter: filter || undefined });
    }

    async #begin(test: Circus.TestEntry): Promise<void> {
      const { concurrent, fn } = test;
      const info = {
        ...(this.#places.get(test) as TestPlace),
        concurrent,
        options: this.#options,
        command: this.#command,
      };
      const begun = await (this.#worker as TestProcess).begin(info, this.#print);
      this.#running.set(test, begun);
      if (!concurrent || test.invocations > 1) return;
      const running = this.#running;
      test.fn = function (this: unknown, ...args: unknown[]) {
        return testContext.run(running.get(test)?.name, () => Reflect.apply(fn, this, args));
      };
    }

    async #end(test: Circus.TestEntry): Promise<void> {
      const begun = this.#running.get(test);
      this.#running.delete(test);
      await begun?.finish(test.errors.length === 0 && !test.failing);
    }

    override async teardown(): Promise<void> {
      this.#undo?.();
      await this.#worker?.close(this.#print).finally(() => super.teardown());
    }
  };
}

/** Jest's Node environment, with a cassette for each test. */
export default withMockllm(TestEnvironment as Environment);
