import { connect } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { answering, ask } from '../support/chat.js';
import { exchangesIn, provider, record } from '../support/harness.js';

test('the time taken to connect is not recorded', async () => {
  const upstream = await provider(answering('Hello'));
  const proxy = await provider(() => undefined);
  let connectedAt = 0;
  proxy.server.on('connect', async (_, client) => {
    await setTimeout(300);
    const tunnel = connect(upstream.server.address().port, '127.0.0.1');
    onTestFinished(() => void [client, tunnel].map((socket) => socket.destroy()));
    connectedAt = performance.now();
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    client.pipe(tunnel).pipe(client);
  });
  vi.stubEnv('http_proxy', proxy.url);
  for (const name of ['no_proxy', 'NO_PROXY']) vi.stubEnv(name, '');
  const { dir, result: sinceConnected } = await record(upstream.url, async (recorder) => {
    expect((await ask(recorder, 'Hi')).said).toBe('Hello');
    return performance.now() - connectedAt;
  });
  expect(connectedAt).toBeGreaterThan(0);
  expect(exchangesIn(dir)[0].wire.wait).toBeLessThanOrEqual(Math.ceil(sinceConnected));
});
