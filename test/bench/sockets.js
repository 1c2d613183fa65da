// Voice sessions on WebSockets: how well many are paced at once, and what a long one costs beside a short one.
import { randomBytes } from 'node:crypto';
import { on, once } from 'node:events';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { startMock } from 'mockllm';
import { WebSocket, WebSocketServer } from 'ws';
import { appends, CREATE, realtime, tone } from '../support/voice.js';
import { BIN, here, median, newFolder, percentile, repeat, table, withServer } from './measure.js';

const PATH = '/v1/realtime?model=voice';
const CASSETTE = 'ws-openai-realtime.yaml';
const GAP_MS = 20;
const CHUNKS = 150;
/** Bytes of 16-bit audio at 24 kHz. */
const BYTES_PER_MS = 48;

/** One end of a socket, as the stand-in and the client use it. */
function peerOf(socket) {
  const messages = on(socket, 'message', { close: ['close'] });
  const next = async () => {
    const { value } = await messages.next();
    return value && { json: JSON.parse(value[0]) };
  };
  return {
    next,
    send: (json) => socket.send(JSON.stringify(json)),
    async until(wanted) {
      for (let type; type !== wanted; ) {
        const { json } = await next();
        if (json.type === 'error') throw new Error(json.error.message);
        type = json.type;
      }
    },
  };
}

async function withProvider(handler, use) {
  const server = new WebSocketServer({ port: 0, host: '127.0.0.1' });
  await once(server, 'listening');
  server.on('connection', (socket) => handler(peerOf(socket)));
  return use(`http://127.0.0.1:${server.address().port}`).finally(() => server.close());
}

async function closed(socket) {
  socket.close();
  await once(socket, 'close');
}

/** A reply of audio alone, as its messages, and a cassette that sends one of them every `GAP_MS`. */
async function pacedReply() {
  const place = { response_id: 'resp_1', item_id: 'item_1', output_index: 0, content_index: 0 };
  const audio = () => randomBytes(GAP_MS * BYTES_PER_MS).toString('base64');
  const events = [
    { type: 'response.created', response: { id: 'resp_1' } },
    ...Array.from({ length: CHUNKS }, () => ({ type: 'response.output_audio.delta', ...place, delta: audio() })),
    { type: 'response.done', response: { id: 'resp_1', status: 'completed', output: [] } },
  ];
  const cassettes = newFolder();
  await withProvider(
    (peer) => peer.next().then(() => events.forEach(peer.send)),
    async (upstream) => {
      const recorder = await startMock({ record: true, upstream, cassettes });
      const socket = new WebSocket(recorder.url + PATH);
      const peer = peerOf(socket);
      await once(socket, 'open');
      peer.send(CREATE);
      await peer.until('response.done');
      await closed(socket);
      await recorder.close();
    },
  );
  const [file, ready] = [join(cassettes, CASSETTE), join(newFolder(), 'messages.json')];
  writeFileSync(file, readFileSync(file, 'utf8').replace(/"ms": "[^"]*"/, `"ms": "${GAP_MS}x${events.length}"`));
  writeFileSync(ready, JSON.stringify(events.map((event) => JSON.stringify(event))));
  return { cassettes, ready };
}

/** The p99 of how far, in milliseconds, messages arrive from when they are due. Each client's microphone is open. */
async function pacingError({ url }, sessions) {
  const errors = [];
  const microphone = JSON.stringify(appends(tone(100), 100 * BYTES_PER_MS)[0]);
  const sockets = Array.from({ length: sessions }, () => new WebSocket(url + PATH));
  await Promise.all(sockets.map((socket) => once(socket, 'open')));
  async function listen(socket, n) {
    await setTimeout((n * 1000) / sessions);
    const sentAt = performance.now();
    socket.send(JSON.stringify(CREATE));
    let count = 0;
    await new Promise((resolve, reject) => {
      socket.on('close', () => reject(new Error('a session ended early')));
      socket.on('message', () => {
        errors.push(Math.abs(performance.now() - sentAt - ++count * GAP_MS));
        if (count === CHUNKS + 2) resolve();
        else if (count % 5 === 0) socket.send(microphone);
      });
    });
    await closed(socket);
  }
  await Promise.all(sockets.map(listen));
  return percentile(errors, 0.99);
}

/** A turn is three seconds of the user's speech, in pieces of 20 ms, and about as much of the model's. */
const TURN = { turnBytes: 3000 * BYTES_PER_MS, wordMs: 333 };
const TURNS_PER_MINUTE = 10;

/** Holds a spoken conversation as fast as the server allows, and gives the server's CPU time in milliseconds. */
async function converse(server, minutes, settled = () => undefined) {
  const before = await server.usage();
  const socket = new WebSocket(server.url + PATH);
  const peer = peerOf(socket);
  await peer.until('session.created');
  for (let turn = 0; turn < minutes * TURNS_PER_MINUTE; turn++) {
    const [first, ...rest] = appends(tone(3000, 200 + turn), GAP_MS * BYTES_PER_MS);
    peer.send(first);
    await peer.until('input_audio_buffer.speech_started');
    rest.forEach(peer.send);
    await peer.until('rate_limits.updated');
  }
  await closed(socket);
  await settled();
  return ((await server.usage()).cpu - before.cpu) / 1000;
}

/** What a session of some minutes costs to record, to store and to replay. */
function costsOf(minutes) {
  const cassettes = newFolder();
  const file = join(cassettes, CASSETTE);
  // The last turn is known by its number, and is in the file once everything before it is.
  const lastReply = new RegExp(`^turn: ${minutes * TURNS_PER_MINUTE}\\nstep: 0\\nprompt`, 'm');
  const allSaved = async () => {
    while (!lastReply.test(readFileSync(file, 'latin1'))) await setTimeout(200);
  };
  return withProvider(realtime(TURN), async (upstream) => {
    const recording = await withServer(
      (port) => [BIN, 'record', '--port', port, '--upstream', upstream, cassettes],
      (server) => converse(server, minutes, allSaved),
    );
    const replay = await withServer(
      (port) => [BIN, 'replay', '--port', port, '--speed', 'max', cassettes],
      (server) => converse(server, minutes),
    );
    return [recording, replay, statSync(file).size / 2 ** 20];
  });
}

export async function sockets() {
  const { cassettes, ready } = await pacedReply();
  const servers = {
    'bare ws': (port) => [here('bare-sockets.js'), port, GAP_MS, ready],
    mockllm: (port) => [BIN, 'replay', '--port', port, cassettes],
  };
  const paced = table('p99 pacing error, ms', '10 audio sessions', '100');
  for (const [name, argumentsFor] of Object.entries(servers)) {
    const errorWith = (server, sessions) => repeat(3, () => pacingError(server, sessions)).then(median);
    paced(name, ...(await withServer(argumentsFor, (server) => repeat(2, (n) => errorWith(server, 10 ** (n + 1))))));
  }
  const row = table('A voice session', '1 minute', '10 minutes', 'Ratio');
  const [short, long] = [await costsOf(1), await costsOf(10)];
  for (const [at, name] of ['Recording, CPU ms', 'Replay, CPU ms', 'Cassette, MB'].entries())
    row(name, short[at], long[at], long[at] / short[at]);
}
