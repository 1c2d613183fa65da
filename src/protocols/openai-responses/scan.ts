import { type Json, type JsonObject, num, obj, objs, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import type { BlockField, Sink } from '../dialect.js';
import { scanUsage } from '../usage.js';

const USAGE = {
  input: 'input_tokens',
  output: 'output_tokens',
  total: 'total_tokens',
  details: 'input_tokens_details',
  cached: 'cached_tokens',
};

/** For each kind of streamed text: its field, its list within an item, and its key in the `.done` event. */
const STREAMED: Record<string, [field: BlockField, list: string, done: string]> = {
  output_text: ['text', 'content', 'text'],
  refusal: ['refusal', 'content', 'refusal'],
  reasoning_text: ['reasoning', 'content', 'text'],
  reasoning_summary_text: ['reasoning', 'summary', 'text'],
  function_call_arguments: ['args', 'call', 'arguments'],
  custom_tool_call_input: ['args', 'call', 'input'],
};

/** Whether an event is the last of a stream. */
export function isTerminal(type: Json): boolean {
  return /^response\.(completed|incomplete|failed)$/.test(str(type));
}

const blockName = (item: number, list: string, index: Json = 0): string => `${item} ${list} ${index}`;

/** Reports the content of Responses events and bodies. Later events repeat each text whole. */
export function scan(sink: Sink): (event: WireEvent) => void {
  const ids: Json[] = [];

  function scanPart(block: string, part: JsonObject): void {
    if (part.type === 'refusal') sink.whole(block, 'refusal', part, 'refusal');
    else sink.whole(block, part.type === 'output_text' ? 'text' : 'reasoning', part, 'text');
    sink.restates(part, 'logprobs');
  }

  function scanItem(at: number, item: JsonObject, finished: boolean): void {
    if (item.type === 'function_call' || item.type === 'custom_tool_call') {
      sink.whole(blockName(at, 'call'), 'tool', item, 'name');
      sink.whole(blockName(at, 'call'), 'id', item, 'call_id');
      sink.whole(blockName(at, 'call'), 'args', item, item.type === 'function_call' ? 'arguments' : 'input');
    } else if (finished && (item.type === 'message' || item.type === 'reasoning')) {
      for (const list of ['summary', 'content']) {
        for (const [index, part] of objs(item[list]).entries()) scanPart(blockName(at, list, index), part);
      }
      sink.whole(blockName(at, 'summary'), 'encrypted', item, 'encrypted_content');
    }
  }

  function scanResponse(response: JsonObject, finished: boolean): void {
    sink.meta('id', response, 'id');
    if (response.error) sink.error(str(obj(response.error).message));
    if (!finished) return;
    objs(response.output).forEach((item, index) => {
      // Some gateways list the items in another order than they streamed them.
      const streamedAt = ids[index] === item.id ? index : ids.indexOf(item.id);
      scanItem(streamedAt < 0 ? index : streamedAt, item, true);
    });
    sink.meta('finish', response, 'status');
    scanUsage(sink, obj(response.usage), USAGE);
  }

  return ({ data }) => {
    const event = obj(data);
    if (event.type === 'error') return sink.error(str(event.message ?? obj(event.error).message));
    if (isTerminal(event.type)) sink.terminal();
    if (event.response || !event.type)
      return scanResponse(obj(event.response ?? event), !event.type || isTerminal(event.type));
    const [, subject = '', stage] = str(event.type).split('.');
    const at = num(event.output_index);
    const streamed = Object.hasOwn(STREAMED, subject) ? STREAMED[subject] : undefined;
    if (subject === 'output_item') {
      ids[at] = obj(event.item).id;
      scanItem(at, obj(event.item), stage === 'done');
    } else if (event.part && stage === 'done') {
      const list = event.summary_index === undefined ? 'content' : 'summary';
      scanPart(blockName(at, list, event[`${list}_index`]), obj(event.part));
    } else if (streamed) {
      const [field, list, done] = streamed;
      const block = blockName(at, list, event[`${list}_index`]);
      if (stage === 'delta') sink.piece(block, field, event, 'delta');
      else if (stage === 'done') sink.whole(block, field, event, done);
      sink.restates(event, 'logprobs');
    }
  };
}
