import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { FrameReader } from '../../src/protocols/mcp/frames.js';
import { cassettesIn, exchangesIn, folder, provider, ROOT, record, send, serve } from '../support/harness.js';

const CORPUS = join(ROOT, '../shared/corpus/mcp.jsonl.gz');
const EVENTS = { 'content-type': 'text/event-stream' };

const event = (message) => `event: message\ndata: ${JSON.stringify({ jsonrpc: '2.0', ...message })}\n\n`;
const said = (text) => ({ content: [{ type: 'text', text }] });
const messagesIn = (text) => Array.from(text.matchAll(/^data: (.*)$/gm), ([, json]) => JSON.parse(json));
const post = (url, message, options) => send(url, { body: { jsonrpc: '2.0', ...message }, ...options });
const call = (mock, args, { id = 1, path = '/mcp', name = 'look', ...options } = {}) =>
  post(mock.url + path, { id, method: 'tools/call', params: { name, arguments: args } }, options);
const textOf = async (sent) => {
  const { result, error } = JSON.parse((await sent).text);
  return result?.content[0].text ?? error.message;
};

/** A server that answers each request with the result that a function gives for it, as JSON. */
const answering = (resultOf, headers) => (request, response) =>
  response
    .writeHead(200, { 'content-type': 'application/json', ...headers })
    .end(JSON.stringify({ jsonrpc: '2.0', id: request.body.id, result: resultOf(request) }));

describe.skipIf(!existsSync(CORPUS))('real traffic', () => {
  test('replays byte for byte, and under other ids in another order', async () => {
    const sessions = `${gunzipSync(readFileSync(CORPUS))}`.trim().split('\n').map(JSON.parse);
    expect(sessions.flatMap(({ exchanges }) => exchanges)).toHaveLength(17);
    for (const { exchanges } of sessions) {
      const upstream = ({ index }, response) => {
        const { status, headers, body } = exchanges[index].response;
        response.writeHead(status, headers).end(body);
      };
      const sendAll = async ({ url }) => {
        for (const { request, response } of exchanges)
          expect(await send(`${url}/mcp`, request)).toMatchObject({ status: response.status, text: response.body });
      };
      const { dir } = await record(upstream, sendAll);
      const mock = await serve({ cassettes: dir, strict: true });
      await sendAll(mock);
      expect([mock.failures(), mock.summary().counts]).toEqual([[], { recording: exchanges.length }]);

      const stored = Object.values(cassettesIn(dir)).join('');
      for (const [at, { request, response }] of exchanges.toReversed().entries()) {
        const message = JSON.parse(request.body);
        if (message.id === undefined) continue;
        const id = `live-${at}`;
        const _meta = message.params?._meta && { progressToken: id };
        const { text } = await post(`${mock.url}/mcp`, { ...message, id, params: { ...message.params, _meta } });
        expect(text).toBe(response.body.replace(/("(?:id|progressToken)":)\d+/g, `$1"${id}"`));
        for (const line of messagesIn(text).at(-1).result.content?.[0].text.split('\n') ?? [])
          expect(stored).toContain(line.trim());
      }
    }
  });
});

test('the journal has the text of a result, and the status that a miss was sent with', async () => {
  const { dir } = await record(
    answering(() => said('Found it.')),
    (mock) => call(mock, { at: 'home' }),
  );
  const mock = await serve({ cassettes: dir });
  await call(mock, { at: 'home' });
  expect((await call(mock, { at: 'home', near: null })).status).toBe(200);
  expect(mock.journal()).toMatchObject([
    { source: 'recording', status: 200, text: 'Found it.' },
    { source: 'miss', status: 200, message: expect.stringContaining('a field is empty in one request') },
  ]);
});

