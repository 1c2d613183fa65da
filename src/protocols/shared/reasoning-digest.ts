import { digest } from '../../base/digest.js';
import type { Block, Message, Part } from '../dialect.js';
import { returnedReplies } from './signature-digests.js';

// One short digest stands for all the reasoning that a request sends back. It is a rolling hash with a term for each
// reply, so a cassette can store for each step only the term that it adds, and a new reply leaves later steps alone.

/** A word of prose. Rebinding changes none of these, but for the names of months and days. */
const PLAIN_WORD = /(?<!\S)\p{Lu}?[\p{Ll}\p{Lo}]+(?=\p{P}?(?!\S))/gu;
const MONTH_OR_DAY = /^(?:Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun)/;

const MULTIPLIER = 31;

const numberOf = (hex = '0'): number => Number.parseInt(hex, 16);

const hexOf = (number: number): string => (number >>> 0).toString(16).padStart(8, '0');

/** The term of one reply, from its signatures and the plain words of its reasoning. Nothing if it has neither. */
function termOf(signatures: string, text: string): string | undefined {
  if (!signatures && !text) return undefined;
  const words = (text.match(PLAIN_WORD) ?? []).filter((word) => !MONTH_OR_DAY.test(word));
  // Clients decode signatures and encode them again, in either base64 alphabet.
  return digest([signatures.replace(/[-_+/=]/g, ''), ...words].join(' '), 8);
}

/** The term of a reply as a request sends it back. The id of a stored reasoning item counts as its signature. */
function termOfParts(parts: Part[]): string | undefined {
  let [signatures, text] = ['', ''];
  for (const part of parts) {
    if (part.kind === 'other' && part.isReasoning) signatures += part.value;
    if (part.kind === 'call' || part.kind === 'reasoning') signatures += part.signature ?? '';
    if (part.kind === 'reasoning' && (part.unchecked || !part.signature)) text += part.text;
  }
  return termOf(signatures, text);
}

/** The term that a reply has if it comes back whole. Where signatures are checked, they stand for the text they sign. */
export function termOfBlocks(blocks: Block[], isChecked: boolean): string | undefined {
  let [signatures, text] = ['', ''];
  for (const block of blocks) {
    if (block.text === undefined) signatures += block.signature ?? block.encrypted ?? '';
    if (!isChecked || !block.signature) text += block.reasoning ?? '';
  }
  return termOf(signatures, text);
}

/** A digest after one more reply. */
export const withTerm = (before: string | undefined, term: string | undefined): string | undefined =>
  term === undefined ? before : hexOf(numberOf(before) * MULTIPLIER + numberOf(term));

/** The term that leads from one digest to another. */
export const termBetween = (before: string | undefined, after: string): string =>
  hexOf(numberOf(after) - numberOf(before) * MULTIPLIER);

/** The digest of the reasoning in a request's messages, if they have any. */
export function reasoningDigestOf(messages: Message[]): string | undefined {
  const mayCount = (part: Part): boolean => part.kind === 'other' || part.kind === 'reasoning' || 'signature' in part;
  const replies = messages.some(({ parts }) => parts.some(mayCount)) ? returnedReplies(messages) : [];
  return replies.reduce<string | undefined>((sum, { parts }) => withTerm(sum, termOfParts(parts)), undefined);
}
