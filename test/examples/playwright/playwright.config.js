import { execSync } from 'node:child_process';
import { defineConfig } from '@playwright/test';

export default defineConfig({
  fullyParallel: true,
  // The system's Chromium, so that there is no browser to download.
  use: { launchOptions: { executablePath: execSync('command -v chromium').toString().trim() } },
});
