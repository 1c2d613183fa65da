import { isObject, type Json, parseJson, str } from '../base/json.js';
import type { Exchange, Message as StoredMessage } from '../cassette/exchange.js';
import { messagesIn } from '../cassette/messages.js';
import { replyOf } from '../cassette/recording.js';
import type { Attachment, Block, Message, Part, Result } from '../protocols/dialect.js';
import { type Item, itemsIn } from '../protocols/items.js';
import { readAbridged } from '../request/abridge.js';
import { pairWithCalls } from '../request/messages.js';
import { dataText } from '../wire/framing.js';
import { sayingsOfBody } from './messages.js';
import { readableText } from './opaque.js';

/** One thing said in a transcript. The functions here neither redact nor shorten it: that is for whoever shows it. */
export interface Saying {
  role: Message['role'];
  /** A `message` is one of a protocol in which a client (the user) talks to a server (the model), such as MCP.
   * What is `heard` is the provider's transcript of the user's speech. */
  kind: Part['kind'] | 'refusal' | 'message' | 'heard';
  /** For a tool call, its arguments. */
  text: string;
  /** The tool that is called or whose result this is, or what an attachment or other thing is. */
  name?: string;
  failed?: boolean;
  /** For a result, the index of the saying that is its call. */
  call?: number;
  /** Whether it is the work of a tool that the provider runs. */
  hosted?: boolean;
  /** Which of several replies it belongs to; absent for the first. */
  choice?: number;
}

/** A call, a result or another thing that is no block of a reply. */
export function sayingOfItem({ kind, name, content, failed }: Item): Saying {
  const text = readableText(content);
  return { role: 'model', kind, name, text, failed: failed || undefined, hosted: kind !== 'other' || undefined };
}

/** A part that matching knows only as data: a provider's own tool, a file, the id of a stored item. */
function sayingsOfData(role: Saying['role'], kind: 'attachment' | 'other', data: Json, name?: string): Saying[] {
  const json = typeof data === 'string' && data.startsWith('{') ? (parseJson(data) ?? data) : data;
  if (!isObject(json)) return [{ role, kind, name, text: readableText(json) }];
  const items = role === 'model' ? itemsIn(json) : [];
  if (items.length > 0) return items.map(sayingOfItem);
  if (json.thought) return [{ role, kind: 'reasoning', text: '' }];
  const { type, ...rest } = json;
  return [{ role, kind, name: str(type) || name, text: readableText(rest) }];
}

function sayingsOfAttachment(role: Saying['role'], { data, image, text }: Attachment): Saying[] {
  return sayingsOfData(role, 'attachment', text ?? data, image ? 'image' : text === undefined ? 'file' : 'document');
}

function sayingsOfPart(role: Saying['role'], part: Part): Saying[] {
  switch (part.kind) {
    case 'call':
      return [{ role, kind: 'call', name: part.name, text: dataText({ data: part.args ?? '' }) }];
    case 'result':
      return [
        { role, kind: 'result', name: part.name ?? (part.id || undefined), failed: part.failed, text: part.text },
      ];
    case 'attachment':
      return sayingsOfAttachment(role, part);
    case 'other':
      if (part.isReasoning) return [{ role, kind: 'reasoning', text: '' }];
      return sayingsOfData(role, 'other', part.value, role === 'model' ? 'stored item' : undefined);
    default:
      return part.kind === 'text' && !part.text.trim() ? [] : [{ role, kind: part.kind, text: part.text }];
  }
}

