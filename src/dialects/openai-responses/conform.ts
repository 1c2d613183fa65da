import { type Json, objs } from '../../base/json.js';
import type { Reading, Violation } from '../dialect.js';

/** Each call has an output, and each output has a call, unless the call may be one that the provider stores. */
export function conform({ body }: Reading): Violation[] {
  const items = objs(body.input);
  const stored =
    body.previous_response_id ||
    body.conversation ||
    items.some((item) => item.type === 'item_reference' || (!item.type && !item.role));
  const calls = new Set<Json>();
  const open = new Map<Json, number>();
  const violations: Violation[] = [];
  items.forEach(({ type, call_id: id }, index) => {
    if (type === 'function_call' || type === 'custom_tool_call') {
      calls.add(id);
      open.set(id, index);
    } else if (type === 'function_call_output' || type === 'custom_tool_call_output') {
      open.delete(id);
      if (calls.has(id) || stored) return;
      const message = `input[${index}]: No tool call found for function call output with call_id ${id}.`;
      violations.push({ rule: 'uncalled-result', message });
    }
  });
  for (const [id, index] of open) {
    violations.push({
      rule: 'unanswered-call',
      message: `input[${index}]: No tool output found for function call ${id}.`,
    });
  }
  return violations;
}
