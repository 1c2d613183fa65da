import { describe, expect, test, vi } from 'vitest';
import { canIsolate, namespace } from '../support/namespace.js';
import { projectWith, standIn } from './stand-in.js';

vi.setConfig({ testTimeout: 120_000 });

const APP = `
  import OpenAI, { AzureOpenAI } from 'openai';
  const options = { apiVersion: '1', endpoint: process.argv[2] };
  for (const client of [new OpenAI(), new AzureOpenAI(options)]) {
    const { choices } = await client.chat.completions.create({ model: 'm', messages: [{ role: 'user', content: client.apiVersion ?? 'Hi' }] });
    console.log(choices[0].message.content);
  }`;

const KEYS = { OPENAI_API_KEY: 'o', AZURE_OPENAI_API_KEY: 'z' };
const AZURE = { AZURE_OPENAI_ENDPOINT: 'http://azure.test:8080' };
const GATEWAY = { OPENAI_BASE_URL: 'http://gateway.test:8080/v1' };
const OPENAI = ['--intercept', 'api.openai.com=http://openai.test:8080'];
const UPSTREAMS = ['--upstream', 'openai=http://gateway.test:8080/v1', '--upstream', 'azure=http://azure.test:8080'];

describe.skipIf(!canIsolate)("OpenAI's and Azure's clients side by side", () => {
  test.each([
    { env: AZURE, flags: OPENAI, host: 'openai' },
    { env: AZURE, flags: UPSTREAMS, host: 'gateway' },
    { env: { ...AZURE, ...GATEWAY }, flags: [], host: 'gateway' },
    { env: { ...AZURE, ...GATEWAY }, flags: UPSTREAMS, host: 'gateway' },
    { env: {}, flags: [...OPENAI, '--intercept', 'azure.test'], host: 'openai', endpoint: ['http://azure.test:8080'] },
  ])('keep their keys apart with $env and $flags', async ({ env, flags, host, endpoint = [] }) => {
    const network = await namespace(['azure.test', 'gateway.test', 'openai.test']);
    const { seen, stop } = await standIn(network);
    const cwd = projectWith({ 'app.mjs': APP });
    const run = (words, variables) =>
      network.cli(['run', ...words, '--', 'node', 'app.mjs', ...endpoint], { cwd, env: variables });
    const { stdout, stderr } = await run(['--record', ...flags], { ...KEYS, ...env });
    expect(seen, stderr).toEqual([
      `${host}.test/v1/chat/completions o`,
      'azure.test/openai/deployments/m/chat/completions?api-version=1 z',
    ]);
    stop();
    // Nothing shows that a host under .test is Azure's, so there its client needs a key.
    const bare = endpoint.length > 0 ? [] : [{}];
    for (const variables of [{ ...KEYS, ...env }, ...bare])
      expect(await run([], variables)).toMatchObject({ code: 0, stdout });
  });
});
