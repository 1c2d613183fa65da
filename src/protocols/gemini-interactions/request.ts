import { digest } from '../../base/digest.js';
import { canonical, isObject, type Json, type JsonObject, objs, omit, str } from '../../base/json.js';
import type { Conversation, Message, Part, Route } from '../dialect.js';
import { attachment, partsOf, resultParts, returnedReasoning, textOf } from '../shared/parts.js';
import { isContent, OUTPUTS, schemaFor } from './schemas.js';

const PATH = /(?:^|\/v1\w*(?:\/projects\/[^/]+\/locations\/[^/]+)?)\/interactions$/;

const NOT_PARAMS = [
  ...['model', 'agent', 'stream', 'input', 'system_instruction', 'tools'],
  ...['previous_interaction_id', 'continuation_token', 'labels'],
];

/** Whether a POST creates an interaction, with a model or with one of Google's agents. */
export function accepts(path: string, body: JsonObject): boolean {
  const hasInput = (body.input ?? body.previous_interaction_id) !== undefined;
  return (
    hasInput && path.endsWith('/interactions') && PATH.test(path) && typeof (body.model ?? body.agent) === 'string'
  );
}

function readContent(content: JsonObject): Part {
  if (typeof content.text === 'string') return { kind: 'text', text: content.text };
  return attachment(content.data ?? content.uri ?? content, content.type === 'image');
}

/** A function's result, which is text, a list of content, or any other JSON. */
function readResult({ call_id, name, is_error, result }: JsonObject): Part[] {
  const isContentList = Array.isArray(result) && objs(result).every(isContent);
  const content = typeof result === 'string' || isContentList ? result : canonical(result);
  const about = { id: str(call_id), name: str(name) || undefined, failed: is_error === true };
  return resultParts(about, partsOf(content, readContent));
}

/** An item that is neither a turn nor a step with content. Text and media are said by `role`. */
function readItem(item: JsonObject, role: Message['role']): Message {
  if (item.type === 'function_result') return { role: 'user', parts: readResult(item) };
  if (item.type === 'function_call')
    return { role: 'model', parts: [{ kind: 'call', id: str(item.id), name: str(item.name), args: item.arguments }] };
  if (item.type === 'thought')
    return { role: 'model', parts: returnedReasoning(textOf(partsOf(item.summary, readContent)), item.signature) };
  if (/_(call|result)$/.test(str(item.type)))
    return { role: 'model', parts: [{ kind: 'other', value: omit(item, ['id', 'call_id', 'signature']) }] };
  return { role, parts: [readContent(item)] };
}

/** Who speaks in an item that holds others: a step with content, or a turn of the first schema. */
function speakerOf({ type, role }: JsonObject): Message['role'] | undefined {
  if (type === 'model_output' || role === 'model') return 'model';
  return type === 'user_input' || role ? 'user' : undefined;
}

/** An input as messages. Items in a row from one side are one message. */
function readInput(input: Json, role: Message['role']): Message[] {
  const messages: Message[] = [];
  let open: Message | undefined;
  for (const given of [input ?? []].flat()) {
    const item = isObject(given) ? given : { type: 'text', text: given };
    const speaker = speakerOf(item);
    if (speaker) {
      for (const message of readInput(item.content, speaker)) messages.push(message);
      open = undefined;
      continue;
    }
    const message = readItem(item, role);
    if (open?.role === message.role) for (const part of message.parts) open.parts.push(part);
    else {
      open = message;
      messages.push(open);
    }
  }
  return messages;
}

/** Reads a request to create an interaction. */
export function readRequest(body: JsonObject, route: Route): Conversation {
  const tools = objs(body.tools);
  const schema = schemaFor(route);
  const previous = str(body.previous_interaction_id) || undefined;
  const system: Message = { role: 'system', parts: partsOf(body.system_instruction, readContent) };
  const messages = [system, ...readInput(body.input, 'user')];
  // Where nothing is stored, the token that resumes a long reply stands for the reply so far.
  if (body.continuation_token && !previous)
    messages.push({
      role: 'model',
      parts: [{ kind: 'other', value: `resumed ${digest(str(body.continuation_token))}` }],
    });
  return {
    model: str(body.model ?? body.agent).replace(/^models\//, ''),
    stream: body.stream === true,
    messages,
    tools: tools.map((tool) => str(tool.name ?? tool.type)),
    toolDefinitions: tools,
    // A recording in one schema is no use to a client of the other, so the schema counts as a parameter.
    params: { ...omit(body, NOT_PARAMS), ...(schema === OUTPUTS && { schema: schema.list }) },
    previous,
    stored: body.store !== false,
    variant: schema.list,
  };
}
