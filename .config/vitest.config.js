import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // The examples are projects of their own, which test/plugins runs.
    exclude: ['test/examples/{vitest,playwright}/**', 'test/agents/**', '**/node_modules/**'],
    // Much of a test's time is spent waiting on sockets and child processes, so no core is left idle.
    maxWorkers: '100%',
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
