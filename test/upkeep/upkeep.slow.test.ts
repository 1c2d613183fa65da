import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { filterIn, shardIn } from '../../src/upkeep/coverage.js';
import { project } from '../cli/app.js';
import { answering, ask, chunk, round, SSE, system, tools, user } from '../support/chat.js';
import { cassettesIn, cli, editCassettes, exchangesIn, folder, record, send, serve } from '../support/harness.js';

const KEY = `sk-proj-${'Ab3dE6'.repeat(6)}`;
const json = async (args) => JSON.parse((await cli([...args, '--json'])).stdout);

function weather() {
  const usage = { usage: { prompt_tokens: 60, completion_tokens: 9, cost: 0.25 } };
  const call = answering({ tool: 'get_weather', args: { city: 'Paris' } });
  return record(
    (request, response) =>
      request.index === 0
        ? call(request, response)
        : response.writeHead(200, SSE).end(`${chunk({ content: 'Warm.\u001b[2J' }, 'stop', usage)}data: [DONE]\n\n`),
    async (mock) => {
      const start = [system('Be brief.'), user('Is it warm?')];
      await ask(mock, start, { tools: tools('get_weather') });
      await ask(mock, [...start, ...round('get_weather', '21', 'call_1', { city: 'Paris' })], {
        tools: tools('get_weather'),
      });
    },
  );
}

