import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { answering } from '../support/chat.js';
import { cassettesIn, exchangesIn, provider } from '../support/harness.js';
import { ASK, COMMANDS, exec, suite, underRun, vitest } from './runner.js';

vi.setConfig({ testTimeout: 300_000 });

const passes = ({ code, output }) => expect(code, output).toBe(0);

async function gateway() {
  const { url, requests } = await provider(answering(({ messages }) => `To ${messages.at(-1).content}`));
  return { env: { OPENAI_BASE_URL: `${url}/v1`, OPENAI_API_KEY: 'real' }, requests };
}

const APP = `
  import OpenAI from 'openai';
  const client = new OpenAI({ maxRetries: 0 });
  export const ask = (content) => client.chat.completions.stream({ model: 'm', messages: [{ role: 'user', content }] }).finalContent();`;

describe('Vitest', () => {
  it.each([
    ['with the plugin in setupFiles', "{ setupFiles: ['mockllm/vitest'] }"],
    ['without isolation', "{ setupFiles: ['mockllm/vitest'], isolate: false, maxWorkers: 1 }"],
    ['in threads', "{ setupFiles: ['mockllm/vitest'], pool: 'threads' }"],
  ])('replays a call at import time with no key, %s', async (_, config) => {
    const source = (name) => `import { ask, greeting } from './app.mjs';
      import { expect, test } from 'mockllm/vitest';
      test('asks', async () => expect([greeting, await ask('${name}')]).toEqual(['To Start', 'To ${name}']));`;
    const cwd = suite({
      'vitest.config.mjs': `export default { test: ${config} };`,
      'app.mjs': `${APP} export const greeting = await ask('Start');`,
      'a.test.mjs': source('a'),
      'b.test.mjs': source('b'),
    });
    const { env, requests } = await gateway();
    passes(await vitest([], { cwd, env: { ...env, MOCKLLM_MODE: 'record' } }));
    const sent = requests.length;
    passes(await vitest(['b.test'], { cwd }));
    passes(await underRun([], COMMANDS.vitest, { cwd }));
    expect(requests).toHaveLength(sent);
  });

  it.each([true, false])(
    "gives Vitest's own test a cassette once it is in setupFiles, with isolate: %s",
    async (isolate) => {
      const source = `import { ask } from './app.mjs'; import { test } from 'vitest'; test('asks', () => process.env.SILENT || ask('Hi'));`;
      const config = `export default { test: { setupFiles: ['mockllm/vitest'], isolate: ${isolate}, maxWorkers: 1 } };`;
      const cwd = suite({ 'vitest.config.mjs': config, 'app.mjs': APP, 'a.test.mjs': source, 'b.test.mjs': source });
      passes(await vitest([], { cwd, env: { ...(await gateway()).env, MOCKLLM_MODE: 'record' } }));
      expect(Object.keys(cassettesIn(join(cwd, '__cassettes__')))).toEqual([
        'a.test.mjs/asks.yaml',
        'b.test.mjs/asks.yaml',
      ]);
      expect((await vitest([], { cwd, env: { SILENT: '1' } })).output).toMatch(/Tests +2 failed/);
    },
  );

  it('keeps the client that @openai/agents caches', async () => {
    const cwd = suite({
      'a.test.mjs': `import { Agent, run } from '@openai/agents';
        import { expect, test } from 'mockllm/vitest';
        for (const word of ['first', 'second'])
          test(word, async ({ mock }) => {
            mock.rule({ label: 'any', reply: word });
            expect((await run(new Agent({ name: 'a', model: 'm' }), 'Hi')).finalOutput).toBe(word);
          });`,
    });
    passes(await vitest([], { cwd }));
  });

  it('lets a request name a shared cassette, and prunes neither it nor what another test needs there', async () => {
    const cwd = suite({
      'a.test.mjs': `${ASK} import { expect, test } from 'mockllm/vitest';
        for (const word of ['a', 'b'])
          test(word, async ({ mock }) => expect(await ask(word, { baseURL: mock.urlFor('common') + '/v1' })).toBe('To ' + word));`,
    });
    const { env } = await gateway();
    passes(await vitest([], { cwd, env: { ...env, MOCKLLM_MODE: 'record' } }));
    passes(await underRun(['--prune', '--strict'], COMMANDS.vitest, { cwd }));
    expect(Object.keys(cassettesIn(join(cwd, 'cassettes')))).toEqual(['common.yaml']);
    expect(exchangesIn(join(cwd, 'cassettes'))).toHaveLength(2);
  });

  it('prunes the cassettes of a deleted file, and leaves those of a file that did not run', async () => {
    const source = `${ASK} import { test } from 'mockllm/vitest'; test('asks', () => ask('Hi'));`;
    const cwd = suite({ 'a.test.mjs': source, 'b.test.mjs': source, 'deep/c.test.mjs': source });
    passes(await underRun(['--record'], COMMANDS.vitest, { cwd, env: (await gateway()).env }));
    rmSync(join(cwd, 'deep/c.test.mjs'));
    writeFileSync(join(cwd, 'vitest.config.mjs'), "export default { test: { include: ['a.test.mjs'] } };");
    const { output } = await underRun(['--prune'], COMMANDS.vitest, { cwd });
    expect(output).toContain('pruned deep/__cassettes__/c.test.mjs/asks.yaml');
    expect(Object.keys(cassettesIn(join(cwd, '__cassettes__')))).toEqual([
      'a.test.mjs/asks.yaml',
      'b.test.mjs/asks.yaml',
    ]);
  });
});

