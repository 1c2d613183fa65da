import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { frames, SSE } from '../support/chat.js';
import { BIN, folder, ROOT } from '../support/harness.js';
import { canIsolate } from '../support/namespace.js';
import { CHAT, curl, inTurn, node, outerProxy, SAID, script, world } from './fixtures/world.js';

const RECORD = ['--record', '--intercept', 'model.test'];
const replies = ({ stdout }) => stdout.split(SAID).length - 1;
const intercepting = (...hosts) => ['--record', ...hosts.flatMap((host) => ['--intercept', host])];

/** The source of a program's `tunnel`, which gives a connection to a host through the proxy in its variables. */
const TUNNEL = `import { connect } from 'node:net'; import { once } from 'node:events';
async function tunnel(target) {
  const socket = connect({ port: new URL(process.env.HTTPS_PROXY).port, host: '127.0.0.1', allowHalfOpen: true });
  socket.write('CONNECT ' + target + ' HTTP/1.1\\r\\n\\r\\n');
  await once(socket, 'data');
  return socket.pause();
}`;

describe.skipIf(!canIsolate)('intercepted hosts', () => {
  test('each form of --intercept records from Node and curl, and replays with no flags', async () => {
    const { run, seen, stop } = await world();
    const flags = intercepting(
      ...['model.test', 'search.test:8443', 'http://other.test', '*.wild.test', '127.0.0.1:8443', 'localhost:8080'],
      'gone.test=http://127.0.0.1/base',
    );
    const urls = ['https://search.test:8443', 'http://other.test', 'https://eu.wild.test', 'https://127.0.0.1:8443']
      .concat('http://localhost:8080', 'https://gone.test')
      .map((origin) => `${origin}/find?q=1`);
    const agent = script(`for (const url of ${JSON.stringify([CHAT, ...urls])})
      console.log(await (await fetch(url, { method: 'POST', body: '{"model":"m","messages":[]}' })).text())`);
    const command = inTurn(agent, ...urls.map((url) => ['curl', '-sS', url]), [
      'sh',
      '-c',
      'curl -sSf $MOCKLLM_URL/__mockllm/ca.pem >/dev/null',
    ]);
    const recorded = await run(flags, command, { NO_PROXY: '127.0.0.0/8,localhost' });
    expect([recorded.code, replies(recorded)], recorded.stderr).toEqual([0, 13]);
    expect(seen.at(-1).url).toBe('/base/find?q=1');
    stop();
    const replayed = await run([], command);
    expect(replayed, replayed.stderr).toMatchObject({ code: 0, stdout: recorded.stdout });
  });

  test('streams arrive as they come, and aborts and drops are those of a base URL', async () => {
    let aborts = 0;
    const { run, seen, stop } = await world(async (_request, response) => {
      const [first, second, ...rest] = frames('Hello there');
      const { body } = seen.at(-1);
      response.writeHead(200, SSE).write(first + second);
      if (body.includes('abort')) return response.on('close', () => aborts++);
      await setTimeout(400);
      if (body.includes('drop')) response.destroy();
      else response.end(rest.join(''));
    });
    const app = script(`import { connect } from 'node:http2';
      const clients = {
        fetch: async (body) => (await fetch('${CHAT}', { method: 'POST', body })).body,
        http2: (body) => connect('https://model.test').request({ ':method': 'POST', ':path': '/v1/chat/completions' }).end(body),
      };
      for (const [name, send] of Object.entries(clients)) for (const how of ['finish', 'abort', 'drop']) {
        let [first, ending] = ['', 'ended'];
        try {
          for await (const chunk of await send(JSON.stringify({ model: 'm', stream: true, messages: [{ role: 'user', content: name + ' ' + how }] }))) {
            first ||= Buffer.from(chunk).toString();
            if (how === 'abort') break;
          }
        } catch { ending = 'failed' }
        console.log(how, ending, first.includes('[DONE]') ? 'at once' : 'in parts');
      }
      process.exit()`);
    const stdout = 'finish ended in parts\nabort ended in parts\ndrop failed in parts\n'.repeat(2);
    expect(await run(RECORD, app)).toMatchObject({ code: 0, stdout });
    await expect.poll(() => aborts).toBe(2);
    stop();
    expect(await run(['--speed', '1'], app)).toMatchObject({ code: 0, stdout });
  });

  test('a WebSocket is recorded and replayed, or passes through where that is asked for', async () => {
    const { run, servers } = await world();
    let connections = 0;
    new WebSocketServer({ server: servers[443] }).on('connection', (socket) => socket.send(`socket ${++connections}`));
    const miss = await run(['--intercept', 'model.test'], node('ws'));
    expect(miss).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('no recording answers WS https://model.test'),
    });
    expect((await run([...RECORD, '--passthrough', '/v1'], node('ws'))).stdout).toBe('socket 1\n');
    expect(await run(RECORD, node('ws'))).toMatchObject({ code: 0, stdout: 'socket 2\n' });
    expect(await run([], node('ws'))).toMatchObject({ code: 0, stdout: 'socket 2\n' });
  });

  test('a run inside another leaves it the hosts that only the outer one knows', async () => {
    const { run, stop } = await world();
    const search = 'https://search.test/find';
    const inner = (flags) => [
      process.execPath,
      BIN,
      'run',
      '--cassettes',
      'inner',
      ...flags,
      '--',
      ...inTurn(node('fetch'), node('fetch', search), curl(search)),
    ];
    const recorded = await run(intercepting('search.test'), inner(RECORD));
    expect([recorded.code, replies(recorded)], recorded.stderr).toEqual([0, 3]);
    stop();
    const replayed = await run([], inner([]));
    expect(replayed, replayed.stderr).toMatchObject({ code: 0, stdout: recorded.stdout });
  });

  test('a server on another address takes its own command, and others only with the token', async () => {
    const { run, start } = await world();
    await start(['ip', 'address', 'add', '192.0.2.7/32', 'dev', 'lo']).exited;
    const proxied = (login, url) => [
      'sh',
      '-c',
      `curl -s -o /dev/null -w '%{http_connect} %{http_code},' -x http://${login}192.0.2.7:9000 ${url}; true`,
    ];
    const urls = ['https://model.test/a', 'http://model.test/a', 'https://other.test', 'http://other.test'];
    const result = await run(
      [...RECORD, '--host', '192.0.2.7', '--port', '9000', '--token', 'sesame'],
      inTurn(
        node('fetch'),
        curl(),
        ...['', 'a:wrong@', 'a:sesame@'].flatMap((login) => urls.map((url) => proxied(login, url))),
      ),
      { SSL_CERT_FILE: '' },
    );
    expect(replies(result), result.stderr).toBe(2);
    expect(result.stdout).toContain(`${'407 000,000 407,'.repeat(4)}200 200,000 200,200 000,000 200,`);
  });
});

