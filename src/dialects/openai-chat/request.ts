import { type JsonObject, obj, objs, omit, str } from '../../base/json.js';
import type { Conversation, Message, Part, Reading, Route, Violation } from '../dialect.js';
import { attachment, partsOf, resultParts } from '../shared/parts.js';

const NOT_PARAMS = [
  ...['model', 'stream', 'stream_options', 'messages', 'tools', 'functions'],
  ...['user', 'metadata', 'safety_identifier', 'prompt_cache_key', 'session_id'],
];

function readPart(part: JsonObject): Part | Part[] {
  if (typeof part.text === 'string') return { kind: 'text', text: part.text };
  if (part.type === 'thinking') return [];
  const image = part.type === 'image_url';
  return attachment(image ? (obj(part.image_url).url ?? part.image_url) : omit(part, ['cache_control']), image);
}

/** A message in the Chat form, which other APIs borrow. */
export function readChatMessage(message: JsonObject): Message {
  const parts = partsOf(message.content, readPart);
  switch (message.role) {
    case 'system':
    case 'developer':
      return { role: 'system', parts };
    case 'tool':
    case 'function':
      return { role: 'user', parts: resultParts(str(message.tool_call_id), parts) };
    case 'assistant':
      for (const call of message.function_call ? [{ function: message.function_call }] : objs(message.tool_calls)) {
        const { name, arguments: args, input } = obj(call.function ?? (call as JsonObject).custom);
        parts.push({ kind: 'call', id: str((call as JsonObject).id), name: str(name), args: args ?? input });
      }
      return { role: 'model', parts };
    default:
      return { role: 'user', parts };
  }
}

/** The names of tools defined in the Chat form. */
export function chatToolNames(tools: JsonObject[]): string[] {
  return tools.map((tool) => str(obj(tool.function ?? tool.custom).name ?? tool.name ?? tool.type));
}

/** Reads a Chat Completions request. Azure names the model in the path. */
export function readRequest(body: JsonObject, { path }: Route): Conversation {
  const tools = objs(body.tools ?? body.functions);
  return {
    model: str(body.model) || (/\/deployments\/([^/]+)/.exec(path)?.[1] ?? ''),
    stream: body.stream === true,
    messages: objs(body.messages).map(readChatMessage),
    tools: chatToolNames(tools),
    toolDefinitions: tools.map((tool) => (tool.cache_control ? omit(tool, ['cache_control']) : tool)),
    params: omit(body, NOT_PARAMS),
    variant: obj(body.stream_options).include_usage ? 'usage' : undefined,
  };
}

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
