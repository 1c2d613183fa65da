import Anthropic from '@anthropic-ai/sdk';
import { MessageStream } from '@anthropic-ai/sdk/lib/MessageStream';
import * as aws from '@aws-sdk/client-bedrock-runtime';
import { GoogleGenAI } from '@google/genai';
import { CohereClient, CohereClientV2 } from 'cohere-ai';
import { Ollama } from 'ollama';
import OpenAI, { AzureOpenAI } from 'openai';
import { listen } from '../../src/transport/listener.js';

// One adapter for each API, over its official SDK. Each is given a dummy key and a loopback URL, so that no SDK looks
// for credentials elsewhere. A history holds prompts (text, or `{ text, image: true }`), earlier replies, and
// `{ results }` after a reply that called tools. A reply goes back as the SDK returned it.

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const DATA_URL = `data:image/png;base64,${PNG}`;
const SCHEMA = { type: 'object', properties: {} };

const unlessEmpty = (list) => (list.length > 0 ? list : undefined);
const joined = (list, key) => list.map((item) => item?.[key] ?? '').join('');
const functions = (tools) =>
  unlessEmpty(tools.map((name) => ({ type: 'function', function: { name, parameters: SCHEMA } })));
const chatCalls = (calls = []) =>
  calls.map(({ id, function: { name, arguments: args } }) => ({
    id,
    name,
    args: typeof args === 'string' ? JSON.parse(args) : args,
  }));

/** A history in one API's form. `results` is given each call of the reply before, with its result as `output`. */
const messagesOf = (history, { user, results }) =>
  history.flatMap((item, at) => {
    if (item.results)
      return results(item.results.map((output, index) => ({ ...history[at - 1].calls[index], output })));
    return item.native ?? user(item.text ?? item, item.image);
  });

const chatMessages = ({ history, system }, user, result) => [
  ...(system ? [{ role: 'system', content: system }] : []),
  ...messagesOf(history, {
    user,
    results: (calls) => calls.map((call) => ({ role: 'tool', content: call.output, ...result(call) })),
  }),
];

const openaiOptions = ({ key, headers, retries }) => ({
  apiKey: key,
  defaultHeaders: headers,
  maxRetries: retries,
  logLevel: 'off',
});
const openai = (o) => new OpenAI({ ...openaiOptions(o), baseURL: `${o.url}/v1` });
const azure = (o) =>
  new AzureOpenAI({ ...openaiOptions(o), baseURL: `${o.url}/openai`, apiVersion: '2025-04-01-preview' });

const openaiUsage = (usage) =>
  usage && {
    input: usage.prompt_tokens,
    output: usage.completion_tokens,
    cached: usage.prompt_tokens_details?.cached_tokens,
  };

const chat = (connect) => async (o, heard) => {
  const user = (text, image) => ({
    role: 'user',
    content: image
      ? [
          { type: 'text', text },
          { type: 'image_url', image_url: { url: DATA_URL } },
        ]
      : text,
  });
  const body = {
    model: o.model,
    messages: chatMessages(o, user, ({ id }) => ({ tool_call_id: id })),
    tools: functions(o.tools),
  };
  const { completions } = connect(o).chat;
  let completion = null;
  // The SDK's accumulator keeps only the last piece of a key that it does not know.
  let reasoning = '';
  if (o.stream) {
    const stream = completions.stream({ ...body, stream_options: { include_usage: true } }, { signal: o.signal });
    for await (const chunk of stream) {
      const delta = chunk.choices[0]?.delta ?? {};
      reasoning += delta.reasoning ?? delta.reasoning_content ?? '';
      heard(delta.content, chunk);
    }
    completion = await stream.finalChatCompletion();
  } else completion = await completions.create(body, { signal: o.signal });
  const [{ message, finish_reason: finish }] = completion.choices;
  return {
    body: completion,
    id: completion.id,
    requestId: completion._request_id,
    text: message.content ?? message.refusal ?? '',
    reasoning: reasoning || (message.reasoning ?? message.reasoning_content ?? ''),
    calls: chatCalls(message.tool_calls),
    finish,
    usage: openaiUsage(completion.usage),
    native: { role: 'assistant', content: message.content, tool_calls: message.tool_calls },
  };
};

