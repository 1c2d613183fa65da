import { expect as see } from '@playwright/test';
import { expect, test } from 'vitest';
import { answering, ask, round, system, user } from '../support/chat.js';
import { inParallel } from '../support/corpus.js';
import { folder, record } from '../support/harness.js';
import { inspected, useBrowser } from './browser.js';

const open = useBrowser();
const elements = (page) => page.locator('#app *').count();

/** Runs something, and prints how long it took. */
async function timed(what, run) {
  const start = performance.now();
  const result = await run();
  console.info(`${what}: ${Math.round(performance.now() - start)} ms`);
  return result;
}

test('10,000 exchanges make a small document, small updates and a report of bounded size', {
  timeout: 120_000,
}, async () => {
  const { mock, report, get } = await inspected();
  mock.rule({ label: 'any', prompt: 'Question', reply: 'An answer of a few words.' });
  await inParallel([...Array(9999).keys()], (n) => ask(mock, `Question ${n}?`, { cassette: `suite-${n % 20}` }));
  await ask(mock, 'Nothing answers this');
  expect((await get('update')).rows.length).toBeLessThanOrEqual(500);

  const page = await open('about:blank');
  const loaded = () => page.getByRole('heading', { name: '1 of 10,000 requests needs a look' }).waitFor();
  await timed('First rows', () => page.goto(mock.inspectorUrl).then(() => page.getByRole('option').first().waitFor()));
  await timed('All 10,000 rows', loaded);
  expect(await elements(page)).toBeLessThan(600);
  const idle = await page.waitForResponse(/update\?after=10000/);
  expect((await idle.body()).length).toBeLessThan(1000);
  await timed('An idle poll', () => get('update?after=10000'));

  await timed('Jump to the end', async () => {
    await page.getByRole('listbox').press('End');
    await page.getByRole('tabpanel').waitFor();
  });
  await see(page.getByRole('option', { selected: true })).toBeInViewport();
  await timed('Search', async () => {
    await page.getByRole('searchbox').fill('question 4321?');
    await see(page.getByRole('option')).toHaveCount(1);
  });

  const { html, url } = await timed('Write the report', report);
  console.info(`The report takes ${(html.length / 2 ** 20).toFixed(1)} MB.`);
  expect(html.length).toBeLessThan(8 * 2 ** 20);
  await timed('Open the report', () => page.goto(url).then(loaded));
  await page.getByRole('link', { name: /miss/ }).click();
  await see(page.getByRole('tabpanel')).toContainText('prompt: Nothing answers this');
  await page.goto(`${url}#/traffic/9000`);
  await see(page.getByRole('main')).toContainText('left out to keep the report small');
  expect(await elements(page)).toBeLessThan(600);
});

test('10,000 exchanges in cassettes are listed, and searched by their replies', { timeout: 120_000 }, async () => {
  const exchange = (n) => `prompt: Question ${n}\nreply: ${'A few plain words. '.repeat(20)}Answer-${n}.\n`;
  const file = (at) => Array.from({ length: 100 }, (_, n) => exchange(100 * at + n)).join('---\n');
  const files = Array.from({ length: 100 }, (_, at) => [`suite-${at}.yaml`, file(at)]);
  const { mock } = await inspected({ cassettes: folder(Object.fromEntries(files)) });
  const page = await open('about:blank');
  await timed('List them', () =>
    page.goto(`${mock.inspectorUrl}#/cassettes`).then(() => page.getByRole('option').first().waitFor()),
  );
  for (const [what, n] of Object.entries({ 'The first search': 4321, 'The next': 9876 })) {
    await timed(what, async () => {
      await page.getByRole('searchbox').fill(`answer-${n}.`);
      await page.getByRole('option', { name: `Question ${n}` }).waitFor();
    });
  }
  await see(page.getByRole('option')).toHaveCount(1);
  expect(await elements(page)).toBeLessThan(600);
});

test('a 200 KB request is folded, compared, and stored once in a report that repeats it', async () => {
  const rules = Array.from({ length: 3000 }, (_, n) => `Rule ${n}: be careful.`).join('\n');
  const rounds = Array.from({ length: 200 }, (_, n) => round('read', `File ${n} ${'text '.repeat(100)}`, `call_${n}`));
  const messages = (prompt) => [system(prompt), user('Fix the bug'), ...rounds.flat()];
  expect(JSON.stringify(messages(rules)).length).toBeGreaterThan(200_000);
  const { dir } = await record(answering('Fixed.'), (recorder) => ask(recorder, messages(rules)));
  const { mock, report, get } = await inspected({ cassettes: dir });
  for (let n = 0; n < 10; n++) await ask(mock, messages(rules.replace('1500: be careful', '1500: be quick')));
  expect(JSON.stringify(await get('update')).length).toBeLessThan(10_000);

  const page = await open(mock.inspectorUrl);
  await page.getByRole('option').first().waitFor();
  await timed('Open a 200 KB request', async () => {
    await page.keyboard.press('j');
    await page.locator('ins').waitFor();
  });
  await see(page.locator('ins')).toHaveText(['quick']);
  for (const name of ['Difference', 'Request', 'Transcript']) {
    await page.getByRole('tab', { name }).click();
    await see(page.getByRole('tabpanel', { name })).toBeVisible();
    expect((await page.getByRole('tabpanel').textContent()).length).toBeLessThan(20_000);
    expect(await elements(page)).toBeLessThan(600);
  }
  await see(page.getByRole('tabpanel')).toContainText('File 199');
  await page.getByRole('button', { name: /Show earlier messages/ }).click();
  await see(page.getByRole('tabpanel')).toContainText('File 160');
  // Once for all the transcripts, and once in the cassette's YAML.
  expect(report().html.match(/File 77 text/g)).toHaveLength(2);
});
