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
  if (replacement !== undefined) return replacement;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item, name) => walk(item, rules, { key: '', name, parent: field }));
  return Object.fromEntries(
    Object.keys(value).map((key) => {
      const name = rules.key?.(key, field) ?? key;
      return [name, walk(value[key], rules, { key, name, holder: value, parent: field })];
    }),
  );
}