/** The messages of a request, in order. Each tool result knows the call that it answers, as matching pairs them. */
export function sayingsOfMessages(messages: Message[]): Saying[] {
  const sayings: Saying[] = [];
  const open = new Set<{ tool: string; id?: string; args?: string; at: number }>();
  const results = new Map<Result, Saying>();
  function endRound(): void {
    for (const [{ tool, at }, result] of pairWithCalls([...results.keys()], open))
      Object.assign(results.get(result) ?? {}, { name: tool, call: at });
    open.clear();
    results.clear();
  }
  for (const { role, parts } of messages) {
    for (const part of parts) {
      if (part.kind === 'call' && sayings.at(-1)?.role !== 'model') endRound();
      else if (role === 'model' && results.size > 0) endRound();
      for (const saying of sayingsOfPart(role, part)) {
        // Some APIs send a signature as a part of its own, after the reasoning that it signs.
        if (saying.kind === 'reasoning' && !saying.text && sayings.at(-1)?.kind === 'reasoning') continue;
        if (part.kind === 'result') results.set(part, saying);
        if (part.kind === 'call')
          open.add({ tool: part.name, id: part.id || undefined, args: saying.text, at: sayings.length });
        sayings.push(saying);
      }
    }
  }
  endRound();
  return sayings;
}

/** A reply, with one saying for each block. */
export function sayingsOfReply(blocks: Block[]): Saying[] {
  return blocks.map(({ tool, args, text, refusal, reasoning, heard, choice }): Saying => {
    if (heard !== undefined) return { role: 'user', kind: 'heard', text: heard };
    if (tool !== undefined || args !== undefined)
      return { role: 'model', kind: 'call', choice, name: tool ?? '', text: args ?? '' };
    const kind = text !== undefined ? 'text' : refusal !== undefined ? 'refusal' : 'reasoning';
    return { role: 'model', kind, choice, text: text ?? refusal ?? reasoning ?? '' };
  });
}

/** What is stored of an abridged text besides its digests: its start, and the length of the whole. */
export function keptOf(text: string): { start: string; length: number } | undefined {
  const end = readAbridged(text) && /(?:\[lines by \d+: [\w.; ]*\])?… \[(\d+) characters: [\da-f ]+\]$/.exec(text);
  return end ? { start: text.slice(0, end.index), length: Number(end[1]) } : undefined;
}

/** A stored text as people read it. Of one that is abridged, that is its start and its length. */
export function withoutDigests(text: string): string {
  const kept = keptOf(text);
  return kept ? `${kept.start}… [${kept.length} characters, stored as a digest]` : text;
}

/** A message of a cassette, as a dialect would have read it from a request. */
export function messageOfStored(message: StoredMessage): Message {
  const say = (role: Message['role'], part: Part): Message => ({ role, parts: [part] });
  const words = (role: Message['role'], text: string): Message =>
    say(role, { kind: 'text', text: withoutDigests(text) });
  if (typeof message === 'string') return words('user', message);
  const { assistant, tool, id = '', args = '', result, of, failed, attachment, context, system, reference } = message;
  if (assistant !== undefined) return words('model', assistant);
  if (system !== undefined) return words('system', system);
  if (tool !== undefined) return say('model', { kind: 'call', id, name: tool, args: withoutDigests(args) });
  if (result !== undefined) return say('user', { kind: 'result', id, name: of, failed, text: withoutDigests(result) });
  if (attachment !== undefined)
    return say('user', { kind: 'attachment', image: attachment === 'image', data: '[not stored]' });
  const value = withoutDigests(context ?? reference ?? '');
  return say(context === undefined ? 'model' : 'user', { kind: 'other', value });
}

/** Messages of a cassette, in order. */
export const sayingsOfStored = (messages: StoredMessage[]): Saying[] =>
  sayingsOfMessages(messages.map(messageOfStored));

/** Whether an exchange is a request with a body, and no conversation. */
export const isPlainRequest = ({ http, turn }: Exchange): boolean => http !== undefined && turn === undefined;

/** A stored exchange as the inspector presents it: what the model was shown, and the reply. */
export function sayingsOfExchange(exchange: Exchange): { request: Saying[]; reply: Saying[] } {
  const { request: { system } = {}, http = '', body = '' } = exchange;
  const request = isPlainRequest(exchange)
    ? sayingsOfBody(http, withoutDigests(body))
    : sayingsOfStored([...(system ? [{ system }] : []), ...messagesIn(exchange)]);
  return { request, reply: sayingsOfReply(replyOf(exchange).blocks) };
}
