import { execFile, spawn } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { runExamples } from '../../src/demo/examples.js';
import { ROOT, serve } from '../support/harness.js';

const run = promisify(execFile);

test('the demo records, and replays the same bytes', async () => {
  expect((await run(process.execPath, ['dist/demo.js'], { cwd: ROOT })).stdout).toContain(
    '6 of 6 replies had the same bytes',
  );
});

test('the request that `npm start` prints is answered', async () => {
  const server = spawn(process.execPath, ['dist/demo.js', 'serve', '--port', '0', '--speed', 'max'], { cwd: ROOT });
  onTestFinished(() => void server.kill());
  let output = '';
  server.stdout.on('data', (chunk) => {
    output += chunk;
  });
  const [curl] = await vi.waitUntil(() => /curl .*/.exec(output), { timeout: 20_000 });
  expect((await run('sh', ['-c', curl])).stdout).toContain('"content":"Tides"');
});

test('the example cassettes are all served', async () => {
  const mock = await serve({ cassettes: `${ROOT}/cassettes`, strict: true });
  const endings = [];
  for await (const { ending } of runExamples(mock.url)) endings.push(ending);
  expect(endings).toEqual(['complete', 'complete', 'complete', 'complete', 'dropped', 'aborted']);
  expect(mock.failures()).toEqual([]);
});
