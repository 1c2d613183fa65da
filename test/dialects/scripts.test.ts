import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { clients } from '../support/clients.js';
import { folder, serve } from '../support/harness.js';

const AWKWARD = 'Tabs\tand "quotes", a \\ slash,\r\n\n--- {{0}} data: é 🌍 \u2028 and a space ';

describe.each(clients())('%s', (_, client) => {
  test('a script’s text arrives whole, and the journal says so', async () => {
    const mock = await serve();
    mock.script('U1-hello', [AWKWARD]);
    const reply = await client.ask(mock, 'U1-hello Hi');
    expect(reply).toMatchObject({ text: AWKWARD, calls: [], finish: client.finish.stop });
    expect(mock.journal()).toMatchObject([
      {
        api: client.api,
        model: client.model,
        stream: client.stream,
        marker: 'U1-hello',
        turn: 1,
        step: 0,
        source: 'script',
        status: 200,
        state: 'finished',
        keySent: true,
        text: AWKWARD,
        usage: { input: reply.usage.input, output: reply.usage.output },
        cost: null,
        warnings: [],
      },
    ]);
  });

  test.runIf(client.stream)('chunks arrive as they were written', async () => {
    const mock = await serve();
    mock.script('U1-chunks', [{ text: ['Hel', 'lo ', 'there'] }]);
    expect((await client.ask(mock, 'U1-chunks')).deltas).toEqual(['Hel', 'lo ', 'there']);
    expect(mock.journal()[0].deltas).toBe(3);
  });

  test('a step sets its ids, finish reason, usage and cost', async () => {
    const mock = await serve();
    const usage = { input: 120, output: 7, cached: 100, cost: 0.25 };
    mock.script('U1-fields', [{ text: 'Cut sh', id: 'reply-1', requestId: 'req-1', finish: 'length', usage }]);
    const reply = await client.ask(mock, 'U1-fields');
    const tokens = { input: 120, output: 7, cached: client.has('cached') ? 100 : undefined };
    expect(reply.finish).toBe(client.finish.length);
    expect(reply.usage).toEqual(tokens);
    if (client.has('id')) expect(reply.id).toBe('reply-1');
    if (client.has('requestId') && !client.stream) expect(reply.requestId).toBe('req-1');
    const [entry] = mock.journal();
    expect([entry.usage, entry.cost]).toEqual([tokens, 0.25]);
    expect([client.finish.length, 'incomplete']).toContain(entry.finish);
  });

  test('a step may report no usage, and say nothing', async () => {
    const mock = await serve();
    mock.script('U1-none', [{ text: '', usage: null }]);
    const reply = await client.ask(mock, 'U1-none');
    expect([reply.text, reply.usage?.output ?? 0]).toEqual(['', 0]);
    expect(mock.turns()).toMatchObject([{ usage: null, cost: null }]);
  });

  test('a refusal reaches the client', async () => {
    const mock = await serve();
    mock.script('U1-no', [[{ refusal: 'I cannot help with that.' }]]);
    expect((await client.ask(mock, 'U1-no')).text).toBe('I cannot help with that.');
  });

  test('a raw body is served in the provider’s own form', async () => {
    const mock = await serve();
    mock.script('U1-first', ['The raw words.']);
    await client.ask(mock, 'U1-first');
    const { path, request } = mock.journal()[0];
    const plainPath = path
      .replace(/-stream$|-with-response-stream$/, '')
      .replace(/:stream(\w)/, (_, initial) => `:${initial.toLowerCase()}`);
    const raw = await fetch(mock.url + plainPath, {
      method: 'POST',
      body: JSON.stringify({ ...request, stream: false }),
    });
    mock.script('U1-raw', [{ raw: await raw.json() }]);
    expect(await client.ask(mock, 'U1-raw')).toMatchObject({ text: 'The raw words.', finish: client.finish.stop });
  });

  test.each([400, 429, 503])('a scripted %i is the SDK’s own error', async (status) => {
    const mock = await serve();
    mock.script('U1-err', [{ error: { status, message: 'It went wrong', requestId: 'req-9' } }]);
    expect(await client.attempt(mock, 'U1-err')).toMatchObject({
      status,
      error: expect.stringContaining('It went wrong'),
    });
    expect(mock.journal()).toMatchObject([{ status, text: '', usage: null }]);
  });

  test.runIf(client.has('tools'))('steps answer a tool conversation in order, and the turn sums them', async () => {
    const mock = await serve();
    const first = [
      { reasoning: 'They want two cities.' },
      { text: 'Let me check.' },
      { tool: 'weather', args: { city: 'Paris 🌍' } },
      { tool: 'weather', id: 'call_mine', args: ['{"ci', 'ty":"Oslo"}'] },
    ];
    mock.script('U1-tools', [
      { reply: first, usage: { input: 10, output: 1, cost: 0.5 } },
      { tool: 'clock', usage: { input: 20, output: 2 } },
      { text: 'Warm.', usage: { input: 30, output: 3, cost: 0.25 } },
    ]);
    const replies = await client.converse(mock, 'U1-tools Is it warm?', { tools: ['weather', 'clock'] });
    const reasoning = client.has('reasoning') ? 'They want two cities.' : '';
    const calls = [
      { name: 'weather', args: { city: 'Paris 🌍' } },
      { name: 'weather', args: { city: 'Oslo' } },
    ];
    expect(replies).toMatchObject([
      { reasoning, text: 'Let me check.', calls, finish: client.finish.tool },
      { text: '', calls: [{ name: 'clock', args: {} }] },
      { text: 'Warm.', finish: client.finish.stop },
    ]);
    const ids = replies.flatMap((reply) => reply.calls.map((call) => call.id));
    if (client.has('callIds')) expect([new Set(ids).size, ids[1]]).toEqual([3, 'call_mine']);
    const [entry] = mock.journal();
    expect(entry).toMatchObject({ reasoning, tools: ['weather', 'clock'] });
    expect(entry.toolCalls.map((call) => ({ ...call, args: JSON.parse(call.args) }))).toEqual(replies[0].calls);
    expect(mock.turns()).toMatchObject([{ marker: 'U1-tools', usage: { input: 60, output: 6 }, cost: 0.75 }]);
    expect(mock.journal().flatMap(({ warnings }) => warnings)).toEqual([]);
  });

  test.runIf(client.has('tools'))('blocks come in any order', async () => {
    const mock = await serve();
    const blocks = [{ tool: 'a' }, { text: 'One. ' }, { reasoning: 'Hm.' }, { tool: 'b' }, { text: 'Two.' }];
    mock.script('U1-order', [blocks, 'Done.']);
    expect(await client.converse(mock, 'U1-order')).toMatchObject([
      { text: 'One. Two.', reasoning: client.has('reasoning') ? 'Hm.' : '', calls: [{ name: 'a' }, { name: 'b' }] },
      { text: 'Done.' },
    ]);
  });

  test.runIf(client.has('tools'))(
    'a retry gets the same answer, and past the last step is a miss unless it repeats',
    async () => {
      const mock = await serve();
      mock.script('U1-once', [{ tool: 'a' }]);
      mock.script('U2-again', [{ tool: 'b' }], { repeat: true });
      const first = await client.ask(mock, 'U1-once');
      expect((await client.ask(mock, 'U1-once')).calls).toEqual(first.calls);
      expect(await client.attempt(mock, ['U1-once', first, { results: ['done'] }])).toMatchObject({
        status: 400,
        error: expect.stringContaining('The script for U1-once has 1 step'),
      });
      expect(await client.converse(mock, 'U2-again')).toHaveLength(10);
    },
  );

  test.runIf(client.has('tools'))('a hand-written cassette answers each step, and a later turn', async () => {
    const yaml = `marker: U1-yaml
step: 0
reply:
  - reasoning: Look it up.
  - tool: weather
    args: { city: Paris }
---
marker: U1-yaml
step: 1
reply: Warm.
---
prompt: And tomorrow?
reply: Cold.
`;
    const mock = await serve({ cassettes: folder({ 'weather.yaml': yaml }) });
    const [call, answer] = await client.converse(mock, 'U1-yaml Warm?');
    expect([call, answer]).toMatchObject([
      { calls: [{ name: 'weather', args: { city: 'Paris' } }] },
      { text: 'Warm.' },
    ]);
    const later = await client.ask(mock, ['U1-yaml Warm?', call, { results: ['done'] }, answer, 'And tomorrow?']);
    expect(later.text).toBe('Cold.');
    expect(mock.journal().at(-1)).toMatchObject({ turn: 2, step: 0, recording: { cassette: 'weather' } });
  });

  test('rules answer by prompt, system prompt, transcript and model, and the fallback answers the rest', async () => {
    const mock = await serve({ fallback: 'No idea.' });
    mock.rule({ label: 'title', system: 'Write a title', reply: 'A title' });
    mock.rule({ label: 'echo', prompt: /^echo/, reply: ({ prompt, model }) => `${model} heard ${prompt}` });
    mock.rule({
      label: 'file',
      transcript: 'poem',
      reply: { file: join(folder({ 'poem.txt': 'Roses' }), 'poem.txt') },
    });
    mock.rule({ label: 'small', model: 'small-model', reply: 'Small' });
    const say = async (...args) => (await client.ask(mock, ...args)).text;
    const hasSystem = client.has('system');
    if (hasSystem) expect(await say('Hello', { system: 'Write a title for this.' })).toBe('A title');
    expect(await say('echo this')).toBe(`${client.model} heard echo this`);
    expect(await say('A poem, please')).toBe('Roses');
    expect(await say('Hello', { model: 'small-model' })).toBe('Small');
    expect(await say('Hello')).toBe('No idea.');
    expect(mock.journal().map(({ marker, source }) => marker ?? source)).toEqual([
      ...(hasSystem ? ['title'] : []),
      'echo',
      'file',
      'small',
      'fallback',
    ]);
  });

  test('each call takes the next turn of the queue, and an empty queue says so', async () => {
    const mock = await serve();
    mock.queue.push('One', 'Two');
    expect((await client.ask(mock, 'Hello')).text).toBe('One');
    expect(mock.queue.left()).toEqual([{ reply: 'Two' }]);
    expect((await client.ask(mock, 'Hello')).text).toBe('Two');
    expect(await client.attempt(mock, 'Hello')).toMatchObject({
      status: 400,
      error: expect.stringContaining('The queue is empty'),
    });
  });

  test.runIf(client.models && client.stream)(
    'the model list has mock-model, those configured and those in cassettes',
    async () => {
      const cassettes = folder({ 'a.yaml': 'prompt: Hi\nrequest: { model: taped }\nreply: Hello\n' });
      expect(await client.models(await serve({ cassettes, model: 'mine' }))).toEqual(['mock-model', 'mine', 'taped']);
    },
  );

  test.runIf(client.has('images'))('a blind model refuses an image, and others accept it', async () => {
    const mock = await serve({ blind: 'blind-model', fallback: 'I see.' });
    const prompt = { text: 'What is this?', image: true };
    expect(await client.attempt(mock, prompt, { model: 'blind-model' })).toMatchObject({
      status: 400,
      error: expect.stringContaining('image'),
    });
    expect((await client.ask(mock, prompt)).text).toBe('I see.');
    expect((await client.ask(mock, 'Hello', { model: 'blind-model' })).text).toBe('I see.');
    expect(mock.journal().map(({ images }) => images)).toEqual([1, 1, 0]);
  });

  test('a rejected key gets a 401, and no key is in the journal', async () => {
    const mock = await serve({ rejectKey: 'the-revoked-key', fallback: 'Welcome.' });
    expect((await client.attempt(mock, 'Hello', { key: 'the-revoked-key' })).status).toBe(401);
    expect((await client.ask(mock, 'Hello')).text).toBe('Welcome.');
    expect(mock.journal()).toMatchObject([{ status: 401, keySent: true }, { status: 200 }]);
    expect(JSON.stringify(mock.journal())).not.toContain('revoked');
  });
});
