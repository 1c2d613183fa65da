import { expect, test } from 'vitest';
import { answering, ask, round, user } from '../support/chat.js';
import { record, serve } from '../support/harness.js';

const MB = 1024 * 1024;

test('a request of 127 MB is recorded and replayed', { timeout: 120_000 }, async () => {
  const messages = [user('Read it'), ...round('read', 'x'.repeat(127 * MB))];
  const { dir } = await record(answering('Done'), (recorder) => ask(recorder, messages));
  expect((await ask(await serve({ cassettes: dir }), messages)).said).toBe('Done');
});
