import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { cassettesIn, cli, ROOT, record, serve } from '../support/harness.js';
import { connect, socketProvider } from '../support/sockets.js';

const FILE = join(ROOT, '../shared/corpus/sockets.jsonl.gz');
const lines = existsSync(FILE) ? gunzipSync(readFileSync(FILE)).toString().trim().split('\n') : [];
const sessions = lines.map((line) => JSON.parse(line));

const fromServer = ({ messages }) => messages.flatMap(({ from, text }) => (from === 'server' ? text : []));

/** Plays one side of a session, each message once the other side has sent all that came before it. */
async function play(peer, { messages }, side, beforeSending = () => undefined) {
  let awaited = 0;
  for (const [at, { from, text }] of messages.entries()) {
    if (from !== side) {
      awaited++;
      await peer.next();
    } else {
      // The last of a run of messages is the one that the other side may be waiting for.
      if (messages[at + 1]?.from !== side) await beforeSending(awaited);
      peer.send(text);
    }
  }
}

/** Runs a session as its client, and checks that no message comes before the client has sent its cause. */
async function visit(url, index) {
  const session = sessions[index];
  const peer = await connect(url + new URL(session.url).pathname, { headers: { 'x-session': index } });
  await play(peer, session, 'client', async (awaited) => {
    await sleep(10);
    expect(peer.texts.length, `session ${index}`).toBe(awaited);
  });
  const closing = await (session.close ? peer.closed : sleep(20).then(() => peer.close()));
  expect(peer.texts, `session ${index}`).toEqual(fromServer(session));
  expect(closing).toEqual(session.close ?? { code: 1000, reason: '' });
}

/** The texts of a session, as a client would join them from their pieces. */
function textsOf(session) {
  const texts = [''];
  for (const event of fromServer(session).map((text) => JSON.parse(text))) {
    const { modelTurn, outputTranscription, turnComplete } = event.serverContent ?? {};
    const parts = modelTurn?.parts.filter(({ thought }) => !thought) ?? [];
    texts[texts.length - 1] += outputTranscription?.text ?? parts.map(({ text }) => text ?? '').join('');
    if (turnComplete || event.toolCall) texts.push('');
    if (/(text|transcript)\.done$|transcription\.completed$/.test(event.type))
      texts.unshift(event.text ?? event.transcript);
  }
  return texts.flatMap((text) => text.split('\n')).map((line) => line.trim());
}

describe.skipIf(sessions.length === 0)('real sessions', () => {
  const upstream = () =>
    socketProvider(async (peer, { headers }) => {
      const session = sessions[headers['x-session']];
      await play(peer, session, 'server');
      if (session.close) peer.socket.close(session.close.code, session.close.reason);
    });
  const visitAll = (mock) => Promise.all(sessions.map((_, index) => visit(mock.urlFor(`s${index}`), index)));

  test('replay with the same messages, none before its cause, and grep finds their text', async () => {
    const { dir, summary } = await record((await upstream()).url, visitAll);
    expect(summary.problems).toEqual([]);
    const cassettes = cassettesIn(dir);
    for (const [index, session] of sessions.entries())
      for (const text of textsOf(session)) expect(cassettes[`s${index}.yaml`], `session ${index}`).toContain(text);
    const mock = await serve({ cassettes: dir, strict: true });
    await visitAll(mock);
    expect(await mock.close()).toMatchObject({ misses: [], drift: [], problems: [], refusals: [], unused: [] });
    expect(await cli(['check', '--isolated', dir])).toMatchObject({
      stdout: expect.not.stringContaining('.yaml'),
      code: 0,
    });
  }, 60_000);

  test('replay from a folder that they all share', async () => {
    const inTurn = async ({ url }) => {
      for (const index of sessions.keys()) await visit(url, index);
    };
    const { dir } = await record((await upstream()).url, inTurn);
    const mock = await serve({ cassettes: dir });
    await inTurn(mock);
    expect(await mock.close()).toMatchObject({ misses: [], drift: [], problems: [] });
  }, 90_000);
});
