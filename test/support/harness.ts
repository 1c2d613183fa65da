import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { inject, onTestFinished } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { unfolded } from '../../src/cassette/take-line.js';
import { startMock } from '../../src/index.js';
import { isBuildStale, ROOT } from './build.js';

if (!inject('buildsDist') && isBuildStale())
  throw new Error('dist/ is older than the source. Run `npm test`, or give Vitest --config .config/vitest.config.js.');

export { ROOT };
export const BIN = join(ROOT, 'bin/mockllm.js');

/** A folder that is removed with the test, holding these files. */
export function folder(files = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'mockllm-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  }
  return dir;
}

/** The text of each cassette in a folder, by its path there. */
export function cassettesIn(dir) {
  const names = readdirSync(dir, { recursive: true }).filter((name) => name.endsWith('.yaml'));
  return Object.fromEntries(names.sort().map((name) => [name, readFileSync(join(dir, name), 'utf8')]));
}

/** Every exchange in a cassette's text, as a plain YAML parser reads it, with the values of its `take` line in place. */
export function exchangesOf(text) {
  return parseAllDocuments(text).flatMap((document) => {
    if (document.errors.length > 0) throw document.errors[0];
    return unfolded(document.toJS()) ?? [];
  });
}

/** Every exchange in a folder. */
export const exchangesIn = (dir) => Object.values(cassettesIn(dir)).flatMap(exchangesOf);

/** Rewrites every cassette in a folder, as an editor would. */
export function editCassettes(dir, edit) {
  for (const [name, text] of Object.entries(cassettesIn(dir))) writeFileSync(join(dir, name), edit(text));
}

/** A mockllm server that closes with the test. */
export async function serve(options = {}) {
  const mock = await startMock({ speed: 'max', dropDelay: 30, ...options });
  onTestFinished(() => mock.close());
  return mock;
}

/** A provider on loopback. The handler gets `{ method, url, headers, bytes, body, index }` and the response. */
export async function provider(handler) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const bytes = Buffer.concat(await incoming.toArray());
    const { method, url, headers } = incoming;
    const json =
      /^[[{]/.test(bytes.toString('latin1', 0, 1)) &&
      headers['content-type']?.includes('json') &&
      !headers['content-encoding'];
    const seen = {
      method,
      url,
      headers,
      bytes,
      body: json ? JSON.parse(bytes.toString()) : undefined,
      index: requests.length,
    };
    requests.push(seen);
    await handler(seen, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, requests, server };
}

/** Records what `use` does against a provider's handler or URL, and gives the folder and the summary. */
export async function record(upstream, use, { cassettes = folder(), ...options } = {}) {
  const url = typeof upstream === 'function' ? (await provider(upstream)).url : upstream;
  const recorder = await serve({ record: true, upstream: url, cassettes, ...options });
  const result = await use(recorder);
  return { dir: cassettes, result, summary: await recorder.close() };
}

/** Sends a request and reads all that comes back. `ending` is `complete`, `dropped` or `aborted`. */
export function send(url, { method = 'POST', headers = {}, body, onChunk } = {}) {
  const payload = body === undefined || typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body);
  return new Promise((resolve) => {
    const chunks = [];
    const result = { status: undefined, headers: {}, chunks };
    const done = (ending) => {
      const bytes = Buffer.concat(chunks);
      resolve({ ...result, ending, bytes, text: bytes.toString() });
    };
    const outgoing = request(
      url,
      { method, headers: { 'content-type': 'application/json', ...headers } },
      (response) => {
        Object.assign(result, { status: response.statusCode, headers: response.headers });
        response.on('data', (chunk) => {
          chunks.push(chunk);
          if (onChunk?.(Buffer.concat(chunks).toString()) !== 'abort') return;
          done('aborted');
          outgoing.destroy();
        });
        response.on('end', () => done('complete')).on('error', () => done('dropped'));
      },
    );
    outgoing.on('error', () => done('dropped')).end(payload);
  });
}

/** Starts the CLI. `exited` gives its code and output. `shellFirst` can set limits on it. It is killed with the test. */
export function spawnCli(args, { env, shellFirst, ...options } = {}) {
  const shell = shellFirst ? ['sh', '-c', `${shellFirst}; exec "$@"`, 'sh'] : [];
  const [command, ...rest] = [...shell, process.execPath, BIN, ...args];
  const child = spawn(command, rest, {
    ...options,
    // Node parses any extra certificates as it starts, which can be half of the time that the CLI takes.
    env: { ...process.env, NODE_EXTRA_CA_CERTS: undefined, CI: '', MOCKLLM_MODE: '', ...env },
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].on('data', (chunk) => {
      output[name] += chunk;
    });
  }
  onTestFinished(() => void child.kill('SIGKILL'));
  return { child, output, exited: once(child, 'close').then(([code, signal]) => ({ code, signal, ...output })) };
}

/** Runs the CLI to its end. */
export const cli = (args, options) => spawnCli(args, options).exited;

/** Starts `record` or `replay` on a free port, and waits for its URL. */
export async function serveCli(args, options) {
  const { child, output, exited } = spawnCli([...args, '--port', '0'], options);
  await Promise.race([once(child.stdout, 'data'), exited.then(({ stderr }) => Promise.reject(new Error(stderr)))]);
  const url = /http:\/\/\S+/.exec(output.stdout.split('\n')[0])[0];
  const stop = (signal = 'SIGINT') => {
    child.kill(signal);
    return exited;
  };
  return { url, child, output, stop };
}
