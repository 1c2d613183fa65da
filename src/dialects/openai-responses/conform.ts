import { type Json, objs } from '../../base/json.js';
import { type Reading, UNANSWERED_STORED_CALL, type Violation, type Witness } from '../dialect.js';

/** Each call has an output, and each output has a call, unless the call may be a stored one that is not known. */
export function conform({ body }: Reading, _: Witness, awaited?: string[]): Violation[] {
  const items = objs(body.input);
  const stored =
    (body.previous_response_id && !awaited) ||
    body.conversation ||
    items.some((item) => item.type === 'item_reference' || (!item.type && !item.role));
  const calls = new Set<Json>(awaited);
  const open = new Map<Json, string>(stored ? [] : awaited?.map((id) => [id, 'input']));
  const violations: Violation[] = [];
  items.forEach(({ type, call_id: id }, index) => {
    if (type === 'function_call' || type === 'custom_tool_call') {
      calls.add(id);
      open.set(id, `input[${index}]`);
    } else if (type === 'function_call_output' || type === 'custom_tool_call_output') {
      open.delete(id);
      if (calls.has(id) || stored) return;
      const message = `input[${index}]: No tool call found for function call output with call_id ${id}.`;
      violations.push({ rule: 'uncalled-result', message });
    }
  });
  for (const [id, path] of open) {
    violations.push({
      rule: path === 'input' ? UNANSWERED_STORED_CALL : 'unanswered-call',
      message: `${path}: No tool output found for function call ${id}.`,
    });
  }
  return violations;
}
