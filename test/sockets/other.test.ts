import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { frameOfMessage, messageOfFrame, messages } from '../../src/wire/messages.js';
import { cassettesIn, exchangesIn, folder, record, send, serve } from '../support/harness.js';
import { connect, recordSockets, socketProvider } from '../support/sockets.js';

const KEY = 'zq8Fh2Lk9Xv4Tb7Nw1Rc5Yd3';
const BYTES = Buffer.from([0, 255, 254, 1]);

/** Greets, and answers each message with itself and then with its number. `bye` and `crash` end the socket. */
async function echo(peer) {
  peer.send('Welcome');
  for (let message = await peer.next(); message; message = await peer.next()) {
    const { data, binary } = message;
    if (`${data}` === 'bye') peer.socket.close(4001, 'So long');
    else if (`${data}` === 'crash') peer.socket.terminate();
    else if (`${data}` !== 'note') peer.send(binary ? data : `${data}`, `number ${peer.messages.length}`);
  }
}

/** Sends each message once the one before has been answered, and gives all that came back and how it ended. */
async function chat({ url }, sent, options) {
  const peer = await connect(`${url}/chat?room=7`, options);
  await peer.next();
  for (const message of sent) {
    peer.send(message);
    if (message !== 'note') await peer.next().then(() => peer.next());
  }
  const closing = await peer.close();
  return {
    messages: peer.messages.map(({ data, binary }) => ({ data, binary })),
    closing,
    protocol: peer.socket.protocol,
  };
}

test('a message keeps its bytes and its type as a frame', () => {
  const text = fc
    .oneof(fc.string(), fc.constantFrom('binary:', 'text:', 'text:binary:x'))
    .map((one) => Buffer.from(one));
  const data = fc.oneof(text, fc.uint8Array().map(Buffer.from));
  fc.assert(
    fc.property(data, fc.boolean(), (data, binary) => {
      expect(messageOfFrame(messages, frameOfMessage({ data, binary }))).toEqual({ data, binary });
    }),
    { seed: 1 },
  );
});

describe('a socket of an unknown API', () => {
  test.each([
    [
      'text, empty and binary messages',
      ['Hi\nthere', '', 'binary:no', BYTES, Buffer.from('{"a":1}'), '{"b": 2}'],
      1000,
    ],
    ['the same message twice', ['ping', 'ping'], 1000],
    ['messages that get no answer', ['note', 'Hi', 'note'], 1000],
    ["the server's close", ['Hi', 'bye'], 4001],
    ['a drop', ['Hi', 'crash'], 1006],
  ])('replays %s', async (_, sent, code) => {
    const use = (mock) => chat(mock, sent, { protocols: ['chat.v2', 'chat.v1'] });
    const { mock, result } = await recordSockets(echo, use);
    expect(result).toMatchObject({ protocol: 'chat.v2', closing: { code } });
    expect(await use(mock)).toEqual(result);
    expect(await mock.close()).toMatchObject({ misses: [], drift: [], problems: [], unused: [] });
  });

  test('answers a message by all that came before it', async () => {
    const sessions = [
      ['a', 'last'],
      ['a', 'b', 'last'],
      ['b', 'last'],
    ];
    const recorded = [];
    const { mock } = await recordSockets(echo, async (recorder) => {
      for (const sent of sessions) recorded.push(await chat(recorder, sent));
    });
    for (const at of [2, 1, 0]) expect(await chat(mock, sessions[at])).toEqual(recorded[at]);
    const { messages, closing } = await chat(mock, ['b', 'a']);
    expect(JSON.parse(messages.at(-1).data)).toMatchObject({
      type: 'error',
      error: { message: expect.stringMatching(/no recording answers WS \/chat after/) },
    });
    expect(closing).toMatchObject({ code: 1008, reason: expect.stringContaining('no recording') });
    expect(mock.failures()).toHaveLength(1);
  });

  test('misses a last message that has changed, though nothing answered it', async () => {
    const { mock } = await recordSockets(echo, (recorder) => chat(recorder, ['note']));
    const peer = await connect(`${mock.url}/chat?room=7`);
    await peer.send('another note').close();
    expect((await mock.close()).misses).toHaveLength(1);
  });

  test('rebinds the ids in its messages', async () => {
    const call = (id) => [JSON.stringify({ id, method: 'look' })];
    const { mock } = await recordSockets(echo, (recorder) => chat(recorder, call(crypto.randomUUID())));
    const id = crypto.randomUUID();
    expect(JSON.parse((await chat(mock, call(id))).messages[1].data)).toEqual({ id, method: 'look' });
  });

  test('is a miss where nothing is recorded, and is never sent on in replay', async () => {
    const mock = await serve();
    const peer = await connect(`${mock.url}/chat`);
    expect((await peer.until('error')).error.message).toContain('no recording answers WS /chat');
    expect((await peer.closed).code).toBe(1008);
    expect(mock.failures()).toHaveLength(1);
  });

  test('counts the time of a message from its cause', async () => {
    const slow = async (peer) => {
      await peer.next();
      await sleep(60);
      peer.send('done');
    };
    const use = async ({ url }) => {
      const peer = await connect(`${url}/job`);
      await sleep(300);
      const start = performance.now();
      await peer.send('go').next();
      return performance.now() - start;
    };
    const { mock, dir } = await recordSockets(slow, use, { replay: { speed: 1 } });
    const gap = Number(exchangesIn(dir).at(-1).wire.ms);
    expect(gap).toBeGreaterThanOrEqual(55);
    expect(await use(mock)).toBeGreaterThan(gap - 5);
  });
});

