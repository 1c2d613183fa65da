import { parseExact, writeJson } from '../../base/exact-json.js';
import { type Json, type JsonObject, num, obj, objs, omit, str } from '../../base/json.js';
import { awsEvents } from '../../wire/aws-framing.js';
import type { WireEvent } from '../../wire/framing.js';
import type { Dialect, Draft, DraftBlock, Sink } from '../dialect.js';
import { callId, contentField, cutArguments, cutWords, sign } from '../shared/blocks.js';
import { finishIn } from '../shared/finish.js';
import { mergeDelta } from '../shared/merge.js';
import { scanUsage, uncachedInput } from '../usage.js';
import { bedrockErrors, readPath } from './common.js';
import { conform, readRequest } from './converse-request.js';

const FINISH = { stop: 'end_turn', tool_calls: 'tool_use', length: 'max_tokens', content_filter: 'content_filtered' };
const USAGE = { input: 'inputTokens', output: 'outputTokens', cached: 'cacheReadInputTokens', total: 'totalTokens' };

function scan(sink: Sink): (event: WireEvent) => void {
  function scanBlock(block: string, content: JsonObject): void {
    const reasoning = obj(content.reasoningContent);
    const thought = obj(reasoning.reasoningText ?? reasoning);
    const call = obj(content.toolUse);
    sink.piece(`${block} text`, 'text', content, 'text');
    for (const cited of objs(obj(content.citationsContent).content)) sink.piece(`${block} text`, 'text', cited, 'text');
    sink.piece(`${block} reasoning`, 'reasoning', thought, 'text');
    sink.piece(`${block} reasoning`, 'signature', thought, 'signature');
    sink.piece(`${block} reasoning`, 'encrypted', reasoning, 'redactedContent');
    sink.whole(block, 'tool', call, 'name');
    sink.whole(block, 'id', call, 'toolUseId');
    if (typeof call.input === 'string') sink.piece(block, 'args', call, 'input');
    else sink.json(block, call, 'input');
  }

  return ({ name, data, error }) => {
    const event = obj(data);
    if (error) return sink.error(str(event.message));
    if (name === 'messageStop') sink.terminal();
    scanBlock(`${event.contentBlockIndex}`, obj(event.start ?? event.delta));
    for (const [index, content] of objs(obj(obj(event.output).message).content).entries())
      scanBlock(`${index}`, content);
    sink.meta('finish', event, 'stopReason');
    scanUsage(sink, obj(event.usage), USAGE);
  };
}

/** The kinds of block that are announced before their deltas, each with the key that its deltas fill in. */
const ANNOUNCED = { toolUse: 'input', toolResult: 'content', image: 'source' };

function startsOf(block: JsonObject): JsonObject[] {
  return Object.entries(ANNOUNCED).flatMap(([kind, key]) =>
    block[kind] ? { [kind]: omit(obj(block[kind]), [key]) } : [],
  );
}

function deltasOf(block: JsonObject, chunks?: string[]): JsonObject[] {
  if (typeof block.text === 'string') return (chunks ?? cutWords(block.text)).map((text) => ({ text }));
  if (block.toolUse) {
    const fragments = chunks ?? cutArguments(writeJson(obj(block.toolUse).input ?? {}));
    return fragments.map((input) => ({ toolUse: { input } }));
  }
  if (block.toolResult) return [{ toolResult: obj(block.toolResult).content }];
  if (block.image) return [{ image: { source: obj(block.image).source } }];
  if (block.citationsContent) {
    const { content, citations } = obj(block.citationsContent);
    return [...objs(content), ...objs(citations).map((citation) => ({ citation }))];
  }
  const { reasoningText } = obj(block.reasoningContent);
  if (!reasoningText) return [block];
  const { text, signature } = obj(reasoningText);
  const thoughts: JsonObject[] = (chunks ?? cutWords(str(text))).map((chunk) => ({ text: chunk }));
  return thoughts.concat(signature ? { signature } : []).map((reasoningContent) => ({ reasoningContent }));
}

