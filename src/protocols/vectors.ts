import { type Json, parseJson } from '../base/json.js';

// Parsing a number and writing it again can change its digits. So a vector is kept as its JSON text, in a marked string.

const MARK = '\0vector ';
const STRING_OR_NUMBERS = /"[^"\\]*(?:\\.[^"\\]*)*"|\[\s*-?\d[\d\s,.eE+-]*\]/g;

const isNumbers = (vector: Json): vector is string => typeof vector === 'string' && vector.startsWith(MARK);

/** Parses JSON that `writeVectors` will write again, with each list of numbers as it was. */
export function parseVectors(text: string): Json {
  const marked = (numbers: string): string => JSON.stringify(MARK + numbers.replace(/\s+/g, ''));
  return parseJson(text.replace(STRING_OR_NUMBERS, (token) => (token.startsWith('"') ? token : marked(token))));
}

/** A value as JSON text, with the lists that `parseVectors` kept. */
export function writeVectors(value: Json): string {
  return JSON.stringify(value).replace(/(?<!\\)"\\u0000vector (\[[\d,.eE+-]*\])"/g, '$1');
}

/** A vector as little-endian 32-bit floats in base64. */
export function asBase64(vector: Json): Json {
  if (!isNumbers(vector)) return vector;
  const numbers = vector.slice(MARK.length + 1, -1).split(',');
  const bytes = Buffer.alloc(4 * numbers.length);
  for (const [at, number] of numbers.entries()) bytes.writeFloatLE(Number(number), 4 * at);
  return bytes.toString('base64');
}

/** A vector as a list of numbers. */
export function asNumbers(vector: Json): Json {
  if (typeof vector !== 'string' || isNumbers(vector)) return vector;
  const bytes = Buffer.from(vector, 'base64');
  return Array.from({ length: Math.floor(bytes.length / 4) }, (_, at) => bytes.readFloatLE(4 * at));
}
