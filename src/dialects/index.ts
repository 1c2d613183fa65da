import type { JsonObject } from '../base/json.js';
import { awsEvents } from '../wire/aws-framing.js';
import type { Framing } from '../wire/framing.js';
import { jsonArray, ndjson, plain, sse } from '../wire/text-framings.js';
import { anthropic, vertexAnthropic } from './anthropic/index.js';
import type { Dialect } from './dialect.js';
import { openaiChat } from './openai-chat/index.js';

/** Every API that mockllm reads. The first to accept a request has it. */
export const DIALECTS: readonly Dialect[] = [openaiChat, anthropic, vertexAnthropic];

/** Every framing that a cassette can name. */
export const FRAMINGS: readonly Framing[] = [plain, sse, ndjson, jsonArray, awsEvents];

/** The dialect of a POST, if it is a conversation. */
export function dialectFor(path: string, body: JsonObject): Dialect | undefined {
  return DIALECTS.find((dialect) => dialect.accepts(path, body));
}

/** The dialect that a cassette names, if it is one. */
export function dialectNamed(api: string | undefined): Dialect | undefined {
  return DIALECTS.find((dialect) => dialect.api === api);
}
