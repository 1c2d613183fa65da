import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { suite } from '../plugins/runner.js';
import { cassettesIn, ROOT } from '../support/harness.js';
import { canIsolate, namespace } from '../support/namespace.js';
import { standIn } from './stand-in.js';

vi.setConfig({ testTimeout: 180_000 });

const RUNNERS = {
  vitest: ['vitest/vitest.mjs', 'run'],
  playwright: ['@playwright/test/cli.js', 'test', '--reporter=list'],
};

const source = (runner) => `
  import { expect, test } from 'mockllm/${runner}';
  import { execFile } from 'node:child_process';
  import { promisify } from 'node:util';
  import OpenAI, { AzureOpenAI } from 'openai';
  const ask = async (client) =>
    (await client.chat.completions.create({ model: 'm', messages: [{ role: 'user', content: 'Hi' }] })).choices[0].message.content;
  const early = new OpenAI({ baseURL: 'https://model.test/v1', maxRetries: 0 });
  const earlyByVariable = new AzureOpenAI({ apiVersion: '1', maxRetries: 0 });
  test('early', async () => expect(await ask(early)).toBe('model.test/v1/chat/completions'));
  test('early again', async () => expect(await ask(early)).toBe('model.test/v1/chat/completions'));
  test('early by variable', async () => expect(await ask(earlyByVariable)).toContain('azure.test'));
  test('azure', async () => expect(await ask(new AzureOpenAI({ apiVersion: '1' }))).toContain('azure.test'));
  test('endpoint', async () =>
    expect(await ask(new AzureOpenAI({ apiVersion: '1', endpoint: 'https://model.test' }))).toContain('model.test'));
  test('openai', async () => expect(await ask(new OpenAI())).toContain('openai.test'));
  test('child', async () => {
    const script = "fetch('https://model.test/search').then((r) => r.text()).then(console.log)";
    expect((await promisify(execFile)('node', ['-e', script])).stdout).toContain('model.test/search');
  });`;

const STRAYS = `
  import { expect, test } from 'mockllm/vitest';
  const call = (url) => fetch(url).then((response) => response.text());
  const outside = await Promise.all(['http://model.test:8080/x', 'http://azure.test:8080/x'].map(call));
  test('outside', () => expect(outside.join('\\n')).toMatch(/no recording.*\\n.*no recording/));
  test.concurrent('concurrent', () => call('http://model.test:8080/y'));`;

const CONFIG = 'intercept: [model.test=http://model.test:8080, api.openai.com=http://openai.test:8080]';
const ENV = { AZURE_OPENAI_ENDPOINT: 'http://azure.test:8080', AZURE_OPENAI_API_KEY: 'z', NO_COLOR: '1' };

async function project(runner, text) {
  const network = await namespace(['model.test', 'azure.test', 'openai.test']);
  const cwd = suite({ 'a.test.mjs': text, 'mockllm.yaml': CONFIG });
  const [script, ...words] = RUNNERS[runner];
  const run = async (env, expected = 0) => {
    const command = ['node', join(ROOT, 'node_modules', script), ...words];
    const { code, stdout, stderr } = await network.run(command, { cwd, env: { ...ENV, ...env } });
    expect(code, stdout + stderr).toBe(expected);
    return stdout + stderr;
  };
  return { ...(await standIn(network)), cwd, run };
}

describe.skipIf(!canIsolate)('the plugins', () => {
  test.each(Object.keys(RUNNERS))("record with no upstream and replay each test's calls in %s", async (runner) => {
    const { run, seen, cwd } = await project(runner, source(runner));
    await run({ MOCKLLM_MODE: 'record', OPENAI_API_KEY: 'o' });
    expect(Object.keys(cassettesIn(join(cwd, '__cassettes__')))).toHaveLength(7);
    await run();
    expect(seen).toHaveLength(7);
  });

  test('send a client that was made before the plugin loaded to the upstream', async () => {
    const text = `import { client } from './app.mjs';
      import { expect, test } from 'mockllm/vitest';
      test('asks', async () => expect((await client.chat.completions.create({ model: 'm', messages: [{ role: 'user', content: 'Hi' }] })).choices[0].message.content).toContain('model.test'));`;
    const { run, seen, cwd } = await project('vitest', text);
    writeFileSync(join(cwd, 'app.mjs'), "import OpenAI from 'openai'; export const client = new OpenAI();");
    const env = { OPENAI_API_KEY: 'o', AZURE_OPENAI_ENDPOINT: '' };
    await run({ ...env, MOCKLLM_MODE: 'record', MOCKLLM_UPSTREAM: 'http://model.test:8080' });
    await run(env);
    expect(seen).toHaveLength(1);
  });

  test('let no call out from a concurrent test or outside any', async () => {
    const { run, seen } = await project('vitest', STRAYS);
    const output = await run({}, 1);
    expect(output).toMatch(/Tests +1 failed \| 1 passed/);
    expect(output).toMatch(/8080\/x in cassette outside.tests[\s\S]*8080\/y in cassette concurrent/);
    expect(seen).toEqual([]);
  });
});
