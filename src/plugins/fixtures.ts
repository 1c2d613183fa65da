import { portablePath } from '../base/files.js';
import { shellQuote } from '../base/text.js';
import type { TestOptions } from '../suite/settings.js';
import type { TestServer } from './test-process.js';

/** What `test` adds to a runner's fixtures. */
export interface MockFixtures {
  /** The server as this test sees it. The test has its cassette whether or not it names this. */
  mock: TestServer;
  mockOptions: TestOptions;
}

/** The command by which a runner runs one test file. */
export const commandToRun = (runner: string, file: string): string => `${runner} ${shellQuote(portablePath(file))}`;
