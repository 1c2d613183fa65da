import Anthropic from '@anthropic-ai/sdk';
import { BedrockRuntimeClient, CountTokensCommand } from '@aws-sdk/client-bedrock-runtime';
import { GoogleGenAI } from '@google/genai';
import OpenAI from 'openai';
import { expect, test } from 'vitest';
import { record, send, serve } from '../support/harness.js';

const PROMPT = 'Run the tests';

const messages = (content) => [
  { role: 'user', content: PROMPT },
  { role: 'assistant', content: [{ type: 'tool_use', id: 't1', name: 'run', input: {} }] },
  { role: 'user', content: [{ type: 'tool_result', tool_use_id: 't1', content }] },
];
const input = (output) => [
  { role: 'user', content: PROMPT },
  { type: 'function_call', call_id: 't1', name: 'run', arguments: '{}' },
  { type: 'function_call_output', call_id: 't1', output },
];
const contents = (output) => [
  { role: 'user', parts: [{ text: PROMPT }] },
  { role: 'model', parts: [{ functionCall: { name: 'run', args: {} } }] },
  { role: 'user', parts: [{ functionResponse: { name: 'run', response: { output } } }] },
];
const converse = (text) => [
  { role: 'user', content: [{ text: PROMPT }] },
  { role: 'assistant', content: [{ toolUse: { toolUseId: 't1', name: 'run', input: {} } }] },
  { role: 'user', content: [{ toolResult: { toolUseId: 't1', content: [{ text }] } }] },
];

const anthropic = (baseURL) => new Anthropic({ apiKey: 'dummy', authToken: null, baseURL });
const openai = (url) => new OpenAI({ apiKey: 'dummy', baseURL: `${url}/v1` });
const google = (baseUrl, vertexai) => new GoogleGenAI({ vertexai, apiKey: 'dummy', httpOptions: { baseUrl } });

async function countOnBedrock(endpoint, input) {
  const client = new BedrockRuntimeClient({
    endpoint,
    region: 'us-east-1',
    credentials: { accessKeyId: 'dummy', secretAccessKey: 'dummy' },
    authSchemePreference: ['sigv4'],
    defaultsMode: 'standard',
  });
  const command = new CountTokensCommand({ modelId: 'anthropic.claude-test-v1:0', input });
  return client.send(command).finally(() => client.destroy());
}

const model = 'gemini-test';

/** Each sends a conversation that ends in a tool's result. */
const CALLS = {
  "Anthropic's count": (url, result) => anthropic(url).messages.countTokens({ model: 'm', messages: messages(result) }),
  "Anthropic's beta count": (url, result) =>
    anthropic(url).beta.messages.countTokens({ model: 'm', messages: messages(result) }),
  "Anthropic's count on Vertex": (url, result) =>
    anthropic(url).post('/v1/projects/p/locations/us-east5/publishers/anthropic/models/count-tokens:rawPredict', {
      body: { anthropic_version: 'vertex-2023-10-16', model: 'm', messages: messages(result) },
    }),
  "OpenAI's count": (url, result) => openai(url).responses.inputTokens.count({ model: 'm', input: input(result) }),
  "OpenAI's compaction": (url, result) => openai(url).responses.compact({ model: 'm', input: input(result) }),
  "OpenAI's new conversation": (url, result) => openai(url).conversations.create({ items: input(result) }),
  "OpenAI's added items": (url, result) => openai(url).conversations.items.create('conv_1', { items: input(result) }),
  "Gemini's count": (url, result) => google(url).models.countTokens({ model, contents: contents(result) }),
  "Gemini's count of a whole request": async (url, result) => {
    const body = { generateContentRequest: { model: `models/${model}`, contents: contents(result) } };
    const { status, text } = await send(`${url}/v1beta/models/${model}:countTokens`, { body });
    if (status !== 200) throw new Error(text);
  },
  "Gemini's cache": (url, result) => google(url).caches.create({ model, config: { contents: contents(result) } }),
  "Vertex's count": (url, result) => google(url, true).models.countTokens({ model, contents: contents(result) }),
  "Vertex's tokens": (url, result) => google(url, true).models.computeTokens({ model, contents: contents(result) }),
  "Bedrock's count for Converse": (url, result) => countOnBedrock(url, { converse: { messages: converse(result) } }),
  "Bedrock's count for InvokeModel": (url, result) => {
    const body = { anthropic_version: 'bedrock-2023-05-31', max_tokens: 1, messages: messages(result) };
    return countOnBedrock(url, { invokeModel: { body: Buffer.from(JSON.stringify(body)) } });
  },
};

const counted = (_, response) =>
  response.writeHead(200, { 'content-type': 'application/json' }).end('{"input_tokens":31}');

test.each(Object.entries(CALLS))('%s matches as a conversation', async (_, call) => {
  const { dir } = await record(counted, ({ url }) => call(url, '12 passed in 0.41s'));
  const mock = await serve({ cassettes: dir });
  await call(mock.url, '12 passed in 1.07s');
  await expect(call(mock.url, '11 passed in 0.41s')).rejects.toThrow(/the result of run: .*12 passed.*11 passed/);
  expect(mock.journal()).toMatchObject([{ source: 'recording', drift: [] }, { source: 'miss' }]);
});

test.each([
  ['model', (url, model) => google(url).caches.create({ model, config: { contents: contents('ok') } })],
  ['stored reply', (url, id) => openai(url).responses.inputTokens.count({ model: 'm', previous_response_id: id })],
])('two such calls that differ only in their %s are told apart', async (_, call) => {
  const numbered = ({ index }, response) =>
    response.writeHead(200, { 'content-type': 'application/json' }).end(`{"name":"${index}"}`);
  const { dir } = await record(numbered, async ({ url }) => [await call(url, 'one'), await call(url, 'two')]);
  const { url } = await serve({ cassettes: dir });
  expect([await call(url, 'two'), await call(url, 'one')]).toMatchObject([{ name: '1' }, { name: '0' }]);
});
