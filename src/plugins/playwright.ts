import { test as base, type TestInfo } from '@playwright/test';
import { lazy } from '../base/lazy.js';
import { isLoopback } from '../base/loopback.js';
import { nameCalls } from '../transport/propagation.js';
import { commandToRun, type MockFixtures as RunnerFixtures } from './fixtures.js';
import { isUnderRun } from './link.js';
import { nameRequests } from './playwright-routes.js';
import { TestProcess } from './test-process.js';
import { withholdKeys } from './withhold.js';

export { expect } from '@playwright/test';

/** What `test` adds to Playwright's fixtures. */
export interface MockFixtures extends RunnerFixtures {
  /** Origins of the app besides those of `baseURL` and `webServer`. Requests to them carry the name of the test. */
  appOrigins: string[];
}

withholdKeys();

/** The test that is running, and which requests are told of it. */
let running: { name: string; isApp(url: URL): boolean } | undefined;

const nameFor = (url: URL): string | undefined => (running?.isApp(url) ? running.name : undefined);

/** All the names of this machine lead to the same servers. */
const serverOf = ({ hostname, port }: URL): string => `${isLoopback(hostname) ? 'localhost' : hostname}:${port}`;

/** Playwright shows its `webServer` only where there is just one. Otherwise any server on this machine may be the app. */
function appOf({ config: { webServer } }: TestInfo, urls: (string | undefined)[]): (url: URL) => boolean {
  const own = webServer?.url ?? (webServer?.port && `http://localhost:${webServer.port}`);
  const servers = new Set([own, ...urls].flatMap((url) => (url ? serverOf(new URL(url)) : [])));
  return (url) => servers.has(serverOf(url)) || (!own && isLoopback(url.hostname));
}

const warnOfWebServer = lazy(() =>
  console.warn(
    'mockllm: a webServer starts before the plugin, so its own calls to a model are not caught. To catch them, use: mockllm run -- npx playwright test',
  ),
);

/** Playwright's `test`, with a cassette for each test. */
export const test = base.extend<MockFixtures, { mockllmWorker: TestProcess }>({
  mockOptions: [{}, { option: true }],
  appOrigins: [[], { option: true }],
  mockllmWorker: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
    async ({}, use) => {
      const worker = await TestProcess.start({ hasBrowser: true, command: 'npx playwright test' });
      worker.point();
      // This covers the `request` fixture, `page.request`, and the test's own `fetch`.
      if (isUnderRun()) nameCalls(nameFor);
      await use(worker);
      await worker.close();
    },
    { scope: 'worker', auto: true, box: true },
  ],
  browser: [
    async ({ browser }, use) => {
      const newContext = browser.newContext.bind(browser);
      if (isUnderRun()) browser.newContext = async (options) => nameRequests(await newContext(options), nameFor);
      await use(browser);
    },
    { scope: 'worker', box: true },
  ],
  mock: [
    async ({ mockllmWorker, mockOptions, baseURL, appOrigins }, use, info) => {
      const { name, mock, finish } = await mockllmWorker.begin({
        file: info.file,
        titles: info.titlePath.slice(1),
        project: info.project.name,
        options: mockOptions,
        command: commandToRun('npx playwright test', info.file),
      });
      running = { name, isApp: appOf(info, [baseURL, ...appOrigins]) };
      await use(mock);
      running = undefined;
      if (info.config.webServer && !isUnderRun() && !mockOptions.port && mock.journal().length === 0) warnOfWebServer();
      // Repeats run side by side, and each would add its own copy to the cassette.
      await finish(info.status === 'passed' && info.expectedStatus === 'passed' && info.repeatEachIndex === 0);
    },
    { auto: true },
  ],
});
