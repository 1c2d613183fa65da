import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { exchangesIn, record, serve } from '../support/harness.js';
import { connect, recordSockets } from '../support/sockets.js';
import { cut, live, tone } from '../support/voice.js';

const PATH = '/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent';
const isComplete = ({ serverContent }) => serverContent?.turnComplete;
const said = (peer) => peer.messages.map(({ json }) => json.serverContent?.outputTranscription?.text ?? '').join('');

async function open({ url }, systemInstruction = 'Answer as a guide.') {
  const peer = await connect(url + PATH);
  await peer.send({ setup: { model: 'models/voice', systemInstruction } }).next();
  return peer;
}

async function ask(mock, prompts, instructions) {
  const peer = await open(mock, instructions);
  for (const text of prompts)
    await peer
      .send({ clientContent: { turns: [{ role: 'user', parts: [{ text }] }], turnComplete: true } })
      .until(isComplete);
  await peer.close();
  return peer;
}

test('speech that interrupts a reply replays at the same byte, however it is cut', async () => {
  /** Replies after each 4800 bytes of audio. The second of those interrupts the first reply. */
  async function detecting(peer) {
    const send = (...contents) =>
      peer.send(...contents.map((serverContent) => Buffer.from(JSON.stringify({ serverContent }))));
    await peer.next();
    peer.send({ setupComplete: {} });
    for (let bytes = 0, message = await peer.next(); message; message = await peer.next()) {
      bytes += Buffer.from(message.json.realtimeInput.audio.data, 'base64').length;
      if (bytes === 4800) send({ inputTranscription: { text: 'Tell' } }, { inputTranscription: { text: ' me' } });
      if (bytes === 4800) send({ outputTranscription: { text: 'Once upon' } });
      if (bytes === 9600) send({ interrupted: true }, { turnComplete: true });
      if (bytes === 9600) send({ outputTranscription: { text: ' Yes?' } }, { modelTurn: {} }, { turnComplete: true });
    }
  }
  async function speak(mock, size) {
    const peer = await open(mock);
    const send = (audio) =>
      peer.send(...cut(audio, size).map((piece) => ({ realtimeInput: { audio: { data: piece.toString('base64') } } })));
    await send(tone(100)).until(({ serverContent }) => serverContent.outputTranscription);
    send(tone(100, 600).subarray(0, -2));
    await sleep(30);
    expect(peer.messages).toHaveLength(4);
    await send(Buffer.alloc(2)).until(isComplete);
    await peer.until(isComplete);
    await peer.close();
    return peer.messages;
  }
  const { mock, result, dir } = await recordSockets(detecting, (recorder) => speak(recorder, 960));
  expect(await speak(mock, 701)).toEqual(result);
  expect(await mock.close()).toMatchObject({ misses: [], drift: [], unused: [] });
  expect(exchangesIn(dir).flatMap(({ reply = [] }) => reply)).toEqual([
    { heard: 'Tell me' },
    { text: 'Once upon' },
    { text: ' Yes?' },
  ]);
});

test('other instructions fail the run, and with a marker are only drift', async () => {
  const { mock } = await recordSockets(live, async (recorder) => {
    for (const prompt of ['Hello', 'U1-a Hello']) await ask(recorder, [prompt]);
  });
  await ask(mock, ['U1-a Hello'], 'Answer as a good guide.');
  expect([mock.summary().drift.length, mock.failures()]).toEqual([1, []]);
  await ask(mock, ['Hello'], 'Answer as a good guide.');
  expect(mock.failures()).toEqual([expect.stringContaining('system prompt')]);
});

test('--missing gives the provider the conversation so far, and records the new turn', async () => {
  const { dir, upstream } = await recordSockets(live, (mock) => ask(mock, ['One']));
  const { result } = await record(upstream.url, (mock) => ask(mock, ['One', 'Two']), { cassettes: dir, missing: true });
  expect(upstream.peers[1].messages.map(({ json }) => json)).toMatchObject([
    { setup: { model: 'models/voice' } },
    { clientContent: { turns: [{ role: 'user' }, { role: 'model' }], turnComplete: false } },
    { clientContent: { turns: [{ parts: [{ text: 'Two' }] }] } },
  ]);
  expect(said(result)).toBe('You said One and I heard it well.You said Two and I heard it well.');
  expect((await ask(await serve({ cassettes: dir }), ['One', 'Two'])).messages).toEqual(result.messages);
});

test('--missing sends an unknown API the earlier messages again', async () => {
  async function summing(peer) {
    for (let sum = 0, message = await peer.next(); message; message = await peer.next()) {
      sum += message.json;
      peer.send(`${sum}`);
    }
  }
  async function add({ url }, numbers) {
    const peer = await connect(`${url}/sum`);
    for (const number of numbers) await peer.send(number).next();
    await peer.close();
    return peer.texts;
  }
  const { dir, upstream } = await recordSockets(summing, (mock) => add(mock, [1, 2]));
  const { result } = await record(upstream.url, (mock) => add(mock, [1, 5, 1]), { cassettes: dir, missing: true });
  const mock = await serve({ cassettes: dir });
  expect([result, await add(mock, [1, 5, 1]), await add(mock, [1, 2])]).toEqual([
    ['1', '6', '7'],
    ['1', '6', '7'],
    ['1', '3'],
  ]);
});

test('a reconnection after a close gets the next session, and not the same close', async () => {
  let connections = 0;
  const flaky = async (peer) => {
    if (++connections > 1) return live(peer);
    await peer.next();
    peer.send({ setupComplete: {} }).socket.close(1011, 'Internal error');
  };
  const use = async (mock) => [await (await open(mock)).closed, said(await ask(mock, ['Hi']))];
  const { mock, result } = await recordSockets(flaky, use);
  expect(result[0]).toEqual({ code: 1011, reason: 'Internal error' });
  expect(await use(mock)).toEqual(result);
});

test('a session that the provider refuses at its setup does not replace one that worked', async () => {
  let isRefused = false;
  const fickle = async (peer) =>
    isRefused ? peer.next().then(() => peer.socket.close(1008, 'API key not valid')) : live(peer);
  const { dir, upstream, result } = await recordSockets(fickle, (mock) => ask(mock, ['Hi']));
  isRefused = true;
  const { summary } = await record(upstream.url, async (mock) => (await open(mock)).closed, { cassettes: dir });
  expect(summary.notes).toContainEqual(expect.stringContaining('kept'));
  expect((await ask(await serve({ cassettes: dir }), ['Hi'])).messages).toEqual(result.messages);
});

test.each([
  ['while it is idle', []],
  ['during a reply', [{ clientContent: { turns: [{ parts: [{ text: 'Hi' }] }], turnComplete: true } }]],
])("a server's close %s waits for the audio that came before it", async (_, opening) => {
  async function picky(peer) {
    for (let message = await peer.next(); message; message = await peer.next()) {
      const { setup, clientContent } = message.json;
      if (setup) peer.send({ setupComplete: {} });
      else if (clientContent) peer.send({ serverContent: { modelTurn: { parts: [{ text: 'Well' }] } } });
      else peer.socket.close(1007, 'Bad audio');
    }
  }
  async function use(mock) {
    const peer = (await open(mock)).send(...opening);
    await sleep(100);
    expect(peer.socket.readyState).toBe(peer.socket.OPEN);
    return peer.send({ realtimeInput: { audio: { data: 'AAAA' } } }).closed;
  }
  const { mock } = await recordSockets(picky, use);
  expect(await use(mock)).toEqual({ code: 1007, reason: 'Bad audio' });
});
