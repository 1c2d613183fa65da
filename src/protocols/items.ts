import { isObject, type Json, type JsonObject, obj, omit, str } from '../base/json.js';
import type { Dialect } from './dialect.js';
import { readReply } from './reading.js';

// What a reply holds besides its blocks: the work of the provider's own tools, media, summaries. Replay passes all that
// on as it is. It is read here for people, by the names that the APIs have in common.

/** A call or result of a provider's own tool, or some `other` thing. */
export interface Item {
  kind: 'call' | 'result' | 'other';
  /** The tool, or the kind of thing. A result may have only the `id` of its call. */
  name?: string;
  id?: string;
  content: Json;
  failed?: boolean;
}

/** Gemini and Bedrock name a part by its key. */
const KINDS_BY_KEY: [key: RegExp, kind: Item['kind'], name?: string][] = [
  [/^tool_?call$/i, 'call'],
  [/^tool_?(?:response|result)$/i, 'result'],
  [/^executable_?code$/i, 'call', 'code_execution'],
  [/^code_?execution_?result$/i, 'result', 'code_execution'],
  [/^(?:inline|file)_?data$/i, 'other', 'media'],
];

/** The others name it by its `type`. */
const KINDS_BY_TYPE: [type: RegExp, kind: Item['kind']][] = [
  [/_(?:tool_use|call)$/, 'call'],
  [/(?:_call)?_(?:tool_result|result|output)$/, 'result'],
  [/^mcp_|^compaction$/, 'other'],
];

const ID_KEYS = ['tool_use_id', 'toolUseId', 'call_id', 'id'];
const NAME_KEYS = ['name', 'toolType', 'tool_type'];
const BOOKKEEPING = [...ID_KEYS, ...NAME_KEYS, 'type', 'status', 'caller', 'is_error'];

/** The keys under which a call holds its own result. */
const RESULT_KEYS = ['output', 'outputs', 'result', 'results', 'error'];

const firstText = (holder: JsonObject, keys: string[]): string | undefined =>
  keys.map((key) => str(holder[key])).find(Boolean);

/** The members that hold something, or the value of the only one. */
function contentOf(members: [string, Json][]): Json {
  const held = members.filter(([, value]) => value !== null);
  return held.length === 1 && typeof held[0]?.[1] === 'object' ? held[0][1] : Object.fromEntries(held);
}

function itemsOf(kind: Item['kind'], body: JsonObject, usualName?: string): Item[] {
  const about = { name: firstText(body, NAME_KEYS) ?? usualName, id: firstText(body, ID_KEYS) };
  const failed = body.is_error === true || /error$|^failed$/.test(str(obj(body.content).type ?? body.status));
  const members = Object.entries(omit(body, BOOKKEEPING));
  const results = members.filter(([key, value]) => kind === 'call' && RESULT_KEYS.includes(key) && value);
  const item = { kind, ...about, content: contentOf(members.filter((member) => !results.includes(member))) };
  if (results.length === 0) return [{ ...item, failed }];
  return [item, { kind: 'result', ...about, content: contentOf(results), failed }];
}

/** What a part of a reply is. Nothing, unless it is one of these. */
export function itemsIn(part: JsonObject): Item[] {
  const type = str(part.type);
  const typed = KINDS_BY_TYPE.find(([pattern]) => pattern.test(type));
  if (typed) return itemsOf(typed[1], part, typed[1] === 'other' ? type : type.replace(typed[0], ''));
  return Object.entries(part).flatMap(([key, body]) => {
    const [, kind, name] = KINDS_BY_KEY.find(([pattern]) => pattern.test(key)) ?? [];
    return kind && isObject(body) ? itemsOf(kind, body, name) : [];
  });
}

/** The keys on the way from a body to the parts of its reply. */
const HOLDS_PARTS = /^(?:candidates|content|message|outputs?|parts|steps)$/;

/** The items in a reply's plain body, each with the number of blocks that come before it. */
export function itemsOfReply(dialect: Dialect, body: Json): (Item & { after: number })[] {
  const blocks = new Map<Json, number>();
  readReply(dialect, [{ data: body }], (claim, holder) => 'block' in claim && blocks.set(holder, claim.block));
  let after = 0;
  function search(value: Json): (Item & { after: number })[] {
    if (Array.isArray(value)) return value.flatMap(search);
    if (!isObject(value)) return [];
    const items = blocks.has(value) ? [] : itemsIn(value);
    if (items.length > 0) return items.map((item) => ({ ...item, after }));
    for (const holder of [value, ...Object.values(value)]) after = Math.max(after, (blocks.get(holder) ?? -1) + 1);
    return Object.entries(value).flatMap(([key, inner]) => (HOLDS_PARTS.test(key) ? search(inner) : []));
  }
  return search(body);
}
