import { createHash, createHmac } from 'node:crypto';
import { createAnthropic } from '@ai-sdk/anthropic';
import { SignatureV4 } from '@smithy/signature-v4';
import { generateText } from 'ai';
import OpenAI from 'openai';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { readCall } from '../../src/request/call.js';
import { parseUpstreams, targetOf } from '../../src/transport/upstreams.js';
import { folder, provider, record, send, serve } from '../support/harness.js';

// Presets are tested by the URL that they resolve to. None is called.
function resolve(upstreams, request, headers = {}, env = {}) {
  const [method, path, query = ''] = request.split(/[ ?]/);
  const bytes = Buffer.from(method === 'POST' ? '{"model":"m","messages":[]}' : '');
  const target = targetOf(parseUpstreams(upstreams.split(' '), env), readCall({ method, path, query, headers, bytes }));
  return target.url.origin + target.path;
}

const bearer = (key) => ({ authorization: `Bearer ${key}` });
const json = (body) => (_, response) =>
  response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(body));

describe('whose request it is', () => {
  const NAMES = ['openai', 'azure', 'anthropic', 'gemini', 'vertex', 'bedrock', 'cohere', 'ollama'];
  const ALL = `${NAMES.map((name) => `${name}=https://${name}.test`).join(' ')} https://rest.test`;
  const SDK = { 'user-agent': 'OpenAI/Python 2.0.0' };
  const signed = (service) => ({
    authorization: `AWS4-HMAC-SHA256 Credential=AKID/20250101/us-east-1/${service}/aws4_request, Signature=0`,
    'x-amz-date': '20250101T000000Z',
  });

  test.each([
    ['GET /v1/models/ft:gpt-4o-mini:acme::9AbC', 'openai', bearer('k')],
    ['GET /v1/models/llama3:latest', 'openai', {}],
    ['GET /v1/threads/t/messages', 'openai', bearer('k')],
    ['POST /v1/rerank', 'openai', SDK],
    ['POST /v1/rerank', 'openai', bearer('sk-proj-1')],
    ['POST /v2/anything', 'openai', SDK],
    ['POST /api/paas/v4/chat/completions', 'openai', bearer('k')],
    ['POST /v2/chat/completions', 'openai', bearer('k')],
    ['POST /v1/embeddings', 'azure', { 'api-key': 'k' }],
    ['POST /anthropic/v1/messages', 'azure', { 'api-key': 'k', 'anthropic-version': '1' }],
    ['GET /v1/files', 'anthropic', { 'x-api-key': 'sk-ant-1' }],
    ['POST /v1/chat/completions', 'anthropic', bearer('sk-ant-1')],
    ['GET /v1/models?key=AIza1', 'gemini', {}],
    ['POST /v1/models/g:countTokens', 'gemini', {}],
    ['POST /upload/v1beta/files', 'gemini', {}],
    ['POST /v1/publishers/google/models/g:generateContent', 'vertex', { 'x-goog-api-key': 'AIza1' }],
    ['GET /async-invoke', 'bedrock', bearer('k')],
    ['GET /foundation-models', 'bedrock', signed('bedrock')],
    ['POST /v1/rerank', 'cohere', bearer('k')],
    ['GET /v1/models', 'cohere', { 'x-fern-sdk-name': 'cohere-ai' }],
    ['GET /api/tags', 'ollama', {}],
    ['POST /search', 'rest', bearer('tvly-1')],
    ['POST /v1/search', 'rest', bearer('k')],
    ['POST /v1beta/search', 'rest', { 'x-api-key': 'k' }],
    ['POST /v2/scrape', 'rest', bearer('fc-1')],
    ['POST /query', 'rest', { 'api-key': 'k' }],
    ['GET /api/orders', 'rest', bearer('k')],
    ['POST /v1/documents:annotate', 'rest', bearer('k')],
    ['POST /v1/text-to-speech/v', 'rest', { 'x-fern-sdk-name': 'elevenlabs', 'xi-api-key': 'k' }],
    ['GET /bucket/object', 'rest', signed('s3')],
  ])('%s goes to %s with %j', (request, name, headers) => {
    expect(new URL(resolve(ALL, request, headers)).host).toBe(`${name}.test`);
  });

  test.each([
    ['openai', 'POST /v1/ocr', bearer('k')],
    ['openai', 'GET /user/balance', { ...bearer('k'), ...SDK }],
    ['openai', 'POST /tokenize', {}],
    ['openai', 'POST /v1/chat/completions', bearer('sk-ant-1')],
    ['anthropic', 'POST /v1/messages', bearer('sk-or-1')],
  ])('a lone %s gateway gets %s with %j', (name, request, headers) => {
    expect(resolve(`${name}=https://a.test`, request, headers)).toBe(`https://a.test${request.split(' ')[1]}`);
  });

  test.each([
    ['POST /search', bearer('tvly-1'), 'Add --upstream <url>'],
    ['POST /v1/search', { 'x-api-key': 'k' }, 'Add --upstream <url>'],
    ['GET /search?api_key=k', {}, 'Add --upstream <url>'],
    ['POST /v1/chat/completions', bearer('gsk_1'), 'Add --upstream groq'],
    ['POST /v1/chat/completions', bearer('sk-ant-1'), 'Add --upstream anthropic'],
  ])('OpenAI is not sent %s with %j', (request, headers, advice) => {
    expect(() => resolve('openai', request, headers)).toThrow(advice);
  });

  test("a key stays with the upstream of its client where that is its provider's", () => {
    const upstreams = 'gemini openai=https://generativelanguage.googleapis.com/v1beta/openai';
    expect(resolve(upstreams, 'POST /v1/chat/completions', bearer('AIza1'))).toBe(
      'https://generativelanguage.googleapis.com/v1beta/openai/chat/completions',
    );
  });

  test.each([
    ['ollama', bearer('sk-proj-1'), '127.0.0.1:11434'],
    [
      'openai=https://gate.execute-api.us-east-1.amazonaws.com',
      bearer('sk-proj-1'),
      'gate.execute-api.us-east-1.amazonaws.com',
    ],
    ['vertex openai', { 'x-goog-api-key': 'AIza1' }, 'aiplatform.googleapis.com', '/v1/publishers/google/models'],
  ])('%s may be sent %j', (upstreams, headers, host, path = '/v1/models') => {
    expect(new URL(resolve(upstreams, `GET ${path}`, headers)).host).toBe(host);
  });

  test('each upstream sees its own keys alone', async () => {
    const [openai, gemini, rest] = await Promise.all([0, 1, 2].map(() => provider(json({}))));
    const upstream = [`openai=${openai.url}`, `gemini=${gemini.url}`, rest.url];
    const { url } = await serve({ record: true, upstream, cassettes: folder() });
    await new OpenAI({ baseURL: `${url}/v1`, apiKey: 'first' }).models.retrieve('ft:gpt-4o-mini:acme::9AbC');
    await send(`${url}/search`, { body: { query: 'cats' }, headers: bearer('second') });
    const keys = [openai, gemini, rest].map(({ requests }) => requests.map(({ headers }) => headers.authorization));
    expect(keys).toEqual([['Bearer first'], [], ['Bearer second']]);
  });
});