const responses = (connect) => async (o, heard) => {
  const input = messagesOf(o.history, {
    user: (text, image) => ({
      role: 'user',
      content: image
        ? [
            { type: 'input_text', text },
            { type: 'input_image', image_url: DATA_URL, detail: 'auto' },
          ]
        : text,
    }),
    results: (calls) => calls.map(({ id, output }) => ({ type: 'function_call_output', call_id: id, output })),
  });
  const tools = unlessEmpty(o.tools.map((name) => ({ type: 'function', name, parameters: SCHEMA, strict: false })));
  const body = { model: o.model, input, instructions: o.system, tools };
  let response = null;
  if (o.stream) {
    const stream = connect(o).responses.stream(body, { signal: o.signal });
    for await (const event of stream) heard(event.type === 'response.output_text.delta' && event.delta, event);
    response = await stream.finalResponse();
  } else response = await connect(o).responses.create(body, { signal: o.signal });
  const { output, usage } = response;
  const parts = output.flatMap((item) => (item.type === 'message' ? item.content : []));
  return {
    body: response,
    id: response.id,
    requestId: response._request_id,
    text: joined(parts, 'text') + joined(parts, 'refusal'),
    reasoning: joined(
      output.flatMap((item) => item.summary ?? []),
      'text',
    ),
    calls: chatCalls(output.flatMap((item) => (item.call_id ? { id: item.call_id, function: item } : []))),
    finish: response.incomplete_details?.reason ?? (response.status === 'in_progress' ? undefined : response.status),
    usage: usage && {
      input: usage.input_tokens,
      output: usage.output_tokens,
      cached: usage.input_tokens_details.cached_tokens,
    },
    native: output,
  };
};

const completions = (connect) => async (o, heard) => {
  const { model, stream, signal } = o;
  const request = {
    model,
    prompt: o.history.at(-1),
    stream,
    ...(stream && { stream_options: { include_usage: true } }),
  };
  const answer = await connect(o).completions.create(request, { signal });
  const chunks = [];
  for await (const chunk of stream ? answer : [answer]) {
    if (stream) heard(chunk.choices[0]?.text, chunk);
    chunks.push(chunk);
  }
  const choices = chunks.flatMap((chunk) => chunk.choices);
  const body = chunks.at(-1) ?? {};
  return {
    body,
    id: body.id,
    requestId: body._request_id,
    text: joined(choices, 'text'),
    reasoning: '',
    calls: [],
    finish: choices.at(-1)?.finish_reason ?? undefined,
    usage: openaiUsage(body.usage),
  };
};

const anthropic = (o) => new Anthropic({ ...openaiOptions(o), authToken: null, baseURL: o.url });

const messagesBody = (o) => ({
  max_tokens: 2000,
  system: o.system,
  tools: unlessEmpty(o.tools.map((name) => ({ name, input_schema: SCHEMA }))),
  messages: messagesOf(o.history, {
    user: (text, image) => ({
      role: 'user',
      content: image
        ? [
            { type: 'text', text },
            { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PNG } },
          ]
        : text,
    }),
    results: (calls) => ({
      role: 'user',
      content: calls.map(({ id, output }) => ({ type: 'tool_result', tool_use_id: id, content: output })),
    }),
  }),
});

const ofMessage = (message) => ({
  body: message,
  id: message.id,
  requestId: message._request_id,
  text: joined(message.content, 'text'),
  reasoning: joined(message.content, 'thinking'),
  calls: message.content.flatMap(({ type, id, name, input }) => (type === 'tool_use' ? { id, name, args: input } : [])),
  finish: message.stop_reason,
  usage: {
    input: message.usage.input_tokens + (message.usage.cache_read_input_tokens ?? 0),
    output: message.usage.output_tokens,
    cached: message.usage.cache_read_input_tokens,
  },
  native: { role: 'assistant', content: message.content },
});

