import { createHash, createHmac } from 'node:crypto';
import { SignatureV4 } from '@smithy/signature-v4';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { clientNamed, invoke } from '../support/clients.js';
import { cassettesIn, provider, record, serve } from '../support/harness.js';

const CREDENTIALS = {
  accessKeyId: 'AKIDOFTHISTEST',
  secretAccessKey: 'the-secret-of-this-test',
  sessionToken: 'the-token-of-this-test',
};

class Sha256 {
  constructor(secret) {
    this.hash = secret ? createHmac('sha256', secret) : createHash('sha256');
  }
  update(data) {
    this.hash.update(data);
  }
  async digest() {
    return this.hash.digest();
  }
}

/** The `Authorization` that the AWS SDK's own signer gives a request as it arrived. */
async function expectedAuthorization({ method, url, headers, bytes }) {
  const names = /SignedHeaders=([^,]+)/.exec(headers.authorization)[1].split(';');
  const signer = new SignatureV4({
    credentials: CREDENTIALS,
    region: 'us-east-1',
    service: 'bedrock',
    sha256: Sha256,
    applyChecksum: false,
  });
  const signingDate = new Date(headers['x-amz-date'].replace(/(....)(..)(..T..)(..)/, '$1-$2-$3:$4:'));
  const request = {
    method,
    path: url,
    body: bytes,
    headers: Object.fromEntries(names.map((name) => [name, headers[name]])),
  };
  return (await signer.sign(request, { signingDate, signableHeaders: new Set(names) })).headers.authorization;
}

afterEach(() => vi.unstubAllEnvs());

test.each([
  'amazon.nova-lite',
  'us.anthropic.claude-test-v1:0',
  'arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-test-v1:0',
])('a request for %s is signed again for the upstream, and replays', async (model) => {
  vi.stubEnv('AWS_ACCESS_KEY_ID', CREDENTIALS.accessKeyId);
  vi.stubEnv('AWS_SECRET_ACCESS_KEY', CREDENTIALS.secretAccessKey);
  vi.stubEnv('AWS_SESSION_TOKEN', CREDENTIALS.sessionToken);
  const client = clientNamed('Bedrock Converse', false);
  const body = { output: { message: { role: 'assistant', content: [{ text: 'Signed.' }] } }, stopReason: 'end_turn' };
  const upstream = await provider((_, response) =>
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
  );
  const { dir } = await record(upstream.url, (recorder) => client.ask(recorder, 'Hé', { model }));

  const [request] = upstream.requests;
  expect(request.url).toBe(`/model/${encodeURIComponent(model)}/converse`);
  expect(request.headers).toMatchObject({
    host: new URL(upstream.url).host,
    'x-amz-security-token': CREDENTIALS.sessionToken,
  });
  expect(request.headers.authorization).toContain(';host;');
  expect(request.headers.authorization).toBe(await expectedAuthorization(request));
  expect(JSON.stringify(cassettesIn(dir))).not.toMatch(/of-?this-?test/i);

  const mock = await serve({ cassettes: dir });
  expect((await client.ask(mock, 'Hé', { model })).text).toBe('Signed.');
  expect(mock.journal()).toMatchObject([{ model, drift: [] }]);
});

const prompt = '@text Hello there';

describe.each([
  ['amazon.titan-text-express-v1', { inputText: prompt }, (body) => (body.results?.[0] ?? body).outputText],
  ['meta.llama3-8b-instruct-v1:0', { prompt }, (body) => body.generation],
  ['mistral.mistral-7b-instruct-v0:2', { prompt }, (body) => body.outputs[0].text],
  ['cohere.command-r-v1:0', { message: prompt }, (body) => body.text],
  [
    'openai.gpt-oss-20b-1:0',
    { messages: [{ role: 'user', content: prompt }] },
    ({ choices: [choice] }) => (choice?.message ?? choice?.delta)?.content,
  ],
  [
    'amazon.nova-lite-v1:0',
    { messages: [{ role: 'user', content: [{ text: prompt }] }] },
    (body) => (body.output?.message.content[0] ?? body.contentBlockDelta?.delta)?.text,
  ],
])('InvokeModel on %s', (model, request, textOf) => {
  test('answers in the model’s own form, and ends a stream with Bedrock’s counts', async () => {
    const { url } = await serve();
    expect(textOf((await invoke({ url, model }, request)).body)).toBe('Hello there');
    const { body: chunks } = await invoke({ url, model, stream: true }, request, async (events) => {
      const all = [];
      for await (const event of events) all.push(event);
      return all;
    });
    expect(chunks.map(textOf).join('')).toBe('Hello there');
    expect(chunks.at(-1)['amazon-bedrock-invocationMetrics']).toMatchObject({ outputTokenCount: 2 });
  });
});
