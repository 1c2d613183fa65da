import { type JsonObject, obj, objs, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import type { Reading, SentSignatures, Violation } from '../dialect.js';

// Items pair by `call_id`, whatever their types. Only the app's own tools are known to need the other half.
const isOutput = ({ type }: JsonObject): boolean => str(type).endsWith('_output');
const needsCall = ({ type }: JsonObject): boolean =>
  type === 'function_call_output' || type === 'custom_tool_call_output';
const needsOutput = ({ type, async }: JsonObject): boolean =>
  (type === 'function_call' || type === 'custom_tool_call') && !async;

const isReference = ({ type, role }: JsonObject): boolean => type === 'item_reference' || (!type && !role);

/** Whether a reference may be to a tool's output. An id's prefix shows when it is to reasoning, a message or a call. */
const mayHideOutput = (item: JsonObject): boolean => isReference(item) && !/^(rs|msg|fc|ctc)_/.test(str(item.id));

/** Whether the provider holds items of this request's history that it does not show, other than by `previous`. */
function hidesItems(body: JsonObject, items: JsonObject[]): boolean {
  return (
    Boolean(body.conversation || body.prompt) || items.some((item) => isReference(item) || item.type === 'compaction')
  );
}

/** The calls of a completed response. Unknown if any of them may be answered later, or not at all. */
export function awaited({ data }: WireEvent): string[] | undefined {
  const response = obj(obj(data).response ?? data);
  const output = objs(response.output);
  const calls = output.filter((item) => item.call_id);
  const isKnown = response.status === 'completed' && output.length > 0 && calls.every(needsOutput);
  return isKnown ? calls.map((call) => str(call.call_id)) : undefined;
}

/** Each call has an output, and each output has a call, unless the other half may be among items that are not seen. */
export function conform({ body }: Reading, _: SentSignatures, storedCalls?: string[]): Violation[] {
  const items = objs(body.input);
  const continues = Boolean(body.previous_response_id);
  const seesAll = !hidesItems(body, items) && (!continues || storedCalls !== undefined);
  const calls = new Set(storedCalls);
  const open = new Map<string, number | undefined>(storedCalls?.map((id) => [id, undefined]));
  const violations: Violation[] = [];
  items.forEach((item, index) => {
    const id = str(item.call_id) || (item.type === 'local_shell_call_output' ? str(item.id) : '');
    if (mayHideOutput(item)) open.clear();
    if (!id) return;
    if (!isOutput(item)) {
      calls.add(id);
      if (needsOutput(item)) open.set(id, index);
      return;
    }
    open.delete(id);
    if (calls.has(id) || !seesAll || !needsCall(item)) return;
    const message = `input[${index}]: No tool call found for function call output with call_id ${id}.`;
    violations.push({ rule: 'uncalled-result', message, stored: continues });
  });
  for (const [id, index] of open) {
    const stored = index === undefined;
    const message = `${stored ? 'input' : `input[${index}]`}: No tool output found for function call ${id}.`;
    violations.push({ rule: 'unanswered-call', message, stored });
  }
  return violations;
}
