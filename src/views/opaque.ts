import { isObject, type Json } from '../base/json.js';
import { walk } from '../secrets/walk.js';
import { dataText } from '../wire/framing.js';

// Media and ciphertext mean nothing to a reader, so a transcript names them and gives their size.

const DATA_URL = /^data:([^;,]*)[^,]{0,100};base64,/;
const BASE64 = /^[\w+/=-]+$/;

/** Shorter text in that alphabet may be a name or an id. */
const SHORTEST_BLOB = 88;

const isCiphertextKey = (key: string): boolean => /^encrypted|signature$/i.test(key);

function sizeOf(base64: number): string {
  const bytes = Math.floor(0.75 * base64);
  return bytes < 2048 ? `${bytes} bytes` : `${Math.round(bytes / 1024)} KB`;
}

/** A text as it is or, if it is encoded bytes, their type and size. */
function unlessBytes(text: string): string {
  const [prefix, type] = DATA_URL.exec(text) ?? [];
  if (prefix) return `[${type || 'data'}, ${sizeOf(text.length - prefix.length)}]`;
  return text.length >= SHORTEST_BLOB && BASE64.test(text) ? `[${sizeOf(text.length)} of data]` : text;
}

/** Data with the size of any encoded bytes in their place. */
export const withoutBytes = (json: Json): Json =>
  walk(json, { value: (value) => (typeof value === 'string' ? unlessBytes(value) : undefined) });

/** The same for a text that quotes them. */
export const withoutQuotedBytes = (text: string): string => text.replace(/(?<=")[\w+/=-]+(?=\\?")/g, unlessBytes);

/** Data without its ciphertext, and with the size of any encoded bytes in their place. */
function readablePart(json: Json): Json {
  return walk(json, {
    value(value) {
      if (typeof value === 'string') return unlessBytes(value);
      if (!isObject(value) || !Object.keys(value).some(isCiphertextKey)) return undefined;
      return readablePart(Object.fromEntries(Object.entries(value).filter(([key]) => !isCiphertextKey(key))));
    },
  });
}

/** That as text. An object that holds nothing readable is no text. */
export function readableText(json: Json): string {
  const data = readablePart(json ?? '');
  return isObject(data) && Object.keys(data).length === 0 ? '' : dataText({ data });
}
