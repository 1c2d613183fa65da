import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { ROOT, send, serve } from '../support/harness.js';
import expected from './format-1/expected.json' with { type: 'json' };

const cassettes = `${ROOT}/test/cassette/format-1`;
const post = (mock, path, body) => send(mock.url + path, { body: body.replace('LONG', 'A long prompt. '.repeat(600)) });

test('a cassette of format 1 replays the bytes that it was recorded from, with no drift', async () => {
  const mock = await serve({ cassettes, strict: true });
  for (const { path, body, ...recorded } of expected) {
    const { status, bytes } = await post(mock, path, body);
    expect({ path, status, sha256: createHash('sha256').update(bytes).digest('hex') }).toEqual({ path, ...recorded });
  }
  expect(mock.failures()).toEqual([]);
});

test('and is rebound in another run', async () => {
  const mock = await serve({ cassettes });
  const [{ path, body }] = expected;
  await post(mock, path, body.replace('job-A1b2C3', 'job-Z9y8X7').replace('U1-a1b2', 'U1-z9y8'));
  expect(mock.journal()).toMatchObject([{ drift: [], toolCalls: [{ args: '{"path":"/tmp/job-Z9y8X7/notes"}' }] }]);
});
