import type { JsonObject } from '../../base/json.js';
import { sse } from '../../wire/text-framings.js';
import type { Dialect, Failure } from '../dialect.js';
import { conform } from './conform.js';
import { assemble, render, streamOf } from './reply.js';
import { readRequest } from './request.js';
import { scan } from './scan.js';

const ERROR_TYPES: Record<number, string> = {
  401: 'authentication_error',
  402: 'billing_error',
  403: 'permission_error',
  404: 'not_found_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
  504: 'timeout_error',
  529: 'overloaded_error',
};

function errorBody({ status, message, requestId }: Failure): JsonObject {
  const type = ERROR_TYPES[status] ?? (status >= 500 ? 'api_error' : 'invalid_request_error');
  return { type: 'error', error: { type, message }, request_id: requestId };
}

/** Anthropic Messages. OpenAI's `/threads/…/messages` has no `messages` in its body. */
export const anthropic: Dialect = {
  api: 'anthropic',
  provider: 'anthropic',
  accepts: (path, body) => path.endsWith('/messages') && Array.isArray(body.messages),
  read: readRequest,
  framing: () => sse,
  scan,
  opaque: ['signature', 'data', 'encrypted_content', 'encrypted_index'],
  render,
  assemble,
  restream: (body) => streamOf(body),
  cachedApart: true,
  requestIdHeader: 'request-id',
  error: (failure) => ({ body: errorBody(failure) }),
  errorEvent: (failure) => ({ name: 'error', data: errorBody(failure) }),
  signs: true,
  conform,
};

const VERTEX_PATH = /\/publishers\/anthropic\/models\/(?!count-tokens)([^/:]+):(?:rawPredict|streamRawPredict)$/;

/** Anthropic Messages on Vertex AI, which names the model in the path. */
export const vertexAnthropic: Dialect = {
  ...anthropic,
  api: 'vertex-anthropic',
  provider: 'vertex',
  accepts: (path, body) => path.endsWith('awPredict') && VERTEX_PATH.test(path) && Array.isArray(body.messages),
  read: (body, { path }) => ({ ...readRequest(body), model: VERTEX_PATH.exec(path)?.[1] ?? '' }),
};
