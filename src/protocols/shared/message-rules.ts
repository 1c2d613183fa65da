import type { Message, Part, SentSignatures, Violation } from '../dialect.js';
import { isForged } from './blocks.js';
import {
  halvesOf,
  isCall,
  type ReturnedReply,
  returnedReplies,
  signatureDigestsOfParts,
  withoutText,
} from './signature-digests.js';

// The rules of APIs in which roles alternate and tool results are in the next user message. Paths are in the form
// `messages.2.content.0`, and `messages` must be at the indexes that they have in the request.

/** How strictly a provider pairs calls with results, and its wording of the two ways in which they fail to pair. */
export interface Pairing {
  /** Consecutive user messages are read as one. */
  merges: boolean;
  /** No text may come before a result. */
  resultsFirst: boolean;
  unanswered(index: number, ids: string[]): string;
  uncalled(index: number, part: number, id: string): string;
}

/** Every call is answered in the very next user message, and no result lacks its call. */
export function pairingViolations(messages: Message[], pairing: Pairing): Violation[] {
  const { merges, resultsFirst, unanswered, uncalled } = pairing;
  const violations: Violation[] = [];
  const open = new Set<string>();
  let called = 0;
  let resultsEnded = false;
  const close = (): void => {
    if (open.size > 0) violations.push({ rule: 'unanswered-call', message: unanswered(called, [...open]) });
    open.clear();
  };
  messages.forEach(({ role, parts }, index) => {
    if (role === 'model' && messages[index - 1]?.role !== 'model') close();
    parts.forEach((part, at) => {
      if (part.kind === 'call') {
        open.add(part.id);
        called = index;
        resultsEnded = false;
      } else if (part.kind === 'result') {
        if (!open.has(part.id)) violations.push({ rule: 'uncalled-result', message: uncalled(index, at, part.id) });
        else if (!resultsEnded) open.delete(part.id);
      } else if (role === 'user' && part.kind === 'text' && part.text) resultsEnded = resultsFirst;
    });
    if (role === 'user' && !merges) close();
  });
  close();
  return violations;
}

const INVALID_SIGNATURE = 'Invalid `signature` in `thinking` block';

const isSigned = (part: Part): boolean => part.kind === 'reasoning' && part.signature !== undefined;

const MODIFIED =
  '`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified. These blocks must remain as they were in the original response.';
const DROPPED =
  'The turn in progress does not start with its `thinking` block, so the provider would serve this request with thinking off. Send the assistant message back whole.';

const callsBefore = (digests: string[], entry: string): number =>
  digests.slice(0, digests.indexOf(entry)).filter(isCall).length;

function compareThinking({ index, parts }: ReturnedReply, given: string[], sent: string[]): Violation | undefined {
  // The provider ignores text that is put into a block which it sent with none.
  const live = given.map((entry) => (sent.includes(withoutText(entry)) ? withoutText(entry) : entry));
  // A client whose stream was cut short sends back only the start of the reply.
  if (live.some(isCall) && live.every((entry, at) => entry === sent[at])) return undefined;
  const expected = sent.filter((entry) => !isCall(entry));
  const returned = live.filter((entry) => !isCall(entry));
  const at = returned.findIndex((entry, i) => entry !== expected[i]);
  const isIntact = at < 0 && returned.length === expected.length;
  if (isIntact && returned.every((entry) => callsBefore(live, entry) <= callsBefore(sent, entry))) return undefined;
  if (returned.length === 0)
    return { rule: 'thinking-missing', message: `messages.${index}.content.0: ${DROPPED}`, tolerated: true };
  const part = Math.max(0, parts.indexOf(parts.filter(isSigned)[at] as Part));
  const sameText = at >= 0 && halvesOf(returned[at] ?? '')[0] === halvesOf(expected[at] ?? '')[0];
  return {
    rule: 'thinking-changed',
    message: `messages.${index}.content.${part}: ${sameText ? INVALID_SIGNATURE : MODIFIED}`,
  };
}

/** Whether thinking that was sent back shares a text or a signature with a known reply, and so came from it. */
function isFrom(live: string[], sent: string[]): boolean {
  const known = sent.filter((entry) => !isCall(entry)).flatMap(halvesOf);
  return live.flatMap(halvesOf).some((half) => known.includes(half));
}

/**
 * Thinking comes back as it was sent. The latest reply should bring it while its calls are being answered (if
 * `required`), or the model stops thinking. Any other reply may drop its thinking, but not alter it.
 */
export function thinkingViolations(
  messages: Message[],
  sentSignatures: SentSignatures,
  required: boolean,
): Violation[] {
  const replies = returnedReplies(messages);
  return replies.flatMap((reply) => {
    const latest = reply === replies.at(-1);
    if (!(latest && reply.answered && required) && !reply.parts.some(isSigned)) return [];
    const unsigned = reply.parts.findIndex((part) => part.kind === 'reasoning' && part.signature === '');
    if (unsigned >= 0)
      return {
        rule: 'thinking-unsigned',
        message: `messages.${reply.index}.content.${unsigned}: ${INVALID_SIGNATURE}`,
      };
    const served = sentSignatures(reply.parts.find((part) => part.kind === 'call')?.id, latest);
    const live = served.length > 0 ? signatureDigestsOfParts(reply.parts) : [];
    const known = served.filter((sent) => live.every(isCall) || isFrom(live, sent));
    if (!latest && known.some((sent) => live.every((entry) => isCall(entry) || sent.includes(entry)))) return [];
    const verdicts = known.map((sent) => compareThinking(reply, live, sent));
    if (verdicts.includes(undefined)) return [];
    const forged = reply.parts.findIndex((part) => part.kind === 'reasoning' && isForged(part.text, part.signature));
    const verdict = verdicts.find((one) => one?.tolerated) ?? verdicts[0];
    if (verdict || forged < 0) return verdict ?? [];
    return { rule: 'thinking-changed', message: `messages.${reply.index}.content.${forged}: ${INVALID_SIGNATURE}` };
  });
}
