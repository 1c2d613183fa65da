import { isObject, type Json, type JsonObject, obj, parseJson, str } from '../base/json.js';
import type { Conversation, Route } from './dialect.js';
import { dialectFor } from './index.js';

const inBase64 = (text: Json): Json => parseJson(Buffer.from(str(text), 'base64').toString());

/** Calls that take a conversation without answering it: the end of their path, that of the call they resemble, and its body. */
const CARRIERS: [ending: RegExp, like: string, unwrap?: (body: JsonObject) => Json][] = [
  [/(?<=\/messages)\/count_tokens$/, ''],
  [/(?<=\/responses)\/(?:input_tokens|compact)$/, ''],
  [/(?::|%3A)(?:count|compute)Tokens$/, ':generateContent', (body) => body.generateContentRequest ?? body],
  [/\/cachedContents$/, '/cached:generateContent'],
  [/\/count-tokens$/, '/converse', ({ input }) => obj(input).converse],
  [/\/count-tokens$/, '/invoke', ({ input }) => inBase64(obj(obj(input).invokeModel).body)],
];

/** The conversation in a request that is no call to a model, such as a count of tokens, if it holds one. */
export function carriedConversation({ path, query }: Route, json: Json): Conversation | undefined {
  for (const [ending, like, unwrap] of isObject(json) ? CARRIERS : []) {
    const body = ending.test(path) && (unwrap ? unwrap(json as JsonObject) : json);
    const route = { path: path.replace(ending, like), query };
    const conversation = isObject(body) ? dialectFor(route.path, body)?.read(body, route) : undefined;
    // No chain is followed for these, so the id of a stored reply is one more parameter.
    if (conversation)
      return {
        ...conversation,
        params: { ...conversation.params, ...(conversation.previous && { previous: conversation.previous }) },
      };
  }
  return undefined;
}
