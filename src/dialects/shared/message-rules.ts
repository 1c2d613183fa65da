import type { Message, Part, Violation, Witness } from '../dialect.js';
import { isForged } from './blocks.js';
import { isCall, proofOfParts, type ReturnedReply, returnedReplies } from './proof.js';

// The rules of APIs in which roles alternate and results ride in the next user message. Paths are in the form
// `messages.2.content.0`, and `messages` must be at the indexes that they have in the request.

/** A provider's wording of the two ways in which calls and results fail to pair. */
export interface PairingWords {
  unanswered(index: number, ids: string[]): string;
  uncalled(index: number, part: number, id: string): string;
}

/**
 * Every call is answered at the start of the very next user message, and no result lacks its call. Unless `merges`
 * is false, consecutive user messages are read as one.
 */
export function pairingViolations(messages: Message[], words: PairingWords, merges = true): Violation[] {
  const violations: Violation[] = [];
  const open = new Set<string>();
  let called = 0;
  let resultsEnded = false;
  const close = (): void => {
    if (open.size > 0) violations.push({ rule: 'unanswered-call', message: words.unanswered(called, [...open]) });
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
        if (!open.has(part.id))
          violations.push({ rule: 'uncalled-result', message: words.uncalled(index, at, part.id) });
        else if (!resultsEnded) open.delete(part.id);
      } else if (role === 'user' && part.kind === 'text' && part.text) resultsEnded = true;
    });
    if (role === 'user' && !merges) close();
  });
  close();
  return violations;
}

const INVALID_SIGNATURE = 'Invalid `signature` in `thinking` block';

const isSigned = (part: Part): boolean => part.kind === 'reasoning' && part.signature !== undefined;

function compareThinking({ index, parts }: ReturnedReply, live: string[], sent: string[]): Violation | undefined {
  // After a drop, a client returns the part that it got.
  if (live.some(isCall) && live.every((entry, at) => entry === sent[at])) return undefined;
  const expected = sent.filter((entry) => !isCall(entry));
  const returned = live.filter((entry) => !isCall(entry));
  const at = returned.findIndex((entry, i) => entry !== expected[i]);
  if (at < 0 && returned.length === expected.length) {
    const callsBefore = (proof: string[], entry: string): number =>
      proof.slice(0, proof.indexOf(entry)).filter(isCall).length;
    if (returned.every((entry) => callsBefore(live, entry) <= callsBefore(sent, entry))) return undefined;
  } else if (returned.length > 0) {
    const part = Math.max(0, parts.indexOf(parts.filter(isSigned)[at] as Part));
    const sameText = returned[at]?.split('.')[0] === expected[at]?.split('.')[0];
    const cause = sameText
      ? INVALID_SIGNATURE
      : '`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified. These blocks must remain as they were in the original response.';
    return { rule: 'thinking-changed', message: `messages.${index}.content.${part}: ${cause}` };
  }
  return {
    rule: 'thinking-missing',
    message: `messages.${index}.content.0.type: Expected \`thinking\` or \`redacted_thinking\`, but found \`${parts[0]?.kind === 'text' ? 'text' : 'tool_use'}\`. When \`thinking\` is enabled, a final \`assistant\` message must start with a thinking block (preceding the lastmost set of \`tool_use\` and \`tool_result\` blocks).`,
  };
}

/**
 * Thinking comes back as it was sent. The latest reply must bring it, ahead of its calls, while those calls are being
 * answered (if `required`). Any other reply may drop its thinking, but not alter it.
 */
export function thinkingViolations(messages: Message[], witness: Witness, required: boolean): Violation[] {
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
    const live = proofOfParts(reply.parts);
    // A recorded request that dropped its thinking says nothing of what that thinking was.
    const known = witness(reply.parts.find((part) => part.kind === 'call')?.id, latest).filter(
      (sent) => live.every(isCall) || !sent.every(isCall),
    );
    if (!latest && known.some((sent) => live.every((entry) => isCall(entry) || sent.includes(entry)))) return [];
    const verdicts = known.map((sent) => compareThinking(reply, live, sent));
    if (verdicts.includes(undefined)) return [];
    const forged = reply.parts.findIndex((part) => part.kind === 'reasoning' && isForged(part.text, part.signature));
    if (verdicts[0] || forged < 0) return verdicts[0] ?? [];
    return { rule: 'thinking-changed', message: `messages.${reply.index}.content.${forged}: ${INVALID_SIGNATURE}` };
  });
}
