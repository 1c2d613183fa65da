import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Pool } from 'undici';
import { DELTAS, GAP_MS } from './traffic.js';

export const here = (path) => fileURLToPath(new URL(path, import.meta.url));
export const BIN = here('../../bin/mockllm.js');
export const CHAT = '/v1/chat/completions';

const scratch = mkdtempSync(join(tmpdir(), 'mockllm-bench-'));
const children = new Set();
process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
  rmSync(scratch, { recursive: true, force: true });
});

export const newFolder = () => mkdtempSync(join(scratch, 'f'));
export const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)];
export const median = (values) => percentile(values, 0.5);

/** The results of running something several times, one after another. */
export async function repeat(times, run) {
  const results = [];
  for (let n = 0; n < times; n++) results.push(await run(n));
  return results;
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function opened(port) {
  const socket = connect({ port, host: '127.0.0.1', noDelay: true });
  await once(socket, 'connect');
  return socket;
}

/** Starts a server in its own process, given its arguments for a port, and waits until it accepts a connection. */
export async function launch(argumentsFor) {
  const port = await freePort();
  const startedAt = performance.now();
  const child = spawn(process.execPath, ['--require', here('probe.cjs'), ...argumentsFor(port).map(String)], {
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    env: {},
  });
  children.add(child);
  for (let up = false; !up; ) {
    if (child.exitCode !== null) throw new Error(`${argumentsFor(port).join(' ')} exited`);
    up = await opened(port).then(
      (socket) => socket.destroy(),
      () => setTimeout(2, false),
    );
  }
  const url = `http://127.0.0.1:${port}`;
  const pool = new Pool(url, { connections: 8 });
  return {
    url,
    port,
    pool,
    startedAt,
    /** Sends a request and checks its answer, so that no server is timed on its errors. Gives the time to its first byte. */
    async post(body, path = CHAT, { least = 1, status = 200 } = {}) {
      const sentAt = performance.now();
      const response = await pool.request({
        method: 'POST',
        path,
        body,
        headers: { 'content-type': 'application/json' },
      });
      const chunks = [];
      let firstByte;
      for await (const chunk of response.body) {
        firstByte ??= performance.now() - sentAt;
        chunks.push(chunk);
      }
      if (response.statusCode === status && chunks.reduce((size, chunk) => size + chunk.length, 0) >= least)
        return firstByte;
      throw new Error(
        `${argumentsFor(port).join(' ')} answered ${response.statusCode}: ${Buffer.concat(chunks).toString().slice(0, 500)}`,
      );
    },
    async usage() {
      child.send('usage');
      return (await once(child, 'message'))[0];
    },
    async stop(signal = 'SIGKILL') {
      await pool.destroy();
      child.kill(signal);
      await once(child, 'exit');
      children.delete(child);
    },
  };
}

/** Starts a server, uses it, and stops it. */
export async function withServer(argumentsFor, use) {
  const server = await launch(argumentsFor);
  return use(server).finally(() => server.stop());
}

/** Calls `send` over eight connections until `count` calls or `ms` have gone. Gives how many were made. */
export async function load(send, count, ms = Number.POSITIVE_INFINITY) {
  const deadline = performance.now() + ms;
  let sent = 0;
  await Promise.all(
    Array.from({ length: 8 }, async () => {
      while (sent < count && performance.now() < deadline) await send(sent++);
    }),
  );
  return sent;
}

/** The server's CPU time for each call of `send`, in microseconds. */
export async function cpuPerRequest(server, send, count, ms) {
  const before = await server.usage();
  const sent = await load(send, count, ms);
  return ((await server.usage()).cpu - before.cpu) / sent;
}

/** The same once the server is warm: the median of three rounds. V8 optimises mockllm only after 1,000 requests. */
export async function warmCpu(server, send, ms = 600) {
  await load(send, 3000, 5000);
  await load(send, 10_000, ms);
  return median(await repeat(3, () => cpuPerRequest(server, send, 10_000, ms)));
}

/** The p99 of how far, in milliseconds, frames arrive from when they are due. Streams begin evenly over one second. */
export async function pacingError(server, streams, bodyOf) {
  const errors = [];
  const sockets = await repeat(streams, () => opened(server.port));
  const stream = async (socket, n) => {
    await setTimeout((n * 1000) / streams);
    const body = bodyOf(n);
    const sentAt = performance.now();
    socket.write(
      `POST ${CHAT} HTTP/1.1\r\nhost: 127.0.0.1:${server.port}\r\ncontent-type: application/json\r\ncontent-length: ${body.length}\r\n\r\n${body}`,
    );
    let frames = 0;
    await new Promise((resolve, reject) => {
      socket.on('close', () => reject(new Error('a stream ended early')));
      socket.on('data', (chunk) => {
        const now = performance.now();
        for (let at = chunk.indexOf('}\n\n'); at >= 0; at = chunk.indexOf('}\n\n', at + 1))
          errors.push(Math.abs(now - sentAt - ++frames * GAP_MS));
        if (frames > DELTAS) resolve();
      });
    });
    socket.destroy();
  };
  await Promise.all(sockets.map(stream));
  return percentile(errors, 0.99);
}

const format = (value) =>
  value === undefined ? '-' : value.toLocaleString('en', { maximumFractionDigits: value < 20 ? 1 : 0 });

/** Starts a Markdown table, and gives the function that prints a row. */
export function table(...headings) {
  console.log(`\n| ${headings.join(' | ')} |\n|${'---|'.repeat(headings.length)}`);
  return (...cells) =>
    console.log(`| ${cells.map((cell) => (typeof cell === 'string' ? cell : format(cell))).join(' | ')} |`);
}
