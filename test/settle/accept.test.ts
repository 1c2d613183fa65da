import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { describe, expect, test } from 'vitest';
import { recorded, recordedFrom, setClock } from '../match/support.js';
import { ask, assistant, round, system, tools, user } from '../support/chat.js';
import { cassettesIn, editCassettes, exchangesIn, folder, ROOT, record, send, serve } from '../support/harness.js';
import { fails, lookup, passing, replays, settles } from './support.js';

const ACCEPT = { accept: true };
const [BEFORE, AFTER] = [lookup({ state: 'packed' }), lookup({ state: 'packed', depot: 'north' })];
const order = (options) => recorded([[BEFORE, 'On its way.']], options);

describe('--accept settles', () => {
  const chat = (said) => [user('Hi'), assistant(said), user('Go on')];
  const described = (description) => [{ type: 'function', function: { name: 'get_order', description } }];

  test.each([
    ['a result', [BEFORE], [AFTER]],
    ['a result in prose', [lookup('state: packed\nweight: light')], [lookup('state: packed\nsize: small')]],
    ['a very long result', [lookup(`${'a row\n'.repeat(50_000)}old`)], [lookup(`${'a row\n'.repeat(50_000)}new`)]],
    ['rows in another order', [lookup(['pen', 'ink'])], [lookup(['ink', 'pen'])]],
    ['history', [chat('Hello there, friend')], [chat('Hello there')]],
    ['a system prompt', [BEFORE], [lookup({ state: 'packed' }, { instructions: 'Be brief. Be kind.' })]],
    ['a system prompt that is gone', [BEFORE], [BEFORE.slice(1)]],
    ['a reworded prompt', [BEFORE], [lookup({ state: 'packed' }, { prompt: 'Where is my order now?' })]],
    ['a reworded prompt with a marker', ['U1-a Go'], ['U1-a Run along']],
    ['one more tool', [BEFORE, { tools: tools('get_order') }], [BEFORE, { tools: tools('get_order', 'refund') }]],
    ["a tool's definition", [BEFORE, { tools: described('Finds it') }], [BEFORE, { tools: described('Gets it') }]],
    ['the model', [BEFORE], [BEFORE, { model: 'gpt-next' }]],
    ['parameters', [BEFORE, { temperature: 0, top_p: 1 }], [BEFORE, { temperature: 1, seed: 4 }]],
  ])('%s', async (_, [was, paramsBefore], [is, params]) => {
    const cassettes = await recorded([[was, 'On its way.', paramsBefore]]);
    const now = (mock) => ask(mock, is, params);
    await fails(cassettes, { strict: true }, now);
    const { summary } = await settles('accept', cassettes, now, { strict: true });
    expect(summary.notes[0]).toMatch(/^accepted in .*\.yaml/);
    expect((await replays(cassettes, now)).said).toBe('On its way.');
    await fails(cassettes, { strict: true }, (mock) => ask(mock, was, paramsBefore));
  });

  test('a change among per-run values, so that a later day with new ones still rebinds the reply', async () => {
    const run = (day, serial, code, extra) => {
      setClock(`${day}T10:00:00Z`);
      const [uuid, dir] = [randomUUID(), `/tmp/job-${code.slice(0, 6)}`];
      const row = { id: serial, uuid, code, at: new Date().toISOString(), file: `${dir}/a.txt`, ...extra };
      return {
        messages: lookup(row, { instructions: `Today is ${day}. You work in ${dir}.${extra ? ' Be kind.' : ''}` }),
        reply: `Order #${serial} (${uuid}, ${code}) is in ${dir}/a.txt since ${day}.`,
      };
    };
    const first = run('2027-03-01', 41, 'V1StGXR8_Z5jdHi6B-myT');
    const cassettes = await recorded([[first.messages, first.reply]]);
    const second = run('2027-04-11', 57, 'Uakgb_J5m9g-0JDMbcJqL', { depot: 'north' });
    expect((await settles('accept', cassettes, second.messages)).result.said).toBe(second.reply);
    expect(Object.values(cassettesIn(cassettes))[0]).not.toMatch(/Uakgb|2027-04-11/);
    const third = run('2028-01-20', 3, 'x9Kq2LmZ7pR4tYw8Bn3Vc', { depot: 'north' });
    expect((await replays(cassettes, third.messages)).said).toBe(third.reply);
  });

  test('every step of a long conversation, and keeps each message once', async () => {
    const converse = (note) => async (mock) => {
      const messages = [system(`Be brief.${note}`), user('Count the boxes')];
      for (let step = 0; step < 12; step++) {
        expect((await ask(mock, messages)).status).toBe(200);
        messages.push(...round('next', `box number ${step}${note}`, `call_${step}`));
      }
    };
    const reply = ({ step }) => ({ reply: [{ tool: 'next', args: {}, id: `call_${step}` }] });
    const cassettes = await recordedFrom(reply, converse(''));
    await settles('accept', cassettes, converse(' (sealed)'));
    await replays(cassettes, converse(' (sealed)'));
    expect(Object.values(cassettesIn(cassettes))[0].match(/box number 0/g)).toHaveLength(1);
  });

  test('a chain by previous_response_id', async () => {
    const converse = (extra) => async (mock) => {
      const { responses } = new OpenAI({ baseURL: `${mock.url}/v1`, apiKey: 'test' });
      const id = randomUUID();
      const first = await responses.create({ model: 'm', input: 'Make an order' });
      const output = JSON.stringify({ id, ...extra });
      const input = [{ type: 'function_call_output', call_id: first.output[0].call_id, output }];
      const second = await responses.create({ model: 'm', previous_response_id: first.id, input });
      const third = await responses.create({ model: 'm', previous_response_id: second.id, input: 'Say it again' });
      expect([second.output_text, third.output_text]).toEqual([`Made ${id}`, `Made ${id}`]);
    };
    let made = '';
    const reply = ({ turn, step, results }) => {
      if (turn === 1 && step === 0) return { tool: 'make' };
      made ||= `Made ${JSON.parse(results[0]).id}`;
      return made;
    };
    const cassettes = await recordedFrom(reply, converse({}));
    await settles('accept', cassettes, converse({ depot: 'north' }));
    await replays(cassettes, converse({ depot: 'north' }));
  });

  test('all the takes of a request, in their order, though only one was asked for', async () => {
    const cassettes = await recorded(['One.', 'Two.', 'Three.'].map((reply) => [BEFORE, reply]));
    await settles('accept', cassettes, AFTER);
    const thrice = async (mock) => [await ask(mock, AFTER), await ask(mock, AFTER), await ask(mock, AFTER)];
    expect((await replays(cassettes, thrice)).map(({ said }) => said)).toEqual(['One.', 'Two.', 'Three.']);
  });

  test.each([
    ['one recording', ['One.'], ['One.', 'One.']],
    ['two takes', ['One.', 'Two.'], ['One.', 'Two.']],
  ])('two requests that shared %s, each with a recording of its own', async (_, replies, said) => {
    const cassettes = await recorded(replies.map((reply) => [BEFORE, reply]));
    const both = async (mock) => [(await ask(mock, BEFORE)).said, (await ask(mock, AFTER)).said];
    await settles('accept', cassettes, both);
    expect(await replays(cassettes, both)).toEqual(said);
  });

  test('each of two recordings of one prompt by the request that is most like it', async () => {
    const [packed, lost] = ['It is packed and waits at the depot', 'Nobody has seen that parcel since May'];
    const cassettes = await recorded([
      [lookup(packed), 'Soon.'],
      [lookup(lost), 'Sorry.'],
    ]);
    const both = async (mock) => [
      (await ask(mock, lookup(`${lost}!`))).said,
      (await ask(mock, lookup(`${packed}!`))).said,
    ];
    await settles('accept', cassettes, both);
    expect(await replays(cassettes, both)).toEqual(['Sorry.', 'Soon.']);
  });

  test('the body of a request that is no conversation', async () => {
    const speak = (speed) => (mock) =>
      send(`${mock.url}/v1/audio/speech`, { body: { model: 'tts', input: 'Good morning', voice: 'ash', speed } });
    const { dir } = await record((_, response) => response.end('sound'), speak(1));
    await settles('accept', dir, speak(2));
    expect((await replays(dir, speak(2))).text).toBe('sound');
  });

  test('a result that is stored as a digest, without storing its text', async () => {
    const options = { results: 'digest' };
    const cassettes = await order(options);
    await settles('accept', cassettes, AFTER, options);
    expect(JSON.stringify(cassettesIn(cassettes))).not.toMatch(/packed|north/);
    await replays(cassettes, AFTER, options);
    await fails(cassettes, options, BEFORE);
  });

  test('a result with a secret, which is neither stored nor shown', async () => {
    const cassettes = await order();
    const leaky = lookup(`DB_PASSWORD=hunter2hunter2 sk-proj-${'a1B2'.repeat(12)} \x1b[2J`);
    const miss = await fails(cassettes, {}, leaky);
    const { summary } = await settles('accept', cassettes, leaky);
    expect(JSON.stringify([miss, summary, cassettesIn(cassettes)])).not.toMatch(/hunter2|a1B2/);
    expect(miss).not.toContain('\x1b');
    await replays(cassettes, leaky);
  });
});

