import { type JsonObject, objs, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import type { Draft, Reading } from '../dialect.js';
import { callId, contentField, cutArguments, cutWords } from '../shared/blocks.js';
import { finishIn } from '../shared/finish.js';
import { countsOf } from '../usage.js';
import { USAGE } from './scan.js';

const FINISH = {
  stop: 'completed',
  tool_calls: 'completed',
  length: 'max_output_tokens',
  content_filter: 'content_filter',
};

/** The events by which the server adds an item to the conversation, and says that it is whole. */
export function itemEvents(item: JsonObject, isBeta: boolean, start = item): [JsonObject, ...JsonObject[]] {
  if (isBeta) return [{ type: 'conversation.item.created', previous_item_id: null, item: start }];
  return [
    { type: 'conversation.item.added', previous_item_id: null, item: start },
    { type: 'conversation.item.done', previous_item_id: null, item },
  ];
}

function contentEvents(item: JsonObject, place: JsonObject, isBeta: boolean, chunks?: string[]): JsonObject[] {
  const streamed = (subject: string, where: JsonObject, pieces: string[], whole: JsonObject): JsonObject[] => [
    ...pieces.map((delta) => ({ type: `response.${subject}.delta`, ...where, delta })),
    { type: `response.${subject}.done`, ...where, ...whole },
  ];
  const { call_id, name, arguments: args } = item;
  if (item.type === 'function_call')
    return streamed('function_call_arguments', { ...place, call_id }, chunks ?? cutArguments(str(args)), {
      name,
      arguments: args,
    });
  return objs(item.content).flatMap((content, index) => {
    const where = { ...place, content_index: index };
    const [type, key] = content.transcript === undefined ? ['text', 'text'] : ['audio', 'transcript'];
    const subject = `${isBeta ? '' : 'output_'}${type === 'text' ? type : 'audio_transcript'}`;
    const text = str(content[key]);
    return [
      { type: 'response.content_part.added', ...where, part: { type, [key]: '' } },
      ...streamed(subject, where, chunks ?? cutWords(text), { [key]: text }),
      ...(type === 'audio' ? [{ type: `response.${isBeta ? '' : 'output_'}audio.done`, ...where }] : []),
      { type: 'response.content_part.done', ...where, part: { type, [key]: text } },
    ];
  });
}

/** Cuts a response into events. `chunks` has the deltas of each item; without it, the item's own text is cut. */
export function eventsOf(response: JsonObject, { conversation }: Reading, chunks: string[][] = []): WireEvent[] {
  const isBeta = conversation.variant?.includes('beta') === true;
  const ofItem = (item: JsonObject, index: number): JsonObject[] => {
    const place = { response_id: response.id, output_index: index };
    const empty = item.type === 'function_call' ? { arguments: '' } : { content: [] };
    const start = { ...item, status: 'in_progress', ...empty };
    const [added, ...done] = itemEvents(item, isBeta, start);
    return [
      { type: 'response.output_item.added', ...place, item: start },
      added,
      ...contentEvents(item, { ...place, item_id: item.id }, isBeta, chunks[index]),
      ...done,
      { type: 'response.output_item.done', ...place, item },
    ];
  };
  const opening = { ...response, status: 'in_progress', status_details: null, output: [], usage: null };
  return [
    { type: 'response.created', response: opening },
    ...objs(response.output).flatMap(ofItem),
    { type: 'response.done', response },
  ].map((event, index) => ({ data: { ...event, event_id: `event_${str(response.id).slice(-12)}${index}` } }));
}

/** Renders a reply as Realtime events. In a session that asks for audio, its text is the transcript of none. */
export function render(draft: Draft, request: Reading): WireEvent[] {
  const { variant = '' } = request.conversation;
  const prefix = variant.includes('beta') ? '' : 'output_';
  const blocks = draft.blocks.filter((block) => contentField(block) !== 'reasoning');
  const output = blocks.map((block): JsonObject => {
    const index = draft.blocks.indexOf(block);
    const item = { id: `item_${draft.seed}${index}`, object: 'realtime.item', status: 'completed' };
    if (block.tool !== undefined) {
      const call = { name: block.tool, call_id: callId(draft, index, 'call_'), arguments: block.args };
      return { ...item, type: 'function_call', ...call };
    }
    const text = block.text ?? block.refusal;
    const part = variant.includes('audio')
      ? { type: `${prefix}audio`, transcript: text }
      : { type: `${prefix}text`, text };
    return { ...item, type: 'message', role: 'assistant', content: [part] };
  });
  const finish = finishIn(FINISH, draft);
  const status = /^(completed|cancelled|failed)$/.test(finish) ? finish : 'incomplete';
  const response = {
    object: 'realtime.response',
    id: draft.id ?? `resp_${draft.seed}`,
    status,
    status_details: status === 'completed' ? null : { type: status, reason: finish },
    output,
    usage: draft.usage && countsOf(draft.usage, USAGE),
  };
  return eventsOf(
    response,
    request,
    blocks.map((block) => block.chunks),
  );
}
