import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { answering } from '../support/chat.js';
import { cassettesIn, cli, exchangesIn, provider } from '../support/harness.js';
import { COMMANDS, exec, PYTHON, suite, underRun } from './runner.js';

// One suite, written for each runner. Its app makes its client at import time, and swallows every error.

vi.setConfig({ testTimeout: 300_000 });

const APP = `
const OpenAI = require('openai');
const { appendFileSync, existsSync, writeFileSync } = require('node:fs');
const client = new OpenAI({ maxRetries: 0 });
exports.ask = async (name, content) => {
  const messages = [{ role: 'user', content }];
  const said = await client.chat.completions.stream({ model: process.env.MODEL ?? 'm', messages }).finalContent().catch(() => 'swallowed');
  appendFileSync('said', name + ' ' + said + '\\n');
};
exports.failOnce = () => { if (!existsSync('tried')) { writeFileSync('tried', ''); throw new Error('first try'); } };
exports.fail = () => { throw new Error('broken'); };`;

const PYTHON_APP = `
import httpx, json, os
client = httpx.Client(base_url=os.environ["OPENAI_BASE_URL"])
def ask(name, content):
    body = {"model": os.environ.get("MODEL", "m"), "stream": True, "messages": [{"role": "user", "content": content}]}
    lines = client.post("/chat/completions", json=body).text.splitlines()
    said = "".join(json.loads(line[6:])["choices"][0]["delta"].get("content", "") for line in lines if line.startswith("data: {"))
    with open("said", "a") as file: file.write(f"{name} {said or 'swallowed'}\\n")
def failOnce():
    if not os.path.exists("tried"):
        open("tried", "w").close()
        raise Exception("first try")
def fail(): raise Exception("broken")`;

/** A test is `[name, calls, variant]`, and a call is a prompt or the name of a function of the app. */
const callsOf = (name, calls) =>
  calls.map((call) => (/^fail/.test(call) ? `app.${call}()` : `app.ask("${name}", "${call}")`));

const javascript = (head, before) => (tests) =>
  [
    head,
    `${before}(() => app.ask('outside', 'Warm up'));`,
    ...tests.map(
      ([name, calls, variant]) =>
        `test${variant ? `.${variant}` : ''}('${name}', async () => { ${callsOf(name, calls)
          .map((call) => `await ${call};`)
          .join(' ')} });`,
    ),
  ].join('\n');

const python = (tests) =>
  [
    'import app, pytest',
    '@pytest.fixture(scope="module", autouse=True)\ndef warm(): app.ask("outside", "Warm up")',
    ...tests.map(
      ([name, calls, variant]) =>
        `${variant ? `@pytest.mark.${variant}\n` : ''}def test_${name}(): ${callsOf(name, calls).join('; ') || 'pass'}`,
    ),
  ].join('\n');

const APP_FIRST = "import app from './app.cjs';";

const RUNNERS = {
  vitest: {
    file: 'a.test.mjs',
    source: javascript(
      `${APP_FIRST} import { test } from 'mockllm/vitest'; import { beforeAll } from 'vitest';`,
      'beforeAll',
    ),
    retry: ['--retry=1'],
    filter: ['-t', 'one'],
  },
  playwright: {
    file: 'a.test.mjs',
    source: javascript(`${APP_FIRST} import { test } from 'mockllm/playwright';`, 'test.beforeAll'),
    retry: ['--retries=1'],
    filter: ['-g', 'one'],
  },
  jest: {
    file: 'a.test.js',
    source: javascript("const app = require('./app.cjs'); if (process.env.RETRY) jest.retryTimes(1);", 'beforeAll'),
    files: { 'jest.config.json': '{ "testEnvironment": "mockllm/jest", "transform": {} }' },
    retry: [],
    filter: ['-t', 'one'],
  },
  node: {
    file: 'a.test.mjs',
    source: javascript(`${APP_FIRST} import { before, test } from 'mockllm/node-test';`, 'before'),
    filter: ['--test-name-pattern', 'one'],
  },
  pytest: { file: 'test_a.py', source: python, retry: ['--reruns', '1'], filter: ['-k', 'one'], prefix: 'test_' },
};

