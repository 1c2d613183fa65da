import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { answering, ask, chunk, frames, round, SSE, system, user } from '../support/chat.js';
import { cassettesIn, exchangesIn, folder, provider, record, send, serve, serveCli } from '../support/harness.js';

// Made up, and put together here so that no scanner takes this file for a leak.
const OPENAI_KEY = ['sk', 'proj', 'Ab1'.repeat(12)].join('-');
const OWN_KEY = 'corp0token0with0no0known0shape';
const stored = (dir) => JSON.stringify(cassettesIn(dir));

test("the request's own key is removed wherever it comes back, however it is cut", async () => {
  const text = `Your key is ${OWN_KEY}, and ${OPENAI_KEY} is another.`;
  const cuttings = fc.sample(fc.uniqueArray(fc.integer({ min: 1, max: text.length - 1 }), { maxLength: 30 }), {
    seed: 3,
    numRuns: 15,
  });
  const cut = (cuts) => [0, ...cuts.sort((a, b) => a - b)].map((at, index) => text.slice(at, cuts[index]));
  const headers = { authorization: `Bearer ${OWN_KEY}` };
  const { dir, result } = await record(
    answering((_, { index }) => cut(cuttings[index])),
    (recorder) => Promise.all(cuttings.map((_, index) => ask(recorder, `Key ${index}?`, { headers }))),
  );
  expect(result[0].said).toBe(text);
  const mock = await serve({ cassettes: dir });
  for (const index of cuttings.keys())
    expect((await ask(mock, `Key ${index}?`)).said).toBe('Your key is [REDACTED], and [REDACTED] is another.');
  expect(stored(dir)).not.toMatch(/corp0|Ab1Ab1/);
});

test('no key reaches a cassette, a file name, the log or the journal', async () => {
  const upstream = await provider((_, response) => {
    const headers = {
      'content-type': 'application/json',
      'set-cookie': 'session=cookie-value',
      'x-request-id': OWN_KEY,
      'openai-organization': 'org-private',
    };
    response.writeHead(401, headers).end(JSON.stringify({ error: { message: `Bad key ${OWN_KEY}` } }));
  });
  const dir = folder();
  const log = join(folder(), 'log.jsonl');
  const recorder = await serveCli(['record', '--upstream', upstream.url, '--log', log, '--redact', 'ACME-\\d+', dir]);
  const headers = { 'x-api-key': OWN_KEY };
  await ask(
    recorder,
    [system(`Use ${OPENAI_KEY}`), user(`${OPENAI_KEY} ACME-1234 ${OWN_KEY}`), ...round('env', OPENAI_KEY)],
    { headers },
  );
  await send(`${recorder.url}/v1/embeddings?key=${OWN_KEY}`, { body: { input: 'a', api_key: 'another0secret0value' } });
  const journal = await send(`${recorder.url}/__mockllm/journal`, { method: 'GET' });
  const { stderr } = await recorder.stop();
  for (const text of [stored(dir), readFileSync(log, 'utf8'), journal.text, stderr]) {
    expect(text).toContain('401');
    expect(text).not.toMatch(/corp0|Ab1Ab1|ACME-1|another0|cookie-value|org-private/i);
  }
});

test('requests match on their redacted form, so replay needs no real key', async () => {
  const embed = ({ url }, key) => send(`${url}/v1/embeddings?key=${key}`, { body: { api_key: key, input: 'a' } });
  const { dir } = await record(answering('Noted'), async (recorder) => [
    await ask(recorder, `Store ${OPENAI_KEY}`),
    await embed(recorder, OWN_KEY),
  ]);
  const mock = await serve({ cassettes: dir });
  expect((await ask(mock, `Store ${OPENAI_KEY.replaceAll('1', '2')}`)).said).toBe('Noted');
  expect((await embed(mock, 'test')).status).toBe(200);
});

test('a short dummy key is left in the prose', async () => {
  const { dir } = await record(answering('This is a test'), (recorder) =>
    ask(recorder, 'A test?', { headers: { authorization: 'Bearer test' } }),
  );
  expect(exchangesIn(dir)).toMatchObject([{ prompt: 'A test?', reply: [{ text: 'This is a test' }] }]);
});

test('logprobs do not spell a secret out', async () => {
  const withLogprobs = (token) =>
    chunk({ content: token }).replace(
      '"finish_reason"',
      `"logprobs":${JSON.stringify({ content: [{ token, bytes: [...Buffer.from(token)], top_logprobs: [{ token }] }] })},"finish_reason"`,
    );
  const { dir } = await record(
    (_, response) =>
      response.writeHead(200, SSE).end(
        `${OPENAI_KEY.match(/.{1,6}/g)
          .map(withLogprobs)
          .join('')}data: [DONE]\n\n`,
      ),
    (recorder) => ask(recorder, 'Key?'),
  );
  const { said, text } = await ask(await serve({ cassettes: dir }), 'Key?');
  expect(said).toBe('[REDACTED]');
  expect(text + stored(dir)).not.toMatch(/Ab1|"bytes"/);
});

