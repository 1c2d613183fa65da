import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { cassettesIn, exchangesIn, folder, record, serve } from '../support/harness.js';
import { connect, httpServer, standIn, statelessHttpServer, using } from './support.js';

vi.setConfig({ testTimeout: 60_000 });

const overHttp = (start) => async () => {
  const { url, server } = await start();
  return { upstream: url, to: (mock) => `${mock.url}/mcp`, stop: () => server.close().closeAllConnections() };
};

const overStdio = (kind) => async () => ({
  upstream: 'http://unused.test',
  to: (mock) => standIn('mcp', [], { kind, env: { MOCKLLM_URL: mock.url } }),
});

/** Records what an app does, stops the server, and gives the means to run apps on the replay. */
async function recorded(start, use, client = {}) {
  const { upstream, to, stop } = await start();
  const { dir, result, summary } = await record(upstream, (mock) => using(to(mock), use, client));
  expect(summary).toMatchObject({ problems: [], refusals: [] });
  stop?.();
  const mock = await serve({ cassettes: dir });
  return { dir, result, mock, connect: (options) => connect(to(mock), { ...client, ...options }) };
}

const DECLINE = () => ({ action: 'decline' });
const WITH_SESSIONS = {
  'HTTP with events': overHttp(httpServer),
  'HTTP with JSON': overHttp(() => httpServer({ enableJsonResponse: true })),
  stdio: overStdio('sessions'),
};

