import { expect, onTestFinished, test } from 'vitest';
import { LIMITS, MB } from '../../src/base/limits.js';
import { cassettesIn, exchangesIn, serve } from '../support/harness.js';
import { connect, recordSockets } from '../support/sockets.js';
import { appends, realtime, tone } from '../support/voice.js';

function lower(limits) {
  const before = { ...LIMITS };
  Object.assign(LIMITS, limits);
  onTestFinished(() => void Object.assign(LIMITS, before));
}

async function echo(peer) {
  for (let message = await peer.next(); message; message = await peer.next()) peer.send(message.data);
}

test('a message past the limit closes the socket with 1009, and fails the run', async () => {
  const mock = await serve();
  const peer = await connect(`${mock.url}/v1/realtime`);
  expect((await peer.send(Buffer.alloc(32 * MB + 1)).closed).code).toBe(1009);
  expect(mock.failures()).toContainEqual(expect.stringContaining('the client sent a message of over 32 MB'));
});

test("so does one of the provider's", async () => {
  const { result, summary } = await recordSockets(
    (peer) => peer.send(Buffer.alloc(32 * MB + 1)),
    async ({ url }) => {
      const peer = await connect(`${url}/feed`);
      return [await peer.until('error'), await peer.closed];
    },
  );
  expect(result).toMatchObject([{ error: { message: expect.stringContaining('over 32 MB') } }, { code: 1009 }]);
  expect(summary.problems).toHaveLength(1);
});

test.each([
  [{ sessionExchanges: 5 }, 'has had 5 exchanges'],
  [{ sessionBytes: MB }, 'has carried over 1 MB'],
])('a session past %o is refused, and what it recorded is kept', async (limits, message) => {
  lower(limits);
  const { result, summary, dir } = await recordSockets(echo, async ({ url }) => {
    const peer = await connect(`${url}/echo`);
    while (await peer.send(Buffer.alloc(100_000, peer.messages.length)).next());
    return peer;
  });
  expect(result.texts.at(-1)).toContain(message);
  expect((await result.closed).code).toBe(1009);
  expect(summary.problems).toEqual([expect.stringContaining(message)]);
  expect(exchangesIn(dir).length).toBeGreaterThan(4);
});

test('a cassette grows in step with its session', async () => {
  const sizeOf = async (turns) => {
    const { dir } = await recordSockets(realtime({ wordMs: 1 }), async ({ url }) => {
      const peer = await connect(`${url}/v1/realtime`);
      for (let turn = 0; turn < turns; turn++) {
        const [first, ...rest] = appends(tone(200, 200 + turn), 4800);
        await peer.send(first).until('input_audio_buffer.speech_started');
        await peer.send(...rest).until('rate_limits.updated');
      }
    });
    return Object.values(cassettesIn(dir)).join('').length;
  };
  expect(await sizeOf(100)).toBeLessThan(10.1 * (await sizeOf(10)));
});