describe("the provider's path", () => {
  test.each([
    ['openai=https://a.test/api/paas/v4', '/v1/chat/completions', '/api/paas/v4/chat/completions'],
    ['https://a.test/api/paas/v4/', '/v1/embeddings', '/api/paas/v4/embeddings'],
    ['openai=https://a.test/api/paas/v4', '/api/paas/v4/chat/completions', '/api/paas/v4/chat/completions'],
    ['openai=https://a.test/v1beta/openai', '/v1/chat/completions', '/v1beta/openai/chat/completions'],
    ['openai=https://a.test/v1beta/openai', '/v1beta/openai/chat/completions', '/v1beta/openai/chat/completions'],
    ['openai=https://a.test/v1/team/gate/openai', '/v1/responses', '/v1/team/gate/openai/responses'],
    ['openai=https://a.test/beta', '/v1/completions', '/beta/completions'],
    ['openai=https://a.test/team', '/v1/responses', '/team/v1/responses'],
    ['anthropic=https://a.test', '/messages', '/v1/messages'],
    ['anthropic=https://a.test/anthropic', '/messages', '/anthropic/v1/messages'],
    ['anthropic=https://a.test/anthropic/v1', '/messages', '/anthropic/v1/messages'],
    ['anthropic=https://a.test/v1/team/anthropic', '/messages', '/v1/team/anthropic/v1/messages'],
    ['anthropic=https://a.test/v1/team/anthropic', '/v1/messages', '/v1/team/anthropic/v1/messages'],
    ['https://a.test', '/messages/count_tokens', '/v1/messages/count_tokens'],
  ])('%s gets %s as %s', (upstream, path, sent) => {
    expect(resolve(upstream, `POST ${path}`)).toBe(`https://a.test${sent}`);
  });

  test('@ai-sdk/anthropic reaches a gateway', async () => {
    const content = [{ type: 'text', text: 'Hello' }];
    const usage = { input_tokens: 1, output_tokens: 1 };
    const upstream = await provider(json({ type: 'message', role: 'assistant', content, usage }));
    const { result } = await record(`anthropic=${upstream.url}/anthropic`, ({ url }) =>
      generateText({ model: createAnthropic({ baseURL: url, apiKey: 'k' })('m'), prompt: 'Hi', maxOutputTokens: 9 }),
    );
    expect([result.text, upstream.requests[0].url]).toEqual(['Hello', '/anthropic/v1/messages']);
  });

  test.each([
    ['us', 'aiplatform.us.rep.googleapis.com'],
    ['eu', 'aiplatform.eu.rep.googleapis.com'],
    ['us-east5', 'us-east5-aiplatform.googleapis.com'],
    ['', 'aiplatform.googleapis.com'],
  ])('Vertex in "%s" is %s', (location, host) => {
    const url = resolve('vertex', 'GET /v1/publishers/google/models', {}, { GOOGLE_CLOUD_LOCATION: location });
    expect(new URL(url).host).toBe(host);
  });
});

