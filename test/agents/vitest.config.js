import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/agents/*.agents.ts'],
    globalSetup: ['test/support/build.ts'],
    testTimeout: 300_000,
    hookTimeout: 600_000,
  },
});