/** Anthropic's own accumulator, over events that came by another route. */
async function accumulate(events, heard) {
  const lines = [];
  for await (const event of events) {
    heard(event.delta?.text, event);
    lines.push(`${JSON.stringify(event)}\n`);
  }
  return MessageStream.fromReadableStream(new Blob(lines).stream()).finalMessage();
}

async function messages(o, heard) {
  const body = { model: o.model, ...messagesBody(o) };
  if (!o.stream) return ofMessage(await anthropic(o).messages.create(body, { signal: o.signal }));
  const stream = anthropic(o).messages.stream(body, { signal: o.signal });
  stream.on('streamEvent', (event) => heard(event.delta?.text, event));
  return ofMessage(await stream.finalMessage());
}

async function vertexMessages({ stream, signal, ...o }, heard) {
  const path = `/v1/projects/p/locations/us-east5/publishers/anthropic/models/${o.model}:${stream ? 'streamRawPredict' : 'rawPredict'}`;
  const body = { anthropic_version: 'vertex-2023-10-16', ...messagesBody(o), stream };
  const answer = await anthropic(o).post(path, { body, stream, signal });
  return ofMessage(stream ? await accumulate(answer, heard) : answer);
}

const google = ({ url, key, headers, retries }, vertexai = false) =>
  new GoogleGenAI({
    vertexai,
    apiKey: key,
    httpOptions: {
      baseUrl: url,
      headers,
      retryOptions: retries ? { attempts: retries + 1, initialDelay: 0.01 } : undefined,
    },
  });

const contentsOf = ({ history }) =>
  messagesOf(history, {
    user: (text, image) => ({
      role: 'user',
      parts: [{ text }, ...(image ? [{ inlineData: { mimeType: 'image/png', data: PNG } }] : [])],
    }),
    results: (calls) => ({
      role: 'user',
      parts: calls.map(({ id, name, output }) => ({ functionResponse: { id, name, response: { output } } })),
    }),
  });

const declarations = ({ tools }) => tools[0] && [{ functionDeclarations: tools.map((name) => ({ name })) }];

async function ofChunks(source, heard) {
  const chunks = [];
  for await (const chunk of source) {
    for (const part of chunk.candidates[0].content.parts) heard(!part.thought && part.text, chunk);
    chunks.push(chunk);
  }
  // As the SDK's own chat does, this keeps a message for each chunk.
  const native = chunks.map((chunk) => chunk.candidates[0].content);
  const parts = native.flatMap((content) => content.parts);
  const { responseId, candidates, usageMetadata: usage, sdkHttpResponse } = chunks.at(-1) ?? {};
  return {
    body: chunks.at(-1),
    id: responseId,
    requestId: sdkHttpResponse?.headers['x-request-id'],
    text: joined(
      parts.filter((part) => !part.thought),
      'text',
    ),
    reasoning: joined(
      parts.filter((part) => part.thought),
      'text',
    ),
    calls: parts.flatMap((part) => part.functionCall ?? []),
    finish: candidates?.[0].finishReason,
    usage: usage && {
      input: usage.promptTokenCount,
      output: usage.candidatesTokenCount,
      cached: usage.cachedContentTokenCount,
    },
    native,
  };
}

const gemini = (vertexai) => async (o, heard) => {
  const config = { systemInstruction: o.system, tools: declarations(o), abortSignal: o.signal };
  const request = { model: o.model, contents: contentsOf(o), config };
  const { models } = google(o, vertexai);
  return ofChunks(
    o.stream ? await models.generateContentStream(request) : [await models.generateContent(request)],
    heard,
  );
};

/** The stream that a REST caller gets without `alt=sse`. No SDK for Node asks for it. */
async function geminiArray(o, heard) {
  const response = await fetch(`${o.url}/v1beta/models/${o.model}:streamGenerateContent`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'x-goog-api-key': o.key, ...o.headers },
    body: JSON.stringify({
      contents: contentsOf(o),
      tools: declarations(o),
      systemInstruction: o.system && { parts: [{ text: o.system }] },
    }),
    signal: o.signal,
  });
  const chunks = [await response.json()].flat();
  const { error } = chunks.at(-1) ?? {};
  const reply = await ofChunks(
    chunks.filter((chunk) => !chunk.error),
    heard,
  );
  if (error) throw Object.assign(new Error(error.message), { status: error.code });
  return reply;
}

