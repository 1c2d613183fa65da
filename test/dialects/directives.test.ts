import { describe, expect, test, vi } from 'vitest';
import { startMock } from '../../src/index.js';
import { clientNamed, clients } from '../support/clients.js';
import { serve } from '../support/harness.js';

const LIST = { name: 'file_list', args: { path: '.' } };
const WORDS = { calls: [], text: expect.stringMatching(/\w/) };

vi.setConfig({ maxConcurrency: 30 });

describe.concurrent.each(clients())('%s', (_, client) => {
  const reasoning = (text) => (client.has('reasoning') ? text : '');

  test.runIf(client.has('tools'))('slow directives pace their deltas', async ({ onTestFinished }) => {
    const mock = await startMock({ speed: 'max' });
    onTestFinished(() => mock.close());
    const [long, tool, thought, slow] = await Promise.all(
      ['@long', '@toolslow', '@reasonslow', '@slow'].map((prompt) => client.converse(mock, prompt)),
    );
    expect(long[0].text.split(' ')).toHaveLength(40);
    expect(tool).toMatchObject([{ calls: [LIST] }, WORDS]);
    expect(thought).toMatchObject([{ ...WORDS, reasoning: reasoning(expect.stringMatching(/\w/)) }]);
    expect(slow).toMatchObject([WORDS]);
    if (client.stream) expect(long[0].deltas).toHaveLength(40);
    for (const marker of ['@long', '@toolslow', '@slow'])
      expect(mock.journal(marker).at(-1).latency).toBeGreaterThanOrEqual(1990);
  });
});

describe.each(clients())('%s', (_, client) => {
  const reasoning = (text) => (client.has('reasoning') ? text : '');

  test('directives that answer at once', async () => {
    const mock = await serve();
    const ask = (prompt) => client.attempt(mock, prompt);
    expect(await ask('@text Hello  there')).toMatchObject({ text: 'Hello  there' });
    expect((await ask('@long 2 a label')).text.split(' ')).toHaveLength(2);
    expect(await ask('@slow 5 a label')).toMatchObject(WORDS);
    for (const name of ['reason', 'reasonc'])
      expect(await ask(`@${name} Let me think ;; It is 4`)).toMatchObject({
        reasoning: reasoning('Let me think'),
        text: 'It is 4',
      });
    expect(await ask('@usage 11 22')).toMatchObject({ usage: { input: 11, output: 22 } });
    expect(await ask('@usage 11 22 0.5 3 a label')).toMatchObject({
      usage: { input: 11, ...(client.has('cached') && { cached: 3 }) },
    });
    expect(mock.journal('@usage').map(({ cost }) => cost)).toEqual([null, 0.5]);
    expect((await ask('@err')).status).toBe(500);
    expect((await ask('@err 429 a label')).status).toBe(429);
    expect(await ask('@long many')).toMatchObject({ status: 400, error: expect.stringContaining('@long') });
    expect(await ask('@alice hello')).toMatchObject({ status: 400 });
    expect(mock.journal().at(-1).source).toBe('miss');
  });

  test.each([
    ['@drop', 3],
    ['@drop 1 a label', 1],
    ['@drop 0', 0],
  ])('%s kills the socket after %i deltas', async (prompt, count) => {
    const mock = await serve();
    const reply = await client.attempt(mock, prompt);
    expect(reply.error).toBeDefined();
    if (client.stream && client.has('live')) expect(reply.deltas).toHaveLength(count);
    expect(mock.journal()).toMatchObject([{ state: 'dropped', deltas: client.stream ? count : 0 }]);
  });

  test.runIf(client.has('tools'))('directives that call tools', async () => {
    const mock = await serve();
    const run = (prompt) => client.converse(mock, prompt);
    const read = { name: 'read', args: { path: 'a ;; b.txt' } };
    const json = JSON.stringify(read.args);
    expect(await run(`@tool read ${json}`)).toMatchObject([{ text: '', calls: [read] }, WORDS]);
    expect(await run(`@tools read ${json} ;; stat {"n":1}`)).toMatchObject([
      { calls: [read, { name: 'stat', args: { n: 1 } }] },
      WORDS,
    ]);
    expect(await run(`@narrate One moment ;; read ${json}`)).toMatchObject([
      { text: 'One moment', calls: [read] },
      WORDS,
    ]);
    expect(await run(`@reasontool I need it ;; read ${json}`)).toMatchObject([
      { reasoning: reasoning('I need it'), calls: [read] },
      WORDS,
    ]);
    const look = { name: 'file_read', args: { path: 'shots/a.png', as: 'image' } };
    expect(await run('Please @look shots/a.png now')).toMatchObject([{ calls: [look] }, WORDS]);
    const chain = await run(`@chain read ${json}`);
    expect(chain).toMatchObject([{ calls: [read] }, { calls: [LIST] }, WORDS]);
    if (client.stream && client.has('fragments')) expect(mock.journal('@tool')[0].deltas).toBeGreaterThan(1);

    const again = await run(`@chain read ${json}`);
    expect(again.map(({ calls }) => calls)).toEqual(chain.map(({ calls }) => calls));
    const done = { results: ['done'] };
    const next = await run([`@chain read ${json}`, chain[0], done, chain[1], done, chain[2], `@chain read ${json}`]);
    const ids = [...chain, ...next].flatMap(({ calls }) => calls.map(({ id }) => id));
    if (client.has('callIds')) expect(new Set(ids).size).toBe(4);
  });
});

