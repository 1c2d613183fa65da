import { once } from 'node:events';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { beforeEach, expect, it, vi } from 'vitest';
import { COMMANDS, suite, underRun } from '../plugins/runner.js';
import { needChromium } from '../support/chromium.js';
import { provider, ROOT } from '../support/harness.js';

vi.setConfig({ testTimeout: 300_000 });
beforeEach(needChromium);

async function example() {
  const cwd = suite({ 'package.json': '{ "type": "module" }' });
  cpSync(join(ROOT, 'test/examples/assistant'), cwd, { recursive: true });
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const env = { PORT: `${server.address().port}` };
  server.close();
  return {
    run: (flags, ...args) => underRun(flags, [...COMMANDS.playwright, ...args], { cwd, env }),
    edit: (file, change) => writeFileSync(join(cwd, file), change(readFileSync(join(cwd, file), 'utf8'))),
  };
}

it('replays in two workers, in another order, and one test at a time', async () => {
  const { run, edit } = await example();
  expect(await run(['--strict'])).toMatchObject({ code: 0, output: expect.stringMatching(/2 workers[\s\S]*4 passed/) });
  expect(await run([], '-g', 'has arrived')).toMatchObject({ code: 0, output: expect.stringContaining('1 passed') });
  edit('assistant.spec.js', (text) => {
    const [head, ...tests] = text.split(/^(?=test\()/m);
    return [head, ...tests.reverse()].join('');
  });
  expect(await run(['--strict'], '--workers=1')).toMatchObject({
    code: 0,
    output: expect.stringContaining('4 passed'),
  });
});

it('fails only the test that a bug in a tool touches', async () => {
  const { run, edit } = await example();
  edit('server.js', (text) => text.replace('ORDERS[customer]', 'ORDERS.ada'));
  const { code, output } = await run([]);
  expect([code, output]).toEqual([1, expect.stringMatching(/1 failed\n.*has arrived.*\n.*3 passed/)]);
  expect(output).toMatch(/the result of findOrder: recorded .*lamp.* now .*kettle/);
});

it("keeps the test's name on a request that the test's own route sends on", async () => {
  const { run, edit } = await example();
  edit(
    'assistant.spec.js',
    (text) => `${text}test.beforeEach(({ page }) => page.route('**/chat', (route) => route.continue()));`,
  );
  expect((await run([], '-g', 'has arrived')).code).toBe(0);
});

it("tells no other site the test's name", async () => {
  const { run, edit } = await example();
  const { url, requests } = await provider((_, response) =>
    response.setHeader('access-control-allow-origin', '*').end(),
  );
  const other = `test('other', async ({ page, request }) => { await page.goto('/'); await page.evaluate(() => fetch('${url}')); await request.get('${url}'); });`;
  edit('assistant.spec.js', (text) => text + other);
  expect((await run([], '-g', 'other')).code).toBe(0);
  expect(requests.map(({ method, headers }) => [method, /mockllm/.test(JSON.stringify(headers))])).toEqual([
    ['GET', false],
    ['GET', false],
  ]);
});
