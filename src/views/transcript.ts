import type { Exchange } from '../cassette/exchange.js';
import { replyOf } from '../cassette/recording.js';
import type { Block, Message, Part } from '../protocols/dialect.js';
import { wordsOf } from '../request/words.js';
import { dataText } from '../wire/framing.js';

/** One thing said in a transcript. The functions here neither redact nor shorten it: that is for whoever shows it. */
export interface Saying {
  role: Message['role'];
  kind: Part['kind'] | 'refusal';
  /** For a tool call, its arguments. */
  text: string;
  /** The tool that is called, or whose result this is. */
  tool?: string;
  failed?: boolean;
  /** Which of several replies it belongs to; absent for the first. */
  choice?: number;
}

/** The messages of a request, in order. Each tool result is named after the call that it answers. */
export function sayingsOfMessages(messages: Message[]): Saying[] {
  const toolsByCall = new Map<string, string>();
  function read(part: Part): Omit<Saying, 'role' | 'kind'> {
    switch (part.kind) {
      case 'call':
        toolsByCall.set(part.id, part.name);
        return { tool: part.name, text: dataText({ data: part.args ?? '' }) };
      case 'result':
        return { tool: toolsByCall.get(part.id), failed: part.failed, text: part.text };
      case 'attachment':
        return { text: `${part.image ? 'image' : 'file'}: ${part.data}` };
      default:
        return { text: part.kind === 'other' ? dataText({ data: part.value ?? '' }) : part.text };
    }
  }
  return messages.flatMap(({ role, parts }) => parts.map((part) => ({ role, kind: part.kind, ...read(part) })));
}

/** A reply, with one saying for each block. */
export function sayingsOfReply(blocks: Block[]): Saying[] {
  return blocks.map(({ tool, args, text, refusal, reasoning, choice }): Saying => {
    if (tool !== undefined || args !== undefined)
      return { role: 'model', kind: 'call', choice, tool: tool ?? '', text: args ?? '' };
    const kind = text !== undefined ? 'text' : refusal !== undefined ? 'refusal' : 'reasoning';
    return { role: 'model', kind, choice, text: text ?? refusal ?? reasoning ?? '' };
  });
}

/**
 * A stored exchange as `show` and the inspector present it: what the cassette keeps of the request, and the reply.
 * A cassette stores each system prompt once, so `system` may come from another of its exchanges.
 */
export function sayingsOfExchange(
  exchange: Exchange,
  system = exchange.request?.system,
): { request: Saying[]; reply: Saying[] } {
  const said = (role: Saying['role'], text = ''): Saying[] => (text ? [{ role, kind: 'text', text }] : []);
  return {
    request: [...said('system', system), ...wordsOf(exchange).flatMap((text) => said('user', text))],
    reply: sayingsOfReply(replyOf(exchange).blocks),
  };
}
