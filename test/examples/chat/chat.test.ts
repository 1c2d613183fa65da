import { startMock } from 'mockllm';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { createChat } from './chat.js';

let mock: Awaited<ReturnType<typeof startMock>>;
let chat: ReturnType<typeof createChat>;
let shown = '';

beforeEach(async () => {
  mock = await startMock();
  chat = createChat({
    baseURL: `${mock.url}/v1`,
    onShow: (text) => {
      shown = text;
    },
  });
});

afterEach(() => mock.close());

test('a reply that is stopped is stored as it was shown, which is what was sent', async () => {
  mock.script('U1-story', [{ text: ['Once', ' upon', ' a', ' time', ' there', ' was', ' a', ' fox.'] }]);
  // The stream waits after its third delta, so Stop is pressed at the same place in every run.
  const gate = mock.gate('U1-story', { after: 3 });

  const sending = chat.send('U1-story Tell me a story');
  await gate.reached();
  await vi.waitUntil(() => shown === 'Once upon a', { timeout: 20_000 });
  chat.stop();
  await sending;

  const sent = await mock.waitFor('U1-story', 'aborted');
  expect(chat.stored.at(-1)).toMatchObject({ status: 'stopped', content: shown });
  expect(sent).toMatchObject({ text: shown, deltas: 3 });
});

test('the next turn shows the model the part that the user saw, and no more', async () => {
  mock.script('U1-story', ['Once upon a time there was a fox.']);
  mock.script('U2-more', ['…a fox.']);
  mock.fault('U1-story', { drop: 2 });

  await chat.send('U1-story Tell me a story');
  await chat.send('U2-more Go on');

  expect(chat.stored.map(({ status }) => status)).toEqual([undefined, 'failed', undefined, 'complete']);
  expect(mock.journal('U2-more')[0].request.messages[1]).toEqual({ role: 'assistant', content: 'Once upon' });
});

test('a reply that is let through the gate completes', async () => {
  const gate = mock.gate('U1-hello');
  mock.script('U1-hello', ['Hello there, reader.']);

  const sending = chat.send('U1-hello Hi');
  await gate.reached();
  expect(mock.journal()).toMatchObject([{ state: 'started', text: 'Hello' }]);
  gate.open();
  await sending;

  expect(chat.stored.at(-1)).toEqual({ role: 'assistant', content: 'Hello there, reader.', status: 'complete' });
});
