import { closest, distance } from 'fastest-levenshtein';
import { isObject, type Json, type JsonObject } from '../../base/json.js';
import type { Fields, Shape } from './shape.js';

/** How one API's requests are checked. */
export interface Rules {
  shape: Shape;
  /** Whether the provider takes `null` under any known key as "not given". */
  nullIsAbsent: boolean;
}

const MAX_WARNINGS = 10;
/** A key that is safe to print. Any other may be data, and so may be secret. */
const PLAIN_KEY = /^[\w$-]{1,40}$/;

/** The unknown keys and wrong types in a body. A fault that repeats along an array is reported at its first place. */
export function checkShape(body: JsonObject, { shape: root, nullIsAbsent }: Rules): string[] {
  const warnings = new Map<string, string>();
  const path: (string | number)[] = [];

  function warn(fault: string, hint?: () => string): void {
    const steps = path.map((step) => (typeof step === 'number' || PLAIN_KEY.test(step) ? step : '<key>'));
    const cause = `${steps.filter((step) => typeof step === 'string').join('.')}: ${fault}`;
    if (!warnings.has(cause)) warnings.set(cause, `${steps.join('.')}: ${fault}${hint?.() ?? ''}`);
  }

  function visit(value: Json, shape: Shape): void {
    if (!shape.types) return;
    const type = typeOf(value);
    if (!shape.types.has(type)) warn(`expected ${listed(shape.types)}, got ${type}`);
    else if (Array.isArray(value)) visitItems(value, shape.items());
    else if (isObject(value)) visitFields(value, shape.fields(value));
  }

  function visitItems(items: Json[], shape: Shape): void {
    for (let index = 0; index < items.length && warnings.size < MAX_WARNINGS; index++) {
      path.push(index);
      visit(items[index], shape);
      path.pop();
    }
  }

  function visitFields(object: JsonObject, fields: Fields | undefined): void {
    if (!fields) return;
    for (const key in object) {
      if (warnings.size === MAX_WARNINGS) return;
      const value = object[key];
      if (value === undefined) continue;
      const shape = fields.named.get(key)?.() ?? fields.rest;
      path.push(key);
      if (!shape) warn('unknown key', () => suggestion(key, fields));
      else if (value !== null || !nullIsAbsent) visit(value, shape);
      path.pop();
    }
  }

  visit(body, root);
  return [...warnings.values()];
}

function typeOf(value: Json): string {
  if (value === null) return 'null';
  return Array.isArray(value) ? 'array' : typeof value;
}

function listed(types: Set<string>): string {
  return [...types].filter((type) => type !== 'null' || types.size === 1).join(' or ');
}

/** Names the known key that an unknown one is a slip or the camel-case spelling of. */
function suggestion(key: string, fields: Fields): string {
  if (!PLAIN_KEY.test(key) || fields.named.size === 0) return '';
  const snake = key.replace(/(?<=[a-z])[A-Z]/g, '_$&').toLowerCase();
  const nearest = closest(snake, [...fields.named.keys()]);
  return distance(snake, nearest) <= Math.min(2, snake.length / 2) ? ` (did you mean "${nearest}"?)` : '';
}
