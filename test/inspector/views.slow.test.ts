import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { expect as see } from '@playwright/test';
import { expect, test } from 'vitest';
import { answering, ask, frames, round, SSE, system, tools, user } from '../support/chat.js';
import { cli, editCassettes, folder, provider, record, send, serveCli } from '../support/harness.js';
import { inspected, retimed, useBrowser } from './browser.js';

const open = useBrowser();
const tab = (page, name) => page.getByRole('tab', { name }).click();

const WEATHER = `prompt: Is it warm in Paris?
reply:
  - reasoning: They want the weather.
  - tool: get_weather
    args: { city: Paris }
usage: { input: 61, output: 18 }
---
prompt: Is it warm in Paris?
step: 1
reply: Yes, it is 24 degrees.
usage: { input: 90, output: 7 }
---
prompt: Count
reply:
  - text: [one, two, three, four, five]
`;

const weather = (options) => inspected({ cassettes: folder({ 'weather.yaml': WEATHER }), ...options });

async function askWeather(mock) {
  const options = { tools: tools('get_weather'), stream_options: { include_usage: true } };
  await ask(mock, 'Is it warm in Paris?', options);
  await ask(mock, [user('Is it warm in Paris?'), ...round('get_weather', '24 and sunny')], options);
}

test('an empty page says where to point a client, and then shows hits as they arrive', async () => {
  const { mock } = await weather();
  const page = await open(mock.inspectorUrl);
  await see(page.getByRole('main')).toContainText(`OPENAI_BASE_URL=${mock.url}/v1`);

  await askWeather(mock);
  await see(page.getByRole('option')).toHaveText([
    /hit.*step 0.*get_weather.*61 in, 18 out/,
    /hit.*step 1.*24 degrees/,
  ]);
  await see(page.getByRole('listbox')).toContainText(/weather2 requests.*Turn 1Is it warm in Paris\?151 in, 25 out/);

  await page.getByRole('option').first().click();
  await see(page.getByRole('tabpanel')).toContainText(/reasoningThey want the weather.tool callget_weather.*Paris/);
  await page.getByRole('option').last().click();
  await see(page.getByRole('tabpanel')).toContainText(/tool resultget_weather24 and sunny.*Yes, it is 24 degrees/);
  await tab(page, 'Request');
  await see(page.getByRole('tabpanel')).toContainText('"tool_call_id": "call_1"');
  await tab(page, 'Response');
  await see(page.getByRole('tabpanel')).toContainText('data: [DONE]');
  await page.getByRole('link', { name: 'weather.yaml:8' }).click();
  await see(page.getByRole('option', { selected: true })).toContainText('line 8');

  mock.reset();
  await page.getByRole('link', { name: 'Traffic' }).click();
  await see(page.getByRole('main')).toContainText('Waiting for the first request');
});

test('a miss is shown beside the nearest recording, and the YAML that it offers answers it', async () => {
  const { dir } = await record(answering('At 06:59.'), (recorder) => ask(recorder, 'Find the first train to Lyon'));
  const { mock } = await inspected({ cassettes: dir });
  await ask(mock, 'Find the last train to Lyon');
  const page = await open(mock.inspectorUrl, { permissions: ['clipboard-read', 'clipboard-write'] });
  await page.getByRole('link', { name: /miss/ }).click();
  await see(page.locator('del')).toHaveText(['first']);
  await see(page.locator('ins')).toHaveText(['last']);
  await see(page.getByRole('tabpanel')).toContainText('mockllm record --missing --upstream http://127.0.0.1:');

  await page.getByRole('button', { name: 'Copy the YAML' }).click();
  const yaml = await page.evaluate(() => navigator.clipboard.readText());
  const fixed = await inspected({ cassettes: folder({ 'fix.yaml': yaml }) });
  expect((await ask(fixed.mock, 'Find the last train to Lyon')).said).toBe('Write the reply here.');
});

test('drift marks what changed, and shows a per-run value as rebound and not as a difference', async () => {
  const messages = (manner, job) => [system(`Answer ${manner} in /tmp/job-${job}`), user(`Read /tmp/job-${job}/a.md`)];
  const { dir } = await record(answering('I read /tmp/job-Ab12Cd/a.md'), (recorder) =>
    ask(recorder, messages('briefly', 'Ab12Cd'), { temperature: 0 }),
  );
  const { mock } = await inspected({ cassettes: dir });
  await ask(mock, messages('fully', 'Zy98Xw'), { temperature: 1 });
  const page = await open(`${mock.inspectorUrl}#/traffic/1`);
  await see(page.locator('del')).toHaveText(['briefly', '0']);
  await see(page.locator('ins')).toHaveText(['fully', '1']);
  await see(page.getByRole('row', { name: /^folder/ })).toContainText('/tmp/job-Ab12Cd→ /tmp/job-Zy98Xw');
});