test('recording again with another id and progress token changes no file', async () => {
  const { url } = await provider(({ body: { id, params } }, response) => {
    const progress = event({ method: 'notifications/progress', params: { ...params._meta, progress: 1 } });
    response.writeHead(200, EVENTS).end(progress + event({ id, result: said('Done.') }));
  });
  const cassettes = folder();
  const ask = (id) => (mock) =>
    post(`${mock.url}/mcp`, { id, method: 'tools/call', params: { name: 'work', _meta: { progressToken: id } } });
  await record(url, ask(1), { cassettes });
  const before = cassettesIn(cassettes);
  await record(url, ask('second'), { cassettes });
  expect(cassettesIn(cassettes)).toEqual(before);
});

test('a stream gives the same frames however it is cut', () => {
  const frames = fc.array(fc.tuple(fc.json({ stringUnit: 'grapheme' }), fc.constantFrom('\n\n', '\r\n\r\n')));
  fc.assert(
    fc.property(frames, fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 }), (parts, sizes) => {
      const bytes = Buffer.from(parts.map(([json, ending]) => `data: ${json}${ending}`).join(''));
      const [reader, read] = [new FrameReader(), []];
      for (let [at, nth] = [0, 0]; at < bytes.length; at += sizes[nth++ % sizes.length])
        read.push(...reader.read(bytes.subarray(at, at + sizes[nth % sizes.length])));
      expect(read.map((frame) => frame.trim())).toEqual(parts.map(([json]) => `data: ${json}`));
      expect([...read, ...reader.rest()].join('')).toBe(`${bytes}`);
    }),
    { seed: 16, numRuns: 100 },
  );
});

test('any id comes back as it was sent, and no other id in the result changes', async () => {
  const result = { ...said('{"id":1}'), structuredContent: { id: 1 } };
  const { dir } = await record(
    answering(() => result),
    (mock) => call(mock, {}),
  );
  const mock = await serve({ cassettes: dir });
  const check = async (id) => {
    expect(JSON.parse((await call(mock, {}, { id })).text)).toEqual({ jsonrpc: '2.0', id, result });
  };
  await fc.assert(fc.asyncProperty(fc.oneof(fc.integer(), fc.string({ unit: 'grapheme' })), check), {
    seed: 16,
    numRuns: 25,
  });
  const body = '{"jsonrpc":"2.0","id":12345678901234567891,"method":"tools/call","params":{"name":"look"}}';
  expect((await send(`${mock.url}/mcp`, { body })).text).toContain('"id":12345678901234567891,');
});

test.each([
  [{ order_id: 7 }, { order_id: 8 }],
  [{ order_id: 'A-1001' }, { order_id: 'A-1002' }],
  [{ n: 1 }, { n: '1' }],
  [{ cities: ['Oslo', 'Lima'] }, { cities: ['Lima', 'Oslo'] }],
  [{ city: 'Oslo' }, { city: 'Oslo', unit: 'F' }],
  [{ city: 'Oslo' }, { city: 'oslo' }],
  [{ note: 'a' }, { note: 'a', _meta: 'b' }],
])('%j does not answer %j', async (then, now) => {
  const { dir } = await record(
    answering(() => said('yes')),
    (mock) => call(mock, then),
  );
  const mock = await serve({ cassettes: dir });
  const reply = await call(mock, now, { id: 'x' });
  expect([reply.status, JSON.parse(reply.text)]).toEqual([
    200,
    { jsonrpc: '2.0', id: 'x', error: { code: -32_603, message: expect.stringContaining('First difference: body') } },
  ]);
  expect(mock.failures()).toHaveLength(1);
});

test('servers and tools whose names differ only in a digit stay apart, even under --accept', async () => {
  const server = answering(({ url, body }) => said(`${url} ${body.params.name}`));
  const { dir } = await record(server, async (mock) => {
    await call(mock, { q: 1 }, { path: '/db1', name: 'look1' });
    await call(mock, { q: 1 }, { path: '/db2', name: 'look1' });
  });
  for (const options of [{ accept: true }, { learn: true }, {}]) {
    const mock = await serve({ cassettes: dir, ...options });
    expect(await textOf(call(mock, { q: 1 }, { path: '/db3', name: 'look1' }))).toMatch(/the server, method or tool/);
    expect(await textOf(call(mock, { q: 1 }, { path: '/db1', name: 'look2' }))).toMatch(/look1 → .*look2/);
    expect(await textOf(call(mock, { q: 1 }, { path: '/db2', name: 'look1' }))).toBe('/db2 look1');
  }
});

