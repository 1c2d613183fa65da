import { arr, type JsonObject, obj, objs, str } from '../../base/json.js';
import { messages } from '../../wire/messages.js';
import type { Conversation, Dialect, Reading, Violation } from '../dialect.js';
import { assemble } from '../openai-responses/reply.js';
import { readRequest } from '../openai-responses/request.js';
import { openaiError } from '../shared/openai-errors.js';
import { uncalledResults } from '../shared/uncalled-results.js';
import { eventsOf, render } from './render.js';
import { AUDIO_EVENTS, scan } from './scan.js';

/** A session's settings and items have the form of a Responses request. */
function read({ input_audio, ...body }: JsonObject): Conversation {
  const isBeta = body.modalities !== undefined;
  const isSpoken = arr(body.output_modalities ?? body.modalities).includes('audio');
  const variant = `${isBeta ? 'beta ' : ''}${isSpoken ? 'audio' : 'text'}`;
  return { ...readRequest(body), stream: true, stored: false, audio: str(input_audio) || undefined, variant };
}

function conform({ body }: Reading): Violation[] {
  const idsOf = (type: string): string[] =>
    objs(body.input).flatMap((item) => (item.type === type ? str(item.call_id) : []));
  return uncalledResults(idsOf('function_call'), idsOf('function_call_output'));
}

/** OpenAI Realtime, on OpenAI, Azure and xAI. It is spoken only over a socket. */
export const openaiRealtime: Dialect = {
  api: 'openai-realtime',
  provider: 'openai',
  accepts: () => false,
  read,
  framing: () => messages,
  scan,
  conform,
  opaque: [...AUDIO_EVENTS, 'audio'],
  render,
  assemble,
  restream: (body, request) => eventsOf(obj(body), request),
  error: (failure) => ({ body: { error: openaiError(failure) } }),
  errorEvent: (failure) => ({ data: { type: 'error', event_id: 'event_error', error: openaiError(failure) } }),
};
