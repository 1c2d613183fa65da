import { type JsonObject, obj, str } from '../../base/json.js';
import type { Reading, Route } from '../dialect.js';

/** How a provider's form of Chat differs from OpenAI's, where its own SDKs can read no other. */
export interface Flavour {
  /** Each call comes whole, in one delta. */
  wholeCalls?: boolean;
  /** The key that carries reasoning, unless a script names another. */
  reasoningKey?: string;
  /** A stream reports usage if it was asked to, in a chunk of its own. Or it always does, in its closing chunk. */
  usage?: 'asked' | 'closing';
}

const FLAVOURS: { sdk: RegExp; model: RegExp; flavour: Flavour }[] = [
  { sdk: /mistral/i, model: /^(?:open-)?[a-z]{1,8}[sx]tral/, flavour: { wholeCalls: true, usage: 'closing' } },
  { sdk: /\bxai\b/i, model: /^grok/, flavour: { wholeCalls: true, reasoningKey: 'reasoning_content' } },
];

/** The flavour that a request's client expects, as a conversation's `variant`. */
export function variantOf(body: JsonObject, { headers }: Route): string {
  const agent = `${headers?.['x-mistral-user-agent'] ?? headers?.['user-agent']}`;
  // Some of the AI SDK's functions leave the provider out of the header, and then only the model tells it.
  const named = agent.includes('ai-sdk') ? str(body.model) : '';
  const flavour = FLAVOURS.find(({ sdk, model }) => sdk.test(agent) || model.test(named))?.flavour;
  const usage = obj(body.stream_options).include_usage ? 'asked' : undefined;
  return usage || flavour ? JSON.stringify({ usage, ...flavour }) : '{}';
}

/** The flavour in which to answer a request. */
export function flavourOf({ conversation }: Reading): Flavour {
  return JSON.parse(conversation.variant ?? '{}') as Flavour;
}
