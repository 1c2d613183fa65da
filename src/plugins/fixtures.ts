import { relative } from 'node:path';
import { lazy } from '../base/lazy.js';
import { shellQuote } from '../base/text.js';
import type { Mock } from '../server/mock.js';
import { type TestOptions, withholdKeys } from './test-mock.js';

/** What `test` adds to a runner's fixtures. */
export interface MockFixtures {
  /** The test's own server. It runs whether or not the test names it. */
  mock: Mock;
  mockOptions: TestOptions;
}

/** The command by which a runner runs one test file. */
export const commandToRun = (runner: string, file: string): string =>
  `npx ${runner} ${shellQuote(relative('', file).replaceAll('\\', '/'))}`;

// A client that is made while the test file loads is pointed at no server, so it must not get a real key.
export const restoreKeys = lazy(withholdKeys());
