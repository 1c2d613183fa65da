import type { TestOptions } from '../suite/settings.js';
import type { TestInfo } from '../suite/worker.js';
import { sharedProcess, type TestMock } from './test-process.js';

let running = 0;

/**
 * Gives a test its own cassette, and points `process.env` and the process's connections at it until `finish`. Tests that
 * are `concurrent` share those, so each gives its client `mock.url`. A miss suggests `command`.
 */
export async function startTestMock(
  test: Omit<TestInfo, 'env' | 'options'>,
  options: TestOptions = {},
): Promise<TestMock> {
  const worker = await sharedProcess({ file: test.file, project: test.project });
  const { mock, finish } = await worker.begin({ ...test, options }, (note) =>
    process.emitWarning(note, 'MockllmWarning'),
  );
  const undo = test.concurrent ? worker.point() : undefined;
  running++;
  return {
    mock,
    finish: (passed) =>
      finish(passed).finally(() => {
        undo?.();
        return --running === 0 ? worker.settle() : undefined;
      }),
  };
}
