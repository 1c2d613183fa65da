import { test as base } from '@playwright/test';
import { lazy } from '../base/lazy.js';
import type { Mock } from '../server/mock.js';
import { startTestMock, type TestOptions, withholdKeys } from './test-mock.js';

export { expect } from '@playwright/test';

/** What `test` adds to Playwright's fixtures. */
export interface MockFixtures {
  /** The test's own server. It runs whether or not the test names it. */
  mock: Mock;
  mockOptions: TestOptions;
}

// A client that is made while the test file loads is pointed at no server, so it must not get a real key.
const restoreKeys = lazy(withholdKeys());

/** Playwright's `test`, with a server and a cassette for each test. */
export const test = base.extend<MockFixtures>({
  mockOptions: [{}, { option: true }],
  mock: [
    async ({ mockOptions }, use, info) => {
      restoreKeys();
      const place = { file: info.file, titles: info.titlePath.slice(1), project: info.project.name };
      const { mock, finish } = await startTestMock(place, mockOptions);
      await use(mock);
      // Repeats run side by side, and each would add its own copy to the cassette.
      await finish(info.status === 'passed' && info.expectedStatus === 'passed' && info.repeatEachIndex === 0);
    },
    { auto: true },
  ],
});
