import type { Json, JsonObject } from '../base/json.js';

/** Where a value is in the data that is being walked. */
export interface Field {
  /** Its key in the original. Empty for an item of a list, and for the root. */
  key: string;
  /** Its key in the copy, or its index in a list. Unlike `key`, this is safe to print. */
  name: string | number;
  /** The object that it is a member of. */
  holder?: JsonObject;
  parent?: Field;
}

/** Whether a field, or one that it is nested in, has one of some keys. */
export const isWithin = (field: Field | undefined, keys: string[]): boolean =>
  field !== undefined && (keys.includes(field.key) || isWithin(field.parent, keys));

const PLAIN_MEMBER = { enumerable: true, writable: true, configurable: true };

/** What a walk takes out of the data. */
export interface WalkRules {
  /** What replaces a value. Without a result, a list or object is walked in turn, and anything else is kept. */
  value(value: Json, field: Field): Json;
  /** What replaces a key of the object at `field`. */
  key?(key: string, field: Field): string;
}

/** A copy of plain data, with the replacements that the rules ask for. All redaction of parsed data goes through it. */
export function walk(value: Json, rules: WalkRules, field: Field = { key: '', name: '' }): Json {
  const replacement = rules.value(value, field);
  return replacement === undefined ? walkInside(value, rules, field) : replacement;
}

/** The same for the items or members of a value, whatever the rules would make of that value itself. */
export function walkInside(value: Json, rules: WalkRules, field: Field): Json {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item, name) => walk(item, rules, { key: '', name, parent: field }));
  const copy: JsonObject = {};
  for (const key of Object.keys(value)) {
    const name = rules.key?.(key, field) ?? key;
    const member = walk(value[key], rules, { key, name, holder: value, parent: field });
    // Assigning to this one name would change the copy's prototype.
    if (name === '__proto__') Object.defineProperty(copy, name, { ...PLAIN_MEMBER, value: member });
    else copy[name] = member;
  }
  return copy;
}
