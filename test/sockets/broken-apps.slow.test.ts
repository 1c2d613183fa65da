import { describe, expect, test, vi } from 'vitest';
import { exchangesIn } from '../support/harness.js';
import { connect, recordSockets } from '../support/sockets.js';
import { appends, CREATE, live, realtime, tone, toolOutput, userText } from '../support/voice.js';

async function open({ url }) {
  const peer = await connect(`${url}/v1/realtime?model=voice`);
  await peer.until('session.created');
  await peer.send({ type: 'session.update', session: { turn_detection: null } }).until('session.updated');
  return peer;
}

/** Sends some messages, and gives the reply once all that follows it has come. */
async function reply(peer, ...messages) {
  const { response } = await peer.send(...messages, CREATE).until('response.done');
  await peer.until('rate_limits.updated');
  return response;
}

/** Records an app, checks that it replays, and gives the failures of a version of it that has a fault. */
async function failuresOf(server, app, fault) {
  const { mock } = await recordSockets(server, (recorder) => app(recorder, {}));
  await app(mock, {});
  expect(mock.failures()).toEqual([]);
  await app(mock, fault).catch(() => undefined);
  await vi.waitFor(() => expect(mock.failures()).not.toEqual([]));
  return mock.failures().join('\n');
}

describe('a tool result', () => {
  test('for a call that Realtime never made is refused', async () => {
    async function app(mock, { id }) {
      const peer = await open(mock);
      const { output } = await reply(peer, userText('How is the weather?'));
      await reply(peer, toolOutput(id ?? output[0].call_id, 'cold'));
      await peer.close();
    }
    expect(await failuresOf(realtime(), app, { id: 'call_other' })).toContain("'call_other' not found");
  });

  test('for a call that Live never made is refused', async () => {
    async function app({ url }, { id }) {
      const peer = await connect(`${url}/ws/GenerativeService.BidiGenerateContent`);
      await peer.send({ setup: { model: 'models/voice' } }).next();
      const turns = [{ role: 'user', parts: [{ text: 'How is the weather?' }] }];
      const { toolCall } = await peer
        .send({ clientContent: { turns, turnComplete: true } })
        .until((one) => one.toolCall);
      const [call] = toolCall.functionCalls;
      const functionResponses = [{ id: id ?? call.id, name: call.name, response: { output: 'cold' } }];
      await peer.send({ toolResponse: { functionResponses } }).until((one) => one.serverContent?.turnComplete);
      await peer.close();
    }
    expect(await failuresOf(live, app, { id: 'call_other' })).toContain("'call_other' not found");
  });

  test('that has changed is a miss, though no reply follows it', async () => {
    async function app(mock, { result = 'cold' }) {
      const peer = await open(mock);
      const { output } = await reply(peer, userText('How is the weather?'));
      await peer.send(toolOutput(output[0].call_id, result)).until('conversation.item.added');
      await peer.close();
    }
    expect(await failuresOf(realtime(), app, { result: 'warm' })).toContain('recorded "cold", now "warm"');
  });
});

test.each([
  ['sends no audio', { audio: [] }],
  ['does not commit its audio', { commit: [] }],
])('a push-to-talk app that %s misses', async (_, fault) => {
  async function app(mock, { audio = appends(tone(200), 4000), commit = [{ type: 'input_audio_buffer.commit' }] }) {
    const peer = await open(mock);
    await reply(peer, ...audio, ...commit);
    await peer.close();
  }
  expect(await failuresOf(realtime(), app, fault)).toContain('no recording answers');
});

test.each(['during', 'after'])('truncating the wrong item %s a reply is a miss', async (when) => {
  async function app(mock, { key = 'item_id' }) {
    const peer = await open(mock);
    const delta = await peer.send(userText('Tell me more'), CREATE).until('response.output_audio.delta');
    if (when === 'after') await peer.until('rate_limits.updated');
    peer.send({ type: 'conversation.item.truncate', item_id: delta[key], audio_end_ms: 20 });
    await peer.until('conversation.item.truncated');
    if (when === 'during') await peer.until('rate_limits.updated');
    await peer.close();
  }
  expect(await failuresOf(realtime({ gap: 30 }), app, { key: 'response_id' })).toMatch(
    /truncate for the item item_\w+\. It now names resp_/,
  );
});

test('a reply that overlaps another is not saved as one that ended early', async () => {
  async function app(mock) {
    const peer = await open(mock);
    await peer.send(userText('Tell me more'), CREATE).until('response.output_audio.delta');
    await peer.send({ ...CREATE, response: { conversation: 'none' } }).until('response.done');
    await peer.until('response.done');
    await peer.until('rate_limits.updated');
    await reply(peer, userText('Thanks'));
    await peer.close();
    return peer.texts;
  }
  const { mock, dir, result } = await recordSockets(realtime({ gap: 20 }), app);
  expect(new Set(exchangesIn(dir).map(({ end }) => end))).toEqual(new Set(['complete']));
  expect(await app(mock)).toEqual(result);
});