test('a request that came on the GET stream goes there again, and each client has its own session', async () => {
  let [stream, pending] = [];
  const server = ({ method, body }, response) => {
    if (method === 'GET') {
      stream = response.writeHead(200, EVENTS);
      stream.write(': open\n\n');
    } else if (body.method === 'initialize')
      answering(() => ({}), { 'mcp-session-id': 'real-4f9a' })({ body }, response);
    else if (body.method) {
      pending = response.writeHead(200, EVENTS);
      pending.flushHeaders();
      stream.write(event({ id: 0, method: 'roots/list' }));
    } else {
      response.writeHead(202).end();
      pending.end(event({ id: 1, result: said('found') }));
    }
  };
  async function app(mock) {
    const url = `${mock.url}/mcp`;
    const session = (await post(url, { id: 0, method: 'initialize' })).headers['mcp-session-id'];
    const headers = { 'mcp-session-id': session, accept: 'text/event-stream' };
    const events = (await fetch(url, { headers })).body.pipeThrough(new TextDecoderStream()).getReader();
    const called = call(mock, {}, { headers });
    let heard = '';
    while (!heard.includes('roots/list')) heard += (await events.read()).value;
    const { status } = await post(url, { id: 0, result: { roots: [] } }, { headers });
    const outcome = [messagesIn(heard), status, (await called).text];
    await events.cancel();
    return { session, outcome };
  }
  const { dir, result } = await record(server, app);
  expect(Object.values(cassettesIn(dir)).join('')).not.toContain('real-4f9a');
  const mock = await serve({ cassettes: dir, strict: true });
  const [one, other] = await Promise.all([app(mock), app(mock)]);
  expect([one.outcome, other.outcome, mock.failures()]).toEqual([result.outcome, result.outcome, []]);
  expect(new Set([result.session, one.session, other.session]).size).toBe(3);

  const headers = { 'mcp-session-id': one.session };
  expect((await send(`${mock.url}/mcp`, { method: 'DELETE', headers })).status).toBe(200);
  expect((await post(`${mock.url}/mcp`, { method: 'notifications/roots/list_changed' }, { headers })).status).toBe(202);
  expect(mock.failures()).toEqual([]);
  expect((await post(`${mock.url}/mcp`, { id: 5, result: {} }, { headers })).status).toBe(400);
  expect(mock.failures()).toEqual([expect.stringContaining('no recording answers MCP /mcp answer')]);
});

test('no secret of a header, a URL, an argument or a result is stored or shown', async () => {
  const secrets = [
    'hdr-7Yq2Lm9Xw4Tz8Kp1',
    'Zk3Np8Qr2Vt6Xb1Md5Hs9',
    'qry-4Bn8Cx2Df6Gh0Jk3',
    'arg-9Pl3Ok7Ij1Uh5Yg',
    'res-2Ws6Ed0Rf4Tg8Yh',
  ];
  const [header, inPath, query, argument, issued] = secrets;
  const server = answering(() => ({
    ...said(`${secrets.slice(0, 4).join(' ')}\nDB_PASSWORD=${issued}`),
    structuredContent: { password: issued },
  }));
  const app = (mock, key = argument) =>
    call(
      mock,
      { api_key: key, q: 'rain' },
      { path: `/s/${inPath}/mcp?token=${query}`, headers: { authorization: `Bearer ${header}` } },
    );
  const { dir, result } = await record(server, async (mock) => [
    await textOf(app(mock)),
    JSON.stringify(mock.journal()),
  ]);
  const mock = await serve({ cassettes: dir });
  expect(await textOf(app(mock, 'dummy'))).toMatch(/^(\[REDACTED\]\s){4}DB_PASSWORD=\[REDACTED\]$/);
  const shown = JSON.stringify([cassettesIn(dir), result[1], mock.journal()]).toLowerCase();
  for (const secret of secrets) {
    expect(result[0]).toContain(secret);
    expect(shown).not.toContain(secret.toLowerCase());
  }
});