describe('concurrent tests that share a client', () => {
  const body = 'async () => { await new Promise((done) => setTimeout(done, 50)); await ask(word); }';
  it.each([
    [
      'vitest',
      'a.test.mjs',
      `import { test } from 'mockllm/vitest'; ${APP} for (const word of ['a', 'b']) test.concurrent(word, ${body});`,
    ],
    [
      'jest',
      'a.test.js',
      `${APP.replace("import OpenAI from 'openai'", "const OpenAI = require('openai')").replace('export ', '')}
      for (const word of ['a', 'b']) test.concurrent(word, async () => { await (${body})(); expect(mockllm.journal()).toMatchObject([{ prompt: word }]); });`,
    ],
    [
      'node',
      'a.test.mjs',
      `import { describe, test } from 'mockllm/node-test'; ${APP}
      describe('s', { concurrency: true }, () => { for (const word of ['a', 'b']) test(word, ${body}); });`,
    ],
  ])('each get their own cassette in %s', async (runner, file, source) => {
    const config = '{ "testEnvironment": "mockllm/jest", "transform": {} }';
    const cwd = suite({ [file]: source, 'jest.config.json': config, 'package.json': '{}' });
    const [program, ...args] = COMMANDS[runner];
    passes(await exec(program, args, { cwd, env: { ...(await gateway()).env, MOCKLLM_MODE: 'record' } }));
    expect(Object.entries(cassettesIn(join(cwd, '__cassettes__')))).toEqual(
      ['a', 'b'].map((word) => [expect.stringMatching(`${word}.yaml`), expect.stringContaining(`prompt: ${word}`)]),
    );
    passes(await underRun([], COMMANDS[runner], { cwd }));
  });
});

