import { parseExact } from '../base/exact-json.js';
import { canonical } from '../base/json.js';
import type { Block } from '../protocols/dialect.js';
import { specsOf, wholeBlock } from './blocks.js';
import type { Exchange, Head, Message, MessageItem } from './exchange.js';

// An exchange as a list of messages.

/** Whether a message is the user's own words. */
export const isWords = (message: Message): message is string => typeof message === 'string';

/** Whether a message stands for some of the previous exchange's. */
export const isRange = (message: Message): boolean => !isWords(message) && message.again !== undefined;

/** Whether a message is a part of one of the model's replies: its text, or a call. */
export const isReply = (message: Message): boolean =>
  !isWords(message) && (message.assistant ?? message.tool) !== undefined;

/** The messages of an exchange's request. */
export function messagesIn({ earlier = [], prompt, later = [] }: Head): Message[] {
  return prompt === undefined ? [...earlier, ...later] : [...earlier, prompt.trim(), ...later];
}

/** What the user said in an exchange. A request that is no call to a model starts with its request line. */
export function wordsOf(head: Head): string[] {
  const words = messagesIn(head).filter(isWords);
  if (head.http === undefined) return words;
  return head.turn === undefined || !head.wire ? [head.http, head.body ?? ''] : [head.http, ...words];
}

/** A reply as the messages in which a client sends it back: its text, and then its calls. */
export function replyMessages(blocks: Block[]): MessageItem[] {
  const chosen = blocks.filter(({ choice }) => !choice);
  const assistant = chosen.map(({ text, refusal }) => text ?? refusal ?? '').join('');
  const calls = chosen
    .filter(({ tool }) => tool !== undefined)
    .map(({ tool, id, args }) => ({ tool, id, args: args || '{}' }));
  return assistant.trim() ? [{ assistant }, ...calls] : calls;
}

/** The messages of an exchange's request, and then those of its reply. */
export function transcriptOf(exchange: Exchange): Message[] {
  return [...messagesIn(exchange), ...replyMessages(specsOf(exchange).map(wholeBlock))];
}

/** A message without what clients spell in their own ways as they send a reply back: spacing, key order and call ids. */
export function plainFormOf(message: Message): string {
  if (isWords(message)) return `user ${message}`;
  const { assistant, tool, args = '' } = message;
  if (assistant !== undefined) return `assistant ${assistant.replace(/\s+/g, '')}`;
  return tool === undefined ? canonical({ ...message }) : `tool ${tool} ${canonical(parseExact(args) ?? args)}`;
}
