import { isObject, type Json, type JsonObject, obj, objs, omit, parseJson, sameJson, str } from '../base/json.js';
import { readableText } from './opaque.js';
import type { Saying } from './transcript.js';

// An exchange with an MCP server, as a transcript.

/** `MCP <server> <method> <tool>`, and then perhaps the marks of the stateless protocol and of an answer. */
const LINE = /^MCP \S+ (\S+?)(?: (.*?))??(?: \(stateless\))?(?:, answer \d+ to .*)?$/;

/** What a result or a prompt holds: its texts as they are, and anything else as data. */
function contentOf(result: JsonObject): string {
  const items = [
    ...objs(result.content),
    ...objs(result.contents),
    ...objs(result.messages).map(({ content }) => obj(content)),
  ];
  const { structuredContent: data } = result;
  if (items.length === 0) return readableText(data ?? omit(result, ['_meta', 'content']));
  const texts = items.map((item) => str(obj(item.resource ?? item).text) || readableText(item));
  // As a rule a tool repeats its data as one of its texts.
  const isRepeated = data === undefined || texts.some((text) => sameJson(parseJson(text), data));
  return (isRepeated ? texts : [...texts, readableText(data)]).join('\n');
}

const paramsText = (params: Json): string => readableText(isObject(params) ? omit(params, ['_meta']) : params);

/** A client's message, from its request line and the params that it is matched by; then its answers to the server. */
export function sayingsOfMcpRequest(line: string, body: string): Saying[] {
  const [, method = '', tool] = LINE.exec(line) ?? [];
  const json = parseJson(body) ?? body;
  const { answers, params = json } = / answer \d+ to /.test(line) ? obj(json) : {};
  const rest = isObject(params) && tool ? omit(params, ['name']) : params;
  const text = paramsText(isObject(rest) && Object.keys(rest).join() === 'arguments' ? rest.arguments : rest);
  const first: Saying =
    method === 'tools/call'
      ? { role: 'user', kind: 'call', name: tool, text }
      : { role: 'user', kind: 'message', name: [method, tool].filter(Boolean).join(' '), text };
  return [
    first,
    ...objs(answers).flatMap(({ asked, result, error }): Saying[] => [
      { role: 'model', kind: 'message', name: str(obj(asked).method), text: paramsText(omit(obj(asked), ['method'])) },
      { role: 'user', kind: 'message', text: paramsText(error ?? result), failed: error !== undefined || undefined },
    ]),
  ];
}

/** One message of a server's: a result, an error, a notification or a request of its own. */
export function sayingOfMcpMessage({ method, params, result, error }: JsonObject): Saying {
  if (method !== undefined) return { role: 'model', kind: 'message', name: str(method), text: paramsText(params) };
  if (error !== undefined) {
    const { code, message, data } = obj(error);
    const text = [`${str(message)} (${code})`, readableText(data)].filter(Boolean).join('\n');
    return { role: 'model', kind: 'message', failed: true, text };
  }
  const { isError, content } = obj(result);
  const kind = Array.isArray(content) ? 'result' : 'message';
  return { role: 'model', kind, failed: isError === true || undefined, text: contentOf(obj(result)) };
}
