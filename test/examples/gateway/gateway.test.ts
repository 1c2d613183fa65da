import { fileURLToPath } from 'node:url';
import { startMock } from 'mockllm';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { runGateway } from './gateway.js';
import { anthropicProvider, chatProvider } from './providers.js';

const tools = {
  forecast: ({ city }) => `Sunny in ${city}`,
  dump: () => 'x'.repeat(600),
  broken: () => Promise.reject(new Error('the disk is gone')),
};

describe.each([
  ['Chat', chatProvider],
  ['Anthropic', anthropicProvider],
])('a gateway on %s', (_, providerAt) => {
  let mock: Awaited<ReturnType<typeof startMock>>;
  const run = (prompt, options) =>
    runGateway(providerAt(mock.url), prompt, { tools, clientTools: ['ask_user'], ...options });

  /** What the gateway would bill is what the provider reported. */
  const expectTotalsToAgree = ({ usage, cost }) => expect(mock.turns()).toMatchObject([{ usage, cost }]);

  beforeEach(async () => {
    mock = await startMock({ cassettes: fileURLToPath(new URL('weather.yaml', import.meta.url)) });
  });

  afterEach(async () => {
    // No request missed, and none broke the provider's rules for tool results or thinking.
    expect(mock.failures()).toEqual([]);
    await mock.close();
  });

  test('completes a tool loop', async () => {
    const result = await run('U1-weather Is it warm in Paris?');
    expect(result).toMatchObject({
      outcome: 'completed',
      text: 'It is sunny in Paris.',
      usage: { input: 150, output: 25 },
      cost: 0.75,
    });
    expect(JSON.stringify(mock.journal({ step: 1 })[0].request)).toContain('Sunny in Paris');
    expectTotalsToAgree(result);
  });

  test("hands a client's tool back to the client", async () => {
    mock.script('U1-ask', [{ tool: 'ask_user', args: { question: 'Which city?' } }]);
    const result = await run('U1-ask Weather?');
    expect(result).toMatchObject({ outcome: 'client tools', pending: ['ask_user'], ran: [], cost: null });
    expectTotalsToAgree(result);
  });

  test("runs its own tool and hands back the client's, when one reply calls both", async () => {
    mock.script('U1-both', [[{ tool: 'forecast', args: { city: 'Oslo' } }, { tool: 'ask_user' }]]);
    const result = await run('U1-both Weather?');
    expect(result).toMatchObject({ outcome: 'mixed tools', ran: ['forecast'], pending: ['ask_user'] });
    expectTotalsToAgree(result);
  });

  test('stops at the follow-up limit', async () => {
    const result = await run('U1-loop Weather?', { maxFollowUps: 2 });
    expect(result).toMatchObject({ outcome: 'follow-up limit', usage: { input: 30, output: 15 } });
    expect(mock.journal().map(({ step }) => step)).toEqual([0, 1, 2]);
    expectTotalsToAgree(result);
  });

  test('gives up at its deadline, and hangs up on the provider', async () => {
    mock.script('U1-slow', [{ text: 'Too late.', delay: 60_000 }]);
    expect(await run('U1-slow Weather?', { deadlineMs: 1000 })).toMatchObject({ outcome: 'deadline' });
    expect(await mock.waitFor('U1-slow', 'aborted')).toMatchObject({ text: '', usage: null });
  });

  test("passes on the client's abort", async () => {
    const gate = mock.gate('U1-weather', { step: 1, after: 2 });
    const client = new AbortController();
    const running = run('U1-weather Is it warm in Paris?', { signal: client.signal });
    await gate.reached();
    client.abort();
    expect(await running).toMatchObject({ outcome: 'aborted', ran: ['forecast'] });
    expect(await mock.waitFor('U1-weather', 'aborted')).toMatchObject({ step: 1, text: 'It is' });
  });

  test('tells the model of a tool that failed, and carries on', async () => {
    mock.script('U1-fail', [{ tool: 'broken' }, ({ results }) => `Sorry. ${results[0]}`]);
    const result = await run('U1-fail Try it');
    expect(result).toMatchObject({ outcome: 'completed', text: 'Sorry. Error: the disk is gone' });
    expectTotalsToAgree(result);
  });

  test('stops when tool output passes its budget', async () => {
    mock.script('U1-big', [{ tool: 'dump' }], { repeat: true });
    const result = await run('U1-big Dump it', { outputBudget: 1000 });
    expect(result).toMatchObject({ outcome: 'output budget', ran: ['dump', 'dump'] });
    expectTotalsToAgree(result);
  });

  test('reports a provider error on a later step, and still counts the steps before it', async () => {
    mock.script('U1-flaky', [
      { tool: 'forecast', args: { city: 'Rome' }, usage: { input: 40, output: 9, cost: 0.125 } },
      { error: { status: 503, requestId: 'req_42' } },
    ]);
    const result = await run('U1-flaky Weather?');
    expect(result).toMatchObject({ outcome: 'provider error', status: 503, requestId: 'req_42', cost: 0.125 });
    expect(mock.turns()[0].exchanges).toHaveLength(2);
    expectTotalsToAgree(result);
  });
});
