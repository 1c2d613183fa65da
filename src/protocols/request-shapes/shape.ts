import type { JsonObject } from '../../base/json.js';
import { lazy } from '../../base/lazy.js';
import { pushTo } from '../../base/lists.js';

/** The part of JSON Schema that request shapes use. A schema with no `type` allows anything. */
export interface Schema {
  $ref?: string;
  anyOf?: Schema[];
  type?: string | string[];
  enum?: unknown[];
  items?: Schema;
  properties?: Record<string, Schema | undefined>;
  required?: string[];
  additionalProperties?: Schema | boolean;
}

/** The schemas that `$ref` points at, by the last part of the reference. */
export type Definitions = Record<string, Schema | undefined>;

/** What may stand at one place in a request: every member of a union at once, so that no check backtracks. */
export interface Shape {
  /** The JSON types allowed; `undefined` where anything is. */
  types: Set<string> | undefined;
  /** The shape of an array's elements. */
  items(): Shape;
  /** The keys allowed in an object, given its tags; `undefined` for a kind of object that the schema does not know. */
  fields(value: JsonObject): Fields | undefined;
}

/** The keys of one kind of object. */
export interface Fields {
  named: Map<string, () => Shape>;
  /** The shape under any other key, where the object is a free-form map. */
  rest: Shape | undefined;
}

/** The keys that tell the members of a union apart. */
const TAGS = ['type', 'role'] as const;

/** The shape that allows whatever any of the schemas allows. Its inner shapes are built on first use and kept. */
export function shapeOf(schemas: Schema[], definitions: Definitions): Shape {
  const members = [...new Set(membersOf(schemas, definitions))];
  const objects = members.filter((member) => member.type === 'object');
  const elements = members.flatMap((member) => member.items ?? []);
  const indexes = lazy(() => TAGS.map((tag) => ({ tag, byValue: indexByTag(objects, tag, definitions) })));
  const kinds = new Map<string, Fields | undefined>();

  return {
    types: members.every((member) => member.type) ? new Set(members.flatMap((member) => member.type ?? [])) : undefined,
    items: lazy(() => shapeOf(elements, definitions)),
    fields(value) {
      const matches: Schema[][] = [];
      let kind = '';
      for (const { tag, byValue } of indexes()) {
        const name = value[tag];
        if (typeof name !== 'string' || byValue.size === 0) continue;
        const match = byValue.get(name);
        if (!match) return undefined;
        matches.push(match);
        kind += `${tag}=${name} `;
      }
      if (!kinds.has(kind)) kinds.set(kind, fieldsOf(narrow(objects, matches), definitions));
      return kinds.get(kind);
    },
  };
}

/** Follows references and opens unions. */
function membersOf(schemas: Schema[], definitions: Definitions): Schema[] {
  return schemas.flatMap((schema) => {
    if (schema.$ref) return membersOf([definitions[schema.$ref.split('/').pop() ?? ''] ?? {}], definitions);
    return schema.anyOf ? membersOf(schema.anyOf, definitions) : schema;
  });
}

/** The objects that each value of a tag selects. */
function indexByTag(objects: Schema[], tag: string, definitions: Definitions): Map<unknown, Schema[]> {
  const byValue = new Map<unknown, Schema[]>();
  for (const object of objects) {
    const names = membersOf([object.properties?.[tag] ?? {}], definitions).flatMap((member) => member.enum ?? []);
    for (const name of names) pushTo(byValue, name, object);
  }
  return byValue;
}

/** The objects that every tag selected. With no tag given: those that need none, or failing that all. */
function narrow(objects: Schema[], matches: Schema[][]): Schema[] {
  if (matches.length > 0) return objects.filter((object) => matches.every((match) => match.includes(object)));
  const untagged = objects.filter((object) => !TAGS.some((tag) => object.required?.includes(tag)));
  return untagged.length > 0 ? untagged : objects;
}

function fieldsOf(objects: Schema[], definitions: Definitions): Fields | undefined {
  if (objects.length === 0) return undefined;
  const others = objects.flatMap(({ additionalProperties: other }) => (typeof other === 'object' ? other : []));
  const names = new Set(objects.flatMap((object) => Object.keys(object.properties ?? {})));
  const under = (name: string): Schema[] => objects.flatMap((object) => object.properties?.[name] ?? []);
  return {
    named: new Map([...names].map((name) => [name, lazy(() => shapeOf(under(name), definitions))])),
    rest: others.length > 0 ? shapeOf(others, definitions) : undefined,
  };
}
