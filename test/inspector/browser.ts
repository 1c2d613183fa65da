import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type Browser, chromium } from '@playwright/test';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished } from 'vitest';
import { startSession } from '../../src/server/start.js';
import { renderReport } from '../../src/views/inspector/report.js';
import { CHROMIUM, needChromium } from '../support/chromium.js';
import { folder } from '../support/harness.js';

/** Runs the Chromium on PATH for a test file, and gives a function that opens a URL in it. */
export function useBrowser() {
  let browser: Browser;
  beforeAll(async () => {
    if (CHROMIUM) browser = await chromium.launch({ executablePath: CHROMIUM });
  });
  beforeEach(({ skip }) => needChromium({ skip }));
  afterAll(() => browser?.close());

  /** The test fails if the page throws, or breaks its own Content-Security-Policy. */
  return async (url, options = {}) => {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()));
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    return page;
  };
}

/** A server that closes with the test. `report` writes its report, and gives the HTML and its `file:` URL. */
export async function inspected(options = {}) {
  const { mock, session } = await startSession({ speed: 'max', dropDelay: 30, ...options });
  onTestFinished(() => mock.close());
  const report = () => {
    const [file, html] = [join(folder(), 'report.html'), renderReport(session)];
    writeFileSync(file, html);
    return { html, url: pathToFileURL(file).href };
  };
  const get = async (path) => (await fetch(`${mock.url}/__mockllm/inspector/${path}`)).json();
  /** The id of each exchange in the cassettes. */
  const recordings = async () => (await get('cassettes')).flatMap(({ exchanges }) => exchanges.map(({ id }) => id));
  return { mock, session, report, get, recordings };
}

/** An edit that gives the one recording in a cassette these gaps between its frames, and no other wait. */
export const retimed = (gaps) => (text) =>
  text.replace(/"wait": \d+, /, '').replace(/"ms": "[^"]*"/, `"ms": "${gaps}"`);
