import OpenAI from 'openai';
import { describe, expect, test } from 'vitest';
import { dialectFor } from '../../src/protocols/index.js';
import { cassettesIn, exchangesIn, provider, record, send, serve } from '../support/harness.js';
import { answer, completionStream } from '../support/interactions.js';

const post = ({ url }, body, path = '/v1/completions') => send(url + path, { body: { model: 'm', ...body } });
const completion = (...choices) => ({ id: 'cmpl-1', object: 'text_completion', choices });
const textsOf = ({ text }) => JSON.parse(text).choices.map((choice) => choice.text);
const numbered = ({ index }, response) => answer(response, completion({ text: `Reply ${index}`, index: 0 }));

describe('Completions', () => {
  test.each([
    ['/v1/completions', {}, true],
    ['/openai/deployments/d/completions', {}, true],
    ['/beta/completions', {}, true],
    ['/v1/fim/completions', {}, true],
    ['/completions', { model: 'm' }, true],
    ['/completions', {}, false],
    ['/completions', { model: 'm', n_predict: 8 }, false],
    ['/v1/chat/completions', { model: 'm' }, false],
  ])('at %s with %j: %s', (path, body, isRead) => {
    expect(dialectFor(path, { prompt: 'Hi', ...body })?.api).toBe(isRead ? 'openai-completions' : undefined);
  });

  test('prompts that differ in a suffix, white space, tokens or batching each keep their own reply', async () => {
    const bodies = [
      { prompt: 'if x:' },
      { prompt: 'if x:\n' },
      { prompt: 'if x:\n  ' },
      { prompt: 'if x:\n    ' },
      { prompt: 'if x:', suffix: '\nelse:' },
      { prompt: 'if x:', suffix: '\nreturn' },
      { prompt: ['if x:', ''] },
      { prompt: ['', 'if x:'] },
      { prompt: ['a', 'b'] },
      { prompt: ['b', 'a'] },
      { prompt: 'a\nb' },
      { prompt: [5012, 7731] },
      { prompt: [5012, 7732] },
      { prompt: [[5012], [7731]] },
    ];
    const upstream = await provider(numbered);
    const first = await record(upstream.url, (recorder) => post(recorder, bodies[0]));
    // The rest are recorded in a later run, which could replace the first.
    const rest = async (recorder) => {
      for (const body of bodies.slice(1)) await post(recorder, body);
    };
    await record(upstream.url, rest, { cassettes: first.dir });
    const mock = await serve({ cassettes: first.dir, strict: true });
    for (const [index, body] of [...bodies.entries()].reverse())
      expect(textsOf(await post(mock, { ...body, user: 'other' })), JSON.stringify(body)).toEqual([`Reply ${index}`]);
    expect(mock.failures()).toEqual([]);
    for (const body of [{ prompt: 'if x:', suffix: '\npass' }, { prompt: [5012, 7733] }, { prompt: ['a', 'c'] }])
      expect((await post(mock, body)).status).toBe(400);
    await post(mock, { prompt: 'a\nb ' });
    expect(mock.journal().at(-1).drift).toEqual([expect.stringContaining('prompt_whitespace')]);
  });

  test('interleaved choices are stored apart, and assemble with their logprobs', async () => {
    const piece = (index, text, finish_reason = null) => ({ text, index, logprobs: { tokens: [text] }, finish_reason });
    const stream = completionStream([
      piece(1, 'Go'),
      piece(0, 'Hel'),
      piece(0, 'lo', 'stop'),
      piece(1, 'od', 'length'),
    ]);
    const body = { prompt: ['One', 'Two'], logprobs: 1 };
    const { dir } = await record(
      (_, response) => answer(response, stream),
      (recorder) => post(recorder, { ...body, stream: true }),
    );
    expect(exchangesIn(dir)).toMatchObject([{ reply: [{ text: 'Good', choice: 1 }, { text: 'Hello' }] }]);
    const mock = await serve({ cassettes: dir });
    expect((await post(mock, { ...body, stream: true })).text).toBe(stream);
    expect(JSON.parse((await post(mock, body)).text).choices).toEqual([
      { text: 'Hello', index: 0, logprobs: { tokens: ['Hel', 'lo'] }, finish_reason: 'stop' },
      { text: 'Good', index: 1, logprobs: { tokens: ['Go', 'od'] }, finish_reason: 'length' },
    ]);
  });

  test('a script answers every prompt and choice, with its own choices if it has them', async () => {
    const mock = await serve();
    mock.script('U1-same', ['Yes']);
    mock.script('U2-each', [[{ text: 'One' }, { text: 'Two', choice: 1 }]]);
    expect(textsOf(await post(mock, { prompt: 'U1-same' }))).toEqual(['Yes']);
    expect(textsOf(await post(mock, { prompt: ['U1-same', 'More'], n: 2 }))).toEqual(Array(4).fill('Yes'));
    expect(textsOf(await post(mock, { prompt: ['U2-each', 'More'] }))).toEqual(['One', 'Two']);
  });

  test('a per-run value in a suffix is rebound in the reply', async () => {
    const [then, now] = [crypto.randomUUID(), crypto.randomUUID()];
    const ask = (server, id) => post(server, { prompt: 'job = ', suffix: `\nassert job == "${id}"` });
    const reply = (_, response) => answer(response, completion({ text: `"${then}"`, index: 0 }));
    const { dir } = await record(reply, (recorder) => ask(recorder, then));
    expect(textsOf(await ask(await serve({ cassettes: dir }), now))).toEqual([`"${now}"`]);
  });

  const PIECES = ['sk-proj-', 'Zk3Vq8Lm', '2Xw9Rt5B', 'n7Yc4Hd6', 'Jf1Gs0Pa'];
  test.each([
    ['the reply’s logprobs', 'Say it', { text: PIECES.join(''), logprobs: { tokens: PIECES }, token_ids: [90817] }],
    [
      'the prompt’s logprobs',
      `My key is ${PIECES.join('')}`,
      { text: 'Noted', prompt_logprobs: PIECES.map((token, at) => ({ [90817 + at]: { decoded_token: token } })) },
    ],
  ])('a secret is not left spelled out in %s', async (_, prompt, choice) => {
    const reply = (_, response) => answer(response, completion({ index: 0, ...choice }));
    const { dir } = await record(reply, (recorder) => post(recorder, { prompt }));
    expect(exchangesIn(dir)).toHaveLength(1);
    expect(Object.values(cassettesIn(dir)).join()).not.toMatch(/Zk3Vq8Lm|n7Yc4Hd6|90817/);
  });

  test('nor in the prompt’s logprobs where it is learned only after the recording was saved', async () => {
    const pieces = PIECES.slice(1);
    const prompt_logprobs = pieces.map((token) => ({ 90817: { decoded_token: token } }));
    const reply = (_, response) => answer(response, completion({ index: 0, text: 'Noted', prompt_logprobs }));
    const { dir } = await record(reply, async (recorder) => {
      await post(recorder, { prompt: `Note ${pieces.join('')}` });
      await send(`${recorder.url}/v1/models`, { method: 'GET', headers: { 'x-api-key': pieces.join('') } });
    });
    expect(Object.values(cassettesIn(dir))[1]).toContain('Noted');
    expect(Object.values(cassettesIn(dir))[1]).not.toMatch(/Zk3Vq8Lm|n7Yc4Hd6|90817/);
  });

  test('Mistral’s fill-in-the-middle answers as Chat does, scripted and converted', async () => {
    const upstream = await serve({ fallback: 'a + b' });
    const body = { prompt: 'return ', suffix: '\n' };
    const { dir } = await record(upstream.url, (server) =>
      post(server, { ...body, stream: true }, '/v1/fim/completions'),
    );
    expect(exchangesIn(dir)).toMatchObject([{ prompt: 'return [FILL]', reply: [{ text: 'a + b' }] }]);
    const { text } = await post(await serve({ cassettes: dir }), body, '/v1/fim/completions');
    expect(JSON.parse(text)).toMatchObject({ object: 'chat.completion', choices: [{ message: { content: 'a + b' } }] });
  });

  test('--upstream can send them to a server of their own', async () => {
    const [own, other] = [await provider(numbered), await provider(numbered)];
    const ask = ({ url }) =>
      new OpenAI({ apiKey: 'dummy', baseURL: `${url}/v1` }).completions.create({ model: 'm', prompt: 'Hi' });
    await record([`openai=${other.url}/v1`, `openai-completions=${own.url}/beta`], ask);
    expect([own.requests.map(({ url }) => url), other.requests]).toEqual([['/beta/completions'], []]);
  });
});
