import { parseExact, writeJson } from '../../base/exact-json.js';
import { arr, isObject, type Json, type JsonObject, num, obj, objs, omit, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import type { Draft, DraftBlock, Reading } from '../dialect.js';
import { callId, contentField, cutArguments, cutWords, sign } from '../shared/blocks.js';
import { finishIn } from '../shared/finish.js';
import { mergeDelta } from '../shared/merge.js';
import { uncachedInput } from '../usage.js';

const FINISH = { stop: 'end_turn', tool_calls: 'tool_use', length: 'max_tokens', content_filter: 'refusal' };
/** The keys whose text arrives in pieces. */
const JOINED = ['text', 'thinking', 'signature', 'partial_json', 'content'];

const event = (type: string, fields: JsonObject = {}): WireEvent => ({ name: type, data: { type, ...fields } });

/** A block as it is announced, and the deltas that fill it. */
function splitBlock(block: JsonObject, chunks?: string[]): [JsonObject, JsonObject[]] {
  const cut = (text: Json): string[] => chunks ?? cutWords(str(text));
  if (block.type === 'text') {
    const citations = arr(block.citations).map((citation) => ({ type: 'citations_delta', citation }));
    const texts = cut(block.text).map((text) => ({ type: 'text_delta', text }));
    return [{ ...block, text: '', citations: block.citations && [] }, [...citations, ...texts]];
  }
  if (block.type === 'thinking') {
    const thoughts = cut(block.thinking).map((thinking) => ({ type: 'thinking_delta', thinking }));
    const signed = { type: 'signature_delta', signature: block.signature };
    return [{ ...block, thinking: '', signature: '' }, [...thoughts, signed]];
  }
  if (block.type === 'compaction') {
    const { content, encrypted_content } = block;
    const start = { ...block, content: null, encrypted_content: encrypted_content && null };
    return [start, [{ type: 'compaction_delta', content, encrypted_content }]];
  }
  // The AI SDK reads the input of an MCP call only where it is announced.
  if (!isObject(block.input) || block.type === 'mcp_tool_use') return [block, []];
  const fragments = chunks ?? cutArguments(writeJson(block.input));
  return [{ ...block, input: {} }, fragments.map((json) => ({ type: 'input_json_delta', partial_json: json }))];
}

/** Cuts a message into events. A draft's blocks give the deltas; without them, the message's own text is cut. */
export function streamOf(message: JsonObject, drafted: DraftBlock[] = []): WireEvent[] {
  const { stop_reason, stop_sequence = null, stop_details, container, context_management, usage } = message;
  const opening = { content: [], stop_reason: null, stop_sequence: null, usage: { ...obj(usage), output_tokens: 0 } };
  const closing = { stop_reason, stop_sequence, stop_details, container };
  return [
    event('message_start', { message: { ...message, ...opening } }),
    ...objs(message.content).flatMap((block, index) => {
      const [start, deltas] = splitBlock(block, drafted[index]?.chunks);
      return [
        event('content_block_start', { index, content_block: start }),
        ...deltas.map((delta) => event('content_block_delta', { index, delta })),
        event('content_block_stop', { index }),
      ];
    }),
    event('message_delta', { delta: closing, usage, context_management }),
    event('message_stop'),
  ];
}

function contentOf(draft: Draft, block: DraftBlock, index: number): JsonObject {
  const field = contentField(block);
  if (field === 'args') return { type: 'tool_use', id: callId(draft, index, 'toolu_'), name: block.tool, input: {} };
  if (field !== 'reasoning') return { type: 'text' };
  if (block.encrypted && !block.reasoning) return { type: 'redacted_thinking', data: block.encrypted };
  return { type: 'thinking', signature: block.signature ?? sign(block.reasoning ?? '') };
}

/** Renders a reply as Messages events. The API always reports usage, so a reply without any reports zeros. */
export function render(draft: Draft, { conversation }: Reading): WireEvent[] {
  const { output = 0, cached, cost } = draft.usage ?? {};
  const message = {
    id: draft.id ?? `msg_${draft.seed}`,
    type: 'message',
    role: 'assistant',
    model: conversation.model,
    content: draft.blocks.map((block, index) => contentOf(draft, block, index)),
    stop_reason: finishIn(FINISH, draft),
    usage: { input_tokens: uncachedInput(draft.usage), cache_read_input_tokens: cached, output_tokens: output, cost },
  };
  return streamOf(message, draft.blocks);
}

function finishBlock(block: JsonObject): JsonObject {
  const json = str(block.partial_json);
  return { ...omit(block, ['partial_json']), input: (json && parseExact(json)) || block.input };
}

/** An object with newer values in place of its own. A null never erases a value. */
function updated(held: JsonObject, newer: JsonObject): JsonObject {
  const entries = Object.entries(newer).map(([key, value]) => [key, value ?? held[key] ?? value]);
  return { ...held, ...Object.fromEntries(entries) };
}

/** Folds events into a message. */
export function assemble(events: WireEvent[]): Json {
  let message: JsonObject = {};
  const blocks = new Map<number, JsonObject>();
  for (const fields of events.map(({ data }) => obj(data))) {
    if (fields.type === 'message_start') {
      message = structuredClone(obj(fields.message));
      for (const [index, block] of objs(message.content).entries()) blocks.set(index, block);
    } else if (fields.type === 'content_block_start') {
      blocks.set(num(fields.index), structuredClone(obj(fields.content_block)));
    } else if (fields.type === 'content_block_delta') {
      const { type: _, citation, ...delta } = obj(fields.delta);
      const added = citation ? { citations: [citation] } : delta;
      mergeDelta(blocks.get(num(fields.index)) ?? {}, added, JOINED);
    } else if (fields.type === 'message_delta') {
      message = updated(message, { ...obj(fields.delta), ...omit(fields, ['type', 'delta', 'usage']) });
      message.usage = updated(obj(message.usage), obj(fields.usage));
    }
  }
  return { ...message, content: [...blocks.values()].map(finishBlock) };
}
