import { isObject, obj, objs, str } from '../../base/json.js';
import { cutBody, eventsIn, type Take } from '../../wire/take.js';
import type { Dialect } from '../dialect.js';
import { type ReplyReading, readReply } from '../reading.js';

/** Reports the text in a server's messages: what a tool returned, a resource's contents, or a prompt's messages. */
export const scanMcp: Dialect['scan'] = (sink) => {
  let count = 0;
  return ({ data }) => {
    const { result, error } = obj(data);
    const { content, contents, messages, isError } = obj(result);
    const items = [...objs(content), ...objs(contents), ...objs(messages).map((one) => obj(one.content))];
    for (const item of items) sink.whole(`${count++}`, 'text', isObject(item.resource) ? item.resource : item, 'text');
    if (error !== undefined || isError === true) sink.error(str(obj(error).message));
  };
};

/** What an MCP server's take says in its first `frames` frames. Each message counts as a delta. */
export function mcpReplyIn({ framing, body, ends }: Take, frames: number): ReplyReading {
  const events = eventsIn(framing, cutBody(body, ends).slice(0, frames));
  return { ...readReply({ scan: scanMcp }, events), deltas: [...events.keys()] };
}