test('a secret is found in tool arguments, across the frames of an unknown API, and in plain text', async () => {
  const bodies = {
    '/v1/chat/completions': [SSE, frames({ tool: 'deploy', args: { key: OPENAI_KEY } }).join('')],
    '/unknown': [
      SSE,
      OPENAI_KEY.match(/.{1,7}/g)
        .map((part) => `data: {"part":"${part}"}\n\n`)
        .join(''),
    ],
    '/text': [{ 'content-type': 'text/plain' }, `key=${OPENAI_KEY}`],
  };
  const use = async (server) => [
    (await ask(server, 'Deploy')).args,
    (await send(`${server.url}/unknown`)).text,
    (await send(`${server.url}/text`)).text,
  ];
  const { dir } = await record(({ url }, response) => response.writeHead(200, bodies[url][0]).end(bodies[url][1]), use);
  expect(stored(dir)).not.toMatch(/Ab1/);
  expect(await use(await serve({ cassettes: dir }))).toEqual([
    '{"key":"[REDACTED]"}',
    expect.stringContaining('[REDACTED]'),
    'key=[REDACTED]',
  ]);
});

test('a signature that looks like a key is left byte for byte, and the thinking it signs is redacted', async () => {
  const message = {
    id: 'msg_1',
    type: 'message',
    content: [{ type: 'thinking', thinking: `It is ${OWN_KEY}`, signature: OPENAI_KEY }],
  };
  const { dir } = await record(
    (_, response) => response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(message)),
    ({ url }) =>
      send(`${url}/v1/messages`, {
        body: { model: 'm', messages: [user('Think')] },
        headers: { 'x-api-key': OWN_KEY },
      }),
  );
  expect(exchangesIn(dir)[0].reply).toEqual([{ reasoning: 'It is [REDACTED]', signature: OPENAI_KEY }]);
});

test('a miss does not repeat a key', async () => {
  const mock = await serve();
  const { error } = await ask(mock, `Use ${OPENAI_KEY} and ${OWN_KEY}`, {
    headers: { authorization: `Bearer ${OWN_KEY}` },
  });
  expect(error).toContain('Use [REDACTED] and [REDACTED]');
  expect(JSON.stringify([error, mock.journal(), mock.summary(), mock.turns()])).not.toMatch(/corp0|Ab1/);
});

test('a secret is found under any key of an argument, and as a key', async () => {
  const input = { signature: OPENAI_KEY, data: OPENAI_KEY, [OPENAI_KEY]: 1 };
  const message = { type: 'message', content: [{ type: 'tool_use', id: 't', name: 'save', input }] };
  const { dir } = await record(
    (_, response) => response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(message)),
    ({ url }) => send(`${url}/v1/messages`, { body: { model: 'm', messages: [user('Save')] } }),
  );
  expect(exchangesIn(dir)[0].reply[0].args).toBe('{"signature":"[REDACTED]","data":"[REDACTED]","[REDACTED]":1}');
});

test('a broad --redact pattern does not find secrets in values that merely repeat', async () => {
  const reply = Array(30).fill('a ');
  const { dir, result } = await record(answering(reply), (recorder) => ask(recorder, 'Hi'), { redact: '[\\w.-]{32,}' });
  expect((await ask(await serve({ cassettes: dir }), 'Hi')).text).toBe(result.text);
});

test('a stream that is cut inside a secret leaves no start of it, in the cassette or the journal', async () => {
  const headers = { authorization: `Bearer ${OWN_KEY}` };
  const cutAfter = (text) => (_, response) => response.writeHead(200, SSE).end(frames(text).slice(0, -2).join(''));
  for (const secret of [OWN_KEY, OPENAI_KEY]) {
    const { dir } = await record(cutAfter(`It is ${secret.slice(0, 18)}`), (recorder) =>
      ask(recorder, 'Key?', { headers }),
    );
    expect(exchangesIn(dir)[0].reply).toEqual([{ text: 'It is [REDACTED]' }]);
  }
  const mock = await serve();
  mock.script('U1-key', [{ text: OWN_KEY.match(/.{1,7}/g), fault: { drop: 2 } }]);
  await ask(mock, 'U1-key', { headers });
  expect(mock.journal()[0].text).toBe('[REDACTED]');
});

const JSON_TYPE = { 'content-type': 'application/json' };
const events = (...data) => data.map((one) => `data: ${JSON.stringify(one)}\n\n`).join('');

/** Records one exchange. Gives all that was kept of it, and what replay sends. */
async function keptOf({ path = '/v1/other', body = {}, headers, reply = {}, redact }) {
  const use = ({ url }) => send(url + path, { body, headers });
  const streams = typeof reply === 'string';
  const { dir, result } = await record(
    (_, response) => response.writeHead(200, streams ? SSE : JSON_TYPE).end(streams ? reply : JSON.stringify(reply)),
    async (recorder) => [await use(recorder), recorder.journal()][1],
    { redact },
  );
  const replayed = await use(await serve({ cassettes: dir, redact }));
  expect(replayed.status).toBe(200);
  return { kept: stored(dir) + JSON.stringify(result) + replayed.text, replayed: replayed.text };
}

