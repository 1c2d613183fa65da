import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect as see } from '@playwright/test';
import { expect, test } from 'vitest';
import { answering, ask, tools } from '../support/chat.js';
import { folder, record, serveCli } from '../support/harness.js';
import { inspected, useBrowser } from './browser.js';

const open = useBrowser();
const heading = (page) => page.getByRole('heading', { level: 2 });
const written = (...prompts) => prompts.map((prompt) => `prompt: ${prompt}\nreply: About ${prompt}`).join('\n---\n');

test('Back returns to the previous view, and passes over what was stepped through by key', async () => {
  const { mock } = await inspected({ fallback: 'Fine' });
  for (const prompt of ['First', 'Second', 'Third']) await ask(mock, prompt);
  const page = await open(mock.inspectorUrl);
  const chosenTab = page.getByRole('tab', { selected: true });
  await page.getByRole('option').first().click();
  await page.getByRole('tab', { name: 'Request' }).click();
  await see(chosenTab).toHaveText('Request');
  await page.goBack();
  await see(chosenTab).toHaveText('Transcript');
  await page.goBack();
  await see(heading(page)).toContainText('3 requests');
  await page.goForward();
  await see(heading(page)).toContainText('First');
  for (const key of 'jj') await page.keyboard.press(key);
  await see(heading(page)).toContainText('Third');
  await page.goBack();
  await see(heading(page)).toContainText('3 requests');
});

test('a link to a request says that it is gone once the server has been restarted, or if it never was', async () => {
  const { mock } = await inspected({ fallback: 'Fine' });
  await ask(mock, 'Before');
  const page = await open(`${mock.inspectorUrl}#/traffic/1`);
  await see(heading(page)).toContainText('Before');
  await mock.close();
  await see(page.getByRole('status')).toHaveText('Not connected');
  const next = await inspected({ port: mock.port, fallback: 'Fine' });
  await ask(next.mock, 'After');
  await see(page.getByRole('listbox')).toContainText('After');
  await see(page.getByRole('main')).toContainText('a request of another run');
  await page.reload();
  await see(page.getByRole('main')).toContainText('a request of another run');
  await page.getByRole('option').click();
  await see(heading(page)).toContainText('After');

  for (const id of ['99', 'nonsense']) {
    await page.goto(`${mock.inspectorUrl}#/cassettes/${id}`);
    await see(heading(page)).toHaveText('That is not in the cassettes');
    await page.goto(`${mock.inspectorUrl}#/traffic/${id}`);
    await see(page.getByRole('main')).toContainText('no request with that number');
  }
});

test('a link into the cassettes holds as they change under watch and across a restart, until its request goes', async () => {
  const cassettes = folder({ 'm.yaml': written('Mars', 'Moon') });
  const { mock } = await inspected({ cassettes, watch: true });
  const page = await open(`${mock.inspectorUrl}#/cassettes`);
  await page.getByRole('option', { name: /Moon/ }).click();
  writeFileSync(join(cassettes, 'a.yaml'), written('Apples'));
  writeFileSync(join(cassettes, 'm.yaml'), `${written('Mercury', 'Mars', 'Moon')}, edited`);
  await see(page.getByRole('option')).toHaveCount(4);
  await see(page.getByRole('tabpanel')).toContainText('About Moon, edited');

  await mock.close();
  await inspected({ cassettes, watch: true, port: mock.port });
  await page.reload();
  await see(heading(page)).toContainText('Moon');
  writeFileSync(join(cassettes, 'm.yaml'), written('Mercury', 'Mars', 'Venus'));
  await see(heading(page)).toHaveText('That is not in the cassettes');
});

test('the page says so when the server is suspended or stopped during a stream', { timeout: 30_000 }, async () => {
  const server = await serveCli(['replay', folder({ 'a.yaml': 'prompt: Slow\nreply: one two\nfault: { stall: 1 }' })]);
  void ask(server, 'Slow');
  const page = await open(`${server.url}/__mockllm/#/traffic/1/timeline`);
  await see(page.locator('.frames')).toContainText('Still going after 1 delta');
  const seeSilence = async (status) => {
    await see(page.getByRole('status')).toHaveText(status, { timeout: 10_000 });
    await see(page.getByRole('alert')).toContainText('what it last reported');
    await see(page.locator('.frames')).toContainText('Last heard of after 1 delta');
    await see(page.locator('#app')).not.toContainText(/live|still going/i);
  };
  server.child.kill('SIGSTOP');
  await seeSilence('Not responding');
  server.child.kill('SIGCONT');
  await see(page.getByRole('status')).toContainText('Live');
  await see(page.locator('.frames')).toContainText('Still going');
  await server.stop('SIGKILL');
  await seeSilence('Not connected');
});

test.each(['live', 'report'])('cassettes are found by reply, model and tool, also after a reload: %s', async (kind) => {
  const reply = ({ messages }) =>
    messages[0].content === 'One' ? `${'word '.repeat(99)}Zeppelin` : { tool: 'forecast' };
  const { dir } = await record(answering(reply), async (recorder) => {
    await ask(recorder, 'One');
    await ask(recorder, 'Two', { model: 'llama-tiny', tools: tools('forecast', 'uncalled') });
  });
  const { mock, report } = await inspected({ cassettes: dir });
  const page = await open(`${kind === 'live' ? mock.inspectorUrl : report().url}#/cassettes`);
  const found = { zeppelin: [/One/], 'llama-tiny': [/Two/], absent: [], forecast: [/Two/], 'uncalled two': [/Two/] };
  for (const [search, options] of Object.entries(found)) {
    await page.getByRole('searchbox').fill(search);
    await see(page.getByRole('option')).toHaveText(options);
  }
  await page.getByRole('button', { name: /unused/ }).click();
  await page.reload();
  await see(page.getByRole('searchbox')).toHaveValue('uncalled two');
  await see(page.getByRole('button', { pressed: true })).toContainText('unused');
  await see(page.getByRole('option')).toHaveText([/Two/]);
});

test('every broken cassette gives its reason at one click', async () => {
  const files = Array.from({ length: 25 }, (_, n) => [`bad-${n + 10}.yaml`, `prompt: Hi\nreply: Hi\nwrong${n}: 1`]);
  const { mock } = await inspected({ cassettes: folder({ ...Object.fromEntries(files), 'good.yaml': written('Hi') }) });
  const page = await open(`${mock.inspectorUrl}#/cassettes`);
  await page.getByRole('button', { name: /more problems \(5 hidden/ }).click();
  await see(page.getByRole('main')).toContainText('wrong24');
  await page.getByRole('button', { name: 'broken 25' }).click();
  await see(page.getByRole('option')).toHaveCount(25);
  await page.getByRole('option', { name: /bad-34/ }).click();
  await see(heading(page)).toContainText('bad-34');
  expect(await page.getByRole('main').textContent()).toMatch(/bad-34.yaml:3: .*wrong24/);
});
