import { existsSync, readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { ChatOpenAI } from '@langchain/openai';
import { Agent, OpenAIChatCompletionsModel, Runner } from '@openai/agents';
import { generateText, type LanguageModel, type ModelMessage } from 'ai';
import fc from 'fast-check';
import OpenAI from 'openai';
import { describe, expect, it } from 'vitest';
import { type Json, type JsonObject, obj, parseJson } from '../../src/base/json.js';
import { shapeWarnings } from '../../src/protocols/request-shapes/index.js';

const user = { role: 'user' as const, content: 'Hi' };

describe('a faulty request', () => {
  it.each<[string, JsonObject, string]>([
    ['openai-chat', { temperature: 'hot' }, 'temperature: expected number, got string'],
    ['openai-chat', { maxTokens: 5 }, 'maxTokens: unknown key (did you mean "max_tokens"?)'],
    ['openai-chat', { flavour: 5 }, 'flavour: unknown key'],
    ['openai-chat', { constructor: 5 }, 'constructor: unknown key'],
    ['openai-chat', { messages: [null] }, 'messages.0: expected object, got null'],
    ['openai-chat', { messages: [{ ...user, tool_call_id: 'c' }] }, 'messages.0.tool_call_id: unknown key'],
    [
      'openai-chat',
      { messages: [{ role: 'user', content: {} }] },
      'messages.0.content: expected string or array, got object',
    ],
    [
      'openai-responses',
      { input: [user, { type: 'function_call', call_id: 'c', name: 'f', arguments: {} }] },
      'input.1.arguments: expected string, got object',
    ],
    [
      'openai-responses',
      { input: [{ role: 'user', content: [{ type: 'input_image', image_url: { url: 'u' } }] }] },
      'input.0.content.0.image_url: expected string, got object',
    ],
    ['openai-responses', { tools: [{ type: 'function', function: {} }] }, 'tools.0.function: unknown key'],
    [
      'anthropic',
      { messages: [user, user, { role: 'user', content: [{ type: 'text', txet: 'Hi' }] }] },
      'messages.2.content.0.txet: unknown key (did you mean "text"?)',
    ],
    [
      'anthropic',
      { messages: [{ role: 'user', content: [{ tpye: 'text', text: 'Hi' }] }] },
      'messages.0.content.0.tpye: unknown key (did you mean "type"?)',
    ],
    ['anthropic', { tools: [{ name: 'f', parameters: {} }] }, 'tools.0.parameters: unknown key'],
    ['anthropic', { system: null }, 'system: expected string or array, got null'],
    ['anthropic', { betas: ['b'] }, 'betas: unknown key'],
    ['anthropic', { anthropic_version: 'v' }, 'anthropic_version: unknown key'],
    ['bedrock-anthropic', { anthropic_beta: 'b' }, 'anthropic_beta: expected array, got string'],
  ])('to %s, %j, gets its one cause', (api, body, warning) => {
    expect(shapeWarnings(api, body)).toEqual([warning]);
  });

  it('has a fault that repeats reported once, and later faults still reported', () => {
    const messages = Array.from({ length: 50_000 }, () => ({ ...user, sent: 1 }));
    expect(shapeWarnings('openai-chat', { messages, seed: '1' })).toEqual([
      'messages.0.sent: unknown key',
      'seed: expected number, got string',
    ]);
  });

  it('gets ten warnings at most', () => {
    const body = Object.fromEntries(Array.from({ length: 500 }, (_, index) => [`extra_${index}`, 1]));
    expect(shapeWarnings('anthropic', body)).toHaveLength(10);
  });

  it('has neither its values quoted nor a key that could be data', () => {
    expect(shapeWarnings('openai-chat', { seed: 'hunter2', metadata: { 'ann@example.com\n': 1 } })).toEqual([
      'seed: expected number, got string',
      'metadata.<key>: expected string, got number',
    ]);
  });

  it('gets single lines, whatever JSON stands in a known field', () => {
    const api = fc.constantFrom('openai-chat', 'openai-responses', 'anthropic');
    const body = fc.dictionary(fc.constantFrom('messages', 'input', 'tools', 'metadata'), fc.jsonValue());
    fc.assert(
      fc.property(api, body, (name, value) => {
        for (const warning of shapeWarnings(name, value as JsonObject)) expect(warning).toMatch(/^\S+: .+$/);
      }),
    );
  });
});

describe('no warning', () => {
  const call = { id: 'c', type: 'function', index: 0, function: { name: 'f', arguments: '', parsed_arguments: {} } };

  it.each<[string, string, JsonObject]>([
    ['an API with no schema', 'gemini', { anything: 1 }],
    ['a new model or enum value', 'openai-chat', { model: 'gpt-99', reasoning_effort: 'heroic' }],
    ['a new kind of tool', 'anthropic', { tools: [{ type: 'teleport_20990101', range: 5 }] }],
    ['null for an OpenAI parameter', 'openai-chat', { tools: null, user: null }],
    ['a beta parameter', 'anthropic', { mcp_servers: [{ type: 'url', name: 'n', url: 'u' }] }],
    ['sampling parameters', 'anthropic', { temperature: 0, top_k: 1, top_p: 1 }],
    ['a free-form tool schema', 'anthropic', { tools: [{ name: 'f', input_schema: { type: 'object', $defs: {} } }] }],
    ['a body for Vertex', 'vertex-anthropic', { anthropic_version: 'v', anthropic_beta: ['b'], messages: [user] }],
    [
      'an accumulated Chat message',
      'openai-chat',
      { messages: [{ role: 'assistant', parsed: null, refusal: null, annotations: [], tool_calls: [call] }] },
    ],
    [
      'parsed output items',
      'openai-responses',
      {
        input: [
          { type: 'message', role: 'assistant', id: 'm', content: [{ type: 'output_text', text: '1', parsed: 1 }] },
          { type: 'function_call', call_id: 'c', name: 'f', arguments: '{}', parsed_arguments: null },
        ],
      },
    ],
    [
      'an Anthropic reply sent back',
      'anthropic',
      { messages: [{ role: 'assistant', content: [{ type: 'text', text: 'Hi', citations: null }] }] },
    ],
  ])('for %s', (_name, api, body) => {
    expect(shapeWarnings(api, body)).toEqual([]);
  });
});

describe('a client that sends a reply back', () => {
  const REPLIES: Record<string, Json> = {
    'openai-chat': {
      id: 'chatcmpl-1',
      choices: [
        {
          index: 0,
          finish_reason: 'stop',
          message: { role: 'assistant', content: 'Hello', refusal: null, annotations: [] },
        },
      ],
    },
    'openai-responses': {
      id: 'resp_1',
      object: 'response',
      created_at: 1,
      model: 'm',
      status: 'completed',
      usage: { input_tokens: 1, output_tokens: 1 },
      output: [
        { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: 'x' },
        {
          type: 'message',
          id: 'msg_1',
          role: 'assistant',
          status: 'completed',
          content: [{ type: 'output_text', text: 'Hello', annotations: [], logprobs: [] }],
        },
      ],
    },
    anthropic: {
      type: 'message',
      id: 'msg_1',
      stop_reason: 'end_turn',
      usage: { input_tokens: 1, output_tokens: 1 },
      content: [
        { type: 'thinking', thinking: 'Hm', signature: 's' },
        { type: 'text', text: 'Hello' },
      ],
    },
  };

  type Options = { apiKey: string; baseURL: string; fetch: typeof fetch };

  async function vercel(model: LanguageModel): Promise<void> {
    const first = await generateText({ model, messages: [user] });
    const messages: ModelMessage[] = [user, ...first.response.messages, user];
    await generateText({ model, messages });
  }

  async function langchain(configuration: Options, useResponsesApi: boolean): Promise<void> {
    const model = new ChatOpenAI({ model: 'gpt-5', apiKey: 'test', configuration, useResponsesApi });
    await model.invoke([user, await model.invoke([user]), user]);
  }

  async function agents(options: Options): Promise<void> {
    const agent = new Agent({
      name: 'a',
      model: new OpenAIChatCompletionsModel(new OpenAI(options) as never, 'gpt-5'),
    });
    const runner = new Runner({ tracingDisabled: true });
    await runner.run(agent, [...(await runner.run(agent, 'Hi')).history, user]);
  }

  it.each<[string, string, (options: Options) => Promise<void>]>([
    ['the AI SDK', 'openai-chat', (options) => vercel(createOpenAI(options).chat('gpt-5'))],
    ['the AI SDK', 'openai-responses', (options) => vercel(createOpenAI(options).responses('gpt-5'))],
    ['the AI SDK', 'anthropic', (options) => vercel(createAnthropic(options)('claude-sonnet-4-5'))],
    ['LangChain', 'openai-chat', (options) => langchain(options, false)],
    ['LangChain', 'openai-responses', (options) => langchain(options, true)],
    ['the Agents SDK', 'openai-chat', agents],
  ])('gets no warning: %s on %s', async (_name, api, converse) => {
    const warnings: string[][] = [];
    await converse({
      apiKey: 'test',
      baseURL: 'http://provider.invalid/v1',
      fetch: async (_url, init) => {
        warnings.push(shapeWarnings(api, obj(parseJson(String(init?.body)))));
        return Response.json(REPLIES[api]);
      },
    });
    expect(warnings).toEqual([[], []]);
  });
});

describe('real traffic', () => {
  const corpus = new URL('../../../shared/corpus/conversations.jsonl.gz', import.meta.url);

  interface Recorded {
    host: string;
    request: { path: string; body?: string };
    response: { status: number };
  }

  it.for([
    ['openai-chat', /^api\.openai\.com\/v1\/chat\/completions$/],
    ['openai-responses', /^api\.openai\.com\/v1\/responses$/],
    ['anthropic', /^api\.anthropic\.com\/v1\/messages(\?|$)/],
    ['bedrock-anthropic', /^bedrock.*anthropic\..*\/invoke/],
  ] as const)('that %s accepted gets no warning', ([api, address], { skip }) => {
    skip(!existsSync(corpus), '../shared/corpus is absent');
    const accepted = gunzipSync(readFileSync(corpus))
      .toString()
      .trim()
      .split('\n')
      .flatMap((line) => (JSON.parse(line) as { exchanges: Recorded[] }).exchanges)
      .filter(({ host, request, response }) => response.status === 200 && address.test(host + request.path))
      .map(({ request }) => obj(parseJson(request.body ?? '')))
      // Bedrock's route also carries the older Text Completions API.
      .filter((body) => body.messages ?? body.input);
    expect(accepted.length).toBeGreaterThan(20);
    expect(accepted.flatMap((body) => shapeWarnings(api, body))).toEqual([]);
  });
});
