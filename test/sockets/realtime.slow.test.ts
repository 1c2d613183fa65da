import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { audioIn } from '../../src/cassette/audio.js';
import { openRecording, renderRecording } from '../../src/cassette/recording.js';
import { cassettesIn, editCassettes, exchangesIn, folder, record, serve } from '../support/harness.js';
import { connect, recordSockets, socketProvider } from '../support/sockets.js';
import { appends, CREATE, realtime, tone, toolOutput, userText } from '../support/voice.js';

const CLEAN = { misses: [], drift: [], failingDrift: [], refusals: [], problems: [] };
const TOOLS = [{ type: 'function', name: 'get_weather', parameters: { type: 'object' } }];
const update = (session) => ({ type: 'session.update', session });
const saidIn = ({ response }) => response.output[0].content?.[0].transcript;

async function open({ url }, session = {}) {
  const peer = await connect(`${url}/v1/realtime?model=voice`, { headers: { authorization: 'Bearer dummy' } });
  await peer.until('session.created');
  await peer.send(update({ instructions: 'Answer as a guide.', tools: TOOLS, ...session })).until('session.updated');
  return peer;
}

/** Leaves once the server has said all that follows a reply. */
async function leave(peer) {
  await peer.until('rate_limits.updated');
  await peer.close();
  return peer;
}

async function askWeather(mock, { result = 'cold', prompt = 'How is the weather?', ...session } = {}) {
  const peer = await open(mock, session);
  const { response } = await peer.send(userText(prompt), CREATE).until('response.done');
  await peer.until('rate_limits.updated');
  peer.said = saidIn(await peer.send(toolOutput(response.output[0].call_id, result), CREATE).until('response.done'));
  return leave(peer);
}

/** Says each utterance in pieces, with the next piece sent only after a moment. */
async function talk(mock, utterances, size, session) {
  const peer = await open(mock, session);
  peer.said = [];
  for (const audio of utterances) {
    for (const message of appends(audio, size)) {
      expect(peer.types.filter((type) => type === 'response.created')).toHaveLength(peer.said.length);
      peer.send(message);
      await sleep(2);
    }
    peer.said.push(saidIn(await peer.until('response.done')));
    await peer.until('rate_limits.updated');
  }
  await peer.close();
  return peer;
}

