import { writeJson } from '../../base/exact-json.js';
import { canonical, isObject, type Json, type JsonObject, obj, omit, str } from '../../base/json.js';
import { oneLine } from '../../base/text.js';

// What MCP's JSON-RPC messages mean, in the protocol with sessions (up to 2025-11-25) and the stateless one after it.

export const SESSION_HEADER = 'mcp-session-id';
export const SUBSCRIPTION_KEY = 'io.modelcontextprotocol/subscriptionId';
const VERSION_KEY = 'io.modelcontextprotocol/protocolVersion';

export const ACKNOWLEDGED = 'notifications/subscriptions/acknowledged';
export const CANCELLED = 'notifications/cancelled';
export const INITIALIZED = 'notifications/initialized';
export const PROGRESS = 'notifications/progress';

/** JSON-RPC's codes. */
export const METHOD_NOT_FOUND = -32_601;
const INTERNAL_ERROR = -32_603;

export const isRequest = ({ id, method }: JsonObject): boolean => method !== undefined && id !== undefined;

export const isResponse = ({ method, result, error }: JsonObject): boolean =>
  method === undefined && (result !== undefined || error !== undefined);

/** An id or a progress token as a key. The number 1 and the text "1" are different ids. */
export const idKey = (id: Json): string => writeJson(id ?? null);

export const metaOf = ({ params }: JsonObject): JsonObject => obj(obj(params)._meta);

export const resultMessage = (id: Json, result: Json): JsonObject => ({ jsonrpc: '2.0', id, result });

export const errorMessage = (id: Json, message: string, code = INTERNAL_ERROR): JsonObject => ({
  jsonrpc: '2.0',
  id: id ?? null,
  error: { code, message },
});

/**
 * What a message is about: its method, and its tool or prompt. The stateless protocol's results have another form, so
 * its messages are marked.
 */
export function subjectOf(message: JsonObject): string {
  const { name } = obj(message.params);
  const subject = [str(message.method) || 'answer', oneLine(str(name), 200)].filter(Boolean).join(' ');
  return metaOf(message)[VERSION_KEY] === undefined ? subject : `${subject} (stateless)`;
}

/** The params that decide a message's answer. What describes the client or this one attempt does not. */
export function paramsOf({ method, params }: JsonObject): JsonObject {
  if (method === 'initialize' || method === CANCELLED) return {};
  const isEmpty = ([key, value]: [string, Json]): boolean =>
    value === null || (key === 'arguments' && isObject(value) && Object.keys(value).length === 0);
  return Object.fromEntries(Object.entries(omit(obj(params), ['_meta'])).filter((member) => !isEmpty(member)));
}

/** A server's request and the client's answer, without their ids. */
export function answerOf(question: JsonObject, { result, error }: JsonObject): JsonObject {
  return {
    asked: { method: question.method, ...paramsOf(question) },
    result: isObject(result) ? omit(result, ['_meta']) : result,
    error,
  };
}

/** The name of the stream that a message opens for the server's notifications, if it opens one. */
export function streamOpenedBy(message: JsonObject): string | undefined {
  if (message.method === 'GET') return 'GET';
  return message.method === 'subscriptions/listen' ? canonical(paramsOf(message).notifications ?? {}) : undefined;
}
