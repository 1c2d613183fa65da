import { writeJson } from '../../base/exact-json.js';
import { type JsonObject, objs, omit, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import type { Draft, DraftBlock, Reading } from '../dialect.js';
import { argumentsOf, CREATED, callId, contentField, cutArguments, cutWords, sign } from '../shared/blocks.js';
import { finishIn } from '../shared/finish.js';
import { countsOf } from '../usage.js';
import { USAGE } from './scan.js';
import { isContent, itemsIn, OUTPUTS, type Schema, STEPS, stepsOf } from './schemas.js';

const FINISH = { stop: 'completed', tool_calls: 'requires_action', length: 'incomplete', content_filter: 'incomplete' };

/** How an item of a reply is streamed: what its first event holds, and its deltas. */
type Cut = [start: JsonObject, deltas: JsonObject[]];

function contentDeltas(schema: Schema, content: JsonObject, chunks?: string[]): JsonObject[] {
  if (content.type !== 'text') return [content];
  const { text, annotations } = content;
  const type = schema === STEPS ? 'text_annotation_delta' : 'text_annotation';
  const deltas = (chunks ?? cutWords(str(text))).map((piece) => ({ text: piece, type: 'text' }));
  return annotations ? [...deltas, { annotations, type }] : deltas;
}

function thoughtDeltas({ summary, signature }: JsonObject, chunks?: string[]): JsonObject[] {
  const pieces = objs(summary).flatMap((part) => contentDeltas(STEPS, part, chunks));
  const deltas = pieces.map((content) => ({ content, type: 'thought_summary' }));
  return signature ? [...deltas, { signature, type: 'thought_signature' }] : deltas;
}

/** Cuts an item into deltas. `chunks` are those of its text or arguments, where a script gives them. */
function cut(schema: Schema, item: JsonObject, chunks?: string[]): Cut {
  const { type } = item;
  if (type === 'thought') return [omit(item, ['summary', 'signature']), thoughtDeltas(item, chunks)];
  if (isContent(item)) return [{ type }, contentDeltas(schema, item, chunks)];
  if (schema === OUTPUTS) return [{ id: item.id, type }, [item]];
  if (type === 'model_output')
    return [omit(item, ['content']), objs(item.content).flatMap((part) => contentDeltas(schema, part, chunks))];
  if (type === 'function_call') {
    const pieces = chunks ?? cutArguments(writeJson(item.arguments ?? {}));
    return [{ ...item, arguments: {} }, pieces.map((piece) => ({ arguments: piece, type: 'arguments_delta' }))];
  }
  const hasPayload = (item.arguments ?? item.result) !== undefined;
  return [omit(item, ['arguments', 'result']), hasPayload ? [omit(item, ['id', 'call_id'])] : []];
}

/** The events of an interaction. A draft's blocks give the deltas; without them, the steps' own text is cut. */
function streamOf(schema: Schema, interaction: JsonObject, drafted: DraftBlock[] = []): WireEvent[] {
  const event = (name: string, fields: JsonObject): WireEvent => ({ name, data: { ...fields, event_type: name } });
  const { id, model, agent, object } = interaction;
  const status = 'in_progress';
  const items = itemsIn(schema, stepsOf(interaction)).flatMap((item, index) => {
    const [start, deltas] = cut(schema, item, drafted[index]?.chunks);
    return [
      event(`${schema.item}.start`, { index, [schema.item]: start }),
      ...deltas.map((delta) => event(`${schema.item}.delta`, { index, delta })),
      event(`${schema.item}.stop`, { index }),
    ];
  });
  return [
    event(schema.first, { interaction: { id, status, object, model, agent } }),
    event('interaction.status_update', { interaction_id: id, status }),
    ...items,
    event(schema.last, { interaction: omit(interaction, [STEPS.list, OUTPUTS.list]) }),
    { name: 'done', data: '[DONE]' },
  ];
}

/** Cuts a plain body into events, in the schema that it has. */
export const restream = (body: JsonObject): WireEvent[] => streamOf(body.outputs ? OUTPUTS : STEPS, body);

function stepOf(draft: Draft, block: DraftBlock, index: number): JsonObject {
  const field = contentField(block);
  const { tool: name, signature, reasoning = '' } = block;
  if (field === 'args')
    return { id: callId(draft, index, 'call_'), signature, type: 'function_call', name, arguments: argumentsOf(block) };
  if (field !== 'reasoning') return { content: [{ text: block[field], type: 'text' }], type: 'model_output' };
  const summary = reasoning ? [{ text: reasoning, type: 'text' }] : undefined;
  return { signature: signature ?? block.encrypted ?? sign(reasoning), summary, type: 'thought' };
}

/** Renders a reply's first choice as events, in the schema that the client reads. */
export function render(draft: Draft, { body, conversation }: Reading): WireEvent[] {
  const blocks = draft.blocks.filter(({ choice }) => !choice);
  const created = CREATED.toISOString().replace('.000', '');
  const interaction = {
    id: draft.id ?? `v1_${draft.seed}`,
    status: finishIn(FINISH, draft),
    usage: draft.usage && countsOf(draft.usage, USAGE),
    created,
    updated: created,
    object: 'interaction',
    [body.model ? 'model' : 'agent']: conversation.model,
    steps: blocks.map((block, index) => stepOf({ ...draft, blocks }, block, index)),
  };
  return streamOf(conversation.variant === OUTPUTS.list ? OUTPUTS : STEPS, interaction, blocks);
}
