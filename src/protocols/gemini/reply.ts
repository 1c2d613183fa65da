import { type Json, type JsonObject, num, obj, objs, omit, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import type { Draft, Reading, Sink } from '../dialect.js';
import { argumentsOf, callId, choicesOf, contentField, cutWords, sign } from '../shared/blocks.js';
import { finishIn } from '../shared/finish.js';
import { mergeDelta } from '../shared/merge.js';
import { countsOf, scanUsage } from '../usage.js';
import { requiresSignatures } from './conform.js';

const FINISH = { stop: 'STOP', tool_calls: 'STOP', length: 'MAX_TOKENS', content_filter: 'SAFETY' };
const USAGE = {
  input: 'promptTokenCount',
  output: 'candidatesTokenCount',
  cached: 'cachedContentTokenCount',
  total: 'totalTokenCount',
};

/** Reports the content of chunks and bodies, which have one form. A run of text or thought parts is one block. */
export function scan(sink: Sink): (event: WireEvent) => void {
  const runs = new Map<number, { kind: string; count: number }>();

  function scanPart(choice: number, part: JsonObject): void {
    const run = runs.get(choice) ?? { kind: '', count: 0 };
    const kind = typeof part.text !== 'string' ? '' : part.thought ? 'reasoning' : 'text';
    if (!kind || kind !== run.kind) run.count++;
    // A signature closes its block.
    run.kind = part.thoughtSignature ? '' : kind;
    runs.set(choice, run);
    const block = `${choice} ${run.count}`;
    const call = obj(part.functionCall);
    if (kind) sink.piece(block, kind, part, 'text');
    else if (!call.name) return;
    sink.whole(block, 'tool', call, 'name');
    sink.whole(block, 'id', call, 'id');
    sink.json(block, call, 'args');
    sink.whole(block, 'signature', part, 'thoughtSignature');
  }

  return ({ data }) => {
    const chunk = obj(data);
    if (chunk.error) sink.error(str(obj(chunk.error).message));
    if (obj(chunk.promptFeedback).blockReason) sink.terminal();
    sink.meta('id', chunk, 'responseId');
    for (const candidate of objs(chunk.candidates)) {
      const index = num(candidate.index);
      sink.choice(index);
      for (const part of objs(obj(candidate.content).parts)) scanPart(index, part);
      if (index === 0) sink.meta('finish', candidate, 'finishReason');
      if (candidate.finishReason) sink.terminal();
      sink.restates(candidate, 'logprobsResult');
    }
    scanUsage(sink, obj(chunk.usageMetadata), USAGE);
  };
}

/** One chunk for each part. The last also carries the candidates' closing fields and the usage. */
function streamOf(body: JsonObject, partsOfCandidate: (candidate: JsonObject) => JsonObject[]): WireEvent[] {
  const head = omit(body, ['candidates', 'usageMetadata']);
  const events: WireEvent[] = [];
  const closing = objs(body.candidates).map((candidate) => {
    const parts = partsOfCandidate(candidate);
    const last = parts.splice(-1);
    for (const part of parts) {
      const content = { parts: [part], role: 'model' };
      events.push({ data: { candidates: [{ content, index: candidate.index }], ...head } });
    }
    return last.length > 0 ? { ...candidate, content: { ...obj(candidate.content), parts: last } } : candidate;
  });
  return [...events, { data: { ...body, candidates: body.candidates && closing } }];
}

/** One choice of a reply as parts. The API sends a call's arguments whole. */
function partsOfChoice(draft: Draft, choice: number, model: string): JsonObject[] {
  const own = draft.blocks.filter((block) => (block.choice ?? 0) === choice);
  const firstCall = requiresSignatures(model) ? own.find((block) => block.tool) : undefined;
  return own.flatMap((block): JsonObject[] => {
    const field = contentField(block);
    const thoughtSignature = block.signature ?? (block === firstCall ? sign(block.tool ?? '') : undefined);
    if (field === 'args') {
      const id = callId(draft, draft.blocks.indexOf(block), 'call_');
      return [{ functionCall: { id, name: block.tool, args: argumentsOf(block) }, thoughtSignature }];
    }
    if (block.chunks.length === 0) return thoughtSignature ? [{ text: '', thoughtSignature }] : [];
    const thought = field === 'reasoning' || undefined;
    return block.chunks.map((text, at) => ({
      text,
      thought,
      thoughtSignature: at === block.chunks.length - 1 ? thoughtSignature : undefined,
    }));
  });
}

/** Renders a reply as chunks. */
export function render(draft: Draft, { conversation }: Reading): WireEvent[] {
  const body = {
    candidates: choicesOf(draft).map((index) => ({
      content: { parts: [], role: 'model' },
      finishReason: finishIn(FINISH, draft),
      index,
    })),
    usageMetadata: draft.usage && countsOf(draft.usage, USAGE),
    modelVersion: conversation.model,
    responseId: draft.id ?? draft.seed,
  };
  // The finish reason comes in a chunk of its own, so that a stream cut after any delta is unfinished.
  return streamOf(body, ({ index }) => [...partsOfChoice(draft, num(index), conversation.model), { text: '' }]);
}

/** Cuts a body into chunks. */
export function restream(body: JsonObject): WireEvent[] {
  return streamOf(body, (candidate) =>
    objs(obj(candidate.content).parts).flatMap((part) => {
      const words = cutWords(str(part.text));
      const last = words.pop();
      return [...words.map((text) => ({ text, thought: part.thought })), { ...part, text: last ?? part.text }];
    }),
  );
}

function appendPart(parts: JsonObject[], part: JsonObject): void {
  const last = parts.at(-1);
  if (part.text === '' && !part.thoughtSignature && last) return;
  const continues = typeof last?.text === 'string' && typeof part.text === 'string';
  if (continues && !last.thought === !part.thought && !last.thoughtSignature) mergeDelta(last, part, ['text']);
  else parts.push({ ...part });
}

/** A candidate's fields after one more chunk. Citations add up, and grounding may come in parts. */
function withFields(held: JsonObject, candidate: JsonObject): JsonObject {
  const { citationMetadata: cited, groundingMetadata: grounded } = candidate;
  return {
    ...held,
    ...candidate,
    citationMetadata: cited ? mergeDelta(obj(held.citationMetadata), obj(cited)) : held.citationMetadata,
    groundingMetadata: grounded ? { ...obj(held.groundingMetadata), ...obj(grounded) } : held.groundingMetadata,
  };
}

/** Folds chunks into one body. */
export function assemble(events: WireEvent[]): Json {
  const body: JsonObject = {};
  const candidates = new Map<number, { fields: JsonObject; parts: JsonObject[] }>();
  for (const { data } of events) {
    Object.assign(body, obj(data));
    for (const candidate of objs(obj(data).candidates)) {
      const held = candidates.get(num(candidate.index)) ?? { fields: {}, parts: [] };
      candidates.set(num(candidate.index), { ...held, fields: withFields(held.fields, candidate) });
      for (const part of objs(obj(candidate.content).parts)) appendPart(held.parts, part);
    }
  }
  const merged = [...candidates.values()].map(({ fields, parts }) => ({
    ...fields,
    content: { parts, role: 'model' },
  }));
  return { ...body, candidates: merged.length > 0 ? merged : undefined };
}
