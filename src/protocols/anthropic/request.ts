import { type JsonObject, obj, objs, omit, str } from '../../base/json.js';
import type { Conversation, Message, Part } from '../dialect.js';
import { attachment, partsOf, resultParts, textDocument } from '../shared/parts.js';

const NOT_PARAMS = ['model', 'stream', 'messages', 'system', 'tools', 'metadata', 'cache_control', 'anthropic_version'];

const uncached = (block: JsonObject): JsonObject => (block.cache_control ? omit(block, ['cache_control']) : block);

/** Whether a block is data in words: a search result, a tool's name or a document that is no file. */
const isText = ({ type, source }: JsonObject): boolean =>
  /^(search_result|tool_reference|text|content)$/.test(str(type === 'document' ? obj(source).type : type));

function readBlock(block: JsonObject): Part | Part[] {
  switch (block.type) {
    case 'text':
      return { kind: 'text', text: str(block.text) };
    case 'thinking':
      return { kind: 'reasoning', text: str(block.thinking), signature: str(block.signature) };
    case 'redacted_thinking':
      return { kind: 'reasoning', text: '', signature: str(block.data) };
    case 'tool_use':
      return { kind: 'call', id: str(block.id), name: str(block.name), args: block.input };
    case 'tool_result':
      return resultParts(
        { id: str(block.tool_use_id), failed: block.is_error === true },
        partsOf(block.content, readBlock),
      );
    case 'image':
      return attachment(obj(block.source).data ?? block.source, true);
    default:
      return isText(block) ? textDocument(uncached(block)) : attachment(uncached(block), false);
  }
}

function readMessage({ role, content }: JsonObject): Message {
  return {
    role: role === 'assistant' ? 'model' : role === 'system' ? role : 'user',
    parts: partsOf(content, readBlock),
  };
}

/** Some agents start the system prompt with a billing header, which changes with each request. */
const isBillingHeader = (part: Part): boolean =>
  part.kind === 'text' && /^x-anthropic-billing-header:.*\s*$/.test(part.text);

/** Reads a Messages request. The system prompt is always the first message, even when empty. */
export function readRequest(body: JsonObject): Conversation {
  const tools = objs(body.tools);
  const system = partsOf(body.system, readBlock).filter((part) => !isBillingHeader(part));
  return {
    model: str(body.model),
    stream: body.stream === true,
    messages: [{ role: 'system', parts: system }, ...objs(body.messages).map(readMessage)],
    tools: tools.map((tool) => str(tool.name ?? tool.type)),
    toolDefinitions: tools.map(uncached),
    params: omit(body, NOT_PARAMS),
  };
}
