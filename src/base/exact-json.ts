import { type Json, parseJson } from './json.js';

// A 64-bit id in a tool's arguments does not fit a JavaScript number. While it is parsed, it is kept as marked text.

const MARK = '\0integer ';
const LONG_INTEGER = /"[^"\\]*(?:\\.[^"\\]*)*"|(?<![\d.eE+-])-?\d{16,}(?![\d.eE])/g;

/** What stands for an integer, given as its digits, in parsed JSON. */
export function exactInteger(digits: string): Json {
  return Number.isSafeInteger(Number(digits)) ? Number(digits) : MARK + digits;
}

/** Parses JSON that will be written again by `writeJson`, with every integer as it was. */
export function parseExact(text: string): Json {
  if (!/[:,[]\s*-?\d{16}/.test(text)) return parseJson(text);
  return parseJson(
    text.replace(LONG_INTEGER, (token) => (token.startsWith('"') ? token : JSON.stringify(exactInteger(token)))),
  );
}

/** A value as JSON text, with the integers that `parseExact` kept. */
export function writeJson(value: unknown): string {
  const text = JSON.stringify(value);
  return text.includes('\\u0000integer ') ? text.replace(/(?<!\\)"\\u0000integer (-?\d+)"/g, '$1') : text;
}
