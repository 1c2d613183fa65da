import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Anthropic from '@anthropic-ai/sdk';
import { EventStreamCodec } from '@smithy/eventstream-codec';
import fc from 'fast-check';
import OpenAI from 'openai';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { startSession } from '../../src/server/start.js';
import { reportOf } from '../../src/upkeep/report.js';
import { renderReport } from '../../src/views/inspector/report.js';
import { answering, ask, frames, round, SSE, system, tools, user } from '../support/chat.js';
import {
  cassettesIn,
  cli,
  editCassettes,
  exchangesIn,
  folder,
  provider,
  record,
  send,
  serve,
  serveCli,
} from '../support/harness.js';

// Made up, and put together here so that no scanner takes this file for a leak.
const KEY = ['sk', 'proj', 'Qz7x'.repeat(9)].join('-');
const OWN = 'Qz7xK2mQz7xV9pQz7xL4wQz7x';
const REALTIME = `ek_${'68af'.repeat(8)}`;
const LEAK = /(qz7x|68af68af).{0,60}/i;
const bearer = (key) => ({ authorization: `Bearer ${key}` });
const json = (body) => (request, response) =>
  response
    .writeHead(200, { 'content-type': 'application/json' })
    .end(JSON.stringify(typeof body === 'function' ? body(request) : body));

/** Runs a server to its close. `left` is all that it leaves: files and their names, log, journal, summary and reports. */
async function run(options, use) {
  const [dir, log] = [options.cassettes ?? folder(), join(folder(), 'log.jsonl')];
  const { mock, session } = await startSession({ speed: 'max', dropDelay: 1, ...options, cassettes: dir, log });
  onTestFinished(() => mock.close());
  const result = await use(mock);
  const summary = await mock.close({ passed: true });
  const left = JSON.stringify([
    readdirSync(dir, { recursive: true }),
    options.record && cassettesIn(dir),
    readFileSync(log, 'utf8'),
    mock.journal(),
    mock.turns(),
    reportOf(session, { passed: true, summary }),
    /id="report">(.*)/.exec(renderReport(session))[1],
  ]);
  return { dir, result, summary, left };
}

/** Records and then replays, and expects no secret to be left by either. Gives what the replay got. */
async function recordAndReplay(handler, use, options = {}, leak = LEAK) {
  const recorded = await run({ record: true, upstream: (await provider(handler)).url, ...options }, use);
  expect(leak.exec(recorded.left)?.[0]).toBeUndefined();
  const replayed = await run({ cassettes: recorded.dir, ...options }, use);
  expect(leak.exec(replayed.left)?.[0]).toBeUndefined();
  expect(replayed.summary).toMatchObject({ misses: [], refusals: [], drift: [], problems: [] });
  return replayed;
}

test.each(['\x1b[31m', '\x1b[1;32m', '\\u001b[0m', '%22', '%2F', '%253D', '\\u0022', '鍵'])(
  'a key right after %j is redacted',
  async (before) => {
    const text = `See ${before}${KEY} there`;
    const { result } = await recordAndReplay(answering(text), (mock) => ask(mock, text));
    expect(result.said).toBe(`See ${before}[REDACTED] there`);
  },
);

