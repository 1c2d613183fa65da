import { request } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { answering, ask, chunk, frames, SSE, user } from '../support/chat.js';
import { exchangesIn, record, serve } from '../support/harness.js';

const START = frames('one two three').slice(0, 3).join('');
const ERROR = 'data: {"error":{"message":"overloaded"}}\n\n';

const thenDrop = (text) => async (_, response) => {
  if (text !== undefined) response.writeHead(200, SSE).write(text);
  await setTimeout(20);
  response.socket.destroy();
};
const thenEnd = (text) => (_, response) => response.writeHead(200, SSE).end(text);
const seen = ({ status, text, ending }) => ({ status, text, ending });

test.each([
  ['a clean end without the terminal event', thenEnd(START), 'early', 'complete'],
  ['an error event', thenEnd(START + ERROR), 'error', 'complete'],
  ['a drop before the headers', thenDrop(), 'drop', 'dropped'],
  ['a drop after the headers', thenDrop(''), 'drop', 'dropped'],
  ['a drop between frames', thenDrop(START), 'drop', 'dropped'],
  ['a drop inside a frame', thenDrop(`${START}data: {"id":"chatc`), 'drop', 'dropped'],
  [
    'a drop inside a character',
    thenDrop(Buffer.from(START + chunk({ content: 'é' })).subarray(0, -30)),
    'drop',
    'dropped',
  ],
])('%s replays as it happened', async (_, handler, end, ending) => {
  const { dir, result } = await record(handler, (recorder) => ask(recorder, 'Hi'));
  expect(result.ending).toBe(ending);
  expect(exchangesIn(dir)).toMatchObject([{ end }]);
  for (const speed of [1, 'max'])
    expect(seen(await ask(await serve({ cassettes: dir, speed }), 'Hi'))).toEqual(seen(result));
});

/** A provider that sends some text and then waits, and that notes when it is hung up on. */
function waiting(text) {
  const state = { arrived: false, closed: false };
  state.handler = (_, response) => {
    state.arrived = true;
    response.on('close', () => Object.assign(state, { closed: true }));
    if (text) response.writeHead(200, SSE).write(text);
  };
  return state;
}

const hangUpAt = (text) => ({ onChunk: (received) => received === text && 'abort' });

test('an abort is passed upstream, and on replay the connection is held for the client to hang up again', async () => {
  const upstream = waiting(START);
  const { dir } = await record(upstream.handler, async (recorder) => {
    await ask(recorder, 'U1-stop Hi', hangUpAt(START));
    await vi.waitUntil(() => upstream.closed, { timeout: 20_000 });
  });
  expect(exchangesIn(dir)).toMatchObject([{ end: 'abort', reply: [{ text: 'one two th' }] }]);
  const mock = await serve({ cassettes: dir });
  expect((await ask(mock, 'U1-stop Hi', hangUpAt(START))).ending).toBe('aborted');
  expect(await mock.waitFor('U1-stop', 'aborted')).toMatchObject({ text: 'one two th' });

  const impatient = await serve({ cassettes: dir, abortGrace: 30 });
  expect(await ask(impatient, 'U1-stop Hi')).toMatchObject({ text: START, ending: 'dropped' });
  expect(impatient.journal()).toMatchObject([
    { state: 'dropped', message: expect.stringContaining('not within 30 ms') },
  ]);
});

test('a client that hangs up before the headers cancels the upstream call, and is saved as an abort', async () => {
  const upstream = waiting();
  const { dir } = await record(upstream.handler, async ({ url }) => {
    const outgoing = request(`${url}/v1/chat/completions`, { method: 'POST' }).on('error', () => undefined);
    outgoing.end(JSON.stringify({ model: 'gpt-test', stream: true, messages: [user('Hi')] }));
    await vi.waitUntil(() => upstream.arrived, { timeout: 20_000 });
    outgoing.destroy();
    await vi.waitUntil(() => upstream.closed, { timeout: 20_000 });
  });
  expect(exchangesIn(dir)).toMatchObject([{ end: 'abort' }]);
  expect(await ask(await serve({ cassettes: dir, abortGrace: 10 }), 'Hi')).toMatchObject({
    status: undefined,
    ending: 'dropped',
  });
});

test('a client that closes after the terminal event did not abort', async () => {
  const whole = frames('All of it').join('');
  const { dir } = await record(waiting(whole).handler, async (recorder) => {
    await ask(recorder, 'U1-done Hi', hangUpAt(whole));
    await recorder.waitFor('U1-done', 'finished');
  });
  expect(exchangesIn(dir)).toMatchObject([{ end: 'complete' }]);
  expect(await ask(await serve({ cassettes: dir }), 'U1-done Hi')).toMatchObject({ text: whole, ending: 'complete' });
});

test('a stream that is never read is closed with its server, and touches no other', async () => {
  const [mine, other] = [await serve(), await serve()];
  for (const mock of [mine, other]) mock.gate('U1-idle');
  const [unread, bystander] = [mine, other].map((mock) => ask(mock, '@long 3 U1-idle'));
  await Promise.all([mine, other].map((mock) => mock.waitFor('U1-idle', 'started')));
  await mine.close();
  expect((await unread).ending).toBe('dropped');
  other.reset();
  expect(await bystander).toMatchObject({ ending: 'complete', said: 'word1 word2 word3' });
});

test('a 429 and the retry that followed replay in order, and then start over', async () => {
  const { dir, summary } = await record(
    answering((_, { index }) => (index === 0 ? 429 : 'At last')),
    async (recorder) => [await ask(recorder, 'Hi'), await ask(recorder, 'Hi')],
  );
  expect(summary.notes).toEqual([expect.stringContaining('saved a 429 for turn 1 step 0')]);
  const mock = await serve({ cassettes: dir, speed: 4 });
  const replies = [await ask(mock, 'Hi'), await ask(mock, 'Hi'), await ask(mock, 'Hi')];
  expect(replies.map(({ status }) => status)).toEqual([429, 200, 429]);
  expect(replies[0].headers).toMatchObject({ 'retry-after': '1', 'retry-after-ms': '250' });
  expect((await ask(await serve({ cassettes: dir }), 'Hi')).headers['retry-after-ms']).toBe('1');
});