test('a secret that is learned only later leaves a result that is still readable', async () => {
  const secret = 'late-5Rt9Yu3Io7Pa1Sd';
  const server = answering(({ index }) => ({
    ...said('Your key is ready.'),
    structuredContent: { is: index ? '' : secret },
  }));
  const { dir } = await record(server, async (mock) => {
    await call(mock, {});
    await call(mock, { again: true }, { headers: { authorization: `Bearer ${secret}` } });
  });
  expect(JSON.stringify(cassettesIn(dir))).not.toContain(secret);
  expect(exchangesIn(dir)[0].reply).toEqual([{ text: 'Your key is ready.' }]);
  const { result } = JSON.parse((await call(await serve({ cassettes: dir }), {})).text);
  expect(result.structuredContent).toEqual({ is: '[REDACTED]' });
});

test('recording again replaces a call, a failure replaces none, and pruning removes the rest', async () => {
  const cassettes = folder();
  const run = (result, ...cities) =>
    record(
      answering(() => result),
      (mock) => Promise.all(cities.map((city) => call(mock, { city }))),
      { cassettes },
    );
  const stored = () =>
    exchangesIn(cassettes)
      .map(({ body, wire }) => `${/Oslo|Lima/.exec(body)} ${/v\d/.exec(wire.shapes)}`)
      .sort();
  const version = (v) => ({ ...said('fine'), structuredContent: { v } });
  await run(version('v1'), 'Oslo', 'Lima');
  await run(version('v2'), 'Oslo');
  expect(stored()).toEqual(['Lima v1', 'Oslo v2']);
  const { summary } = await run({ ...version('v3'), isError: true }, 'Oslo');
  expect([stored(), summary.notes]).toEqual([
    ['Lima v1', 'Oslo v2'],
    [expect.stringMatching(/^kept .*tools\/call look/)],
  ]);

  const mock = await serve({ cassettes });
  await call(mock, { city: 'Lima' });
  await mock.close({ passed: true, prune: true });
  expect(stored()).toEqual(['Lima v1']);
});

test('--accept takes changed arguments, unless the result quotes the old ones', async () => {
  const server = answering(({ body }) => said(body.params.name === 'look' ? 'Sunny' : 'Order 48213 has shipped'));
  const { dir } = await record(server, async (mock) => {
    await call(mock, { city: 'Oslo' });
    await call(mock, { order: 48_213 }, { name: 'track' });
  });
  const refusing = await serve({ cassettes: dir, accept: true });
  expect(await textOf(call(refusing, { order: 99_999 }, { name: 'track' }))).toMatch(/--accept refuses/);
  const accepting = await serve({ cassettes: dir, accept: true });
  expect(await textOf(call(accepting, { city: 'Oslo', unit: 'C' }))).toBe('Sunny');
  await accepting.close({ passed: true });
  const mock = await serve({ cassettes: dir });
  expect(await textOf(call(mock, { city: 'Oslo', unit: 'C' }))).toBe('Sunny');
  expect(await textOf(call(mock, { city: 'Oslo' }))).toMatch(/no recording/);
});

test('the reply that a miss suggests answers, and so does plain text', async () => {
  const missed = await textOf(call(await serve(), { city: 'Oslo' }));
  const yaml = missed.slice(missed.indexOf('---'));
  const written = async (reply) => serve({ cassettes: folder({ 'a.yaml': yaml.replace('raw: {}', reply) }) });
  expect(await textOf(call(await written('reply: Sunny'), { city: 'Oslo' }))).toBe('Sunny');
  expect(await textOf(call(await written('error: { status: 500, message: Broken }'), { city: 'Oslo' }))).toBe('Broken');
  const { text } = await call(await written('raw: { content: [], isError: true }'), { city: 'Oslo' }, { id: 4 });
  expect(JSON.parse(text)).toEqual({ jsonrpc: '2.0', id: 4, result: { content: [], isError: true } });
});

