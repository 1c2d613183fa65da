import type { JsonObject } from '../base/json.js';
import { awsEvents } from '../wire/aws-framing.js';
import type { Framing } from '../wire/framing.js';
import { messages } from '../wire/messages.js';
import { jsonArray, ndjson, plain, sse } from '../wire/text-framings.js';
import { anthropic, vertexAnthropic } from './anthropic/index.js';
import { awsChunks } from './bedrock/common.js';
import { bedrockConverse } from './bedrock/converse.js';
import { bedrockInvoke } from './bedrock/invoke.js';
import { cohereV1 } from './cohere/v1.js';
import { cohereV2 } from './cohere/v2.js';
import type { Dialect } from './dialect.js';
import { gemini } from './gemini/index.js';
import { geminiInteractions } from './gemini-interactions/index.js';
import { geminiLive } from './gemini-live/index.js';
import { ollamaChat, ollamaGenerate } from './ollama.js';
import { openaiChat } from './openai-chat/index.js';
import { openaiCompletions } from './openai-completions/index.js';
import { openaiRealtime } from './openai-realtime/index.js';
import { openaiResponses } from './openai-responses/index.js';

/** Every API that mockllm reads. The first to accept a request has it. */
export const DIALECTS: readonly Dialect[] = [
  openaiChat,
  openaiResponses,
  anthropic,
  gemini,
  geminiInteractions,
  openaiCompletions,
  vertexAnthropic,
  ollamaChat,
  ollamaGenerate,
  cohereV2,
  cohereV1,
  bedrockConverse,
  ...bedrockInvoke,
];

/** Every framing that a cassette can name. */
export const FRAMINGS: readonly Framing[] = [plain, sse, ndjson, jsonArray, awsEvents, awsChunks, messages];

/** Those, and the APIs that are spoken only over a WebSocket. */
const ALL_DIALECTS = [...DIALECTS, openaiRealtime, geminiLive];

/** The dialect of a POST, if it is a conversation. */
export function dialectFor(path: string, body: JsonObject): Dialect | undefined {
  return DIALECTS.find((dialect) => dialect.accepts(path, body));
}

/** The dialect that a cassette names, if it is one. */
export function dialectNamed(api: string | undefined): Dialect | undefined {
  return ALL_DIALECTS.find((dialect) => dialect.api === api);
}