// The SDK throws for no event, and has no accumulator. This does as Google's guide to streaming does.
async function foldInteraction(events, heard) {
  const body = { steps: [] };
  const append = (step, list, text) => {
    step[list] = [{ type: 'text', text: joined(step[list] ?? [], 'text') + text }];
  };
  for await (const event of events) {
    if (typeof event === 'string') throw new Error(`The SDK could not parse ${event}`);
    const { event_type: type, index, delta = {} } = event;
    const step = body.steps[index];
    heard(delta.text, event);
    if (type === 'error') throw new Error(event.error.message);
    if (type === 'interaction.completed') Object.assign(body, event.interaction);
    else if (type === 'step.start') body.steps[index] = { ...event.step, arguments: event.step.arguments && '' };
    else if (type === 'step.stop' && step.type === 'function_call') step.arguments = JSON.parse(step.arguments || '{}');
    else if (delta.type === 'text') append(step, 'content', delta.text);
    else if (delta.type === 'thought_summary') append(step, 'summary', delta.content.text);
    else if (delta.type === 'thought_signature') step.signature = delta.signature;
    else if (delta.type === 'arguments_delta') step.arguments += delta.arguments;
  }
  return body;
}

async function interactions({ model, stream, signal, ...o }, heard) {
  const input = messagesOf(o.history, {
    user: (text, image) => ({
      type: 'user_input',
      content: [{ type: 'text', text }, ...(image ? [{ type: 'image', mime_type: 'image/png', data: PNG }] : [])],
    }),
    results: (calls) =>
      calls.map(({ id, name, output }) => ({ type: 'function_result', call_id: id, name, result: output })),
  });
  const tools = unlessEmpty(o.tools.map((name) => ({ type: 'function', name, parameters: SCHEMA })));
  const answer = await google(o).interactions.create(
    { model, input, stream, tools, system_instruction: o.system },
    { signal, headers: o.headers, maxRetries: o.retries },
  );
  const body = stream ? await foldInteraction(answer, heard) : answer;
  const { steps, usage } = body;
  const textIn = (list) =>
    joined(
      steps.flatMap((step) => step[list] ?? []),
      'text',
    );
  return {
    body,
    id: body.id,
    requestId: body.sdkHttpResponse?.headers['x-request-id'],
    text: textIn('content'),
    reasoning: textIn('summary'),
    calls: steps.flatMap(({ type, id, name, arguments: args }) => (type === 'function_call' ? { id, name, args } : [])),
    finish: body.status,
    usage: usage && {
      input: usage.total_input_tokens,
      output: usage.total_output_tokens,
      cached: usage.total_cached_tokens,
    },
    native: steps,
  };
}

/** Runs a command on a client of its own, which speaks HTTP/2. */
async function bedrock({ url, key, headers, retries, signal }, command, read) {
  const client = new aws.BedrockRuntimeClient({
    endpoint: url,
    region: 'us-east-1',
    credentials: { accessKeyId: key, secretAccessKey: 'dummy' },
    authSchemePreference: ['sigv4'],
    defaultsMode: 'standard',
    maxAttempts: retries + 1,
  });
  const addHeaders = (next) => (args) => {
    Object.assign(args.request.headers, headers);
    return next(args);
  };
  client.middlewareStack.add(addHeaders, { step: 'build' });
  try {
    const output = await client.send(command, { abortSignal: signal });
    return { ...(await read(output)), requestId: output.$metadata.requestId };
  } finally {
    client.destroy();
  }
}

const converseBody = (o) => ({
  system: o.system && [{ text: o.system }],
  toolConfig: o.tools[0] && { tools: o.tools.map((name) => ({ toolSpec: { name, inputSchema: { json: SCHEMA } } })) },
  messages: messagesOf(o.history, {
    user: (text, image) => ({
      role: 'user',
      content: [
        { text },
        ...(image ? [{ image: { format: 'png', source: { bytes: Buffer.from(PNG, 'base64') } } }] : []),
      ],
    }),
    results: (calls) => ({
      role: 'user',
      content: calls.map(({ id, output }) => ({ toolResult: { toolUseId: id, content: [{ text: output }] } })),
    }),
  }),
});