describe('--accept keeps', () => {
  test('comments, an edited reply and hand-written documents', async () => {
    const cassettes = await order();
    editCassettes(
      cassettes,
      (text) =>
        `# About the file\n${text.replace('reply:', '# About the reply\nreply:').replace('On its way.', 'Edited by hand.')}---\nprompt: Mine # by hand\nreply: Yours\n`,
    );
    await settles('accept', cassettes, AFTER);
    expect(Object.values(cassettesIn(cassettes))[0]).toMatch(/About the file.*About the reply.*Mine # by hand/s);
    expect((await passing(cassettes, {}, AFTER)).result.said).toBe('Edited by hand.');
  });

  test('every byte unless it is told that the tests passed', async () => {
    const cassettes = await order();
    const before = cassettesIn(cassettes);
    for (const ending of [undefined, { passed: false }]) {
      const mock = await serve({ cassettes, accept: true });
      expect((await ask(mock, AFTER)).said).toBe('On its way.');
      expect((await mock.close(ending)).notes).toEqual(['the run failed, so no cassette was changed']);
    }
    expect(cassettesIn(cassettes)).toEqual(before);
  });

  test('every byte if another request missed', async () => {
    await fails(await order(), ACCEPT, async (mock) => [await ask(mock, AFTER), await ask(mock, 'Something else')]);
  });

  test('a recording that answers another API through its marker', async () => {
    const cassettes = await recorded([['U1-a Go', 'Gone.']]);
    const before = cassettesIn(cassettes);
    const { summary } = await settles('accept', cassettes, ({ url }) =>
      new Anthropic({ baseURL: url, apiKey: 'test' }).messages.create({
        model: 'claude-test',
        max_tokens: 9,
        messages: [user('U1-a Go')],
      }),
    );
    expect([cassettesIn(cassettes), summary.drift]).toEqual([before, [expect.stringContaining('claude-test')]]);
  });

  test('one copy of what two shards have both accepted', async () => {
    const cassettes = await order();
    const shards = [await serve({ cassettes, accept: true }), await serve({ cassettes, accept: true })];
    for (const shard of shards) await ask(shard, AFTER);
    for (const shard of shards) expect((await shard.close({ passed: true })).problems).toEqual([]);
    await replays(cassettes, AFTER);
  });

  test('only what was used, when it also prunes', async () => {
    const cassettes = await recorded([
      [BEFORE, 'One.'],
      [BEFORE, 'Two.'],
      ['Tell a joke', 'No.'],
    ]);
    const mock = await serve({ cassettes, accept: true });
    await ask(mock, AFTER);
    expect((await mock.close({ passed: true, prune: true })).problems).toEqual([]);
    expect((await replays(cassettes, AFTER)).said).toBe('One.');
  });
});

describe('--accept refuses', () => {
  test('a change to what the reply quotes, and the plain miss warns of that', async () => {
    const cassettes = await recorded([[lookup({ total: 120 }), 'It comes to $120.']]);
    expect(await fails(cassettes, {}, lookup({ total: 75 }))).toContain('--accept will refuse this');
    expect(await fails(cassettes, ACCEPT, lookup({ total: 75 }))).toMatch(/quotes "120".*--accept refuses.*--missing/s);
  });

  test("to answer with another test's recording, where its own quotes what is gone", async () => {
    const row = (total) => lookup({ item: 'pen', state: 'packed', total });
    const cassettes = await recorded([
      [row(120), 'It comes to $120.'],
      [lookup('nothing found'), 'You have no order.'],
    ]);
    expect(await fails(cassettes, ACCEPT, row(75))).toContain('--accept refuses');
  });

  test('a reworded prompt whose old words the reply quotes', async () => {
    const cassettes = await recorded([['Is it warm in Paris?', 'It is warm in Paris.']]);
    expect(await fails(cassettes, ACCEPT, [user('Is it warm in Rome?')])).toContain('quotes "Paris"');
  });

  test('a reply that calls a tool which is gone', async () => {
    const cassettes = await recorded([['Go', { tool: 'read' }, { tools: tools('read', 'write') }]]);
    expect(await fails(cassettes, ACCEPT, (mock) => ask(mock, 'Go', { tools: tools('write') }))).toContain('refuses');
  });

  const [RED, BLUE, GREEN] = ['red', 'blue', 'green'].map((colour) => `Please paint the fence ${colour}`);
  test.each([
    ['two recordings are as near', [RED, BLUE], [GREEN]],
    ['nothing is near', [RED], ['Tell a joke']],
    ['the nearest has answered its own request', [RED], [RED, GREEN]],
    ['the nearest then answers its own request', [RED], [GREEN, RED]],
    ['the nearest has answered another rewording', [RED], [GREEN, BLUE]],
  ])('a reworded prompt where %s', async (_, prompts, asked) => {
    const cassettes = await recorded(prompts.map((prompt, at) => [prompt, ['Done.', 'Fine.'][at]]));
    await fails(cassettes, ACCEPT, async (mock) => {
      for (const prompt of asked) await ask(mock, prompt);
    });
  });
});

describe('a cassette of format 1', () => {
  const old = () => folder({ 'order.yaml': readFileSync(join(ROOT, 'test/settle/format-1.yaml')) });
  const converse = (row) => async (mock) => {
    const id = randomUUID();
    const messages = lookup({ id, ...row }, { instructions: `Today is ${new Date().toISOString().slice(0, 10)}.` });
    await ask(mock, messages.slice(0, 2), { tools: tools('get_order') });
    return (await ask(mock, messages, { tools: tools('get_order') })).said.replace(id, 'ID');
  };

  test('passes a broken tool, and the summary says that it was not compared', async () => {
    const { failures, summary } = await passing(old(), {}, converse({ total: 75 }));
    expect([failures, summary.notes]).toEqual([[], [expect.stringMatching(/2 recordings are in format 1.*--accept/)]]);
  });

  test('is filled in by --accept, after which a broken tool fails', async () => {
    const cassettes = old();
    setClock('2029-05-05T12:00:00Z');
    const { summary } = await settles('accept', cassettes, converse({ total: 120 }));
    expect(summary.notes[0]).toBe('filled in 2 recordings of format 1');
    expect(exchangesIn(cassettes).map(({ mockllm }) => mockllm)).toEqual([2, 2]);
    setClock('2030-06-06T08:00:00Z');
    expect(await replays(cassettes, converse({ total: 120 }))).toBe('Order ID comes to $120.');
    expect(await fails(cassettes, {}, converse({ total: 75 }))).toMatch(/the result of get_order: .*120.*75/);
  });
});
