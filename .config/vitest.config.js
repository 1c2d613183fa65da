import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    // `npm test` leaves out the files named *.slow.test.ts, and `npm run test:slow` runs only those.
    include: ['test/**/*.test.ts'],
    // The examples are projects of their own, which test/plugins runs.
    exclude: ['test/examples/{vitest,playwright,assistant}/**', 'test/agents/**', '**/node_modules/**'],
    globalSetup: ['test/support/build.ts'],
    // Files share a process, so that the SDKs load once. A test must undo what it changes globally.
    isolate: false,
    unstubEnvs: true,
    // Much of a test's time is spent waiting on sockets and child processes, so a spare worker keeps the cores busy.
    maxWorkers: availableParallelism() + 1,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000 } },
  },
});