async function foldConverse(events, heard) {
  const blocks = [];
  const closing = {};
  for await (const event of events) {
    const { contentBlockIndex: at, start, delta } = event.contentBlockStart ?? event.contentBlockDelta ?? {};
    heard(delta?.text, event);
    Object.assign(closing, event.messageStop, event.metadata);
    if (at !== undefined) blocks[at] = [...(blocks[at] ?? []), start ?? delta];
  }
  const content = blocks.map((pieces) => {
    const of = (key) => pieces.map((piece) => piece[key]);
    if (pieces[0].toolUse)
      return { toolUse: { ...pieces[0].toolUse, input: JSON.parse(joined(of('toolUse'), 'input') || '{}') } };
    if (!pieces[0].reasoningContent) return { text: joined(pieces, 'text') };
    const thoughts = of('reasoningContent');
    if (thoughts[0].redactedContent) return pieces[0];
    return {
      reasoningContent: { reasoningText: { text: joined(thoughts, 'text'), signature: joined(thoughts, 'signature') } },
    };
  });
  return { output: { message: { role: 'assistant', content } }, ...closing };
}

function ofConverse(body) {
  const { output, stopReason, usage } = body;
  const { content } = output.message;
  return {
    body,
    text: joined(content, 'text'),
    reasoning: joined(
      content.map((block) => block.reasoningContent?.reasoningText),
      'text',
    ),
    calls: content.flatMap(({ toolUse }) =>
      toolUse ? { id: toolUse.toolUseId, name: toolUse.name, args: toolUse.input } : [],
    ),
    finish: stopReason,
    usage: usage && {
      input: usage.inputTokens + (usage.cacheReadInputTokens ?? 0),
      output: usage.outputTokens,
      cached: usage.cacheReadInputTokens,
    },
    native: output.message,
  };
}

function converse(o, heard) {
  const Command = o.stream ? aws.ConverseStreamCommand : aws.ConverseCommand;
  return bedrock(o, new Command({ modelId: o.model, ...converseBody(o) }), async (output) =>
    ofConverse(o.stream ? await foldConverse(output.stream, heard) : output),
  );
}

const parse = (bytes) => JSON.parse(new TextDecoder().decode(bytes));

/** InvokeModel with a model's own body. `fold` makes one body of a stream's events. */
export function invoke(o, body, fold) {
  async function* events(stream) {
    for await (const { chunk } of stream) yield parse(chunk.bytes);
  }
  const Command = o.stream ? aws.InvokeModelWithResponseStreamCommand : aws.InvokeModelCommand;
  const command = new Command({ modelId: o.model, contentType: 'application/json', body: JSON.stringify(body) });
  return bedrock({ key: 'dummy', retries: 0, ...o }, command, async (output) => ({
    body: o.stream ? await fold(events(output.body)) : parse(output.body),
  }));
}

async function invokeAnthropic(o, heard) {
  const sent = { anthropic_version: 'bedrock-2023-05-31', ...messagesBody(o) };
  const { body, requestId } = await invoke(o, sent, (events) => accumulate(events, heard));
  return { ...ofMessage(body), requestId };
}

const ollamaClient = ({ url, key, headers, signal }) =>
  new Ollama({
    host: url,
    headers: { authorization: `Bearer ${key}`, ...headers },
    fetch: (input, init) => fetch(input, { ...init, signal: signal ?? init.signal }),
  });

async function ofOllama({ stream }, answer, heard) {
  const chunks = [];
  for await (const chunk of stream ? answer : [answer]) {
    heard(chunk.message?.content ?? chunk.response, chunk);
    chunks.push(chunk);
  }
  const said = chunks.map((chunk) => chunk.message ?? { content: chunk.response, thinking: chunk.thinking });
  const calls = said.flatMap((message) => message.tool_calls ?? []);
  const body = chunks.at(-1);
  const [text, reasoning] = [joined(said, 'content'), joined(said, 'thinking')];
  return {
    body,
    text,
    reasoning,
    calls: chatCalls(calls),
    finish: body.done_reason,
    usage: body.eval_count === undefined ? undefined : { input: body.prompt_eval_count, output: body.eval_count },
    native: { role: 'assistant', content: text, thinking: reasoning, tool_calls: unlessEmpty(calls) },
  };
}

