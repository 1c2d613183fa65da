import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { cassettesIn, folder, record, serve } from '../support/harness.js';
import { connect, socketProvider } from '../support/sockets.js';
import { CREATE, realtime, toolOutput, userText } from '../support/voice.js';

/** A tool round, and then a truncation of the answer. Each message waits for the one before to be answered. */
async function converse(mock, result) {
  const peer = await connect(`${mock.urlFor('weather')}/v1/realtime?model=voice`);
  async function reply({ item, ...message }) {
    const id = `item_${randomUUID().slice(0, 23)}`;
    await peer.send({ ...message, item: { ...item, id }, event_id: randomUUID() }).until('conversation.item.added');
    const { response } = await peer.send(CREATE).until('response.done');
    await peer.until('rate_limits.updated');
    return response.output[0];
  }
  await peer.until('session.created');
  const call = await reply(userText('How is the weather?'));
  const { id, content } = await reply(toolOutput(call.call_id, result));
  const truncate = { type: 'conversation.item.truncate', item_id: id, audio_end_ms: Math.round(performance.now()) };
  expect(await peer.send(truncate).until('conversation.item.truncated')).toMatchObject({ item_id: id });
  await peer.close();
  return { call: call.call_id, said: content[0].transcript };
}

async function recordTwice(second) {
  const [{ url }, cassettes] = [await socketProvider(realtime()), folder()];
  const { result: first } = await record(url, (mock) => converse(mock, 'cold'), { cassettes });
  const before = cassettesIn(cassettes);
  await record(url, (mock) => converse(mock, second), { cassettes });
  return { cassettes, first, before };
}

test('recording an unchanged session again changes no file, though all its ids are new', async () => {
  const { cassettes, before } = await recordTwice('cold');
  expect(cassettesIn(cassettes)).toEqual(before);
});

test('a session that changes halfway keeps its first steps, and the rest go on from those', async () => {
  const { cassettes, first } = await recordTwice('warm');
  const mock = await serve({ cassettes });
  expect(await converse(mock, 'warm')).toEqual({ call: first.call, said: 'It is warm in Oslo today.' });
  expect(await mock.close()).toMatchObject({ misses: [], drift: [], refusals: [], unused: [] });
});

test('a message that waits for the rest of its burst still reaches the server when the client leaves', async () => {
  const { url, peers } = await socketProvider(realtime());
  await record(url, async (mock) => {
    const peer = await connect(`${mock.url}/v1/realtime?model=voice`);
    await peer.until('session.created');
    await peer.send(userText('Goodbye')).close();
    await peers[0].closed;
  });
  expect(peers[0].types).toEqual(['conversation.item.create']);
});

test('nor does recording a barge-in again change a file', async () => {
  const words = ['Once', ' upon'];
  /** Sends two words, and ends the reply only once it has been truncated. */
  async function server(peer) {
    const [id, item_id] = [randomUUID(), randomUUID()];
    await peer.send({ type: 'session.created' }).until('response.create');
    peer.send({ type: 'response.created', response: { id } });
    for (const delta of words) peer.send({ type: 'response.output_text.delta', item_id, delta });
    await peer.until('conversation.item.truncate');
    peer.send({ type: 'response.done', response: { id, status: 'cancelled' } });
  }
  async function interrupt(mock) {
    const peer = await connect(`${mock.url}/v1/realtime?model=voice`);
    await peer.until('session.created');
    const { item_id } = await peer.send(userText('Go on'), CREATE).until(({ delta }) => delta === words[1]);
    await peer.send({ type: 'conversation.item.truncate', item_id }).until('response.done');
    await peer.close();
  }
  const { url } = await socketProvider(server);
  const { dir } = await record(url, interrupt);
  const before = cassettesIn(dir);
  await record(url, interrupt, { cassettes: dir });
  expect(cassettesIn(dir)).toEqual(before);
});