describe.skipIf(!canIsolate)('other hosts', () => {
  test.each([
    [undefined, ''],
    ['http://me:p%40ss@proxy.test:3128', `CONNECT other.test:443 Basic ${btoa('me:p@ss')}`],
    ['socks5h://proxy.test:1080', 'SOCKS other.test 443'],
  ])('show their own certificate and get the same bytes, with the outer proxy %s', async (HTTPS_PROXY, use) => {
    const network = await world();
    const uses = await outerProxy(network);
    const hashing = createServer({ allowHalfOpen: true }, (socket) =>
      socket.pipe(createHash('sha256').setEncoding('hex')).pipe(socket),
    );
    await network.listen(hashing, 7000);
    const upload = script(
      `${TUNNEL} (await tunnel('other.test:7000')).end(Buffer.alloc(2e7, 'abc')).pipe(process.stdout)`,
    );
    const command = inTurn(curl('https://other.test', '--cacert', network.certificate.file), upload);
    const result = await network.run([], command, { HTTPS_PROXY });
    expect(result.stdout).toBe(
      `{"found":"${SAID}"}${createHash('sha256').update(Buffer.alloc(2e7, 'abc')).digest('hex')}`,
    );
    expect(result).toMatchObject({ code: 0, stderr: expect.stringContaining('other.test:443') });
    expect(uses()).toContain(use);
  });

  test('get all that a client sends after they have finished sending', async () => {
    const network = await world();
    let size = 0;
    const slow = createServer({ allowHalfOpen: true }, async (socket) => {
      await setTimeout(300, socket.end());
      socket.on('data', (chunk) => {
        size += chunk.length;
      });
    });
    await network.listen(slow, 7000);
    await network.run(
      [],
      script(`${TUNNEL} (await tunnel('other.test:7000')).resume().end(Buffer.alloc(2e7)); setTimeout(() => {}, 1000)`),
    );
    await expect.poll(() => size).toBe(2e7);
  });

  test('get plain HTTP and WebSockets untouched', async () => {
    const { run, seen, servers } = await world();
    new WebSocketServer({ server: servers[80] }).on('connection', (socket) =>
      socket.on('message', (data) => socket.send(`${data}!`)),
    );
    const socket = script(`import { createRequire } from 'node:module'; import { connect } from 'node:net';
      const { WebSocket } = createRequire(${JSON.stringify(BIN)})('ws');
      const socket = new WebSocket('ws://other.test/live', {
        createConnection: () => connect(new URL(process.env.HTTP_PROXY).port, '127.0.0.1'),
        finishRequest(request) { request.path = 'http://other.test/live'; request.end() },
      });
      socket.on('open', () => socket.send('hi')).on('message', (data) => { console.log(String(data)); socket.close() })`);
    const result = await run([], inTurn(curl('http://other.test/a%2Fb?c', '-H', 'X-Own: 1'), socket));
    expect(result).toMatchObject({ code: 0, stdout: `{"found":"${SAID}"}hi!\n` });
    expect(seen).toMatchObject([{ url: '/a%2Fb?c', headers: { host: 'other.test', 'x-own': '1' } }]);
    expect(seen[0].headers).not.toHaveProperty('proxy-connection');
  });

  test("keep the user's roots, NODE_OPTIONS and NO_PROXY", async () => {
    const { run, certificate } = await world();
    const env = { CURL_CA_BUNDLE: certificate.file, NODE_OPTIONS: '--title=mine', no_proxy: 'search.test' };
    const title = [process.execPath, '-p', 'process.title'];
    const result = await run([], inTurn(curl('https://search.test'), node('fetch', 'https://other.test'), title), env);
    expect([result.code, replies(result)]).toEqual([0, 2]);
    expect(result.stdout).toContain('mine');
    expect(result.stderr).toContain('other.test:443');
    expect(result.stderr).not.toContain('search.test');
  });

  test('are refused by --offline, which fails a command that swallows the error', async () => {
    const { run, seen } = await world();
    const commands = [
      curl('https://other.test'),
      curl('http://other.test'),
      node('fetch', 'https://search.test'),
      node('request', 'http://search.test'),
    ];
    const result = await run(
      ['--offline'],
      inTurn(...commands.map((command) => ['sh', '-c', '"$@" >/dev/null 2>&1; true', 'sh', ...command])),
    );
    expect([result.code, seen]).toEqual([1, []]);
    for (const host of ['other.test:443', 'other.test:80', 'search.test:443', 'search.test:80'])
      expect(result.stderr).toContain(`--offline refused a connection to ${host}`);
  });

  test('are reached by `record` even if its own port is the proxy in its variables', async () => {
    const { start, cwd } = await world();
    const env = { http_proxy: 'http://localhost:9000' };
    await once(start([process.execPath, BIN, 'record', '--port', '9000'], { cwd, env }).child.stdout, 'data');
    expect((await start(curl('http://other.test', '-m', '5'), { env }).exited).stdout).toContain(SAID);
  });

  test('are refused by `replay`', async () => {
    const { start, seen, cwd } = await world();
    await once(start([process.execPath, BIN, 'replay', '--port', '9000'], { cwd }).child.stdout, 'data');
    for (const url of ['https://other.test', 'http://other.test', 'http://127.0.0.1:8080']) {
      const { stdout, stderr } = await start(curl(url, '-f', '-x', '127.0.0.1:9000')).exited;
      expect(stdout + stderr).toContain('403');
    }
    expect(seen).toEqual([]);
  });
});

