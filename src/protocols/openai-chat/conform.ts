import { objs, str } from '../../base/json.js';
import type { Reading, Violation } from '../dialect.js';

/** Each call is answered by the `tool` messages right after it, and each `tool` message answers a call. */
export function conform({ body }: Reading): Violation[] {
  const violations: Violation[] = [];
  const open = new Set<string>();
  let called: string[] = [];
  let caller = 0;
  const close = (): void => {
    if (open.size === 0) return;
    violations.push({
      rule: 'unanswered-call',
      message: `messages.[${caller}].role: An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. The following tool_call_ids did not have response messages: ${[...open].join(', ')}`,
    });
    open.clear();
  };
  objs(body.messages).forEach((message, index) => {
    if (message.role !== 'tool') {
      close();
      called = objs(message.tool_calls).map((call) => str(call.id));
      for (const id of called) open.add(id);
      caller = index;
    } else if (called.includes(str(message.tool_call_id))) open.delete(str(message.tool_call_id));
    else {
      const cause =
        called.length > 0
          ? `tool_call_id: Invalid parameter: 'tool_call_id' of '${str(message.tool_call_id)}' not found in 'tool_calls' of previous message.`
          : "role: Invalid parameter: messages with role 'tool' must be a response to a preceeding message with 'tool_calls'.";
      violations.push({ rule: 'uncalled-result', message: `messages.[${index}].${cause}` });
    }
  });
  close();
  return violations;
}