describe('directives in Chat', () => {
  const chat = clientNamed('OpenAI Chat');
  const deltasOf = ({ events }) => events.map((chunk) => chunk.choices[0]?.delta);

  test('@reason sends reasoning, repeats it in reasoning_details, then sends a null', async () => {
    const deltas = deltasOf(await chat.ask(await serve(), '@reason Hm ;; Yes'));
    expect(deltas.slice(1, 4)).toEqual([
      { reasoning: 'Hm', reasoning_details: [{ type: 'reasoning.text', text: 'Hm', index: 0 }] },
      { reasoning: null },
      { content: 'Yes' },
    ]);
  });

  test('@reasonc sends reasoning_content alone', async () => {
    const deltas = deltasOf(await chat.ask(await serve(), '@reasonc Hm ;; Yes'));
    expect(deltas.slice(1, 3)).toEqual([{ reasoning_content: 'Hm' }, { content: 'Yes' }]);
  });

  test('@usage sends cost and cached tokens only when given', async () => {
    const mock = await serve();
    const usageOf = async (prompt) => (await chat.ask(mock, prompt)).body.usage;
    const counts = { prompt_tokens: 5, completion_tokens: 6, total_tokens: 11 };
    expect(await usageOf('@usage 5 6')).toEqual(counts);
    expect(await usageOf('@usage 5 6 0')).toEqual({ ...counts, cost: 0 });
    expect(await usageOf('@usage 5 6 1.5e-4 0')).toEqual({
      ...counts,
      cost: 0.00015,
      prompt_tokens_details: { cached_tokens: 0 },
    });
  });

  test.each([
    '@text',
    '@long -1',
    '@long 2.5',
    '@drop soon',
    '@slow 2s',
    '@err 200',
    '@usage',
    '@usage 5',
    '@usage 5 six',
    '@usage 5 6 0.1x',
    '@tool',
    '@tool read {bad',
    '@tool read [1]',
    '@tools a {} ;;',
    '@narrate no separator',
    '@reason only a thought',
    '@reasontool thought ;; read nope',
    '@look',
  ])('"%s" is a 400 that says how to write it, even with a fallback', async (prompt) => {
    expect(await chat.attempt(await serve({ fallback: 'Hello' }), prompt)).toMatchObject({
      status: 400,
      error: expect.stringContaining(`Write: ${prompt.split(' ')[0]}`),
    });
  });

  test('a directive counts only at the start of the latest prompt, and a script comes before it', async () => {
    const mock = await serve({ fallback: 'Fallback' });
    mock.script('U1-mine', ['Scripted']);
    const first = await chat.ask(mock, '@text One');
    expect((await chat.ask(mock, ['@text One', first, 'Go on'])).text).toBe('Fallback');
    expect((await chat.ask(mock, 'Say @text One')).text).toBe('Fallback');
    expect((await chat.ask(mock, '@text One U1-mine')).text).toBe('Scripted');
  });

  test('a marker after a directive names the exchange and is no argument', async () => {
    const mock = await serve();
    expect((await chat.ask(mock, '@tool read {"a":1} U2-x')).calls).toMatchObject([{ args: { a: 1 } }]);
    expect(mock.journal('U2-x')).toHaveLength(1);
  });

  test('@look is found in the system prompt, and inside JSON', async () => {
    const mock = await serve();
    for (const system of [
      'Task: @look a.png',
      JSON.stringify({ task: '@look a.png' }),
      JSON.stringify('@look a.png\nthen say'),
    ])
      expect((await chat.ask(mock, 'Go', { system })).calls).toMatchObject([{ args: { path: 'a.png' } }]);
  });
});
