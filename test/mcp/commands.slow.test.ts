import { chownSync, readdirSync, readFileSync, symlinkSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { listProcesses } from '../../src/transport/ancestors.js';
import { announce } from '../../src/transport/announce.js';
import { COMMANDS, suite, underRun, vitest } from '../plugins/runner.js';
import { cassettesIn, cli, exchangesIn, folder, provider, ROOT, record, serve, spawnCli } from '../support/harness.js';
import { canIsolate, namespace } from '../support/namespace.js';
import { connect, httpServer, standIn, using } from './support.js';

vi.setConfig({ testTimeout: 60_000 });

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
    const proxy = await provider((_, response) => response.writeHead(502).end());
    const env = { SHOP_CREDENTIAL_KEY: 'k3y-0f-the-sh0p', MCP_TEST_STARTS: starts, HTTP_PROXY: proxy.url };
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
    expect(stdout).toMatch(
      /MCP stdio:shop tools\/call weather\n +tool: +weather .*Oslo.*\n +result: +shop says it is sunny/,
    );
    expect(await cli(['check', cassettes])).toMatchObject({ code: 0 });
  });

  test('has a large result on disk before the client gets it', async () => {
    const cwd = folder();
    const { call } = await connect(standIn('shop', ['--record'], { cwd }));
    const said = await call('weather', { city: 'far '.repeat(50_000) });
    expect(exchangesIn(cwd).at(-1).reply).toEqual([{ text: said }]);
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
    const notification = line({ method: 'notifications/initialized' });
    const absent = await piped(['shop', '--record', '--', 'no-such-command'], notification + LIST, { cwd });
    expect(JSON.parse(absent.stdout)).toMatchObject({ id: 1, error: {} });
    expect(absent).toMatchObject(failure(1, 'cannot run no-such-command: command not found'));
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

  test('a pattern to redact is not quietly lost where a run records', async () => {
    const { args } = standIn('shop', ['--redact', 'acct_\\w+']);
    const list = (mock) => piped(args.slice(2), LIST, { env: { MOCKLLM_URL: mock.url } });
    const without = await record('http://unused.test', list);
    expect([without.result.stdout, exchangesIn(without.dir)]).toEqual([expect.stringContaining('--redact'), []]);
    expect(exchangesIn((await record('http://unused.test', list, { redact: 'acct_\\w+' })).dir)).toHaveLength(1);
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

test.each(['stdio', 'HTTP'])(
  "a client that a file's tests share uses the cassette of each, over %s",
  async (kind) => {
    const { url, server } = await httpServer();
    const source = `
    import { afterAll, beforeAll } from 'vitest';
    import { expect, test } from 'mockllm/vitest';
    import { Client } from '@modelcontextprotocol/sdk/client/index.js';
    import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
    import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
    import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
    const client = new Client({ name: 'app', version: '1' }, { capabilities: { elicitation: {} } });
    client.setRequestHandler(ElicitRequestSchema, () => ({ action: 'decline' }));
    const call = (name, args) => client.callTool({ name, arguments: args }).then(({ content }) => content[0].text, String);
    beforeAll(async () => {
      await client.connect(${
        kind === 'stdio'
          ? `new StdioClientTransport(${JSON.stringify({ ...standIn('shop', []), stderr: undefined })})`
          : `new StreamableHTTPClientTransport(new URL(process.env.MOCKLLM_URL + '/mcp'))`
      });
      await client.listTools();
    });
    afterAll(() => client.close());
    test('first', async () => expect(await call('count')).toBe('1'));
    test('second', async () => {
      expect(await call('count')).toBe('2');
      expect(await call('deploy', { to: 'prod', aside: true })).toBe('left prod alone');
      if (process.env.BROKEN) await call('weather', { city: 'Rome' });
    });`;
    const cwd = suite({ 'a.test.js': source });
    symlinkSync(join(ROOT, 'node_modules/@modelcontextprotocol'), join(cwd, 'node_modules/@modelcontextprotocol'));
    const passed = (words) => ({ code: 0, output: expect.stringContaining(words) });
    expect(await vitest([], { cwd, env: { MOCKLLM_MODE: 'record', MOCKLLM_UPSTREAM: url } })).toMatchObject(
      passed('2 passed'),
    );
    server.close().closeAllConnections();
    const stored = Object.entries(cassettesIn(join(cwd, '__cassettes__/a.test.js')));
    expect(
      Object.fromEntries(stored.map(([name, text]) => [name, text.match(/(?<=^http: .*)(tools\/.*|initialize$)/gm)])),
    ).toEqual({
      'outside.tests.yaml': ['initialize', 'tools/list'],
      'first.yaml': ['tools/call count'],
      'second.yaml': ['tools/call count', 'tools/call deploy', 'tools/call deploy, answer 1 to elicitation/create'],
    });
    expect(await vitest(['--pool=threads', '-t', 'second'], { cwd })).toMatchObject(passed('1 passed'));
    const broken = await underRun([], COMMANDS.vitest, { cwd, env: { BROKEN: '1' } });
    expect(broken).toMatchObject({
      code: 1,
      output: expect.stringMatching(/1 failed \| 1 passed.*no recording answers MCP \S+ tools\/call weather/s),
    });
  },
  120_000,
);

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
