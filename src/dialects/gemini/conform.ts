import type { Reading, Violation, Witness } from '../dialect.js';
import { isCall, proofOfParts, type ReturnedReply, returnedReplies } from '../shared/proof.js';

/** From Gemini 3 on, a model signs its first call of each step and wants the signature back. */
export function requiresSignatures(model: string): boolean {
  return Number(/^gemini-(\d+)/.exec(model)?.[1]) >= 3;
}

/** Documented stand-ins for a signature, which clients send as text or as base64. */
const WAIVERS = /^(skip_thought_signature_validator|context_engineering_is_the_way_to_go)$/;
const isWaiver = (signature: string): boolean =>
  WAIVERS.test(signature) || WAIVERS.test(Buffer.from(signature, 'base64').toString());

function signatureViolation(reply: ReturnedReply, required: boolean, known: (id: string) => string[][]): Violation[] {
  const call = reply.parts.find((part) => part.kind === 'call');
  if (!call) return [];
  const path = `contents[${reply.index}]`;
  if (!call.signature) {
    const message = `${path}: Function call is missing a thought_signature in functionCall parts. This is required for tools to work correctly. Additional data, function call \`default_api:${call.name}\`, position ${reply.index + 1}.`;
    return required ? [{ rule: 'signature-missing', message }] : [];
  }
  const sent = known(call.id).flatMap((proof) => proof.filter((entry) => isCall(entry) && entry !== 'call'));
  if (sent.length === 0 || isWaiver(call.signature) || sent.includes(proofOfParts([call])[0] ?? '')) return [];
  return [{ rule: 'signature-changed', message: `${path}: Corrupted thought signature.` }];
}

/** A turn of calls is followed by as many responses, and the calls of the current turn keep their signatures. */
export function conform({ conversation }: Reading, witness: Witness): Violation[] {
  const contents = conversation.messages.slice(1);
  const violations: Violation[] = [];
  let open = 0;
  let caller = 0;
  let turnStart = 0;
  const close = (): void => {
    const message = `contents[${caller}]: Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.`;
    if (open > 0) violations.push({ rule: 'unanswered-call', message });
    open = 0;
  };
  contents.forEach(({ role, parts }, index) => {
    const results = parts.filter((part) => part.kind === 'result').length;
    if (role === 'model') {
      if (contents[index - 1]?.role !== 'model') close();
      open += parts.filter((part) => part.kind === 'call').length;
      caller = index;
    } else if (results === 0) {
      close();
      turnStart = index;
    } else {
      const message = `contents[${index}]: Please ensure that function response turn comes immediately after a function call turn.`;
      if (results > open) violations.push({ rule: 'uncalled-result', message });
      open = Math.max(0, open - results);
    }
  });
  close();
  const current = returnedReplies(contents).filter((reply) => reply.index > turnStart);
  const required = requiresSignatures(conversation.model);
  return violations.concat(
    current.flatMap((reply) => signatureViolation(reply, required, (id) => witness(id, reply === current.at(-1)))),
  );
}
