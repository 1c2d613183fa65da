import { type Json, type JsonObject, obj, objs, omit, parseJson, str } from '../../base/json.js';
import { type VoiceRules, type VoiceState, voiceHistory } from '../shared/voice-history.js';
import type { ClientInput, SocketProtocol } from '../socket.js';
import { geminiLive } from './index.js';

/** An object with its own keys in camel case. Python's client sends them in snake case. */
function camel(value: Json): JsonObject {
  const entries = Object.entries(obj(value));
  return Object.fromEntries(entries.map(([key, inner]) => [key.replace(/_(.)/g, (_, a) => a.toUpperCase()), inner]));
}

/** A message's one key, and what it holds. */
function open(message: JsonObject): [type: string, content: JsonObject] {
  const [type = '', content] = Object.entries(camel(message))[0] ?? [];
  return [type, camel(content)];
}

const listOf = (value: Json): JsonObject[] => objs([value ?? []].flat());

const userItem = (text: string): JsonObject => ({ role: 'user', parts: [{ text }] });

function input(message: JsonObject): ClientInput {
  const [type, content] = open(message);
  if (type !== 'realtimeInput')
    return { type, configures: type === 'setup', asks: type === 'toolResponse' || content.turnComplete === true };
  const { audio, video, mediaChunks, ...rest } = content;
  const media = [audio, video, mediaChunks].flatMap(listOf).map(({ data }) => str(data));
  const [kind] = Object.keys(rest);
  if (kind === undefined) return { type, media };
  const endsSpeech = kind === 'activityEnd' || kind === 'audioStreamEnd';
  return { type: `${type}.${kind}`, attached: media, endsSpeech, asks: kind === 'activityEnd' || kind === 'text' };
}

function apply(state: VoiceState, message: JsonObject): void {
  const [type, content] = open(message);
  if (type === 'setup') state.settings = content;
  else if (type === 'clientContent') state.items.push(...listOf(content.turns));
  else if (type === 'toolResponse')
    state.items.push({
      role: 'user',
      parts: listOf(content.functionResponses).map((functionResponse) => ({ functionResponse })),
    });
  else if (typeof content.text === 'string') state.items.push(userItem(content.text));
  else if (content.activityEnd) state.items.push(userItem(state.speech));
  else if (type !== 'realtimeInput') state.events.push(type);
}

const RULES: VoiceRules = {
  itemsKey: 'contents',
  apply,
  userItem,
  modelItems(blocks) {
    const parts = blocks.flatMap(({ text, tool, id, args = '{}' }): JsonObject | [] =>
      tool === undefined ? (text ? { text } : []) : { functionCall: { id, name: tool, args: parseJson(args) } },
    );
    // A reply of audio alone still ends the user's turn.
    return [{ role: 'model', parts }];
  },
  resume: (settings, items) => [
    { setup: omit(settings, ['sessionResumption']) },
    { clientContent: { turns: items.filter(({ parts }) => objs(parts).length > 0), turnComplete: false } },
  ],
  detectsSpeech: ({ realtimeInputConfig }) => !obj(camel(realtimeInputConfig).automaticActivityDetection).disabled,
};

/** Gemini Live. */
export const geminiLiveSocket: SocketProtocol = {
  dialect: geminiLive,
  accepts: (path) => /[./]BidiGenerateContent(Constrained)?$/.test(path),
  input,
  role({ serverContent, toolCall }) {
    const { modelTurn, outputTranscription, turnComplete, interrupted } = obj(serverContent);
    return {
      opens: modelTurn || outputTranscription || toolCall ? '' : undefined,
      closes: turnComplete || toolCall ? '' : undefined,
      trails: !modelTurn && !toolCall,
      interrupts: interrupted === true,
    };
  },
  history: () => voiceHistory(RULES),
  acknowledge: (message) => (input(message).configures ? [{ setupComplete: {} }] : []),
  interrupt: (message) =>
    /^(clientContent|realtimeInput\.activityStart)$/.test(input(message).type)
      ? [{ serverContent: { interrupted: true } }, { serverContent: { turnComplete: true } }]
      : undefined,
  errorMessage: ({ error }) => ({ error }),
  closesOnError: true,
  audioIn: ({ serverContent }) =>
    objs(obj(obj(serverContent).modelTurn).parts)
      .map(({ inlineData }) => ({ data: str(obj(inlineData).data), format: str(obj(inlineData).mimeType) }))
      .filter(({ format }) => format.startsWith('audio/')),
};