describe('node:test', () => {
  it('keeps nothing of a test whose subtest or hook failed, or that skipped itself, also from CommonJS', async () => {
    const cwd = suite({
      'a.test.cjs': `const { afterEach, describe, it } = require('mockllm/node-test');
        const OpenAI = require('openai');
        const ask = () => new OpenAI().chat.completions.stream({ model: 'm', messages: [{ role: 'user', content: 'Hi' }] }).finalContent();
        it('good', async (t) => { await t.test('inner', ask); t.mockllm.journal()[0].prompt.length; });
        it('after', async (t) => { t.after(() => { throw new Error('no'); }); await ask(); });
        it('cleans', (t) => t.after(ask));
        it('callback', (_, done) => void ask().then(() => done()));
        it('subtest', async (t) => { await ask(); await t.test('inner', () => { throw new Error('no'); }); });
        it('skips', async (t) => { await ask(); t.skip(); });
        it('slow', { timeout: 1500 }, async () => { await ask(); await new Promise((done) => setTimeout(done, 2500)); });
        describe('hook', () => { afterEach(() => { throw new Error('no'); }); it('spoiled', ask); });`,
    });
    const { output } = await exec(process.execPath, ['--test'], {
      cwd,
      env: { ...(await gateway()).env, MOCKLLM_MODE: 'record' },
    });
    expect(Object.keys(cassettesIn(join(cwd, '__cassettes__/a.test.cjs.d'))), output).toEqual([
      'callback.yaml',
      'cleans.yaml',
      'good.yaml',
    ]);
  });
});