async function ollamaChat(o, heard) {
  const user = (content, image) => ({ role: 'user', content, images: image && [PNG] });
  const messages = chatMessages(o, user, ({ name }) => ({ tool_name: name }));
  return ofOllama(
    o,
    await ollamaClient(o).chat({ model: o.model, messages, tools: functions(o.tools), stream: o.stream }),
    heard,
  );
}

async function ollamaGenerate({ model, system, stream, ...o }, heard) {
  const last = o.history.at(-1);
  const request = { model, system, stream, prompt: last.text ?? last, images: last.image && [PNG] };
  return ofOllama({ stream }, await ollamaClient(o).generate(request), heard);
}

const cohereOptions = ({ url, key }) => ({ token: key, baseUrl: url });
const cohereCall = ({ retries, headers, signal }) => ({ maxRetries: retries, headers, abortSignal: signal });
const cohereUsage = (usage) =>
  usage && { input: usage.tokens.inputTokens, output: usage.tokens.outputTokens, cached: usage.cachedTokens };

// Cohere's SDK throws for no event. It hands over the last one, with the reason ERROR.
async function foldCohere(events, heard) {
  const body = { message: { role: 'assistant', content: [], toolCalls: [] } };
  const { content, toolCalls } = body.message;
  for await (const event of events) {
    const { type, index, delta } = event;
    heard(type === 'content-delta' && delta.message.content.text, event);
    if (type === 'message-start') body.id = event.id;
    else if (type === 'content-start') content[index] = delta.message.content;
    else if (type === 'content-delta')
      content[index][content[index].type] += delta.message.content[content[index].type];
    else if (type === 'tool-call-start') toolCalls[index] = delta.message.toolCalls;
    else if (type === 'tool-call-delta')
      toolCalls[index].function.arguments += delta.message.toolCalls.function.arguments;
    else if (type === 'message-end') Object.assign(body, delta);
  }
  if (body.finishReason === 'ERROR') throw new Error(body.error);
  return body;
}

async function cohere(o, heard) {
  const user = (text, image) => ({
    role: 'user',
    content: image
      ? [
          { type: 'text', text },
          { type: 'image_url', imageUrl: { url: DATA_URL } },
        ]
      : text,
  });
  const request = {
    model: o.model,
    messages: chatMessages(o, user, ({ id }) => ({ toolCallId: id })),
    tools: functions(o.tools),
  };
  const client = new CohereClientV2(cohereOptions(o));
  const { data, rawResponse } = await client[o.stream ? 'chatStream' : 'chat'](
    request,
    cohereCall(o),
  ).withRawResponse();
  const body = o.stream ? await foldCohere(data, heard) : data;
  const { content = [], toolCalls } = body.message;
  return {
    body,
    id: body.id,
    requestId: rawResponse.headers.get('x-request-id'),
    text: joined(content, 'text'),
    reasoning: joined(content, 'thinking'),
    calls: chatCalls(toolCalls),
    finish: body.finishReason,
    usage: cohereUsage(body.usage),
    native: body.message,
  };
}

async function cohereV1(o, heard) {
  const chatHistory = messagesOf(o.history, {
    user: (message) => ({ role: 'USER', message }),
    results: (calls) => ({
      role: 'TOOL',
      toolResults: calls.map(({ name, args, output }) => ({ call: { name, parameters: args }, outputs: [{ output }] })),
    }),
  });
  const { message = '', toolResults } = chatHistory.pop();
  const tools = unlessEmpty(o.tools.map((name) => ({ name, description: name })));
  const request = { model: o.model, preamble: o.system, message, toolResults, chatHistory, tools };
  const client = new CohereClient(cohereOptions(o));
  const { data, rawResponse } = await client[o.stream ? 'chatStream' : 'chat'](
    request,
    cohereCall(o),
  ).withRawResponse();
  let body = o.stream ? {} : data;
  for await (const event of o.stream ? data : []) {
    heard(event.eventType === 'text-generation' && event.text, event);
    if (event.finishReason === 'ERROR') throw new Error(event.error);
    body = event.response ?? body;
  }
  return {
    body,
    id: body.generationId,
    requestId: rawResponse.headers.get('x-request-id'),
    text: body.text,
    reasoning: '',
    calls: (body.toolCalls ?? []).map(({ name, parameters }) => ({ name, args: parameters })),
    finish: body.finishReason,
    usage: cohereUsage(body.meta),
    native: { role: 'CHATBOT', message: body.text, toolCalls: body.toolCalls },
  };
}