describe.skipIf(!canIsolate)('a run', () => {
  test('survives garbage and clients that merely disconnect, and passes', async () => {
    const { run } = await world();
    const garbage = script(`${TUNNEL} import tls from 'node:tls';
      const port = new URL(process.env.HTTPS_PROXY).port;
      const texts = ['', '\\x16', '\\x16\\x03\\x01\\x00\\x02ab', 'PRI x', 'PRI * HTTP/2.0\\r\\n\\r\\nSM\\r\\n\\r\\n' + 'x'.repeat(99), '\\0\\xff',
        ...['CONNECT :', 'CONNECT a.test:99999', 'CONNECT [:1', 'CONNECT absent.test:1', 'GET http://absent.test/'].map((line) => line + ' HTTP/1.1\\r\\nhost: a\\r\\n\\r\\n')];
      const opens = [() => connect(port, '127.0.0.1'), () => tunnel('model.test:443')];
      for (const open of opens) for (const text of texts) for (const end of ['end', 'resetAndDestroy']) {
        const socket = (await open()).on('error', () => {}).resume();
        await new Promise((done) => socket.write(text, 'latin1', done));
        socket[end]();
      }
      const socket = tls.connect(443, 'model.test');
      await once(socket, 'secureConnect');
      socket.destroy();
      await once(tls.connect({ port, host: '127.0.0.1', servername: 'localhost' }), 'error');
      console.log(await (await fetch('${CHAT}', { method: 'POST', body: '{}' })).text());
      process.exit()`);
    const result = await run(RECORD, garbage);
    expect([result.code, replies(result)], result.stderr).toEqual([0, 1]);
    expect(result.stderr).not.toContain('refused the certificate');
  });

  test('leaves other work of Node programs alone, also from a path with spaces', async () => {
    const { start } = await world();
    const root = join(folder({ 'a b/cassettes/.keep': '' }), 'a b');
    for (const name of ['bin', 'dist', 'package.json']) cpSync(join(ROOT, name), join(root, name), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules'), join(root, 'node_modules'));
    const program =
      script(`import net from 'node:net'; import { once } from 'node:events'; import { spawn } from 'node:child_process';
      const [unix, tcp] = ['a.sock', 0].map((at) => net.createServer((socket) => socket.pipe(socket)).listen(at).unref());
      const { port } = tcp.address();
      for (const args of [['a.sock'], [{ path: 'a.sock' }], [port], [String(port), 'localhost'], [port, undefined, () => {}], [Object.create({ port })]])
        console.log(String(await net.connect(...args).end(new Uint8Array([111, 107])).toArray()));
      for (const args of [[], [null], [-1], [{}], [{ port: 1, host: 5 }]])
        try { await once(new net.Socket().connect(...args), 'connect') } catch (error) { console.log(error.code) }
      const child = spawn(process.execPath, ['-e', 'process.send(structuredClone(process.env).HOME)'], { stdio: [0, 1, 2, 'ipc'] });
      console.log((await once(child, 'message'))[0])`);
    const command = inTurn(program, ['npm', '--version']);
    const alone = await start(command, { cwd: root }).exited;
    const under = await start(
      [
        process.execPath,
        'bin/mockllm.js',
        'run',
        '--offline',
        '--',
        'sh',
        '-c',
        'rm -f a.sock; "$@"',
        'sh',
        ...command,
      ],
      { cwd: root },
    ).exited;
    expect(alone.stdout).toContain('ok\n'.repeat(6));
    expect(under, under.stderr).toMatchObject({ code: 0, stdout: alone.stdout });
  });

  test.each(['SIGINT', 'its end'])('writes no private key, and removes its files at %s', async (ending) => {
    const { start, certificate } = await world();
    const dir = folder();
    const own = join(folder({ 'own.pem': certificate.key + certificate.cert }), 'own.pem');
    const command = ['sh', '-c', `${inTurn(curl())[2]} && exec cat`];
    const env = { TMPDIR: dir, HOME: dir, SSL_CERT_FILE: own, NODE_EXTRA_CA_CERTS: own };
    const { child, exited } = start([process.execPath, BIN, 'run', ...RECORD, '--', ...command], { cwd: dir, env });
    await once(child.stdout, 'data');
    const files = () => readdirSync(dir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    expect(files().map(({ name }) => name)).toContain('ca.pem');
    for (const { parentPath, name } of files())
      expect(readFileSync(join(parentPath, name), 'utf8')).not.toContain('PRIVATE KEY');
    if (ending === 'SIGINT') child.kill(ending);
    else child.stdin.end();
    await exited;
    expect(readdirSync(dir).filter((name) => name !== 'cassettes')).toEqual([]);
  });

  test("refuses an upstream's bad certificate, whatever Node is told", async () => {
    const { run, seen } = await world();
    const result = await run(RECORD, curl(), { NODE_EXTRA_CA_CERTS: undefined, NODE_TLS_REJECT_UNAUTHORIZED: '0' });
    expect([result.code, seen]).toEqual([1, []]);
    expect(result.stderr).toMatch(/self.signed certificate/);
  });
});
