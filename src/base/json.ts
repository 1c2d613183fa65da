import { LIMITS, MB } from './limits.js';

/** Any JSON value. `undefined` is what a missing key reads as, and is left out when written. */
export type Json = string | number | boolean | null | undefined | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

/** Whether a value is a JSON object, as opposed to an array or a scalar. */
export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The value if it is an object, else an empty one. Traffic is untyped, so it is read through these accessors. */
export function obj(value: Json): JsonObject {
  return isObject(value) ? value : {};
}

/** The value if it is an array, else an empty one. */
export function arr(value: Json): Json[] {
  return Array.isArray(value) ? value : [];
}

/** The elements of an array as objects, at their own indexes. */
export function objs(value: Json): JsonObject[] {
  return arr(value).map(obj);
}

/** The value if it is a string, else an empty one. */
export function str(value: Json): string {
  return typeof value === 'string' ? value : '';
}

/** The value if it is a number, else the fallback. */
export function num(value: Json, fallback = 0): number {
  return typeof value === 'number' ? value : fallback;
}

/** The offset of the quote that closes the string opened at `start`. */
export function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let slashes = 0;
    while (text[end - slashes - 1] === '\\') slashes++;
    if (slashes % 2 === 0) return end;
  }
  return text.length;
}

/** The limit that JSON text goes past, if it does, found without building any of it. */
export function limitBrokenBy(text: string): string | undefined {
  let depth = 0;
  let containers = 0;
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (char === '"') at = endOfString(text, at);
    else if (char === '}' || char === ']') depth--;
    else if (char === '{' || char === '[') {
      if (++depth > LIMITS.nesting) return `nests more than ${LIMITS.nesting} levels deep`;
      if (++containers > LIMITS.containers) return `has more than ${LIMITS.containers} arrays and objects`;
    }
  }
  return undefined;
}

/** Shorter text is harmless to parse, and walking the result is quicker than scanning the text. */
const SCANNED_FROM = MB / 2;

/** Parses JSON. Text that is not JSON, or that is past a limit, gives `undefined`. */
export function parseJson(text: string): Json {
  try {
    if (text.length >= SCANNED_FROM) return limitBrokenBy(text) ? undefined : (JSON.parse(text) as Json);
    const value = JSON.parse(text) as Json;
    return text.length > 2 * LIMITS.nesting && nestsDeeper(value, LIMITS.nesting) ? undefined : value;
  } catch {
    return undefined;
  }
}

/** A copy of an object without some keys. */
export function omit(source: JsonObject, keys: readonly string[]): JsonObject {
  const rest: JsonObject = {};
  for (const key in source) if (!keys.includes(key)) rest[key] = source[key];
  return rest;
}

/**
 * The same as `{ ...source, ...more }`. Where that adds a key, Node 20 gives each copy a hidden class of its own, which
 * slows all code that reads it. Use this for data that is read often.
 */
export const extended = <T extends object>(source: T, more: Partial<T>): T => Object.assign({}, source, more);

/** A copy whose objects have their keys in order. */
function withSortedKeys(value: Json): Json {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(withSortedKeys);
  // Without a prototype, a key called `__proto__` is like any other. Such an object is slower, so it is used only then.
  const sorted: JsonObject = Object.hasOwn(value, '__proto__') ? Object.create(null) : {};
  for (const key of Object.keys(value).sort()) sorted[key] = withSortedKeys(value[key]);
  return sorted;
}

/** JSON text that does not depend on the order of keys. */
export const canonical = (value: Json): string => JSON.stringify(withSortedKeys(value)) ?? '';

/** Whether two JSON values are equal. Node's `isDeepStrictEqual` is several times slower, as it allows for any value. */
export function sameJson(a: Json, b: Json): boolean {
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return a === b;
  if (Array.isArray(a) || Array.isArray(b)) {
    if (!Array.isArray(a) || !Array.isArray(b) || a.length !== b.length) return false;
    for (let at = 0; at < a.length; at++) if (a[at] !== b[at] && !sameJson(a[at], b[at])) return false;
    return true;
  }
  let keys = 0;
  for (const key in a) {
    const inner = a[key];
    if (typeof inner === 'object' ? !sameJson(inner, b[key]) : inner !== b[key]) return false;
    keys++;
  }
  for (const _ in b) keys--;
  return keys === 0;
}

/** Whether arrays and objects nest deeper than `limit`. */
export function nestsDeeper(value: Json, limit: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (limit === 0) return true;
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length; at++) if (nestsDeeper(value[at], limit - 1)) return true;
  } else for (const key in value) if (typeof value[key] === 'object' && nestsDeeper(value[key], limit - 1)) return true;
  return false;
}
