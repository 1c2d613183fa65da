import { isObject, type Json, type JsonObject, num, obj, objs, omit, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import type { Draft, Reading } from '../dialect.js';
import { CREATED, callId, choicesOf, contentField, cutArguments, cutWords } from '../shared/blocks.js';
import { finishIn } from '../shared/finish.js';
import { mergeDelta } from '../shared/merge.js';
import { countsOf } from '../usage.js';
import { type Flavour, flavourOf } from './flavour.js';
import { USAGE } from './scan.js';

const FINISH = { stop: 'stop', tool_calls: 'tool_calls', length: 'length', content_filter: 'content_filter' };
const TEXTS = ['reasoning', 'reasoning_content', 'content', 'refusal'];
const JOINED = [...TEXTS, 'arguments', 'input', 'text', 'summary', 'transcript', 'data'];

function reasoningDeltas(chunks: string[], key?: string): JsonObject[] {
  if (key === 'reasoning_content') return chunks.map((text) => ({ reasoning_content: text }));
  const deltas = chunks.map((text) => ({
    reasoning: text,
    reasoning_details: [{ type: 'reasoning.text', text, index: 0 }],
  }));
  // OpenRouter closes its reasoning with a null.
  return [...deltas, { reasoning: null }];
}

function callDeltas(index: number, call: JsonObject, chunks: string[], { wholeCalls }: Flavour): JsonObject[] {
  const callee = { ...obj(call.function), arguments: wholeCalls ? chunks.join('') : '' };
  const opening = { index, id: call.id, type: 'function', ...omit(call, ['index']), function: callee };
  const fragments = wholeCalls ? [] : chunks.map((chunk) => ({ index, function: { arguments: chunk } }));
  return [opening, ...fragments].map((fragment) => ({ tool_calls: [fragment] }));
}

function deltasOf(draft: Draft, choice: number, flavour: Flavour): JsonObject[] {
  let calls = 0;
  return draft.blocks.flatMap((block, at) => {
    if ((block.choice ?? 0) !== choice) return [];
    const field = contentField(block);
    if (field === 'args') {
      const call = { id: callId(draft, at, 'call_'), function: { name: block.tool } };
      return callDeltas(calls++, call, block.chunks, flavour);
    }
    if (field !== 'reasoning') return block.chunks.map((text) => ({ [field === 'text' ? 'content' : field]: text }));
    return reasoningDeltas(block.chunks, block.as ?? flavour.reasoningKey);
  });
}

/** The stream of a completion whose choices are given as their deltas and their closing fields. */
function streamOf(head: JsonObject, choices: [JsonObject[], JsonObject][], usage: Json, flavour: Flavour): WireEvent[] {
  const chunk = (fields: JsonObject): WireEvent => ({ data: { ...head, object: 'chat.completion.chunk', ...fields } });
  const events = choices.flatMap(([deltas, closing]) => [
    ...deltas.map((delta) => chunk({ choices: [{ index: closing.index, delta, finish_reason: null }] })),
    chunk({ choices: [{ delta: {}, ...closing }] }),
  ]);
  if (usage) events.push(chunk({ choices: [], ...(flavour.usage === 'closing' && obj(events.pop()?.data)), usage }));
  return [...events, { data: '[DONE]' }];
}

/** Whether the provider would report usage to this request. */
export const sendsUsage = (request: Reading): boolean =>
  !request.conversation.stream || flavourOf(request).usage !== undefined;

/** A draft's usage in Chat's keys, if it is to be sent. */
export const usageToSend = ({ usage, usageIsDefault }: Draft, request: Reading): Json =>
  usage && (sendsUsage(request) || !usageIsDefault) ? countsOf(usage, USAGE) : undefined;

/** Renders a reply as Chat chunks. */
export function render(draft: Draft, request: Reading): WireEvent[] {
  const flavour = flavourOf(request);
  const head = {
    id: draft.id ?? `chatcmpl-${draft.seed}`,
    created: +CREATED / 1000,
    model: request.conversation.model,
  };
  const choices = choicesOf(draft).map((index): [JsonObject[], JsonObject] => [
    [{ role: 'assistant', content: '' }, ...deltasOf(draft, index, flavour)],
    { index, finish_reason: finishIn(FINISH, draft) },
  ]);
  return streamOf(head, choices, usageToSend(draft, request), flavour);
}

/** Cuts a completion into chunks. */
export function restream(body: JsonObject, request: Reading): WireEvent[] {
  const flavour = flavourOf(request);
  const choices = objs(body.choices).map((choice): [JsonObject[], JsonObject] => {
    const message = obj(choice.message);
    // Reasoning under several keys is sent whole in one delta, so that `scan` sees the copies together and reads it once.
    const respelled =
      [message.reasoning, message.reasoning_content, objs(message.reasoning_details)[0]].filter(Boolean).length > 1;
    const texts = TEXTS.filter((key) => str(message[key]) && !(respelled && key.startsWith('reasoning')));
    const deltas = [
      omit(message, [...texts, 'tool_calls']),
      ...texts.flatMap((key) => cutWords(str(message[key])).map((text) => ({ [key]: text }))),
      ...objs(message.tool_calls).flatMap((call, index) =>
        call.function
          ? callDeltas(index, call, cutArguments(str(obj(call.function).arguments)), flavour)
          : { tool_calls: [{ index, ...call }] },
      ),
    ];
    return [deltas, { index: 0, ...omit(choice, ['message']) }];
  });
  return streamOf(omit(body, ['choices', 'usage']), choices, sendsUsage(request) ? body.usage : undefined, flavour);
}

/** Merges a fragment into the last element that `continues` accepts, or adds it as a new one. */
function mergeInto(list: JsonObject[], fragment: JsonObject, continues: (held: JsonObject) => boolean): void {
  const held = list.findLast(continues);
  const empty = Object.keys(fragment).filter((key) => fragment[key] === '');
  if (held) mergeDelta(held, omit(fragment, empty), JOINED);
  else list.push(structuredClone(fragment));
}

function assembleMessage(deltas: JsonObject[]): JsonObject {
  const message: JsonObject = { role: 'assistant', content: null, refusal: null };
  const calls: JsonObject[] = [];
  const details: JsonObject[] = [];
  const parts: JsonObject[] = [];
  for (const delta of deltas) {
    const fields = { ...omit(delta, ['tool_calls', 'reasoning_details']), content: str(delta.content) || null };
    mergeDelta(message, fields, JOINED);
    for (const part of objs(delta.content)) mergeInto(parts, part, (held) => held.type === part.type);
    for (const call of objs(delta.tool_calls)) {
      mergeInto(calls, call, (held) => held.index === call.index && (!call.id || !held.id || held.id === call.id));
    }
    for (const detail of objs(delta.reasoning_details)) {
      mergeInto(details, detail, (held) => !detail.data && held.type === detail.type && held.index === detail.index);
    }
  }
  if (parts.length > 0) message.content = message.content ? [...parts, { type: 'text', text: message.content }] : parts;
  if (calls.length > 0) message.tool_calls = calls.map((call) => omit(call, ['index']));
  if (details.length > 0) message.reasoning_details = details;
  return message;
}

/** Folds chunks into a completion. */
export function assemble(events: WireEvent[]): Json {
  const body: JsonObject = {};
  const choices = new Map<number, { fields: JsonObject; deltas: JsonObject[] }>();
  for (const { data } of events) {
    if (!isObject(data)) continue;
    for (const [key, value] of Object.entries(omit(data, ['choices', 'obfuscation']))) body[key] = value ?? body[key];
    for (const choice of objs(data.choices)) {
      const index = num(choice.index);
      const held = choices.get(index) ?? { fields: { index, logprobs: null }, deltas: [] };
      choices.set(index, held);
      mergeDelta(held.fields, omit(choice, ['delta', 'text']));
      held.deltas.push(obj(choice.delta));
    }
  }
  const assembled = [...choices]
    .sort(([a], [b]) => a - b)
    .map(([, { fields, deltas }]) => ({ ...fields, message: assembleMessage(deltas) }));
  return { ...body, object: 'chat.completion', choices: assembled };
}