describe('a typed conversation', () => {
  test('replays the same messages, and reads as a transcript in one cassette', async () => {
    const { mock, result, dir } = await recordSockets(realtime(), askWeather);
    expect((await askWeather(mock)).texts).toEqual(result.texts);
    expect(Object.keys(cassettesIn(dir))).toEqual(['ws-openai-realtime.yaml']);
    expect(exchangesIn(dir).filter(({ http }) => !http)).toMatchObject([
      { prompt: 'How is the weather?', reply: [{ tool: 'get_weather', args: '{"city":"Oslo"}' }] },
      { later: [{ result: 'cold' }], reply: [{ text: 'It is cold in Oslo today.' }] },
    ]);
    expect(mock.journal().at(-1)).toMatchObject({
      method: 'WS',
      api: 'openai-realtime',
      model: 'voice',
      step: 1,
      state: 'finished',
      text: 'It is cold in Oslo today.',
      usage: { input: 20, output: 10 },
    });
    expect(await mock.close()).toMatchObject({ ...CLEAN, unused: [] });
  });

  test('keeps the audio of a reply exactly, even where its text is edited', async () => {
    const { dir } = await recordSockets(realtime(), askWeather);
    const exchange = exchangesIn(dir).at(-1);
    const bytes = Buffer.concat([0, 1, 2, 3, 4, 5].map((at) => tone(20, 300 + 20 * at)));
    const take = renderRecording(openRecording(exchange, exchange.wire));
    expect(audioIn(take, 'openai-realtime')).toEqual({ encoding: 'pcm', rate: 24_000, bytes });
    editCassettes(dir, (text) => text.replace('It is cold in Oslo', 'It is very, very cold in Oslo'));
    const { said, messages } = await askWeather(await serve({ cassettes: dir }));
    const audio = messages.filter(({ json }) => json.type === 'response.output_audio.delta');
    expect(said).toBe('It is very, very cold in Oslo today.');
    expect(Buffer.concat(audio.map(({ json }) => Buffer.from(json.delta, 'base64')))).toEqual(bytes);
  });

  test.each([
    [{ result: 'warm' }, /the result of get_weather: recorded "cold", now "warm"/],
    [{ prompt: 'How is the weather in Rome?' }, /user message 1/],
    [{ instructions: '' }, /system prompt: it is gone/],
  ])('with %o is a miss: an error with the explanation, and then a close', async (change, why) => {
    const { mock } = await recordSockets(realtime(), askWeather);
    await expect(askWeather(mock, change)).rejects.toThrow(/socket closed.*"type":"error".*no recording answers/);
    expect(mock.failures()).toHaveLength(1);
    expect(mock.summary().misses).toEqual([expect.stringMatching(why)]);
  });

  test('with other instructions is served and fails the run, until that is accepted', async () => {
    const { mock, dir } = await recordSockets(realtime(), askWeather);
    const changed = { instructions: 'Answer as a local guide.' };
    const peer = await askWeather(mock, changed);
    expect(peer.messages[1].json.session).toMatchObject(changed);
    expect(mock.summary().failingDrift).toEqual(Array(2).fill(expect.stringContaining('system prompt')));
    const accepting = await serve({ cassettes: dir, accept: true });
    await askWeather(accepting, changed);
    await accepting.close({ passed: true });
    const later = await serve({ cassettes: dir });
    expect((await askWeather(later, changed)).said).toBe(peer.said);
    expect(await later.close()).toMatchObject({ ...CLEAN, unused: [] });
  });

  test('has its per-run values rebound', async () => {
    const ask = async (mock, id) => {
      const peer = await open(mock);
      const said = saidIn(await peer.send(userText(`Find ${id}`), CREATE).until('response.done'));
      await leave(peer);
      return said;
    };
    const [was, is] = [crypto.randomUUID(), crypto.randomUUID()];
    const { mock } = await recordSockets(realtime(), (recorder) => ask(recorder, was));
    expect(await ask(mock, is)).toBe(`You said Find ${is} and I heard it well.`);
    expect(await mock.close()).toMatchObject(CLEAN);
  });

  test('is told from another that opens alike, in any order and at once', async () => {
    const results = ['cold', 'warm', 'wet'];
    const { mock } = await recordSockets(realtime(), async (recorder) => {
      for (const result of results) await askWeather(recorder, { result });
    });
    const order = [...results, ...results].reverse();
    const peers = await Promise.all(order.map((result) => askWeather(mock, { result })));
    expect(peers.map(({ said }) => said)).toEqual(order.map((result) => `It is ${result} in Oslo today.`));
    for (const { types } of peers) expect(types.filter((type) => type === 'conversation.item.added')).toHaveLength(2);
    expect(await mock.close()).toMatchObject(CLEAN);
  });
});