const chat = { path: '/v1/chat/completions', body: { model: 'm', stream: true, messages: [user('Go')] } };
const bearer = { authorization: `Bearer ${OWN_KEY}` };
const calling = (args) => chunk({ tool_calls: [{ index: 0, id: 'a', function: { name: 't', arguments: args } }] });
const pem = (body) => ['-----BEGIN RSA PRIVATE', `KEY-----\n${body}-----END RSA PRIVATE`, 'KEY-----'].join(' ');

test.each([
  ['in a URL in the body', { body: { servers: [{ url: `https://mcp.example/sse?api_key=${OWN_KEY}` }] } }],
  ['under authentication', { body: { authentication: { type: 'api_key', key: OWN_KEY } }, reply: { echo: OWN_KEY } }],
  ['under token', { body: { token: OWN_KEY }, reply: { echo: OWN_KEY } }],
  ['among headers in the body', { body: { tools: [{ headers: { 'X-Goog-Key': OWN_KEY } }] } }],
  ['in a session cookie', { headers: { cookie: `a=b; sid=${OWN_KEY}` }, reply: { echo: OWN_KEY } }],
  ['in an encrypted private key', { body: { input: pem('Proc-Type: 4,ENCRYPTED\n\nMIIknown0\n') } }],
  ['in a private key with numbered lines', { body: { input: pem('2: MIIknown0\n3: ') } }],
  ['behind escaped quotes', { body: { input: 'pin: "known0"' }, redact: 'pin: "[^"]+"' }],
  [
    'behind escaped quotes in arguments',
    { ...chat, reply: calling(JSON.stringify({ file: 'pin: "known0"' })), redact: 'pin: "[^"]+"' },
  ],
  [
    'spelled with escapes in arguments',
    { ...chat, headers: { 'api-key': 'abc1/known0shape=' }, reply: calling('{"k":"abc1\\/known0shape\\u003d"}') },
  ],
  [
    'that ends in a frame cut midway',
    {
      ...chat,
      headers: bearer,
      reply: chunk({ content: OWN_KEY.slice(0, 6) }) + chunk({ content: OWN_KEY.slice(6) }).slice(0, -20),
    },
  ],
  ...[
    ['across interleaved choices', [0, 1, 0, 1], [OWN_KEY.slice(0, 12), 'Hi', OWN_KEY.slice(12), ' you']],
    ['across numbered frames', [0, 1], [OWN_KEY.slice(0, 12), OWN_KEY.slice(12)]],
  ].map(([name, indexes, texts]) => [
    name,
    { headers: bearer, reply: events(...indexes.map((index, at) => ({ choices: [{ index, text: texts[at] }] }))) },
  ]),
])('a secret %s is not kept', async (_, exchange) => {
  const { kept } = await keptOf(exchange);
  expect(kept).toContain('[REDACTED]');
  expect(kept).not.toContain('known0');
});

test("--redact finds numbers and short keys in a tool's input, and leaves it JSON", async () => {
  const input = { card: 4111111111111111, 'bob@corp.com': 'admin', count: 2 };
  const content = [{ type: 'tool_use', id: 't', name: 'pay', input }];
  const { kept, replayed } = await keptOf({
    path: '/v1/messages',
    body: { model: 'm', messages: [user('Pay'), { role: 'assistant', content }, user('Again')] },
    reply: { type: 'message', content },
    redact: '4\\d{15}|\\w+@corp\\.com',
  });
  expect(kept).not.toMatch(/41111111|bob@/);
  expect(JSON.parse(replayed).content[0].input).toEqual({ card: '[REDACTED]', '[REDACTED]': 'admin', count: 2 });
});

test('requests that differ only in a token that is no credential each get their own answer', async () => {
  let pages = 0;
  const requests = ['1', '2'].flatMap((n) => [
    [`?continuation_token=p${n}`, {}],
    ['', { token: `word${n}` }],
    ['', { token: `Zq8vN3xL0pW7rT5yB2mK9cD${n}`, limit: 5 }],
    ['', { url: `https://files.example/get?key=reports/chapter-${n}.pdf` }],
  ]);
  const use = async ({ url }) => {
    const texts = [];
    for (const [query, body] of requests) texts.push((await send(`${url}/v1/list${query}`, { body })).text);
    return texts;
  };
  const { dir, result } = await record(
    (_, response) => response.writeHead(200, JSON_TYPE).end(`{"page":${pages++}}`),
    use,
  );
  requests.reverse();
  expect(await use(await serve({ cassettes: dir }))).toEqual(result.reverse());
});

test('an ordinary cookie or an author header makes no word a secret', async () => {
  const reply = { text: 'Use claude-sonnet-4-5 for shakespeare01' };
  const headers = { cookie: 'model=claude-sonnet-4-5', 'x-author': 'shakespeare01' };
  expect(JSON.parse((await keptOf({ headers, reply })).replayed)).toEqual(reply);
});
