import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { startMock } from '../../src/index.js';
import { answering, ask, round, tools, user } from '../support/chat.js';
import { folder, record, send, serve } from '../support/harness.js';

const control = async (mock, path, body, headers) => {
  const response = await send(`${mock.url}/__mockllm${path}`, {
    method: body === undefined ? 'GET' : 'POST',
    body,
    headers,
  });
  return {
    ...response,
    json: response.headers['content-type'].includes('json') ? JSON.parse(response.text) : undefined,
  };
};

describe('the API', () => {
  test('closes with `await using`, and gives the environment for clients', async () => {
    let url = '';
    {
      await using mock = await startMock({ fallback: 'Hello' });
      url = mock.url;
      expect(mock.env).toMatchObject({ ANTHROPIC_BASE_URL: url, OPENAI_API_KEY: 'mockllm' });
      expect((await ask(mock, 'Hi')).said).toBe('Hello');
    }
    expect((await ask({ url }, 'Hi')).ending).toBe('dropped');
  });

  test.each([
    [{ sped: 2 }, 'sped: unknown key (did you mean "speed"?)'],
    [{ speed: 0 }, 'speed: expected a number above 0, or max'],
    [{ mask: '(' }, /mask: not a regular expression/],
    [{ record: true, upstream: 'nowhere' }, 'neither an http(s) URL nor one of'],
    [{ cassettes: 'no/such/folder' }, 'no/such/folder does not exist'],
  ])('refuses the options %j', async (options, message) => {
    await expect(startMock(options)).rejects.toThrow(message);
  });

  test('names what is wrong with a script, rule or fault when it is given', async () => {
    const mock = await serve();
    expect(() => mock.script('weather', ['Hi'])).toThrow('does not match the marker pattern');
    expect(() => mock.script('U1-a', ['Hi', { txet: 'Hi' }])).toThrow(
      'script U1-a, step 1: txet: unknown key (did you mean "text"?)',
    );
    expect(() => mock.rule({ label: 'a', promt: 'x', reply: 'Hi' })).toThrow('promt');
    expect(() => mock.fault('U1-a', { drop: 1, end: 1 })).toThrow('only one of');
    expect(() => mock.gate('U1-a', { after: -1 })).toThrow('after');
  });

  test('reset forgets scripts and the journal, starts takes again, and keeps failures', async () => {
    const { dir } = await record(
      answering((_, { index }) => `${index}`),
      async (recorder) => [await ask(recorder, 'Next'), await ask(recorder, 'Next')],
    );
    const mock = await serve({ cassettes: dir });
    mock.script('U1-a', ['Scripted']);
    await ask(mock, 'Next');
    await ask(mock, 'Unknown');
    mock.reset();
    expect(mock.journal()).toEqual([]);
    expect(mock.failures()).toHaveLength(1);
    expect([(await ask(mock, 'Next')).said, (await ask(mock, 'U1-a')).status]).toEqual(['0', 400]);
  });

  test('a wait that times out says what did arrive', async () => {
    const mock = await serve();
    await expect(mock.waitFor('U1-a', 'started', { timeout: 5 })).rejects.toThrow('No request arrived.');
    await ask(mock, '@text Hello U1-b');
    await expect(mock.waitFor('U1-a', 'finished', { step: 1, timeout: 5 })).rejects.toThrow(
      /U1-a step 1 to have finished.*directive +U1-b turn 1 step 0 +200/s,
    );
  });

  test('a reply function that throws is a refusal that names it', async () => {
    const mock = await serve();
    mock.rule({ label: 'fragile', reply: () => Promise.reject(new Error('no idea')) });
    expect((await ask(mock, 'Hi')).error).toContain('the reply function of fragile failed: no idea');
  });

  test('a saved queue loads as a queue', async () => {
    const mock = await serve();
    mock.queue.push('One', 'Two', { tool: 'three' });
    await ask(mock, 'Any');
    const file = join(folder(), 'left.yaml');
    await mock.queue.save(file);
    const next = await serve({ cassettes: file });
    expect(next.queue.left()).toEqual(mock.queue.left());
    expect((await ask(next, 'Any')).said).toBe('Two');
  });
});

describe('the journal', () => {
  test('tells what the model was shown, and whether a key was sent', async () => {
    const log = join(folder(), 'deep/log.jsonl');
    const mock = await serve({ log });
    const picture = { type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } };
    await ask(mock, [user([{ type: 'text', text: '@usage 7 3 0.5 2' }, picture])], {
      tools: tools('look'),
      headers: { authorization: 'Bearer test' },
    });
    await ask(mock, 'Unknown');
    const [hit, miss] = mock.journal();
    expect(hit).toMatchObject({
      source: 'directive',
      model: 'gpt-test',
      tools: ['look'],
      images: 1,
      keySent: true,
      status: 200,
      state: 'finished',
    });
    expect(hit).toMatchObject({ usage: { input: 7, output: 3, cached: 2 }, cost: 0.5, request: { model: 'gpt-test' } });
    expect(miss).toMatchObject({ source: 'miss', status: 400, keySent: false, usage: null, cost: null });
    expect(
      readFileSync(log, 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    ).toEqual(JSON.parse(JSON.stringify([hit, miss])));
  });

  test('sums each turn, and keeps the sums once old bodies have made room', async () => {
    const mock = await serve();
    mock.script('U1-sum', [
      { tool: 'read', usage: { input: 5, output: 1, cost: 1 } },
      { text: 'Done', usage: { input: 9, output: 2 } },
    ]);
    mock.script('U1-none', [{ text: 'Free', usage: null }]);
    await ask(mock, 'U1-sum Go');
    for (let n = 0; n < 3; n++) await ask(mock, [user('U1-sum Go'), ...round('read', 'x'.repeat(25_000_000))]);
    await ask(mock, 'U1-none Go');
    expect(mock.turns()).toMatchObject([
      { marker: 'U1-sum', usage: { input: 32, output: 7 }, cost: 1 },
      { marker: 'U1-none', usage: null, cost: null },
    ]);
    expect(mock.journal({ step: 0 }).map(({ request }) => request === null)).toEqual([true, false]);
  });
});

