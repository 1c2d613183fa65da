import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import format1 from '../cassette/format-1/expected.json' with { type: 'json' };
import { ask, chunk, round, SSE, system, tools, user } from '../support/chat.js';
import { cassettesIn, cli, editCassettes, folder, ROOT, send, serve } from '../support/harness.js';
import { randomId, recordInto, recordSuite, repository } from './support.js';

const KIND = 'You are a guide.\nBe kind to all.';
const SUITE = { ants: [KIND, 'Small.', 'Busy.'], bees: [KIND, 'Loud.'] };

async function committed(path = 'cassettes') {
  const repo = repository();
  const cassettes = join(repo.dir, path);
  await recordSuite(cassettes, SUITE);
  repo.commit();
  const review = async (...args) => JSON.parse((await repo.mockllm(['diff', '--json', ...args])).stdout);
  return { ...repo, cassettes, review };
}

const changesIn = ({ cassettes }) =>
  cassettes.flatMap(({ conversations }) =>
    conversations.flatMap(({ exchanges }) => exchanges.flatMap(({ changes }) => changes)),
  );

describe('diff', () => {
  test('tells a new reply once, and a new system prompt once for each conversation', async () => {
    const { cassettes, mockllm, review, commit } = await committed();
    const fair = KIND.replace('kind', 'fair');
    await recordSuite(cassettes, { ants: [fair, 'Tiny.', 'Busy.'], bees: [fair, 'Loud.'] });
    const prompt = { about: 'shown', part: 'system prompt', before: KIND, after: fair };
    expect(changesIn(await review())).toEqual([
      prompt,
      { about: 'said', part: 'reply', before: 'Small.', after: 'Tiny.' },
      prompt,
    ]);
    const { stdout, code } = await mockllm(['diff', '--exit-code']);
    expect([code, stdout]).toEqual([1, expect.stringMatching(/- Be kind to all\.\n +\+ Be fair to all\./)]);
    commit();
    expect(await mockllm(['diff', '--exit-code'])).toMatchObject({
      code: 0,
      stdout: 'No cassette has changed since HEAD.\n',
    });
    expect((await review('HEAD~1')).totals).toMatchObject({ changed: 2, added: 0, removed: 0 });
  });

  test('shows results, calls, tokens and fields, and no ids, timing or per-run values', async () => {
    const { cassettes, mockllm, review, commit } = await committed();
    const recordOrder = (total, args, usage, options) => {
      const [id, dir] = [randomId('call'), `/tmp/${randomId('job')}`];
      const call = {
        index: 0,
        id,
        type: 'function',
        function: { name: 'pay', arguments: JSON.stringify({ ...args, dir }) },
      };
      const body = chunk({ tool_calls: [call] }, 'tool_calls', { id: randomId('chatcmpl'), created: total, usage });
      const messages = [system(`Work in ${dir}`), user('Pay'), ...round('get', `{"total":${total}}`, randomId('call'))];
      const upstream = (_, response) =>
        response.writeHead(200, { ...SSE, 'x-request-id': id }).end(`${body}data: [DONE]\n\n`);
      return recordInto(cassettes, upstream, (server) => ask(server, messages, { tools: tools('get', 'pay') }), {
        staged: false,
        cassettes: join(cassettes, 'pay.yaml'),
        ...options,
      });
    };
    await recordOrder(12, { sum: 12 }, { prompt_tokens: 5, completion_tokens: 2, old: 1 });
    commit();
    await recordOrder(12, { sum: 12 }, { prompt_tokens: 5, completion_tokens: 2, old: 2 }, { force: true });
    expect((await review()).cassettes).toEqual([]);

    await recordOrder(15, { sum: 15 }, { prompt_tokens: 6, completion_tokens: 2, details: { audio: 0 } });
    expect((await review()).cassettes[0].conversations[0].exchanges).toMatchObject([
      {
        changes: [
          { about: 'shown', part: 'the result of get', before: '{"total":12}', after: '{"total":15}' },
          { about: 'called', part: 'call to pay' },
        ],
        tokens: { before: { input: 5, output: 2 }, after: { input: 6, output: 2 } },
        fields: { added: ['usage.details'], dropped: ['usage.old'] },
      },
    ]);
    const { stdout } = await mockllm(['diff']);
    expect(stdout).not.toMatch(/call_|chatcmpl|created|wait/);
    expect(new Set(stdout.match(/job_\w+/g)).size).toBe(1);
  });

  test('finds untracked, deleted and renamed files, among the tests’ own too, from a subfolder', async () => {
    const { dir, cassettes, mockllm } = await committed('app/test/__cassettes__/a.test.js');
    renameSync(join(cassettes, 'all.yaml'), join(cassettes, 'moved.yaml'));
    editCassettes(cassettes, (text) => text.replace('Loud.', 'Noisy.'));
    mkdirSync(join(dir, 'app/cassettes'));
    writeFileSync(join(dir, 'app/cassettes/new one.yaml'), 'prompt: Hi\nreply: Hello\n');
    const files = async () =>
      JSON.parse((await mockllm(['diff', '--json'], join(dir, 'app'))).stdout).cassettes.map(
        ({ file, status, conversations }) => [file, status, conversations.length],
      );
    expect(await files()).toEqual([
      ['cassettes/new one.yaml', 'added', 1],
      ['test/__cassettes__/a.test.js/moved.yaml', 'renamed', 1],
    ]);
    rmSync(join(dir, 'app/test'), { recursive: true });
    expect((await files())[1]).toEqual(['test/__cassettes__/a.test.js/all.yaml', 'removed', 2]);
  });

  test('shows a last line break, and a request that is no longer streamed', async () => {
    const { cassettes, mockllm } = await committed();
    await recordSuite(cassettes, { ...SUITE, bees: [KIND, 'Loud.\n'] });
    editCassettes(cassettes, (text) => text.replace(/stream: (\w+)/, (_, was) => `stream: ${was !== 'true'}`));
    const { stdout } = await mockllm(['diff']);
    expect(stdout).toMatch(/- Loud\.\n +\+ Loud\.⏎\n/);
    expect(stdout).toMatch(/streamed:\n +- \w+\n +\+ \w+\n/);
  });

  test('says so where it finds no cassette to compare', async () => {
    const { cassettes, mockllm } = await committed();
    expect((await mockllm(['diff'])).stderr).toBe('');
    expect((await mockllm(['diff'], cassettes)).stderr).toContain('found no cassettes below this folder');
  });

  test('compares a response that is no conversation', async () => {
    const { cassettes, review, commit } = await committed();
    const recordModels = (...ids) =>
      recordInto(
        cassettes,
        (_, response) =>
          response
            .writeHead(200, { 'content-type': 'application/json' })
            .end(JSON.stringify({ id: randomId('list'), data: ids.map((id) => ({ id })) })),
        ({ url }) => send(`${url}/v1/things`, { method: 'GET' }),
        { staged: false },
      );
    await recordModels('small');
    commit();
    await recordModels('large');
    expect(changesIn(await review())).toEqual([
      { about: 'said', part: 'response', before: 'data[].id: small', after: 'data[].id: large' },
    ]);
  });

  test('shows nothing for recordings of format 1 that have only been filled in', async () => {
    const source = `${ROOT}/test/cassette/format-1`;
    const { dir, commit, mockllm } = repository({ 'cassettes/all.yaml': cassettesIn(source)['all.yaml'] });
    commit();
    const mock = await serve({ cassettes: join(dir, 'cassettes'), accept: true });
    for (const { path, body } of format1)
      await send(mock.url + path, { body: body.replace('LONG', 'A long prompt. '.repeat(600)) });
    await mock.close({ passed: true });
    expect(cassettesIn(dir)['cassettes/all.yaml']).toContain('mockllm: 2');
    expect((await mockllm(['diff'])).stdout).toBe('No cassette has changed since HEAD.\n');
  });

  test("keeps users' text as text, and secrets out, in every form", async () => {
    const { cassettes, mockllm } = await committed();
    const key = `sk-ant-api03-${'Zx9Qw8Er7Ty6'.repeat(8)}`;
    const reply = `\`\`\`\n<script>alert(1)</script> \u001b[2J ${key}`;
    writeFileSync(join(cassettes, 'odd.yaml'), `prompt: "@all \`x\` <b>"\nreply: ${JSON.stringify(reply)}\n`);
    const [plain, markdown, html, json] = await Promise.all(
      [[], ['--markdown'], ['--html'], ['--json']].map(async (flags) => (await mockllm(['diff', ...flags])).stdout),
    );
    for (const output of [plain, markdown, html, json])
      expect([output.includes(key), output.includes('\u001b')]).toEqual([false, false]);
    expect(markdown).toMatch(/^`` @all `x` <b> ``\n\n````diff\n.*\n````$/ms);
    expect(html).toMatch(/^<!doctype html>/i);
    expect(html).not.toContain('<script>alert');
  });

  test('names a broken cassette, an unknown ref, a missing path, and a folder that git does not track', async () => {
    const { cassettes, mockllm } = await committed();
    editCassettes(cassettes, (text) => text.replace('finish:', 'finsh:'));
    expect(await mockllm(['diff'])).toMatchObject({ code: 1, stdout: expect.stringMatching(/all\.yaml:\d+: finsh/) });
    expect(await mockllm(['diff', 'nope'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no commit "nope"'),
    });
    expect(await mockllm(['diff', 'HEAD', 'nope'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('nope does not exist'),
    });
    expect(await cli(['diff'], { cwd: folder() })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('not a git repository'),
    });
  });
});

describe('init', () => {
  const textIn = (dir, name) => readFileSync(join(dir, name), 'utf8');

  test('makes git diff a cassette as a transcript, from a subfolder, and does nothing the second time', async () => {
    const { dir, git, mockllm, cassettes } = await committed('my app/__cassettes__/a.test.js');
    const app = join(dir, 'my app');
    await mockllm(['init', 'my tapes'], app);
    const written = () => [textIn(app, 'mockllm.yaml'), textIn(app, '.gitattributes'), textIn(dir, '.git/config')];
    const first = written();
    expect([(await mockllm(['init'], app)).stdout, written()]).toEqual(['all is set up already\n', first]);
    expect(git('check-attr', 'merge', 'my app/my tapes/deep/x.yaml', 'my app/mockllm.yaml')).toMatch(
      /mockllm\n.*unspecified\n/,
    );
    await recordSuite(cassettes, { ...SUITE, ants: [KIND, 'Very small.', 'Busy.'] });
    expect(git('diff').match(/^[-+] .*/gm)).toEqual(['-  reply: Small.', '+  reply: Very small.']);
  });

  test("keeps a reply's control characters out of git's diff", async () => {
    const { cassettes, mockllm, git } = await committed();
    await mockllm(['init']);
    await recordSuite(cassettes, { ...SUITE, bees: [KIND, 'Loud\u001b[2J'] });
    expect(git('diff')).toContain('+  reply: Loud\uFFFD[2J');
  });

  test('in a clone, sets up git and changes no file', async () => {
    const origin = await committed();
    await origin.mockllm(['init']);
    origin.commit();
    const dir = folder();
    origin.git('clone', '-q', '.', dir);
    const { git, mockllm } = repository({}, dir);
    await mockllm(['init']);
    expect([git('status', '--porcelain'), git('config', 'merge.mockllm.driver')]).toEqual([
      '',
      expect.stringContaining('git-merge'),
    ]);
  });

  test("overwrites nothing of the user's", async () => {
    const own = { 'mockllm.yaml': 'cassettes: tapes\n', '.gitattributes': 'tapes/** merge=binary' };
    const { dir, git, mockllm } = repository(own);
    git('config', 'diff.mockllm.textconv', 'cat');
    expect((await mockllm(['init'])).stdout).toContain('kept your own merge attribute');
    expect(textIn(dir, 'mockllm.yaml')).toBe(own['mockllm.yaml']);
    expect(git('check-attr', 'diff', 'merge', '--', 'tapes/x.yaml')).toMatch(/diff: mockllm\n.*merge: binary\n/);
    expect(git('config', 'diff.mockllm.textconv')).toBe('cat\n');
  });

  test('outside a repository, writes a config that mockllm reads', async () => {
    const cwd = folder({ 'cassettes/a.yaml': 'prompt: Hi\nreply: Hello\n' });
    expect(await cli(['init'], { cwd })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('no git repository'),
    });
    expect((await cli(['check'], { cwd })).code).toBe(0);
  });
});
