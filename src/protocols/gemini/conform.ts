import { lazy } from '../../base/lazy.js';
import type { Message, Reading, SentSignatures, Violation } from '../dialect.js';
import { isForged } from '../shared/blocks.js';
import { isCall, type ReturnedReply, returnedReplies, signatureDigestsOfParts } from '../shared/signature-digests.js';

/** From Gemini 3 on, a model signs its first call of each step and wants the signature back. */
export function requiresSignatures(model: string): boolean {
  return Number(/^gemini-(\d+)/.exec(model)?.[1]) >= 3;
}

const digestOfSignature = (signature: string): string =>
  signatureDigestsOfParts([{ kind: 'call', id: '', name: '', args: null, signature }])[0] ?? '';

/** Digests of the documented dummy signatures, which clients send as text or as base64. */
const dummies = lazy(() =>
  ['skip_thought_signature_validator', 'context_engineering_is_the_way_to_go']
    .flatMap((text) => [text, btoa(text)])
    .map(digestOfSignature),
);

function signatureViolation(
  contents: Message[],
  reply: ReturnedReply,
  required: boolean,
  known: (id: string) => string[][],
): Violation[] {
  const call = reply.parts.find((part) => part.kind === 'call');
  if (!call) return [];
  const index = contents.findIndex(({ parts }) => parts.includes(call));
  const path = `contents[${index}].parts[${contents[index]?.parts.indexOf(call)}]`;
  if (!call.signature) {
    const message = `${path}: Function call is missing a thought_signature in functionCall parts. This is required for tools to work correctly. Additional data, function call \`default_api:${call.name}\`, position ${index + 1}.`;
    return required ? [{ rule: 'signature-missing', message }] : [];
  }
  const live = digestOfSignature(call.signature);
  const sent = known(call.id)
    .flat()
    .filter((entry) => isCall(entry) && entry !== 'call' && !dummies().includes(entry));
  const accepted = sent.length > 0 ? sent.includes(live) : !isForged(call.name, call.signature);
  if (accepted || dummies().includes(live)) return [];
  return [{ rule: 'signature-changed', message: `${path}: Corrupted thought signature.` }];
}

/** A turn of calls is followed by as many responses, and the calls of the current turn keep their signatures. */
export function conform({ body, conversation }: Reading, sentSignatures: SentSignatures): Violation[] {
  const contents = conversation.messages.slice(1);
  const violations: Violation[] = [];
  // Cached content comes before the request's own, and may end with calls.
  let unseen = Boolean(body.cachedContent ?? body.cached_content);
  let open = 0;
  let caller = 0;
  let turnStart = 0;
  // By the docs, text beside a response also starts a turn, before which a signature may be left out.
  let lastText = 0;
  const close = (): void => {
    const message = `contents[${caller}]: Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.`;
    if (open > 0) violations.push({ rule: 'unanswered-call', message });
    open = 0;
  };
  contents.forEach(({ role, parts }, index) => {
    const results = parts.filter((part) => part.kind === 'result').length;
    if (role === 'model') {
      if (contents[index - 1]?.role !== 'model') close();
      // A call whose arguments were streamed goes on in parts that have no name.
      open += parts.filter((part) => part.kind === 'call' && part.name).length;
      unseen = false;
      caller = index;
    } else if (results === 0) {
      close();
      turnStart = index;
    } else {
      const message = `contents[${index}]: Please ensure that function response turn comes immediately after a function call turn.`;
      if (results > open && !unseen) violations.push({ rule: 'uncalled-result', message });
      open = Math.max(0, open - results);
      if (parts.some((part) => part.kind === 'text')) lastText = index;
    }
  });
  close();
  const current = returnedReplies(contents).filter((reply) => reply.index > turnStart);
  // A recording from an older model gave no signature to send back.
  const required =
    requiresSignatures(conversation.model) && !sentSignatures(undefined, true).some((digests) => digests.length === 0);
  return violations.concat(
    current.flatMap((reply) =>
      signatureViolation(contents, reply, required && reply.index > lastText, (id) =>
        sentSignatures(id, reply === current.at(-1)),
      ),
    ),
  );
}
