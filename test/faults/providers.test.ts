import { createXai } from '@ai-sdk/xai';
import { Mistral } from '@mistralai/mistralai';
import { stepCountIs, tool } from 'ai';
import OpenAI from 'openai';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { readByAiSdk, stepsOf } from '../support/ai-sdk.js';
import { clientNamed, clients } from '../support/clients.js';
import { cli, editCassettes, record, send, serve } from '../support/harness.js';

const json = (response, body, headers) =>
  response.writeHead(200, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
const responsesAt = ({ url }) => new OpenAI({ baseURL: `${url}/v1`, apiKey: 'dummy', maxRetries: 0 }).responses;
const responseOf = (id, output, status = 'completed') => ({
  ...{ id, object: 'response', created_at: 1, model: 'm', status, output },
  usage: { input_tokens: 5, output_tokens: 2, total_tokens: 7 },
});
const messageOf = (text, annotations = []) => ({
  ...{ id: 'msg_1', type: 'message', role: 'assistant', status: 'completed' },
  content: [{ type: 'output_text', text, annotations }],
});
const call = (id, more) => ({ type: 'function_call', call_id: id, name: 'read', arguments: '{}', ...more });
const output = (id, text = 'ok') => ({ type: 'function_call_output', call_id: id, output: text });
const USER = { role: 'user', content: 'Go' };

describe('conformance serves what it cannot know to be wrong', () => {
  test('the follow-up to a background response whose call came by polling', async () => {
    const upstream = ({ method, body }, response) => {
      if (method === 'GET') return json(response, responseOf('resp_1', [call('call_1')]));
      json(response, body.background ? responseOf('resp_1', [], 'queued') : responseOf('resp_2', [messageOf('Done.')]));
    };
    const app = async (server, runId) => {
      const responses = responsesAt(server);
      const { id } = await responses.create({ model: 'm', input: 'Go', background: true });
      const [{ call_id }] = (await responses.retrieve(id)).output;
      const input = [output(call_id, `Run ${runId}`)];
      return (await responses.create({ model: 'm', previous_response_id: id, input })).output_text;
    };
    const runIds = [crypto.randomUUID(), crypto.randomUUID()];
    const { dir } = await record(upstream, (recorder) => app(recorder, runIds[0]));
    for (const runId of runIds) expect(await app(await serve({ cassettes: dir }), runId)).toBe('Done.');
  });

  test('a follow-up that a lenient provider accepted, but not one that answers the wrong call', async () => {
    const upstream = ({ index }, response) =>
      json(response, responseOf(`resp_${index}`, index ? [messageOf('Done.')] : [call('call_a'), call('call_b')]));
    const app = async (server, answered) => {
      const responses = responsesAt(server);
      const { id } = await responses.create({ model: 'm', input: 'Go' });
      const input = [output(answered, `Run ${crypto.randomUUID()}`)];
      return (await responses.create({ model: 'm', previous_response_id: id, input })).output_text;
    };
    const { dir } = await record(upstream, (recorder) => app(recorder, 'call_a'));
    expect(await app(await serve({ cassettes: dir }), 'call_a')).toBe('Done.');
    await expect(app(await serve({ cassettes: dir }), 'call_z')).rejects.toThrow('No tool call found');
  });

  test('the follow-up to a stored reply that the client aborted', async () => {
    const mock = await serve();
    mock.script('U1-go', [{ reply: [{ text: 'One two three' }, { tool: 'read' }], id: 'resp_1', pace: 500 }, 'Done.']);
    await send(`${mock.url}/v1/responses`, {
      body: { model: 'm', input: 'U1-go', stream: true },
      onChunk: () => 'abort',
    });
    await expect.poll(() => mock.journal()[0].state).toBe('aborted');
    const next = await responsesAt(mock).create({ model: 'm', previous_response_id: 'resp_1', input: 'Never mind' });
    expect(next.output_text).toBe('Done.');
  });

  const searched = { type: 'tool_search_call', call_id: 'c', execution: 'client', arguments: {} };
  const found = { type: 'tool_search_output', call_id: 'c', execution: 'client', tools: [] };
  test.each([
    ['a function’s output for a tool search', [searched, output('c')]],
    ['a tool search’s output for a function call', [call('c'), found]],
    ['a function’s output for a shell call', [{ type: 'local_shell_call', call_id: 'c' }, output('c')]],
    ['an output for a new kind of call', [{ type: 'future_call', call_id: 'c' }, output('c')]],
    ['a new kind of output', [call('c'), { type: 'future_call_output', call_id: 'c' }]],
    ['a call that is answered later', [call('c', { async: true })]],
    ['an output by reference', [call('c'), { type: 'item_reference', id: 'fco_1' }]],
    ['an output after a compaction', [{ type: 'compaction', encrypted_content: 'x' }, output('c')]],
  ])('%s', async (_, items) => {
    const mock = await serve({ fallback: 'Done.' });
    expect((await responsesAt(mock).create({ model: 'm', input: [USER, ...items] })).output_text).toBe('Done.');
  });

  test('an output for a stored tool search', async () => {
    const mock = await serve();
    mock.script('U1-go', [{ raw: responseOf('resp_1', [searched]) }, 'Done.']);
    const { id } = await responsesAt(mock).create({ model: 'm', input: 'U1-go' });
    const next = await responsesAt(mock).create({ model: 'm', previous_response_id: id, input: [output('c')] });
    expect(next.output_text).toBe('Done.');
  });

  test('a Gemini response to a call in cached content', async () => {
    const mock = await serve({ fallback: 'Done.' });
    const contents = [{ role: 'user', parts: [{ functionResponse: { name: 'read', response: {} } }] }];
    const body = { cachedContent: 'cachedContents/1', contents };
    expect((await send(`${mock.url}/v1beta/models/m:generateContent`, { body })).status).toBe(200);
  });

  const claude = clientNamed('Anthropic', false);
  async function afterThinking(change) {
    const mock = await serve({ strict: true });
    mock.script('U1-go', [[{ reasoning: 'Read it.' }, { tool: 'read' }], 'Done.']);
    const first = await claude.ask(mock, 'U1-go');
    const native = { ...first.native, content: change(first.native.content) };
    const { text } = await claude.ask(mock, ['U1-go', { ...first, native }, { results: ['ok'] }]);
    return [text, mock.failures().join()];
  }

  test('a tool loop that drops its thinking, which fails a strict run', async () => {
    expect(await afterThinking((blocks) => blocks.slice(1))).toEqual([
      'Done.',
      expect.stringContaining('thinking off'),
    ]);
  });

  test('thinking that came from another server', async () => {
    const foreign = { type: 'thinking', thinking: 'I should read.', signature: 'EqMBCkYICxIM' };
    expect(await afterThinking((blocks) => blocks.with(0, foreign))).toEqual(['Done.', '']);
  });
});

describe('a plain recording, replayed as a stream', () => {
  async function restreamed(path, request, reply) {
    const ask = (server, stream) => send(server.url + path, { body: { model: 'm', ...request, stream } });
    const { dir } = await record(
      (_, response) => json(response, reply),
      (recorder) => ask(recorder, false),
    );
    return (await ask(await serve({ cassettes: dir }), true)).bytes;
  }

  test('keeps annotations and a code-interpreter call', async () => {
    const cited = { type: 'url_citation', url: 'https://a.test/', title: 'A', start_index: 0, end_index: 2 };
    const code = {
      id: 'ci_1',
      type: 'code_interpreter_call',
      status: 'completed',
      container_id: 'c',
      code: 'print(6 * 7)',
    };
    const reply = responseOf('resp_1', [
      { ...code, outputs: [{ type: 'logs', logs: '42' }] },
      messageOf('42', [cited]),
    ]);
    expect(
      await readByAiSdk('openai-responses', true, await restreamed('/v1/responses', { input: 'Go' }, reply)),
    ).toMatchObject({
      sources: [cited.url],
      annotations: [cited],
      calls: [['code_interpreter', { code: code.code, containerId: 'c' }]],
    });
  });

  test('keeps a compaction, an MCP call and the container', async () => {
    const reply = {
      ...{ id: 'msg_1', type: 'message', role: 'assistant', model: 'm', stop_reason: 'end_turn' },
      content: [
        { type: 'compaction', content: 'So far. ' },
        { type: 'mcp_tool_use', id: 'mcptoolu_1', name: 'find', server_name: 's', input: { q: 'x' } },
        { type: 'text', text: 'Done.' },
      ],
      container: { id: 'container_1', expires_at: '2025-01-01T00:00:00Z' },
      usage: { input_tokens: 5, output_tokens: 2 },
    };
    expect(
      await readByAiSdk('anthropic', true, await restreamed('/v1/messages', { messages: [USER] }, reply)),
    ).toMatchObject({
      text: 'So far. Done.',
      calls: [['find', { q: 'x' }]],
      metadata: { container: { id: 'container_1' } },
    });
  });

  test('keeps the result of Bedrock’s own tool, and so does that stream as a body', async () => {
    const content = [
      { toolUse: { toolUseId: 't', name: 'run', type: 'server_tool_use', input: { code: '1' } } },
      { toolResult: { toolUseId: 't', status: 'success', content: [{ json: { out: '1' } }] } },
    ];
    const reply = { output: { message: { role: 'assistant', content } }, stopReason: 'end_turn' };
    const ask = (server, operation) =>
      send(`${server.url}/model/m/${operation}`, { body: { messages: [{ role: 'user', content: [{ text: 'Go' }] }] } });
    const plain = await record(
      (_, response) => json(response, reply),
      (recorder) => ask(recorder, 'converse'),
    );
    const streamed = await record((await serve({ cassettes: plain.dir })).url, (recorder) =>
      ask(recorder, 'converse-stream'),
    );
    expect(streamed.result.text).toContain('"delta":{"toolResult":[{"json":{"out":"1"}}]}');
    expect(JSON.parse((await ask(await serve({ cassettes: streamed.dir }), 'converse')).text)).toEqual(reply);
  });
});

describe.each([true, false])('a script (streamed: %s)', (stream) => {
  const CITIES = [{ city: 'Paris' }, { city: 'Oslo' }];
  async function scripted() {
    const mock = await serve();
    const reply = [{ reasoning: 'Two cities.' }, ...CITIES.map((args) => ({ tool: 'weather', args }))];
    mock.script('U1-go', [reply, 'Warm.']);
    return mock;
  }

  test('is read by Mistral’s SDK', async () => {
    const { chat } = new Mistral({ serverURL: (await scripted()).url, apiKey: 'dummy' });
    const request = { model: 'm', messages: [{ role: 'user', content: 'U1-go' }] };
    const chunks = stream ? [] : [await chat.complete(request)];
    if (stream) for await (const { data } of await chat.stream(request)) chunks.push(data);
    const calls = chunks.flatMap(({ choices: [{ delta, message }] }) => (delta ?? message).toolCalls ?? []);
    expect(calls.map((one) => [one.function.name, JSON.parse(one.function.arguments)])).toEqual(
      CITIES.map((args) => ['weather', args]),
    );
    expect(chunks.at(-1)).toMatchObject({ choices: [{ finishReason: 'tool_calls' }], usage: { promptTokens: 10 } });
  });

  test.each(['chat', 'responses'])('is read by the AI SDK’s xAI %s model', async (api) => {
    const model = createXai({ baseURL: `${(await scripted()).url}/v1`, apiKey: 'dummy' })[api]('grok-4');
    const weather = tool({ inputSchema: z.object({ city: z.string() }), execute: async () => 'warm' });
    const steps = await stepsOf(stream, { model, prompt: 'U1-go', tools: { weather }, stopWhen: stepCountIs(3) });
    expect(
      steps.map(({ reasoningText, toolCalls, text }) => [reasoningText, toolCalls.map(({ input }) => input), text]),
    ).toEqual([
      ['Two cities.', CITIES, ''],
      [undefined, [], 'Warm.'],
    ]);
  });
});

describe('usage is counted alike', () => {
  const chat = { model: 'm', messages: [USER] };
  const ALL = { input: 130, output: 50, cached: 100 };
  const cachedClaude = {
    input_tokens: 10,
    cache_creation_input_tokens: 20,
    cache_read_input_tokens: 100,
    output_tokens: 50,
  };
  const claudeSays = (usage) => ({
    type: 'message',
    content: [{ type: 'text', text: 'Hi' }],
    stop_reason: 'end_turn',
    usage,
  });
  const compacted = {
    input_tokens: 10,
    output_tokens: 5,
    iterations: [
      { type: 'compaction', input_tokens: 90, output_tokens: 15 },
      { type: 'message', input_tokens: 10, output_tokens: 5 },
    ],
  };
  const gemini = {
    promptTokenCount: 110,
    toolUsePromptTokenCount: 20,
    cachedContentTokenCount: 100,
    candidatesTokenCount: 10,
    thoughtsTokenCount: 40,
    totalTokenCount: 180,
  };
  const grok = (completion_tokens) => ({
    prompt_tokens: 130,
    completion_tokens,
    total_tokens: 180,
    prompt_tokens_details: { cached_tokens: 100 },
    completion_tokens_details: { reasoning_tokens: 40 },
  });
  const CASES = [
    ['/v1/messages', chat, claudeSays(cachedClaude), ALL],
    ['/compacted/v1/messages', chat, claudeSays(compacted), { input: 100, output: 20 }],
    ['/model/anthropic.claude/invoke', chat, claudeSays(cachedClaude), ALL],
    [
      '/model/m/converse',
      chat,
      { usage: { inputTokens: 10, cacheWriteInputTokens: 20, cacheReadInputTokens: 100, outputTokens: 50 } },
      ALL,
    ],
    ['/v1beta/models/m:generateContent', { contents: [] }, { usageMetadata: gemini }, ALL],
    ['/v1/chat/completions', chat, { choices: [], usage: grok(50) }, ALL],
    ['/thinking-apart/v1/chat/completions', chat, { choices: [], usage: grok(10) }, ALL],
    ['/v1/embeddings', {}, { usage: { prompt_tokens: 8, total_tokens: 8 } }, { input: 8 }],
    ['/voyage/v1/embeddings', {}, { usage: { total_tokens: 8 } }, { input: 8 }],
    ['/v1beta/models/m:embedContent', {}, { usageMetadata: { promptTokenCount: 8 } }, { input: 8 }],
    [
      '/v1/models/m:predict',
      {},
      { predictions: [3, 5].map((token_count) => ({ embeddings: { statistics: { token_count } } })) },
      { input: 8 },
    ],
    ['/v2/embed', {}, { meta: { billed_units: { input_tokens: 8 } } }, { input: 8 }],
    ['/api/embed', {}, { prompt_eval_count: 8 }, { input: 8 }],
    ['/model/titan-embed/invoke', {}, { inputTextTokenCount: 8 }, { input: 8 }],
    ['/model/cohere.embed/invoke', {}, {}, { input: 8 }, { 'x-amzn-bedrock-input-token-count': '8' }],
    ['/v1/messages/count_tokens', chat, { input_tokens: 641 }, null],
  ];
  const upstream = ({ url }, response) => {
    const [, , reply, , headers] = CASES.find(([path]) => path === url);
    json(response, reply, headers);
  };

  test('in the journal, in turns and in ls', async () => {
    const usagesOn = async (server) => {
      for (const [index, [path, body]] of CASES.entries()) await send(`${server.url}/@c${index}${path}`, { body });
      return server.journal().map(({ usage }) => usage);
    };
    const expected = CASES.map(([, , , usage]) => usage);
    const { dir, result } = await record(upstream, usagesOn);
    const mock = await serve({ cassettes: dir });
    expect([result, await usagesOn(mock)]).toEqual([expected, expected]);
    expect(mock.turns().map(({ usage }) => usage)).toEqual(expected.slice(0, 7));
    const total = (key) => expected.reduce((sum, usage) => sum + (usage?.[key] ?? 0), 0);
    expect((await cli(['ls', dir])).stdout).toMatch(new RegExp(`cassettes .* ${total('input')} +${total('output')} `));
  });

  test('in a converted recording, and in an edited one, whose figures are sent as written', async () => {
    const [plain, streamed] = [clientNamed('Anthropic', false), clientNamed('Anthropic')];
    const { dir } = await record(upstream, (recorder) => plain.ask(recorder, 'U1-go'));
    const mock = await serve({ cassettes: dir });
    await streamed.ask(mock, 'U1-go');
    expect((await clientNamed('OpenAI Chat').ask(mock, 'U1-go')).usage).toEqual(ALL);
    expect(mock.journal().map(({ usage }) => usage)).toEqual([ALL, ALL]);
    editCassettes(dir, (text) => text.replace('reply:\n', 'reply:\n  - text: Well.\n'));
    const { text, body } = await plain.ask(await serve({ cassettes: dir }), 'U1-go');
    expect([text, body.usage]).toEqual([
      'Well.Hi',
      { input_tokens: 10, cache_read_input_tokens: 100, output_tokens: 50 },
    ]);
  });

  test.each(clients(({ api }) => /anthropic|converse/.test(api)))('from a script, in %s', async (_, client) => {
    const mock = await serve();
    mock.script('U1-go', [{ text: 'Hi', usage: ALL }]);
    const { usage } = (await client.ask(mock, 'U1-go')).body;
    expect([usage.input_tokens ?? usage.inputTokens, mock.journal()[0].usage]).toEqual([30, ALL]);
  });
});
