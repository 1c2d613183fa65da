import type { Schema } from './shape.js';

// What clients send, and providers take, beyond the SDKs' request types. Each is one more member of the generated
// union, so it only adds keys, and only to objects with the same tag.

const ANYTHING: Schema = {};
const STRING: Schema = { type: 'string' };
const NUMBER: Schema = { type: 'number' };

function object(properties: Record<string, Schema>): Schema {
  return { type: 'object', properties };
}

function listOf(...members: Schema[]): Schema {
  return { type: 'array', items: { anyOf: members } };
}

function tagged(tag: 'type' | 'role', value: string, properties: Record<string, Schema>): Schema {
  return { ...object({ [tag]: { type: 'string', enum: [value] }, ...properties }), required: [tag] };
}

/** The Agents SDK copies the rest of a reply's message into the part that it sends back. */
const COPIED_INTO_PART = Object.fromEntries(
  ['role', 'content', 'refusal', 'annotations', 'audio', 'tool_calls', 'function_call'].map((key) => [key, ANYTHING]),
);

/** A reply's message sent back whole, as the SDK's parser or a stream accumulator left it, and a tool result's name. */
export const CHAT_EXTRAS = object({
  messages: listOf(
    tagged('role', 'assistant', {
      annotations: ANYTHING,
      parsed: ANYTHING,
      content: listOf(tagged('type', 'text', COPIED_INTO_PART), tagged('type', 'refusal', COPIED_INTO_PART)),
      audio: object({ data: STRING, expires_at: NUMBER, transcript: STRING }),
      tool_calls: listOf(
        tagged('type', 'function', { index: NUMBER, function: object({ parsed_arguments: ANYTHING }) }),
        tagged('type', 'custom', { index: NUMBER }),
      ),
    }),
    tagged('role', 'tool', { name: STRING }),
  ),
});

const CODEX_ITEM = { id: STRING, internal_chat_message_metadata_passthrough: ANYTHING };

/** What the SDK's parser and stream helper add to output items that are then sent back as input, and Codex's own keys. */
export const RESPONSES_EXTRAS = object({
  client_metadata: ANYTHING,
  input: listOf(
    ...['user', 'developer', 'system', 'assistant'].map((role) =>
      tagged('role', role, { type: { type: 'string', enum: ['message'] }, ...CODEX_ITEM }),
    ),
    ...['reasoning', 'function_call', 'function_call_output', 'custom_tool_call', 'custom_tool_call_output'].map(
      (type) => tagged('type', type, CODEX_ITEM),
    ),
    tagged('type', 'function_call', { parsed_arguments: ANYTHING }),
    tagged('role', 'assistant', {
      type: { type: 'string', enum: ['message'] },
      content: listOf(tagged('type', 'output_text', { parsed: ANYTHING })),
    }),
  ),
});

/** The sampling parameters, which the SDK's types no longer list but earlier models take. */
export const ANTHROPIC_EXTRAS = object({ temperature: NUMBER, top_k: NUMBER, top_p: NUMBER });

/** Vertex and Bedrock take in the body what Anthropic takes in headers. */
export const HOSTED_ANTHROPIC_EXTRAS = object({ anthropic_version: STRING, anthropic_beta: listOf(STRING) });
