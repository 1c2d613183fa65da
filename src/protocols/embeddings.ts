import { arr, canonical, isObject, type Json, type JsonObject, num, obj, objs, omit, str } from '../base/json.js';
import { asBase64, asNumbers } from './vectors.js';

// The APIs that embed several inputs in one request. Where a request holds only one, matching its body is enough.

/** One thing to embed. */
export interface EmbeddingInput {
  content: Json;
  /** The API, the model and the parameters. Only inputs with the same settings can share a vector. */
  settings: string;
}

/** A request for embeddings. Its replies are as `parseVectors` reads them. */
export interface EmbeddingRequest {
  inputs: EmbeddingInput[];
  /** What a reply gives for each input, in order. */
  vectorsIn(reply: JsonObject): Json[];
  /** The fields that give these vectors in a reply. */
  fieldsFor(vectors: Json[]): JsonObject;
}

type Reader = (path: string, body: JsonObject) => EmbeddingRequest | undefined;

/** Parameters without those that are unset. Google takes their names in either case. */
function settingsOf(api: string, params: JsonObject): string {
  const given = Object.entries(params).filter(([, value]) => value !== null && value !== undefined);
  const named = given.map(([name, value]) => [name.replaceAll('_', '').toLowerCase(), value]);
  return `${api} ${canonical(Object.fromEntries(named))}`;
}

/** The inputs of an API that takes one or a list. A list of numbers is one input, in tokens. */
function inputsOf(input: Json, settings: string): EmbeddingInput[] {
  const list = Array.isArray(input) && typeof input[0] !== 'number' ? input : [input];
  return list.map((content) => ({ content, settings }));
}

/** OpenAI and its imitators. Azure names the model in the path. */
const openai: Reader = (path, body) => {
  // With late chunking, each vector depends on the rest of its batch.
  if (!path.endsWith('/embeddings') || !body.input || body.late_chunking) return undefined;
  const format = body.encoding_format || 'float';
  const isFloats = (format === 'float' || format === 'base64') && (body.output_dtype ?? 'float') === 'float';
  const settings = settingsOf('openai', {
    ...omit(body, ['input', 'user', 'metadata']),
    model: /\/deployments\/([^/]+)/.exec(path)?.[1] ?? body.model,
    encoding_format: isFloats ? undefined : format,
  });
  const encoded = (vector: Json): Json =>
    !isFloats ? vector : format === 'base64' ? asBase64(vector) : asNumbers(vector);
  return {
    inputs: inputsOf(body.input, settings),
    vectorsIn: ({ data }) => objs(data).sort((a, b) => num(a.index) - num(b.index)),
    fieldsFor: (items) => ({
      data: objs(items).map((item, index) => ({ ...item, index, embedding: encoded(item.embedding) })),
    }),
  };
};

/** A document's title is embedded with it. */
const titled = (content: Json, title: Json): Json => (title ? { title, content } : content);

/** Gemini's `embedContent` is one of the requests that `batchEmbedContents` lists. */
const gemini: Reader = (path, body) => {
  const [, model, method] = /\/([^/:]+)(?::|%3A)(embedContent|batchEmbedContents)$/.exec(path) ?? [];
  if (!method) return undefined;
  const isBatch = method !== 'embedContent';
  const inputOf = ({ embedContentConfig, ...request }: JsonObject): EmbeddingInput => {
    const { content, title, ...params } = { ...request, ...obj(embedContentConfig) };
    const parts = [obj(content).parts].flat();
    const text = parts.length === 1 ? obj(parts[0]).text : undefined;
    return { content: titled(text ?? parts, title), settings: settingsOf('gemini', { ...params, model }) };
  };
  return {
    inputs: (isBatch ? objs(body.requests) : [body]).map(inputOf),
    vectorsIn: ({ embedding, embeddings }) => (isBatch ? arr(embeddings) : [embedding]),
    fieldsFor: (vectors) => ({
      embedding: isBatch ? undefined : vectors[0],
      embeddings: isBatch ? vectors : undefined,
    }),
  };
};

const vertex: Reader = (path, body) => {
  const model = /\/([^/:]*embedding[^/:]*)(?::|%3A)predict$/.exec(path)?.[1];
  if (!model) return undefined;
  const inputOf = ({ title, task_type, ...instance }: JsonObject): EmbeddingInput => ({
    content: titled(Object.keys(instance).join() === 'content' ? instance.content : instance, title),
    settings: settingsOf('vertex', { ...obj(body.parameters), task_type, model }),
  });
  return {
    inputs: objs(body.instances).map(inputOf),
    vectorsIn: ({ predictions }) => arr(predictions),
    fieldsFor: (predictions) => ({ predictions }),
  };
};

