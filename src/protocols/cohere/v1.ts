import { canonical, type Json, type JsonObject, obj, objs, omit, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import { ndjson } from '../../wire/text-framings.js';
import type { Conversation, Dialect, Draft, Message, Part, Sink } from '../dialect.js';
import { argumentsOf, cutWords, spokenChunks } from '../shared/blocks.js';
import { finishIn } from '../shared/finish.js';
import { cohere, scanUsage, usageOf } from './common.js';

const FINISH = { stop: 'COMPLETE', tool_calls: 'COMPLETE', length: 'MAX_TOKENS', content_filter: 'ERROR_TOXIC' };
const ROLES: Record<string, Message['role']> = { CHATBOT: 'model', SYSTEM: 'system' };

function readResult({ call, outputs }: JsonObject): Part {
  const { name, parameters } = obj(call);
  return { kind: 'result', id: '', name: str(name) || undefined, args: parameters, text: canonical(outputs) };
}

function readMessage(message: JsonObject): Message {
  const parts: Part[] = [
    ...objs(message.tool_results).map(readResult),
    { kind: 'text', text: str(message.message) },
    ...objs(message.tool_calls).map(
      (call): Part => ({ kind: 'call', id: '', name: str(call.name), args: call.parameters }),
    ),
  ];
  return { role: ROLES[str(message.role).toUpperCase()] ?? 'user', parts };
}

function read(body: JsonObject): Conversation {
  const { preamble, chat_history, message, tool_results } = body;
  const messages = [{ role: 'SYSTEM', message: preamble }, ...objs(chat_history), { message, tool_results }];
  return {
    model: str(body.model),
    stream: body.stream === true,
    messages: messages.map(readMessage),
    tools: objs(body.tools).map((tool) => str(tool.name)),
    toolDefinitions: body.tools ?? [],
    params: omit(body, ['model', 'stream', 'message', 'chat_history', 'preamble', 'tools', 'tool_results']),
  };
}

function scan(sink: Sink): (event: WireEvent) => void {
  return ({ data }) => {
    const event = obj(data);
    if (event.event_type === 'text-generation') return sink.piece('text', 'text', event, 'text');
    if (event.event_type === 'stream-end') sink.terminal();
    if (event.finish_reason === 'ERROR') sink.error(str(event.error));
    const response = obj(event.response ?? event);
    sink.meta('id', response, 'generation_id');
    if (event.response || !event.event_type) {
      sink.whole('text', 'text', response, 'text');
      const said = objs(response.chat_history).at(-1);
      if (said?.role === 'CHATBOT' && said.message === response.text) sink.whole('text', 'text', said, 'message');
    }
    objs(response.tool_calls).forEach((call, index) => {
      sink.whole(`${index}`, 'tool', call, 'name');
      sink.json(`${index}`, call, 'parameters');
    });
    sink.meta('finish', response, 'finish_reason');
    sink.meta('finish', event, 'finish_reason');
    scanUsage(sink, obj(response.meta));
  };
}

const event = (type: string, fields: JsonObject): WireEvent => ({
  data: { is_finished: type === 'stream-end', event_type: type, ...fields },
});

function streamOf(response: JsonObject, chunks = cutWords(str(response.text))): WireEvent[] {
  const { search_queries, search_results, documents, citations } = response;
  return [
    event('stream-start', { generation_id: response.generation_id }),
    ...(search_queries ? [event('search-queries-generation', { search_queries })] : []),
    ...(search_results ? [event('search-results', { search_results, documents })] : []),
    ...chunks.map((text) => event('text-generation', { text })),
    ...(citations ? [event('citation-generation', { citations })] : []),
    ...(response.tool_calls ? [event('tool-calls-generation', { tool_calls: response.tool_calls })] : []),
    event('stream-end', { response, finish_reason: response.finish_reason ?? FINISH.stop }),
  ];
}

function render(draft: Draft): WireEvent[] {
  const chunks = spokenChunks(draft);
  const calls = draft.blocks.flatMap((block) =>
    block.tool ? { name: block.tool, parameters: argumentsOf(block) } : [],
  );
  const response = {
    text: chunks.join(''),
    generation_id: draft.id ?? draft.seed,
    tool_calls: calls.length > 0 ? calls : undefined,
    finish_reason: finishIn(FINISH, draft),
    meta: usageOf(draft.usage),
  };
  return streamOf(response, chunks);
}

function assemble(events: WireEvent[]): Json {
  const { response, finish_reason } = obj(events.at(-1)?.data);
  return { finish_reason, ...obj(response) };
}

/** Cohere's Chat API, version 1. It has no reasoning and no call ids. */
export const cohereV1: Dialect = {
  ...cohere,
  api: 'cohere-v1',
  accepts: (path, body) =>
    path.endsWith('/v1/chat') && (typeof body.message === 'string' || Array.isArray(body.tool_results)),
  read,
  framing: () => ndjson,
  scan,
  render,
  assemble,
  restream: (body) => streamOf(body),
  errorEvent: ({ message }) => event('stream-end', { finish_reason: 'ERROR', error: message, response: { text: '' } }),
};
