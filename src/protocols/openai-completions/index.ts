import type { Dialect } from '../dialect.js';
import { openaiChat } from '../openai-chat/index.js';
import { assemble, render, restream, scan } from './reply.js';
import { accepts, readRequest } from './request.js';

/** OpenAI's legacy Completions, on OpenAI, Azure and compatible servers, with fill-in-the-middle. */
export const openaiCompletions: Dialect = {
  ...openaiChat,
  api: 'openai-completions',
  accepts,
  read: readRequest,
  scan,
  render,
  assemble,
  restream,
  conform: undefined,
};
