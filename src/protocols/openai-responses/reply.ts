import { arr, type Json, type JsonObject, obj, objs, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import type { Draft, DraftBlock, Reading, Usage } from '../dialect.js';
import { CREATED, callId, contentField, cutArguments, cutWords } from '../shared/blocks.js';
import { finishIn } from '../shared/finish.js';
import { customTools } from './request.js';
import { isTerminal } from './scan.js';

const FINISH = {
  stop: 'completed',
  tool_calls: 'completed',
  length: 'max_output_tokens',
  content_filter: 'content_filter',
};

/** An event before it is numbered: its type after `response.`, and its fields. */
type Step = [type: string, fields: JsonObject];

/** The deltas of a text, and the event that says it is done. Logprobs all go with the first delta. */
function textSteps(subject: string, where: JsonObject, holder: JsonObject, key: string, chunks: string[]): Step[] {
  const logprobs = subject === 'output_text' ? arr(holder.logprobs) : undefined;
  const deltas = chunks.map(
    (delta, at): Step => [`${subject}.delta`, { ...where, delta, logprobs: at === 0 ? logprobs : logprobs && [] }],
  );
  return [...deltas, [`${subject}.done`, { ...where, [key]: str(holder[key]), logprobs }]];
}

function partSteps(item: JsonObject, list: 'summary' | 'content', place: JsonObject, chunks?: string[]): Step[] {
  const frame = list === 'summary' ? 'reasoning_summary_part' : 'content_part';
  return objs(item[list]).flatMap((part, index): Step[] => {
    const where = { ...place, [`${list}_index`]: index };
    const key = part.type === 'refusal' ? 'refusal' : 'text';
    const subject = list === 'summary' ? 'reasoning_summary_text' : str(part.type);
    const start = { ...part, [key]: '', annotations: part.annotations && [], logprobs: part.logprobs && [] };
    const annotations = arr(part.annotations).map(
      (annotation, at): Step => ['output_text.annotation.added', { ...where, annotation_index: at, annotation }],
    );
    const text = textSteps(subject, where, part, key, chunks ?? cutWords(str(part[key])));
    return [
      [`${frame}.added`, { ...where, part: start }],
      ...text.slice(0, -1),
      ...annotations,
      ...text.slice(-1),
      [`${frame}.done`, { ...where, part }],
    ];
  });
}

/** The key of the input that each kind of call streams. */
const STREAMED_INPUT = new Map([
  ['function_call', 'arguments'],
  ['custom_tool_call', 'input'],
  ['code_interpreter_call', 'code'],
  ['mcp_call', 'arguments'],
]);

/** The stages that the provider's own tools announce before they are `completed`. */
const STAGES = new Map([
  ['web_search_call', ['in_progress', 'searching']],
  ['file_search_call', ['in_progress', 'searching']],
  ['code_interpreter_call', ['in_progress', 'interpreting']],
  ['image_generation_call', ['in_progress', 'generating']],
  ['mcp_call', ['in_progress']],
]);

function itemSteps(item: JsonObject, index: number, chunks?: string[]): Step[] {
  const place = { item_id: item.id, output_index: index };
  const type = str(item.type);
  const key = STREAMED_INPUT.get(type);
  const stages = STAGES.get(type)?.concat(item.status === 'failed' ? [] : 'completed') ?? [];
  const progress = stages.map((stage): Step => [`${type}.${stage}`, place]);
  let start = item;
  let steps: Step[] = [];
  if (type === 'message' || type === 'reasoning') {
    start = { ...item, status: item.status && 'in_progress', summary: item.summary && [], content: item.content && [] };
    steps = [...partSteps(item, 'summary', place, chunks), ...partSteps(item, 'content', place, chunks)];
  } else if (key) {
    start = { ...item, status: 'in_progress', [key]: '' };
    steps = textSteps(`${type}_${key}`, place, item, key, chunks ?? cutArguments(str(item[key])));
  }
  return [
    ['output_item.added', { output_index: index, item: start }],
    ...progress.slice(0, 1),
    ...steps,
    ...progress.slice(1),
    ['output_item.done', { output_index: index, item }],
  ];
}

/** Cuts a response into events. A draft's blocks give the deltas; without them, the response's own text is cut. */
export function streamOf(response: JsonObject, drafted: DraftBlock[] = []): WireEvent[] {
  const opening = { ...response, status: 'in_progress', incomplete_details: null, output: [], usage: null };
  const steps: Step[] = [
    ['created', { response: opening }],
    ['in_progress', { response: opening }],
    ...objs(response.output).flatMap((item, index) => itemSteps(item, index, drafted[index]?.chunks)),
    [isTerminal(`response.${response.status}`) ? str(response.status) : 'completed', { response }],
  ];
  return steps.map(([type, fields], index) => ({
    name: `response.${type}`,
    data: { type: `response.${type}`, sequence_number: index, ...fields },
  }));
}

function itemOf(draft: Draft, block: DraftBlock, index: number, custom: string[]): JsonObject {
  const id = `${draft.seed}${index}`;
  const field = contentField(block);
  if (field === 'args') {
    const call = { status: 'completed', call_id: callId(draft, index, 'call_'), name: block.tool };
    if (custom.includes(block.tool ?? ''))
      return { id: `ctc_${id}`, type: 'custom_tool_call', ...call, input: block.args };
    return { id: `fc_${id}`, type: 'function_call', ...call, arguments: block.args };
  }
  if (field === 'reasoning') {
    const summary = block.reasoning ? [{ type: 'summary_text', text: block.reasoning }] : [];
    return { id: `rs_${id}`, type: 'reasoning', status: 'completed', summary, encrypted_content: block.encrypted };
  }
  const part = field === 'text' ? { type: 'output_text', annotations: [], logprobs: [] } : { type: 'refusal' };
  const content = [{ ...part, [field]: block[field] }];
  return { id: `msg_${id}`, type: 'message', status: 'completed', role: 'assistant', content };
}

function usageOf({ input = 0, output = 0, cached = 0, cost }: Usage): JsonObject {
  return {
    input_tokens: input,
    input_tokens_details: { cached_tokens: cached },
    output_tokens: output,
    output_tokens_details: { reasoning_tokens: 0 },
    total_tokens: input + output,
    cost,
  };
}

/** Renders a reply as Responses events. */
export function render(draft: Draft, { body, conversation }: Reading): WireEvent[] {
  const finish = finishIn(FINISH, draft);
  const custom = customTools(body);
  const response = {
    id: draft.id ?? `resp_${draft.seed}`,
    object: 'response',
    created_at: +CREATED / 1000,
    status: finish === 'completed' ? finish : 'incomplete',
    error: null,
    incomplete_details: finish === 'completed' ? null : { reason: finish },
    model: conversation.model,
    output: draft.blocks.map((block, index) => itemOf(draft, block, index, custom)),
    parallel_tool_calls: true,
    tool_choice: 'auto',
    tools: [],
    usage: draft.usage && usageOf(draft.usage),
  };
  return streamOf(response, draft.blocks);
}

/** The response in the last event that has one. Some backends leave its output to the item events. */
export function assemble(events: WireEvent[]): Json {
  const all = events.map(({ data }) => obj(data));
  const response = obj(all.findLast((event) => event.response)?.response);
  if (objs(response.output).length > 0) return response;
  const output = all.flatMap((event) => (event.type === 'response.output_item.done' ? [event.item] : []));
  return { ...response, output };
}
