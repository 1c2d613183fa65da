import { arr, type Json, type JsonObject, obj, objs, omit, str } from '../base/json.js';
import type { WireEvent } from '../wire/framing.js';
import { ndjson } from '../wire/text-framings.js';
import type { Conversation, Dialect, Draft, Message, Reading, Sink } from './dialect.js';
import { chatToolNames, readChatMessage } from './openai-chat/request.js';
import { argumentsOf, CREATED, callId, contentField, cutWords } from './shared/blocks.js';
import { finishIn } from './shared/finish.js';
import { mergeDelta } from './shared/merge.js';
import { attachment } from './shared/parts.js';
import { scanUsage } from './usage.js';

const FINISH = { stop: 'stop', tool_calls: 'stop', length: 'length', content_filter: 'stop' };
const JOINED = ['content', 'thinking', 'response'];
const NOT_PARAMS = ['model', 'stream', 'messages', 'tools', 'prompt', 'system', 'images', 'keep_alive'];

function readMessage(message: JsonObject): Message {
  const { role, parts } = readChatMessage(message);
  return { role, parts: parts.concat(arr(message.images).map((image) => attachment(image, true))) };
}

function read(body: JsonObject): Conversation {
  // `generate`'s suffix and context decide the answer as its prompt does, so they count as part of the user's message.
  const also = [body.suffix, body.context].flatMap((value) => (value ? { value } : []));
  const prompt = { role: 'user', content: [...also, str(body.prompt)], images: body.images };
  const messages = body.messages ? objs(body.messages) : [{ role: 'system', content: body.system }, prompt];
  return {
    model: str(body.model),
    stream: body.stream !== false,
    messages: messages.map(readMessage),
    tools: chatToolNames(objs(body.tools)),
    toolDefinitions: body.tools ?? [],
    params: omit(body, NOT_PARAMS),
  };
}

function scan(sink: Sink): (event: WireEvent) => void {
  let calls = 0;
  return ({ data }) => {
    const chunk = obj(data);
    const said = obj(chunk.message ?? chunk);
    if (chunk.error) sink.error(str(chunk.error));
    if (chunk.done) sink.terminal();
    sink.piece('reasoning', 'reasoning', said, 'thinking');
    sink.piece('text', 'text', said, chunk.message ? 'content' : 'response');
    for (const call of objs(said.tool_calls)) {
      const block = `${calls++}`;
      sink.whole(block, 'tool', obj(call.function), 'name');
      sink.whole(block, 'id', call, 'id');
      sink.json(block, obj(call.function), 'arguments');
    }
    sink.restates(chunk, 'logprobs');
    sink.restates(chunk, 'context');
    sink.meta('finish', chunk, 'done_reason');
    scanUsage(sink, chunk, { input: 'prompt_eval_count', output: 'eval_count' });
  };
}

/** Chunks from deltas in the form of `chat`. `generate` has the text at the top, as `response`. */
function streamOf(closing: JsonObject, deltas: JsonObject[], { path }: Reading): WireEvent[] {
  const said = ({ content = '', ...rest }: JsonObject): JsonObject =>
    path.endsWith('/chat') ? { message: { role: 'assistant', content, ...rest } } : { response: content, ...rest };
  const head = { model: closing.model, created_at: closing.created_at };
  const chunks = deltas.map((delta) => ({ data: { ...head, ...said(delta), done: false } }));
  return [...chunks, { data: { ...head, ...said({}), done: true, ...closing } }];
}

function render(draft: Draft, request: Reading): WireEvent[] {
  const deltas = draft.blocks.flatMap((block, index): JsonObject[] => {
    const field = contentField(block);
    if (field !== 'args')
      return block.chunks.map((text) => ({ [field === 'reasoning' ? 'thinking' : 'content']: text }));
    const call = { id: callId(draft, index, 'call_'), function: { name: block.tool, arguments: argumentsOf(block) } };
    return [{ tool_calls: [call] }];
  });
  const closing = {
    model: request.conversation.model,
    created_at: CREATED.toISOString(),
    done_reason: finishIn(FINISH, draft),
    prompt_eval_count: draft.usage?.input,
    eval_count: draft.usage?.output,
    cost: draft.usage?.cost,
  };
  return streamOf(closing, deltas, request);
}

function restream(body: JsonObject, request: Reading): WireEvent[] {
  const { thinking, content = body.response, tool_calls } = obj(body.message ?? body);
  const rest = omit(obj(body.message), ['role', 'thinking', 'content', 'tool_calls']);
  const deltas = [
    ...cutWords(str(thinking)).map((text) => ({ thinking: text })),
    ...cutWords(str(content)).map((text) => ({ content: text })),
    ...(tool_calls ? [{ tool_calls }] : []),
    ...(Object.keys(rest).length > 0 ? [rest] : []),
  ];
  return streamOf(omit(body, ['message', 'response', 'thinking']), deltas, request);
}

function assemble(events: WireEvent[]): Json {
  return events.reduce((body: JsonObject, { data }) => mergeDelta(body, obj(data), JOINED), {});
}

/** Ollama's `/api/chat`. */
export const ollamaChat: Dialect = {
  api: 'ollama',
  provider: 'ollama',
  accepts: (path, body) => path.endsWith('/api/chat') && Array.isArray(body.messages) && body.model !== undefined,
  read,
  framing: () => ndjson,
  scan,
  opaque: [],
  render,
  assemble,
  restream,
  error: ({ message }) => ({ body: { error: message } }),
  errorEvent: ({ message }) => ({ data: { error: message } }),
};

/** Ollama's `/api/generate`. */
export const ollamaGenerate: Dialect = {
  ...ollamaChat,
  api: 'ollama-generate',
  accepts: (path, body) => path.endsWith('/api/generate') && typeof body.prompt === 'string',
};
