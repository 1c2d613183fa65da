import { sse } from '../../wire/text-framings.js';
import type { Dialect } from '../dialect.js';
import { openaiError } from '../shared/openai-errors.js';
import { conform } from './conform.js';
import { assemble, render, restream } from './reply.js';
import { readRequest } from './request.js';
import { scan } from './scan.js';

/** OpenAI Chat Completions, on OpenAI, Azure and the many compatible providers. */
export const openaiChat: Dialect = {
  api: 'openai-chat',
  provider: 'openai',
  accepts: (path, body) => path.endsWith('/chat/completions') && Array.isArray(body.messages),
  read: readRequest,
  framing: () => sse,
  scan,
  opaque: ['signature', 'thought_signature', 'data'],
  render,
  assemble,
  restream,
  error: (failure) => ({ body: { error: openaiError(failure) } }),
  errorEvent: (failure) => ({ data: { error: openaiError(failure) } }),
  conform,
};
