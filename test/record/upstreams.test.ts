import { expect, test } from 'vitest';
import { readCall } from '../../src/request/call.js';
import { parseUpstreams, targetOf } from '../../src/transport/upstreams.js';
import { answering, ask } from '../support/chat.js';
import { folder, provider, send, serve } from '../support/harness.js';

// Presets are tested by the URL that they resolve to. None is called.
function resolve(upstreams, path, headers = {}, env = {}) {
  const call = readCall({
    method: 'POST',
    path,
    query: '',
    headers,
    bytes: Buffer.from('{"model":"m","messages":[]}'),
  });
  const target = targetOf(parseUpstreams(upstreams.split(' '), env), call);
  return target.url.origin + target.path;
}

test.each([
  ['openai', '/v1/chat/completions', 'https://api.openai.com/v1/chat/completions'],
  ['openai', '/responses', 'https://api.openai.com/v1/responses'],
  ['anthropic', '/messages', 'https://api.anthropic.com/v1/messages'],
  ['openai anthropic', '/v1/messages/count_tokens', 'https://api.anthropic.com/v1/messages/count_tokens'],
  ['openai anthropic', '/v1/embeddings', 'https://api.openai.com/v1/embeddings'],
  ['openrouter', '/v1/chat/completions', 'https://openrouter.ai/api/v1/chat/completions'],
  ['openrouter', '/api/v1/chat/completions', 'https://openrouter.ai/api/v1/chat/completions'],
  [
    'gemini openai',
    '/v1beta/openai/chat/completions',
    'https://generativelanguage.googleapis.com/v1beta/openai/chat/completions',
  ],
  [
    'gemini vertex',
    '/v1/models/g:generateContent',
    'https://generativelanguage.googleapis.com/v1/models/g:generateContent',
  ],
  [
    'gemini vertex',
    '/v1/publishers/google/models/g:generateContent',
    'https://aiplatform.googleapis.com/v1/publishers/google/models/g:generateContent',
  ],
  ['bedrock', '/model/a%3A0/converse', 'https://bedrock-runtime.us-east-1.amazonaws.com/model/a%3A0/converse'],
  ['cohere', '/v2/chat', 'https://api.cohere.com/v2/chat'],
  ['ollama', '/v1/chat/completions', 'http://127.0.0.1:11434/v1/chat/completions'],
  ['ollama openai', '/v1/chat/completions', 'https://api.openai.com/v1/chat/completions'],
  ['openai openai-chat=groq', '/v1/chat/completions', 'https://api.groq.com/openai/v1/chat/completions'],
  [
    'azure=https://a.example',
    '/openai/deployments/d/chat/completions',
    'https://a.example/openai/deployments/d/chat/completions',
  ],
  ['https://gateway.example/team/v1/', '/v1/messages', 'https://gateway.example/team/v1/messages'],
  ['https://gateway.example/v1', '/v1beta/models', 'https://gateway.example/v1/v1beta/models'],
])('--upstream %s sends %s to %s', (upstreams, path, url) => {
  expect(resolve(upstreams, path)).toBe(url);
});

test("a provider's key is never sent to another", () => {
  expect(() => resolve('openai', '/v1/messages')).toThrow('no upstream speaks anthropic');
  expect(() => resolve('openai', '/v1/models', { 'anthropic-version': '1' })).toThrow('--upstream anthropic');
  expect(() => resolve('openai', '/v1/chat/completions', { 'api-key': 'k' })).toThrow('--upstream azure=<url>');
  expect(() => resolve('anthropic', '/v1/chat/completions')).toThrow('no upstream speaks openai-chat');
});

test('a request that no upstream speaks is refused without leaving the machine', async () => {
  const upstream = await provider(answering('Hello'));
  const recorder = await serve({ record: true, upstream: `openai=${upstream.url}`, cassettes: folder() });
  expect((await send(`${recorder.url}/v1/messages`, { body: { messages: [] } })).status).toBe(400);
  expect((await ask(recorder, 'Hi')).said).toBe('Hello');
  expect(upstream.requests).toHaveLength(1);
});

test.each([
  ['opnai', 'did you mean "openai"'],
  ['antropic=https://a.example', 'did you mean "anthropic"'],
  ['openai groq', 'two upstreams would get openai requests'],
  ['ftp://a.example', 'neither an http(s) URL'],
])('--upstream %s is an error', (upstreams, message) => {
  expect(() => parseUpstreams(upstreams.split(' '))).toThrow(message);
});
