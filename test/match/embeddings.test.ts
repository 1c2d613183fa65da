import { GoogleGenAI } from '@google/genai';
import { CohereClient, CohereClientV2 } from 'cohere-ai';
import { Ollama } from 'ollama';
import OpenAI, { AzureOpenAI } from 'openai';
import { describe, expect, test } from 'vitest';
import { invoke } from '../support/clients.js';
import { cassettesIn, editCassettes, exchangesIn, provider, record, send, serve } from '../support/harness.js';

/** An input's vector. Each number is exact in 32 bits. */
const vectorOf = (input) => [`${input}`.length / 64, -`${input}`.charCodeAt(0) / 128, 0.5];
const tokensOf = (inputs) => inputs.join('').length;
const inBase64 = (vector) => Buffer.from(Float32Array.from(vector).buffer).toString('base64');

/** The reply of each provider, by the end of its path. */
const REPLIES = {
  '/embeddings': ({ input, model, encoding_format }) => {
    const inputs = Array.isArray(input) && typeof input[0] !== 'number' ? input : [input];
    const encode = encoding_format === 'base64' ? inBase64 : (vector) => vector;
    return {
      object: 'list',
      data: inputs.map((one, index) => ({ object: 'embedding', index, embedding: encode(vectorOf(one)) })).reverse(),
      model,
      usage: { prompt_tokens: tokensOf(inputs), total_tokens: tokensOf(inputs) },
    };
  },
  ':embedContent': ({ content }) => ({ embedding: { values: vectorOf(content.parts[0].text) } }),
  ':batchEmbedContents': ({ requests }) => ({
    embeddings: requests.map(({ content }) => ({ values: vectorOf(content.parts[0].text) })),
  }),
  ':predict': ({ instances }) => ({
    predictions: instances.map(({ content }) => ({
      embeddings: { values: vectorOf(content), statistics: { token_count: content.length, truncated: false } },
    })),
  }),
  '/api/embed': ({ model, input }) => ({ model, embeddings: input.map(vectorOf), prompt_eval_count: tokensOf(input) }),
  '': ({ texts, embedding_types }) => ({
    id: 'e1',
    texts,
    response_type: embedding_types ? 'embeddings_by_type' : 'embeddings_floats',
    embeddings: embedding_types ? { float: texts.map(vectorOf) } : texts.map(vectorOf),
    meta: { api_version: { version: '2' }, billed_units: { input_tokens: tokensOf(texts) } },
  }),
};

function embedding({ url, body }, response) {
  const [, reply] = Object.entries(REPLIES).find(([ending]) => url.split('?')[0].endsWith(ending));
  response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(reply(body), null, 1));
}

const openai = ({ url }) => new OpenAI({ apiKey: 'dummy', baseURL: `${url}/v1`, maxRetries: 0 });
const azure = ({ url }) => new AzureOpenAI({ apiKey: 'dummy', baseURL: `${url}/openai`, apiVersion: '2024-10-21' });

const viaOpenai =
  (connect, params) =>
  async (server, input, { model = 'text-embedding-3-small', other } = {}) => {
    const { data } = await connect(server).embeddings.create({ model, input, dimensions: other && 2, ...params });
    expect(data.map(({ index }) => index).sort()).toEqual([...data.keys()]);
    return data.toSorted((a, b) => a.index - b.index).map((item) => item.embedding);
  };

const viaGoogle =
  (vertexai) =>
  async ({ url }, contents, { model = 'gemini-embedding-001', other } = {}) => {
    const { models } = new GoogleGenAI({ vertexai, apiKey: 'dummy', httpOptions: { baseUrl: url } });
    const config = { taskType: other ? 'RETRIEVAL_QUERY' : 'RETRIEVAL_DOCUMENT' };
    return (await models.embedContent({ model, contents, config })).embeddings.map(({ values }) => values);
  };

const viaCohere =
  (Client, embeddingTypes) =>
  async ({ url }, texts, { model = 'embed-v4.0', other } = {}) => {
    const inputType = other ? 'search_query' : 'search_document';
    const reply = await new Client({ token: 'dummy', baseUrl: url }).embed({ model, texts, inputType, embeddingTypes });
    expect(reply.texts).toEqual(texts);
    return embeddingTypes ? reply.embeddings.float : reply.embeddings;
  };

