import { isObject, type JsonObject } from '../../base/json.js';

/**
 * Folds a delta into what has arrived so far. Strings under the `joined` keys are concatenated, arrays are
 * appended, objects are merged, and any other value replaces the earlier one. A null never erases a value.
 */
export function mergeDelta(into: JsonObject, delta: JsonObject, joined: readonly string[] = []): JsonObject {
  for (const [key, value] of Object.entries(delta)) {
    if (key === '__proto__' || value === undefined) continue;
    const held = into[key];
    if (typeof held === 'string' && typeof value === 'string' && joined.includes(key)) into[key] = held + value;
    else if (Array.isArray(held) && Array.isArray(value)) for (const element of value) held.push(element);
    else if (isObject(held) && isObject(value)) mergeDelta(held, value, joined);
    else if (value !== null || held === undefined)
      into[key] = typeof value === 'object' ? structuredClone(value) : value;
  }
  return into;
}
