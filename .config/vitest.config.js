import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // The examples are projects of their own, which test/plugins runs.
    exclude: ['test/examples/{vitest,playwright}/**', 'test/agents/**', '**/node_modules/**'],
    testTimeout: 30_000,
    hookTimeout: 60_000,
  },
});
