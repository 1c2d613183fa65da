import { appendFileSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { startTestMock } from '../../src/index.js';
import { cassettePath } from '../../src/suite/cassette-path.js';
import { answering } from '../support/chat.js';
import { needChromium } from '../support/chromium.js';
import { cassettesIn, exchangesIn, folder, provider, ROOT } from '../support/harness.js';
import { ASK, exec, playwright, suite, vitest } from './runner.js';

vi.setConfig({ testTimeout: 180_000 });

async function recording(answer) {
  const { url, requests } = await provider(answering(answer));
  return { env: { MOCKLLM_MODE: 'record', MOCKLLM_UPSTREAM: url, OPENAI_API_KEY: 'test' }, requests };
}

describe('the examples', () => {
  it('pass in Vitest', async () => {
    const { code, output } = await vitest(['--config', 'test/examples/vitest/vitest.config.js']);
    expect([code, output]).toEqual([0, expect.stringContaining('4 passed')]);
  });

  it('pass in Playwright, in Chromium', async ({ skip }) => {
    needChromium({ skip });
    const { code, output } = await playwright(['-c', 'test/examples/playwright', '--output', folder()]);
    expect([code, output]).toEqual([0, expect.stringContaining('3 passed')]);
  });
});

describe.each([
  { runner: 'vitest', run: vitest, retry: '--retry=1' },
  { runner: 'playwright', run: playwright, retry: '--retries=1' },
])('mockllm/$runner', ({ runner, run, retry }) => {
  const source = `${ASK}
    import { existsSync, writeFileSync } from 'node:fs';
    import { expect, test } from 'mockllm/${runner}';
    const { ROUND = 'first' } = process.env;
    test.afterEach(() => expect(globalThis.spoiled).toBeFalsy());
    test('steady', async () => { globalThis.spoiled = false; await ask('steady ' + ROUND); });
    test('flaky', async () => {
      const again = existsSync('tried');
      writeFileSync('tried', '');
      await ask(again ? 'second try' : 'first try');
      expect(again).toBe(true);
    });
    test('skips', async (${runner === 'vitest' ? '{ skip }' : ''}) => {
      if (ROUND !== 'first') ${runner === 'vitest' ? 'skip()' : 'test.skip()'};
      await ask('skips');
    });
    test('breaks', async () => { await ask('breaks ' + ROUND); globalThis.spoiled = ROUND === 'second'; });
  `;

  it("replaces a passing test's recordings, keeps all others, and fails only the test that missed", async () => {
    const cwd = suite({ 'a.test.mjs': source });
    const dir = join(cwd, '__cassettes__/a.test.mjs');
    const prompts = () => exchangesIn(dir).map(({ prompt }) => prompt);
    const { env, requests } = await recording('Fine');
    expect(await run([retry], { cwd, env })).toMatchObject({ code: 0 });
    expect(Object.keys(cassettesIn(dir))).toEqual(['breaks.yaml', 'flaky.yaml', 'skips.yaml', 'steady.yaml']);
    expect(prompts()).toEqual(['breaks first', 'second try', 'skips', 'steady first']);

    appendFileSync(join(dir, 'steady.yaml'), '---\nprompt: by hand\nreply: Mine\n');
    expect((await run([], { cwd, env: { ...env, ROUND: 'second' } })).output).toContain('1 failed');
    expect(prompts()).toEqual(['breaks first', 'second try', 'skips', 'by hand', 'steady second']);

    const sent = requests.length;
    const { output } = await run([], { cwd, env: { ...env, CI: 'true' } });
    expect(output).toMatch(/1 failed[\s\S]*3 passed/);
    expect(output).toMatch(/steady first[\s\S]*MOCKLLM_MODE=missing/);
    expect(requests).toHaveLength(sent);
  });
});

describe('tests that could share a cassette', () => {
  it('get their own in Vitest: concurrent, with one name, in two projects, and when filtered', async () => {
    const cwd = suite({
      'vitest.config.mjs': `export default { test: { projects: ['x', 'y'].map((name) => ({ test: { name } })) } };`,
      'a.test.mjs': `${ASK}
        import { appendFileSync } from 'node:fs';
        import { test } from 'mockllm/vitest';
        for (const nth of [1, 2, 3])
          test.concurrent(nth < 3 ? 'same' : 'Same', async ({ mock, task }) => {
            const said = await ask('Pick a number', { baseURL: mock.url + '/v1' });
            appendFileSync(process.env.OUT, task.file.projectName + nth + ' ' + said + '\\n');
          });`,
    });
    const said = async (name, args, env) => {
      expect(await vitest(args, { cwd, env: { ...env, OUT: `${name}.yaml` } })).toMatchObject({ code: 0 });
      return cassettesIn(cwd)[`${name}.yaml`].trim().split('\n').sort();
    };
    const recorded = await said('recorded', [], (await recording((_, { index }) => `n${index}`)).env);
    expect(new Set(recorded.map((line) => line.slice(3))).size).toBe(6);
    expect(await said('replayed', [])).toEqual(recorded);
    expect(await said('filtered', ['-t', 'Same'])).toEqual(recorded.filter((line) => line[1] === '3'));
  });

  it('get their own in Playwright, from CommonJS: by project, and once when repeated', async () => {
    const cwd = suite({
      'playwright.config.js': `module.exports = { workers: 2, projects: [{ name: 'x' }, { name: 'y' }] };`,
      'a.spec.js': `${ASK}
        import { test } from 'mockllm/playwright';
        test.describe('chat', () => test('greets', () => ask('Hello')));`,
    });
    const { env } = await recording('Hi');
    expect(await playwright(['--repeat-each=2'], { cwd, env })).toMatchObject({
      code: 0,
      output: expect.stringContaining('4 passed'),
    });
    const dir = join(cwd, '__cassettes__/a.spec.js');
    expect(Object.keys(cassettesIn(dir))).toEqual(['chat--greets@x.yaml', 'chat--greets@y.yaml']);
    expect(exchangesIn(dir)).toHaveLength(2);
  });

  it('get distinct, portable file names from awkward titles', () => {
    const long = '長'.repeat(200);
    const titles = [
      'a b',
      'a-b',
      'a/b',
      'a:b',
      'a  b',
      '../up',
      '',
      '🙂',
      '🙃',
      'CON',
      'mockllm',
      `${long}1`,
      `${long}2`,
    ];
    const names = [...titles.map((title) => [title]), ['a', 'b']].map((one) =>
      cassettePath({ file: '/t/a.test.js', titles: one }).replace('/t/__cassettes__/a.test.js/', ''),
    );
    expect(new Set(names).size).toBe(names.length);
    for (const name of names) {
      expect(name).toMatch(/^(?!(con|mockllm)\.)[\p{L}\p{N}][\p{L}\p{N}.-]*\.yaml$/iu);
      expect(Buffer.byteLength(basename(name))).toBeLessThan(120);
    }
  });
});

describe('a client that is made at import time', () => {
  it('gets no real key in Vitest', async () => {
    const cwd = suite({
      'a.test.mjs': `import { expect, test } from 'mockllm/vitest';
        const key = process.env.OPENAI_API_KEY;
        test('has a dummy', () => expect(key).toBe('mockllm'));`,
    });
    expect((await vitest([], { cwd, env: { OPENAI_API_KEY: 'REAL' } })).output).toMatch(/Tests +1 passed/);
  });
});

describe('startTestMock', () => {
  it('records and replays under node:test, as the docs show', async () => {
    const [, snippet] = /## Any other runner.*?```js\n(.*?)```/s.exec(
      readFileSync(join(ROOT, 'docs/testing.md'), 'utf8'),
    );
    const cwd = suite({
      'a.test.mjs': `import { test } from 'node:test';${ASK}${snippet} llmTest('greets', async () => console.log(await ask('Hello')));`,
    });
    const { env, requests } = await recording('Howdy');
    for (const options of [{ cwd, env }, { cwd }]) {
      expect(await exec(process.execPath, ['--test', 'a.test.mjs'], options)).toMatchObject({
        code: 0,
        output: expect.stringContaining('Howdy'),
      });
    }
    expect(requests).toHaveLength(1);
  });

  it('reads the config above the test file, and lends the environment only for the test', async () => {
    vi.stubEnv('OPENAI_API_KEY', 'REAL').stubEnv('OPENAI_BASE_URL', undefined);
    onTestFinished(() => void vi.unstubAllEnvs());
    const dir = folder({ 'mockllm.yaml': 'token: found' });
    const { mock, finish } = await startTestMock({ file: join(dir, 'deep/a.test.js'), titles: ['a'] });
    const seen = () => [process.env.OPENAI_API_KEY, process.env.OPENAI_BASE_URL];
    expect([mock.token, ...seen()]).toEqual(['found', 'mockllm', `${mock.url}/v1`]);
    await finish(true);
    expect(seen()).toEqual(['REAL', undefined]);
  });
});