describe('a credential that a reply issues', () => {
  test('is redacted, and the client that sends the mark on is served', async () => {
    const issued = { access_token: OWN, refresh_token: `1//${OWN}r`, expires_in: 60 };
    const { result } = await recordAndReplay(
      json(({ url }) => (url === '/oauth/token' ? issued : { asked: url })),
      async ({ url }) => {
        const tokens = JSON.parse((await send(`${url}/oauth/token`, { body: { scope: 'all' } })).text);
        const { access_token: token, refresh_token } = tokens;
        const form = { 'content-type': 'application/x-www-form-urlencoded' };
        await send(`${url}/header`, { headers: bearer(token) });
        await send(`${url}/query?${new URLSearchParams({ access_token: token, token, ticket: token })}`);
        await send(`${url}/path/${encodeURIComponent(token)}`);
        await send(`${url}/body`, { body: { token, note: `with ${token}`, refresh_token } });
        await send(`${url}/form`, { headers: form, body: `${new URLSearchParams({ refresh_token, code: token })}` });
        return tokens;
      },
    );
    expect(result).toEqual({ access_token: '[REDACTED]', refresh_token: '[REDACTED]', expires_in: 60 });
  });

  test('for Realtime keeps its prefix, and is fit for a subprotocol', async () => {
    const { result } = await recordAndReplay(
      json({ value: REALTIME, session: { client_secret: { value: OWN, expires_at: 1 } } }),
      async ({ url }) => {
        const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: 'test' });
        const { value } = await openai.realtime.clientSecrets.create({});
        const headers = { 'sec-websocket-protocol': `realtime, openai-insecure-api-key.${value}` };
        await send(`${url}/v1/realtime/calls`, { headers, body: { token: value } });
        return value;
      },
    );
    expect(result).toBe('ek_REDACTED');
  });

  test('is found by check, as is a password in a URL', async () => {
    const dir = folder({
      'token.yaml': `http: POST /token\nraw: { access_token: ${OWN} }\n`,
      'url.yaml': 'prompt: Open postgres://ann:hunter2@db/shop\nreply: Done\n',
    });
    const { code, stdout } = await cli(['check', dir]);
    expect([code, stdout.match(/: secret:/g)?.length]).toEqual([1, 2]);
  });
});

test.each(['postgres://ann:Qz7x@db:5432/shop', 'redis://:Qz7x@cache', 'mongodb+srv://a%40b:p@Qz7x@h.example/x'])(
  'the password in %s is redacted',
  async (url) => {
    const { result } = await recordAndReplay(answering(`Use "${url}".`), (mock) => ask(mock, `Open ${url} now`));
    expect(result.said).toBe(`Use "${url.replace(/(p@)?Qz7x/, '[REDACTED]')}".`);
  },
);

describe("a tool call's secret argument", () => {
  const args = { api_key: OWN, password: 'Qz7x', city: 'Oslo' };
  const redacted = { api_key: '[REDACTED]', password: '[REDACTED]', city: 'Oslo' };

  test('is redacted in a stream, and matches when it is sent back', async () => {
    const { result } = await recordAndReplay(
      answering(({ messages }) => (messages.length === 1 ? { tool: 'get', args } : `I used ${OWN}`)),
      async (mock) => {
        const sent = JSON.parse((await ask(mock, 'Go')).args);
        return [sent, (await ask(mock, [user('Go'), ...round('get', 'ok', 'call_1', sent)])).said];
      },
    );
    expect(result).toEqual([redacted, 'I used [REDACTED]']);
  });

  test('is redacted where the arguments are an object', async () => {
    const content = [{ type: 'tool_use', id: 't', name: 'get', input: args }];
    const { result } = await recordAndReplay(json({ type: 'message', content }), ({ url }) =>
      new Anthropic({ baseURL: url, apiKey: 'test' }).messages.create({
        model: 'm',
        max_tokens: 9,
        messages: [user('Go')],
      }),
    );
    expect(result.content[0].input).toEqual(redacted);
  });

  test('leaves JSON that parses, if it is a number', async () => {
    const numbers = { card: 4111111111111111, password: 246813, inner: '{"card":4111111111111111}', count: 2 };
    const { result } = await recordAndReplay(
      answering({ tool: 'pay', args: numbers }),
      (mock) => ask(mock, 'Pay'),
      { redact: '4111\\d{4}' },
      /41111111|246813/,
    );
    expect(JSON.parse(result.args)).toEqual({
      card: '[REDACTED]',
      password: '[REDACTED]',
      inner: '{"card":"[REDACTED]"}',
      count: 2,
    });
  });
});