test('a changed result is shown beside the recorded one, with the three ways out', async () => {
  const messages = (total) => [user('What do I owe?'), ...round('get_order', JSON.stringify({ item: 'pen', total }))];
  const { dir } = await record(answering('You owe $120.'), (recorder) => ask(recorder, messages(120)));
  const { mock } = await inspected({ cassettes: dir });
  await ask(mock, messages(75));
  const page = await open(`${mock.inspectorUrl}#/traffic/1`);
  const row = page.getByRole('row', { name: /^The result of get_order/ });
  await see(row.locator('del')).toHaveText(['120']);
  await see(row.locator('ins')).toHaveText(['75']);
  await see(page.getByRole('tabpanel')).toContainText(/run --accept.*run --learn.*record --missing/);
  await page.getByRole('link', { name: /what-do-i-owe.yaml/ }).click();
  await see(page.getByRole('tabpanel')).toContainText(/tool resultget_order.*"total":120/);
});

test('the timeline of a dropped stream shows its deltas, its stall and where it was cut', async () => {
  const { mock } = await weather();
  mock.fault({ step: 0 }, { stall: 2, ms: 300 });
  expect((await ask(mock, 'Count', { headers: { 'x-mockllm-fault': 'drop=3' } })).ending).toBe('dropped');
  const page = await open(mock.inspectorUrl);
  await page.getByRole('option', { name: /dropped/ }).click();
  await see(page.getByRole('img', { name: /Timeline. Dropped after 3 deltas/ })).toContainText('stall 300 ms');
  await see(page.locator('.frames')).toContainText(/one.*two.*Stalled for 300 ms.*three.*Dropped after 3 deltas/);
  await see(page.locator('.frames')).not.toContainText('four');
});

test('a stream that a gate holds is live, and its timeline then shows how long it was held', async () => {
  const { mock } = await inspected();
  mock.script('U1-held', [{ text: ['one', 'two', 'three'] }]);
  const gate = mock.gate('U1-held', { after: 1 });
  const asked = ask(mock, 'U1-held');
  const page = await open(`${mock.inspectorUrl}#/traffic/1/timeline`);
  await see(page.getByRole('option')).toContainText('live');
  await see(page.locator('.frames')).toContainText('Still going after 1 delta');
  await sleep(300);
  gate.open();
  await asked;
  await see(page.getByRole('option')).toContainText('scripted');
  await see(page.locator('.frames')).toContainText(/one.*Stalled for.*two.*three.*Finished after 3 deltas/s);
});

/** A cassette whose reply has a wait of two seconds in the middle. */
async function slowCassette() {
  const upstream = (_, response) => response.writeHead(200, SSE).end(frames(['Ready, ', 'go']).join(''));
  const { dir } = await record(upstream, (recorder) => ask(recorder, 'Start', { cassette: 'slow' }));
  editCassettes(dir, retimed('0 0 2000 0 0'));
  return dir;
}

test('the timeline gives the times at the speed of the server', async () => {
  const { mock, get, recordings } = await inspected({ cassettes: await slowCassette(), speed: 20 });
  await ask(mock, 'Start');
  const times = ({ delivery }) => delivery.frames.map(({ at }) => at);
  expect(times(await get('exchanges/1'))).toEqual([0, 0, 100, 100, 100].map((ms) => expect.closeTo(ms, -1)));
  expect(times(await get(`recordings/${await recordings()}`))).toEqual([0, 0, 2000, 2000, 2000]);
});

test('the cassettes show what is unused or broken, and play a reply at its recorded pace', async () => {
  const dir = await slowCassette();
  writeFileSync(join(dir, 'weather.yaml'), WEATHER);
  writeFileSync(join(dir, 'broken.yaml'), 'prompt: [');
  const { mock } = await inspected({ cassettes: dir });
  const page = await open('about:blank');
  await page.clock.install();
  await page.goto(`${mock.inspectorUrl}#/cassettes`);
  await see(page.getByRole('main')).toContainText(/broken.yaml:\d/);
  await page.getByRole('button', { name: 'unused 4' }).click();
  await askWeather(mock);
  await see(page.getByRole('option')).toHaveText([/Start/, /Count/]);

  await page.getByRole('option').first().click();
  await page.clock.pauseAt(Date.now() + 60_000);
  await page.getByRole('button', { name: 'Play at recorded pace' }).click();
  await page.clock.runFor(1500);
  await see(page.locator('.by-model .said')).toHaveText('Ready,');
  await page.clock.runFor(1000);
  await see(page.locator('.by-model .said')).toHaveText('Ready, go');
});

