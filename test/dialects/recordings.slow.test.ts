import { describe, expect, test } from 'vitest';
import { parseAllDocuments, stringify } from 'yaml';
import { lazy } from '../../src/base/lazy.js';
import { CLIENTS, clientNamed, clients } from '../support/clients.js';
import { cassettesIn, exchangesIn, folder, provider, record, serve } from '../support/harness.js';

// The provider here is a stand-in: a second mockllm, with a script. test/dialects/corpus.slow.test.ts uses real traffic.

const PROMPT = 'U1-trip Is it warm?';
const TOOLS = { tools: ['weather', 'clock'] };
const ANSWER = { text: ['It is ', 'warm ', 'in Paris.'], id: 'reply-2', usage: { input: 30, output: 3 } };
const STEPS = [
  [
    { reasoning: 'Look it up.' },
    { text: 'Let me check.' },
    { tool: 'weather', args: { city: 'Paris' } },
    { tool: 'clock' },
  ],
  [{ reasoning: 'Once more.' }, { tool: 'clock', args: { zone: 'CET' } }],
  ANSWER,
];

async function recordScript(steps, use) {
  const upstream = await serve();
  upstream.script('U1-trip', steps);
  return record(upstream.url, use);
}

const stepsFor = (client) => (client.has('tools') ? STEPS : [ANSWER]);
const recordTrip = (client) => recordScript(stepsFor(client), (recorder) => client.converse(recorder, PROMPT, TOOLS));
const said = ({ text, reasoning, calls, finish, usage, id }) => ({ text, reasoning, calls, finish, usage, id });
const seen = (reply) => ({
  ...said(reply),
  deltas: reply.deltas,
  status: reply.status,
  failed: reply.error !== undefined,
});

/** A server on a copy of some recordings, after `edit` has changed their documents. */
function serveEdited(dir, edit) {
  const documents = parseAllDocuments(Object.values(cassettesIn(dir))[0]).flatMap((document) => document.toJS() ?? []);
  edit(documents.at(-1), documents[0]);
  return serve({
    cassettes: folder({ 'edited.yaml': documents.map((document) => stringify(document)).join('---\n') }),
  });
}

