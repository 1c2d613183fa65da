import { afterEach, expect, test, vi } from 'vitest';
import { answering, ask, assistant, system, user } from '../support/chat.js';
import { cli, editCassettes, folder, record, send, serve } from '../support/harness.js';

afterEach(() => vi.useRealTimers());

const serving = (files) => serve({ cassettes: folder(files) });
const post = async ({ url }, path, body) => send(url + path, { body: { model: 'm', ...body } });

test('a prefill is not a step, and a reply that is sent back is', async () => {
  const mock = await serving({ 'a.yaml': 'marker: U1-b\nreply: Written\n' });
  mock.script('U1-a', ['First', 'Second']);
  const said = async (marker, last) => (await ask(mock, [user(marker), assistant(last)])).said;
  expect([await said('U1-a', '{'), await said('U1-a', 'First'), await said('U1-b', '```json')]).toEqual([
    'First',
    'Second',
    'Written',
  ]);
});

test('hand-written replies that name their callers are not takes of one request', async () => {
  const mock = await serving({
    'a.yaml': ['Write a title', 'You are an agent']
      .map((text) => `prompt: Hi\nrequest: { system: ${text} }\nreply: ${text}\n`)
      .join('---\n'),
  });
  for (const text of ['You are an agent', 'You are an agent', 'Write a title'])
    expect((await ask(mock, [system(text), user('Hi')])).said).toBe(text);
});

test('two scripts that give the same response id are each continued', async () => {
  const mock = await serve();
  for (const name of ['a', 'b']) {
    mock.script(`U1-${name}`, [{ id: 'resp_1', reply: [{ tool: 'f', id: name }] }, `Done ${name}`]);
    await post(mock, '/v1/responses', { input: `U1-${name}` });
  }
  const input = [{ type: 'function_call_output', call_id: 'a', output: '' }];
  expect((await post(mock, '/v1/responses', { previous_response_id: 'resp_1', input })).text).toContain('Done a');
});

test('a mistyped marker misses although a rule would hold, and a side call keeps both its marker and its label', async () => {
  const mock = await serve();
  mock.script('U1-weather', ['Sunny']);
  mock.rule({ label: 'titles', system: 'title', reply: 'A title' });
  mock.rule({ label: 'rest', reply: 'Anything' });
  expect((await ask(mock, 'U1-wether')).status).toBe(400);
  await ask(mock, [system('Write a title'), user('U2-other')]);
  expect([mock.journal('U2-other'), mock.journal('titles')]).toMatchObject([
    [{ text: 'A title' }],
    [{ marker: 'U2-other' }],
  ]);
});

test("a request that names a cassette takes only that cassette's queue", async () => {
  const mock = await serving({ 'a.yaml': 'queue: true\nreply: From a\n', 'b.yaml': 'queue: true\nreply: From b\n' });
  expect((await ask(mock, 'Hi', { cassette: 'b' })).said).toBe('From b');
  expect((await ask(mock, 'Hi', { cassette: 'b' })).error).toContain('The queue is empty');
});

test('a 64-bit id in arguments is exact, from YAML and through conversion', async () => {
  const upstream = await serving({ 'a.yaml': 'prompt: Hi\ntool: f\nargs: { id: 1234567890123456789 }\n' });
  const messages = (server, stream) => post(server, '/v1/messages', { stream, messages: [user('Hi')] });
  for (const stream of [true, false]) {
    const { dir } = await record(upstream.url, (recorder) => messages(recorder, stream));
    const mock = await serve({ cassettes: dir });
    await messages(mock, !stream);
    expect(mock.journal()[0].toolCalls[0].args).toBe('{"id":1234567890123456789}');
  }
});

test('turns whose long prompts begin alike are summed apart', async () => {
  const mock = await serve({ fallback: 'Hello' });
  for (const end of ['one', 'two']) await ask(mock, `${'A template. '.repeat(40)}${end}`);
  expect(mock.turns()).toHaveLength(2);
});

test('a status fault uses its exchange, and leaves other faults for the retry', async () => {
  const mock = await serving({ 'a.yaml': 'marker: U1-a\nreply: One two\nfault: { status: 429, times: 1 }\n' });
  mock.fault('U1-a', { drop: 1, times: 1 });
  expect((await ask(mock, 'U1-a')).status).toBe(429);
  expect(mock.summary().unused).toEqual([]);
  expect((await ask(mock, 'U1-a')).ending).toBe('dropped');
  expect(mock.journal().map(({ faults }) => faults.length)).toEqual([1, 1]);
});

test('a paced reply arrives while a test fakes the timers', async () => {
  const mock = await serve();
  vi.useFakeTimers();
  expect((await ask(mock, '@long 2')).said).toBe('word1 word2');
});

test('a step has started while its reply function is still at work', async () => {
  const mock = await serve();
  mock.script('U1-a', [async () => (await mock.waitFor('U1-a', 'started')).state]);
  expect((await ask(mock, 'U1-a')).said).toBe('started');
  expect(mock.summary().counts).toEqual({ script: 1 });
});

test('a directive may follow an image', async () => {
  const content = [
    { type: 'image_url', image_url: { url: 'data:,' } },
    { type: 'text', text: '@text Seen' },
  ];
  expect((await ask(await serve(), [user(content)])).said).toBe('Seen');
});

test('a raw error body is one event of a stream', async () => {
  const mock = await serve();
  mock.script('U1-a', [{ raw: { error: { message: 'boom' } } }]);
  expect((await ask(mock, 'U1-a')).text).toBe('data: {"error":{"message":"boom"}}\n\n');
});

test('the part of a reply that came before a drop may be sent back, but not without its signature', async () => {
  const mock = await serve();
  const blocks = [
    { reasoning: 'One', signature: 'b25l' },
    { tool: 'f', id: 't1' },
    { reasoning: 'Two' },
    { tool: 'g' },
  ];
  mock.script('U1-a', [blocks, 'Done']);
  const returning = (signature) => [
    user('U1-a'),
    assistant([
      { type: 'thinking', thinking: 'One', signature },
      { type: 'tool_use', id: 't1', name: 'f', input: {} },
    ]),
    user([{ type: 'tool_result', tool_use_id: 't1' }]),
  ];
  expect((await post(mock, '/v1/messages', { messages: returning('b25l') })).status).toBe(200);
  expect((await post(mock, '/v1/messages', { messages: returning(undefined) })).text).toContain('Invalid `signature`');
});

test.each([
  ['early', /"content":"Hello".*\n\n$/],
  ['error', /"error".*\n\n$/],
])('a recording whose end is edited to %s ends that way', async (end, ending) => {
  const { dir } = await record(answering('Hello'), (recorder) => ask(recorder, 'Hi'));
  editCassettes(dir, (text) => text.replace('end: complete', `end: ${end}`));
  expect((await ask(await serve({ cassettes: dir }), 'Hi')).text).toMatch(ending);
});

test('check finds what replay would fail on: a missing file, and one prompt spelled two ways', async () => {
  const dir = folder({ 'a.yaml': 'prompt: hi\nfile: nope.txt\n', 'b.yaml': 'prompt: |\n  hi\nreply: B\n' });
  const { code, stdout, stderr } = await cli(['check', dir]);
  expect([code, stdout + stderr]).toEqual([1, expect.stringMatching(/nope\.txt does not exist.*another answer/s)]);
});
