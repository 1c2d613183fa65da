import { type JsonObject, obj, objs, omit, str } from '../../base/json.js';
import type { Conversation, Message, Part, Route } from '../dialect.js';
import { attachment, partsOf, resultParts, returnedReasoning, textDocument, textOf } from '../shared/parts.js';
import { variantOf } from './flavour.js';

const NOT_PARAMS = [
  ...['model', 'stream', 'stream_options', 'messages', 'tools', 'functions'],
  ...['user', 'metadata', 'safety_identifier', 'prompt_cache_key', 'session_id'],
];

function readPart(part: JsonObject): Part | Part[] {
  if (typeof part.text === 'string') return { kind: 'text', text: part.text };
  if (part.type === 'thinking') return returnedReasoning(textOf(partsOf(part.thinking, readPart)));
  if (part.type === 'document') return textDocument(omit(part, ['cache_control']), obj(part.document).data);
  const image = part.type === 'image_url';
  return attachment(image ? (obj(part.image_url).url ?? part.image_url) : omit(part, ['cache_control']), image);
}

/** The reasoning beside a message's content, under the key of OpenRouter, DeepSeek, Ollama or Cohere. */
function reasoningOf(message: JsonObject): Part[] {
  const details = objs(message.reasoning_details);
  const text = message.reasoning || message.reasoning_content || message.thinking || message.tool_plan;
  if (details.length === 0) return returnedReasoning(text);
  return [
    ...returnedReasoning(text || details.map((detail) => str(detail.text ?? detail.summary)).join('')),
    ...details.flatMap(({ signature, data }) => returnedReasoning('', signature ?? data)),
  ];
}

/** A message in the Chat form, which other APIs borrow. */
export function readChatMessage(message: JsonObject): Message {
  const parts = partsOf(message.content, readPart);
  switch (message.role) {
    case 'system':
    case 'developer':
      return { role: 'system', parts };
    case 'tool':
    case 'function': {
      const name = str(message.name ?? message.tool_name) || undefined;
      return { role: 'user', parts: resultParts({ id: str(message.tool_call_id), name }, parts) };
    }
    case 'assistant':
      for (const call of message.function_call ? [{ function: message.function_call }] : objs(message.tool_calls)) {
        const { name, arguments: args, input } = obj(call.function ?? (call as JsonObject).custom);
        parts.push({ kind: 'call', id: str((call as JsonObject).id), name: str(name), args: args ?? input });
      }
      return { role: 'model', parts: reasoningOf(message).concat(parts) };
    default:
      return { role: 'user', parts };
  }
}

/** The names of tools defined in the Chat form. */
export function chatToolNames(tools: JsonObject[]): string[] {
  return tools.map((tool) => str(obj(tool.function ?? tool.custom).name ?? tool.name ?? tool.type));
}

/** Reads a Chat Completions request. Azure names the model in the path. */
export function readRequest(body: JsonObject, route: Route): Conversation {
  const tools = objs(body.tools ?? body.functions);
  return {
    model: str(body.model) || (/\/deployments\/([^/]+)/.exec(route.path)?.[1] ?? ''),
    stream: body.stream === true,
    messages: objs(body.messages).map(readChatMessage),
    tools: chatToolNames(tools),
    toolDefinitions: tools.map((tool) => (tool.cache_control ? omit(tool, ['cache_control']) : tool)),
    params: omit(body, NOT_PARAMS),
    variant: variantOf(body, route),
  };
}
