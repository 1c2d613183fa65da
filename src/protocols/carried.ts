import { isObject, type Json, type JsonObject, obj, parseJson, str } from '../base/json.js';
import type { Conversation, Route } from './dialect.js';
import { dialectFor } from './index.js';

/** A call that takes a conversation without answering it. */
interface Carrier {
  /** The end of its path. */
  ending: RegExp;
  /** What the path of the call that it resembles has there. */
  like: string;
  /** That call's body, where it is not the same. */
  unwrap?(body: JsonObject): Json;
}

const fromBase64 = (text: Json): Json => parseJson(Buffer.from(str(text), 'base64').toString());

const CARRIERS: Carrier[] = [
  { ending: /\/messages\/count_tokens$/, like: '/messages' },
  { ending: /\/count-tokens(?::|%3A)rawPredict$/, like: '/messages' },
  { ending: /\/responses\/(?:input_tokens|compact)$/, like: '/responses' },
  {
    ending: /\/conversations(?:\/[^/]+\/items)?$/,
    like: '/responses',
    unwrap: ({ items, ...rest }) => items && { ...rest, input: items },
  },
  {
    ending: /(?::|%3A)(?:count|compute)Tokens$/,
    like: ':generateContent',
    unwrap: (body) => body.generateContentRequest ?? body,
  },
  { ending: /\/cachedContents$/, like: '/cached:generateContent' },
  { ending: /\/count-tokens$/, like: '/converse', unwrap: ({ input }) => obj(input).converse },
  { ending: /\/count-tokens$/, like: '/invoke', unwrap: ({ input }) => fromBase64(obj(obj(input).invokeModel).body) },
];

/** The conversation in a request that is no call to a model, such as a count of tokens, if it holds one. */
export function carriedConversation({ path, query }: Route, json: Json): Conversation | undefined {
  if (!isObject(json)) return undefined;
  for (const { ending, like, unwrap } of CARRIERS.filter((carrier) => carrier.ending.test(path))) {
    const body = unwrap ? unwrap(json) : json;
    const route = { path: path.replace(ending, like), query };
    const conversation = isObject(body) && dialectFor(route.path, body)?.read(body, route);
    if (!conversation) continue;
    // No chain is followed for these, so the id of a stored reply is one more parameter.
    const { model, params, previous } = conversation;
    return { ...conversation, model: str(json.model) || model, params: previous ? { ...params, previous } : params };
  }
  return undefined;
}
