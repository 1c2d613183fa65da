import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { connect } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { brotliCompressSync, createGzip, gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { answering, ask, chunk, frames, SSE, user } from '../support/chat.js';
import { cassettesIn, exchangesIn, folder, provider, record, send, serve, serveCli } from '../support/harness.js';

/** A zstd frame that holds its content in one raw block (RFC 8878). */
function zstd(content) {
  const block = Buffer.alloc(3);
  block.writeUIntLE((content.length << 3) | 1, 0, 3);
  return Buffer.concat([Buffer.from('28b52ffd0058', 'hex'), block, content]);
}

describe('while recording', () => {
  test.each(['identity', 'gzip'])(
    'each %s chunk reaches the client before the provider sends the next',
    async (encoding) => {
      let received = '';
      const lockstep = async (_, response) => {
        response.writeHead(200, { ...SSE, 'content-encoding': encoding });
        const out = encoding === 'gzip' ? createGzip({ flush: 2 }) : response;
        if (out !== response) out.pipe(response);
        for (const frame of frames('one two three')) {
          out.write(frame);
          await vi.waitUntil(() => received.endsWith(frame), { interval: 1, timeout: 20_000 });
        }
        out.end();
      };
      const onChunk = (text) => {
        received = text;
      };
      const { result } = await record(lockstep, (recorder) => ask(recorder, 'Hi', { onChunk }));
      expect(result).toMatchObject({ said: 'one two three', ending: 'complete' });
    },
  );

  test('a provider that is silent for ten minutes is waited for, and saved whole', async () => {
    const { promise, resolve } = withResolvers();
    const { dir, result } = await record(
      async (_, response) => {
        const [first, ...rest] = frames('Thought about it');
        response.writeHead(200, SSE).write(first);
        await promise;
        response.end(rest.join(''));
      },
      async (recorder) => {
        // undici counts its time-outs on a clock of its own, which this winds forward.
        const { tick } = (await import('undici/lib/util/timers.js')).default;
        const onChunk = () => {
          for (let seconds = 0; seconds < 600; seconds++) tick(1000);
          resolve();
        };
        return ask(recorder, 'Think', { onChunk });
      },
    );
    expect(result.said).toBe('Thought about it');
    expect(exchangesIn(dir)).toMatchObject([{ end: 'complete', reply: [{ text: 'Thought about it' }] }]);
  });

  test.each([
    ['gzip', gzipSync],
    ['br', brotliCompressSync],
    ['zstd', zstd],
  ])('a %s reply is stored as readable text', async (encoding, compress) => {
    const body = frames('Readable after all').join('');
    const { dir, result } = await record(
      (_, response) =>
        response.writeHead(200, { ...SSE, 'content-encoding': encoding }).end(compress(Buffer.from(body))),
      (recorder) => ask(recorder, 'Hi'),
    );
    expect(result.text).toBe(body);
    expect(Object.values(cassettesIn(dir))[0]).toContain('text: Readable after all');
    expect((await ask(await serve({ cassettes: dir }), 'Hi')).text).toBe(body);
  });

  test.each([
    ['gzip', gzipSync],
    ['zstd', zstd],
  ])('a %s request is forwarded unchanged, and decoded for matching', async (encoding, compress) => {
    const body = compress(
      Buffer.from(JSON.stringify({ model: 'gpt-test', stream: true, messages: [user('Squeezed')] })),
    );
    const upstream = await provider((_, response) => response.writeHead(200, SSE).end(frames('Unpacked').join('')));
    const sendIt = ({ url }) => send(`${url}/v1/chat/completions`, { body, headers: { 'content-encoding': encoding } });
    const { dir } = await record(upstream.url, sendIt);
    expect(upstream.requests).toMatchObject([{ bytes: body, headers: { 'content-encoding': encoding } }]);
    const mock = await serve({ cassettes: dir });
    expect((await ask(mock, 'Squeezed')).said).toBe('Unpacked');
    expect((await sendIt(mock)).status).toBe(200);
  });

  test('the key and the query go upstream, and the cassette name does not', async () => {
    const upstream = await provider(answering('Hello'));
    const headers = { authorization: 'Bearer test', 'x-mockllm-cassette': 'suite/one' };
    const { dir } = await record(`${upstream.url}/v1`, async ({ url }) => {
      const body = { model: 'm', messages: [user('Hi')] };
      await send(`${url}/v1/chat/completions?beta=1`, { body, headers });
      await send(`${url}/@suite%2Ftwo/v1/chat/completions`, { body });
    });
    expect(upstream.requests.map(({ url }) => url)).toEqual(['/v1/chat/completions?beta=1', '/v1/chat/completions']);
    expect(upstream.requests[0].headers).toMatchObject({
      authorization: 'Bearer test',
      host: new URL(upstream.url).host,
    });
    expect(upstream.requests[0].headers).not.toHaveProperty('x-mockllm-cassette');
    expect(Object.keys(cassettesIn(dir))).toEqual(['suite/one.yaml', 'suite/two.yaml']);
  });

  test.each(['..%2Fout', '%2Fetc%2Fout', 'a%2F..%2F..%2Fout', '..%5Cout', '.hidden', '%00', '%E0'])(
    'the name %s is refused',
    async (cassette) => {
      const { dir, result } = await record(answering('Hello'), (recorder) => ask(recorder, 'Hi', { cassette }));
      expect(result.error).toMatch(/cassette name/);
      expect(cassettesIn(dir)).toEqual({});
    },
  );

  test('an upstream that cannot be reached is a 502 that says so, and nothing is saved', async () => {
    const upstream = await provider(answering('Hello'));
    await once(upstream.server.close(), 'close');
    const { dir, result, summary } = await record(upstream.url, (recorder) => ask(recorder, 'Hi'));
    expect(result).toMatchObject({
      status: 502,
      error: expect.stringMatching(/cannot reach the upstream .*ECONNREFUSED/),
    });
    expect(cassettesIn(dir)).toEqual({});
    expect(summary.counts.recorded ?? 0).toBe(0);
    expect(summary.counts.refused).toBe(1);
  });

  test('HTTPS_PROXY carries the calls', async () => {
    const keys = folder();
    execFileSync(
      'openssl',
      'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=localhost -addext subjectAltName=DNS:localhost'.split(
        ' ',
      ),
      { cwd: keys, stdio: 'ignore' },
    );
    const secure = createSecureServer(
      { key: readFileSync(`${keys}/key`), cert: readFileSync(`${keys}/cert`) },
      (_, response) => response.writeHead(200, SSE).end(frames('Tunnelled').join('')),
    );
    const tunnels = [];
    const proxy = createServer().on('connect', ({ url }, socket) => {
      tunnels.push(url);
      socket.on('error', () => undefined).write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(connect(secure.address().port, '127.0.0.1').on('error', () => undefined)).pipe(socket);
    });
    for (const server of [secure, proxy]) {
      await once(server.listen(0, '127.0.0.1'), 'listening');
      onTestFinished(() => void server.close());
    }
    const proxyUrl = `http://127.0.0.1:${proxy.address().port}`;
    const env = {
      HTTPS_PROXY: proxyUrl,
      https_proxy: proxyUrl,
      NO_PROXY: '',
      no_proxy: '',
      NODE_EXTRA_CA_CERTS: `${keys}/cert`,
    };
    const host = `localhost:${secure.address().port}`;
    const recorder = await serveCli(
      ['record', '--upstream', `https://${host}`, '--passthrough', '/v1/files', folder()],
      { env },
    );
    expect((await ask(recorder, 'Hi')).said).toBe('Tunnelled');
    expect((await send(`${recorder.url}/v1/files`)).status).toBe(200);
    expect(tunnels).toEqual([host, host]);
    expect((await recorder.stop()).stderr).not.toMatch(/Warning/);
  });
});

describe('--missing', () => {
  test.each([[[0, 1]], [[1, 0]]])(
    'keeps a recording that is still asked for beside one that drifts from it (%j)',
    async (temperatures) => {
      const { dir } = await record(answering('Cold'), (recorder) => ask(recorder, 'Hi', { temperature: 0 }));
      const both = async (server) => {
        const said = [];
        for (const temperature of temperatures) said[temperature] = (await ask(server, 'Hi', { temperature })).said;
        return said;
      };
      await record(answering('Warm'), both, { cassettes: dir, missing: true });
      expect(await both(await serve({ cassettes: dir }))).toEqual(['Cold', 'Warm']);
    },
  );

  test('serves what is recorded without drift, and records the rest', async () => {
    const { dir } = await record(answering('Old'), async (recorder) => {
      await ask(recorder, 'Same');
      await ask(recorder, 'Warmer', { temperature: 0 });
    });
    const { result } = await record(
      answering('New'),
      async (recorder) => [
        await ask(recorder, 'Same'),
        await ask(recorder, 'Warmer', { temperature: 1 }),
        await ask(recorder, 'Unseen'),
      ],
      { cassettes: dir, missing: true },
    );
    expect(result.map(({ said }) => said)).toEqual(['Old', 'New', 'New']);
    expect(exchangesIn(dir).map(({ prompt, reply }) => `${prompt} ${reply[0].text}`)).toEqual([
      'Same Old',
      'Unseen New',
      'Warmer Old',
      'Warmer New',
    ]);
  });
});

describe('--passthrough', () => {
  const upgrade = (url, path, protocol = 'websocket') => {
    const socket = connect(new URL(url).port, '127.0.0.1');
    socket.write(`GET ${path} HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: ${protocol}\r\n\r\n`);
    onTestFinished(() => void socket.destroy());
    return socket;
  };
  const next = async (socket) => String((await once(socket, 'data'))[0]);

  test('forwards a path without recording it', async () => {
    const upstream = await provider(({ url, bytes }, response) => response.end(`${url} ${bytes}`));
    const { dir, result } = await record(
      upstream.url,
      ({ url }) => send(`${url}/@any/v1/files/1?x=1`, { body: 'up' }),
      { passthrough: '/v1/files' },
    );
    expect(result.text).toBe('/v1/files/1?x=1 up');
    expect(cassettesIn(dir)).toEqual({});
  });

  test("passes on the client's abort and the provider's drop", async () => {
    let closed = false;
    const handler = async ({ url }, response) => {
      response.on('close', () => {
        closed = true;
      });
      response.writeHead(200, SSE).write(chunk({ content: 'a' }));
      if (url.endsWith('drop')) response.socket.end(await setTimeout(20));
    };
    const use = async ({ url }) => {
      await send(`${url}/raw/abort`, { onChunk: () => 'abort' });
      await vi.waitUntil(() => closed, { timeout: 20_000 });
      return send(`${url}/raw/drop`);
    };
    expect((await record(handler, use, { passthrough: '/raw' })).result.ending).toBe('dropped');
  });

  test('carries a WebSocket; a broken handshake gets a 426, and h2c is served as HTTP/1.1', async () => {
    const upstream = await provider((_, response) => response.end('plain'));
    upstream.server.on('upgrade', (_, socket) => {
      socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n');
      socket.on('error', () => undefined).pipe(socket);
    });
    const recorder = await serve({
      record: true,
      upstream: upstream.url,
      cassettes: folder(),
      passthrough: '/v1/realtime',
    });
    const socket = upgrade(recorder.url, '/v1/realtime?model=m');
    expect(await next(socket)).toMatch(/^HTTP\/1.1 101/);
    socket.write('ping');
    expect(await next(socket)).toBe('ping');
    for (const server of [recorder, await serve()]) {
      expect(await next(upgrade(server.url, '/v1/responses'))).toMatch(/^HTTP\/1.1 426/);
      expect(await next(upgrade(server.url, '/v1/models', 'h2c'))).toMatch(/^HTTP\/1.1 200/);
      expect(server.failures()).toEqual([]);
    }
  });
});

function withResolvers() {
  const result = {};
  result.promise = new Promise((resolve) => Object.assign(result, { resolve }));
  return result;
}
