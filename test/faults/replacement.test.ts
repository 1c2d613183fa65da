import { cpSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import format1 from '../cassette/format-1/expected.json' with { type: 'json' };
import { answering, ask, assistant, round, system, user } from '../support/chat.js';
import { cassettesIn, editCassettes, exchangesIn, folder, ROOT, record, send, serve } from '../support/harness.js';
import { recordRun } from '../support/layouts.js';

/** A model that looks something up with `query`, and then reports the result under its `edition`. */
const model = (edition, query = 'orders') =>
  answering(({ messages }, { index }) =>
    messages.at(-1).role === 'tool'
      ? `${edition}: ${messages.at(-1).content}`
      : { tool: 'look', id: `call_${edition}${index}`, args: { query } },
  );

/** A test of an agent whose tool returns `result`. It gives the answer, or the miss. */
const agent =
  (result, { instructions = 'Help the customer.', ...options } = {}) =>
  async (server) => {
    const opening = [system(instructions), user('What did I buy?')];
    const call = await ask(server, opening, options);
    if (call.error) return call.error;
    const [id] = /call_\w+/.exec(call.text);
    const answer = await ask(server, [...opening, ...round('look', result, id, JSON.parse(call.args))], options);
    return answer.error ?? answer.said;
  };

const inTurn =
  (...tests) =>
  async (server) => {
    const said = [];
    for (const one of tests) said.push(await one(server));
    return said;
  };

const replay = async (cassettes, ...tests) => inTurn(...tests)(await serve({ cassettes }));
const answers = (dir) => exchangesIn(dir).map(({ reply: [{ text, args }] }) => text ?? JSON.parse(args).query);
const [apples, pears] = [agent('apples'), agent('pears')];

describe.each([
  ['as it goes', record],
  ['at the end of a run', recordRun],
])('recording again, %s', (_, recorder) => {
  const again = async (cassettes, upstream, use, options) => {
    const { summary } = await recorder(upstream, use, { cassettes, ...options });
    expect(summary.problems).toEqual([]);
    return summary.notes;
  };

  test('replaces a whole conversation whose replies have all changed', async () => {
    const chat = async (server) => {
      const messages = [];
      for (const words of ['Hi', 'And?', 'Thanks']) {
        messages.push(user(words));
        messages.push(assistant((await ask(server, messages)).said));
      }
      return messages.at(-1).content;
    };
    const numbered = (word) => answering((_, { index }) => `${word} ${'abcdef'[index]}`);
    const { dir } = await record(numbered('Old'), inTurn(chat, chat));
    expect(await again(dir, numbered('New'), inTurn(chat, chat))).toEqual([]);
    expect(answers(dir).sort()).toEqual([...'abcdef'].map((letter) => `New ${letter}`));
    expect(await replay(dir, chat, chat, chat)).toEqual(['New c', 'New f', 'New c']);
  });

  test('keeps the step of a test that shares the prompt and differs in data', async () => {
    const { dir } = await record(model('Old'), inTurn(apples, pears));
    const notes = await again(dir, model('New'), apples);
    expect(notes).toEqual([expect.stringMatching(/^left over: .*what-did-i-buy.yaml:\d+ .*--prune/)]);
    expect(answers(dir)).toEqual(['orders', 'New: apples', 'Old: pears']);
    expect(await replay(dir, pears, apples, pears)).toEqual(['Old: pears', 'New: apples', 'Old: pears']);
  });

  test.each([
    ['first', apples, ['New: apples', 'Old: pears']],
    ['second', pears, ['Old: apples', 'New: pears']],
  ])('keeps the opening reply that the other test needs, when the %s gets another', async (_, alone, expected) => {
    const { dir } = await record(model('Old'), inTurn(apples, pears));
    expect(await again(dir, model('New', 'purchases'), alone)).toHaveLength(2);
    const mock = await serve({ cassettes: dir });
    expect(await inTurn(apples, pears)(mock)).toEqual(expected);
    expect(mock.summary().unused).toEqual([]);
    await again(dir, model('Last', 'history'), inTurn(apples, pears));
    expect(answers(dir).sort()).toEqual(['Last: apples', 'Last: pears', 'history', 'history']);
    expect(await replay(dir, apples, pears)).toEqual(['Last: apples', 'Last: pears']);
  });

  test('keeps the steps of a test that shares the prompt and differs in its system prompt', async () => {
    const polite = agent('apples', { instructions: 'Help the customer. Be polite.' });
    const { dir } = await record(model('Old'), polite);
    await again(dir, model('New', 'purchases'), apples);
    expect(await replay(dir, apples, polite, apples)).toEqual(['New: apples', 'Old: apples', 'New: apples']);
  });

  test('serves a conversation that took another path before the old one, which pruning removes', async () => {
    const { dir } = await record(model('Old'), apples);
    await again(dir, model('New', 'purchases'), pears);
    const mock = await serve({ cassettes: dir });
    expect(await pears(mock)).toBe('New: pears');
    await mock.close({ passed: true, prune: true });
    expect(answers(dir)).toEqual(['purchases', 'New: pears']);
  });

  test('with `missing`, after a tool is fixed, records that step and no other', async () => {
    const { dir } = await record(model('Old'), agent('null'));
    expect(await again(dir, model('New'), apples, { missing: true })).toEqual([expect.stringContaining('left over')]);
    expect(answers(dir)).toEqual(['orders', 'Old: null', 'New: apples']);
    expect(await replay(dir, apples)).toEqual(['New: apples']);
  });

  test.each([
    ['in the path', { cassette: 'own' }],
    ['by the header', { headers: { 'x-mockllm-cassette': 'own' } }],
  ])('replaces whatever stands at the same place in a cassette that is named %s', async (_, named) => {
    const { dir } = await record(model('Old'), agent('null', named));
    await again(dir, model('Fixed'), agent('apples', named), { missing: true });
    expect(answers(dir)).toEqual(['orders', 'Fixed: apples']);
    const changed = agent('pears', { ...named, instructions: 'Help the customer. Be polite.' });
    expect(await again(dir, model('New', 'purchases'), changed)).toEqual([]);
    expect(answers(dir)).toEqual(['purchases', 'New: pears']);
  });

  test('takes per-run values and injected context for the same request', async () => {
    const asked = (id, note) => (server) =>
      ask(server, [user(`<system-reminder>${note}</system-reminder>Open it`), ...round('open', `{"ticket":"${id}"}`)]);
    const { dir } = await record(answering('Old'), asked(crypto.randomUUID(), 'It rains'));
    expect(await again(dir, answering('New'), asked(crypto.randomUUID(), 'The sun is out'))).toEqual([]);
    expect(answers(dir)).toEqual(['New']);
  });

  test('carries marks over, with the value that the new recording has', async () => {
    const on = (host) => agent(`served by ${host}`);
    const { dir } = await record(
      answering((_, { index }) => (index ? 'Old' : { tool: 'look', args: { query: 'q' } })),
      on('alpha'),
    );
    editCassettes(dir, (text) =>
      text.replace('step: 1\n', '$&varies: [{after: served by, value: alpha, shape: word}]\n'),
    );
    await again(dir, model('New', 'q'), on('beta'));
    expect(exchangesIn(dir).map(({ varies }) => varies)).toEqual([
      undefined,
      [{ after: 'served by', value: 'beta', shape: 'word' }],
    ]);
    expect(await replay(dir, on('gamma'))).toEqual(['New: served by gamma']);
  });

  test('replaces the recordings of format 1 that have the same request', async () => {
    const dir = folder();
    cpSync(`${ROOT}/test/cassette/format-1/all.yaml`, `${dir}/all.yaml`);
    const post = (server, { path, body }) =>
      send(server.url + path, { body: body.replace('LONG', 'A long prompt. '.repeat(600)) });
    const before = exchangesIn(dir).length;
    const upstream = await serve({ cassettes: `${ROOT}/test/cassette/format-1` });
    const relay = async ({ url, bytes }, response) => {
      const { status = 200, headers, bytes: body } = await send(upstream.url + url, { body: bytes });
      response.writeHead(status, { 'content-type': headers['content-type'] }).end(body);
    };
    await again(dir, relay, inTurn(...format1.map((request) => (server) => post(server, request))));
    expect(Object.keys(cassettesIn(dir))).toEqual(['all.yaml']);
    expect(exchangesIn(dir).map(({ mockllm }) => mockllm)).toEqual(Array(before).fill(2));
  });
});

test('a leftover of format 1 does not answer a result that the new recording finds changed', async () => {
  const dir = folder();
  cpSync(`${ROOT}/test/cassette/format-1/all.yaml`, `${dir}/all.yaml`);
  const { path, body } = format1[1];
  const request = JSON.parse(body);
  const post = (server, content = request.messages.at(-1).content) =>
    send(server.url + path, {
      body: JSON.stringify({
        ...request,
        messages: request.messages.with(-1, { ...request.messages.at(-1), content }),
      }),
    });
  await record(model('New'), (server) => post(server, 'fixed'), { cassettes: dir });
  const server = await serve({ cassettes: dir });
  const statuses = [];
  for (const content of ['fixed', undefined, 'broken']) statuses.push((await post(server, content)).status);
  expect(statuses).toEqual([200, 200, 400]);
});

test('recording with `prune` leaves only the new conversation', async () => {
  const { dir } = await record(model('Old'), apples);
  const prune = async (recorder) => [await pears(recorder), await recorder.close({ passed: true, prune: true })];
  for (const recorder of [record, recordRun]) {
    const cassettes = folder(cassettesIn(dir));
    const { result } = await recorder(model('New', 'purchases'), prune, { cassettes });
    expect(result[1]).toMatchObject({ problems: [], notes: ['pruned 2 unused exchanges'] });
    expect(answers(cassettes)).toEqual(['purchases', 'New: pears']);
  }
});

test('an error never lets pruning remove a good recording of a similar request', async () => {
  const { dir } = await record(answering('Good'), (server) => ask(server, 'Hi', { temperature: 0 }));
  const before = cassettesIn(dir);
  const prune = async (recorder) => [await ask(recorder, 'Hi'), await recorder.close({ passed: true, prune: true })];
  await recordRun(answering(401), prune, { cassettes: dir });
  expect(cassettesIn(dir)).toEqual(before);
});
