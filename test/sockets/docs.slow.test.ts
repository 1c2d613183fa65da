import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { cassettesIn, cli, folder, ROOT, serve } from '../support/harness.js';
import { connect, socketProvider } from '../support/sockets.js';
import { CREATE, realtime, userText } from '../support/voice.js';

const page = readFileSync(join(ROOT, 'docs/sockets.md'), 'utf8');
const blocks = (language) =>
  Array.from(page.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms')), ([, code]) => code);

test("the page's client, which makes wss:// of its base URL, is recorded and replayed under `run`", async () => {
  const upstream = await socketProvider(realtime());
  const cassettes = folder();
  const command = ['--cassettes', cassettes, '--', process.execPath, '--input-type=module', '-e', blocks('js')[0]];
  const run = (flags, env) => cli(['run', ...flags, ...command], { cwd: ROOT, env });
  const outcome = { code: 0, stdout: 'You said Say hello and I heard it well.\n' };
  const recorded = await run(['--record'], { OPENAI_API_KEY: 'dummy', OPENAI_BASE_URL: `${upstream.url}/v1` });
  expect(recorded).toMatchObject(outcome);
  expect(Object.keys(cassettesIn(cassettes))).toEqual(['ws-openai-realtime.yaml']);
  expect(await run([])).toMatchObject(outcome);
  expect(upstream.peers).toHaveLength(1);
});

test("the page's cassette waits for its interruption, and then closes", async () => {
  const mock = await serve({ cassettes: folder({ 'story.yaml': blocks('yaml')[1] }), strict: true });
  const peer = await connect(`${mock.url}/v1/realtime?model=gpt-realtime`);
  await peer.send(userText('Tell me a story'), CREATE).until(({ delta }) => delta === ' upon');
  await sleep(30);
  expect(peer.types).not.toContain('response.done');
  expect(await peer.send({ type: 'response.cancel' }).until('response.done')).toMatchObject({
    response: { status: 'cancelled' },
  });
  expect(await peer.closed).toEqual({ code: 1001, reason: 'Going away' });
  expect(mock.failures()).toEqual([]);
});