describe("one client's key in another's prompt", () => {
  const holder = (mock) => ask(mock, 'Hello', { headers: bearer(OWN) });
  const quoter = (mock) => ask(mock, [system(`Guard ${OWN} well`), user(`Is ${OWN} valid?`)]);
  const echo = answering(({ messages }) => `You said: ${messages.at(-1).content}`);

  test.each([
    ['after', [holder, quoter]],
    ['before', [quoter, holder]],
  ])('is redacted, and replays, %s the key is first sent', async (_, clients) => {
    const { dir } = await recordAndReplay(echo, async (mock) => {
      for (const client of clients) await client(mock);
    });
    expect(Object.keys(cassettesIn(dir))).toEqual(['hello.yaml', 'is-valid.yaml']);
    const alone = await serve({ cassettes: dir });
    expect((await quoter(alone)).said).toBe('You said: Is [REDACTED] valid?');
    expect((await ask(alone, [system(`Guard ${OWN} well`), user('Is order-2024-000123 valid?')])).status).toBe(400);
  });

  test('is gone from the cassettes of a run that holds its recordings back', async () => {
    const dir = folder();
    const upstream = (await provider(echo)).url;
    const { mock } = await startSession({ record: true, upstream, cassettes: dir }, { staged: true });
    await quoter(mock);
    await holder(mock);
    await mock.close({ passed: true });
    expect(readdirSync(dir)).toEqual(['hello.yaml', 'is-valid.yaml']);
    expect(JSON.stringify(cassettesIn(dir))).not.toMatch(LEAK);
  });

  test("is redacted before a miss's excerpt is cut", async () => {
    const { dir } = await record(echo, (mock) => ask(mock, 'Is this one thing valid?'));
    const { result, left } = await run({ cassettes: dir }, async (mock) => {
      await holder(mock);
      return ask(mock, `Is this ${'other '.repeat(5)}${OWN} valid?`);
    });
    expect(result.error).toContain('First difference');
    expect(LEAK.exec(result.error + left)?.[0]).toBeUndefined();
  });

  test("is known from the server's environment, or from an upstream's URL", async () => {
    vi.stubEnv('MISTRAL_API_KEY', OWN);
    onTestFinished(() => vi.unstubAllEnvs());
    const unused = 'anthropic=http://ann:Qz7xPass99@127.0.0.1:1';
    const { left } = await run({ record: true, upstream: [(await provider(echo)).url, unused] }, (mock) =>
      ask(mock, `Try ${OWN} or Qz7xPass99`),
    );
    expect(left).toContain('Try [REDACTED] or [REDACTED]');
    expect(LEAK.exec(left)?.[0]).toBeUndefined();
  });
});

test("--redact covers a tool's name and a cassette's, and the request still replays", async () => {
  const { dir } = await record(answering('Fine'), (mock) => ask(mock, 'Hi', { tools: tools('acme_lookup') }), {
    redact: 'acme',
  });
  const log = join(folder(), 'log.jsonl');
  const server = await serveCli(['replay', '--redact', 'acme', '--log', log, dir]);
  expect((await ask(server, 'Hi', { tools: tools('acme_lookup') })).said).toBe('Fine');
  await ask(server, 'Hi', { cassette: 'acme-suite' });
  const turns = await send(`${server.url}/__mockllm/turns`, { method: 'GET' });
  const { stderr } = await server.stop();
  expect(stderr).toContain('[REDACTED]-suite');
  expect(stderr + turns.text + readFileSync(log, 'utf8')).not.toContain('acme');
});

test("a broken cassette's message does not quote a key", async () => {
  const dir = folder({
    'key.yaml': `prompt: Hi\nreply: Ho\n${'x'.repeat(62)} ${KEY}: 1\n`,
    'alias.yaml': `prompt: *${KEY}\nreply: Ho\n`,
  });
  const { stderr } = await (await serveCli(['replay', dir])).stop();
  expect(stderr).toMatch(/alias\.yaml:1.*\[REDACTED\].*key\.yaml:3.*\[REDACTED\]/s);
  expect(stderr).not.toMatch(LEAK);
});

