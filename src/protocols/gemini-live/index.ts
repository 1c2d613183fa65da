import { arr, type JsonObject, obj, objs, sameJson, str } from '../../base/json.js';
import type { WireEvent } from '../../wire/framing.js';
import { binaryMessages } from '../../wire/messages.js';
import type { Conversation, Dialect, Draft, Reading, Sink, Violation } from '../dialect.js';
import { gemini } from '../gemini/index.js';
import { readRequest } from '../gemini/request.js';
import { argumentsOf, callId, contentField } from '../shared/blocks.js';
import { uncalledResults } from '../shared/uncalled-results.js';
import { countsOf, scanUsage } from '../usage.js';

const USAGE = {
  input: 'promptTokenCount',
  output: 'responseTokenCount',
  cached: 'cachedContentTokenCount',
  total: 'totalTokenCount',
};

/** A session's setup and turns have the form of a generateContent request. */
function read({ input_audio, ...body }: JsonObject): Conversation {
  const config = obj(body.generationConfig);
  const isSpoken = arr(config.responseModalities ?? config.response_modalities).includes('AUDIO');
  // In a setup, an empty object switches something on, such as transcription.
  const switches = Object.keys(body).filter((key) => sameJson(body[key], {}));
  return {
    ...readRequest({ ...body, ...Object.fromEntries(switches.map((key) => [key, true])) }, { path: '', query: '' }),
    model: str(body.model).replace(/.*\//, ''),
    stream: true,
    audio: str(input_audio) || undefined,
    variant: isSpoken && body.outputAudioTranscription ? 'transcript' : 'text',
  };
}

function scan(sink: Sink): (event: WireEvent) => void {
  let calls = 0;
  return ({ data }) => {
    const message = obj(data);
    const content = obj(message.serverContent);
    if (message.error) sink.error(str(obj(message.error).message));
    sink.piece('heard', 'heard', obj(content.inputTranscription), 'text');
    sink.piece('transcript', 'text', obj(content.outputTranscription), 'text');
    for (const part of objs(obj(content.modelTurn).parts)) {
      const field = part.thought ? 'reasoning' : 'text';
      sink.piece(field, field, part, 'text');
    }
    for (const call of objs(obj(message.toolCall).functionCalls)) {
      const block = `call ${calls++}`;
      sink.whole(block, 'tool', call, 'name');
      sink.whole(block, 'id', call, 'id');
      sink.json(block, call, 'args');
    }
    if (content.turnComplete || message.toolCall) sink.terminal();
    scanUsage(sink, obj(message.usageMetadata), USAGE);
  };
}

/** On Vertex AI calls have no ids, and a resumed session has calls that this socket has not seen. */
function conform({ body }: Reading): Violation[] {
  const parts = objs(body.contents).flatMap((content) => objs(content.parts));
  const idsOf = (key: string): string[] => parts.flatMap((part) => str(obj(part[key]).id) || []);
  const calls = idsOf('functionCall');
  return calls.length === 0 || obj(body.sessionResumption).handle
    ? []
    : uncalledResults(calls, idsOf('functionResponse'));
}

/** A reply pauses at its calls, and otherwise completes its turn. */
function render(draft: Draft, { conversation }: Reading): WireEvent[] {
  const said = draft.blocks.flatMap((block): JsonObject[] => {
    const field = contentField(block);
    const thought = field === 'reasoning' || undefined;
    const contentOf = (text: string): JsonObject =>
      conversation.variant === 'transcript' && !thought
        ? { outputTranscription: { text } }
        : { modelTurn: { parts: [{ text, thought }] } };
    return field === 'args' ? [] : block.chunks.map((text) => ({ serverContent: contentOf(text) }));
  });
  const functionCalls = draft.blocks.flatMap((block, index) =>
    block.tool === undefined ? [] : { id: callId(draft, index, 'call_'), name: block.tool, args: argumentsOf(block) },
  );
  const usageMetadata = draft.usage && countsOf(draft.usage, USAGE);
  const ending =
    functionCalls.length > 0
      ? [{ toolCall: { functionCalls } }]
      : [{ serverContent: { generationComplete: true } }, { serverContent: { turnComplete: true }, usageMetadata }];
  return [...said, ...ending].map((data) => ({ data }));
}

/** Gemini Live, on the Gemini API and Vertex AI. It is spoken only over a socket, so a body is one message. */
export const geminiLive: Dialect = {
  api: 'gemini-live',
  provider: 'gemini',
  accepts: () => false,
  read,
  framing: () => binaryMessages,
  scan,
  conform,
  opaque: gemini.opaque,
  render,
  assemble: (events) => events.map(({ data }) => data),
  restream: (data) => [{ data }],
  error: gemini.error,
  errorEvent: gemini.errorEvent,
};
