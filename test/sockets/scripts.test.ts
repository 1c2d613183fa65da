import { describe, expect, test } from 'vitest';
import { serve } from '../support/harness.js';
import { connect } from '../support/sockets.js';
import { CREATE, userText } from '../support/voice.js';

const TEXT = 'One two three four';

/** How to ask each API, and what its messages mean. */
const APIS = {
  responses: {
    path: '/v1/responses',
    ask: (input) => [{ type: 'response.create', model: 'm', input }],
    delta: ({ type, delta }) => type === 'response.output_text.delta' && delta,
    isLast: ({ type }) => type === 'response.completed',
  },
  realtime: {
    path: '/v1/realtime?model=m',
    ask: (text) => [userText(text), CREATE],
    delta: ({ type, delta }) => type === 'response.output_text.delta' && delta,
    isLast: ({ type }) => type === 'response.done',
    interruption: { type: 'response.cancel' },
  },
  live: {
    path: '/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent',
    opening: [{ setup: { model: 'models/m' } }],
    ask: (text) => [{ client_content: { turns: [{ role: 'user', parts: [{ text }] }], turn_complete: true } }],
    delta: ({ serverContent }) => serverContent?.modelTurn?.parts[0].text,
    isLast: ({ serverContent }) => serverContent?.turnComplete,
    interruption: { realtimeInput: { activityStart: {} } },
    closesOnError: true,
  },
};

describe.each(Object.entries(APIS))('on a socket of %s', (name, api) => {
  async function ask(step = TEXT, prepare = () => undefined, options) {
    const mock = await serve();
    mock.script('U1-a', [step]);
    mock.script('U2-a', ['Again']);
    const prepared = prepare(mock);
    const peer = await connect(mock.url + api.path, options);
    peer.send(...(api.opening ?? []), ...api.ask('U1-a Count'));
    const text = () => peer.messages.map(({ json }) => (json && api.delta(json)) || '').join('');
    return { mock, peer, text, prepared };
  }
  const isError = (json) => json?.error;

  test('a script answers each turn, in the type of frame that the provider uses', async () => {
    const { peer, text } = await ask();
    await peer.until(api.isLast);
    await peer.send(...api.ask('U2-a More')).until(api.isLast);
    expect(text()).toBe(`${TEXT}Again`);
    expect(new Set(peer.messages.map(({ binary }) => binary))).toEqual(new Set([name === 'live']));
  });

  test('a gate holds a reply', async () => {
    const { mock, peer, text, prepared: gate } = await ask(TEXT, (mock) => mock.gate('U1-a', { after: 2 }));
    await gate.reached();
    await expect.poll(text, { interval: 5 }).toBe('One two');
    expect(mock.journal()).toMatchObject([{ state: 'started', text: 'One two' }]);
    gate.open();
    await peer.until(api.isLast);
    expect(text()).toBe(TEXT);
  });

  test.each([
    [{ drop: 2 }, 1006, 'dropped'],
    [{ end: 2 }, 1000, 'finished'],
  ])('the fault %o closes it with %i', async (fault, code, state) => {
    const { mock, peer, text } = await ask({ text: TEXT, fault });
    expect([(await peer.closed).code, text()]).toEqual([code, 'One two']);
    expect(mock.journal()).toMatchObject([{ state }]);
  });

  test.each([
    [{ status: 429, message: 'Slow down', times: 1 }, ''],
    [{ error: 1, message: 'Slow down', times: 1 }, 'One'],
  ])("the fault %o is the protocol's error, after which a client may try again", async (fault, before) => {
    const { mock, peer, text } = await ask(TEXT, (mock) => mock.fault({}, fault));
    expect([(await peer.until(isError)).error.message, text()]).toEqual(['Slow down', before]);
    if (api.closesOnError) expect(await peer.closed).toEqual({ code: before ? 1011 : 1008, reason: 'Slow down' });
    else {
      await peer.send(api.ask('U1-a Count').at(-1)).until(api.isLast);
      expect(text()).toBe(before + TEXT);
    }
    expect(mock.failures()).toEqual([]);
  });

  test("a fault in the handshake's header strikes the reply", async () => {
    const { peer, text } = await ask(TEXT, undefined, { headers: { 'x-mockllm-fault': 'malformed=1; recut' } });
    await peer.until((json) => json && api.isLast(json));
    expect([peer.texts.filter((one) => one === '{"malformed": ').length, text()]).toEqual([1, TEXT]);
  });

  test('a client that leaves during a stall has aborted', async () => {
    const { mock, peer } = await ask({ text: TEXT, fault: { stall: 1 } });
    await peer.until(api.delta);
    peer.socket.terminate();
    expect(await mock.waitFor('U1-a', 'aborted')).toMatchObject({ text: 'One' });
  });

  test.skipIf(!api.interruption)('a client can interrupt a scripted reply', async () => {
    const { mock, peer, text } = await ask({ text: TEXT, fault: { stall: 1 } });
    await peer.until(api.delta);
    await peer.send(api.interruption).until(api.isLast);
    await peer.send(...api.ask('U2-a More')).until(api.isLast);
    expect(text()).toBe('OneAgain');
    expect(mock.journal().map(({ state }) => state)).toEqual(['aborted', 'finished']);
  });

  test('a message that is no JSON stops nothing', async () => {
    const { peer } = await ask();
    await peer.until(api.isLast);
    await peer.send('{"type":', '[]', Buffer.from([255]), ...api.ask('U2-a More')).until(api.isLast);
  });
});
