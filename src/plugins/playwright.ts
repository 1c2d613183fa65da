import { test as base } from '@playwright/test';
import { commandToRun, type MockFixtures, restoreKeys } from './fixtures.js';
import { startTestMock } from './test-mock.js';

export { expect } from '@playwright/test';
export type { MockFixtures };

/** Playwright's `test`, with a server and a cassette for each test. */
export const test = base.extend<MockFixtures>({
  mockOptions: [{}, { option: true }],
  mock: [
    async ({ mockOptions }, use, info) => {
      restoreKeys();
      const place = { file: info.file, titles: info.titlePath.slice(1), project: info.project.name };
      const command = commandToRun('playwright test', info.file);
      const { mock, finish } = await startTestMock({ ...place, command, hasBrowser: true }, mockOptions);
      await use(mock);
      // Repeats run side by side, and each would add its own copy to the cassette.
      await finish(info.status === 'passed' && info.expectedStatus === 'passed' && info.repeatEachIndex === 0);
    },
    { auto: true },
  ],
});
