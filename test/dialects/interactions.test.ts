import { GoogleGenAI } from '@google/genai';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { geminiInteractions } from '../../src/protocols/gemini-interactions/index.js';
import { readReply } from '../../src/protocols/reading.js';
import { cassettesIn, exchangesIn, provider, record, send, serve } from '../support/harness.js';
import { answer, interactionBody, interactionStream, text } from '../support/interactions.js';

const post = ({ url }, body, headers) => send(`${url}/v1beta/interactions`, { body: { model: 'm', ...body }, headers });
const sdk = ({ url }) =>
  new GoogleGenAI({ vertexai: false, apiKey: 'dummy', httpOptions: { baseUrl: url } }).interactions;
const always = (reply) => (_, response) => answer(response, reply);

const FIRST_SCHEMA = { 'user-agent': 'google-genai-sdk/1.52.0 gl-node/v22' };
const CALL = { id: 'k3x9', type: 'function_call', name: 'weather', arguments: { city: 'Paris' } };
const SEARCH = { id: 's1', type: 'google_search_call', arguments: { queries: ['Paris'] } };
const CITATION = { type: 'url_citation', url: 'https://weather.test/paris' };
const IMAGE = { type: 'image', mime_type: 'image/png', data: 'AAAA' };
const THINKING = [
  { type: 'thought' },
  { type: 'thought_summary', content: text('Look ') },
  { type: 'thought_summary', content: text('it up.') },
  { type: 'thought_signature', signature: 'c2lnbmVk' },
];
const THOUGHT = { type: 'thought', summary: [text('Look it up.')], signature: 'c2lnbmVk' };
const CITED = { ...text('Let me check.'), annotations: [CITATION] };

/** One reply in each schema: the client's headers, the stream, and the fields of the plain body. */
const SCHEMAS = [
  [
    'steps',
    {},
    interactionStream('v1_a', [
      THINKING,
      [
        { id: 's1', type: SEARCH.type },
        { type: SEARCH.type, arguments: SEARCH.arguments },
      ],
      [
        { type: 'model_output', content: [text('Let me')] },
        text(' check.'),
        { type: 'text_annotation_delta', annotations: [CITATION] },
        IMAGE,
      ],
      [
        { ...CALL, arguments: {} },
        { type: 'arguments_delta', arguments: '{"city":' },
        { type: 'arguments_delta', arguments: '"Paris"}' },
      ],
    ]),
    { steps: [THOUGHT, SEARCH, { type: 'model_output', content: [CITED, IMAGE] }, CALL] },
  ],
  [
    'outputs',
    FIRST_SCHEMA,
    interactionStream(
      'v1_a',
      [
        THINKING,
        [{ id: 's1', type: SEARCH.type }, SEARCH],
        [{ type: 'text' }, text('Let me'), text(' check.'), { type: 'text_annotation', annotations: [CITATION] }],
        [{ type: 'image' }, IMAGE],
        [{ id: CALL.id, type: CALL.type }, CALL],
      ],
      { first: true },
    ),
    { outputs: [THOUGHT, SEARCH, CITED, IMAGE, CALL] },
  ],
];

describe.each(SCHEMAS)('Interactions with %s', (list, headers, stream, fields) => {
  const body = interactionBody('v1_a', fields);

  test.each([true, false])('are stored as prose, and replay exactly (streamed: %s)', async (streamed) => {
    const ask = (server, flag) => post(server, { input: 'Is it warm?', stream: flag }, headers);
    const { dir, result } = await record(always(streamed ? stream : body), (recorder) => ask(recorder, streamed));
    const [exchange] = exchangesIn(dir);
    expect(exchange).toMatchObject({ prompt: 'Is it warm?', id: 'v1_a', finish: 'completed' });
    expect(exchange.reply).toEqual([
      { reasoning: 'Look it up.', signature: 'c2lnbmVk' },
      { text: 'Let me check.' },
      { tool: 'weather', id: 'k3x9', args: expect.stringContaining('"Paris"') },
    ]);
    const mock = await serve({ cassettes: dir });
    expect((await ask(mock, streamed)).text).toBe(result.text);
    expect(mock.journal()[0].usage).toEqual({ input: 12, output: 19 });
    if (streamed) expect(JSON.parse((await ask(mock, false)).text)).toEqual(body);
    else expect(geminiInteractions.assemble(geminiInteractions.restream(body))).toEqual(body);
  });

  test('a script is sent in the schema that the client reads', async () => {
    const mock = await serve({ fallback: 'Hello' });
    const said = list === 'steps' ? { type: 'model_output', content: [text('Hello')] } : text('Hello');
    await post(mock, { input: 'Hi' }, list === 'steps' ? FIRST_SCHEMA : {});
    expect(JSON.parse((await post(mock, { input: 'Hi' }, headers)).text)[list]).toEqual([said]);
  });
});