test('a Bedrock payload that is cut inside a key keeps no part of it', async () => {
  const codec = new EventStreamCodec(
    (bytes) => Buffer.from(bytes).toString(),
    (text) => Buffer.from(text),
  );
  const frame = (text) => {
    const event = { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text } };
    const body = Buffer.from(JSON.stringify({ bytes: btoa(JSON.stringify(event)) }));
    return Buffer.from(codec.encode({ headers: { ':event-type': { type: 'string', value: 'chunk' } }, body }));
  };
  const body = Buffer.concat([frame('It is '), frame(KEY).subarray(0, -22)]);
  const { result } = await recordAndReplay(
    (_, response) => response.writeHead(200, { 'content-type': 'application/vnd.amazon.eventstream' }).end(body),
    ({ url }) =>
      send(`${url}/model/anthropic.claude/invoke-with-response-stream`, {
        body: { anthropic_version: 'v', messages: [user('Key?')] },
      }),
  );
  const payloads = result.bytes.toString('latin1').match(/(?<="bytes":")[\w+/]+/g);
  expect(Buffer.from(payloads.at(-1), 'base64').toString()).toMatch(/"text":"\[REDACTED\]$/);
});

test("prose that names a private key's first line is left alone", async () => {
  const [begin, end] = ['BEGIN', 'END'].map((word) => `-----${word} PRIVATE KEY-----`);
  const text = `A file starts with ${begin} and then has base64 until ${end} closes it. So ${begin}\nis no secret`;
  const { dir } = await record(answering(text), (mock) => ask(mock, `Why does ${begin} come first`));
  const mock = await serve({ cassettes: dir });
  expect((await ask(mock, `Why does ${begin} come first`)).said).toBe(text);
  expect((await ask(mock, `Why does ${begin} have dashes`)).status).toBe(400);
});

test('a recording whose stored words hold what is now redacted still matches', async () => {
  const prompt = (id, secret) => `Job ${id}: open postgres://ann:${secret}@db with API_KEY=${secret}`;
  const { dir } = await record(answering('Done'), (mock) => ask(mock, prompt(crypto.randomUUID(), 'PLACE')));
  editCassettes(dir, (text) => text.replaceAll('[REDACTED]', 'hunter2'));
  expect(exchangesIn(dir)[0].prompt).toContain('ann:hunter2@');
  expect((await ask(await serve({ cassettes: dir }), prompt(crypto.randomUUID(), 'hunter2'))).said).toBe('Done');
});

test('a credential is in nothing that a run leaves, wherever it came from, is quoted, and is cut', async () => {
  const chat = (mock, options) => ask(mock, 'Hello', options);
  const sources = [
    (mock, secret) => chat(mock, { headers: bearer(secret) }),
    (mock, secret) => chat(mock, { headers: { 'x-api-key': secret } }),
    (mock, secret) => chat(mock, { headers: { authorization: `Basic ${btoa(`ann:${secret}`)}` } }),
    (mock, secret) => chat(mock, { headers: { cookie: `a=b; session=${secret}` } }),
    (mock, secret) =>
      chat(mock, { headers: { 'sec-websocket-protocol': `realtime, openai-insecure-api-key.${secret}` } }),
    (mock, secret) => chat(mock, { metadata: { api_key: secret } }),
    (mock, secret) => chat(mock, { tools: [{ type: 'mcp', headers: bearer(secret) }] }),
    (mock, secret) => ask(mock, [user('Env'), ...round('env', `HOME=/root\nSTRIPE_API_KEY=${secret}\n`)]),
    (mock, secret) => ask(mock, [user('Get'), ...round('get', 'ok', 'call_1', { access_token: secret })]),
    ({ url }, secret) => send(`${url}/query?key=${secret}`),
    ({ url }, secret) =>
      send(`${url}/form`, {
        headers: { 'content-type': 'application/x-www-form-urlencoded' },
        body: `client_secret=${secret}`,
      }),
    ({ url }, secret) =>
      send(`${url}/issue`, { headers: { 'x-reply': btoa(JSON.stringify({ refresh_token: secret })) } }),
  ];
  const streams = [];
  const stream = (body) => ({ 'x-stream': streams.push(body) - 1 });
  const quotes = [
    (mock, text) => ask(mock, text),
    (mock, text) => ask(mock, [system(text), user('System')]),
    (mock, text) => ask(mock, [user('Result'), ...round('read', text, 'call_1', { text })]),
    (mock, text) => ask(mock, 'Params', { stop: [text], model: text.slice(-60) }),
    (mock, text) => ask(mock, `${text} ${UUID}`, { headers: stream(frames(UUID).join('')) }),
    (mock, text, size) =>
      ask(mock, 'Deltas', { headers: stream(frames(text.match(new RegExp(`.{1,${size}}`, 'gsu'))).join('')) }),
    (mock, text) => ask(mock, 'Arguments', { headers: stream(frames({ tool: 'say', args: { text } }).join('')) }),
    ({ url }, text) => send(`${url}/v1/embeddings`, { body: { input: [text] } }),
    ({ url }, text) => send(`${url}/search?q=${encodeURIComponent(text)}`),
    ({ url }, text) =>
      send(`${url}/echo`, { headers: { 'x-reply': Buffer.from(JSON.stringify({ error: text })).toString('base64') } }),
  ];
  const UUID = '0b9e7a52-3c1d-4f6a-8b2e-5d4c3b2a1f09';
  const upstream = await provider(({ headers }, response) => {
    const body = streams[headers['x-stream']] ?? Buffer.from(headers['x-reply'] ?? btoa('{}'), 'base64');
    response.writeHead(200, headers['x-stream'] ? SSE : { 'content-type': 'application/json' }).end(body);
  });
  const neighbour = fc.constantFrom(
    '',
    ' ',
    '\x1b[31m',
    '\x1b[0m',
    '%22',
    '%3A',
    '\\n',
    '\\u003d',
    '"',
    '\n',
    '鍵',
    '。',
    '(',
    '/',
    '=',
    ',',
  );
  const cases = fc.sample(
    fc.record({
      source: fc.nat(sources.length),
      quote: fc.nat(quotes.length - 1),
      // These lengths put the credential across the cut of a file name, a title, an excerpt and a stored prompt.
      padding: fc.oneof(fc.nat(130), fc.integer({ min: 270, max: 300 })),
      filler: fc.constantFrom('word ', '語'),
      before: neighbour,
      after: neighbour,
      size: fc.integer({ min: 1, max: 30 }),
      late: fc.boolean(),
    }),
    { seed: 11, numRuns: 120 },
  );
  const using = (some) => async (mock) => {
    for (const [index, { source, quote, padding, filler, before, after, size, late }] of some) {
      // With no source, it is known by its shape alone.
      const secret = sources[source] ? `Qz7x${index}${OWN}` : `${KEY}${index}`;
      const text = `${index} ${filler.repeat(300).slice(0, padding)} ${before}${secret}${after} end`;
      const steps = [() => sources[source]?.(mock, secret), () => quotes[quote](mock, text, size)];
      for (const step of late ? steps.reverse() : steps) await step();
    }
  };
  const { dir, left, summary } = await run({ record: true, upstream: upstream.url }, using([...cases.entries()]));
  expect(summary.problems).toEqual([]);
  expect(summary.counts.recorded).toBeGreaterThanOrEqual(cases.length);
  // A few characters at either end of a credential may outlast a cut that was made before it was known.
  const pieces = new RegExp(`(${[OWN, KEY.slice(8)].flatMap((one) => one.match(/.{8}/g)).join('|')}).{0,90}`, 'i');
  const leakIn = (text) => pieces.exec(text)?.[0];
  expect(leakIn(left)).toBeFalsy();
  // A replayed reply issues only the mark, so in replay no client holds that credential.
  const held = [...cases.entries()].filter(([, { source }]) => source !== sources.length - 1);
  expect(leakIn((await run({ cassettes: dir }, using(held))).left)).toBeFalsy();
}, 60_000);

test('a call to a tool whose name is redacted reaches the client under its real name', async () => {
  const use = (mock) => ask(mock, 'Hi', { tools: tools('acme_lookup') });
  const { result } = await recordAndReplay(answering({ tool: 'acme_lookup' }), use, { redact: 'acme' }, /acme/);
  expect(result.text).toContain('"name":"acme_lookup"');
});