describe('speech', () => {
  const UTTERANCES = [tone(200, 440), tone(200, 660)];

  test.each([9600, 4800, 1001, 333])('replays when its audio is cut into pieces of %i bytes', async (size) => {
    const { mock, result, dir } = await recordSockets(realtime(), (recorder) => talk(recorder, UTTERANCES, 960));
    expect((await talk(mock, UTTERANCES, size)).texts).toEqual(result.texts);
    expect(await mock.close()).toMatchObject({ ...CLEAN, unused: [] });
    expect(exchangesIn(dir).at(-1).reply[0].heard).toMatch(/^This is utterance \d+\.$/);
  });

  test('finds its own session among those that begin with the same audio', async () => {
    const spoken = [300, 500, 700].map((pitch) => [Buffer.concat([Buffer.alloc(4800), tone(100, pitch)])]);
    const said = [];
    const { mock } = await recordSockets(realtime(), async (recorder) => {
      for (const one of spoken) said.push((await talk(recorder, one, 960)).said);
    });
    expect(new Set(said.flat()).size).toBe(3);
    for (const at of [2, 0, 1]) expect((await talk(mock, spoken[at], 700)).said).toEqual(said[at]);
    await expect(talk(mock, [tone(200, 900)], 960)).rejects.toThrow('more than one recording could answer');
  });

  test.each([
    ['other', tone(200, 880)],
    ['shorter', tone(120, 440)],
  ])('is drift where its audio is %s', async (_, audio) => {
    const { mock, result } = await recordSockets(realtime(), (recorder) => talk(recorder, [UTTERANCES[0]], 960));
    expect((await talk(mock, [audio], 960)).texts).toEqual(result.texts);
    expect(await mock.close()).toMatchObject({
      misses: [],
      drift: expect.arrayContaining([expect.stringContaining('input audio')]),
    });
  });

  test('that no session had is a miss, and is not waited on for ever', async () => {
    const { mock } = await recordSockets(realtime(), (recorder) => talk(recorder, [UTTERANCES[0]], 960));
    await expect(talk(mock, UTTERANCES, 960)).rejects.toThrow('no recording answers turn 2');
  });

  test('is not answered for the noise that came during the reply before', async () => {
    const use = async (mock, noise) => {
      const peer = await open(mock);
      await peer.send(...appends(UTTERANCES[0], 9600)).until('response.created');
      await peer.send(...appends(tone(noise), 960)).until('rate_limits.updated');
      await sleep(50);
      expect(peer.types.filter((type) => type === 'response.created')).toHaveLength(1);
      return (await leave(peer.send(...appends(UTTERANCES[1], 9600)))).types;
    };
    const { mock, result } = await recordSockets(realtime({ gap: 10 }), (recorder) => use(recorder, 60));
    expect(await use(mock, 40)).toEqual(result);
  });

  test('that the client commits is one request, whatever its length', async () => {
    const push = async (mock, audio) => {
      const peer = await open(mock, { turn_detection: null });
      await peer.send(...appends(audio, 4000), { type: 'input_audio_buffer.commit' }, CREATE).until('response.done');
      return (await leave(peer)).texts;
    };
    const { mock, result } = await recordSockets(realtime(), (recorder) => push(recorder, tone(300)));
    expect(await push(mock, tone(300))).toEqual(result);
    expect(mock.summary()).toMatchObject(CLEAN);
    expect(await push(mock, tone(400))).toEqual(result);
    expect(mock.summary()).toMatchObject({
      misses: [],
      drift: expect.arrayContaining([expect.stringContaining('input audio')]),
    });
  });

  test('may go on unanswered until the client leaves', async () => {
    const trail = async (mock, ms) => {
      const peer = await open(mock);
      await peer.send(...appends(UTTERANCES[0], 9600)).until('rate_limits.updated');
      await sleep(20);
      await peer.send(...appends(Buffer.alloc(ms * 48), 960)).close();
    };
    const quiet = (peer) => realtime()(Object.assign(peer, { next: withoutSilence(peer.next.bind(peer)) }));
    const withoutSilence = (next) => async () => {
      for (let message = await next(); ; message = await next())
        if (!message?.json.audio?.startsWith('AAAAAAAA')) return message;
    };
    const { mock } = await recordSockets(quiet, (recorder) => trail(recorder, 100));
    await trail(mock, 180);
    expect(await mock.close()).toMatchObject({ ...CLEAN, unused: [] });
  });
});

describe('barge-in', () => {
  async function interrupt(mock, { ms, id, cancels = true }) {
    const peer = await open(mock);
    peer.send(userText('Tell me all about the old town and its harbour'), CREATE);
    const { item_id } = await peer.until('response.output_audio.delta');
    await peer.until('response.output_audio.delta');
    const truncate = { type: 'conversation.item.truncate', item_id, content_index: 0, audio_end_ms: ms };
    if (cancels) peer.send({ type: 'response.cancel', event_id: `${id}1` }, truncate);
    const { response } = await peer.until('response.done');
    await peer.until('rate_limits.updated');
    const { error } = await peer.send({ type: 'response.cancel', event_id: `${id}2` }).until('error');
    const said = saidIn(await peer.send(userText('Thanks'), CREATE).until('response.done'));
    const truncated = peer.messages.find(({ json }) => json.type === 'conversation.item.truncated').json;
    await leave(peer);
    return { status: response.status, echoed: [truncated.audio_end_ms, error.event_id], said, types: peer.types };
  }
  const recorded = (replay) =>
    recordSockets(realtime({ gap: 30 }), (mock) => interrupt(mock, { ms: 41, id: 'a' }), { replay });

  test.each(['max', 1])("replays at speed %s, with the client's clock and event ids", async (speed) => {
    const { mock, result } = await recorded({ speed });
    expect(result).toMatchObject({ status: 'cancelled', echoed: [41, 'a2'] });
    expect(await interrupt(mock, { ms: 57, id: 'b' })).toEqual({ ...result, echoed: [57, 'b2'] });
    expect(await mock.close()).toMatchObject({ ...CLEAN, unused: [] });
  });

  test('that the client no longer makes is a miss', async () => {
    const { mock } = await recorded({ abortGrace: 100 });
    await expect(interrupt(mock, { cancels: false })).rejects.toThrow(
      'the client sent response.cancel during the reply',
    );
    expect(mock.failures()).toHaveLength(1);
  });
});