/** Each gives the vectors of some texts. `other` changes a parameter that shapes them. */
const SDKS = {
  'OpenAI, base64': viaOpenai(openai),
  'OpenAI, floats': viaOpenai(openai, { encoding_format: 'float' }),
  Azure: viaOpenai(azure),
  Gemini: viaGoogle(false),
  Vertex: viaGoogle(true),
  'Cohere v1': viaCohere(CohereClient),
  'Cohere v2': viaCohere(CohereClientV2, ['float']),
  Ollama: async ({ url }, input, { model = 'nomic-embed-text', other } = {}) =>
    (await new Ollama({ host: url }).embed({ model, input, dimensions: other && 2 })).embeddings,
  'Cohere on Bedrock': async ({ url }, texts, { model = 'cohere.embed-english-v3', other } = {}) =>
    (await invoke({ url, model }, { texts, input_type: other ? 'search_query' : 'search_document' })).body.embeddings,
};

const [A, B, C, D] = ['Apples', 'Big bananas', 'Cherries, ripe', 'Dates'];

const recordBatches = (embed, batches, options) =>
  record(
    embedding,
    async (recorder) => {
      for (const batch of batches) await embed(recorder, batch);
    },
    options,
  );

test.each(Object.entries(SDKS))('%s: inputs match in any batches and any order', async (name, embed) => {
  const inRun = (id) => `File /tmp/job-${id}/a.txt, ${id.repeat(8)}-1b2c-4d3e-8f4a-5b6c7d8e9f0a`;
  const { dir } = await recordBatches(embed, [[A, B], [C, inRun('1')], [D]]);
  const mock = await serve({ cassettes: dir });
  expect(await embed(mock, [C, B, A, C])).toEqual([C, B, A, C].map(vectorOf));
  expect(mock.journal()[0]).toMatchObject({ source: 'recording', drift: [] });
  if (name !== 'Gemini') expect(mock.journal()[0].usage.input).toBe(tokensOf([C, B, A, C]));
  expect(await embed(mock, [inRun('2'), A])).toEqual([inRun('1'), A].map(vectorOf));
  expect(mock.summary().unused).toHaveLength(1);

  await expect(embed(mock, [D, 'Apple'])).rejects.toThrow(/input 2 of 2, \\?"Apple\\?"/);
  await expect(embed(mock, [B, A], { other: true })).rejects.toThrow('No vector is recorded');
  await expect(embed(mock, [B, A], { model: 'cohere.embedding-other' })).rejects.toThrow('No vector is recorded');
  expect(mock.summary().unused).toHaveLength(1);
});

test.each([
  ['OpenAI, base64', 'OpenAI, floats'],
  ['OpenAI, floats', 'OpenAI, base64'],
  ['Cohere v1', 'Cohere v2'],
  ['Cohere v2', 'Cohere v1'],
])('a recording by %s answers %s', async (first, second) => {
  const { dir } = await recordBatches(SDKS[first], [[A, B]]);
  expect(await SDKS[second](await serve({ cassettes: dir }), [A, B])).toEqual([A, B].map(vectorOf));
});

test("Gemini's single and batched calls answer each other", async () => {
  const single = async ({ url }, text) => {
    const body = { content: { parts: [{ text }] }, task_type: 'RETRIEVAL_DOCUMENT' };
    return JSON.parse((await send(`${url}/v1beta/models/gemini-embedding-001:embedContent`, { body })).text);
  };
  const { dir } = await record(embedding, async (recorder) => [
    await single(recorder, A),
    await SDKS.Gemini(recorder, [B, C]),
  ]);
  const mock = await serve({ cassettes: dir });
  expect(await single(mock, C)).toEqual({ embedding: { values: vectorOf(C) } });
  expect(await SDKS.Gemini(mock, [A, B])).toEqual([A, B].map(vectorOf));
});

