import { parseJson } from '../../base/json.js';
import { at, isMapping, type Source } from './field.js';

// A large JSON file is mostly one list of exchanges. Parsed whole it would be in memory three times over, so each
// object in its outermost lists is parsed only when it is read.

/** An object in an outermost list: where its text lies, and the line on which it starts. */
interface Item {
  start: number;
  end: number;
  line: number;
}

const [QUOTE, BACKSLASH, NEWLINE, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\\n[]{}');

function itemsIn(bytes: Buffer): Item[] {
  const items: Item[] = [];
  let [lists, objects, line] = [0, 0, 1];
  for (let offset = 0; offset < bytes.length; offset++) {
    const byte = bytes[offset];
    if (byte === QUOTE)
      for (offset++; offset < bytes.length && bytes[offset] !== QUOTE; ) offset += bytes[offset] === BACKSLASH ? 2 : 1;
    else if (byte === NEWLINE) line++;
    else if (byte === OPEN_LIST) lists++;
    else if (byte === CLOSE_LIST) lists--;
    else if (lists > 0 && byte === OPEN_OBJECT && objects++ === 0) items.push({ start: offset, end: offset, line });
    else if (lists > 0 && byte === CLOSE_OBJECT && --objects === 0) (items.at(-1) as Item).end = offset + 1;
  }
  return items;
}

/** Reads a JSON file piece by piece. `whole` parses all of it, which explains any fault. */
export function largeJsonSource(bytes: Buffer, file: string, whole: () => Source): Source {
  const items = itemsIn(bytes);
  const between = items.map(({ start }, nth) => `${bytes.toString('utf8', items[nth - 1]?.end, start)}{"item":${nth}}`);
  const text = between.join('') + bytes.toString('utf8', items.at(-1)?.end);
  const [outline, root] = [parseJson(text), parseJson(text)];
  if (root === undefined) return whole();
  const itemOf = (value: unknown): Item | undefined => (isMapping(value) ? items[value.item as number] : undefined);
  const defer = (value: unknown): void => {
    for (const [key, inner] of Object.entries(typeof value === 'object' ? (value ?? {}) : {})) {
      const item = Array.isArray(value) && itemOf(inner);
      if (!item) defer(inner);
      else {
        const get = (): unknown => parseJson(bytes.toString('utf8', item.start, item.end)) ?? whole().root;
        Object.defineProperty(value, key, { get });
      }
    }
  };
  defer(root);
  const source: Source = {
    file,
    root,
    lineOf(path) {
      const { value } = at({ source, path: [], value: outline }, ...path);
      return (typeof path.at(-1) === 'number' ? itemOf(value)?.line : undefined) ?? whole().lineOf(path);
    },
  };
  return source;
}
