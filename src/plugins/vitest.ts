import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import * as vitest from 'vitest';
import { numbering, type TestPlace } from '../suite/cassette-path.js';
import type { TestOptions } from '../suite/settings.js';
import { testContext } from './connections.js';
import { commandToRun, type MockFixtures } from './fixtures.js';
import { sharedProcess } from './test-process.js';

export { describe, expect } from 'vitest';
export type { MockFixtures };

type Task = vitest.RunnerTask;

const { config, filepath } = Reflect.get(globalThis, '__vitest_worker__') as vitest.WorkerGlobalState;

/** Without isolation, one process runs several test files. */
const ownFile = config.isolate === false ? undefined : filepath;
const commandFor = (file: string): string => commandToRun('npx vitest run', file);

const worker = await sharedProcess({
  file: ownFile,
  project: config.name,
  command: ownFile && commandFor(ownFile),
});
worker.point();

const titlesOf = (task: Task): string[] => [...(task.suite ? titlesOf(task.suite) : []), task.name];

const testsIn = (task: Task): Task[] => (task.type === 'suite' ? task.tasks.flatMap(testsIn) : [task]);

const isConcurrent = (task?: Task): boolean => task !== undefined && (task.concurrent || isConcurrent(task.suite));

const places = new WeakMap<Task, TestPlace>();

/** Filtered and skipped tests are still in the tree, so they count. */
function placeOf(test: Task): TestPlace {
  if (!places.has(test)) {
    const next = numbering({ file: test.file.filepath, project: test.file.projectName });
    for (const one of testsIn(test.file)) places.set(one, next(titlesOf(one)));
  }
  return places.get(test) as TestPlace;
}

/** Vitest marks the tests that `.only` leaves out as skipped, so the file's text tells the two apart. */
function filterOf(file: vitest.RunnerTestFile): string | undefined {
  if (config.testNamePattern) return 'Vitest had a pattern of test names';
  const hasSkipped = testsIn(file).some(({ mode }) => mode === 'skip');
  const hasOnly = hasSkipped && /^[^/\n]*(\.only\b|\bonly: *true)/m.test(readFileSync(file.filepath, 'utf8'));
  return hasOnly ? `${file.name} has .only` : undefined;
}

/** The file whose tests have begun. */
let current: vitest.RunnerTestFile | undefined;

async function endFile(): Promise<void> {
  const file = current;
  current = undefined;
  if (file) await worker.declare({ tests: testsIn(file).map(placeOf), filter: filterOf(file) });
  await worker.settle();
}

/** Where a task keeps its running attempt. Vitest loads this module once as a set-up file, and again as an import. */
const ATTEMPT = Symbol.for('mockllm.attempt');

type Attempt = ReturnType<typeof worker.begin>;

/** Begins a test, unless that has been done. The fixture comes before any hook, so its options count. */
function begin(
  task: Task & { [ATTEMPT]?: Attempt },
  onFinished: vitest.TestContext['onTestFinished'],
  options?: TestOptions,
): Attempt {
  if (task[ATTEMPT]) return task[ATTEMPT];
  current = task.file;
  const place = placeOf(task);
  const attempt = worker.begin({ ...place, concurrent: isConcurrent(task), options, command: commandFor(place.file) });
  task[ATTEMPT] = attempt;
  // Only now, after hooks and other fixtures have ended, is it known whether the test passed.
  onFinished(async () => {
    delete task[ATTEMPT];
    const begun = await attempt.catch(() => undefined);
    await begun?.finish(task.result?.state === 'pass' && !Reflect.get(task, 'fails'));
  });
  return attempt;
}

const isSetUpFile = config.setupFiles.includes(fileURLToPath(import.meta.url).replaceAll('\\', '/'));

// These hooks belong to the file that is loading. They also cover the tests that use Vitest's own `test`.
if (ownFile || isSetUpFile) {
  vitest.afterAll(endFile);
  vitest.beforeEach(async ({ task, onTestFinished }) => void (await begin(task, onTestFinished)));
  // Vitest has had this hook since 4.1.
  vitest.aroundEach?.(async (runTest, { task, onTestFinished }) => {
    if (isConcurrent(task)) await testContext.run((await begin(task, onTestFinished)).name, runTest);
    else await runTest();
  });
}

/** Vitest's `test`, with a cassette for each test. */
export const test: vitest.TestAPI<MockFixtures> = vitest.test.extend<MockFixtures & { mockllmFile?: undefined }>({
  mockOptions: {},
  // biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's needs from this pattern
  ...(!ownFile && { mockllmFile: [({}, use) => use(undefined).then(endFile), { auto: true, scope: 'file' }] }),
  mock: [
    async ({ task, mockOptions, onTestFinished }, use) => use((await begin(task, onTestFinished, mockOptions)).mock),
    { auto: true },
  ],
});

/** The same as `test`. */
export const it: vitest.TestAPI<MockFixtures> = test;