describe('OpenAI', () => {
  const embed = SDKS['OpenAI, floats'];

  test('a string, a list and tokens are all inputs', async () => {
    const [one, two] = [[101, 2023], [7]];
    const mock = await serve({ cassettes: (await recordBatches(embed, [A, [B, C], [one, two]])).dir });
    expect(await embed(mock, C)).toEqual([vectorOf(C)]);
    expect(await embed(mock, [B, A])).toEqual([B, A].map(vectorOf));
    expect(await embed(mock, one)).toEqual([vectorOf(one)]);
    await expect(embed(mock, [2023, 101])).rejects.toThrow('No vector');
    await expect(embed(mock, [101, 2024])).rejects.toThrow('No vector');
  });

  test('an identical request gets its bytes, and another the same digits', async () => {
    const text = '{"data": [{"index": 0, "embedding": [1.0, -1.5e-05]}, {"index": 1, "embedding": [0.10, -0.0]}]}\n';
    const post = async ({ url }, input) => (await send(`${url}/v1/embeddings`, { body: { model: 'e', input } })).text;
    const fixed = (_, response) => response.writeHead(200, { 'content-type': 'application/json' }).end(text);
    const mock = await serve({ cassettes: (await record(fixed, (recorder) => post(recorder, [A, B]))).dir });
    expect(await post(mock, [A, B])).toBe(text);
    expect(await post(mock, [B, A])).toBe(
      '{"data":[{"index":0,"embedding":[0.10,-0.0]},{"index":1,"embedding":[1.0,-1.5e-05]}]}',
    );
  });

  test('a batch that failed gives no vector, and its retry does', async () => {
    const flaky = (request, response) =>
      request.index === 0 ? response.writeHead(429).end('{}') : embedding(request, response);
    const { dir } = await record(flaky, (recorder) => embed(recorder, [A, B]).catch(() => embed(recorder, [A, B])));
    expect(await embed(await serve({ cassettes: dir }), [B])).toEqual([vectorOf(B)]);
  });

  test('a reordered batch uses its own recording, though another shares an input', async () => {
    const { dir } = await recordBatches(embed, [
      [A, B],
      [A, C],
    ]);
    const mock = await serve({ cassettes: dir });
    await embed(mock, [C, A]);
    expect(mock.summary().unused).toHaveLength(1);
    await embed(mock, [B, A]);
    expect(mock.summary().unused).toEqual([]);
  });

  test('recording what is missing keeps the batches that gave vectors', async () => {
    const upstream = await provider(embedding);
    const inOwn = (server, input) => embed({ url: `${server.url}/@own` }, input);
    const { dir } = await recordBatches(inOwn, [[A, B], [C]]);
    const use = async (recorder) => [await inOwn(recorder, [C, A]), await inOwn(recorder, [D, B])];
    const { summary } = await record(upstream.url, use, { cassettes: dir, missing: true });
    expect(upstream.requests.map(({ body }) => body.input)).toEqual([[D, B]]);
    expect([summary.unused, exchangesIn(dir).length]).toEqual([[], 3]);
  });

  test('accepting never gives an input the vector of another', async () => {
    const { dir } = await recordBatches(embed, [[A, B, C]]);
    const before = cassettesIn(dir);
    const mock = await serve({ cassettes: dir, accept: true });
    await expect(embed(mock, [B, A, D])).rejects.toThrow('No vector');
    expect(await embed(mock, [C, B, A])).toEqual([C, B, A].map(vectorOf));
    await mock.close({ passed: true });
    expect(cassettesIn(dir)).toEqual(before);
  });

  test('a recording of format 1 takes part, and so do a very long batch and an input with a secret', async () => {
    const [long, secret] = ['Long '.repeat(30_000), `Key sk-proj-${'aB3dE6gH9j'.repeat(5)}`];
    const { dir } = await recordBatches(embed, [
      [A, B],
      [long, C, secret],
    ]);
    editCassettes(dir, (text) => text.replace('mockllm: 2', 'mockllm: 1'));
    const inputs = [C, A, secret, long];
    expect(await embed(await serve({ cassettes: dir }), inputs)).toEqual(inputs.map(vectorOf));
  });
});