const TESTS = [
  ['one', ['Hello']],
  ['two', ['Hello']],
  ['three', ['Third']],
];

async function project(runner) {
  const { file, source, files, prefix = '' } = RUNNERS[runner];
  const cwd = suite({ 'app.cjs': APP, 'app.py': PYTHON_APP, 'package.json': '{}', ...files });
  const { url, requests } = await provider(answering((_, { index }) => `n${index}`));
  const own = { OPENAI_BASE_URL: `${url}/v1`, OPENAI_API_KEY: 'real', PYTHONDONTWRITEBYTECODE: '1' };
  const dir = join(cwd, '__cassettes__', runner === 'node' ? `${file}.d` : file);
  /** Runs some tests. With `flags` that is under `run`. The command is in a script, where `run` cannot read it. */
  async function run(tests, { flags, args = [], env } = {}) {
    writeFileSync(join(cwd, file), source(tests));
    writeFileSync(join(cwd, 'script'), [...COMMANDS[runner], ...args].join(' '));
    writeFileSync(join(cwd, 'said'), '');
    const options = { cwd, env: { ...own, ...env } };
    const result = await (flags ? underRun(flags, ['sh', 'script'], options) : exec('sh', ['script'], options));
    const said = readFileSync(join(cwd, 'said'), 'utf8').split('\n');
    return { ...result, said: said.filter((line) => line && !line.startsWith('outside')).sort() };
  }
  const saved = () =>
    (existsSync(dir) ? readdirSync(dir) : []).flatMap((name) =>
      name.startsWith('outside') ? [] : name.slice(prefix.length, -5),
    );
  return { cwd, dir, run, saved, requests };
}

const passes = ({ code, output }) => expect(code, output).toBe(0);

describe.each(Object.keys(RUNNERS).filter((name) => name !== 'pytest' || PYTHON))('%s', (runner) => {
  const { retry, filter } = RUNNERS[runner];

  it.each(runner === 'pytest' ? ['under run'] : ['by itself', 'under run'])(
    '%s, keeps what passed and fails what broke',
    async (how) => {
      const { cwd, dir, run, saved, requests } = await project(runner);
      const [recording, replaying] =
        how === 'under run' ? [{ flags: ['--record'] }, { flags: [] }] : [{ env: { MOCKLLM_MODE: 'record' } }, {}];
      const flaky = retry ? [['flaky', ['Again', 'failOnce']]] : [];
      const recorded = await run([...TESTS, ...flaky, ['broken', ['Lost', 'fail']]], {
        ...recording,
        args: retry,
        env: { ...recording.env, RETRY: '1' },
      });
      expect(recorded.code, recorded.output).toBe(1);
      expect(saved()).toEqual([...flaky.map(([name]) => name), 'one', 'three', 'two']);
      const kept = exchangesIn(dir).filter(({ prompt }) => prompt === 'Again');
      const tries = recorded.said
        .filter((line) => line.startsWith('flaky'))
        .map((line) => Number(line.slice('flaky n'.length)));
      expect(kept.map(({ reply }) => reply[0].text)).toEqual(flaky.map(() => `n${Math.max(...tries)}`));
      expect(existsSync(join(cwd, 'cassettes'))).toBe(['playwright', 'pytest'].includes(runner));

      const sent = requests.length;
      const replayed = await run(TESTS.toReversed(), { ...replaying, env: { MODEL: 'newer' } });
      passes(replayed);
      expect(replayed.said).toEqual(recorded.said.filter((line) => /^(one|two|three)/.test(line)));
      expect(replayed.output).toMatch(/(mockllm|test_three): drift: .*three.yaml.*newer/);

      const before = cassettesIn(dir);
      const broken = await run([TESTS[0], ['two', ['Changed']], ['three', []]], replaying);
      expect(broken.code).toBe(1);
      expect(broken.output).toMatch(/2 failed|fail 2/);
      expect(broken.output).toMatch(/no recording answers.*Changed/);
      expect(broken.output).toMatch(/made no request, but \S+three.yaml holds 1 exchange/);
      expect(cassettesIn(dir)).toEqual(before);
      expect(requests).toHaveLength(sent);
    },
  );

  it("prunes only deleted tests' cassettes, and none after a filter or .only", async () => {
    const { cwd, run, saved } = await project(runner);
    passes(await run(TESTS, { flags: ['--record'] }));
    const [one, two] = TESTS;
    const filtered = await run([one, two], { flags: ['--prune'], args: filter });
    expect([filtered.code, filtered.output]).toEqual([0, expect.stringContaining('nothing was pruned')]);
    if (runner !== 'pytest') {
      const focused = await run([[...one, 'only'], two], { flags: ['--prune'] });
      expect([focused.code, focused.output]).toEqual([
        0,
        expect.stringMatching(/nothing was pruned, since .* has .only/),
      ]);
    }
    expect(saved()).toEqual(['one', 'three', 'two']);

    passes(await run([one, [...two, 'skip']], { flags: ['--report', 'run.json'] }));
    expect((await cli(['check', '--report', 'run.json'], { cwd })).stdout).toMatch(
      /three.yaml:\d+: unused.*\n.*1 problem/,
    );
    expect((await cli(['prune', '--report', 'run.json'], { cwd })).code).toBe(0);
    expect(saved()).toEqual(['one', 'two']);
    passes(await run([one], { flags: ['--prune'] }));
    expect(saved()).toEqual(['one']);
  });
});