function streamOf(body: JsonObject, drafted: DraftBlock[] = []): WireEvent[] {
  const { stopReason, additionalModelResponseFields } = body;
  return [
    { name: 'messageStart', data: { role: 'assistant' } },
    ...objs(obj(obj(body.output).message).content).flatMap((block, contentBlockIndex): WireEvent[] => [
      ...startsOf(block).map((start) => ({ name: 'contentBlockStart', data: { contentBlockIndex, start } })),
      ...deltasOf(block, drafted[contentBlockIndex]?.chunks).map((delta) => ({
        name: 'contentBlockDelta',
        data: { contentBlockIndex, delta },
      })),
      { name: 'contentBlockStop', data: { contentBlockIndex } },
    ]),
    { name: 'messageStop', data: { stopReason, additionalModelResponseFields } },
    { name: 'metadata', data: omit(body, ['output', 'stopReason', 'additionalModelResponseFields']) },
  ];
}

function contentOf(draft: Draft, block: DraftBlock, index: number): JsonObject {
  const field = contentField(block);
  if (field === 'args') return { toolUse: { toolUseId: callId(draft, index, 'tooluse_'), name: block.tool } };
  if (field !== 'reasoning') return { text: '' };
  if (block.encrypted && !block.reasoning) return { reasoningContent: { redactedContent: block.encrypted } };
  return { reasoningContent: { reasoningText: { signature: block.signature ?? sign(block.reasoning ?? '') } } };
}

function render(draft: Draft): WireEvent[] {
  const { output = 0, cached, cost } = draft.usage ?? {};
  const input = uncachedInput(draft.usage);
  const body = {
    output: { message: { content: draft.blocks.map((block, index) => contentOf(draft, block, index)) } },
    stopReason: finishIn(FINISH, draft),
    usage: draft.usage && {
      inputTokens: input,
      outputTokens: output,
      totalTokens: input + (cached ?? 0) + output,
      cacheReadInputTokens: cached,
      cost,
    },
    metrics: { latencyMs: 0 },
  };
  return streamOf(body, draft.blocks);
}

/** A block's merged deltas, in the form that a plain body gives it. */
function finishBlock(block: JsonObject): JsonObject {
  const { toolUse, reasoningContent, citations, text } = block;
  if (toolUse) return { toolUse: { ...obj(toolUse), input: parseExact(str(obj(toolUse).input)) ?? {} } };
  if (citations) return { citationsContent: { content: [{ text }], citations } };
  if (!reasoningContent || obj(reasoningContent).redactedContent) return block;
  return { reasoningContent: { reasoningText: { text: '', ...obj(reasoningContent) } } };
}

/** A start or a delta, in the form in which it merges into its block. */
function addition(delta: JsonObject): JsonObject {
  if (delta.citation) return { citations: [delta.citation] };
  return Array.isArray(delta.toolResult) ? { toolResult: { content: delta.toolResult } } : delta;
}

function assemble(events: WireEvent[]): Json {
  const closing: JsonObject = {};
  const blocks = new Map<number, JsonObject>();
  for (const { name, data } of events) {
    const event = obj(data);
    if (name === 'messageStop' || name === 'metadata') Object.assign(closing, omit(event, ['p']));
    if (!event.start && !event.delta) continue;
    const added = addition(obj(event.start ?? event.delta));
    const index = num(event.contentBlockIndex);
    blocks.set(index, mergeDelta(blocks.get(index) ?? {}, added, ['text', 'input', 'signature']));
  }
  return { output: { message: { role: 'assistant', content: [...blocks.values()].map(finishBlock) } }, ...closing };
}

/** Bedrock's Converse and ConverseStream. */
export const bedrockConverse: Dialect = {
  ...bedrockErrors,
  api: 'bedrock-converse',
  accepts: (path) => readPath(path).operation === 'converse',
  read: readRequest,
  framing: () => awsEvents,
  scan,
  opaque: ['signature', 'redactedContent'],
  render,
  assemble,
  restream: (body) => streamOf(body),
  cachedApart: true,
  signs: true,
  conform,
};