describe.each(Object.entries(WITH_SESSIONS))('a server with sessions, over %s', (name, start) => {
  // A JSON response has no stream of its own for the server's requests.
  const aside = name === 'HTTP with JSON';

  test('answers calls in another order, from a newer client, and misses other arguments', async () => {
    const { dir, mock, result, connect } = await recorded(start, async ({ call, client }) => [
      await client.listTools(),
      await call('weather', { city: 'Oslo', unit: 'C' }),
      await call('count'),
      await call('weather', { city: 'Lima' }),
      await call('count'),
      await client.readResource({ uri: 'notes://a' }),
    ]);
    expect(Object.values(cassettesIn(dir))).toEqual([expect.stringMatching(/^ +mcp says it is sunny in Oslo\.$/m)]);

    const { call, client, errors } = await connect({ version: '9.9.9' });
    expect(await client.readResource({ uri: 'notes://a' })).toEqual(result[5]);
    expect(await call('weather', { city: 'Lima' })).toBe(result[3]);
    expect([await call('count', {}), await call('count')]).toEqual(['1', '2']);
    const traced = { name: 'weather', arguments: { unit: 'C', city: 'Oslo' }, _meta: { traceparent: '00-ab' } };
    expect((await client.callTool(traced)).content[0].text).toBe(result[1]);
    expect(await client.listTools()).toEqual(result[0]);
    expect(await client.ping()).toEqual({});
    expect([errors, mock.failures(), mock.summary().drift]).toEqual([[], [], []]);

    await expect(call('weather', { city: 'Rome' })).rejects.toThrow(
      /no recording answers MCP \S+ tools\/call weather.*Lima.*Rome/s,
    );
    await expect(call('echo', { city: 'Lima' })).rejects.toThrow(/no recording answers MCP \S+ tools\/call echo/);
    expect(mock.failures()).toHaveLength(2);
  });

  test("sends a result only after the client's answer, and the result of that answer", async () => {
    let elicit = DECLINE;
    const both = async ({ call }) => {
      await setTimeout(30);
      await call('deploy', { to: 'prod', aside });
      elicit = () => ({ action: 'accept', content: { reason: 'asked twice' } });
      await call('deploy', { to: 'prod', aside });
    };
    const { mock, connect } = await recorded(start, both, { elicit: () => elicit() });

    const answer = {};
    answer.promise = new Promise((resolve) => Object.assign(answer, { resolve }));
    const { call, asked, errors } = await connect({ elicit: () => (asked.length === 1 ? answer.promise : elicit()) });
    const first = call('deploy', { to: 'prod', aside });
    await vi.waitFor(() => expect(asked).toEqual(['Deploy to prod?']));
    expect(await Promise.race([first, setTimeout(50, 'waiting')])).toBe('waiting');
    answer.resolve(elicit());
    expect(await first).toBe('deployed to prod: asked twice');
    elicit = DECLINE;
    expect(await call('deploy', { to: 'prod', aside })).toBe('left prod alone');
    expect([errors, mock.failures()]).toEqual([[], []]);

    elicit = () => ({ action: 'accept', content: { reason: 'why not' } });
    await expect(call('deploy', { to: 'prod', aside })).rejects.toThrow(/answer 1 to elicitation\/create.*why not/s);
    expect(mock.failures()).toHaveLength(1);
  });

  test('keeps apart the requests of calls made together, and what the server says afterwards', async () => {
    const elicit = (message) => setTimeout(20, { action: 'accept', content: { reason: message } });
    const calls = [
      ['deploy', { to: 'east', aside: true }],
      ['weather', { city: 'Oslo' }],
      ['deploy', { to: 'west', aside: true }],
    ];
    const app = async ({ call, changes }) => {
      await setTimeout(30);
      const results = await Promise.all(calls.map((one) => call(...one)));
      await call('grow');
      await vi.waitFor(() => expect(changes).toHaveLength(1));
      return results;
    };
    const { mock, result, connect } = await recorded(start, app, { elicit });

    const { call, asked, changes, errors } = await connect();
    for (const at of [2, 1, 0]) expect(await call(...calls[at])).toBe(result[at]);
    expect([asked, changes]).toEqual([['Deploy to west?', 'Deploy to east?'], []]);
    await call('grow');
    await vi.waitFor(() => expect(changes).toHaveLength(1));
    // Two takes that were recorded with one id for their requests.
    expect(await Promise.all([0, 0, 2].map((at) => call(...calls[at])))).toEqual([result[0], result[0], result[2]]);
    expect([errors, mock.failures()]).toEqual([[], []]);
  });

  test('holds a call that was cancelled until the client cancels it again', async () => {
    const app = async ({ call }) => {
      await expect(call('hang', {}, { timeout: 150 })).rejects.toThrow(/timed out/);
      return call('weather', { city: 'Oslo' });
    };
    const { mock, result, connect } = await recorded(start, app);
    const replayed = await connect();
    await replayed.client.ping();
    expect(await app(replayed)).toBe(result);
    await vi.waitFor(() => expect(mock.journal().find(({ mcp }) => mcp.endsWith('hang')).state).toBe('aborted'));
    expect(mock.failures()).toEqual([]);
  });

  test.skipIf(aside)('takes the answers to sampling in any order, and roots in a new folder', async () => {
    const slow = (late, root) => ({ root, sample: (text) => setTimeout(text === late ? 40 : 0) });
    const [then, now] = [folder(), folder()].map((dir) => `file://${dir}`);
    const { mock, result, connect } = await recorded(start, ({ call }) => call('compare'), slow('two', then));
    expect(result).toBe(`ONE and TWO in ${then}`);
    expect(await (await connect(slow('one', now))).call('compare')).toBe(`ONE and TWO in ${now}`);
    expect(mock.failures()).toEqual([]);
  });

  test.skipIf(aside)("gives progress under the client's own token, and none if it has none", async () => {
    const { dir, connect } = await recorded(start, ({ call }) => call('steps', { total: 3 }, { onprogress: vi.fn() }));
    expect(exchangesIn(dir).at(-1).reply).toEqual([{ text: 'done' }]);
    const { call, client, errors, transport } = await connect();
    expect(await call('steps', { total: 3 })).toBe('done');
    expect(errors).toEqual([]);
    const messages = [];
    transport.onmessage = (message) => messages.push(message);
    const params = { name: 'steps', arguments: { total: 3 }, _meta: { progressToken: 'mine' } };
    await transport.send({ jsonrpc: '2.0', id: 'call "7"', method: 'tools/call', params });
    await vi.waitFor(() => expect(messages).toHaveLength(4));
    expect(messages.map(({ id, params }) => id ?? params)).toEqual([
      ...[1, 2, 3].map((progress) => ({ progressToken: 'mine', progress, total: 3 })),
      'call "7"',
    ]);
    await client.close();
  });

  test('rebinds a per-run value in the arguments', async () => {
    const [then, now] = [randomUUID(), randomUUID()];
    const { connect } = await recorded(start, ({ call }) => call('echo', { job: then }));
    expect(await (await connect()).result('echo', { job: now })).toEqual({
      content: [{ type: 'text', text: `got {"job":"${now}"}` }],
      structuredContent: { job: now },
    });
  });

  test('answers a client that first probes for the stateless protocol', async () => {
    const app = ({ call }) => call('weather', { city: 'Oslo' });
    for (const client of [{}, { mode: 'auto' }]) {
      const { mock, result, connect } = await recorded(start, app, client);
      expect(await app(await connect({ mode: 'auto' }))).toBe(result);
      expect(mock.failures()).toEqual([]);
    }
  });

  test('--missing opens a real session only for what is missing, even halfway through a call', async () => {
    const { upstream, to } = await start();
    const cassettes = folder();
    const run = (options, use, client) =>
      record(upstream, (mock) => using(to(mock), use, client), { cassettes, ...options });
    const app = async ({ call }) => {
      await setTimeout(30);
      return [await call('weather', { city: 'Oslo' }), await call('deploy', { to: 'prod', aside })];
    };
    await run({}, app);
    expect((await run({ missing: true }, app)).summary.counts.recorded).toBeUndefined();
    const more = async (client) => [...(await app(client)), await client.call('deploy', { to: 'qa', aside: true })];
    const { result, summary } = await run({ missing: true }, more, { elicit: DECLINE });
    expect(result.slice(1)).toEqual(['left prod alone', 'left qa alone']);
    expect(summary).toMatchObject({ counts: { recorded: 3 }, problems: [], refusals: [] });

    const mock = await serve({ cassettes });
    expect(await using(to(mock), more, { elicit: DECLINE })).toEqual(result);
    expect((await using(to(mock), app))[1]).toBe('deployed to prod: tests pass');
    expect([mock.failures(), mock.summary().unused]).toEqual([[], []]);
  });
});

