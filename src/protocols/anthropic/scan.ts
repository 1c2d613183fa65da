import { type JsonObject, obj, objs, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import type { Sink } from '../dialect.js';
import { scanUsage } from '../usage.js';

const USAGE = { input: 'input_tokens', output: 'output_tokens', cached: 'cache_read_input_tokens' };

function scanText(sink: Sink, block: string, holder: JsonObject): void {
  sink.piece(block, 'text', holder, 'text');
  sink.piece(block, 'reasoning', holder, 'thinking');
  sink.piece(block, 'signature', holder, 'signature');
}

/** Reports the content of Messages events and bodies. Calls to the provider's own tools are not content. */
export function scan(sink: Sink): (event: WireEvent) => void {
  const calls = new Set<string>();

  function scanBlock(block: string, content: JsonObject, finished: boolean): void {
    if (content.type === 'text' || content.type === 'thinking') scanText(sink, block, content);
    else if (content.type === 'redacted_thinking') sink.whole(block, 'encrypted', content, 'data');
    else if (content.type === 'tool_use') {
      calls.add(block);
      sink.whole(block, 'tool', content, 'name');
      sink.whole(block, 'id', content, 'id');
      if (finished || Object.keys(obj(content.input)).length > 0) sink.json(block, content, 'input');
    }
  }

  function scanMessage(message: JsonObject): void {
    sink.meta('id', message, 'id');
    for (const [index, content] of objs(message.content).entries()) scanBlock(`${index}`, content, true);
    sink.meta('finish', message, 'stop_reason');
    scanUsage(sink, obj(message.usage), USAGE);
  }

  return ({ data }) => {
    const event = obj(data);
    const block = `${event.index}`;
    switch (event.type) {
      case 'content_block_start':
        return scanBlock(block, obj(event.content_block), false);
      case 'content_block_delta':
        if (calls.has(block)) return sink.piece(block, 'args', obj(event.delta), 'partial_json');
        return scanText(sink, block, obj(event.delta));
      case 'message_delta':
        sink.meta('finish', obj(event.delta), 'stop_reason');
        return scanUsage(sink, obj(event.usage), USAGE);
      case 'message_stop':
        return sink.terminal();
      case 'error':
        return sink.error(str(obj(event.error).message));
      default:
        return scanMessage(obj(event.message ?? event));
    }
  };
}
