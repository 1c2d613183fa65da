import { canonical, type Json, type JsonObject, objs, omit, str } from '../../base/json.js';
import type { Conversation, Message, Part } from '../dialect.js';
import { attachment, partsOf, resultParts } from '../shared/parts.js';

const NOT_PARAMS = [
  ...['model', 'stream', 'stream_options', 'input', 'instructions', 'tools', 'previous_response_id', 'conversation'],
  ...['user', 'metadata', 'client_metadata', 'safety_identifier', 'prompt_cache_key'],
];

function readPart(part: JsonObject): Part {
  const text = part.text ?? part.refusal;
  if (typeof text === 'string') return { kind: 'text', text };
  const image = part.type === 'input_image' || part.type === 'computer_screenshot';
  return attachment(part.image_url ?? part, image);
}

function readItem(item: JsonObject): Message {
  const type = str(item.type);
  const id = str(item.call_id);
  if (item.role === 'assistant') return { role: 'model', parts: partsOf(item.content, readPart) };
  if (item.role) return { role: item.role === 'user' ? 'user' : 'system', parts: partsOf(item.content, readPart) };
  if (type === 'mcp_approval_response' || (type.endsWith('_output') && item.execution !== 'server')) {
    const output = typeof item.output === 'object' && type.includes('shell') ? canonical(item.output) : item.output;
    const content = partsOf(output ?? canonical(item.approve ?? item.tools), readPart);
    return { role: 'user', parts: resultParts(id, content, item.status === 'failed' || undefined) };
  }
  if (id)
    return {
      role: 'model',
      parts: [{ kind: 'call', id, name: str(item.name) || type, args: item.arguments ?? item.input ?? item.action }],
    };
  return { role: 'model', parts: [{ kind: 'other', value: type }] };
}

const flatten = (tools: Json): JsonObject[] =>
  objs(tools).flatMap((tool) => (tool.type === 'namespace' ? objs(tool.tools) : [tool]));

/** The names of the tools that take free text, and not JSON. */
export function customTools(body: JsonObject): string[] {
  return flatten(body.tools).flatMap((tool) => (tool.type === 'custom' ? str(tool.name) : []));
}

/** Reads a Responses request. */
export function readRequest(body: JsonObject): Conversation {
  const items: JsonObject[] =
    typeof body.input === 'string' ? [{ role: 'user', content: body.input }] : objs(body.input);
  const messages: Message[] = [{ role: 'system', parts: partsOf(body.instructions, readPart) }];
  // A stored conversation or prompt holds words that the request does not show, so its id stands in for them.
  for (const stored of [body.conversation, body.prompt]) {
    if (stored) messages.push({ role: 'user', parts: [attachment(stored, false)] });
  }
  return {
    model: str(body.model),
    stream: body.stream === true,
    messages: messages.concat(items.map(readItem)),
    tools: flatten(body.tools).map((tool) => str(tool.name ?? tool.type)),
    toolDefinitions: body.tools ?? [],
    params: omit(body, NOT_PARAMS),
    previous: str(body.previous_response_id) || undefined,
    stored: body.store !== false,
    variant: customTools(body).join(),
  };
}