/** Cohere, also on Bedrock. A reply has a list of vectors for each type, or in version 1 just the list of floats. */
const cohere: Reader = (path, body) => {
  const [ending, version, onBedrock] = /\/v([12])\/embed$|\/model\/(.*cohere\.embed.*)\/invoke$/.exec(path) ?? [];
  const contents = body.texts ?? body.inputs;
  if (!ending || !Array.isArray(contents) || arr(body.images).length > 0) return undefined;
  const asked = arr(body.embedding_types).map(str);
  const types = asked.length > 0 ? asked.sort() : ['float'];
  const isByType = asked.length > 0 || version === '2';
  const params = { ...omit(body, ['texts', 'inputs', 'images', 'priority']), embedding_types: types };
  return {
    inputs: inputsOf(contents, settingsOf('cohere', { ...params, model: onBedrock ?? body.model })),
    vectorsIn({ embeddings }) {
      const lists = isObject(embeddings) ? embeddings : { float: embeddings };
      const at = (index: number): JsonObject =>
        Object.fromEntries(types.map((type) => [type, arr(lists[type])[index]]));
      return arr(lists[types[0] ?? '']).map((_, index) => at(index));
    },
    fieldsFor(vectors) {
      const listOf = (type: string): Json[] => objs(vectors).map((vector) => vector[type]);
      return {
        embeddings: isByType ? Object.fromEntries(types.map((type) => [type, listOf(type)])) : listOf('float'),
        texts: body.texts ?? [],
        response_type: isByType ? 'embeddings_by_type' : 'embeddings_floats',
      };
    },
  };
};

const ollama: Reader = (path, body) => {
  if (!path.endsWith('/api/embed') || !body.input) return undefined;
  return {
    inputs: inputsOf(body.input, settingsOf('ollama', omit(body, ['input', 'keep_alive']))),
    vectorsIn: ({ embeddings }) => arr(embeddings),
    fieldsFor: (embeddings) => ({ embeddings }),
  };
};

/** Reads a request for embeddings. Any other request gives `undefined`. */
export function readEmbedding(path: string, body: Json): EmbeddingRequest | undefined {
  if (!isObject(body)) return undefined;
  for (const read of [openai, gemini, vertex, cohere, ollama]) {
    const request = read(path, body);
    if (request?.inputs.length) return request;
  }
  return undefined;
}

/** Whether a request is for embeddings. */
export const isEmbedding = (path: string, body: Json): boolean => readEmbedding(path, body) !== undefined;

/** A recorded reply, and the part of it that some inputs account for, from 0 to 1 (or more, if one is asked for twice). */
export interface Share {
  reply: JsonObject;
  share: number;
}

/** The fields of a reply that count what its inputs cost. */
const COUNTS = ['usage', 'usageMetadata', 'meta', 'metadata', 'prompt_eval_count'];

/** The first of some values, with each number in it replaced by the weighted sum of that number in them all. */
function weightedSum(values: Json[], weights: number[]): Json {
  const [first] = values;
  const sumOf = (inner: Json[]): Json => weightedSum(inner, weights);
  if (Array.isArray(first)) return first.map((_, at) => sumOf(values.map((value) => arr(value)[at])));
  if (isObject(first))
    return Object.fromEntries(Object.keys(first).map((key) => [key, sumOf(values.map((value) => obj(value)[key]))]));
  if (typeof first !== 'number') return first;
  const sum = weights.reduce((total, weight, at) => total + weight * num(values[at]), 0);
  return Number.isInteger(first) && sum > 0 ? Math.max(1, Math.round(sum)) : sum;
}

/** A reply like the first of those that gave the vectors. Its usage is the sum of their shares. */
export function embeddingReply(request: EmbeddingRequest, vectors: Json[], sources: Share[]): JsonObject {
  const weights = sources.map(({ share }) => share);
  const counts = COUNTS.map((key) => [
    key,
    weightedSum(
      sources.map(({ reply }) => reply[key]),
      weights,
    ),
  ]);
  return { ...sources[0]?.reply, ...Object.fromEntries(counts), ...request.fieldsFor(vectors) };
}
