import { randomBytes, randomInt, randomUUID } from 'node:crypto';
import { cpSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import OpenAI from 'openai';
import { describe, expect, test } from 'vitest';
import format1 from '../cassette/format-1/expected.json' with { type: 'json' };
import { setClock } from '../match/support.js';
import { answering, ask, chunk, round, SSE, system, user } from '../support/chat.js';
import { clients } from '../support/clients.js';
import { cassettesIn, editCassettes, exchangesIn, folder, ROOT, send, serve } from '../support/harness.js';
import { changedLines, expectReplay, randomId, recordInto, recordSuite, talk } from './support.js';

const newFolder = () => `/tmp/job-${randomBytes(6).toString('base64url').replace(/[-_]/g, 'x')}A1`;

const cutAtRandom = (text) => text.match(new RegExp(`.{1,${randomInt(2, 6)}}`, 'gs'));

/** A stand-in provider of every API. It has new ids, signatures and cuts each time. `say` gives a step's blocks. */
async function model(say) {
  const upstream = await serve();
  const fresh = ({ text, reasoning, ...block }) => ({
    ...block,
    text: text && cutAtRandom(text),
    reasoning,
    id: block.tool && randomId('call'),
    signature: reasoning && randomBytes(48).toString('base64'),
  });
  upstream.rule({
    label: randomId('model'),
    reply: (request) => ({ id: randomId('resp'), usage: { input: 9, output: 5 }, reply: say(request).map(fresh) }),
  });
  return upstream.url;
}

/** The documents of a folder's one cassette, from a step on. */
const stepsFrom = (step, files) =>
  Object.values(files)[0]
    .split(/^---$/m)
    .slice(step + 1);

const MODES = [
  ['record', { staged: false }],
  ['run --record --prune', { staged: true }],
];

describe.each(clients((client) => client.has('tools')))('%s', (name, client) => {
  /** An agent in a new folder reads two files, and then answers. */
  async function agent(server, dir) {
    const history = [`Sum up ${dir}/notes`];
    for (;;) {
      const reply = await client.ask(server, history, { tools: ['read'] });
      if (reply.calls.length === 0) return reply.text;
      history.push(reply, { results: reply.calls.map(({ args }) => `${args.path} holds a list`) });
    }
  }

  async function recordAgent(cassettes, { thought = 'Read it.', answer = 'Two lists', more = false }, options) {
    const dir = newFolder();
    const read = (name, reasoning) => [{ reasoning }, { tool: 'read', args: { path: `${dir}/${name}` } }];
    const steps = [read('a', thought), read('b', `Now ${dir}/b`), ...(more ? [read('c', 'One more.')] : [])];
    const upstream = await model(({ step }) => steps[step] ?? [{ text: `${answer} are in ${dir}/notes.` }]);
    return recordInto(cassettes, upstream, (recorder) => agent(recorder, dir), options);
  }

  async function expectAnswer(cassettes, answer) {
    const [mock, dir] = [await serve({ cassettes, strict: true }), newFolder()];
    expect(await agent(mock, dir)).toBe(`${answer} are in ${dir}/notes.`);
    expect([mock.failures(), mock.summary().unused]).toEqual([[], []]);
  }

  test.each(MODES)('under %s, only what the model says anew is written', async (_, options) => {
    const cassettes = folder();
    const first = await recordAgent(cassettes, {}, options);
    expect(await recordAgent(cassettes, {}, options)).toEqual(first);

    const second = await recordAgent(cassettes, { answer: 'Many long lists' }, options);
    expect(changedLines(first, second).map((line) => line.trim().split(':')[0])).toEqual(['- text', 'take']);
    await expectAnswer(cassettes, 'Many long lists');

    const rethought = { answer: 'Many long lists', thought: 'Open it.' };
    const third = await recordAgent(cassettes, rethought, options);
    expect(changedLines(second, third).length).toBeLessThanOrEqual(5);
    // These clients send back an item's id, or leave the thought out, so the next step has a digest of its own.
    const kept = /Responses|^Gemini(?! Interactions)/.test(name) ? 2 : 1;
    expect(stepsFrom(kept, third)).toEqual(stepsFrom(kept, second));
    await expectAnswer(cassettes, 'Many long lists');

    const longer = await recordAgent(cassettes, { ...rethought, more: true }, options);
    await expectAnswer(cassettes, 'Many long lists');
    expect(await recordAgent(cassettes, { ...rethought, more: true }, options)).toEqual(longer);
  });
});

test.each(MODES)('under %s, a chain of stored replies goes on from those that are kept', async (_, options) => {
  async function chain(server, dir, turns) {
    const openai = new OpenAI({ baseURL: `${server.url}/v1`, apiKey: 'test', maxRetries: 0 });
    const tools = [{ type: 'function', name: 'read', parameters: {} }];
    let response = await openai.responses.create({ model: 'm', tools, input: `Read ${dir}/x` });
    const said = [];
    for (let turn = 0; turn < turns; turn++) {
      const { call_id } = response.output.at(-1);
      const input = call_id ? [{ type: 'function_call_output', call_id, output: `${dir}/x is long` }] : 'Go on';
      response = await openai.responses.create({ model: 'm', tools, previous_response_id: response.id, input });
      said.push(response.output_text);
    }
    return said;
  }
  const cassettes = folder();
  async function recordChain(...texts) {
    const dir = newFolder();
    const steps = [
      [{ tool: 'read', args: { path: `${dir}/x` } }],
      ...texts.map((text) => [{ text: `${text} ${dir}/x` }]),
    ];
    const upstream = await model(() => steps.shift());
    const files = await recordInto(cassettes, upstream, (recorder) => chain(recorder, dir, texts.length), options);
    const [mock, elsewhere] = [await serve({ cassettes, strict: true }), newFolder()];
    expect(await chain(mock, elsewhere, texts.length)).toEqual(texts.map((text) => `${text} ${elsewhere}/x`));
    expect([mock.failures(), mock.summary().unused]).toEqual([[], []]);
    const exchanges = exchangesIn(cassettes);
    expect(exchanges.slice(1).map(({ request }) => request.previous)).toEqual(
      exchanges.slice(0, -1).map(({ id }) => id),
    );
    return files;
  }
  const first = await recordChain('One', 'Two');
  expect(await recordChain('One', 'Two')).toEqual(first);
  expect(changedLines(first, await recordChain('Uno', 'Two'))).toHaveLength(3);
  const longer = await recordChain('Uno', 'Two', 'Three');
  expect(new Set(Object.values(longer)[0].match(/job-\w+/g)).size).toBe(1);
  expect(await recordChain('Uno', 'Two', 'Three')).toEqual(longer);
});

describe.each(MODES)('under %s', (_, options) => {
  const asking =
    (messages, times = 1) =>
    async (server) => {
      const said = [];
      while (said.length < times) {
        const response = await ask(server, messages, { cassette: 'c' });
        said.push(response.error ?? response.said);
      }
      return said;
    };
  const recordTakes = (cassettes, ...takes) =>
    recordInto(
      cassettes,
      answering((_, { index }) => takes[index]),
      asking('Hi', takes.length),
      options,
    );

  test('the file is not even written, on another day', async () => {
    const cassettes = folder();
    const today = () => new Date().toISOString().slice(0, 10);
    const recordToday = () =>
      recordInto(
        cassettes,
        answering(`It is ${today()}.`),
        asking([system(`Today is ${today()}`), user('Day?')]),
        options,
      );
    setClock('2026-03-04T12:00:00Z');
    await recordToday();
    const { mtimeMs } = statSync(join(cassettes, 'c.yaml'));
    setClock('2026-05-06T12:00:00Z');
    await recordToday();
    expect(statSync(join(cassettes, 'c.yaml')).mtimeMs).toBe(mtimeMs);
  });

  test('takes keep their places, and those that are no longer made go', async () => {
    const cassettes = folder();
    const first = await recordTakes(cassettes, 429, 'One', 'Two');
    expect(await recordTakes(cassettes, 429, 'One', 'Two')).toEqual(first);
    expect(changedLines(first, await recordTakes(cassettes, 429, 'Uno', 'Two'))).toHaveLength(2);
    for (const takes of [['Two'], ['One', 'Two', 'Two'], ['Two', 'One']]) {
      await recordTakes(cassettes, ...takes);
      expect(exchangesIn(cassettes).map(({ reply }) => reply[0].text)).toEqual(takes);
    }
  });

  test('of takes that are equal in every byte, the one that has changed is replaced', async () => {
    for (const takes of [
      ['One', 'Two', 'One'],
      ['Two', 'One', 'One'],
    ]) {
      const cassettes = folder();
      const { 'c.yaml': one } = await recordTakes(cassettes, 'One');
      editCassettes(cassettes, () => one.repeat(3));
      await recordTakes(cassettes, ...takes);
      expect(exchangesIn(cassettes).map(({ reply }) => reply[0].text)).toEqual(takes);
    }
  });

  test('a changed request with the same reply is written, and its reply is left alone', async () => {
    const cassettes = folder();
    const order = (total) => asking([user('Order?'), ...round('get', `{"total":${total},"id":"${randomUUID()}"}`)]);
    const first = await recordInto(cassettes, answering('Found it.'), order(1), options);
    const second = await recordInto(cassettes, answering([...'Found it.']), order(2), options);
    expect(changedLines(first, second)).toEqual([
      expect.stringContaining('"total":2'),
      expect.stringContaining('take:'),
    ]);
    expect(exchangesIn(cassettes)[0].wire.cuts).toEqual({ '0.text': '5 4' });
    expect(await order(2)(await serve({ cassettes, strict: true }))).toEqual(['Found it.']);
  });

  const streaming =
    (extra, last = `${chunk({}, 'stop')}data: [DONE]\n\n`) =>
    (_, response) =>
      response.writeHead(200, SSE).end(chunk({ content: 'Yes' }, null, extra) + last);

  test.each([
    ['finishes otherwise', streaming({ source: 'https://a.test' }, `${chunk({}, 'length')}data: [DONE]\n\n`), {}],
    ['has a new field', streaming({ source: 'https://a.test', tier: 1 }), {}],
    ['cites another page', streaming({ source: 'https://b.test' }), {}],
    ['is forced', streaming({ source: 'https://a.test', created: 2 }), { force: true }],
    ['has become a secret', streaming({ source: 'https://a.test' }), { redact: ['Hello'] }],
  ])('a reply with the same words is written if it %s', async (_, upstream, more) => {
    const cassettes = folder();
    const first = await recordInto(cassettes, streaming({ source: 'https://a.test' }), asking('Hello'), options);
    const second = await recordInto(cassettes, upstream, asking('Hello'), { ...options, ...more });
    expect(exchangesIn(cassettes)).toHaveLength(1);
    expect(second).not.toEqual(first);
  });

  test('an id that the provider issues leads to the requests that name it', async () => {
    const cassettes = folder();
    const upload = async (server) => {
      const { id } = JSON.parse((await send(`${server.url}/@c/v1/files`, { body: { name: 'a' } })).text);
      const file = JSON.parse((await send(`${server.url}/@c/v1/files/${id}`, { method: 'GET' })).text);
      return [file.id === id, file.status];
    };
    const files =
      (status) =>
      ({ method, url }, response) => {
        const body = method === 'GET' ? { id: url.split('/').at(-1), status } : { id: randomId('file') };
        response.writeHead(200, { 'content-type': 'application/json' });
        response.end(JSON.stringify({ ...body, created_at: randomInt(1e9) }));
      };
    const first = await recordInto(cassettes, files('new'), upload, options);
    expect(await recordInto(cassettes, files('new'), upload, options)).toEqual(first);
    expect(changedLines(first, await recordInto(cassettes, files('done'), upload, options))).toHaveLength(2);
    expect(await upload(await serve({ cassettes, strict: true }))).toEqual([true, 'done']);
  });

  test.each([
    [{ response: 'Yes' }, { response: 'No' }],
    [{ counts: { completed: 1, created: 1 } }, { counts: { completed: 1, created: 2 } }],
    [{ id: 'ann' }, { id: 'bob' }],
    [{ data: [{ id: 'doc-1' }] }, { data: [{ id: 'doc-2' }] }],
    [{ embedding: [0.25, 0.5] }, { embedding: [0.25, 0.75] }],
  ])('a response that was %j and is %j is written', async (...bodies) => {
    const cassettes = folder();
    const get = ({ url }) => send(`${url}/v1/things`, { method: 'GET' });
    for (const body of bodies) {
      const upstream = (_, response) =>
        response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(body));
      await recordInto(cassettes, upstream, get, options);
    }
    expect(JSON.parse((await get(await serve({ cassettes }))).text)).toEqual(bodies[1]);
  });

  test("a reply that cites another of the app's documents is written", async () => {
    const cassettes = folder();
    const use = (server) => ask(server, 'Which?', { sources: ['doc-alpha', 'doc-omega'] });
    for (const source_id of ['doc-alpha', 'doc-omega'])
      await recordInto(cassettes, streaming({ source_id }), use, options);
    expect((await use(await serve({ cassettes }))).text).toContain('doc-omega');
  });

  test('a cassette that is deleted meanwhile is written again', async () => {
    const cassettes = folder();
    await recordTakes(cassettes, 'One');
    const use = async (server) => {
      await asking('Hi')(server);
      rmSync(join(cassettes, 'c.yaml'));
    };
    await recordInto(cassettes, answering('One'), use, options);
    expect(exchangesIn(cassettes)).toMatchObject([{ reply: [{ text: 'One' }] }]);
  });

  test('any series of suites replays, and recording one twice changes nothing', async () => {
    const conversation = fc.tuple(
      fc.constantFrom('Be brief and kind to all', 'Be brief and fair to all'),
      fc.array(fc.constantFrom('Yes.', 'No.', 'Perhaps so.'), { minLength: 1, maxLength: 3 }),
    );
    const suite = fc.dictionary(
      fc.constantFrom('ants', 'bees', 'cats'),
      conversation.map((one) => one.flat()),
      { minKeys: 1, noNullPrototype: true },
    );
    const property = fc.asyncProperty(fc.array(suite, { minLength: 2, maxLength: 3 }), async (suites) => {
      const cassettes = folder();
      for (const one of suites) {
        await recordSuite(cassettes, one, options);
        const files = await recordSuite(cassettes, one);
        await expectReplay(cassettes, one);
        expect(await recordSuite(cassettes, one, options)).toEqual(files);
      }
    });
    await fc.assert(property, { seed: 17, numRuns: 8 });
  }, 60_000);
});

