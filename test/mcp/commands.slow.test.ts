import { chownSync, readdirSync, readFileSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { listProcesses } from '../../src/transport/ancestors.js';
import { announce } from '../../src/transport/announce.js';
import { cassettesIn, cli, exchangesIn, folder, ROOT, record, serve, spawnCli } from '../support/harness.js';
import { canIsolate, namespace } from '../support/namespace.js';
import { connect, httpServer, standIn, using } from './support.js';

const app = (...calls) => [process.execPath, join(ROOT, 'test/mcp/app.js'), JSON.stringify(calls)];
const weather = ({ call }) => call('weather', { city: 'Oslo' });
const line = (message) => `${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`;
const writtenFor = (reply) =>
  folder({ 'a.yaml': `http: MCP stdio:shop tools/list\nraw: { tools: [], from: ${reply} }\n` });
const LIST = line({ id: 1, method: 'tools/list' });

/** Gives `mockllm mcp` some input, and its exit code and output. */
function piped(args, input, options) {
  const { child, exited } = spawnCli(['mcp', ...args], options);
  child.stdin.on('error', () => undefined).end(input);
  return exited;
}

describe('mockllm mcp by itself', () => {
  test('records with no secret of its command, and in replay never starts it', async () => {
    const cwd = folder();
    const [starts, cassettes] = [join(cwd, 'starts'), join(cwd, 'cassettes')];
    const env = { SHOP_CREDENTIAL_KEY: 'k3y-0f-the-sh0p', MCP_TEST_STARTS: starts };
    const server = (...flags) => standIn('shop', flags, { env, cwd, args: ['--access-token', 't0ken-0n-the-line'] });
    const use = async (client) => [await weather(client), await client.call('environment')];
    const [said, secrets] = await using(server('--record'), use, { mode: 'auto' });
    expect(secrets).toBe('I use k3y-0f-the-sh0p and t0ken-0n-the-line');
    expect(JSON.stringify(cassettesIn(cassettes))).not.toMatch(/sh0p|t0ken|servers\.js|127\.0\.0\.1/);
    expect(readFileSync(starts, 'utf8')).toBe('shop\nshop\n');

    expect(await using(server(), use, { mode: 'auto' })).toEqual([said, 'I use [REDACTED] and [REDACTED]']);
    expect(await using(server('--missing'), weather)).toBe(said);
    expect(readFileSync(starts, 'utf8')).toBe('shop\nshop\n');
    const { stdout } = await cli(['show', cassettes]);
    expect(stdout).toMatch(/MCP stdio:shop tools\/call weather\n +request: .*Oslo.*\n +\w+: +shop says it is sunny/);
    expect(await cli(['check', cassettes])).toMatchObject({ code: 0 });
  });

  test('ends where the server did', async () => {
    const cwd = folder();
    for (const flags of [['--record'], []])
      await expect((await connect(standIn('shop', flags, { cwd }))).call('crash')).rejects.toThrow(/Connection closed/);
    expect(exchangesIn(cwd).at(-1)).toMatchObject({ http: 'MCP stdio:shop tools/call crash', end: 'drop' });
  });

  test('answers all of a piped input, and fails on a miss or on what is no message', async () => {
    const args = ['shop', '--cassettes', writtenFor('a'), '--', 'no-such-command'];
    const answer = line({ id: 1, result: { tools: [], from: 'a' } });
    expect(await piped(args, LIST)).toMatchObject({ code: 0, stdout: answer, stderr: '' });
    const { code, stdout, stderr } = await piped(args, `not JSON\n${line({ id: 2, method: 'prompts/list' })}${LIST}`);
    expect(stdout.trim().split('\n').map(JSON.parse)).toMatchObject([
      { id: null, error: { message: 'mockllm: a message to shop is not one JSON object' } },
      { id: 2, error: { message: expect.stringContaining('mockllm mcp shop --missing') } },
      JSON.parse(answer),
    ]);
    expect([code, stderr]).toEqual([1, expect.stringContaining('1 miss')]);
  });

  test('names a bad name, a missing command and a message past the limit', async () => {
    const cwd = folder();
    const failure = (code, words) => ({ code, stderr: expect.stringContaining(words) });
    expect(await piped(['a b', '--', 'x'], '', { cwd })).toMatchObject(failure(2, "an MCP server's name"));
    const absent = await piped(['shop', '--record', '--', 'no-such-command'], LIST, { cwd });
    expect(absent).toMatchObject(failure(127, 'cannot run no-such-command: command not found'));
    expect(exchangesIn(cwd)).toEqual([]);
    const long = Buffer.alloc(129 * 1024 * 1024, 'x');
    expect(await piped(['shop', '--', 'x'], long, { cwd })).toMatchObject(failure(2, 'the client is over 128 MB'));
  });
});

describe('finding the run', () => {
  test('a run records and replays two servers whose client passes no variable on, and fails on a miss', async () => {
    const cwd = folder();
    const starts = join(cwd, 'starts');
    const [east, west] = ['east', 'west'].map((name) => standIn(name, [], { env: { MCP_TEST_STARTS: starts } }));
    const run = (flags, ...calls) => cli(['run', '--speed', 'max', ...flags, '--', ...app(...calls)], { cwd });
    expect(await run(['--record'], [east, 'Oslo'], [west, 'Oslo'], [west, 'Lima'])).toMatchObject({ code: 0 });
    expect(Object.keys(cassettesIn(join(cwd, 'cassettes')))).toEqual(['mcp-stdio-east.yaml', 'mcp-stdio-west.yaml']);

    const [passed, failed] = await Promise.all([run([], [west, 'Oslo'], [east, 'Oslo']), run([], [east, 'Lima'])]);
    expect(passed).toMatchObject({
      code: 0,
      stdout: 'west says it is sunny in Oslo.\neast says it is sunny in Oslo.\n',
    });
    expect(failed).toMatchObject({ code: 1, stdout: expect.stringContaining('no recording answers MCP stdio:east') });
    expect(readFileSync(starts, 'utf8')).toBe('east\nwest\nwest\n');
  });

  const asked = async () =>
    JSON.parse((await piped(['shop', '--cassettes', writtenFor('own'), '--', 'x'], LIST)).stdout).result.from;
  const announced = async (pid, name) => {
    const before = readdirSync('/tmp');
    onTestFinished(announce(pid, (await serve({ cassettes: writtenFor(name) })).url));
    return join(
      '/tmp',
      readdirSync('/tmp').find((file) => file.startsWith(`mockllm-${pid}-`) && !before.includes(file)),
    );
  };

  test('the nearest ancestor counts, and a file left by an earlier process does not', async () => {
    const parent = await announced(process.pid, 'parent');
    expect(await asked()).toBe('parent');
    utimesSync(parent, 1, 1);
    expect(await asked()).toBe('own');
    await announced(process.pid, 'nearer');
    // Another process's id that only begins like this one's.
    await announced(Number(`${process.pid}0000000`), 'stranger');
    expect(await asked()).toBe('nearer');
  });

  test.skipIf(process.getuid?.() !== 0)("another user's file does not count", async () => {
    chownSync(await announced(process.pid, 'stranger'), 65_534, 65_534);
    expect(await asked()).toBe('own');
  });

  test('`ps` shows the same parent as /proc', () => {
    expect(listProcesses().get(process.pid)).toMatchObject({ parent: process.ppid });
  });
});

test('a call whose stream the server closes, and the client resumes, replays whole', async () => {
  const events = [];
  const eventStore = {
    storeEvent: async (stream, message) => `${events.push({ stream, message }) - 1}`,
    async replayEventsAfter(id, { send }) {
      const { stream } = events[id];
      for (const [at, one] of events.entries()) if (at > id && one.stream === stream) await send(`${at}`, one.message);
      return stream;
    },
  };
  const { url } = await httpServer({ eventStore, retryInterval: 50 });
  const use = (mock) => using(`${mock.url}/mcp`, ({ call }) => call('resume'));
  const { dir, result } = await record(url, use);
  const mock = await serve({ cassettes: dir });
  expect([result, await use(mock), mock.failures()]).toEqual(['resumed', 'resumed', []]);
});

test.skipIf(!canIsolate)('two intercepted servers with a tool of one name stay apart, by host or by port', async () => {
  const network = await namespace(['east.test', 'west.test']);
  const urls = [
    'http://east.test:8001/mcp',
    'http://west.test:8002/mcp',
    'http://localhost:8001/mcp',
    'http://localhost:8002/mcp',
  ];
  const stops = [];
  for (const [at, name] of ['east', 'west'].entries()) {
    const { server } = await httpServer({ name });
    server.close();
    stops.push(await network.listen(server, 8001 + at));
  }
  const hosts = urls.flatMap((url) => ['--intercept', new URL(url).host]);
  const calls = urls.map((url) => [url, 'Oslo']);
  const recorded = await network.cli(['run', '--record', ...hosts, '--', ...app(...calls, [urls[2], 'Lima'])]);
  expect(recorded).toMatchObject({ code: 0 });
  for (const stop of stops) stop();

  const { code, stdout } = await network.cli(['run', '--', ...app(...calls.toReversed(), [urls[3], 'Lima'])]);
  expect([code, stdout.match(/^\w+ says|no recording/gm)]).toEqual([
    1,
    ['west says', 'east says', 'west says', 'east says', 'no recording'],
  ]);
});
