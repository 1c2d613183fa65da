import { canonical, type JsonObject, obj, objs, omit, str } from '../../base/json.js';
import type { Conversation, Message, Part, Reading, Route, SentSignatures, Violation } from '../dialect.js';
import { type Pairing, pairingViolations, thinkingViolations } from '../shared/message-rules.js';
import { attachment, partsOf, resultParts, textDocument } from '../shared/parts.js';
import { readPath } from './common.js';

function readBlock(block: JsonObject): Part | Part[] {
  if (typeof block.text === 'string') return { kind: 'text', text: block.text };
  if (block.cachePoint) return [];
  if (block.json !== undefined) return { kind: 'text', text: canonical(block.json) };
  if (obj(block.guardContent).text) return readBlock(obj(obj(block.guardContent).text));
  if (block.toolUse) {
    const { toolUseId, name, input } = obj(block.toolUse);
    return { kind: 'call', id: str(toolUseId), name: str(name), args: input };
  }
  if (block.toolResult) {
    const { toolUseId, content, status } = obj(block.toolResult);
    return resultParts({ id: str(toolUseId), failed: status === 'error' }, partsOf(content, readBlock));
  }
  if (block.reasoningContent) {
    const { reasoningText, redactedContent } = obj(block.reasoningContent);
    const { text, signature = redactedContent } = obj(reasoningText);
    return { kind: 'reasoning', text: str(text), signature: str(signature) || undefined };
  }
  const source = obj(obj(block.document).source);
  if (block.searchResult ?? source.text ?? source.content) return textDocument(block);
  return attachment(obj(obj(block.image).source).bytes ?? block, Boolean(block.image));
}

/** Reads a Converse request. The system prompt is always the first message, even when empty. */
export function readRequest(body: JsonObject, { path }: Route): Conversation {
  const { model, stream } = readPath(path);
  const tools = objs(obj(body.toolConfig).tools).filter((tool) => !tool.cachePoint);
  const messages = objs(body.messages).map(
    ({ role, content }): Message => ({
      role: role === 'assistant' ? 'model' : 'user',
      parts: partsOf(content, readBlock),
    }),
  );
  const params = omit(body, ['messages', 'system', 'toolConfig', 'requestMetadata']);
  if (obj(body.toolConfig).toolChoice) params.toolChoice = obj(body.toolConfig).toolChoice;
  return {
    model,
    stream,
    messages: [{ role: 'system', parts: partsOf(body.system, readBlock) }, ...messages],
    tools: tools.map((tool) => str(obj(tool.toolSpec ?? tool.systemTool).name)),
    toolDefinitions: tools,
    params,
  };
}

const PAIRING: Omit<Pairing, 'resultsFirst'> = {
  merges: false,
  unanswered: (index, ids) =>
    `Expected toolResult blocks at messages.${index + 1}.content for the following Ids: ${ids.join(', ')}`,
  uncalled: (index) =>
    `The number of toolResult blocks at messages.${index}.content exceeds the number of toolUse blocks of previous turn.`,
};

/** Calls pair with results, and an Anthropic model's thinking comes back as it was sent. */
export function conform({ conversation }: Reading, sentSignatures: SentSignatures): Violation[] {
  const messages = conversation.messages.slice(1);
  const isClaude = conversation.model.includes('anthropic');
  return [
    ...pairingViolations(messages, { ...PAIRING, resultsFirst: isClaude }),
    ...(isClaude ? thinkingViolations(messages, sentSignatures, true) : []),
  ];
}