describe.each(clients())('%s', (_, client) => {
  const trip = lazy(() => recordTrip(client).then(({ dir, result }) => ({ files: cassettesIn(dir), result })));
  /** The trip is recorded once for each client, and each test gets it in a folder of its own. */
  const copyOfTrip = () => trip().then(({ files, result }) => ({ dir: folder(files), result }));

  test('a tool conversation replays as it was recorded, and is stored as prose', async () => {
    const { dir, result } = await copyOfTrip();
    expect(exchangesIn(dir).at(-1)).toMatchObject({
      reply: [{ text: 'It is warm in Paris.' }],
      request: { api: client.api },
    });
    const mock = await serve({ cassettes: dir, strict: true });
    expect((await client.converse(mock, PROMPT, TOOLS)).map(seen)).toEqual(result.map(seen));
    expect(mock.journal().map(({ source, converted }) => [source, converted])).toEqual(
      result.map(() => ['recording', undefined]),
    );
    expect(mock.failures()).toEqual([]);
  });

  test.each([
    ['a drop', { drop: 2 }, 'drop'],
    ['an error event', { error: 2, message: 'Overloaded' }, client.stream ? 'error' : 'complete'],
  ])('%s is seen as it was live', async (_, fault, end) => {
    const { dir, result } = await recordScript([{ ...ANSWER, fault }], (recorder) => client.attempt(recorder, PROMPT));
    expect([result.error, exchangesIn(dir)[0].end ?? 'complete']).toEqual([expect.any(String), end]);
    const mock = await serve({ cassettes: dir });
    const replayed = await client.attempt(mock, PROMPT);
    expect([seen(replayed), replayed.error]).toEqual([seen(result), result.error]);

    for (const other of [
      clientNamed(client.name, !client.stream) ?? client,
      clientNamed('Anthropic'),
      clientNamed('Gemini', false),
    ])
      expect((await other.attempt(mock, PROMPT)).error, other.title).toContain(fault.message ?? '');
  });

  test.runIf(client.stream && client.has('live'))('an abort is held for the client to hang up again', async () => {
    const hangUp = async (server) => {
      const stop = new AbortController();
      const reply = await client.attempt(server, PROMPT, {
        signal: stop.signal,
        onDelta: (count) => count === 2 && stop.abort(),
      });
      return [reply.deltas, (await server.waitFor('U1-trip', 'aborted')).text];
    };
    const { dir, result } = await recordScript([{ ...ANSWER, fault: { stall: 2 } }], hangUp);
    expect(exchangesIn(dir)).toMatchObject([{ end: 'abort', reply: [{ text: 'It is warm ' }] }]);
    expect(await hangUp(await serve({ cassettes: dir }))).toEqual(result);
  });

  test('a retry after a 503 happens again', async () => {
    const retry = async (server) =>
      [await client.attempt(server, PROMPT), await client.attempt(server, PROMPT)].map(seen);
    const { dir, result } = await recordScript([{ ...ANSWER, fault: { status: 503, times: 1 } }], retry);
    expect(result).toMatchObject([{ status: 503 }, { text: 'It is warm in Paris.' }]);
    const mock = await serve({ cassettes: dir });
    expect(await retry(mock)).toEqual(result);
    if (!client.has('retries') || !client.stream) return;
    expect((await client.ask(mock, PROMPT, { retries: 1 })).text).toBe('It is warm in Paris.');
    expect(mock.journal().map(({ status }) => status)).toEqual([503, 200, 503, 200]);
  });

  test('each edit to a recording comes out of the SDK', async () => {
    const { dir } = await copyOfTrip();
    const edited = async (edit) => {
      const mock = await serveEdited(dir, edit);
      const replies = await client.converse(mock, PROMPT, TOOLS);
      expect(mock.summary().drift).toEqual([]);
      return replies;
    };
    for (const text of ['A much longer answer, with "quotes",\na second line and a 🌍 at its end.', 'No', ''])
      expect((await edited((last) => (last.reply[0].text = text))).at(-1).text).toBe(text);

    const finish = client.api === 'openai-responses' ? 'incomplete' : client.finish.length;
    const fields = await edited((last) =>
      Object.assign(
        last,
        { finish, usage: { ...last.usage, input: 999, output: 88 } },
        client.has('id') && { id: 'mine' },
      ),
    );
    expect(fields.at(-1)).toMatchObject({
      finish,
      usage: { input: 999, output: 88 },
      ...(client.has('id') && { id: 'mine' }),
    });

    const added = await edited((last) => last.reply.push({ text: ' Enjoy!' }));
    expect(added.at(-1)).toMatchObject({
      text: 'It is warm in Paris. Enjoy!',
      usage: { input: 30 },
      finish: client.finish.stop,
    });
    if (!client.has('tools')) return;

    const call = (first) => first.reply.find((block) => block.tool);
    const [args] = await edited((_, first) =>
      Object.assign(call(first), { args: '{"city":"Rio de Janeiro","days":3}' }, call(first).id && { id: 'call_mine' }),
    );
    expect(args.calls[0]).toMatchObject({
      args: { city: 'Rio de Janeiro', days: 3 },
      ...(client.has('callIds') && { id: 'call_mine' }),
    });

    const removed = await edited((_, first) => (first.reply = first.reply.filter((block) => block.tool === 'weather')));
    expect(removed).toMatchObject([
      { text: '', reasoning: '', calls: [{ name: 'weather' }] },
      {},
      { text: 'It is warm in Paris.' },
    ]);

    const [reordered] = await edited((_, first) => first.reply.push(...first.reply.splice(-2, 1)));
    expect(reordered.calls).toMatchObject([{ name: 'clock' }, { name: 'weather' }]);

    if (!client.has('reasoning')) return;
    expect((await edited((_, first) => (first.reply[0].reasoning = 'Another thought.')))[0].reasoning).toBe(
      'Another thought.',
    );
  });

  test.runIf(client.has('plain'))('a recording serves the other stream flag, marked in the journal', async () => {
    const { dir, result } = await copyOfTrip();
    const mock = await serve({ cassettes: dir });
    const replies = await clientNamed(client.name, !client.stream).converse(mock, PROMPT, TOOLS);
    expect(replies.map(said)).toEqual(result.map(said));
    expect(mock.journal().map(({ converted }) => converted)).toEqual(
      result.map(() => (client.stream ? 'from a stream' : 'from a plain body')),
    );
  });

  test.runIf(client.has('tools'))('a recording serves other APIs through its marker', async () => {
    const { dir } = await copyOfTrip();
    const mock = await serve({ cassettes: dir });
    const others = CLIENTS.filter(
      (other) => other.api !== client.api && other.has('tools') && other.stream !== client.stream,
    );
    for (const other of others) {
      const reasoning = client.has('reasoning') && other.has('reasoning') ? 'Look it up.' : '';
      const calls = [{ name: 'weather', args: { city: 'Paris' } }, { name: 'clock' }];
      expect(await other.converse(mock, PROMPT, TOOLS), other.title).toMatchObject([
        { reasoning, text: 'Let me check.', calls, finish: other.finish.tool },
        { calls: [{ args: { zone: 'CET' } }] },
        { text: 'It is warm in Paris.', finish: other.finish.stop, usage: { input: 30, output: 3 } },
      ]);
    }
    expect([...new Set(mock.journal().map(({ converted }) => converted))]).toEqual([`from ${client.api}`]);
  });
});

