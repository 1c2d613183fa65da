import { describe, expect, test } from 'vitest';
import { clientNamed, clients } from '../support/clients.js';
import { folder, record, send, serve } from '../support/harness.js';

const PROMPT = 'U1-go Do both';
const STEPS = [
  [{ reasoning: 'First, a.\n' }, { tool: 'a' }, { reasoning: 'Then, b.' }, { tool: 'b' }],
  [{ reasoning: 'Now c.' }, { tool: 'c' }],
  [{ reasoning: 'All there.' }, { text: 'Done.' }],
];
const TWO = { results: ['one', 'two'] };
const PATH = /messages\.\[?\d|input\[\d|contents\[\d/;

async function scripted(options) {
  const mock = await serve({ fallback: 'Hello.', ...options });
  mock.script('U1-go', STEPS);
  return mock;
}

/** A reply whose native form has been changed. */
function changed(reply, change) {
  const native = structuredClone(reply.native);
  change(native.content ?? native);
  return { ...reply, native };
}

const refusal = { status: 400, error: expect.stringMatching(PATH) };
const thought = (block) => block.reasoningContent?.reasoningText ?? block;

describe.each(clients(({ api }) => !/ollama|cohere|completions|interactions/.test(api)))('%s', (_, client) => {
  test('a missing, late or uncalled result is refused, unless conformance is off', async () => {
    const [mock, lax] = [await scripted(), await scripted({ conformance: false })];
    const first = await client.ask(mock, PROMPT);
    const uncalled = { ...first, calls: [...first.calls, { id: 'call_none', name: 'z' }] };
    const late = [
      PROMPT,
      first,
      { results: ['one'] },
      'Wait',
      { ...first, native: [], calls: first.calls.slice(1) },
      { results: ['two'] },
    ];
    const histories = [
      [PROMPT, first, { results: ['one'] }],
      [PROMPT, first, 'Never mind'],
      [PROMPT, uncalled, { results: ['one', 'two', 'three'] }],
      // Responses takes an output anywhere after its call.
      ...(client.api === 'openai-responses' ? [] : [late]),
    ];
    for (const history of histories) {
      expect(await client.attempt(mock, history)).toMatchObject(refusal);
      expect(mock.journal().at(-1)).toMatchObject({ source: 'refused', message: refusal.error });
      expect((await client.attempt(lax, history)).error).toBeUndefined();
    }
  });

  test.runIf(/anthropic|converse/.test(client.api))(
    'only Converse refuses results split over two messages',
    async () => {
      const mock = await scripted();
      const first = await client.ask(mock, PROMPT);
      const rest = { ...first, native: [], calls: first.calls.slice(1) };
      const { status } = await client.attempt(mock, [PROMPT, first, { results: ['one'] }, rest, { results: ['two'] }]);
      expect(status).toBe(client.api === 'bedrock-converse' ? 400 : undefined);
    },
  );

  test('results may come in any order', async () => {
    const mock = await scripted();
    const first = await client.ask(mock, PROMPT);
    expect((await client.ask(mock, [PROMPT, { ...first, calls: first.calls.toReversed() }, TWO])).calls).toMatchObject([
      { name: 'c' },
    ]);
  });
});

describe.each(clients(({ api }) => /anthropic|converse/.test(api)))('thinking in %s', (_, client) => {
  const CHANGES = {
    'a trimmed signature': (blocks) => (thought(blocks[2]).signature = thought(blocks[2]).signature.slice(4)),
    'trimmed text': (blocks) => (thought(blocks[0])[blocks[0].type ? 'thinking' : 'text'] = 'First, a.'),
    'all dropped': (blocks) => blocks.splice(0, 3, blocks[1]),
    'one dropped': (blocks) => blocks.splice(2, 1),
    swapped: (blocks) => blocks.splice(0, 3, blocks[2], blocks[1], blocks[0]),
    'after its call': (blocks) => blocks.push(...blocks.splice(2, 1)),
  };

  test('must come back as it was sent, to the same server or a new one, scripted or recorded', async () => {
    const same = await scripted();
    const { dir, result: first } = await record(same.url, async (recorder) => {
      const reply = await client.ask(recorder, PROMPT);
      await client.ask(recorder, [PROMPT, reply, TWO]);
      return reply;
    });
    for (const mock of [same, await scripted(), await serve({ cassettes: dir })]) {
      for (const [name, change] of Object.entries(CHANGES)) {
        const reply = await client.attempt(mock, [PROMPT, changed(first, change), TWO]);
        const cause = expect.stringMatching(/messages\.1\.content\.\d.*thinking/);
        if (name !== 'all dropped') expect(reply, name).toMatchObject({ status: 400, error: cause });
        else expect([reply.reasoning, mock.journal().at(-1).warnings]).toEqual(['Now c.', [cause]]);
      }
      expect((await client.ask(mock, [PROMPT, first, TWO])).reasoning).toBe('Now c.');
    }
  });

  test('may be dropped from older replies, but not altered there', async () => {
    const mock = await scripted();
    const [first, second, last] = await client.converse(mock, PROMPT);
    const next = (older, latest = last) =>
      client.attempt(mock, [PROMPT, older, TWO, second, { results: ['3'] }, latest, 'Thanks']);
    expect(
      (
        await next(
          changed(first, CHANGES['all dropped']),
          changed(last, (blocks) => blocks.shift()),
        )
      ).text,
    ).toBe('Hello.');
    expect((await next(changed(first, CHANGES['one dropped']))).text).toBe('Hello.');
    expect(await next(changed(first, CHANGES['trimmed text']))).toMatchObject(refusal);
  });

  test('is welcome where the recorded request had dropped it, and so is dropping it again', async () => {
    const bare = (first) => [PROMPT, changed(first, CHANGES['all dropped']), TWO];
    const { dir, result: first } = await record((await scripted({ conformance: false })).url, async (recorder) => {
      const reply = await client.ask(recorder, PROMPT);
      await client.ask(recorder, bare(reply));
      return reply;
    });
    const mock = await serve({ cassettes: dir });
    for (const history of [[PROMPT, first, TWO], bare(first)])
      expect((await client.ask(mock, history)).reasoning).toBe('Now c.');
    expect(mock.journal().flatMap(({ warnings }) => warnings)).toEqual([]);
  });
});

test('conversations that begin alike, and think differently, are none of them refused', async () => {
  const client = clientNamed('Anthropic', false);
  const mock = await serve();
  let asked = 0;
  mock.rule({ label: 'varied', steps: [() => ({ reasoning: `Thought ${asked++}`, tool: 'a' }), 'Done.'] });
  const firsts = await Promise.all(Array.from({ length: 40 }, () => client.ask(mock, 'Go')));
  for (const first of firsts) expect((await client.ask(mock, ['Go', first, { results: ['ok'] }])).text).toBe('Done.');
});

describe.each(clients(({ api }) => api === 'gemini'))('thought signatures in %s', (_, client) => {
  const signed = (signature) => (contents) => {
    const part = contents.flatMap(({ parts }) => parts).find(({ functionCall }) => functionCall);
    part.thoughtSignature = signature(part.thoughtSignature);
  };

  test('must come back within the turn, from Gemini 3 on', async () => {
    const same = await scripted();
    const [first, second, last] = await client.converse(same, PROMPT);
    const dropped = changed(
      first,
      signed(() => undefined),
    );
    for (const mock of [same, await scripted()]) {
      const answer = (reply, options) => client.attempt(mock, [PROMPT, reply, TWO], options);
      expect(await answer(dropped)).toMatchObject(refusal);
      expect(
        await answer(
          changed(
            first,
            signed((text) => text.slice(0, -4)),
          ),
        ),
      ).toMatchObject(refusal);
      expect(
        (
          await answer(
            changed(
              first,
              signed(() => 'skip_thought_signature_validator'),
            ),
          )
        ).error,
      ).toBeUndefined();
      expect((await answer(dropped, { model: 'gemini-2.5-flash' })).error).toBeUndefined();
      expect((await client.ask(mock, [PROMPT, dropped, TWO, second, { results: ['3'] }, last, 'Thanks'])).text).toBe(
        'Hello.',
      );
    }
  });
});

test('a recording from a model that signs nothing serves a request for Gemini 3', async () => {
  const gemini = clientNamed('Gemini');
  const { dir } = await record((await scripted()).url, (recorder) =>
    gemini.converse(recorder, PROMPT, { model: 'gemini-2.0-flash' }),
  );
  expect((await gemini.converse(await serve({ cassettes: dir }), PROMPT)).at(-1).text).toBe('Done.');
});

test('the calls of a stored response must be answered by the request that continues it', async () => {
  const mock = await scripted();
  const first = await clientNamed('OpenAI Responses').ask(mock, PROMPT);
  const [a, b] = first.calls.map(({ id }) => id);
  const answer = async (...ids) => {
    const input = ids.map((id) => ({ type: 'function_call_output', call_id: id, output: 'ok' }));
    const { text } = await send(`${mock.url}/v1/responses`, {
      body: { model: 'm', previous_response_id: first.id, input },
    });
    return JSON.parse(text).error?.message;
  };
  expect(await answer(a)).toBe(`input: No tool output found for function call ${b}.`);
  expect(await answer(a, b, 'call_none')).toMatch(/^input\[2\]: No tool call found/);
  expect(await answer(b, a)).toBeUndefined();
});

test('a rule that the recorded request broke is not enforced', async () => {
  const chat = clientNamed('OpenAI Chat');
  const skip = async (server) => chat.ask(server, [PROMPT, await chat.ask(server, PROMPT), 'Never mind']);
  const { dir } = await record((await scripted({ conformance: false })).url, skip);
  expect((await skip(await serve({ cassettes: dir }))).calls).toMatchObject([{ name: 'c' }]);
});

test.each([
  ['/v1/chat/completions', { messages: [{ role: 'user', content: 'Hi' }] }],
  ['/v1/responses', { input: 'Hi' }],
  ['/v1/messages', { max_tokens: 5, messages: [{ role: 'user', content: 'Hi' }] }],
])('an unknown key or wrong type sent to %s is a warning, which fails a strict run', async (path, fields) => {
  for (const strict of [false, true]) {
    const mock = await serve({ strict, cassettes: folder(), fallback: 'Hello.' });
    const { status } = await send(mock.url + path, { body: { model: 'm', ...fields, temprature: 1, stream: 'no' } });
    expect([status, mock.journal()[0].warnings.join()]).toEqual([
      200,
      expect.stringMatching(/temprature.*stream|stream.*temprature/),
    ]);
    expect(mock.failures().join().includes('temprature')).toBe(strict);
  }
});

test('the keys that Codex adds to a request are no warning', async () => {
  const mock = await serve({ fallback: 'Hello.' });
  const own = { id: 'msg_1', internal_chat_message_metadata_passthrough: { turn_id: 't' } };
  const input = ['developer', 'user'].map((role) => ({
    type: 'message',
    role,
    content: [{ type: 'input_text', text: 'Hi' }],
    ...own,
  }));
  await send(`${mock.url}/v1/responses`, { body: { model: 'm', input, client_metadata: { a: 'b' } } });
  expect(mock.journal()).toMatchObject([{ status: 200, warnings: [] }]);
});