describe('ls and show', () => {
  it('list turns, tokens, cost and age', async () => {
    const { dir } = await weather();
    const at = new Date(Date.now() - 40.5 * 86_400_000).toISOString();
    editCassettes(dir, (text) => text.replace(/"at": ?"[^"]*"/, `"at": "${at}"`));
    expect(await json(['ls', dir])).toMatchObject([
      { name: 'is-it-warm', exchanges: 2, turns: 1, tokens: { input: 60, output: 9 }, cost: 0.25, ageDays: 40 },
    ]);
    expect((await cli(['ls', dir])).stdout).toMatch(/is-it-warm\.yaml +2 +1 +60 +9 +\$0\.2500 +40d/);
    expect((await json(['check', dir, '--max-age', '5w'])).problems).toMatchObject([{ kind: 'old', line: 2 }]);
    expect((await cli(['check', dir, '--max-age', '41'])).code).toBe(0);
  });

  it('print a transcript that no terminal would obey', async () => {
    const { dir } = await weather();
    const { stdout } = await cli(['show', dir]);
    expect(stdout.match(/^ {2}\w+: .*/gm).map((line) => line.trim().replace(/ +/g, ' '))).toEqual([
      'system: Be brief.',
      'user: Is it warm?',
      'tool: get_weather {"city":"Paris"}',
      'result: 21',
      'assistant: Warm.\uFFFD[2J',
    ]);
    expect((await json(['show', dir]))[0].exchanges[0].reply[0].tool).toBe('get_weather');
  });
});

describe('check', () => {
  it('names each broken cassette by line', async () => {
    const dir = folder({ 'a.yaml': 'prompt: a\nreplay: A\n', 'b.yaml': 'prompt: b\nreply: B\n---\nprompt: [c\n' });
    const { code, stdout } = await cli(['check', '.'], { cwd: dir });
    expect(code).toBe(1);
    expect(stdout).toMatch(/a\.yaml:2: broken: replay: unknown key \(did you mean "reply"\?\)\n.*b\.yaml:\d: broken: /);
  });

  it.each([
    ['a prompt', `prompt: use ${KEY}\nreply: ok`],
    ['chunks', `prompt: a\nreply:\n  - text: [${KEY.slice(0, 5)}, ${KEY.slice(5, 12)}, ${KEY.slice(12)}]`],
    ['arguments', `prompt: a\ntool: login\nargs: { key: ${KEY} }`],
    ['a header', `prompt: a\nreply: ok\nheaders: { x-api-key: ${KEY.slice(8)} }`],
    ['a comment', `# ${KEY}\nprompt: a\nreply: ok`],
    ['a broken file', `prompt: a\nreply: ok\nend: ${KEY}`],
    ['a broken file, where the message is cut short', `prompt: a\nreply: ok\nend: a-long-wrong-value ${KEY}`],
  ])('finds a secret in %s, and never prints it', async (_, text) => {
    const dir = folder({ 'a.yaml': text });
    const [checked, ...others] = await Promise.all(
      [['check'], ['check', '--json'], ['show'], ['ls', '--json']].map((args) => cli([...args, dir])),
    );
    expect(checked).toMatchObject({ code: 1, stdout: expect.stringContaining(': secret: ') });
    expect(JSON.stringify([checked, others])).not.toContain('Ab3dE6');
  });

  it('leaves a signature that looks like a key', async () => {
    const dir = folder({ 'a.yaml': `prompt: a\nreply:\n  - reasoning: hm\n    signature: gAAA-${KEY}\n` });
    expect(await json(['check', dir])).toMatchObject({ ok: true, exchanges: 1 });
  });

  it('finds one request with two answers, unless cassettes are selected by name', async () => {
    const replies = ['Yes', 'No', 'Same', 'Same'];
    const { dir } = await record(
      answering((_, { index }) => replies[index]),
      async (mock) => {
        for (const cassette of ['a', 'b']) await ask(mock, 'Well?', { cassette });
        for (const cassette of ['a', 'b']) await ask(mock, 'And?', { cassette });
      },
    );
    expect((await json(['check', dir])).problems).toMatchObject([
      { kind: 'ambiguous', file: join(dir, 'a.yaml'), message: expect.stringContaining('b.yaml:2') },
    ]);
    expect((await cli(['check', dir, '--isolated'])).code).toBe(0);
  });
});

describe('a secret that is split across frames', () => {
  const pieces = ['acct', '_99', '17 ok'];
  const logprobs = (token) =>
    chunk({ content: token }).replace('"delta"', `"logprobs":{"content":[{"token":"${token}"}]},"delta"`);

  it.each([
    ['an unknown API', '/custom', pieces.map((piece) => `data: {"piece":"${piece}"}\n\n`)],
    [
      'a field that mockllm does not know',
      '/v1/chat/completions',
      [...pieces.map((piece) => chunk({ piece })), chunk({}, 'stop'), 'data: [DONE]\n\n'],
    ],
    ['logprobs', '/v1/chat/completions', [...pieces.map(logprobs), chunk({}, 'stop'), 'data: [DONE]\n\n']],
  ])('of %s is found by check, and removed by prune', async (_, path, frames) => {
    const body = (content) => ({ model: 'm', stream: true, messages: [system('I am acct_5.'), user(content)] });
    const { dir } = await record(
      (_request, response) => response.writeHead(200, SSE).end(frames.join('')),
      async ({ url }) => {
        for (const content of ['gone', 'kept']) await send(`${url}/@a${path}`, { body: body(content) });
      },
    );
    const redact = ['--redact', 'acct_\\d+'];
    expect((await json(['check', dir, '--redact', 'acct_9917'])).problems).toMatchObject([
      { kind: 'secret' },
      { kind: 'secret' },
    ]);
    const script = `await fetch(process.env.MOCKLLM_URL + '${path}', { method: 'POST', body: '${JSON.stringify(body('kept'))}' })`;
    const command = [process.execPath, '--input-type=module', '-e', script];
    expect((await cli(['run', '--cassettes', dir, '--prune', ...redact, '--', ...command])).stderr).toContain(
      'pruned 1',
    );
    expect(cassettesIn(dir)['a.yaml']).not.toContain('acct');
    expect((await cli(['check', dir, ...redact])).code).toBe(0);
    const replayed = await send(`${(await serve({ cassettes: dir, redact: redact[1] })).url}${path}`, {
      body: body('kept'),
    });
    expect(replayed.text.match(/(?<="(piece|content)":")[^"]*/g).join('')).toBe('[REDACTED] ok');
  });
});

describe('prune', () => {
  async function sharded() {
    const made = await project();
    await made.record(['one', 'two', 'old']);
    await made.run(['--report', '1.json'], ['one', '--shard=1/2']);
    await made.run(['--report', '2.json', '--shard', '2/2'], ['two']);
    return made;
  }

  it("merges the shards' reports, in another checkout with other line ends", async () => {
    const cwd = folder();
    cpSync((await sharded()).cwd, cwd, { recursive: true });
    editCassettes(cwd, (text) => text.replaceAll('\n', '\r\n'));
    const reports = ['--report', '1.json', '2.json'];
    expect(await cli(['check', ...reports], { cwd })).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^cassettes\/old\.yaml:2: unused/),
    });
    const dry = await cli(['prune', ...reports, '--dry-run', '--json'], { cwd });
    expect(JSON.parse(dry.stdout)).toMatchObject({ kept: 2, removed: [{ prompt: 'old' }] });
    expect(exchangesIn(cwd)).toHaveLength(3);
    expect((await cli(['prune', ...reports], { cwd })).stdout).toContain('removed 1 of 3 exchanges');
    expect(exchangesIn(cwd).map(({ prompt }) => prompt)).toEqual(['one', 'two']);
  });

  it('refuses reports that are incomplete, failed, filtered, unfinished or stale', async () => {
    const { mockllm, run, cwd } = await sharded();
    const refusal = async (...reports) => {
      const { code, stderr } = await mockllm(['prune', '--report', ...reports]);
      expect([code, exchangesIn(cwd).length]).toEqual([2, 3]);
      return stderr;
    };
    expect(await refusal('1.json', '1.json')).toContain('shard 2/2 is missing');
    await run(['--report', 'failed.json'], ['one'], { EXIT: '1' });
    expect(await refusal('failed.json')).toContain('failed run');
    await run(['--report', 'filtered.json'], ['one', '-t']);
    expect(await refusal('filtered.json')).toContain('filtered run');
    await run(['--report', 'idle.json'], []);
    expect(await refusal('idle.json')).toContain('failed run');
    const idle = JSON.parse(readFileSync(join(cwd, 'idle.json'), 'utf8'));
    writeFileSync(join(cwd, 'idle.json'), JSON.stringify({ ...idle, passed: true }));
    expect(await refusal('idle.json')).toContain('used 0 of 3 exchanges');
    writeFileSync(join(cwd, 'killed.json'), '');
    expect(await refusal('killed.json')).toContain('did not finish');
    const file = join(cwd, 'cassettes/old.yaml');
    writeFileSync(file, readFileSync(file, 'utf8').replace('prompt: old', 'prompt: new'));
    expect(await refusal('1.json', '2.json')).toContain('1.json is stale');
  });

  it.each([
    'npx vitest run -t greets',
    'npx vitest run chat',
    'vitest --run chat',
    'playwright test --workers=1 chat',
    'pytest -kfoo',
    'pytest tests/unit',
    'go test ./pkg/a',
    'npm t -- chat',
    'npm test -- chat',
    'npx playwright test --grep=@smoke',
    'npx playwright test --last-failed',
    'jest --testPathPatterns chat',
    'python -m pytest -m slow',
    'pytest tests/test_a.py::test_b',
    'node --test --test-name-pattern=x',
    'go test -run TestChat ./...',
    'node --test test/cli/run.test.ts',
  ])('takes "%s" for a filtered run', (line) => {
    expect(filterIn(line.split(' '))).toContain('looks like a test filter');
    expect(filterIn(['sh', '-c', line])).toContain('looks like a test filter');
  });

  it.each([
    'npm test',
    'npx vitest run',
    'npx playwright test --shard 1/3',
    'python -m pytest tests -x',
    'go test ./...',
  ])('takes "%s" for an unfiltered run', (line) => expect(filterIn(line.split(' '))).toBeUndefined());

  it.each(['--shard 2/3', '--test-shard=2/3', '--splits 3 --group 2'])('reads the shard in %s', (line) => {
    expect(shardIn(line.split(' '))).toEqual({ index: 2, total: 3 });
  });
});