describe('conversion', () => {
  const [chat, anthropic] = [clientNamed('OpenAI Chat'), clientNamed('Anthropic')];

  test('without a marker, another provider’s recording is a miss', async () => {
    const { dir } = await record((await serve({ fallback: 'Hello' })).url, (recorder) => chat.ask(recorder, 'Hi'));
    expect((await anthropic.attempt(await serve({ cassettes: dir }), 'Hi')).status).toBe(400);
  });

  test('another provider gets the first choice and a length limit in its own words', async () => {
    const step = { reply: [{ text: 'First' }, { text: 'Second', choice: 1 }], finish: 'length' };
    for (const client of [chat, clientNamed('Gemini', false)]) {
      const { dir, result } = await recordScript([step], (recorder) => client.ask(recorder, PROMPT));
      expect(result.body.choices ?? result.body.candidates).toHaveLength(2);
      expect(await anthropic.ask(await serve({ cassettes: dir }), PROMPT)).toMatchObject({
        text: 'First',
        finish: 'max_tokens',
      });
    }
  });

  test('Gemini’s two stream framings share recordings', async () => {
    const pair = [clientNamed('Gemini'), clientNamed('Gemini as a JSON array')];
    for (const [from, to] of [pair, pair.toReversed()]) {
      const { dir, result } = await recordTrip(from);
      expect((await to.converse(await serve({ cassettes: dir }), PROMPT, TOOLS)).map(seen)).toEqual(result.map(seen));
    }
  });

  test('an error in a 200 body is still an error as a stream', async () => {
    const gateway = await provider((_, response) =>
      response
        .writeHead(200, { 'content-type': 'application/json' })
        .end('{"error":{"message":"No capacity","code":502}}'),
    );
    const { dir } = await record(gateway.url, (recorder) =>
      clientNamed('OpenAI Chat', false).attempt(recorder, PROMPT),
    );
    expect((await chat.attempt(await serve({ cassettes: dir }), PROMPT)).error).toContain('No capacity');
  });
});
