import type { Exchange, Message as StoredMessage } from '../cassette/exchange.js';
import { messagesIn, wordsOf } from '../cassette/messages.js';
import { replyOf } from '../cassette/recording.js';
import type { Block, Message, Part } from '../protocols/dialect.js';
import { readAbridged } from '../request/abridge.js';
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

/** A stored text as people read it. Of one that is abridged, that is its start and its length, without the digests. */
export function withoutDigests(text: string): string {
  if (!readAbridged(text)) return text;
  return text.replace(
    /(?:\[lines by \d+: [\da-f. ]*\])?… \[(\d+) characters: [\da-f ]+\]$/,
    '… [$1 characters, stored as a digest]',
  );
}

function sayingOfStored(message: StoredMessage): Saying {
  if (typeof message === 'string') return { role: 'user', kind: 'text', text: message };
  const { assistant, tool, args = '', result, of, failed, attachment, context, system, reference } = message;
  if (assistant !== undefined) return { role: 'model', kind: 'text', text: assistant };
  if (tool !== undefined) return { role: 'model', kind: 'call', tool, text: args };
  if (result !== undefined) return { role: 'user', kind: 'result', tool: of, failed, text: result };
  if (attachment !== undefined) return { role: 'user', kind: 'attachment', text: attachment };
  if (system !== undefined) return { role: 'system', kind: 'text', text: system };
  return { role: context === undefined ? 'model' : 'user', kind: 'other', text: context ?? reference ?? '' };
}

/** A stored exchange as `show` and the inspector present it: what the model was shown, and the reply. */
export function sayingsOfExchange(exchange: Exchange): { request: Saying[]; reply: Saying[] } {
  const { request: { system } = {}, http, turn } = exchange;
  const messages = http !== undefined && turn === undefined ? wordsOf(exchange).filter(Boolean) : messagesIn(exchange);
  return {
    request: [...(system ? [{ system }] : []), ...messages]
      .map(sayingOfStored)
      .map((saying) => ({ ...saying, text: withoutDigests(saying.text) })),
    reply: sayingsOfReply(replyOf(exchange).blocks),
  };
}
