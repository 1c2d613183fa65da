import { once } from 'node:events';
import { createServer } from 'node:http';
import http2 from 'node:http2';
import net from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { HttpOutput } from '../../src/transport/output.js';
import { Player } from '../../src/transport/player.js';
import { bodyTake } from '../../src/wire/take.js';
import { answering, ask, frames, SSE } from '../support/chat.js';
import { cassettesIn, cli, exchangesIn, folder, provider, record, send, serve } from '../support/harness.js';

const get = (url) => send(url, { method: 'GET' });

async function getOverHttp2(url) {
  const { origin, pathname } = new URL(url);
  const session = http2.connect(origin);
  onTestFinished(() => session.destroy());
  const stream = session.request({ ':path': pathname });
  const [headers] = await once(stream, 'response');
  return { status: headers[':status'], headers, text: (await stream.toArray()).join('') };
}

async function listening(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

describe('connections to the provider', () => {
  test('one that the provider closes as it is used again adds no failure', async () => {
    const used = new Set();
    const closesIdle = (request, response) => {
      if (used.has(response.socket)) return response.socket.destroy();
      used.add(response.socket);
      return answering('Hello')(request, response);
    };
    const { dir, result } = await record(closesIdle, async (recorder) => [
      await ask(recorder, 'One'),
      await ask(recorder, 'Two'),
    ]);
    expect(result.map(({ said }) => said)).toEqual(['Hello', 'Hello']);
    expect(exchangesIn(dir).map(({ end }) => end)).toEqual(['complete', 'complete']);
  });

  test('a true drop after a good reply is saved, and its request is sent once', async () => {
    const upstream = await provider((request, response) =>
      request.index === 1 ? response.socket.destroy() : answering('Hello')(request, response),
    );
    const { dir } = await record(upstream.url, async (recorder) => {
      await ask(recorder, 'One');
      expect((await ask(recorder, 'Two')).ending).toBe('dropped');
    });
    expect(exchangesIn(dir).map(({ end }) => end)).toEqual(['complete', 'drop']);
    expect(upstream.requests).toHaveLength(2);
    const open = () => new Promise((resolve) => upstream.server.getConnections((_, count) => resolve(count)));
    await vi.waitUntil(async () => (await open()) === 0, { timeout: 20_000 });
  });
});

describe.each([
  ['HTTP/1.1', get],
  ['HTTP/2', getOverHttp2],
])('headers over %s', (_, fetchIt) => {
  const DISPOSITION = Buffer.from('attachment; filename="売上 à….csv"').toString('latin1');
  const download = (_, { socket }) => {
    const head = `HTTP/1.1 200 OK\r\ncontent-length: 3\r\ncontent-disposition: ${DISPOSITION}\r\netag: a\r\netag: a\r\n\r\n`;
    socket.write(head, 'latin1');
    void setTimeout(30).then(() => socket.end('a,b'));
  };
  const whole = { status: 200, text: 'a,b', headers: { 'content-disposition': DISPOSITION } };

  test('a file name in UTF-8 is relayed and replayed byte for byte', async () => {
    const { dir, result } = await record(download, ({ url }) => fetchIt(`${url}/v1/files/1/content`));
    expect(result).toMatchObject(whole);
    for (const speed of [1, 'max']) {
      const { url } = await serve({ cassettes: dir, speed });
      expect(await fetchIt(`${url}/v1/files/1/content`)).toMatchObject(whole);
    }
  });

  test('and passed through', async () => {
    const { result } = await record(download, ({ url }) => fetchIt(`${url}/raw`), { passthrough: '/raw' });
    expect(result).toMatchObject(whole);
  });
});

test('headers that a protocol needs are kept, and those of an account are not', async () => {
  const needed = {
    'operation-location': 'https://a.test/operations/1',
    'azure-asyncoperation': 'https://a.test/operations/2',
    'mcp-session-id': 'abc',
    'mcp-protocol-version': '2025-06-18',
    'www-authenticate': 'Bearer resource_metadata="https://a.test/meta"',
    'last-modified': 'Wed, 01 May 2024 10:00:00 GMT',
    'x-total-count': '7',
    'upload-offset': '10',
  };
  const personal = { 'set-cookie': 'a=MINE', 'openai-organization': 'MINE', 'anthropic-workspace-id': 'MINE' };
  const { dir } = await record(
    (_, response) => response.writeHead(202, { ...needed, ...personal }).end(),
    ({ url }) => get(`${url}/jobs`),
  );
  expect((await get(`${(await serve({ cassettes: dir })).url}/jobs`)).headers).toMatchObject(needed);
  expect(Object.values(cassettesIn(dir)).join()).not.toContain('MINE');
});

test('a reply that cannot be sent is dropped, and others keep their pace', async () => {
  const notes = [];
  const player = new Player({ speed: 1, dropDelay: 0, abortGrace: 0 });
  const host = await listening(
    createServer(({ url }, response) => {
      const take = { ...bodyTake(200, 'fine', url === '/bad' ? { 'x-bad': 'a\nb' } : {}), delay: 20 };
      const progress = { start: performance.now(), framesSent: 0, resume() {}, end: (...ending) => notes.push(ending) };
      player.play(take, new HttpOutput(response), progress);
    }),
  );
  const [bad, beside] = await Promise.all([get(`http://${host}/bad`), get(`http://${host}/good`)]);
  expect([bad.ending, beside.text, (await get(`http://${host}/good`)).text]).toEqual(['dropped', 'fine', 'fine']);
  expect(notes).toContainEqual(['dropped', expect.stringContaining('x-bad')]);
});

describe.each([
  ['gzip', gzipSync, '\0\0\0\0'],
  ['gzip', gzipSync, '\n'],
  ['deflate', deflateSync, 'junk'],
  ['br', brotliCompressSync, 'junk'],
])('bytes after the end of a %s body', (encoding, compress, extra) => {
  test.each(['with it', 'later'])('are ignored when they come %s', async (when) => {
    const handler = async (_, response) => {
      const body = compress(frames('Hello').join(''));
      response.writeHead(200, { ...SSE, 'content-encoding': encoding });
      const late = extra === '\n' ? [] : [extra];
      for (const part of when === 'later' ? [body, extra, ...late] : [Buffer.concat([body, Buffer.from(extra)])]) {
        response.write(part);
        await setTimeout(10);
      }
      response.end();
    };
    const { dir, result } = await record(handler, (recorder) => ask(recorder, 'Hi'));
    expect(result).toMatchObject({ said: 'Hello', ending: 'complete' });
    expect(exchangesIn(dir)).toMatchObject([{ end: 'complete' }]);
  });
});

describe('proxies', () => {
  function useVariables(variables) {
    for (const name of ['http_proxy', 'https_proxy', 'all_proxy', 'no_proxy'])
      vi.stubEnv(name, undefined).stubEnv(name.toUpperCase(), undefined);
    for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
    onTestFinished(() => void vi.unstubAllEnvs());
  }

  const join = (socket, port) =>
    socket.pipe(net.connect(port, '127.0.0.1').on('error', () => socket.destroy())).pipe(socket);

  // Each proxy notes the login and the host that it was asked for, and leads to a port on loopback.
  const httpProxy = (port, asked) =>
    createServer().on('connect', ({ url, headers }, socket) => {
      asked.push(`${atob(headers['proxy-authorization'].slice('Basic '.length))} ${url}`);
      socket.on('error', () => undefined).write('HTTP/1.1 200 OK\r\n\r\n');
      join(socket, port);
    });
  const socksProxy = (port, asked) =>
    net.createServer(async (socket) => {
      const answer = async (...bytes) => {
        const [message] = await once(socket, 'data');
        socket.write(Buffer.from(bytes));
        return message;
      };
      socket.on('error', () => undefined);
      await answer(5, 2);
      const login = await answer(1, 0);
      const target = await answer(5, 0, 0, 1, 0, 0, 0, 0, 0, 0);
      const [user, password] = [login.subarray(2, 2 + login[1]), login.subarray(3 + login[1])];
      asked.push(`${user}:${password} ${target.subarray(5, -2)}:${target.readUInt16BE(target.length - 2)}`);
      join(socket, port);
    });

  test.each([
    ['HTTP_PROXY', '', httpProxy],
    ['all_proxy', 'http://', httpProxy],
    ['HTTP_PROXY', 'socks5://', socksProxy],
    ['ALL_PROXY', 'socks5h://', socksProxy],
  ])('%s=%s… carries what is recorded and what is passed through', async (name, scheme, proxy) => {
    const upstream = await provider(answering('Hello'));
    const { port } = new URL(upstream.url);
    const asked = [];
    useVariables({ [name]: `${scheme}ann:p%40ss@${await listening(proxy(port, asked))}` });
    const use = async (recorder) => [(await ask(recorder, 'Hi')).said, (await get(`${recorder.url}/raw`)).status];
    expect((await record(`http://localhost:${port}`, use, { passthrough: '/raw' })).result).toEqual(['Hello', 200]);
    expect(asked).toEqual([`ann:p@ss localhost:${port}`, `ann:p@ss localhost:${port}`]);
  });

  test('one that refuses is named in a 502, unless NO_PROXY leads past it', async () => {
    const host = await listening(createServer().on('connect', (_, socket) => socket.end('HTTP/1.1 407 No\r\n\r\n')));
    useVariables({ HTTP_PROXY: host });
    const { dir, result } = await record(answering('Hello'), (recorder) => ask(recorder, 'Hi'));
    expect(result).toMatchObject({
      status: 502,
      error: expect.stringContaining(`proxy ${host} failed: it answered 407`),
    });
    expect(cassettesIn(dir)).toEqual({});
    useVariables({ HTTP_PROXY: host, NO_PROXY: 'a.test, 127.0.0.1' });
    expect((await record(answering('Hello'), (recorder) => ask(recorder, 'Hi'))).result.said).toBe('Hello');
  });

  test.each(['ftp://ann:hunter2@a.test', 'ann:hunter2@not a host'])(
    'HTTPS_PROXY=%s is a usage error',
    async (value) => {
      useVariables({ HTTPS_PROXY: value });
      const { code, stderr } = await cli(['record', '--upstream', 'https://a.test', '--port', '0', folder()]);
      expect(code).toBe(2);
      expect(stderr).toMatch(/^[^\n]*HTTPS_PROXY: .* is not a usable proxy[^\n]*\n$/);
      expect(stderr).not.toContain('hunter2');
    },
  );
});