test('while recording, an exchange links to the line where it was saved', async () => {
  const { url } = await provider(answering('Hello.'));
  const { mock } = await inspected({ record: true, upstream: url, cassettes: folder() });
  const page = await open(`${mock.inspectorUrl}#/cassettes`);
  await see(page.getByRole('main')).toContainText('No cassettes in');
  await ask(mock, 'Say hello', { cassette: 'new' });
  await page.getByRole('link', { name: 'Traffic' }).click();
  await page.getByRole('option', { name: /recorded.*Hello/ }).click();
  await page.getByRole('link', { name: /new.yaml:2/ }).click();
  await see(page.getByRole('button', { name: 'Play at recorded pace' })).toBeVisible();
});

test('the keyboard alone moves, searches, filters and changes tabs', async () => {
  const { mock } = await weather();
  await askWeather(mock);
  await send(`${mock.url}/v1/unknown`, { body: { q: 1 } });
  const page = await open(mock.inspectorUrl);
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const selected = page.getByRole('option', { selected: true });
  await see(page.getByRole('option')).toHaveCount(3);
  await press('j', 'j');
  await see(selected).toContainText('step 1');
  await see(page.getByRole('tabpanel')).toContainText('24 degrees');
  await press('2');
  await see(page.getByRole('tab', { selected: true })).toHaveText('Timeline');
  await press('n');
  await see(selected).toContainText('miss');

  await press('/', 'Tab', 'Space');
  await see(page.getByRole('option')).toHaveText([/miss/]);
  await press('Space', '/', ...'degrees');
  await see(page.getByRole('option')).toHaveText([/24 degrees/]);
  await press('Enter', 'ArrowDown');
  await see(selected).toContainText('24 degrees');
  await press('c');
  await see(page.getByRole('heading', { name: 'Cassettes' })).toBeVisible();
});

test('the page follows the system theme until it is switched, and keeps that across a reload', async () => {
  const { mock } = await inspected();
  const page = await open(mock.inspectorUrl, { colorScheme: 'dark' });
  await see(page.locator('html')).toHaveCSS('background-color', 'rgb(21, 23, 28)');
  await page.getByRole('button', { name: /light and dark/ }).click();
  await see(page.locator('html')).toHaveCSS('background-color', 'rgb(255, 255, 255)');
  await page.reload();
  await see(page.locator('html')).toHaveCSS('background-color', 'rgb(255, 255, 255)');
});

test('a page outlives its server, and starts afresh with the next one on that port', async () => {
  const { mock } = await weather();
  await askWeather(mock);
  const page = await open(mock.inspectorUrl);
  await see(page.getByRole('option')).toHaveCount(2);
  await mock.close();
  await see(page.getByRole('status')).toHaveText('Not connected');
  const next = await weather({ port: mock.port });
  await ask(next.mock, 'Unknown');
  await see(page.getByRole('option')).toHaveText([/miss/]);
});

test('a report opens from disk with every view, and asks for nothing', async () => {
  const { mock, report } = await weather();
  await askWeather(mock);
  await ask(mock, 'Is it cold in Paris? §0');
  const { url } = report();
  await mock.close();
  const page = await open('about:blank');
  const asked = [];
  page.on('request', (request) => asked.push(request.url()));
  await page.goto(url);
  await see(page.getByRole('heading', { name: '1 of 3 requests needs a look' })).toBeVisible();
  await page.getByRole('option', { name: /miss/ }).click();
  await see(page.locator('ins')).toHaveText(['cold', ' §0']);
  await page.getByRole('option', { name: /24 degrees/ }).click();
  await see(page.getByRole('tabpanel')).toContainText('24 and sunny');
  await page.getByRole('link', { name: 'Cassettes' }).click();
  await page.getByRole('option', { name: /unused/ }).click();
  await see(page.getByRole('tabpanel')).toContainText('onetwothreefourfive');
  expect(asked).toEqual([url]);
});

test('a miss is still mentioned once the journal has been reset', async () => {
  const { mock, report } = await weather();
  await ask(mock, 'Unknown');
  mock.reset();
  await askWeather(mock);
  await see((await open(report().url)).getByRole('main')).toContainText('no longer has 1 earlier request that missed');
});

test('the CLI prints the address of a working page, and `run --report` writes the file', async () => {
  const dir = folder({ 'weather.yaml': WEATHER });
  const server = await serveCli(['replay', dir]);
  await ask(server, 'Count');
  const page = await open(/Inspector: (\S+)/.exec(server.output.stdout)[1]);
  await see(page.getByRole('option')).toHaveText([/hit.*onetwothree/]);

  const body = JSON.stringify({ model: 'gpt-test', messages: [user('Count again')] });
  const client = `fetch(process.env.MOCKLLM_URL + '/v1/chat/completions', { method: 'POST', body: process.argv[1] })`;
  const cwd = folder({ 'cassettes/weather.yaml': WEATHER });
  await cli(['run', '--report', 'report.html', '--', process.execPath, '-e', client, body], { cwd });
  await page.goto(pathToFileURL(join(cwd, 'report.html')).href);
  await page.getByRole('option', { name: /miss/ }).click();
  await see(page.locator('ins')).toHaveText([' again']);
});