describe.each([
  ['HTTP', overHttp(statelessHttpServer)],
  ['stdio', overStdio('stateless')],
])('a stateless server, over %s', (_, start) => {
  const client = { mode: 'auto' };

  test('answers calls in another order, with progress and requests for input', async () => {
    const { dir, mock, result, connect } = await recorded(
      start,
      async ({ call }) => [
        await call('weather', { city: 'Oslo' }),
        await call('steps', { total: 2 }, { onprogress: vi.fn() }),
        await call('deploy', { to: 'prod' }),
      ],
      client,
    );
    expect(exchangesIn(dir).every(({ http }) => http.endsWith('(stateless)'))).toBe(true);

    const { call, asked, errors } = await connect({ version: '3.0.0' });
    expect(await call('deploy', { to: 'prod' })).toBe('deployed to prod: tests pass');
    expect(await call('weather', { city: 'Oslo' })).toBe(result[0]);
    expect([asked, errors, mock.failures()]).toEqual([['Deploy to prod?'], [], []]);
    const onprogress = vi.fn();
    expect(await call('steps', { total: 2 }, { onprogress })).toBe('done');
    expect(onprogress.mock.calls.map(([{ progress }]) => progress)).toEqual([1, 2]);

    await expect(call('weather', { city: 'Rome' })).rejects.toThrow(/no recording answers.*Oslo.*Rome/s);
    await expect((await connect({ elicit: DECLINE })).call('deploy', { to: 'prod' })).rejects.toThrow(/no recording/);
    expect(mock.failures()).toHaveLength(2);
  });

  test("sends a subscription's notifications after their cause, under its live id", async () => {
    const app = async ({ call, client, changes }) => {
      const subscription = await client.listen({ toolsListChanged: true });
      await expect(call('hang', {}, { timeout: 100 })).rejects.toThrow(/timed out/);
      const before = changes.length;
      await call('grow', {});
      await vi.waitFor(() => expect(changes).toHaveLength(before + 1));
      await subscription.close();
      return [before, changes.at(-1).params._meta['io.modelcontextprotocol/subscriptionId']];
    };
    const { mock, result, connect } = await recorded(start, app, client);
    const replayed = await connect();
    expect([await app(replayed), await app(replayed)]).toEqual([result, [1, 'listen:1']]);
    expect(mock.failures()).toEqual([]);
  });
});