describe('Interactions', () => {
  test.each([
    ['created', (client) => client.create({ model: 'm', input: 'Hi', stream: true })],
    ['fetched by its id', (client) => client.get('v1_a', { stream: true })],
  ])('a whole stream that is %s is no abort, though the SDK hangs up after it', async (_, open) => {
    const lingering = (_, response) =>
      response.writeHead(200, { 'content-type': 'text/event-stream' }).write(SCHEMAS[0][2]);
    const { dir } = await record(lingering, async (recorder) => {
      for await (const event of await open(sdk(recorder))) expect(event.event_type).toBeDefined();
      await expect.poll(() => recorder.journal()[0].state).not.toBe('started');
    });
    expect(exchangesIn(dir).map(({ end = 'complete' }) => end)).toEqual(['complete']);
  });

  test('a chain of previous_interaction_id replays, and a changed result in it is a miss', async () => {
    const converse = async (server, result = 'mild') => {
      const ask = (input, previous) =>
        sdk(server).create({ model: 'm', input, previous_interaction_id: previous?.id }, { maxRetries: 0 });
      const first = await ask('Is it warm?');
      const second = await ask([{ type: 'function_result', call_id: first.steps[0].id, result }], first);
      return [second.output_text, (await ask('Thanks', second)).output_text];
    };
    const upstream = await serve();
    const reply = ({ turn, step }) => (turn > 1 ? 'Enjoy.' : step > 0 ? 'It is mild.' : { tool: 'weather' });
    upstream.rule({ label: 'model', reply });
    const { dir, result } = await record(upstream.url, converse);
    expect(result).toEqual(['It is mild.', 'Enjoy.']);
    expect(Object.keys(cassettesIn(dir))).toEqual(['is-it-warm.yaml']);
    const mock = await serve({ cassettes: dir, strict: true });
    expect(await converse(mock)).toEqual(result);
    expect(mock.failures()).toEqual([]);
    await expect(converse(mock, 'hail')).rejects.toThrow(/hail/);
  });

  test.each([true, false])('a long reply that the SDK resumes replays hop by hop (stored: %s)', async (store) => {
    const hop = ({ index }, response) => {
      const more = index < 2 && {
        status: 'requires_continuation',
        continuation_token: `CpYBq7Zx${index}Lm2Vw9Rt5Bn7Yc4H`,
      };
      const steps = [{ type: 'model_output', content: [text(`Part ${index}. `)] }];
      answer(response, interactionBody(store ? `v1_hop${index}` : undefined, { steps, ...more }));
    };
    const ask = async (server) => (await sdk(server).create({ model: 'm', input: 'Write it all', store })).output_text;
    const { dir, result } = await record(hop, ask);
    const mock = await serve({ cassettes: dir, strict: true });
    expect([result, await ask(mock), mock.failures()]).toEqual(['Part 0. Part 1. Part 2. ', result, []]);
  });

  test('every spelling of one input finds the same recording', async () => {
    const { dir } = await record(always(interactionBody('v1_a', {})), (recorder) => post(recorder, { input: 'Hi' }));
    const mock = await serve({ cassettes: dir, strict: true });
    const turns = [
      { type: 'user_input', content: [text('Hi')] },
      { role: 'user', content: 'Hi' },
    ];
    for (const input of [text('Hi'), [text('Hi')], ...turns.map((turn) => [turn])]) await post(mock, { input });
    expect(mock.journal().map(({ source }) => source)).toEqual(Array(4).fill('recording'));
  });

  test('a failed interaction is saved as an error, and a secret cut across deltas is redacted', async () => {
    const pieces = ['It is sk-proj-Zk3Vq8Lm', '2Xw9Rt5Bn7Yc4Hd6Jf1Gs0Pa'].map(text);
    const stream = interactionStream('v1_a', [[{ type: 'model_output' }, ...pieces]], { status: 'failed' });
    const { dir } = await record(always(stream), (recorder) => post(recorder, { input: 'Hi', stream: true }));
    expect(exchangesIn(dir)).toMatchObject([{ end: 'error', reply: [{ text: 'It is [REDACTED]' }] }]);
  });

  test('go to Gemini’s upstream, or to Vertex’s by their path', async () => {
    const [gemini, vertex] = [await provider(always({})), await provider(always({}))];
    const paths = ['/v1beta/interactions', '/v1beta1/projects/p/locations/global/interactions'];
    const { dir } = await record([`gemini=${gemini.url}`, `vertex=${vertex.url}`], async ({ url }) => {
      for (const path of paths) await send(url + path, { body: { agent: 'researcher', input: path } });
    });
    expect([gemini, vertex].map(({ requests }) => requests.map(({ url }) => url))).toEqual(paths.map((path) => [path]));
    expect(exchangesIn(dir).map(({ request }) => request.model)).toEqual(['researcher', 'researcher']);
  });

  test('any body says the same as a stream, and assembles into itself', () => {
    const words = fc.string({ unit: 'grapheme', minLength: 1 });
    const step = fc.oneof(
      words.map((said) => ({ type: 'model_output', content: [text(said), IMAGE] })),
      words.map((said) => ({ ...THOUGHT, summary: [text(said)] })),
      words.map((city) => ({ ...CALL, arguments: { city } })),
      fc.constant(SEARCH),
    );
    const holds = (steps) => {
      const body = interactionBody('v1_a', { steps });
      const events = geminiInteractions.restream(body);
      expect(geminiInteractions.assemble(events)).toEqual(body);
      expect(readReply(geminiInteractions, events).blocks).toEqual(
        readReply(geminiInteractions, [{ data: body }]).blocks,
      );
    };
    fc.assert(fc.property(fc.array(step), holds), { seed: 1 });
  });
});
