import { type JsonObject, obj, objs, omit, str } from '../../base/json.js';
import { merged, SPOKEN, type VoiceRules, type VoiceState, voiceHistory } from '../shared/voice-history.js';
import type { SocketProtocol } from '../socket.js';
import { openaiRealtime } from './index.js';
import { itemEvents } from './render.js';
import { AUDIO_EVENTS } from './scan.js';

const isUpdate = (type: unknown): boolean => type === 'session.update' || type === 'transcription_session.update';

const userItem = (text: string): JsonObject => ({
  type: 'message',
  role: 'user',
  content: [{ type: 'input_text', text }],
});

/** An item with words in place of its audio, which `input` has counted with the rest of the user's audio. */
function inWords(item: JsonObject): JsonObject {
  const toWords = (part: JsonObject): JsonObject =>
    str(part.type).endsWith('audio')
      ? { type: str(part.type).replace('audio', 'text'), text: str(part.transcript) || SPOKEN }
      : part;
  return Array.isArray(item.content) ? { ...item, content: objs(item.content).map(toWords) } : item;
}

function apply(state: VoiceState, message: JsonObject): void {
  const { type } = message;
  // What `tracing` holds names one run.
  if (isUpdate(type)) state.settings = merged(state.settings, omit(obj(message.session), ['tracing']));
  else if (type === 'conversation.item.create') state.items.push(inWords(obj(message.item)));
  else if (type === 'input_audio_buffer.commit') state.items.push(userItem(state.speech));
  else if (type === 'response.create') {
    state.once = omit(obj(message.response), ['input', 'conversation']);
    for (const item of objs(obj(message.response).input)) state.items.push(inWords(item));
  } else state.events.push(str(type));
}

const RULES: VoiceRules = {
  itemsKey: 'input',
  apply,
  userItem,
  modelItems: (blocks) =>
    blocks.flatMap(({ text, tool, id, args }): JsonObject[] => {
      if (tool !== undefined) return [{ type: 'function_call', name: tool, call_id: id, arguments: args ?? '{}' }];
      return text ? [{ type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] }] : [];
    }),
  resume: (settings, items) => [
    { type: 'session.update', session: omit(settings, ['model']) },
    ...items.map((item) => ({ type: 'conversation.item.create', item })),
  ],
  detectsSpeech: (settings) =>
    ![settings, obj(obj(settings.audio).input)].some(({ turn_detection }) => turn_detection === null),
};

const sessionOf = (request: JsonObject): JsonObject => ({
  type: 'realtime',
  object: 'realtime.session',
  id: 'sess_mockllm',
  ...omit(request, ['input', 'input_audio', 'client_events']),
});

function acknowledge(message: JsonObject, request: JsonObject, id: string): JsonObject[] {
  const { type, item_id, content_index, audio_end_ms } = message;
  const added = (item: JsonObject): JsonObject[] =>
    itemEvents({ id: `item_${id}`, object: 'realtime.item', status: 'completed', ...item }, 'modalities' in request);
  if (isUpdate(type)) return [{ type: `${type}d`, session: sessionOf(request) }];
  switch (type) {
    case 'conversation.item.create':
      return added(obj(message.item));
    case 'input_audio_buffer.commit':
      return [
        { type: 'input_audio_buffer.committed', previous_item_id: null, item_id: `item_${id}` },
        ...added({ type: 'message', role: 'user', content: [{ type: 'input_audio', transcript: null }] }),
      ];
    case 'input_audio_buffer.clear':
      return [{ type: 'input_audio_buffer.cleared' }];
    case 'conversation.item.truncate':
      return [{ type: 'conversation.item.truncated', item_id, content_index, audio_end_ms }];
    case 'conversation.item.delete':
      return [{ type: 'conversation.item.deleted', item_id }];
    default:
      return [];
  }
}

const BETA_FORMATS = new Map([
  ['g711_ulaw', 'audio/pcmu'],
  ['g711_alaw', 'audio/pcma'],
]);

/** The media type of a response's audio, if it names one. */
function formatOf({ audio, output_audio_format: beta }: JsonObject): string | undefined {
  const { type, rate } = obj(obj(obj(audio).output).format);
  return type ? `${type}${rate ? `;rate=${rate}` : ''}` : BETA_FORMATS.get(str(beta));
}

/** OpenAI Realtime. */
export const realtimeSocket: SocketProtocol = {
  dialect: openaiRealtime,
  accepts: (path) => path.endsWith('/realtime'),
  input(message) {
    const type = str(message.type);
    if (type === 'input_audio_buffer.append') return { type, media: [str(message.audio)] };
    const attached = objs(obj(message.item).content).flatMap((part) => str(part.audio) || []);
    return {
      type,
      attached,
      asks: type === 'response.create',
      endsSpeech: type === 'input_audio_buffer.commit' || attached.length > 0,
      configures: isUpdate(type),
    };
  },
  role: ({ type, response }) => ({
    greets: type === 'session.created' || type === 'transcription_session.created',
    hears: type === 'input_audio_buffer.speech_started' || type === 'input_audio_buffer.speech_stopped',
    opens: type === 'response.created' ? str(obj(response).id) : undefined,
    closes: type === 'response.done' ? str(obj(response).id) : undefined,
  }),
  history({ query }) {
    const parameters = new URLSearchParams(query);
    return voiceHistory(RULES, { model: parameters.get('model') ?? parameters.get('deployment') ?? undefined });
  },
  greeting: (request) => [{ type: 'session.created', event_id: 'event_mockllm', session: sessionOf(request) }],
  acknowledge: (message, request, id) =>
    acknowledge(message, request, id).map((event, index) => ({ ...event, event_id: `event_${id}${index}` })),
  interrupt({ type }, events) {
    const opening = events.map(({ data }) => obj(data)).find((event) => event.type === 'response.created');
    if (type !== 'response.cancel' || !opening) return undefined;
    const ending = { status: 'cancelled', status_details: { type: 'cancelled', reason: 'client_cancelled' } };
    return [{ type: 'response.done', event_id: 'event_cancelled', response: { ...obj(opening.response), ...ending } }];
  },
  errorMessage: ({ error }) => ({ type: 'error', event_id: 'event_error', error }),
  audioIn: ({ type, delta, response }) =>
    AUDIO_EVENTS.includes(str(type)) ? [{ data: str(delta) }] : response ? [{ format: formatOf(obj(response)) }] : [],
};
