import type { JsonObject } from '../../base/json.js';
import { sse } from '../../wire/text-framings.js';
import type { Dialect, Failure } from '../dialect.js';
import { assemble } from './assemble.js';
import { accepts, readRequest } from './request.js';
import { scan } from './scan.js';
import { render, restream } from './stream.js';

const CODES: Record<number, string> = {
  401: 'authentication',
  403: 'permission_denied',
  404: 'not_found',
  429: 'rate_limit_exceeded',
  503: 'service_unavailable',
  504: 'gateway_timeout',
};

const errorOf = ({ status, message }: Failure): JsonObject => ({
  message,
  code: CODES[status] ?? (status >= 500 ? 'api_error' : 'invalid_request'),
});

/** Gemini's Interactions API, on the Gemini API and Vertex AI. */
export const geminiInteractions: Dialect = {
  api: 'gemini-interactions',
  provider: 'gemini',
  accepts,
  read: readRequest,
  framing: () => sse,
  scan,
  opaque: ['signature', 'data', 'continuation_token'],
  render,
  assemble,
  restream,
  error: (failure) => ({ body: { error: errorOf(failure) } }),
  errorEvent: (failure) => ({ name: 'error', data: { error: errorOf(failure), event_type: 'error' } }),
};
