import { mkdirSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { project } from '../cli/app.js';
import { recorded, setClock } from '../match/support.js';
import { exec } from '../plugins/runner.js';
import { ask } from '../support/chat.js';
import { BIN, cassettesIn, cli, record, serve } from '../support/harness.js';
import { lookup } from './support.js';

/** An app that sends `RESULT` as a tool's result, swallows any error, and exits with `EXIT`. */
const APP = `
const messages = ${JSON.stringify(lookup(''))};
messages[0].content = process.env.SYSTEM ?? messages[0].content;
messages.at(-1).content = process.env.RESULT ?? 'shelf 14';
await fetch(process.env.OPENAI_BASE_URL + '/chat/completions', {
  method: 'POST',
  headers: { 'content-type': 'application/json' },
  body: JSON.stringify({ model: 'gpt-test', stream: true, messages }),
}).then((response) => response.text());
process.exitCode = Number(process.env.EXIT ?? 0);
`;

async function recordedProject(flags = []) {
  const app = await project({ 'app.mjs': APP }, 'Found it.');
  await app.record([], {}, flags);
  return { ...app, cassettes: () => cassettesIn(app.cwd) };
}

describe('mockllm run', () => {
  test.each([
    ['accept', 'shelf 15'],
    ['learn', 'shelf 16'],
  ])('settles with MOCKLLM_MODE=%s only if the command passes, and calls no provider', async (mode, next) => {
    const { run, upstream, cassettes } = await recordedProject();
    const before = cassettes();
    const env = { RESULT: 'shelf 15', MOCKLLM_MODE: mode, MOCKLLM_UPSTREAM: upstream.url };
    expect(await run([], [], { ...env, EXIT: '3' })).toMatchObject({ code: 3 });
    expect(await run([], [], { ...env, CI: 'true' })).toMatchObject({ code: 1 });
    expect(cassettes()).toEqual(before);
    expect(await run([], [], env)).toMatchObject({ code: 0, stderr: expect.stringContaining(`${mode}ed in`) });
    expect(await run(['--strict'], [], { RESULT: next })).toMatchObject({ code: 0 });
    expect(upstream.requests).toHaveLength(1);
  });

  test.each(['accept', 'learn', 'missing'])(
    'ends with the difference and a --%s command that can be pasted',
    async (mode) => {
      const { cwd, run, upstream } = await recordedProject(['--cassettes', 'my tapes']);
      const flags = ['--cassettes', 'my tapes', '--no-conformance', '--mask', 'job \\d+', '--upstream', upstream.url];
      const { code, stderr } = await run([...flags, '--token', 'letmein'], ["it's"], { RESULT: 'shelf 15' });
      const summary = stderr.slice(stderr.indexOf('\nMisses:'));
      expect([code, summary]).toEqual([1, expect.stringContaining('recorded "shelf 14", now "shelf 15"')]);
      expect(stderr).not.toContain('letmein');

      mkdirSync(join(cwd, 'bin'));
      symlinkSync(BIN, join(cwd, 'bin/mockllm'));
      const [command] = new RegExp(`mockllm run --${mode} .*--no-conformance.*`).exec(summary);
      const env = { RESULT: 'shelf 15', PATH: join(cwd, 'bin') + delimiter + process.env.PATH };
      expect(await exec('sh', ['-c', command], { cwd, env })).toMatchObject({ code: 0 });
      expect(await run(flags, [], { RESULT: 'shelf 15' })).toMatchObject({ code: 0 });
    },
  );

  test('suggests no command that holds a secret, or that would run without its pattern', async () => {
    const { run } = await recordedProject();
    const { stderr } = await run(['--redact', 'open\\.sesame', '--redact', 'acct_\\d+'], [], { RESULT: 'open.sesame' });
    expect(stderr).toContain("mockllm run --accept --redact <as before> --redact 'acct_\\d+' --");
    expect(stderr).not.toContain('sesame');
  });

  test('serves a changed system prompt without a marker, and fails until it is allowed or accepted', async () => {
    const { run } = await recordedProject();
    const env = { SYSTEM: 'Be brief. Be kind.' };
    const { code, stderr } = await run([], [], env);
    expect(code).toBe(1);
    expect(stderr).toMatch(/1 replayed.*Drift that fails the run:.*Be kind.*--accept.*--learn.*--missing/s);
    for (const flags of [['--allow', 'instructions'], ['--accept'], ['--strict']])
      expect(await run(flags, [], env)).toMatchObject({ code: 0 });
  });

  test('lets shards accept side by side', async () => {
    const { run } = await recordedProject();
    const env = { RESULT: 'shelf 15' };
    const shards = await Promise.all([1, 2, 3].map((nth) => run(['--accept', '--shard', `${nth}/3`], [], env)));
    expect(shards.map(({ code }) => code)).toEqual([0, 0, 0]);
    expect(await run(['--strict'], [], env)).toMatchObject({ code: 0 });
  });

  test.each([
    ['--accept', '--learn'],
    ['--accept', '--record'],
    ['--learn', '--missing'],
  ])('refuses %s with %s', async (...flags) => {
    const { run } = await project();
    expect(await run(flags, [])).toMatchObject({ code: 2, stderr: expect.stringContaining('give only one of') });
  });
});

test('startMock refuses two ways out at once', async () => {
  await expect(serve({ accept: true, missing: true })).rejects.toThrow('give only one of');
});

test('recordedAt gives the time of the first recording, or of a marker or cassette', async () => {
  setClock('2027-03-01T10:00:00Z');
  const cassettes = await recorded([['U1-a Go', 'Gone.']]);
  const provider = await serve({ fallback: 'Here.' });
  setClock('2027-04-02T11:00:00Z');
  await record(provider.url, (mock) => ask(mock, 'U1-b Come', { cassette: 'later' }), { cassettes });
  const mock = await serve({ cassettes });
  const times = [undefined, 'U1-b', { cassette: 'later' }, 'U1-none'].map((filter) =>
    mock.recordedAt(filter)?.toJSON(),
  );
  const [first, second] = ['2027-03-01T10:00:00.000Z', '2027-04-02T11:00:00.000Z'];
  expect(times).toEqual([first, second, second, undefined]);
  const response = await fetch(`${mock.url}/__mockllm/recorded-at?marker=U1-b`);
  expect(await response.json()).toEqual({ recordedAt: second });
});

test('show prints recorded results once each, also as JSON', async () => {
  const [first, second] = [lookup('shelf 14'), [...lookup('shelf 14'), ...lookup('bin 3').slice(2)]];
  const cassettes = await recorded([
    [first, { tool: 'get_order' }],
    [second, 'Found it.'],
  ]);
  const { stdout } = await cli(['show', cassettes]);
  expect(stdout.match(/result: .*/g)).toEqual(['result:    shelf 14', 'result:    bin 3']);
  expect((await cli(['show', '--json', cassettes])).stdout).toMatch(/"result": ?"bin 3"/);
});

test('show says of a result that is stored as a digest only how long it was', async () => {
  const cassettes = await recorded([[lookup('shelf 14'), 'Found it.']], { results: 'digest' });
  expect((await cli(['show', cassettes])).stdout).toContain('result:    … [8 characters, stored as a digest]\n');
});