describe('under run', () => {
  it("catches an app that lets its .env override the variables, and leaves the gateway's other paths alone", async () => {
    const { env, requests } = await gateway();
    const cwd = suite({
      '.env': `OPENAI_BASE_URL=${env.OPENAI_BASE_URL}`,
      'main.mjs': `process.env.OPENAI_BASE_URL = '${env.OPENAI_BASE_URL}';
        await fetch(new URL('/health', process.env.OPENAI_BASE_URL), { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{"messages":[{}]}' });
        console.log(await (await import('./app.mjs')).ask('Hi'));`,
      'app.mjs': APP,
    });
    for (const flags of [['--record'], []])
      expect(await underRun(flags, ['node', 'main.mjs'], { cwd, env: { OPENAI_API_KEY: 'k' } })).toMatchObject({
        code: 0,
        stdout: 'To Hi\n',
      });
    expect(requests.map(({ url }) => url)).toEqual(['/health', '/v1/chat/completions', '/health']);
  });

  it("prunes nothing after a filter or a shard that only Playwright's config or script shows", async () => {
    const tests = ['one', 'two'].map((word) => `test('${word}', () => ask('${word}'));`).join('');
    const cwd = suite({ 'a.test.mjs': `${ASK} import { test } from 'mockllm/playwright'; ${tests}` });
    passes(await underRun(['--record'], COMMANDS.playwright, { cwd, env: (await gateway()).env }));
    writeFileSync(join(cwd, 'script'), `${COMMANDS.playwright.join(' ')} -gone`);
    passes(await underRun(['--prune', '--unfiltered'], ['sh', 'script'], { cwd }));
    writeFileSync(
      join(cwd, 'playwright.config.mjs'),
      'export default { fullyParallel: true, shard: { current: 1, total: 2 } };',
    );
    expect((await underRun(['--prune'], COMMANDS.playwright, { cwd })).output).toContain('one shard of several');
    expect(Object.keys(cassettesIn(join(cwd, '__cassettes__')))).toHaveLength(2);
  });

  it("a test's mock has the whole API, and sees only its own traffic at the run's server", async () => {
    const source = (word) => `${ASK} import { expect, test } from 'mockllm/vitest';
      test('scripts', async ({ mock }) => {
        const heard = [];
        mock.onExchange(({ marker }) => void heard.push(marker));
        mock.script('U1-a', [({ prompt }) => prompt + ' ${word}']);
        mock.rule({ label: 'r', prompt: /^rule/i, reply: { file: 'reply.txt' } });
        mock.queue.push('Queued');
        expect(() => mock.script('bad', ['x'])).toThrow('does not match the marker pattern');
        const gate = mock.gate('U1-a');
        const asked = ask('U1-a');
        await gate.reached();
        expect(mock.journal()).toMatchObject([{ state: 'started' }]);
        gate.open();
        expect([await asked, await ask('Rule'), await ask('Other')]).toEqual(['U1-a ${word}', 'From a file', 'Queued']);
        expect(await mock.waitFor('r', 'finished')).toMatchObject({ text: 'From a file' });
        await expect.poll(() => heard).toEqual(['U1-a', 'r', 'queue']);
        expect([mock.journal().length, mock.failures(), mock.recordedAt(), mock.queue.left()]).toEqual([3, [], undefined, []]);
        expect(mock.info().pid).not.toBe(process.pid);
        mock.reset();
        expect(mock.journal()).toEqual([]);
      });`;
    const cwd = suite({ 'a.test.mjs': source('a'), 'b.test.mjs': source('b'), 'reply.txt': 'From a file' });
    const { code, output } = await underRun(['--log', 'log.jsonl', '--report', 'run.html'], COMMANDS.vitest, { cwd });
    expect([code, output], output).toEqual([0, expect.stringContaining('mockllm: 6 scripted')]);
    expect(readFileSync(join(cwd, 'log.jsonl'), 'utf8').trim().split('\n')).toHaveLength(6);
  });

  it("records and replays a backend's call that comes after its test has ended", async () => {
    const cwd = suite({
      'backend.mjs': `${APP} import { createServer } from 'node:http'; import { writeFileSync } from 'node:fs';
        const server = createServer(async (request, response) => {
          await ask('First');
          response.end();
          setTimeout(() => ask('Title').then((title) => writeFileSync('title', title)).finally(() => process.exit()), 500);
        }).listen(0, () => console.log(server.address().port));`,
      'main.mjs': `import { spawn } from 'node:child_process'; import { once } from 'node:events'; import { startTestMock } from 'mockllm';
        const backend = spawn('node', ['backend.mjs']);
        const [port] = await once(backend.stdout, 'data');
        const { mock, finish } = await startTestMock({ file: 'main.mjs', titles: ['chat'] });
        await fetch('http://localhost:' + Number(port), { headers: { baggage: 'a=1, ' + mock.headers.baggage } });
        await finish(true);`,
    });
    const { env, requests } = await gateway();
    passes(await underRun(['--record'], ['node', 'main.mjs'], { cwd, env }));
    expect(exchangesIn(join(cwd, '__cassettes__'))).toMatchObject([{ prompt: 'First' }, { prompt: 'Title' }]);
    expect(JSON.stringify(requests.map(({ headers }) => headers))).not.toContain('mockllm');
    rmSync(join(cwd, 'title'));
    passes(await underRun([], ['node', 'main.mjs'], { cwd }));
    expect(readFileSync(join(cwd, 'title'), 'utf8')).toBe('To Title');
  });

  it('passes a name on through two services, by fetch, node:http and node:http2, with requests interleaved', async () => {
    const cwd = suite({
      'main.mjs': `import http from 'node:http'; import http2 from 'node:http2'; import { once } from 'node:events'; import { text } from 'node:stream/consumers';
        const start = async (server) => { await once(server.listen(0), 'listening'); return 'http://localhost:' + server.address().port; };
        const echo = (request, response) => response.end(request.headers['x-mockllm-cassette'] ?? 'none');
        const [last, last2] = [await start(http.createServer(echo)), await start(http2.createServer(echo))];
        const session = http2.connect(last2);
        const ways = [
          () => fetch(last).then((response) => response.text()),
          () => new Promise((resolve) => http.get(last, (response) => resolve(text(response)))),
          () => text(session.request({ ':path': '/' })),
        ];
        const first = await start(http.createServer((request, response) =>
          request.resume().on('end', () => setTimeout(async () => response.end((await Promise.all(ways.map((way) => way()))).join()), Math.random() * 20))));
        const call = (name) => fetch(first, { method: 'POST', body: 'x'.repeat(200000), headers: name ? { 'x-mockllm-cassette': name } : {} }).then((response) => response.text());
        for (const round of [['a', 'b', 'c'], ['', 'd', '']]) console.log((await Promise.all(round.map(call))).join(' '));
        process.exit();`,
    });
    const { stdout } = await underRun([], ['node', 'main.mjs'], { cwd });
    expect(stdout).toBe('a,a,a b,b,b c,c,c\nnone,none,none d,d,d none,none,none\n');
  });
});
