import { obj } from '../../base/json.js';
import type { Reading, SentSignatures, Violation } from '../dialect.js';
import { type Pairing, pairingViolations, thinkingViolations } from '../shared/message-rules.js';

const PAIRING: Pairing = {
  merges: true,
  resultsFirst: true,
  unanswered: (index, ids) =>
    `messages.${index}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${ids.join(', ')}. Each \`tool_use\` block must have a corresponding \`tool_result\` block in the next message.`,
  uncalled: (index, part, id) =>
    `messages.${index}.content.${part}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${id}. Each \`tool_result\` block must have a corresponding \`tool_use\` block in the previous message.`,
};

/** Calls pair with results, and thinking comes back as it was sent. */
export function conform({ body, conversation }: Reading, sentSignatures: SentSignatures): Violation[] {
  const messages = conversation.messages.slice(1);
  const thinks = obj(body.thinking).type !== 'disabled';
  return [...pairingViolations(messages, PAIRING), ...thinkingViolations(messages, sentSignatures, thinks)];
}
