import { canonical, type Json, type JsonObject, obj, objs, omit, str } from '../../base/json.js';
import type { Conversation, Message, Part } from '../dialect.js';
import { attachment, partsOf, resultParts, returnedReasoning, textOf } from '../shared/parts.js';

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

/** A message between agents. One from a parent is the sub-agent's prompt. Others arrive in any order, so are not. */
function readAgentMessage({ author, recipient, content }: JsonObject): Message {
  const parts = partsOf(content, readPart);
  const isTask = str(recipient).startsWith(`${str(author)}/`);
  return { role: 'user', parts: isTask ? parts : [{ kind: 'other', value: textOf(parts) }] };
}

/** An item that the provider made, and that is neither a message nor a call for the app to answer. */
function readProvidersItem(item: JsonObject): Part[] {
  const type = str(item.type);
  if (type === 'reasoning') {
    const text = textOf(partsOf([...objs(item.summary), ...objs(item.content)], readPart));
    return returnedReasoning(text, item.encrypted_content ?? item.id);
  }
  // A reference shows nothing but its id, so only that tells one history from another.
  if (type === 'item_reference' || type === '')
    return [{ kind: 'other', value: item.id, isReasoning: str(item.id).startsWith('rs_') }];
  return /_call$|_output$|^mcp_|^compaction$/.test(type)
    ? [{ kind: 'other', value: omit(item, ['id', 'status']) }]
    : [];
}

function readItem(item: JsonObject): Message {
  const type = str(item.type);
  const id = str(item.call_id);
  if (item.role === 'assistant') return { role: 'model', parts: partsOf(item.content, readPart) };
  if (item.role) return { role: item.role === 'user' ? 'user' : 'system', parts: partsOf(item.content, readPart) };
  if (type === 'agent_message') return readAgentMessage(item);
  if (type === 'mcp_approval_response' || (type.endsWith('_output') && item.execution !== 'server')) {
    const output = typeof item.output === 'object' && type.includes('shell') ? canonical(item.output) : item.output;
    const content = partsOf(output ?? canonical(item.approve ?? item.tools), readPart);
    return { role: 'user', parts: resultParts({ id, failed: item.status === 'failed' }, content) };
  }
  const args = item.arguments ?? item.input ?? item.action;
  if (id) return { role: 'model', parts: [{ kind: 'call', id, name: str(item.name) || type, args }] };
  return { role: 'model', parts: readProvidersItem(item) };
}

const isNamespace = (tool: JsonObject): boolean => tool.type === 'namespace';
const flatten = (tools: JsonObject[]): JsonObject[] =>
  tools.some(isNamespace) ? tools.flatMap((tool) => (isNamespace(tool) ? objs(tool.tools) : [tool])) : tools;

/** The tools on offer: those under `tools`, and those that items of the input add. */
function toolsOf({ tools, input }: JsonObject): JsonObject[] {
  const adding = objs(input).filter(({ type }) => type === 'additional_tools');
  return objs(tools).concat(adding.flatMap((item) => objs(item.tools)));
}

/** The names of the tools that take free text, and not JSON. */
export function customTools(body: JsonObject): string[] {
  return flatten(toolsOf(body))
    .filter(({ type }) => type === 'custom')
    .map(({ name }) => str(name));
}

/** What stands for a stored conversation. Its steps differ only in the calls that each answers, in any order. */
function storedConversation(id: Json, items: JsonObject[]): Part {
  const first = items[0]?.call_id;
  if (!first) return attachment(id, false);
  const [least] = items.flatMap((item) => str(item.call_id) || []).sort();
  return { kind: 'attachment', data: canonical([id, least]), dataInFormat1: canonical([id, first]), image: false };
}

/** Reads a Responses request. */
export function readRequest(body: JsonObject): Conversation {
  const items: JsonObject[] =
    typeof body.input === 'string' ? [{ role: 'user', content: body.input }] : objs(body.input);
  const tools = toolsOf(body);
  const messages: Message[] = [{ role: 'system', parts: partsOf(body.instructions, readPart) }];
  // A stored conversation or prompt holds messages that the request does not show, so it is matched by its id.
  const conversation = obj(body.conversation).id ?? body.conversation;
  if (conversation) messages.push({ role: 'user', parts: [storedConversation(conversation, items)] });
  if (body.prompt) messages.push({ role: 'user', parts: [attachment(body.prompt, false)] });
  return {
    model: str(body.model),
    stream: body.stream === true,
    messages: messages.concat(items.map(readItem)),
    tools: flatten(tools).map((tool) => str(tool.name ?? tool.type)),
    toolDefinitions: tools,
    params: omit(body, NOT_PARAMS),
    previous: str(body.previous_response_id) || undefined,
    stored: body.store !== false,
    variant: customTools(body).join(),
  };
}
