import { test as base, type RunnerTask, type TestAPI } from 'vitest';
import { commandToRun, type MockFixtures, restoreKeys } from './fixtures.js';
import { startTestMock } from './test-mock.js';

export { describe, expect } from 'vitest';
export type { MockFixtures };

const titlesOf = (task: RunnerTask): string[] => [...(task.suite ? titlesOf(task.suite) : []), task.name];

const testsIn = (task: RunnerTask): RunnerTask[] => (task.type === 'suite' ? task.tasks.flatMap(testsIn) : [task]);

/** Which of the tests with the same titles a test is. Filtered tests are still in the tree, so they count. */
function nthOf(test: RunnerTask): number {
  // Some file systems ignore case.
  const keyOf = (task: RunnerTask): string => JSON.stringify(titlesOf(task)).toLowerCase();
  const alike = testsIn(test.file).filter(({ name }) => name.toLowerCase() === test.name.toLowerCase());
  return alike.filter((other) => keyOf(other) === keyOf(test)).indexOf(test) + 1;
}

const isConcurrent = (task?: RunnerTask): boolean =>
  task !== undefined && (task.concurrent || isConcurrent(task.suite));

/** Vitest's `test`, with a server and a cassette for each test. */
export const test: TestAPI<MockFixtures> = base.extend<MockFixtures>({
  mockOptions: {},
  mock: [
    async ({ task, mockOptions, onTestFinished }, use) => {
      restoreKeys();
      const { filepath: file, projectName: project } = task.file;
      const place = { file, project, titles: titlesOf(task), nth: nthOf(task), concurrent: isConcurrent(task) };
      const command = commandToRun('vitest run', file);
      const { mock, finish } = await startTestMock({ ...place, command }, mockOptions);
      // Only now, after hooks and other fixtures have ended, is it known whether the test passed.
      onTestFinished(() => finish(task.result?.state === 'pass' && !task.fails));
      await use(mock);
    },
    { auto: true },
  ],
});

/** The same as `test`. */
export const it: TestAPI<MockFixtures> = test;
