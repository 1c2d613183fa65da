import OpenAI from 'openai';
import { describe, expect, test } from 'vitest';
import { recorded, recordedFrom } from '../match/support.js';
import { ask, user } from '../support/chat.js';
import { cassettesIn, editCassettes, exchangesIn, record, send, serve } from '../support/harness.js';
import { fails, lookup, passing, replays, settles } from './support.js';

const LEARN = { learn: true };
const marksIn = (cassettes) => exchangesIn(cassettes).flatMap(({ varies = [] }) => varies);

describe('--learn marks a value, and a third run with another hits and is rebound', () => {
  const places = {
    'a JSON result': (value) => lookup({ shelf: value, state: 'packed' }),
    'a result in prose': (value) => lookup(`Packed.\nIt is on shelf ${value}, at the back.`),
    'the system prompt': (value) => lookup('packed', { instructions: `You look after shelf ${value} today.` }),
    "the user's words": (value) => [user(`What is on shelf ${value} today?`)],
    "the user's words, after a marker": (value) => [user(`U1-a What is on shelf ${value} today?`)],
  };
  const shapes = {
    number: [4821, 977, 15003],
    word: ['otter', 'heron', 'lynx'],
    digits: ['B-17-4', 'B-203-9', 'B-5-11'],
    code: ['k7x2', 'p3qq', '9zt1'],
  };

  describe.each(Object.entries(places))('in %s', (_, messages) => {
    test.each(Object.entries(shapes))('a %s', async (shape, [first, second, third]) => {
      const cassettes = await recorded([[messages(first), `Look on shelf ${first}.`]]);
      await fails(cassettes, { strict: true }, messages(second));
      const { result, summary } = await settles('learn', cassettes, messages(second), { strict: true });
      expect(result.said).toBe(`Look on shelf ${second}.`);
      expect(summary.notes).toEqual([expect.stringContaining(`the ${shape} "${first}" after`)]);
      expect(marksIn(cassettes)).toEqual([{ after: expect.stringMatching(/shelf$/), value: `${first}`, shape }]);
      expect((await replays(cassettes, messages(third))).said).toBe(`Look on shelf ${third}.`);
    });
  });

  test.each([
    ['a body', (name) => ['/v1/stores', { name, kind: 'plain' }]],
    ['a path', (name) => [`/v1/stores/${name}/files`, { kind: 'plain' }]],
    ['a query', (name) => [`/v1/stores?name=${name}&kind=plain`, {}]],
  ])('in %s', async (_, request) => {
    const call = (name) => async (mock) => {
      const [path, body] = request(name);
      return (await send(mock.url + path, { body })).text;
    };
    const upstream = (_, response) =>
      response.writeHead(200, { 'content-type': 'application/json' }).end('{"name":"otter"}');
    const { dir } = await record(upstream, call('otter'));
    await settles('learn', dir, call('heron'));
    expect(await replays(dir, call('lynx'))).toBe('{"name":"lynx"}');
  });

  test('in each take, and prunes the rest', async () => {
    const row = (shelf) => lookup({ shelf });
    const cassettes = await recorded([
      [row(4821), 'First: 4821.'],
      [row(5310), 'Second: 5310.'],
      ['Tell a joke', 'No.'],
    ]);
    const twice = (one, other) => async (mock) => [
      (await ask(mock, row(one))).said,
      (await ask(mock, row(other))).said,
    ];
    const mock = await serve({ cassettes, learn: true });
    await twice(977, 6502)(mock);
    expect((await mock.close({ passed: true, prune: true })).problems).toEqual([]);
    expect(await replays(cassettes, twice(1999, 8086))).toEqual(['First: 1999.', 'Second: 8086.']);
  });

  test('in a chain by previous_response_id', async () => {
    const converse = (shelf) => async (mock) => {
      const { responses } = new OpenAI({ baseURL: `${mock.url}/v1`, apiKey: 'test' });
      const first = await responses.create({ model: 'm', input: `What is on shelf ${shelf} today?` });
      const second = await responses.create({ model: 'm', previous_response_id: first.id, input: 'Where?' });
      return [first.output_text, second.output_text];
    };
    const cassettes = await recordedFrom(({ turn }) => `${turn}: shelf otter`, converse('otter'));
    await settles('learn', cassettes, converse('heron'));
    expect(await replays(cassettes, converse('lynx'))).toEqual(['1: shelf lynx', '2: shelf lynx']);
  });

  test('through the later turns that repeat it', async () => {
    const steps = (shelf) => {
      const [first, said] = [lookup({ shelf }), `Look on shelf ${shelf}.`];
      return [
        [first, said],
        [[...first, { role: 'assistant', content: said }, user('Where?')], `I said shelf ${shelf}.`],
      ];
    };
    const converse = (shelf) => async (mock) => {
      for (const [messages, said] of steps(shelf)) expect((await ask(mock, messages)).said).toBe(said);
    };
    const cassettes = await recorded(steps('otter'));
    await settles('learn', cassettes, converse('heron'));
    await replays(cassettes, converse('lynx'));
  });
});