test.each([
  ['as it was written', (text) => text],
  ['with CRLF and a comment', (text) => `${text}# The end\n`.replaceAll('\n', '\r\n')],
])('a large cassette %s is rewritten only a few times, and ends with each exchange in its place', async (_, edit) => {
  const cassettes = folder();
  const prompts = [...'abcdefghijkl'];
  const files = [];
  const recordAll = (word) =>
    recordInto(
      cassettes,
      answering(({ messages }) => [`${word} ${messages[0].content} `.repeat(5000)]),
      async (server) => {
        for (const prompt of prompts) {
          await ask(server, prompt, { cassette: 'c' });
          const file = join(cassettes, 'c.yaml');
          files.push(statSync(file).ino);
          expect(readFileSync(file, 'utf8')).toContain(`${word} ${prompt}`);
        }
      },
      { staged: false },
    );
  await recordAll('Old');
  editCassettes(cassettes, edit);
  await recordAll('New');
  expect(new Set(files.slice(-9)).size).toBe(1);
  expect(exchangesIn(cassettes).map(({ reply }) => reply[0].text.slice(0, 5))).toEqual(
    prompts.map((one) => `New ${one}`),
  );
});

test('a recording of format 1 keeps its reply, and is filled in once', async () => {
  const [{ path, body }] = format1;
  const source = `${ROOT}/test/cassette/format-1`;
  const [cassettes, upstream] = [folder(), await serve({ cassettes: source })];
  cpSync(`${source}/all.yaml`, join(cassettes, 'all.yaml'));
  const [old] = exchangesIn(cassettes);
  const again = () => recordInto(cassettes, upstream.url, ({ url }) => send(url + path, { body }), { staged: false });
  const filled = await again();
  expect(exchangesIn(cassettes)[0]).toMatchObject({ mockllm: 2, reply: old.reply, wire: old.wire });
  expect(await again()).toEqual(filled);
});

