import { type Json, type JsonObject, num, omit, str } from '../../base/json.js';
import type { Conversation, Message, Route } from '../dialect.js';
import { readRequest as readChatRequest } from '../openai-chat/request.js';
import { attachment } from '../shared/parts.js';

/** A path under a version, one of Azure's deployments, an engine, or Mistral's `fim`. */
const OWN_PATH = /\/(?:v\d\w*|beta|fim|(?:deployments|engines)\/[^/]+)\/completions$/;

/** Whether a POST asks for a completion. At a bare `/completions`, llama.cpp has an API of its own, with no model. */
export function accepts(path: string, { prompt, model, n_predict }: JsonObject): boolean {
  if (!path.endsWith('/completions') || path.endsWith('/chat/completions')) return false;
  const isOpenai = OWN_PATH.test(path) || (typeof model === 'string' && n_predict === undefined);
  return isOpenai && (typeof prompt === 'string' || Array.isArray(prompt));
}

/** Whether a request is for Mistral's fill-in-the-middle, which answers as Chat does. */
export const answersAsChat = ({ path }: Route): boolean => path.endsWith('/fim/completions');

/** Stands between a prompt and its suffix, where the reply goes. */
const GAP = '[FILL]';

/** The largest `n` that OpenAI allows. */
const MOST_CHOICES = 128;

/** A request's prompts. A list that holds numbers is one prompt, made of tokens. */
const promptsOf = ({ prompt }: JsonObject): Json[] =>
  Array.isArray(prompt) && !prompt.some((item) => typeof item === 'number') ? prompt : [prompt];

/** How many choices a reply has: `n` for each prompt. */
export const countChoices = (body: JsonObject): number =>
  promptsOf(body).length * Math.min(Math.max(1, Math.floor(num(body.n))), MOST_CHOICES);

/** The white space around a text, with `…` for the rest. It is escaped, so that a cassette shows it. */
function outlineOf(text: string): string {
  const inner = text.trim();
  const outline = inner ? `${text.slice(0, text.indexOf(inner))}…${text.slice(text.trimEnd().length)}` : text;
  return JSON.stringify(outline).slice(1, -1).replaceAll(' ', '\\s');
}

/** Reads a completion request. Each prompt is a message of the user's. Tokens cannot be redacted, so they are an attachment. */
export function readRequest(body: JsonObject, route: Route): Conversation {
  const { model, stream, params, variant = '{}' } = readChatRequest(omit(body, ['prompt', 'suffix']), route);
  const suffix = str(body.suffix) && GAP + body.suffix;
  const prompts = promptsOf(body);
  const texts = prompts.map((prompt) => str(prompt) + suffix);
  const messages = prompts.map((prompt, at): Message => {
    const tokens = typeof prompt === 'string' ? [] : [attachment(prompt, false)];
    return { role: 'user', parts: [...tokens, { kind: 'text', text: texts[at] ?? '' }] };
  });
  // Messages are compared without the white space around them, but a completion goes on from a prompt's last character.
  const isTrimmed = texts.every((text, at) => text === text.trim() && prompts[at] !== '');
  return {
    model,
    stream,
    messages,
    tools: [],
    toolDefinitions: [],
    params: isTrimmed ? params : { ...params, prompt_whitespace: texts.map(outlineOf).join(',') },
    variant: JSON.stringify({ ...JSON.parse(variant), choices: countChoices(body), chat: answersAsChat(route) }),
  };
}