describe('recording', () => {
  const prompts = (dir) =>
    exchangesIn(dir).flatMap(({ http, reply }) => (http ? [] : (reply[0].text ?? reply[0].tool)));

  test('again replaces the session', async () => {
    const { url } = await socketProvider(realtime());
    const cassettes = folder();
    const under = (result) => (mock) => askWeather({ url: mock.urlFor('weather') }, { result });
    await record(url, under('cold'), { cassettes });
    const { result } = await record(url, under('warm'), { cassettes });
    expect(prompts(cassettes)).toEqual(['get_weather', 'It is warm in Oslo today.']);
    const mock = await serve({ cassettes });
    expect(await under('warm')(mock)).toMatchObject({ types: result.types, said: result.said });
  });

  test('again leaves no answer behind that the new session has in another take', async () => {
    const cassettes = folder();
    const ask = async (mock) => {
      const peer = await open({ url: mock.urlFor('hello') });
      peer.send(userText('Hello'));
      await sleep(50);
      return (await leave(peer.send(CREATE))).types;
    };
    /** Answers an item only together with the request that follows it. */
    const late = (peer) => {
      const [next, held] = [peer.next.bind(peer), []];
      peer.next = async () => {
        const message = held.pop() ?? (await next());
        if (message?.json.item) held.push(await next());
        return message;
      };
      return realtime()(peer);
    };
    await record((await socketProvider(realtime())).url, ask, { cassettes });
    const { result } = await record((await socketProvider(late)).url, ask, { cassettes });
    expect(await ask(await serve({ cassettes }))).toEqual(result);
  });

  test('with --missing calls nobody for what is there, and brings the provider up to date for the rest', async () => {
    const { dir, upstream } = await recordSockets(realtime(), askWeather);
    const options = { cassettes: dir, missing: true };
    await record(upstream.url, askWeather, options);
    expect(upstream.peers).toHaveLength(1);
    const { result } = await record(upstream.url, (mock) => askWeather(mock, { result: 'warm' }), options);
    expect(result.said).toBe('It is warm in Oslo today.');
    const items = upstream.peers[1].messages.flatMap(({ json }) => json.item?.type ?? []);
    expect(items).toEqual(['message', 'function_call', 'function_call_output']);
    expect(result.types.filter((type) => type.startsWith('session.'))).toEqual(['session.created', 'session.updated']);
    const mock = await serve({ cassettes: dir });
    expect((await askWeather(mock, { result: 'warm' })).texts).toEqual(result.texts);
    expect((await askWeather(mock)).said).toBe('It is cold in Oslo today.');
    expect(await mock.close({ passed: true, prune: true })).toMatchObject(CLEAN);
  });

  test('with --missing records a new session whole, and --prune removes the old', async () => {
    const { dir, upstream } = await recordSockets(realtime(), askWeather);
    const speak = (mock) => talk(mock, [tone(200)], 960);
    const { result } = await record(upstream.url, speak, { cassettes: dir, missing: true });
    const mock = await serve({ cassettes: dir });
    expect((await speak(mock)).texts).toEqual(result.texts);
    await mock.close({ passed: true, prune: true });
    expect(cassettesIn(dir)['ws-openai-realtime.yaml']).not.toContain('Oslo');
    expect((await speak(await serve({ cassettes: dir }))).texts).toEqual(result.texts);
  });

  test('saves the last exchange of a socket that is still open when the server closes', async () => {
    const { dir, result } = await recordSockets(realtime({ gap: 20 }), async (mock) => {
      const peer = await open(mock);
      await peer.send(userText('Hello there'), CREATE).until('response.output_audio.delta');
      return peer;
    });
    await result.closed;
    expect(exchangesIn(dir).at(-1)).toMatchObject({ end: 'abort', reply: [{ text: expect.stringMatching(/^You/) }] });
  });
});