describe('a handshake', () => {
  test('that was refused replays its response, and does not replace a session that worked', async () => {
    let isRefused = true;
    const upstream = await socketProvider(echo, { verifyClient: (_, done) => done(!isRefused, 401, 'No key') });
    const refusal = (mock) => expect(connect(`${mock.url}/chat?room=7`)).rejects.toThrow('401');
    const { dir: cassettes } = await record(upstream.url, refusal);
    await refusal(await serve({ cassettes }));
    isRefused = false;
    const { result } = await record(upstream.url, (mock) => chat(mock, ['Hi']), { cassettes });
    isRefused = true;
    await record(upstream.url, refusal, { cassettes });
    expect(await chat(await serve({ cassettes }), ['Hi'])).toEqual(result);
  });

  test('to an upstream that cannot be reached says so, and saves nothing', async () => {
    const upstream = await socketProvider(echo);
    await new Promise((resolve) => upstream.server.close(resolve));
    const { result, dir } = await record(upstream.url, async ({ url }) =>
      (await connect(`${url}/chat`)).until('error'),
    );
    expect(result.error.message).toContain('cannot reach the upstream');
    expect(cassettesIn(dir)).toEqual({});
  });

  test('can be refused by hand, which makes a client fall back to HTTP', async () => {
    const mock = await serve({ cassettes: folder({ 'a.yaml': 'http: WS /v1/responses\nerror: { status: 426 }\n' }) });
    await expect(connect(`${mock.url}/v1/responses`)).rejects.toThrow('426');
    expect(mock.failures()).toEqual([]);
  });

  test('with a key that the options reject gets a 401', async () => {
    const mock = await serve({ rejectKey: ['revoked'] });
    await expect(connect(`${mock.url}/v1/realtime`, { headers: { authorization: 'Bearer revoked' } })).rejects.toThrow(
      '401',
    );
  });

  test('from a page of another origin is refused', async () => {
    const mock = await serve();
    await expect(connect(`${mock.url}/v1/realtime`, { origin: 'https://page.test' })).rejects.toThrow('403');
  });
});

describe('a key', () => {
  const quoting = (peer) => {
    peer.send(`Your key is ${KEY}`, Buffer.from(`{"key":"${KEY}"}`));
    peer.socket.close(1000, `Bye, ${KEY}`);
  };

  test.each([
    ['a query', (key) => [`/live?key=${key}`]],
    [
      "Gemini's query",
      (key) => [`//ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent?key=${key}`],
    ],
    ['an ephemeral query', (key) => [`/live?access_token=${key}`]],
    ['a subprotocol', (key) => ['/v1/realtime', { protocols: [`openai-insecure-api-key.${key}`, 'realtime'] }]],
    ['a header', (key) => ['/live', { headers: { 'x-api-key': key } }]],
  ])('in %s reaches the provider, is stored nowhere, and may be a dummy on replay', async (_, address) => {
    const use = async ({ url }, key) => {
      const [path, options] = address(key);
      const peer = await connect(url + path, options);
      await peer.closed;
      return peer.texts;
    };
    const { mock, dir, upstream, result } = await recordSockets(quoting, (recorder) => use(recorder, KEY));
    const { url, headers } = upstream.peers[0].request;
    expect(JSON.stringify([url, headers])).toContain(KEY);
    expect(result[0]).toContain(KEY);
    expect(JSON.stringify(cassettesIn(dir))).not.toContain(KEY.slice(0, 10));
    expect(await use(mock, 'dummy')).toEqual(['Your key is [REDACTED]', '{"key":"[REDACTED]"}']);
  });

  test('that is learned only later is removed from a session, which still replays', async () => {
    const use = (mock) => chat(mock, ['Hi', 'bye']);
    const telling = async (peer) => {
      await peer.send('Welcome').next();
      await peer.send(`Take ${KEY}`, BYTES).next();
      peer.socket.close(1000, `Keep ${KEY}`);
    };
    const { mock, dir } = await recordSockets(telling, async (recorder) => {
      await use(recorder);
      await send(`${recorder.url}/later`, { headers: { 'x-api-key': KEY } });
    });
    expect(JSON.stringify(cassettesIn(dir))).not.toContain(KEY);
    expect(await use(mock)).toMatchObject({
      messages: [{}, { data: Buffer.from('Take [REDACTED]') }, { data: BYTES, binary: true }],
      closing: { code: 1000, reason: 'Keep [REDACTED]' },
    });
  });
});