test('accepting a word of a system prompt changes that line, and the seal beside it', async () => {
  const suite = (manner) => {
    const instructions = `You are a guide.\nBe ${manner} to all.\nNever guess.`;
    return { ants: [instructions, 'Small.', 'Busy.'], bees: [instructions, 'Loud.'] };
  };
  const cassettes = folder();
  const before = await recordSuite(cassettes, suite('kind'));
  const mock = await serve({ cassettes, accept: true });
  await talk(suite('fair'))(mock);
  await mock.close({ passed: true });
  expect(changedLines(before, cassettesIn(cassettes))).toEqual([
    '    Be fair to all.',
    expect.stringContaining('take:'),
  ]);
  await expectReplay(cassettes, suite('fair'));
  const added = await recordSuite(cassettes, { ...suite('fair'), cats: [suite('fair').ants[0], 'Soft.'] });
  expect(added['all.yaml'].match(/Never guess/g)).toHaveLength(1);
});

test('a ping that comes, goes or moves changes only the take line, and replays where it was', async () => {
  const [cassettes, ping] = [folder(), ': still "here" # at 5\n\n'];
  let files = null;
  for (const [at, text] of ['One', 'Two', 'Three', 'Four'].entries()) {
    const frames = [chunk({ role: 'assistant' }), chunk({ content: text }), chunk({}, 'stop'), 'data: [DONE]\n\n'];
    const body = (at === 2 ? frames : frames.toSpliced(at, 0, ping)).join('');
    const asking = (server) => ask(server, 'Hi', { stream: true });
    const before = files;
    files = await recordInto(cassettes, (_, response) => response.writeHead(200, SSE).end(body), asking);
    expect(changedLines(before ?? files, files)).toHaveLength(before ? 2 : 0);
    expect(`${(await asking(await serve({ cassettes }))).bytes}`).toBe(body);
  }
});
