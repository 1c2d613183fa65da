import { type JsonObject, obj, objs, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import type { BlockField, Sink } from '../dialect.js';
import { scanUsage } from '../usage.js';

/** The keys of a response's usage. */
export const USAGE = {
  input: 'input_tokens',
  output: 'output_tokens',
  total: 'total_tokens',
  details: 'input_token_details',
  cached: 'cached_tokens',
};

/** The events whose `delta` is audio. */
export const AUDIO_EVENTS = ['response.output_audio.delta', 'response.audio.delta'];

/** For each kind of streamed text: its field, and its key in the event that gives it whole. */
const STREAMED = new Map<string, [field: BlockField, whole: string]>([
  ['response.output_text', ['text', 'text']],
  ['response.text', ['text', 'text']],
  ['response.output_audio_transcript', ['text', 'transcript']],
  ['response.audio_transcript', ['text', 'transcript']],
  ['response.function_call_arguments', ['args', 'arguments']],
  ['conversation.item.input_audio_transcription', ['heard', 'transcript']],
]);

/** Reports the text, transcripts and calls in Realtime events. An item has one block. */
export function scan(sink: Sink): (event: WireEvent) => void {
  /** The model's items. The server also repeats the client's, which are no part of the reply. */
  const own = new Set<string>();
  let hasBegun = false;

  const scanPart = (block: string, part: JsonObject): void =>
    sink.whole(block, 'text', part, typeof part.transcript === 'string' ? 'transcript' : 'text');

  function scanItem(item: JsonObject): void {
    const block = str(item.id);
    if (item.type === 'function_call') {
      sink.whole(block, 'tool', item, 'name');
      sink.whole(block, 'id', item, 'call_id');
      sink.whole(block, 'args', item, 'arguments');
    } else for (const part of objs(item.content)) scanPart(block, part);
  }

  function scanResponse(response: JsonObject, isDone: boolean): void {
    hasBegun = true;
    sink.meta('id', response, 'id');
    if (!isDone) return;
    sink.terminal();
    objs(response.output).forEach(scanItem);
    sink.meta('finish', response, 'status');
    scanUsage(sink, obj(response.usage), USAGE);
    if (response.status === 'failed') sink.error(str(obj(obj(response.status_details).error).message));
  }

  return ({ data }) => {
    const event = obj(data);
    const type = str(event.type);
    const [item, block] = [obj(event.item), str(event.item_id)];
    const dot = type.lastIndexOf('.');
    const [field, whole = ''] = STREAMED.get(type.slice(0, dot)) ?? [];
    if (hasBegun) sink.meta('id', event, 'response_id');
    // During a reply, an error is about one of the client's messages, unless the server itself has failed.
    if (type === 'error' && (!hasBegun || obj(event.error).type !== 'invalid_request_error'))
      sink.error(str(obj(event.error).message));
    else if (type === 'response.created' || type === 'response.done')
      scanResponse(obj(event.response), type === 'response.done');
    else if (type === 'response.content_part.done') scanPart(block, obj(event.part));
    else if (type.startsWith('response.output_item.') || own.has(str(item.id))) {
      if (item.id) own.add(str(item.id));
      scanItem(item);
    } else if (field && type.endsWith('.delta')) sink.piece(block, field, event, 'delta');
    else if (field) sink.whole(block, field, event, whole);
    if (field !== 'args') return;
    sink.whole(block, 'tool', event, 'name');
    sink.whole(block, 'id', event, 'call_id');
  };
}
