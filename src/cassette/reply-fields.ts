import { BLOCK_FIELDS, type Reply } from '../protocols/dialect.js';

/** Every value of a reply under the name of its placeholder in `wire.shapes`: `1.text`, `finish`, `usage.input`, `total`. */
export function fieldsOf({ blocks, id, finish, usage = {} }: Reply): Map<string, string | number> {
  const fields = new Map<string, string | number>();
  blocks.forEach((block, index) => {
    for (const field of BLOCK_FIELDS) {
      const value = block[field];
      if (value !== undefined) fields.set(`${index}.${field}`, value);
    }
  });
  if (id !== undefined) fields.set('id', id);
  if (finish !== undefined) fields.set('finish', finish);
  for (const [name, count] of Object.entries(usage)) fields.set(`usage.${name}`, count);
  return fields.set('total', (usage.input ?? 0) + (usage.output ?? 0));
}
