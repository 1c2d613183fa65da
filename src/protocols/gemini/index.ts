import type { JsonObject } from '../../base/json.js';
import { jsonArray, sse } from '../../wire/text-framings.js';
import type { Dialect, Failure } from '../dialect.js';
import { conform } from './conform.js';
import { assemble, render, restream, scan } from './reply.js';
import { PATH, readRequest } from './request.js';

const STATUSES: Record<number, string> = {
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED',
  404: 'NOT_FOUND',
  429: 'RESOURCE_EXHAUSTED',
  503: 'UNAVAILABLE',
  504: 'DEADLINE_EXCEEDED',
};

function errorBody({ status, message }: Failure): JsonObject {
  return {
    error: { code: status, message, status: STATUSES[status] ?? (status >= 500 ? 'INTERNAL' : 'INVALID_ARGUMENT') },
  };
}

/** Gemini's generateContent, on the Gemini API and Vertex AI. */
export const gemini: Dialect = {
  api: 'gemini',
  provider: 'gemini',
  accepts: (path) => path.endsWith('enerateContent') && PATH.test(path),
  read: readRequest,
  framing: ({ query }) => (/(^|&)(%24|\$)?alt=sse/.test(query) ? sse : jsonArray),
  scan,
  opaque: ['thoughtSignature', 'data'],
  render,
  assemble,
  restream,
  error: (failure) => ({ body: errorBody(failure) }),
  errorEvent: (failure) => ({ data: errorBody(failure), error: true }),
  signs: true,
  conform,
};
