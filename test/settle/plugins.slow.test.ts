import { delimiter, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { exec, playwright, suite, vitest } from '../plugins/runner.js';
import { answering } from '../support/chat.js';
import { cassettesIn, provider, ROOT } from '../support/harness.js';
import { lookup } from './support.js';

vi.setConfig({ testTimeout: 240_000 });

/** A test file whose app sends `RESULT` as a tool's result and `SYSTEM` as its system prompt, and swallows errors. */
const source = (runner, ending = '') => `
  import { expect, test } from 'mockllm/${runner}';
  import OpenAI from 'openai';
  test('looks up', async () => {
    const messages = ${JSON.stringify(lookup(''))};
    messages[0].content = process.env.SYSTEM ?? 'Be brief.';
    messages.at(-1).content = process.env.RESULT ?? 'shelf 14';
    await new OpenAI().chat.completions.stream({ model: 'gpt-test', messages }).finalContent().catch(() => {});
    ${ending}
  });`;

test.each([
  { runner: 'vitest', run: vitest, workers: '--maxWorkers=2' },
  { runner: 'playwright', run: playwright, workers: '--workers=2' },
])('mockllm/$runner shows a difference, and settles it for each test that passes', async ({ runner, run, workers }) => {
  const cwd = suite({
    'mockllm.yaml': 'speed: max',
    'a.test.mjs': source(runner),
    'b.test.mjs': source(runner, 'expect(process.env.BREAK).toBeUndefined();'),
  });
  const { url, requests } = await provider(answering('Found it.'));
  const tests = (env) => run([workers], { cwd, env: { MOCKLLM_UPSTREAM: url, ...env } });
  const cassettes = () => Object.values(cassettesIn(join(cwd, '__cassettes__')));
  expect(await tests({ MOCKLLM_MODE: 'record', OPENAI_API_KEY: 'test' })).toMatchObject({ code: 0 });

  const missed = await tests({ RESULT: 'shelf 15' });
  expect(missed.output).toMatch(/recorded "shelf 14", now "shelf 15".*MODE=accept.*MODE=learn.*MODE=missing/s);
  expect(missed.output).toContain('2 failed');
  const [command] = /MOCKLLM_MODE=learn npx .*a\.test\.mjs/.exec(missed.output);
  const PATH = join(ROOT, 'node_modules/.bin') + delimiter + process.env.PATH;
  const pasted = await exec('sh', ['-c', command.replace('npx ', '')], { cwd, env: { RESULT: 'shelf 15', PATH } });
  expect(pasted).toMatchObject({ code: 0 });
  expect(cassettes().map((text) => text.includes('varies:'))).toEqual([true, false]);

  const kind = { SYSTEM: 'Be brief. Be kind.' };
  expect(await tests(kind)).toMatchObject({ code: 1, output: expect.stringMatching(/Be kind.*This fails the run/s) });
  await tests({ ...kind, MOCKLLM_MODE: 'accept', BREAK: '1' });
  expect(cassettes().map((text) => text.includes('Be kind'))).toEqual([true, false]);
  expect((await tests({ ...kind, RESULT: 'shelf 16' })).output).toMatch(/1 failed.*1 passed/s);
  expect(requests).toHaveLength(2);
});
