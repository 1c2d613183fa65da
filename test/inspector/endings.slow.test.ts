import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect as see } from '@playwright/test';
import { describe, expect, test } from 'vitest';
import { answering, ask, user } from '../support/chat.js';
import { cli, folder, provider, ROOT, record, spawnCli } from '../support/harness.js';
import { inspected, useBrowser } from './browser.js';

const open = useBrowser();

test('a stream that ends with an error event, or early, has gone wrong and has a filter', async () => {
  const { mock } = await inspected({ fallback: 'one two three' });
  await ask(mock, 'Fine');
  await ask(mock, 'Failing', { headers: { 'x-mockllm-fault': 'error=1' } });
  await ask(mock, 'Short', { headers: { 'x-mockllm-fault': 'end=1' } });
  const page = await open(mock.inspectorUrl);
  await see(page.getByRole('heading', { level: 2 })).toHaveText('2 of 3 requests need a look');
  for (const [word, ending] of Object.entries({ error: 'with an error event', early: 'without its terminal event' })) {
    await page.getByRole('button', { name: `${word} 1` }).click();
    await see(page.getByRole('option')).toHaveText([new RegExp(`^${word}`)]);
    await page.getByRole('option').click();
    await see(page.getByRole('tabpanel')).toContainText(ending);
    await page.getByRole('button', { name: `${word} 1` }).click();
  }
});

test('an upstream that cannot be reached is named as such', async () => {
  const { url, server } = await provider(answering('Never'));
  await once(server.close(), 'close');
  const { mock } = await inspected({ record: true, upstream: url, cassettes: folder() });
  await ask(mock, 'Anyone there?');
  const page = await open(mock.inspectorUrl);
  await page.getByRole('option', { name: /^unreachable/ }).click();
  await see(page.getByRole('main')).toContainText('cannot reach the upstream');
  await see(page.locator('.badge, .chip')).toHaveText([/unreachable/, /unreachable/, /unreachable/]);
});

test('a recording that shares nothing with a request is not offered as its nearest', async () => {
  const { mock } = await inspected({
    cassettes: folder({ 'a.yaml': 'prompt: What is the capital of Peru?\nreply: Lima' }),
  });
  const { error } = await ask(mock, 'Is the bakery open on Sunday?');
  expect(error).toContain('Nothing like it is recorded');
  expect(error).not.toContain('Nearest');
  expect((await ask(mock, 'Name a river of Peru')).error).toContain('Nearest: ');
  const page = await open(`${mock.inspectorUrl}#/traffic/1`);
  await see(page.getByRole('tabpanel')).toContainText('Nothing like it is recorded');
  await see(page.getByRole('main')).not.toContainText(/Nearest|Peru/);
});

test("a near spelling is offered, and so is the one recording at the same place in a test's own cassette", async () => {
  const { dir } = await record(answering('Hi'), (recorder) => ask(recorder, 'Hello', { cassette: 'greets' }));
  const { mock } = await inspected({ cassettes: dir });
  expect((await ask(mock, 'Helloz')).error).toContain('Nearest: ');
  expect((await ask(mock, 'Goodbye')).error).not.toContain('Nearest: ');
  expect((await ask(mock, 'Goodbye', { cassette: 'greets' })).error).toContain('Nearest: ');
});

describe('a report opens with how its run ended', { timeout: 30_000 }, () => {
  const body = JSON.stringify({ model: 'gpt-test', messages: [user('Hi')] });
  const asking = (code) => [
    ...[process.execPath, '-e'],
    `fetch(process.env.MOCKLLM_URL + '/v1/chat/completions', { method: 'POST', body: process.argv[1] })
      .then((response) => response.text()).then(() => process.exit(${code}))`,
    body,
  ];
  const project = () => folder({ 'cassettes/hi.yaml': 'prompt: Hi\nreply: Hello' });
  const reportIn = (cwd) => open(pathToFileURL(join(cwd, 'r.html')).href);
  const first = (page) => page.getByRole('heading', { level: 2 }).first();

  async function run(cwd, flags, command) {
    await cli(['run', '--report', 'r.html', '--report', 'r.json', ...flags, '--', ...command], { cwd });
    return reportIn(cwd);
  }

  test('a command that passed, and one that failed', async () => {
    await see(first(await run(project(), [], asking(0)))).toHaveText('The run passed');
    const page = await run(project(), [], [...asking(3), '--token', 'q7Zr41mXw9Lp2']);
    await see(page.locator('.ending')).toContainText(/--token .*REDACTED/);
    await see(first(page)).toHaveText('The run failed: the command exited with code 3');
    await see(page.getByRole('status')).toContainText('failed');
  });

  test('a recording that was thrown away', async () => {
    const { url } = await provider(answering('Hello'));
    const page = await run(folder(), ['--record', '--upstream', url], asking(1));
    await see(page.locator('.ending')).toContainText(/The run failed.*no cassette was changed/s);
    await page.getByRole('option', { name: /^unsaved/ }).click();
    await see(page.getByRole('main')).toContainText('Not saved');
    await see(page.getByRole('main')).not.toContainText('Saved in');
  });

  test.each([
    [['--cassettes', 'absent'], asking(0), 'absent'],
    [['--speed', 'brisk'], asking(0), '--speed'],
    [['--bogus'], asking(0), '--bogus'],
    [[], ['no-such-command'], 'command not found'],
  ])('a run that could not start, in place of the one before: %s', async (flags, command, cause) => {
    const cwd = folder({ 'cassettes/a.yaml': '', 'r.html': 'The run passed', 'r.json': '{"passed":true}' });
    const page = await run(cwd, flags, command);
    await see(first(page)).toHaveText('The run could not start');
    await see(page.locator('.ending')).toContainText(cause);
    expect(JSON.parse(readFileSync(join(cwd, 'r.json'), 'utf8')).passed).toBe(false);
  });

  test("a suite, whose tests' own cassettes are listed and linked", async () => {
    const cwd = folder();
    const flags = ['--speed', 'max', '--report', join(cwd, 'r.html')];
    const vitest = [process.execPath, join(ROOT, 'node_modules/vitest/vitest.mjs'), 'run'];
    await cli(['run', ...flags, '--', ...vitest], { cwd: join(ROOT, 'test/examples/vitest') });
    const page = await reportIn(cwd);
    await see(first(page)).toHaveText('The run passed');
    await page.getByRole('option').first().click();
    await page.getByRole('link', { name: /__cassettes__/ }).click();
    await see(page.getByRole('button', { name: 'Play at recorded pace' })).toBeVisible();
    await see(page.getByRole('option')).toHaveCount(6);
    await see(page.locator('.tone-unused')).toHaveCount(0);
  });

  test('a run that was killed', async () => {
    const cwd = project();
    const command = [process.execPath, '-e', 'console.log("up"); process.stdin.resume()'];
    const { child } = spawnCli(['run', '--report', 'r.html', '--', ...command], { cwd });
    await once(child.stdout, 'data');
    child.kill('SIGKILL');
    await see(first(await reportIn(cwd))).toHaveText('The run has not ended');
  });
});
