import { digest } from '../../base/digest.js';
import { lazy } from '../../base/lazy.js';
import type { Block, Message, Part } from '../dialect.js';

// Providers require a client to send a reply's signed reasoning back unchanged. To check that, a reply is reduced to its
// signature digests, which are short enough to keep in a cassette. There is one entry for each signed reasoning block
// (`<text digest>.<signature digest>`) and for each call (`call` or `call.<signature digest>`), in order.

/** Clients decode signatures and encode them again, in either base64 alphabet. */
const signatureDigest = (signature: string): string => digest(signature.replace(/-/g, '+').replace(/_/g, '/'), 8);

const emptyDigest = lazy(() => digest('', 8));

function entryFor(isCall: boolean, text: string, signature: string | undefined): string[] {
  if (isCall) return [signature ? `call.${signatureDigest(signature)}` : 'call'];
  return signature === undefined ? [] : [`${digest(text, 8)}.${signatureDigest(signature)}`];
}

/** The signature digests of a reply as it was sent. */
export function signatureDigestsOfBlocks(blocks: Block[]): string[] {
  return blocks.flatMap((block) =>
    block.text === undefined
      ? entryFor(block.tool !== undefined, block.reasoning ?? '', block.signature ?? block.encrypted)
      : [],
  );
}

/** The signature digests of a reply as a request sends it back. `clean` is applied to its reasoning text first. */
export function signatureDigestsOfParts(parts: Part[], clean = (text: string): string => text): string[] {
  return parts.flatMap((part) => {
    if (part.kind === 'call') return entryFor(true, '', part.signature);
    return part.kind === 'reasoning' && !part.unchecked ? entryFor(false, clean(part.text), part.signature) : [];
  });
}

/** Whether an entry stands for a call. */
export function isCall(entry: string): boolean {
  return entry.startsWith('call');
}

/** The digests of a reasoning entry's text and signature. */
export function halvesOf(entry: string): string[] {
  return entry.split('.');
}

/** The entry that a reasoning block would have with its signature and no text. */
export function withoutText(entry: string): string {
  return `${emptyDigest()}.${halvesOf(entry)[1]}`;
}

/** A run of model messages in a request: one reply. */
export interface ReturnedReply {
  /** The index of its first message. */
  index: number;
  parts: Part[];
  /** Whether tool results follow it. */
  answered: boolean;
}

/** The replies that a request sends back, in order. */
export function returnedReplies(messages: Message[]): ReturnedReply[] {
  const replies: ReturnedReply[] = [];
  messages.forEach(({ role, parts }, index) => {
    const last = replies.at(-1);
    if (role !== 'model') {
      if (last) last.answered ||= parts.some((part) => part.kind === 'result');
    } else if (last && messages[index - 1]?.role === 'model') last.parts.push(...parts);
    else replies.push({ index, parts: [...parts], answered: false });
  });
  return replies;
}