const ids = async (pages, key) => {
  const found = [];
  for await (const model of await pages) found.push(model[key].replace(/^.*\//, ''));
  return found;
};

const CHAT = { api: 'openai-chat', model: 'gpt-test', finish: ['stop', 'tool_calls', 'length'] };
const RESPONSES = {
  api: 'openai-responses',
  model: 'gpt-test',
  finish: ['completed', 'completed', 'max_output_tokens'],
};
const COMPLETIONS = {
  api: 'openai-completions',
  model: 'gpt-test-instruct',
  finish: ['stop', 'stop', 'length'],
  lacks: ['tools', 'reasoning', 'images', 'system'],
};
const MESSAGES = { model: 'claude-test', finish: ['end_turn', 'tool_use', 'max_tokens'] };
const GEMINI = { api: 'gemini', model: 'gemini-3-test', finish: ['STOP', 'STOP', 'MAX_TOKENS'], lacks: ['fragments'] };
const BEDROCK = { ...MESSAGES, model: 'us.anthropic.claude-test-v1:0' };
const OLLAMA = {
  model: 'llama-test',
  finish: ['stop', 'stop', 'length'],
  models: async (o) => ids((await ollamaClient(o).list()).models, 'name'),
};
const OLLAMA_LACKS = ['fragments', 'id', 'requestId', 'cached', 'retries'];
const COHERE = {
  model: 'command-test',
  models: async (o) => ids((await new CohereClient(cohereOptions(o)).models.list({}, cohereCall(o))).models, 'name'),
};

/** `finish` has the API's words for a stop, a tool call and a length limit. `lacks` is what it or its SDK has no form for. */
const ADAPTERS = [
  { name: 'OpenAI Chat', ...CHAT, call: chat(openai), models: (o) => ids(openai(o).models.list(), 'id') },
  { name: 'Azure Chat', ...CHAT, call: chat(azure), models: (o) => ids(azure(o).models.list(), 'id') },
  { name: 'OpenAI Responses', ...RESPONSES, call: responses(openai) },
  { name: 'Azure Responses', ...RESPONSES, call: responses(azure) },
  { name: 'OpenAI Completions', ...COMPLETIONS, call: completions(openai) },
  { name: 'Azure Completions', ...COMPLETIONS, call: completions(azure) },
  {
    name: 'Anthropic',
    api: 'anthropic',
    ...MESSAGES,
    call: messages,
    models: (o) => ids(anthropic(o).models.list(), 'id'),
  },
  { name: 'Anthropic on Vertex', api: 'vertex-anthropic', ...MESSAGES, call: vertexMessages },
  { name: 'Gemini', ...GEMINI, call: gemini(false), models: (o) => ids(google(o).models.list(), 'name') },
  {
    name: 'Gemini on Vertex',
    ...GEMINI,
    call: gemini(true),
    models: (o) => ids(google(o, true).models.list(), 'name'),
  },
  {
    name: 'Gemini as a JSON array',
    ...GEMINI,
    call: geminiArray,
    lacks: ['fragments', 'plain', 'live', 'requestId', 'retries'],
  },
  {
    name: 'Gemini Interactions',
    api: 'gemini-interactions',
    model: GEMINI.model,
    finish: ['completed', 'requires_action', 'incomplete'],
    call: interactions,
  },
  { name: 'Bedrock Converse', api: 'bedrock-converse', ...BEDROCK, call: converse, lacks: ['id'] },
  { name: 'Bedrock InvokeModel', api: 'bedrock-anthropic', ...BEDROCK, call: invokeAnthropic },
  { name: 'Ollama chat', api: 'ollama', ...OLLAMA, call: ollamaChat, lacks: OLLAMA_LACKS },
  {
    name: 'Ollama generate',
    api: 'ollama-generate',
    ...OLLAMA,
    call: ollamaGenerate,
    lacks: [...OLLAMA_LACKS, 'tools'],
  },
  { name: 'Cohere v2', api: 'cohere', ...COHERE, finish: ['COMPLETE', 'TOOL_CALL', 'MAX_TOKENS'], call: cohere },
  {
    name: 'Cohere v1',
    api: 'cohere-v1',
    ...COHERE,
    finish: ['COMPLETE', 'COMPLETE', 'MAX_TOKENS'],
    call: cohereV1,
    lacks: ['fragments', 'reasoning', 'callIds', 'images'],
  },
];

function clientOf({ name, api, model, finish: [stop, tool, length], call, models, lacks = [] }, stream) {
  const options = (server, given) => ({
    url: server.url,
    model,
    stream,
    key: 'dummy',
    tools: [],
    retries: 0,
    ...given,
  });

  /** The reply, or `{ error, status }`. Either way, `deltas` is the text as it arrived, and `events` what the SDK gave. */
  async function attempt(server, history, given = {}) {
    const seen = { deltas: [], events: [] };
    const heard = (text, event) => {
      seen.events.push(event);
      if (!text) return;
      seen.deltas.push(text);
      given.onDelta?.(seen.deltas.length);
    };
    try {
      return Object.assign(seen, await call(options(server, { ...given, history: [history].flat() }), heard));
    } catch (cause) {
      const status = cause.status ?? cause.statusCode ?? cause.status_code ?? cause.$metadata?.httpStatusCode;
      return { ...seen, error: cause.message, status, cause };
    }
  }

  /** The reply. It throws what the SDK throws. */
  async function ask(...args) {
    const reply = await attempt(...args);
    if (reply.cause) throw reply.cause;
    return reply;
  }

  /** Answers each call with `done` until the model stops calling, and gives the replies. */
  async function converse(server, prompt, given) {
    const history = [prompt].flat();
    const replies = [];
    do {
      const reply = await ask(server, history, given);
      replies.push(reply);
      history.push(reply, { results: reply.calls.map(() => 'done') });
    } while (replies.at(-1).calls.length > 0 && replies.length < 10);
    return replies;
  }

  return {
    name,
    title: `${name}, ${stream ? 'streamed' : 'plain'}`,
    api,
    model,
    stream,
    finish: { stop, tool, length },
    has: (feature) => !lacks.includes(feature),
    models: models && ((server, given) => models(options(server, given))),
    attempt,
    ask,
    converse,
  };
}

/** Every API, streamed and plain. */
export const CLIENTS = ADAPTERS.flatMap((adapter) => [true, false].map((stream) => clientOf(adapter, stream))).filter(
  (client) => client.stream || client.has('plain'),
);

/** One of them, by name. */
export const clientNamed = (name, stream = true) =>
  CLIENTS.find((client) => client.name === name && client.stream === stream);

/** For `describe.each('%s', …)`: the clients that pass a test, each after its title. */
export const clients = (keep = () => true) => CLIENTS.filter(keep).map((client) => [client.title, client]);

/** The text that an API's official SDK reads from a streamed response, or `undefined` if it cannot read it. */
export async function textThroughSdk(api, { headers, bytes }) {
  const client = CLIENTS.find((one) => one.api === api && one.stream);
  if (!client) return undefined;
  const handler = (request, response) =>
    request.resume().on('end', () => response.writeHead(200, { 'content-type': headers['content-type'] }).end(bytes));
  const server = await listen('127.0.0.1', 0, { request: handler });
  const url = `http://127.0.0.1:${server.port}`;
  const reply = await client.attempt({ url }, 'Hi');
  await server.close();
  return reply.text ?? (/^(gemini|cohere|bedrock-converse)/.test(api) ? reply.deltas.join('') : undefined);
}
