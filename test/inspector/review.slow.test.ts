import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect as see } from '@playwright/test';
import { expect, test } from 'vitest';
import { reviewHtml } from '../../src/views/inspector/review.js';
import { folder } from '../support/harness.js';
import { useBrowser } from './browser.js';

const open = useBrowser();

test('a review is one page that marks each change, shows text as text, and asks for nothing', async () => {
  const html = '</script><img src=x onerror="window.ran=1">';
  const tokens = { before: { input: 61, output: 18 }, after: { input: 1064, output: 18 } };
  const exchange = {
    status: 'changed',
    position: 'turn 1 step 0',
    line: 2,
    tokens,
    fields: { added: ['usage.cost'], dropped: [html] },
    changes: [
      { about: 'shown', part: 'system prompt', before: 'Answer briefly.', after: 'Answer fully.' },
      { about: 'said', part: 'reply', before: '', after: html },
      { about: 'said', part: 'reasoning', before: 'Done.', after: 'Done.\n' },
      { about: 'said', part: 'refusal', before: '', after: '\u202eevil' },
    ],
  };
  const cassettes = [
    { file: 'weather.yaml', status: 'changed', conversations: [{ title: html, exchanges: [exchange] }] },
    { file: 'new.yaml', from: 'old.yaml', status: 'renamed', conversations: [] },
    { file: 'bad.yaml', status: 'changed', problem: 'bad.yaml:3: unknown key', conversations: [] },
  ];
  const file = join(folder(), 'diff.html');
  writeFileSync(file, reviewHtml({ ref: 'main', cassettes, totals: { added: 0, removed: 0, changed: 1, tokens } }));
  const page = await open('about:blank');
  const asked = [];
  page.on('request', (request) => asked.push(request.url()));
  await page.goto(pathToFileURL(file).href);

  await see(page.getByRole('heading', { level: 2 })).toHaveText('3 cassettes differ from main');
  await see(page.locator('del')).toHaveText(['briefly']);
  await see(page.locator('ins')).toHaveText(['fully', html, '⏎', '\\u202eevil']);
  await see(page.getByRole('main')).toContainText(
    /61 → 1,064 tokens in18 out.*added usage.cost.*old.yaml → new.yaml.*unknown key/s,
  );
  await see(page.locator('#app img')).toHaveCount(0);
  expect(asked).toEqual([pathToFileURL(file).href]);
});
