import { type Json, type JsonObject, num, obj, objs, omit, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import { sse } from '../../wire/text-framings.js';
import type { Dialect, Draft, Sink } from '../dialect.js';
import { readRequest } from '../openai-chat/request.js';
import { callId, contentField, cutArguments, cutWords } from '../shared/blocks.js';
import { finishIn } from '../shared/finish.js';
import { mergeDelta } from '../shared/merge.js';
import { cohere, scanUsage, usageOf } from './common.js';

const FINISH = { stop: 'COMPLETE', tool_calls: 'TOOL_CALL', length: 'MAX_TOKENS', content_filter: 'ERROR' };

/** A list's elements with their indexes. A plain body has the whole list; an event has one element and its index. */
const indexed = (value: Json, index: Json): [number, JsonObject][] =>
  Array.isArray(value) ? [...objs(value).entries()] : [[num(index), obj(value)]];

function scan(sink: Sink): (event: WireEvent) => void {
  return ({ data }) => {
    const event = obj(data);
    const fields = obj(event.delta ?? event);
    const message = obj(fields.message);
    if (event.type === 'message-end') sink.terminal();
    if (fields.error) sink.error(str(fields.error));
    sink.meta('id', event, 'id');
    sink.piece('plan', 'reasoning', message, 'tool_plan');
    for (const [index, content] of indexed(message.content, event.index)) {
      sink.piece(`thinking ${index}`, 'reasoning', content, 'thinking');
      sink.piece(`text ${index}`, 'text', content, 'text');
    }
    for (const [index, call] of indexed(message.tool_calls, event.index)) {
      sink.whole(`call ${index}`, 'tool', obj(call.function), 'name');
      sink.whole(`call ${index}`, 'id', call, 'id');
      sink.piece(`call ${index}`, 'args', obj(call.function), 'arguments');
    }
    sink.restates(event, 'logprobs');
    sink.meta('finish', fields, 'finish_reason');
    scanUsage(sink, obj(fields.usage));
  };
}

const event = (type: string, fields: JsonObject): WireEvent => ({ name: type, data: { type, ...fields } });

/** How the names of events begin, for each list in a message. */
const SUBJECTS: Record<string, string> = { content: 'content', tool_calls: 'tool-call', citations: 'citation' };

/** The start, deltas and end of one element of a message's list. */
function elementEvents(list: string, index: number, start: JsonObject, deltas: JsonObject[]): WireEvent[] {
  const subject = SUBJECTS[list];
  return [
    event(`${subject}-start`, { index, delta: { message: { [list]: start } } }),
    ...deltas.map((delta) => event(`${subject}-delta`, { index, delta: { message: { [list]: delta } } })),
    event(`${subject}-end`, { index }),
  ];
}

function streamOf(body: JsonObject, chunks = new Map<JsonObject, string[]>()): WireEvent[] {
  const message = obj(body.message);
  const opening = { role: 'assistant', content: [], tool_plan: '', tool_calls: [], citations: [] };
  return [
    event('message-start', { id: body.id, delta: { message: opening } }),
    ...cutWords(str(message.tool_plan)).map((plan) =>
      event('tool-plan-delta', { delta: { message: { tool_plan: plan } } }),
    ),
    ...objs(message.content).flatMap((content, index) => {
      const key = str(content.type);
      const deltas = (chunks.get(content) ?? cutWords(str(content[key]))).map((text) => ({ [key]: text }));
      return elementEvents('content', index, { ...content, [key]: '' }, deltas);
    }),
    ...objs(message.tool_calls).flatMap((call, index) => {
      const fragments = chunks.get(call) ?? cutArguments(str(obj(call.function).arguments));
      const start = { ...call, function: { ...obj(call.function), arguments: '' } };
      const deltas = fragments.map((text) => ({ function: { arguments: text } }));
      return elementEvents('tool_calls', index, start, deltas);
    }),
    ...objs(message.citations).flatMap((citation, index) => elementEvents('citations', index, citation, [])),
    event('message-end', { delta: omit(body, ['id', 'message']) }),
    { data: '[DONE]' },
  ];
}

function render(draft: Draft): WireEvent[] {
  const chunks = new Map<JsonObject, string[]>();
  const message = { content: [] as JsonObject[], tool_calls: [] as JsonObject[] };
  draft.blocks.forEach((block, index) => {
    const field = contentField(block);
    const element =
      field === 'args'
        ? { id: callId(draft, index, 'call_'), type: 'function', function: { name: block.tool } }
        : { type: field === 'reasoning' ? 'thinking' : 'text' };
    message[field === 'args' ? 'tool_calls' : 'content'].push(element);
    chunks.set(element, block.chunks);
  });
  const finish = finishIn(FINISH, draft);
  return streamOf({ id: draft.id ?? draft.seed, message, finish_reason: finish, usage: usageOf(draft.usage) }, chunks);
}

function assemble(events: WireEvent[]): Json {
  const body: JsonObject = {};
  const message: JsonObject = { role: 'assistant' };
  for (const { type, id, index, delta } of events.map(({ data }) => obj(data))) {
    if (type === 'message-start') body.id = id;
    else if (type === 'message-end') Object.assign(body, delta);
    else {
      for (const [key, value] of Object.entries(obj(obj(delta).message))) {
        if (typeof value === 'string') message[key] = str(message[key]) + value;
        else if (str(type).endsWith('-start')) mergeDelta(message, { [key]: [structuredClone(value)] });
        else mergeDelta(objs(message[key])[num(index)] ?? {}, obj(value), ['text', 'thinking', 'arguments']);
      }
    }
  }
  return { ...body, message };
}

/** Cohere's Chat API, version 2. Its requests have OpenAI's Chat form. */
export const cohereV2: Dialect = {
  ...cohere,
  api: 'cohere',
  accepts: (path, body) => path.endsWith('/v2/chat') && Array.isArray(body.messages),
  read: readRequest,
  framing: () => sse,
  scan,
  render,
  assemble,
  restream: (body) => streamOf(body),
  errorEvent: ({ message }) => event('message-end', { delta: { error: message, finish_reason: 'ERROR' } }),
};
