import { messages } from '../../wire/messages.js';
import { sse } from '../../wire/text-framings.js';
import type { Dialect } from '../dialect.js';
import { openaiError } from '../shared/openai-errors.js';
import { awaited, conform } from './conform.js';
import { assemble, render, streamOf } from './reply.js';
import { readRequest } from './request.js';
import { scan } from './scan.js';

/** OpenAI Responses, on OpenAI, Azure and gateways. */
export const openaiResponses: Dialect = {
  api: 'openai-responses',
  provider: 'openai',
  accepts: (path) => path.endsWith('/responses'),
  read: readRequest,
  framing: ({ socket }) => (socket ? messages : sse),
  scan,
  opaque: ['encrypted_content', 'signature'],
  render,
  assemble,
  restream: (body) => streamOf(body),
  error: (failure) => ({ body: { error: openaiError(failure) } }),
  errorEvent(failure, index) {
    const body = openaiError(failure);
    const error = { ...body, code: body.code ?? body.type };
    // The documented event is flat, but OpenAI's SDKs throw only for one that has an `error`.
    return { name: 'error', data: { ...error, type: 'error', sequence_number: index, error } };
  },
  awaited,
  conform,
};
