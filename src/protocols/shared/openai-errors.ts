import type { JsonObject } from '../../base/json.js';
import type { Failure } from '../dialect.js';

const CODES: Record<number, string> = { 401: 'invalid_api_key', 404: 'model_not_found', 429: 'rate_limit_exceeded' };

/** The error object of OpenAI's APIs. */
export function openaiError({ status, message }: Failure): JsonObject {
  const type = status >= 500 ? 'server_error' : status === 429 ? 'rate_limit_error' : 'invalid_request_error';
  return { message, type, param: null, code: CODES[status] ?? null };
}
