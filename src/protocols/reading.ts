import { writeJson } from '../base/exact-json.js';
import { isObject, type JsonObject } from '../base/json.js';
import type { WireEvent } from '../wire/framing.js';
import type { Block, BlockField, Dialect, Reply, ReplyField, Sink } from './dialect.js';

/** How a value carries a block's field: each role is a method of `Sink`. */
type BlockRole = 'piece' | 'echo' | 'whole' | 'json';

/** The part that one value of an event plays in the reply, as its dialect reported it. */
export type Claim =
  { role: BlockRole; block: number; field: BlockField } | { role: 'meta'; field: ReplyField } | { role: 'restates' };

/** Called for each claim, with the index of the event that holds the value. */
export type ClaimListener = (claim: Claim, holder: JsonObject, key: string, event: number) => void;

/** A reply as read from its events. */
export interface ReplyReading extends Reply {
  /** The indexes of the events that carry text, reasoning or arguments. */
  deltas: number[];
  /** Whether the terminal event was among them. */
  terminal: boolean;
  /** The message of an error event or body. */
  error?: string;
}

const CONTENT: readonly BlockField[] = ['text', 'reasoning', 'refusal', 'args'];

/** Reads what the model said. Events may be missing, for frames that hold none. */
export function readReply(
  dialect: Pick<Dialect, 'scan'>,
  events: Iterable<WireEvent | undefined>,
  listen?: ClaimListener,
): ReplyReading {
  const reply: ReplyReading = { blocks: [], deltas: [], terminal: false };
  const indexes = new Map<string, number>();
  const streamed = new Set<string>();
  let choice = 0;
  let at = 0;

  function claim(role: BlockRole, name: string, field: BlockField, holder: JsonObject, key: string): void {
    const value = role === 'json' && isObject(holder[key]) ? writeJson(holder[key]) : holder[key];
    if (typeof value !== 'string' || value === '' || (role === 'json' && value === holder[key])) return;
    const index = indexes.get(name) ?? reply.blocks.push(choice ? { choice } : {}) - 1;
    indexes.set(name, index);
    const block = reply.blocks[index] as Block;
    const slot = `${index}${field}`;
    const adds = role === 'piece' || (role !== 'echo' && !streamed.has(slot));
    if (adds && CONTENT.includes(field) && (role === 'piece' || !block[field]) && reply.deltas.at(-1) !== at)
      reply.deltas.push(at);
    if (adds) block[field] = streamed.has(slot) ? block[field] + value : value;
    if (role === 'piece') streamed.add(slot);
    listen?.({ role, block: index, field }, holder, key, at);
  }

  const sink: Sink = {
    piece: (block, field, holder, key) => claim('piece', block, field, holder, key),
    echo: (block, field, holder, key) => claim('echo', block, field, holder, key),
    whole: (block, field, holder, key) => claim('whole', block, field, holder, key),
    json: (block, holder, key) => claim('json', block, 'args', holder, key),
    choice: (index) => {
      choice = index;
    },
    meta(field, holder, key) {
      const value = holder[key];
      if (field === 'id' || field === 'finish') {
        if (typeof value !== 'string' || value === '') return;
        reply[field] = value;
      } else if (typeof value !== 'number') return;
      else if (field !== 'total') reply.usage = { ...reply.usage, [field.slice('usage.'.length)]: value };
      listen?.({ role: 'meta', field }, holder, key, at);
    },
    restates(holder, key) {
      const value = holder[key];
      // OpenAI's Responses API puts an empty list in every delta.
      if (Array.isArray(value) ? value.length > 0 : isObject(value)) listen?.({ role: 'restates' }, holder, key, at);
    },
    terminal: () => {
      reply.terminal = true;
    },
    error: (message) => {
      reply.error = message;
    },
  };

  const scan = dialect.scan(sink);
  for (const event of events) {
    if (event) scan(event);
    at++;
  }
  return reply;
}
