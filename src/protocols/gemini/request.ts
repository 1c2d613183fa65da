import { canonical, type Json, type JsonObject, obj, objs, omit, str } from '../../base/json.js';
import type { Conversation, Message, Part, Route } from '../dialect.js';
import { attachment, partsOf } from '../shared/parts.js';

/** Gemini and Vertex paths: the model, then the method. */
export const PATH = /\/([^/:]+)(?::|%3A)(generateContent|streamGenerateContent)$/;

const NOT_PARAMS = ['contents', 'systemInstruction', 'system_instruction', 'tools', 'model', 'labels', 'session_id'];

/** The API accepts one object where it documents a list. */
const listOf = (value: Json): JsonObject[] => (Array.isArray(value) ? objs(value) : value ? [obj(value)] : []);

// Each key may also be spelled in snake case.
function readPart(part: JsonObject): Part | Part[] {
  const call = part.functionCall ?? part.function_call;
  if (call) {
    const { id, name, args } = obj(call);
    const signature = str(part.thoughtSignature ?? part.thought_signature) || undefined;
    return { kind: 'call', id: str(id), name: str(name), args, signature };
  }
  const result = part.functionResponse ?? part.function_response;
  if (result) {
    const { id, name, response, parts } = obj(result);
    const only = Object.values(obj(response));
    const text = only.length === 1 && typeof only[0] === 'string' ? only[0] : canonical(response);
    return [
      {
        kind: 'result',
        id: str(id),
        name: str(name) || undefined,
        text,
        failed: Boolean(obj(response).error) || undefined,
      },
      ...partsOf(parts, readPart),
    ];
  }
  if (typeof part.text === 'string') return { kind: part.thought ? 'reasoning' : 'text', text: part.text };
  const media = obj(part.inlineData ?? part.inline_data ?? part.fileData ?? part.file_data);
  return attachment(media.data ?? part, str(media.mimeType ?? media.mime_type).startsWith('image/'));
}

/** Reads a generateContent request. The system prompt is always the first message, even when empty. */
export function readRequest(body: JsonObject, { path }: Route): Conversation {
  const [, model = '', method] = PATH.exec(path) ?? [];
  const system = body.systemInstruction ?? body.system_instruction;
  const tools = listOf(body.tools);
  const messages = listOf(body.contents).map(
    ({ role, parts }): Message => ({ role: role === 'model' ? role : 'user', parts: partsOf(parts, readPart) }),
  );
  return {
    model,
    stream: method === 'streamGenerateContent',
    messages: [{ role: 'system', parts: partsOf(obj(system).parts ?? system, readPart) }, ...messages],
    tools: tools.flatMap((tool) => {
      const functions = tool.functionDeclarations ?? tool.function_declarations;
      return functions ? listOf(functions).map(({ name }) => str(name)) : Object.keys(tool);
    }),
    toolDefinitions: tools,
    params: omit(body, NOT_PARAMS),
  };
}
