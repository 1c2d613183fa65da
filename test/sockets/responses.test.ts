import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { exchangesIn, record, send, serve } from '../support/harness.js';
import { connect, recordSockets } from '../support/sockets.js';

const CLEAN = { misses: [], drift: [], failingDrift: [], refusals: [], problems: [] };
const SETTINGS = { model: 'm', instructions: 'Be exact.', tools: [{ type: 'function', name: 'look' }] };
const PROMPT = { role: 'user', content: 'U1-a Look it up' };
const output = ({ call_id }, result) => ({ type: 'function_call_output', call_id, output: result });

/** A provider that takes both HTTP and sockets. */
async function provider() {
  const mock = await serve();
  mock.script('U1-a', [
    { reasoning: 'Let me see', tool: 'look', args: {} },
    ({ body }) => `Found ${body.input.at(-1).output}`,
  ]);
  mock.rule({ label: 'any', reply: ({ prompt }) => `About ${prompt}` });
  return mock;
}

/** Each has a tool conversation, and gives the events of its second step. */
const WAYS = {
  /** As Codex does: it warms up, and then sends only what is new. */
  async socket({ url }, { result = 'gold', store = false } = {}) {
    const peer = await connect(`${url}/v1/responses`);
    const create = async (rest) =>
      (await peer.send({ type: 'response.create', ...SETTINGS, store, ...rest }).until('response.completed')).response;
    const warm = await create({ generate: false, input: [] });
    const first = await create({ previous_response_id: warm.id, input: [PROMPT] });
    const before = peer.messages.length;
    await create({ previous_response_id: first.id, input: [output(first.output[1], result)] });
    await peer.close();
    return peer.texts.slice(before);
  },
  async http({ url }, { result = 'gold', store = false } = {}) {
    const create = async (rest) => {
      const { text } = await send(`${url}/v1/responses`, { body: { ...SETTINGS, store, stream: true, ...rest } });
      return Array.from(text.matchAll(/^event: [\w.]+\ndata: (.*)$/gm), ([, data]) => data);
    };
    const first = JSON.parse((await create({ input: [PROMPT] })).at(-1)).response;
    const answer = output(first.output[1], result);
    return create(
      store ? { previous_response_id: first.id, input: [answer] } : { input: [PROMPT, ...first.output, answer] },
    );
  },
};

describe.each([false, true])('with store: %s', (store) => {
  const pairs = Object.keys(WAYS).flatMap((from) => Object.keys(WAYS).map((to) => [from, to]));

  test.each(pairs.slice(0, 3))('a recording over %s answers over %s with the same events', async (from, to) => {
    const { dir, result } = await record((await provider()).url, (mock) => WAYS[from](mock, { store }));
    const mock = await serve({ cassettes: dir });
    expect(result.at(-1)).toContain('Found gold');
    expect(await WAYS[to](mock, { store })).toEqual(result);
    expect(await mock.close()).toMatchObject(CLEAN);
  });
});

test('a recording over a socket answers a request that does not stream', async () => {
  const { dir } = await record((await provider()).url, WAYS.socket);
  const mock = await serve({ cassettes: dir });
  const { text } = await send(`${mock.url}/v1/responses`, { body: { ...SETTINGS, store: false, input: [PROMPT] } });
  expect(JSON.parse(text).output[1]).toMatchObject({ name: 'look' });
});

test('an error on a socket is that status over HTTP, and leaves the socket open for a retry', async () => {
  const upstream = await provider();
  upstream.fault({}, { status: 429, times: 1 });
  const request = { model: 'm', input: 'retries' };
  const retry = async ({ url }) => {
    const peer = await connect(`${url}/v1/responses`);
    await peer.send({ type: 'response.create', ...request }).until('error');
    await peer.send({ type: 'response.create', ...request }).until('response.completed');
    return peer.texts;
  };
  const { dir, result } = await record(upstream.url, retry);
  const mock = await serve({ cassettes: dir });
  expect(await retry(mock)).toEqual(result);
  expect(await send(`${mock.url}/v1/responses`, { body: { ...request, stream: true } })).toMatchObject({ status: 429 });
});

test('a changed result is an error with a status, and then a close', async () => {
  const { dir } = await record((await provider()).url, WAYS.socket);
  const mock = await serve({ cassettes: dir });
  await expect(WAYS.socket(mock, { result: 'lead' })).rejects.toThrow(
    /"type":"error".*the result of look.*"status":400/,
  );
  expect(mock.failures()).toHaveLength(1);
});

test('--missing sends the provider only the step that differs, with the items that it has not seen', async () => {
  const upstream = await provider();
  const { dir } = await record(upstream.url, WAYS.http);
  const use = (mock) => WAYS.socket(mock, { result: 'lead' });
  const { result } = await record(upstream.url, use, { cassettes: dir, missing: true });
  expect(upstream.journal().slice(2)).toMatchObject([{ method: 'WS', step: 1, text: 'Found lead' }]);
  expect(await use(await serve({ cassettes: dir }))).toEqual(result);
});

test('a reply that was steered waits for its steering, and other steering is a miss', async () => {
  async function steered(peer) {
    await peer.next();
    await peer.send({ type: 'response.created', response: { id: 'r1' } }).next();
    peer.send({ type: 'response.incomplete', response: { id: 'r1', status: 'incomplete' } });
    peer.send(...['created', 'completed'].map((stage) => ({ type: `response.${stage}`, response: { id: 'r2' } })));
  }
  const use = async ({ url }, input) => {
    const peer = await connect(`${url}/v1/responses`);
    await peer.send({ type: 'response.create', model: 'm', input: 'Write' }).until('response.created');
    await sleep(20);
    expect(peer.messages).toHaveLength(1);
    await peer.send({ type: 'response.steer', input }).until('response.completed');
    return peer.texts;
  };
  const { mock, result } = await recordSockets(steered, (recorder) => use(recorder, 'In verse'));
  expect(await use(mock, 'In verse')).toEqual(result);
  await expect(use(mock, 'In prose')).rejects.toThrow('no recording answers');
});

test('lanes run side by side, and a recording answers on any of them', async () => {
  const both = async ({ url }, lanes) => {
    const peer = await connect(`${url}/v1/responses`);
    peer.send(
      ...lanes.map((stream_id, at) => ({ type: 'response.create', model: 'm', stream_id, input: `topic ${'ab'[at]}` })),
    );
    const ends = [await peer.until('response.completed'), await peer.until('response.completed')];
    return Object.fromEntries(ends.map(({ stream_id, response }) => [stream_id, response.output[0].content[0].text]));
  };
  const { dir, result } = await record((await provider()).url, (mock) => both(mock, ['x', 'y']));
  expect(result).toEqual({ x: 'About topic a', y: 'About topic b' });
  expect(exchangesIn(dir).filter(({ reply }) => reply)).toHaveLength(2);
  const mock = await serve({ cassettes: dir });
  expect(await both(mock, ['y', undefined])).toEqual({ y: 'About topic a', undefined: 'About topic b' });
  expect(await both(mock, [undefined, undefined])).toEqual({ undefined: 'About topic b' });
});
