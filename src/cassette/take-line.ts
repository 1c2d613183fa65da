import { extended, isObject, type JsonObject, omit } from '../base/json.js';
import { pushTo } from '../base/lists.js';
import type { Exchange } from './exchange.js';

// In a file, all that differs between two recordings of the same words sits on one last line, `wire.take`, so that a
// diff shows the words. This file folds those values into that line and out again. The rest of the code never sees it.

const WIRE_KEYS = ['at', 'clock', 'digest', 'wait', 'ms', 'tail', 'cuts', 'order', 'noise', 'escapes', 'spelled'];

/** What a request holds of the ids and signatures of the replies before it. */
export const ECHOED_KEYS = ['previous', 'reasoning', 'signatures'] as const;

const NOT_WIRE_KEYS = ['pings', 'id', 'headers', 'values', ...ECHOED_KEYS];

/** The headers that say what a response is. The others count requests, or name this one. */
const STEADY_HEADER = /^(?:content-|cache-control$|location$|link$|accept-ranges$|allow$|www-authenticate$)/;

const VARYING_KEY =
  /(?:^|_)(?:ids?|at|ms|created|time|timestamp|duration|latency|fingerprint|obfuscation|p|tokens?|count|cost|ticks|units|logprobs|probability|seed|second|n|estimate|score)$|signature|encrypted/;

/** Whether a key of a provider's JSON names an id, a time, a count or padding, which are new in every reply. */
export const isVaryingKey = (key: string): boolean =>
  VARYING_KEY.test(key.replace(/(?<=[a-z])(?=[A-Z])/g, '_').toLowerCase());

/** A member whose value is a number or a single token. */
const MEMBER = /("(\w+)": ?)(?:(-?\d[\d.eE+-]*)|"([\w.:+/=-]+)")/g;

const HOLE = /\{\{take (\d+)\}\}/g;

/** A `wire` with each of its templates changed. */
function withTemplates(wire: JsonObject, change: (template: string) => string): JsonObject {
  const changed = { ...wire };
  for (const key of ['repeats', 'shapes']) {
    const templates = wire[key];
    if (Array.isArray(templates)) changed[key] = templates.map((one) => (typeof one === 'string' ? change(one) : one));
  }
  return changed;
}

/**
 * Makes holes of the varying values in a reply's frames, numbered by key. The values are a word for each number: one
 * value for all its holes, or one for each with commas between.
 */
function withoutValues(wire: JsonObject): [wire: JsonObject, values?: string] {
  const numbers = new Map<string, number>();
  const found = new Map<string, string[]>();
  let looksLikeHole = false;
  const holed = withTemplates(wire, (template) => {
    looksLikeHole ||= template.includes('{{take ');
    return template.replace(MEMBER, (member, lead: string, key: string, number?: string, token?: string) => {
      if (!isVaryingKey(key)) return member;
      if (!numbers.has(key)) numbers.set(key, numbers.size);
      pushTo(found, key, number ?? token);
      const hole = `{{take ${numbers.get(key)}}}`;
      return number === undefined ? `${lead}"${hole}"` : lead + hole;
    });
  });
  if (looksLikeHole || found.size === 0) return [wire];
  return [holed, Array.from(found.values(), (all) => (new Set(all).size === 1 ? all[0] : all.join())).join(' ')];
}

function withValues(wire: JsonObject, values: string): JsonObject {
  const left = values.split(' ').map((all) => all.split(',').reverse());
  return withTemplates(wire, (template) =>
    template.replace(HOLE, (hole, number: string) => {
      const all = left[Number(number)] ?? [];
      return (all.length > 1 ? all.pop() : all[0]) ?? hole;
    }),
  );
}

/** A frame that only keeps a stream alive. A provider sends one wherever it happens to be slow, or none. */
const PING = /^(?::.*|event: ?(?:ping|keepalive)\r?\n.*)$/;

/** Takes the pings out of a `wire`'s shapes, and gives them by their numbers there. */
function withoutPings(wire: JsonObject): [wire: JsonObject, pings?: JsonObject] {
  const isPing = (shape: unknown): boolean => typeof shape === 'string' && PING.test(shape);
  const { framing, shapes } = wire;
  if (framing !== 'sse' || !Array.isArray(shapes) || !shapes.some(isPing) || shapes.every(isPing)) return [wire];
  const pings = Object.fromEntries([...shapes.entries()].filter(([, shape]) => isPing(shape)));
  return [{ ...wire, shapes: shapes.filter((shape) => !isPing(shape)) }, pings];
}

function withPings(wire: JsonObject, pings: JsonObject): JsonObject {
  if (!Array.isArray(wire.shapes)) return wire;
  const shapes = [...wire.shapes];
  for (const [number, ping] of Object.entries(pings)) shapes.splice(Number(number), 0, ping);
  return { ...wire, shapes };
}

const pick = (source: JsonObject, keys: readonly string[]): JsonObject =>
  Object.fromEntries(keys.flatMap((key) => (source[key] === undefined ? [] : [[key, source[key]]])));

/** A recording as it is written: with `wire` last, and `take` last in that. */
export function folded(exchange: Exchange): Exchange {
  const { id, wire: whole = {}, ...rest } = exchange as Record<string, JsonObject | undefined>;
  const [content, pings] = withoutPings(whole);
  // Outside a model's reply, an id or a count may be the very content.
  const [wire, values] = exchange.reply && exchange.http === undefined ? withoutValues(content) : [content];
  const headers = exchange.wire?.headers;
  const varying = Object.keys(headers ?? {}).filter((name) => !STEADY_HEADER.test(name));
  const take = {
    ...pick(wire, WIRE_KEYS),
    id,
    ...pick(rest.request ?? {}, ECHOED_KEYS),
    headers: headers && varying.length > 0 ? pick(headers, varying) : undefined,
    values,
    pings,
  };
  return {
    ...rest,
    request: rest.request && omit(rest.request, ECHOED_KEYS),
    wire: { ...omit(wire, WIRE_KEYS), headers: headers && omit(headers, varying), take },
  } as Exchange;
}

/** A parsed document with what its `take` holds back in place. A key that has been written there by hand stands. */
export function unfolded(document: unknown): unknown {
  if (!isObject(document) || !isObject(document.wire) || !isObject(document.wire.take)) return document;
  const { take } = document.wire;
  const { id, headers, values, pings, previous, reasoning, signatures } = take;
  const steady = omit(document.wire, ['take']);
  const content = values === undefined ? steady : withValues(steady, `${values}`);
  const wire = Object.assign(omit(take, NOT_WIRE_KEYS), isObject(pings) ? withPings(content, pings) : content);
  if (isObject(headers)) {
    const all = Object.entries({ ...headers, ...(wire.headers as JsonObject) });
    wire.headers = Object.fromEntries(all.sort(([one], [other]) => (one < other ? -1 : 1)));
  }
  const exchange = extended(document, id === undefined ? { wire } : { wire, id: document.id ?? id });
  if ((previous ?? reasoning ?? signatures) !== undefined && isObject(document.request))
    exchange.request = { ...pick(take, ECHOED_KEYS), ...document.request };
  return exchange;
}