describe('the control routes', () => {
  test('drive and observe a server from another process', async () => {
    const mock = await serve();
    await control(mock, '/scripts', { marker: 'U1-a', steps: ['One two three'] });
    await control(mock, '/rules', { label: 'titles', prompt: 'title', reply: 'A title' });
    await control(mock, '/queue', ['Queued', 'Left']);
    await control(mock, '/faults', { marker: 'titles', fault: { status: 429, times: 1 } });
    const { id } = (await control(mock, '/gates', { marker: 'U1-a', after: 2 })).json;
    const held = ask(mock, 'U1-a Hi');
    await control(mock, `/gates/${id}/reached`);
    expect((await control(mock, '/journal?marker=U1-a')).json).toMatchObject([{ state: 'started', text: 'One two' }]);
    await control(mock, `/gates/${id}/open`, {});
    expect((await control(mock, '/wait?marker=U1-a&state=finished')).json.text).toBe((await held).said);
    expect([
      (await ask(mock, 'A title?')).status,
      (await ask(mock, 'A title?')).said,
      (await ask(mock, 'Other')).said,
    ]).toEqual([429, 'A title', 'Queued']);
    expect((await control(mock, '/queue')).json).toEqual([{ reply: 'Left' }]);
    expect(await control(mock, '/wait?marker=U1-b&state=started&timeout=1')).toMatchObject({ status: 408 });
    await control(mock, '/reset', {});
    expect((await control(mock, '/journal')).json).toEqual([]);
  });

  test('info tells a stale server from a fresh one', async () => {
    const info = async (reply) =>
      (await control(await serve({ cassettes: folder({ 'a.yaml': `prompt: Hi\nreply: ${reply}\n` }) }), '/info')).json;
    const [first, same, other] = [await info('A'), await info('A'), await info('B')];
    expect(first).toMatchObject({
      pid: process.pid,
      log: null,
      version: expect.any(String),
      directives: expect.arrayContaining(['@look path']),
    });
    expect([
      same.cassettes.digest === first.cassettes.digest,
      other.cassettes.digest === first.cassettes.digest,
    ]).toEqual([true, false]);
  });

  test('name the fault in a bad request, and read no file for another process', async () => {
    const mock = await serve();
    expect((await control(mock, '/scripts', '{')).text).toContain('not JSON');
    expect((await control(mock, '/scripts', { marker: 'U1-a', steps: [{ file: 'package.json' }] })).text).toContain(
      'not accepted over HTTP',
    );
    expect(await control(mock, '/nothing')).toMatchObject({
      status: 404,
      text: expect.stringContaining('GET /journal'),
    });
  });

  test('answer only a loopback Host and Origin, or else the token', async () => {
    const mock = await serve();
    const status = async (server, headers, path = '/journal') =>
      (await control(server, path, undefined, headers)).status;
    expect(await status(mock, { origin: 'http://localhost:3000' })).toBe(200);
    expect(await status(mock, { host: 'rebound.example' })).toBe(403);
    expect(await status(mock, { origin: 'https://other.example' })).toBe(403);
    const open = await serve({ host: '0.0.0.0' });
    expect(await status(open, {})).toBe(401);
    expect(await status(open, { host: 'mock.example', authorization: `Bearer ${open.token}` })).toBe(200);
    expect(await status(open, {}, `/journal?token=${open.token}`)).toBe(200);
  });
});

test('provider routes answer CORS for loopback pages and named origins only', async () => {
  const mock = await serve({ fallback: 'Hello', cors: 'https://app.example' });
  const headers = {
    origin: 'http://localhost:5173',
    'access-control-request-method': 'POST',
    'access-control-request-headers': 'x-api-key',
  };
  expect(await send(`${mock.url}/v1/messages`, { method: 'OPTIONS', headers })).toMatchObject({
    status: 204,
    headers: { 'access-control-allow-origin': headers.origin, 'access-control-allow-headers': 'x-api-key' },
  });
  expect(
    (await ask(mock, 'Hi', { headers: { origin: 'https://app.example' } })).headers['access-control-allow-origin'],
  ).toBe('https://app.example');
  expect(await ask(mock, 'Hi', { headers: { origin: 'https://other.example' } })).toMatchObject({
    status: 403,
    error: expect.stringContaining('--cors'),
  });
});
