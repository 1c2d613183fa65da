import { describe, expect, test, vi } from 'vitest';
import { clientNamed, clients } from '../support/clients.js';
import { folder, record, serve } from '../support/harness.js';

const CHUNKS = ['Un ', 'café ', '🌍 ', 'ce ', 'soir'];
const TEXT = CHUNKS.join('');
const header = (fault) => ({ headers: { 'x-mockllm-fault': fault } });

async function scripted(step = {}) {
  const mock = await serve();
  mock.script('U1-x', [{ text: CHUNKS, ...step }]);
  return mock;
}

async function recorded(client) {
  const { dir } = await record((await scripted()).url, (recorder) => client.ask(recorder, 'U1-x'));
  return serve({ cassettes: dir });
}

describe.each(clients())('%s', (_, client) => {
  /** A plain body has no deltas to count, and a JSON array is read only once it is whole. */
  const live = client.stream && client.has('live');
  const sent = (count) => (client.stream ? CHUNKS.slice(0, count).join('') : '');

  test.each([
    ['a script', scripted],
    ['a recording', () => recorded(client)],
  ])('each fault strikes %s', async (_, start) => {
    const mock = await start();
    const attempt = async (fault, options) => [
      await client.attempt(mock, 'U1-x', { ...header(fault), ...options }),
      mock.journal().at(-1),
    ];

    const [dropped, drop] = await attempt('drop=2');
    expect(dropped).toMatchObject({ error: expect.any(String), ...(live && { deltas: CHUNKS.slice(0, 2) }) });
    expect(drop).toMatchObject({ state: 'dropped', text: sent(2), faults: ['drop=2'] });

    const [ended, end] = await attempt('end=3');
    expect(ended.finish).toBeUndefined();
    if (live) expect(ended.deltas).toEqual(CHUNKS.slice(0, 3));
    expect(end).toMatchObject({ state: 'finished', text: sent(3) });

    for (const [count, status] of [
      [0, 500],
      [2, 429],
      [2, 401],
    ]) {
      const [failed, error] = await attempt(`error=${count}; status=${status}; message=It broke`);
      expect(failed).toMatchObject({
        error: expect.stringContaining('It broke'),
        deltas: client.stream ? CHUNKS.slice(0, count) : [],
      });
      expect(error).toMatchObject({ status: client.stream ? 200 : status, text: sent(count) });
    }

    // Ollama's SDK prints a line that it cannot parse, and reads on.
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => undefined);
    const [garbled] = await attempt('malformed=2');
    expect(garbled.text === TEXT && warn.mock.calls.length === 0).toBe(false);
    warn.mockRestore();

    expect((await attempt('recut'))[0]).toMatchObject({ text: TEXT });

    const [paused, pause] = await attempt('stall=2; ms=40');
    expect(paused.text).toBe(TEXT);
    expect(pause.latency).toBeGreaterThanOrEqual(39);

    const [refused] = await attempt('status=503; times=1');
    expect([refused.status, (await attempt('status=503; times=1'))[0].text]).toEqual([503, TEXT]);
  });

  test('a stall lasts until the client gives up', async () => {
    const mock = await scripted({ fault: { stall: 2 } });
    const giveUp = new AbortController();
    const reply = client.attempt(mock, 'U1-x', { signal: giveUp.signal });
    await mock.waitFor('U1-x', 'started');
    giveUp.abort();
    expect((await reply).finish).toBeUndefined();
    expect(await mock.waitFor('U1-x', 'aborted')).toMatchObject({ text: sent(2) });
  });

  test('a fault comes from code or from YAML', async () => {
    const mock = await serve({
      cassettes: folder({ 'a.yaml': 'marker: U1-yaml\nreply: One two\nfault: { error: 1, message: From YAML }\n' }),
    });
    mock.script('U2-code', ['One two']);
    mock.fault('U2-code', { error: 1, message: 'From code' });
    expect((await client.attempt(mock, 'U1-yaml')).error).toContain('From YAML');
    expect((await client.attempt(mock, 'U2-code')).error).toContain('From code');
  });

  test('a gate holds the reply until it is opened', async () => {
    const mock = await scripted();
    const gate = mock.gate('U1-x', { after: 2 });
    let shown = 0;
    const reply = client.ask(mock, 'U1-x', { onDelta: (count) => (shown = count) });
    await gate.reached();
    if (live) await expect.poll(() => shown, { interval: 5 }).toBe(2);
    expect(mock.journal()).toMatchObject([{ state: 'started', text: sent(2) }]);
    gate.open();
    expect((await reply).text).toBe(TEXT);
    expect(await mock.waitFor('U1-x', 'finished')).toMatchObject({ text: TEXT });
  });

  test.runIf(live)('a client that hangs up at a gate has shown what the journal says was sent', async () => {
    const mock = await recorded(client);
    mock.gate('U1-x', { after: 3 });
    const stop = new AbortController();
    const reply = await client.attempt(mock, 'U1-x', {
      signal: stop.signal,
      onDelta: (count) => count === 3 && stop.abort(),
    });
    expect(await mock.waitFor('U1-x', 'aborted')).toMatchObject({ text: reply.deltas.join(''), deltas: 3, cost: null });
  });
});

describe('in any API', () => {
  const chat = clientNamed('OpenAI Chat');

  test('a seeded rate strikes the same attempts in every run', async () => {
    const run = async (seed) => {
      const mock = await scripted({ fault: { status: 500, rate: 0.5, seed } });
      const failed = [];
      while (failed.length < 16) failed.push((await chat.attempt(mock, 'U1-x')).status === 500);
      return failed;
    };
    const first = await run(1);
    expect(new Set(first).size).toBe(2);
    expect(await run(1)).toEqual(first);
    expect(await run(2)).not.toEqual(first);
  });

  test.each(['drop=many', 'dorp=1', 'drop=1; end=2', 'times=2', 'status=200'])(
    'the header "%s" is refused',
    async (fault) => {
      expect(await chat.attempt(await scripted(), 'U1-x', header(fault))).toMatchObject({
        status: 400,
        error: expect.stringContaining('x-mockllm-fault: '),
      });
    },
  );

  test('a gate that no stream reaches says what did arrive', async () => {
    const mock = await scripted();
    const gate = mock.gate('U1-x', { after: 9 });
    await chat.ask(mock, 'U1-x');
    await expect(gate.reached({ timeout: 10 })).rejects.toThrow(/after delta 9.*U1-x.*5 deltas sent/s);
  });

  test('a gate refuses a count or an option that it cannot use', async () => {
    const mock = await serve();
    expect(() => mock.gate('U1-x', { after: -1 })).toThrow(/after/);
    expect(() => mock.gate('U1-x', { afer: 1 })).toThrow(/afer/);
  });
});