test('--learn cannot see into a result that is stored as a digest, and names a way that works', async () => {
  const options = { results: 'digest' };
  const row = (shelf, state = 'packed') => lookup(`Shelf ${shelf}: ${state}`);
  const cassettes = await recorded([[row(4821), 'Found it.']], options);
  expect(await fails(cassettes, { ...options, ...LEARN }, row(977))).toContain('give a --mask for it, and --accept');
  const masked = { ...options, mask: 'Shelf \\d+' };
  await settles('accept', cassettes, row(977), masked);
  await replays(cassettes, row(15003), masked);
  await fails(cassettes, masked, row(15003, 'lost'));
});

describe('a mark never stands for any text', () => {
  const row = (changes) => lookup({ shelf: 4821, keeper: 'otter', bin: 'k7x2', weight: 4821, ...changes });
  async function learned() {
    const cassettes = await recorded([[row(), 'Found it.']]);
    await settles('learn', cassettes, row({ shelf: 977, keeper: 'heron', bin: 'p3qq' }));
    return cassettes;
  }

  test.each([
    ['a sentence', { keeper: 'no such keeper' }],
    ['an empty value', { keeper: '' }],
    ['null', { shelf: null }],
    ['null as text', { keeper: 'null' }],
    ['a value that is left out', { shelf: undefined }],
    ['an object', { keeper: { name: 'lynx' } }],
    ['a word for a number', { shelf: 'unknown' }],
    ['a number for a word', { keeper: '12' }],
    ['a name for a code', { bin: 'not_found' }],
    ['a word for a code', { bin: 'missing' }],
    ['a number for a code', { bin: '0' }],
    ['the same value in another place', { weight: 977 }],
  ])('%s is a miss', async (_, changes) => {
    expect(await fails(await learned(), {}, row(changes))).toContain('the result of get_order');
  });

  test.each([
    ['a sentence', { keeper: 'no such keeper' }],
    ['null', { shelf: null }],
    ['a word for a number', { shelf: 'unknown' }],
    ['one more field', { shelf: 977, depot: 'north' }],
  ])('%s cannot be learned', async (_, changes) => {
    const cassettes = await recorded([[row(), 'Found it.']]);
    expect(await fails(cassettes, LEARN, row(changes))).toContain('--learn cannot');
  });

  test('a reworded system prompt cannot be learned', async () => {
    const cassettes = await recorded([[lookup('packed'), 'Found it.']]);
    await fails(cassettes, LEARN, lookup('packed', { instructions: 'Be brief. Answer in French.' }));
  });

  test("another test's prompt is not learned, whichever comes first", async () => {
    const prompts = ['Please paint the fence red', 'Please paint the fence blue'];
    const cassettes = await recorded([[prompts[0], 'Done.']]);
    for (const [one, other] of [prompts, prompts.toReversed()])
      await fails(cassettes, LEARN, async (mock) => [await ask(mock, one), await ask(mock, other)]);
  });
});

describe('marks', () => {
  const row = (shelf, keeper = 'otter') => lookup({ shelf, keeper });
  const shelved = () => recorded([[row(4821), 'Look on shelf 4821.']]);

  test.each(['{ after: shelf, shape: number }', '{ value: 4821, shape: number }'])(
    'can be written: %s',
    async (mark) => {
      const cassettes = await shelved();
      editCassettes(cassettes, (text) => text.replace('\nreply:', `\nvaries:\n  - ${mark}\nreply:`));
      expect((await replays(cassettes, row(977))).said).toBe('Look on shelf 977.');
      await fails(cassettes, {}, row(977, 'heron'));
    },
  );

  test('can name just the last word before a value in prose', async () => {
    const cassettes = await recorded([[lookup('It is on shelf 4821'), 'Found it.']]);
    editCassettes(cassettes, (text) => text.replace('\nreply:', '\nvaries: [{ after: shelf, shape: number }]\nreply:'));
    await replays(cassettes, lookup('It is on shelf 977'));
  });

  test('can be edited', async () => {
    const cassettes = await shelved();
    await settles('learn', cassettes, row(977));
    editCassettes(cassettes, (text) => text.replace(/after: "?shelf"?/, 'after: bin'));
    await fails(cassettes, {}, row(977));
  });

  test('with an unknown shape break the cassette, with a reason', async () => {
    const cassettes = await shelved();
    editCassettes(cassettes, (text) => text.replace('\nreply:', '\nvaries: [{ after: shelf, shape: any }]\nreply:'));
    expect(await fails(cassettes, {}, row(977))).toMatch(/shape.*number/);
  });

  test('add up over shards, and outlast --accept', async () => {
    const cassettes = await shelved();
    const shards = [await serve({ cassettes, learn: true }), await serve({ cassettes, learn: true })];
    await Promise.all([ask(shards[0], row(977)), ask(shards[1], row(4821, 'heron'))]);
    for (const shard of shards) await shard.close({ passed: true });
    await replays(cassettes, row(55, 'lynx'));
    const wider = (shelf) => lookup({ shelf, keeper: 'lynx', depot: 'north' });
    await settles('accept', cassettes, wider(3100));
    expect((await replays(cassettes, wider(6502))).said).toBe('Look on shelf 6502.');
  });

  test('are not made where nothing differs', async () => {
    const cassettes = await shelved();
    const before = cassettesIn(cassettes);
    await passing(cassettes, LEARN, row(4821));
    expect(cassettesIn(cassettes)).toEqual(before);
  });
});
