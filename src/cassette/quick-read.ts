import { type Json, type JsonObject, parseJson } from '../base/json.js';

// Reads the few forms of YAML that mockllm writes, some twenty times faster than the parser. On any other form it gives
// up, and the parser decides: this file never reports an error, and a property test holds the two to the same result.

/** Stops the reading. It is thrown often, so it is no `Error`, whose stack costs more than the reading. */
const IRREGULAR = Symbol('irregular');

const KEY = /([A-Za-z][\w-]*|\d+\.[a-z]+):(?: |$)/y;
const PLAIN = /^[^\s?:,[\]{}#&*!|>'"%@`-]/;
const NOT_PLAIN = /:(?: |$)| #|\t| $/;
const NUMBER = /^(?:0|[1-9]\d{0,14})(?:\.\d+)?$/;
/** What YAML reads as something other than text. */
const TYPED = /^(?:[+.]?[\d.]*(?:e[-+]?\d+)?|0x[\da-f]+|0o\d+|~|null|true|false|\+?\.(?:inf|nan))$/i;
/** The comment that follows the JSON on a recording's last line. */
const SEAL = /(?<=\}) # crc \w{8}$/;
const DEEPEST = 12;

const keysIn = (json: string): number => json.split('":').length;

function readInline(text: string): Json {
  const first = text[0];
  if (first === '"' || first === '[' || first === '{') {
    // Token counts are written as `{input: 1, output: 2}`.
    const value = parseJson(first === '{' && !text.includes('"') ? text.replace(/([a-z]+): (?=\d)/g, '"$1": ') : text);
    // JSON lets a key occur twice, and YAML does not; and only the parser keeps a long integer's digits.
    if (
      value !== undefined &&
      (first === '"' || !/[:,[] *-?\d{16}/.test(text)) &&
      (!text.includes('":') || keysIn(text) === keysIn(JSON.stringify(value)))
    )
      return value;
  } else if (first === "'") {
    const inner = text.slice(1, -1);
    if (text.length > 1 && text.endsWith("'") && !inner.replaceAll("''", '').includes("'"))
      return inner.replaceAll("''", "'");
  } else if (NUMBER.test(text)) return Number(text);
  else if (text === 'true' || text === 'false') return text === 'true';
  else if (PLAIN.test(text) && !NOT_PLAIN.test(text) && !TYPED.test(text)) return text;
  throw IRREGULAR;
}

function indentOf(line: string): number {
  let indent = 0;
  while (line.charCodeAt(indent) === 0x20) indent++;
  return indent;
}

class Reader {
  readonly #lines: string[];
  #at = 0;

  constructor(text: string) {
    this.#lines = text.split('\n');
    if (this.#lines[0] === '---') this.#at = 1;
  }

  /** The next line that says something, past blank lines and comments. */
  #next(): string | undefined {
    let line = this.#lines[this.#at];
    while (line === '' || line?.[0] === '#') line = this.#lines[++this.#at];
    return line;
  }

  document(): JsonObject {
    const value = this.#mapping(0);
    if (this.#next() !== undefined) throw IRREGULAR;
    return value;
  }

  #mapping(indent: number): JsonObject {
    const mapping: JsonObject = {};
    for (let line = this.#next(); line !== undefined && indentOf(line) >= indent; line = this.#next()) {
      KEY.lastIndex = indent;
      const key = KEY.exec(line)?.[1];
      if (key === undefined || key in mapping || indent > DEEPEST || TYPED.test(key)) throw IRREGULAR;
      mapping[key] = this.#value(line.slice(KEY.lastIndex), indent + 2);
    }
    return mapping;
  }

  #sequence(indent: number): Json[] {
    const items: Json[] = [];
    for (let line = this.#next(); line !== undefined && indentOf(line) >= indent; line = this.#next()) {
      if (!line.startsWith('- ', indent) || line.length === indent + 2) throw IRREGULAR;
      KEY.lastIndex = indent + 2;
      const isMapping = KEY.test(line);
      if (isMapping) this.#lines[this.#at] = line.replace('-', ' ');
      items.push(isMapping ? this.#mapping(indent + 2) : this.#value(line.slice(indent + 2), indent + 2));
    }
    return items;
  }

  /** The value that the rest of the current line begins. What is below it is indented by `indent`. */
  #value(rest: string, indent: number): Json {
    this.#at++;
    if (rest === '|' || rest === '|-') return this.#literal(indent) + (rest === '|' ? '\n' : '');
    if (rest !== '') return readInline(rest[0] === '{' && !rest.endsWith('}') ? rest.replace(SEAL, '') : rest);
    const line = this.#next();
    if (line === undefined || indentOf(line) !== indent) throw IRREGULAR;
    return line[indent] === '-' ? this.#sequence(indent) : this.#mapping(indent);
  }

  #literal(indent: number): string {
    const lines: string[] = [];
    for (
      let line = this.#lines[this.#at];
      line === '' || (line && indentOf(line) >= indent);
      line = this.#lines[++this.#at]
    )
      lines.push(line.slice(indent));
    while (lines.at(-1) === '') lines.pop();
    if (!/^\S/.test(lines[0] ?? '') || !lines.at(-1)?.trim()) throw IRREGULAR;
    return lines.join('\n');
  }
}

function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error === IRREGULAR) return undefined;
    throw error;
  }
}

/** A document as the YAML parser would read it, or `undefined` if it takes the parser to be sure. */
export function quickRead(text: string): JsonObject | undefined {
  const isRegular = text.endsWith('\n') && !text.includes('\r') && !text.includes('\uFFFD');
  const value = isRegular ? attempt(() => new Reader(text).document()) : undefined;
  return value && Object.keys(value).length > 0 ? value : undefined;
}

/** A value written on one line, or `undefined` if it takes the parser to be sure. */
export const quickValue = (inline: string): Json => attempt(() => readInline(inline));
