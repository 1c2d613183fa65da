import type { JsonObject } from '../../base/json.js';
import { lazy } from '../../base/lazy.js';
import anthropic from './anthropic.generated.json' with { type: 'json' };
import { checkShape, type Rules } from './check.js';
import chat from './openai-chat.generated.json' with { type: 'json' };
import responses from './openai-responses.generated.json' with { type: 'json' };
import { type Definitions, type Schema, shapeOf } from './shape.js';
import { ANTHROPIC_EXTRAS, CHAT_EXTRAS, HOSTED_ANTHROPIC_EXTRAS, RESPONSES_EXTRAS } from './supplements.js';

function rules(generated: Schema & { definitions: Definitions }, extras: Schema[], nullIsAbsent: boolean): () => Rules {
  return lazy(() => ({ shape: shapeOf([generated, ...extras], generated.definitions), nullIsAbsent }));
}

const hostedAnthropic = rules(anthropic, [ANTHROPIC_EXTRAS, HOSTED_ANTHROPIC_EXTRAS], false);

const RULES = new Map([
  ['openai-chat', rules(chat, [CHAT_EXTRAS], true)],
  ['openai-responses', rules(responses, [RESPONSES_EXTRAS], true)],
  ['anthropic', rules(anthropic, [ANTHROPIC_EXTRAS], false)],
  ['vertex-anthropic', hostedAnthropic],
  ['bedrock-anthropic', hostedAnthropic],
]);

/**
 * One line for each unknown key or wrong type in a request, ten at most; none for an API with no schema. No line quotes
 * a value. Missing keys pass, and so does an object whose `type` or `role` is newer than the schema.
 */
export function shapeWarnings(api: string, body: JsonObject): string[] {
  const found = RULES.get(api);
  return found ? checkShape(body, found()) : [];
}