describe('pytest', () => {
  it.skipIf(!PYTHON)('records and replays under xdist, with parameters apart and a call at import time', async () => {
    const { cwd, requests } = await project('pytest');
    const { url } = await provider((request, response) => {
      requests.push(request);
      answering(({ messages }) => `To ${messages[0].content}`)(request, response);
    });
    writeFileSync(
      join(cwd, 'test_b.py'),
      `import app, httpx, pytest
app.ask("import", "Start")
class TestChat:
    @pytest.mark.parametrize("text", ["Hello", "Hello!", "a::b", "x/y"])
    def test_greets(self, text): app.ask(text, text)
def test_names_itself(mockllm): assert mockllm.headers["x-mockllm-cassette"]
@pytest.mark.mockllm(record=False, fallback="Scripted")
def test_options(): app.ask("options", "Anything")`,
    );
    const run = async (flags, ...args) => {
      rmSync(join(cwd, 'said'), { force: true });
      passes(
        await underRun(flags, [...COMMANDS.pytest, ...args], {
          cwd,
          env: { OPENAI_BASE_URL: `${url}/v1`, PYTHONDONTWRITEBYTECODE: '1' },
        }),
      );
      return [...new Set(readFileSync(join(cwd, 'said'), 'utf8').split('\n'))].sort();
    };
    const recorded = await run(['--record'], '-n', '2');
    expect(recorded).toEqual(
      expect.arrayContaining(['Hello To Hello', 'Hello! To Hello!', 'import To Start', 'options Scripted']),
    );
    expect(Object.keys(cassettesIn(join(cwd, '__cassettes__')))).toHaveLength(4);
    expect(requests.filter(({ body }) => body.messages[0].content === 'Start')).toHaveLength(1);
    const sent = requests.length;
    expect(await run(['--strict'], '-n', '3')).toEqual(recorded);
    expect(await run([])).toEqual(recorded);
    expect(requests).toHaveLength(sent);
    const forgotten = await underRun([], COMMANDS.pytest.slice(0, -2), { cwd });
    expect(forgotten.output).toContain('pytest needs -p mockllm');
  });
});