test('the cassette in the docs answers', async () => {
  const [, yaml] = /^```yaml\n(.*?)^```/ms.exec(readFileSync(join(ROOT, 'docs/mcp.md'), 'utf8'));
  const mock = await serve({ cassettes: folder({ 'a.yaml': yaml.replace('stdio:weather', '/mcp') }) });
  const { text } = await call(mock, { city: 'Oslo' }, { name: 'forecast', id: 9 });
  expect(messagesIn(text)).toEqual([{ jsonrpc: '2.0', id: 9, result: said('Sunny in Oslo.') }]);
});

test('a call that format 1 kept as a plain request still answers', async () => {
  const reply = '{"jsonrpc":"2.0","id":1,"result":{"content":[]}}';
  const yaml = `mockllm: 1
http: POST /mcp
body: '{"id":1,"jsonrpc":"2.0","method":"tools/call","params":{"arguments":{},"name":"look"}}'
request: {}
wire: { status: 200, headers: { content-type: application/json }, shapes: ['${reply}'] }`;
  expect((await call(await serve({ cassettes: folder({ 'old.yaml': yaml }) }), {})).text).toBe(reply);
});

test("another protocol's JSON-RPC, and MCP's old transport, are ordinary requests", async () => {
  const { dir } = await record(
    answering(() => '0x1'),
    (mock) => post(`${mock.url}/rpc`, { id: 1, method: 'eth_chainId' }),
  );
  expect(exchangesIn(dir)).toMatchObject([{ http: 'POST /rpc' }]);
  const old = await record(
    answering(() => ({})),
    (mock) => call(mock, {}, { path: '/messages?sessionId=1' }),
  );
  expect(exchangesIn(old.dir)).toMatchObject([{ http: 'POST /messages?sessionId=1' }]);
});

test("a server's refusal and a dropped stream replay, and one that is gone is an error", async () => {
  const challenge = 'Bearer resource_metadata="https://auth.test/meta"';
  const server = ({ body }, response) => {
    if (body.params.name === 'look') return response.writeHead(401, { 'www-authenticate': challenge }).end('who?');
    response.writeHead(200, EVENTS).write(event({ method: 'notifications/message' }), () => response.destroy());
  };
  const app = async (mock) =>
    [await call(mock, {}), await call(mock, {}, { name: 'drop' })].map(({ status, headers, text, ending }) => [
      status,
      headers['www-authenticate'],
      text,
      ending,
    ]);
  const { dir, result } = await record(server, app);
  expect(result).toEqual([
    [401, challenge, 'who?', 'complete'],
    [200, undefined, event({ method: 'notifications/message' }), 'dropped'],
  ]);
  expect(await app(await serve({ cassettes: dir }))).toEqual(result);

  const gone = await serve();
  await gone.close();
  const failed = await record(gone.url, (mock) => textOf(call(mock, {})));
  expect([failed.result, exchangesIn(failed.dir)]).toEqual([expect.stringMatching(/^mockllm: cannot reach/), []]);
});

test('messages keep their pace, and the journal names the tool', async () => {
  const server = (_, response) => {
    response.writeHead(200, EVENTS).write(event({ method: 'notifications/message' }));
    setTimeout(() => response.end(event({ id: 1, result: said('late') })), 80);
  };
  const { dir } = await record(server, (mock) => call(mock, {}));
  const mock = await serve({ cassettes: dir, speed: 1 });
  expect((await call(mock, {})).chunks.map((chunk) => messagesIn(`${chunk}`).length)).toEqual([1, 1]);
  await vi.waitFor(() =>
    expect(mock.journal()).toMatchObject([{ mcp: 'MCP /mcp tools/call look', state: 'finished' }]),
  );
});