describe('credentials', () => {
  class Sha256 {
    constructor(secret) {
      this.hash = secret ? createHmac('sha256', secret) : createHash('sha256');
    }
    update = (data) => this.hash.update(data);
    digest = async () => this.hash.digest();
  }

  test.each([
    ['GET', '/async-invoke?maxResults=2&nextToken=a%2Fb%20c', undefined],
    ['GET', '/async-invoke/arn%3Aaws%3Abedrock%2Fjob', undefined],
    ['POST', '/async-invoke', '{}'],
  ])('the signature of %s %s holds for what was sent', async (method, path, body) => {
    const credentials = { accessKeyId: 'AKID', secretAccessKey: 'secret', sessionToken: 'session' };
    vi.stubEnv('AWS_ACCESS_KEY_ID', 'AKID').stubEnv('AWS_SECRET_ACCESS_KEY', 'secret');
    vi.stubEnv('AWS_SESSION_TOKEN', 'session');
    onTestFinished(() => void vi.unstubAllEnvs());
    const upstream = await provider(json({}));
    const authorization = 'AWS4-HMAC-SHA256 Credential=AKID/20250101/us-east-1/bedrock/aws4_request, Signature=0';
    await record(upstream.url, ({ url }) => send(url + path, { method, body, headers: { authorization } }));

    const [{ url, headers, bytes }] = upstream.requests;
    const names = /SignedHeaders=([^,]+)/.exec(headers.authorization)[1].split(';');
    expect(Object.keys(headers)).toEqual(expect.arrayContaining(names));
    const { pathname, searchParams } = new URL(url, upstream.url);
    const signer = new SignatureV4({
      credentials,
      region: 'us-east-1',
      service: 'bedrock',
      sha256: Sha256,
      applyChecksum: false,
    });
    const signingDate = new Date(headers['x-amz-date'].replace(/(....)(..)(..)T(..)(..)/, '$1-$2-$3T$4:$5:'));
    const sent = Object.fromEntries(names.map((name) => [name, headers[name]]));
    const request = { method, path: pathname, query: Object.fromEntries(searchParams), headers: sent, body: bytes };
    expect((await signer.sign(request, { signingDate })).headers.authorization).toBe(headers.authorization);
  });

  test("those in an upstream's URL are sent on a path that is passed through", async () => {
    const upstream = await provider(json({}));
    const use = ({ url }) => send(`${url}/raw`, { headers: bearer('k') });
    await record(upstream.url.replace('//', '//ann:p%40ss@'), use, { passthrough: '/raw' });
    expect(upstream.requests[0].headers.authorization).toBe(`Basic ${btoa('ann:p@ss')}`);
  });
});
