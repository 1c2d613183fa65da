import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { answering, ask, round, SSE, user } from '../support/chat.js';
import { cassettesIn, record, send, serve } from '../support/harness.js';

const MB = 1024 * 1024;
const post = (mock, body, headers) => send(`${mock.url}/v1/chat/completions`, { body, headers });

/** A zstd frame of blocks that each repeat one byte 128 KB times (RFC 8878). */
const zstdRun = (blocks) => Buffer.from(`28b52ffd0058${'02001020'.repeat(blocks - 1)}03001020`, 'hex');

test('a request of 127 MB is recorded and replayed', { timeout: 120_000 }, async () => {
  const messages = [user('Read it'), ...round('read', 'x'.repeat(127 * MB))];
  const { dir } = await record(answering('Done'), (recorder) => ask(recorder, messages));
  expect((await ask(await serve({ cassettes: dir }), messages)).said).toBe('Done');
});

test.each([
  ['over 128 MB', () => [Buffer.alloc(129 * MB)], 413, 'over 128 MB'],
  [
    'over 128 MB with no length given',
    () => [Buffer.alloc(129 * MB), { 'transfer-encoding': 'chunked' }],
    413,
    'over 128 MB',
  ],
  [
    'a gzip bomb',
    () => [Buffer.concat(Array(2000).fill(gzipSync(Buffer.alloc(MB)))), { 'content-encoding': 'gzip' }],
    413,
    'once decompressed',
  ],
  ['a zstd bomb', () => [zstdRun(100_000), { 'content-encoding': 'zstd' }], 413, 'once decompressed'],
  ['corrupt gzip', () => ['not gzip', { 'content-encoding': 'gzip' }], 400, 'not valid gzip'],
  ['corrupt zstd', () => ['not zstd at all', { 'content-encoding': 'zstd' }], 400, 'not valid zstd'],
  ['in an unknown encoding', () => ['x', { 'content-encoding': 'lzma' }], 415, 'lzma'],
  ['nested a million deep', () => [`{"messages":${'['.repeat(1e6)}${']'.repeat(1e6)}}`], 400, 'nests more than 200'],
  ['nested a thousand deep', () => [`{"messages":${'['.repeat(1e3)}${']'.repeat(1e3)}}`], 400, 'nests more than 200'],
  ['millions of empty arrays', () => [`[${'[],'.repeat(3e6)}1]`], 400, 'more than 2000000 arrays and objects'],
  ['not JSON', () => ['{"messages": [}'], 400, 'not valid JSON'],
])('a request that is %s is refused, and the server goes on', async (_, make, status, message) => {
  const mock = await serve({ fallback: 'Still here' });
  expect(await post(mock, ...make())).toMatchObject({ status, text: expect.stringContaining(message) });
  expect((await ask(mock, 'Hi')).said).toBe('Still here');
  expect(mock.journal()).toMatchObject([{ status }, { status: 200 }]);
});

test('no JSON of any shape, on any route, is an internal error', async () => {
  const mock = await serve({ fallback: 'Hello' });
  const keys =
    'messages contents input role content parts type text tools tool_calls function system prompt message model stream id'.split(
      ' ',
    );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, true, 1, 'user', 'assistant', 'tool', 'tool_use', 'tool_result', 'thinking', '@tool a', ''),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom(...keys), tie('value'), { maxKeys: 5 }),
    ),
  }));
  const paths = [
    '/v1/chat/completions',
    '/v1/responses',
    '/v1/messages',
    '/v1/models/m:generateContent',
    '/model/m/converse',
    '/model/m/invoke',
    '/api/chat',
    '/v2/chat',
    '/v1/chat',
  ];
  const bodies = fc.record({
    model: value,
    messages: fc.array(value),
    contents: value,
    input: value,
    tools: value,
    system: value,
    stream: value,
  });
  for (const [path, body] of fc.sample(fc.tuple(fc.constantFrom(...paths), bodies), { seed: 6, numRuns: 400 }))
    await send(mock.url + path, { body });
  expect(mock.summary().problems).toEqual([]);
  expect(mock.journal()).toHaveLength(400);
});

test('an endless upstream stream is cut off and not saved, and the recorder goes on', async () => {
  const frame = Buffer.from(`data: ${'x'.repeat(MB)}\n\n`);
  const handler = async (seen, response) => {
    if (seen.index > 0) return answering('Next')(seen, response);
    response.writeHead(200, SSE);
    while (!response.destroyed) await new Promise((resolve) => response.write(frame, resolve));
  };
  const { dir, result, summary } = await record(handler, async (recorder) => [
    (await post(recorder, { messages: [user('Forever')] })).ending,
    (await ask(recorder, 'Hi')).said,
  ]);
  expect(result).toEqual(['dropped', 'Next']);
  expect(summary.problems).toEqual([expect.stringContaining('went past 128 MB')]);
  expect(Object.keys(cassettesIn(dir))).toEqual(['hi.yaml']);
});

test.each([undefined, 0.001])(
  'a slow reader holds back a stream with a pace of %s, and then gets all of it',
  async (pace) => {
    const mock = await serve();
    const text = Array(400).fill('x'.repeat(100_000));
    mock.script('U1-big', [{ text, pace }]);
    const outgoing = request(`${mock.url}/v1/chat/completions`, { method: 'POST' }).end(
      JSON.stringify({ stream: true, messages: [user('U1-big')] }),
    );
    const [response] = await once(outgoing, 'response');
    await setTimeout(100);
    const [held] = mock.journal();
    expect(held.state).toBe('started');
    expect(held.deltas).toBeLessThan(400);
    expect(Buffer.concat(await response.toArray()).toString()).toMatch(/\[DONE\]\n\n$/);
    expect((await mock.waitFor('U1-big', 'finished')).deltas).toBe(400);
  },
);

test('aborted streams leave no socket or timer behind', async () => {
  const mock = await serve();
  const open = () =>
    process.getActiveResourcesInfo().filter((kind) => kind === 'TCPSocketWrap' || kind === 'Timeout').length;
  const before = open();
  const body = JSON.stringify({ stream: true, messages: [user('@long 2000')] });
  const abort = async () => {
    const socket = connect(mock.port, '127.0.0.1');
    socket.write(`POST /v1/chat/completions HTTP/1.1\r\nhost: x\r\ncontent-length: ${body.length}\r\n\r\n${body}`);
    await once(socket, 'data');
    socket.destroy();
  };
  let aborted = 0;
  mock.onExchange(({ state }) => {
    aborted += state === 'aborted' ? 1 : 0;
  });
  for (let batch = 0; batch < 10; batch++) await Promise.all(Array.from({ length: 50 }, abort));
  await vi.waitUntil(() => aborted === 500, { timeout: 20_000 });
  await setTimeout(50);
  expect(open()).toBeLessThanOrEqual(before + 1);
});
