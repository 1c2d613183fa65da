import { execSync } from 'node:child_process';
import { defineConfig } from '@playwright/test';

const { PORT = '3417' } = process.env;

// Run it from this folder with: mockllm run -- npx playwright test
export default defineConfig({
  fullyParallel: true,
  workers: 2,
  webServer: { command: 'node server.js', url: `http://127.0.0.1:${PORT}`, env: { PORT } },
  use: {
    baseURL: `http://127.0.0.1:${PORT}`,
    // The system's Chromium, so that there is no browser to download.
    launchOptions: { executablePath: execSync('command -v chromium').toString().trim() },
  },
});
