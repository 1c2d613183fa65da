import OpenAI from 'openai';
import { describe, expect, test } from 'vitest';
import { user } from '../support/chat.js';
import { serve } from '../support/harness.js';
import { recordedFrom } from './support.js';

const create = ({ url }, request) =>
  new OpenAI({ baseURL: `${url}/v1`, apiKey: 'test', maxRetries: 0 }).responses.create({ model: 'm', ...request });

const outputFor = ({ output }, text = 'ok') => ({
  type: 'function_call_output',
  call_id: output[0].call_id,
  output: text,
});

describe('previous_response_id', () => {
  const start = (server, job) => create(server, { instructions: `In /tmp/${job}`, input: `Read /tmp/${job}/x` });
  const follow = (server, response, instructions) =>
    create(server, { instructions, previous_response_id: response.id, input: [outputFor(response)] });
  const recordChain = (instructions) =>
    recordedFrom(
      ({ step }) => (step === 0 ? { tool: 'read', args: {} } : 'Read /tmp/job-A/x'),
      async (recorder) => follow(recorder, await start(recorder, 'job-A'), instructions),
    );

  test('two runs at once each keep their own folder', async () => {
    const mock = await serve({ cassettes: await recordChain() });
    const [one, two] = [await start(mock, 'job-B'), await start(mock, 'job-C')];
    expect((await follow(mock, one)).output_text).toBe('Read /tmp/job-B/x');
    expect((await follow(mock, two)).output_text).toBe('Read /tmp/job-C/x');
    expect(mock.summary().drift).toEqual([]);
  });

  test("a run's retry keeps its folder when another run has started since", async () => {
    const mock = await serve({ cassettes: await recordChain() });
    const one = await start(mock, 'job-B');
    await follow(mock, one);
    await start(mock, 'job-C');
    expect((await follow(mock, one)).output_text).toBe('Read /tmp/job-B/x');
  });

  test('a new server continues from a reply that another served', async () => {
    const cassettes = await recordChain('In /tmp/job-A');
    const first = await serve({ cassettes });
    for (const job of ['job-B', 'job-C']) {
      const response = await start(first, job);
      const mock = await serve({ cassettes });
      expect((await follow(mock, response, `In /tmp/${job}`)).output_text).toBe(`Read /tmp/${job}/x`);
      expect(mock.journal()).toMatchObject([{ turn: 1, step: 1, drift: [] }]);
    }
  });

  test('a folder that only the first request named is rebound in later replies', async () => {
    const run = async (server, job) => {
      const response = await create(server, { input: [{ role: 'developer', content: `Use /tmp/${job}` }, user('Go')] });
      return (await follow(server, response)).output_text;
    };
    const cassettes = await recordedFrom(
      ({ step }) => (step === 0 ? { tool: 'read', args: {} } : 'Used /tmp/job-A'),
      (recorder) => run(recorder, 'job-A'),
    );
    expect(await run(await serve({ cassettes }), 'job-B')).toBe('Used /tmp/job-B');
  });

  test('the same follow-up in two chains gets the answer of its own chain, and in an unknown one none', async () => {
    const more = async (server, first) =>
      (await create(server, { previous_response_id: (await create(server, { input: first })).id, input: 'More' }))
        .output_text;
    let served = 0;
    const cassettes = await recordedFrom(
      () => `Answer ${++served}`,
      async (recorder) => [await more(recorder, 'Cats'), await more(recorder, 'Dogs')],
    );
    const mock = await serve({ cassettes });
    expect([await more(mock, 'Dogs'), await more(mock, 'Cats')]).toEqual(['Answer 4', 'Answer 2']);
    await expect(create(mock, { previous_response_id: 'resp_other', input: 'More' })).rejects.toThrow('no recording');
  });
});

test('tools that an input item adds are tools on offer', async () => {
  const tools = [{ type: 'namespace', name: 'functions', tools: [{ type: 'custom', name: 'exec' }] }];
  const mock = await serve();
  mock.script('U1-a', [{ tool: 'exec', args: 'ls' }]);
  const { output } = await create(mock, {
    input: [{ type: 'additional_tools', role: 'developer', tools }, user('U1-a Go')],
  });
  expect(output).toMatchObject([{ type: 'custom_tool_call', input: 'ls' }]);
  expect(mock.journal()[0].tools).toEqual(['exec']);
});

test('item_reference counts as a reply, and its id tells histories apart', async () => {
  const after = (server, job, id) =>
    create(server, { input: [user(`Pick in /tmp/${job}`), { type: 'item_reference', id }, user('Why?')] });
  const cassettes = await recordedFrom(
    ({ body }) => `Because of ${body.input[1].id}`,
    async (recorder) => [await after(recorder, 'job-A', 'msg_1'), await after(recorder, 'job-A', 'msg_2')],
  );
  const mock = await serve({ cassettes });
  expect((await after(mock, 'job-B', 'msg_2')).output_text).toBe('Because of msg_2');
  expect(mock.journal()).toMatchObject([{ turn: 2, step: 0 }]);
});

test("a stored conversation's tool steps are told apart by the call that each answers", async () => {
  const answer = (server, call_id, output) =>
    create(server, { conversation: 'conv_1', input: [{ type: 'function_call_output', call_id, output }] });
  const cassettes = await recordedFrom(
    ({ body }) => `After ${body.input[0].call_id}`,
    async (recorder) => [await answer(recorder, 'call_1', 'took 3 ms'), await answer(recorder, 'call_2', 'took 4 ms')],
  );
  expect((await answer(await serve({ cassettes }), 'call_2', 'took 3 ms')).output_text).toBe('After call_2');
});
