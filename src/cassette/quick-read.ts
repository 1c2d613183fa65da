import { type Json, type JsonObject, parseJson } from '../base/json.js';
import { holdsAt } from '../base/search.js';

// Reads the few forms of YAML that mockllm writes, some twenty times faster than the parser. On any other form it gives
// up, and the parser decides: this file never reports an error, and a property test holds the two to the same result.

/** Stops the reading. It is thrown often, so it is no `Error`, whose stack costs more than the reading. */
const IRREGULAR = Symbol('irregular');

const KEY = /(?:[A-Za-z][\w-]*|\d+\.[a-z]+):(?=[ \n])/y;
const PLAIN = /^[^\s?:,[\]{}#&*!|>'"%@`-]/;
const NOT_PLAIN = /:(?: |$)| #|\t| $/;
const NUMBER = /^(?:0|[1-9]\d{0,14})(?:\.\d+)?$/;
/** What YAML reads as something other than text. */
const TYPED = /^(?:[+.]?[\d.]*(?:e[-+]?\d+)?|0x[\da-f]+|0o\d+|~|null|true|false|\+?\.(?:inf|nan))$/i;
/** The comment that follows the JSON on a recording's last line. */
const SEAL = /(?<=\}) # crc \w{8}$/;
const DEEPEST = 12;

/** By a block's indent, the line break that ends it. */
const BLOCK_ENDS = Array.from({ length: DEEPEST + 5 }, (_, indent) => new RegExp(`\\n(?! {${indent}}|\\n)`, 'g'));

const keysIn = (json: string): number => json.split('":').length;

/** JSON lets a key occur twice, and YAML does not. */
const repeatsKey = (text: string, value: Json): boolean =>
  text.includes('":') && keysIn(text) !== keysIn(JSON.stringify(value));

/** A flow collection that a formatter has wrapped over lines, or whose strings it has put in single quotes, as JSON. */
function unformatted(text: string): string {
  const json = text.replace(/,(?<![[{,\s],)(?=\n *[\]}])/g, '');
  if (!json.includes("'")) return json;
  return json.replace(/"[^"\\\n]*(?:\\.[^"\\\n]*)*"|'([^'\n]*(?:''[^'\n]*)*)'/g, (string, single?: string) =>
    single === undefined ? string : JSON.stringify(single.replaceAll("''", "'")),
  );
}

function readInline(text: string, sealed = false): Json {
  const first = text[0];
  if (first === '"' || first === '[' || first === '{') {
    // Token counts are written as `{input: 1, output: 2}`.
    const value = parseJson(first === '{' && !text.includes('"') ? text.replace(/([a-z]+): (?=\d)/g, '"$1": ') : text);
    // Only the parser keeps a long integer's digits.
    const isExact = first === '"' || !/\d{16}/.test(text) || !/[:,[]\s*-?\d{16}/.test(text);
    if (value !== undefined && isExact && (sealed || !repeatsKey(text, value))) return value;
  } else if (first === "'") {
    const inner = text.slice(1, -1);
    if (text.length > 1 && text.endsWith("'") && !inner.replaceAll("''", '').includes("'"))
      return inner.replaceAll("''", "'");
  } else if (NUMBER.test(text)) return Number(text);
  else if (text === 'true' || text === 'false') return text === 'true';
  else if (PLAIN.test(text) && !NOT_PLAIN.test(text) && !TYPED.test(text)) return text;
  throw IRREGULAR;
}

/** Reads a text that ends with a line break. */
class Reader {
  readonly #text: string;
  readonly #sealed: boolean;
  /** Where the line that is to be read next starts. */
  #at: number;

  constructor(text: string, sealed: boolean) {
    this.#text = text;
    this.#sealed = sealed;
    this.#at = text.startsWith('---\n') ? 4 : 0;
  }

  /** Moves past blank lines and comments. Gives the indent of the next line, or -1 at the end. */
  #next(): number {
    const text = this.#text;
    let at = this.#at;
    while (at < text.length && (text[at] === '\n' || text[at] === '#')) at = text.indexOf('\n', at) + 1;
    this.#at = at;
    if (at === text.length) return -1;
    while (text.charCodeAt(at) === 0x20) at++;
    return at - this.#at;
  }

  document(): JsonObject | undefined {
    return this.#next() < 0 ? undefined : this.#mapping(0);
  }

  /** The mapping whose first key is on the current line, perhaps after the dash of a list's item. */
  #mapping(indent: number): JsonObject {
    const text = this.#text;
    const mapping: JsonObject = {};
    do {
      const start = this.#at + indent;
      if (indent > DEEPEST || !holdsAt(KEY, text, start)) throw IRREGULAR;
      const end = KEY.lastIndex;
      const key = text.slice(start, end - 1);
      if (!this.#sealed && (key in mapping || TYPED.test(key))) throw IRREGULAR;
      mapping[key] = this.#value(text[end] === ' ' ? end + 1 : end, indent + 2);
    } while (this.#next() >= indent);
    return mapping;
  }

  #sequence(indent: number): Json[] {
    const text = this.#text;
    const items: Json[] = [];
    do {
      const start = this.#at + indent + 2;
      if (!text.startsWith('- ', start - 2) || text[start] === '\n') throw IRREGULAR;
      items.push(holdsAt(KEY, text, start) ? this.#mapping(indent + 2) : this.#value(start, indent + 2));
    } while (this.#next() >= indent);
    return items;
  }

  /** The value that begins at a place in the current line. What is below it is indented by `indent`. */
  #value(start: number, indent: number): Json {
    this.#at = this.#text.indexOf('\n', start) + 1;
    const rest = this.#text.slice(start, this.#at - 1);
    if (rest === '|' || rest === '|-') return this.#literal(indent) + (rest === '|' ? '\n' : '');
    if (rest === '{' || rest === '[') return this.#flow(start, indent);
    if (rest !== '') return this.#inline(rest);
    if (this.#next() !== indent) throw IRREGULAR;
    const first = this.#text[this.#at + indent];
    if (first === '{' || first === '[') return this.#flow(this.#at + indent, indent);
    return first === '-' ? this.#sequence(indent) : this.#mapping(indent);
  }

  #inline(value: string): Json {
    const isFlow = value[0] === '{' || value[0] === '[';
    const bare = isFlow && !value.endsWith('}') ? value.replace(SEAL, '') : value;
    return readInline(isFlow && !this.#sealed ? unformatted(bare) : bare, this.#sealed);
  }

  /** Moves past the lines that are indented this far, from the one that is next. */
  #skipBlock(indent: number): void {
    const ending = BLOCK_ENDS[indent] as RegExp;
    ending.lastIndex = this.#at - 1;
    ending.test(this.#text);
    this.#at = ending.lastIndex;
  }

  /** A flow collection that may take several lines. */
  #flow(start: number, indent: number): Json {
    this.#skipBlock(indent);
    return this.#inline(this.#text.slice(start, this.#at).replace(/(?<!\n)\n+$/, ''));
  }

  #literal(indent: number): string {
    const text = this.#text;
    const start = this.#at;
    this.#skipBlock(indent);
    const [block, margin] = [text.slice(start, this.#at), ' '.repeat(indent)];
    const lines = block.slice(indent).replaceAll(`\n${margin}`, '\n');
    let end = lines.length;
    while (lines[end - 1] === '\n') end--;
    const lastLine = lines.slice(lines.lastIndexOf('\n', end - 1) + 1, end);
    if (!block.startsWith(margin) || !/^\S/.test(lines) || !lastLine.trim()) throw IRREGULAR;
    return lines.slice(0, end);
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

/** A document as the YAML parser would read it, or `undefined` if it takes the parser to be sure. A `sealed` one has no key twice. */
export function quickRead(text: string, sealed = false): JsonObject | undefined {
  const isRegular = text.endsWith('\n') && !text.includes('\r') && !text.includes('\uFFFD');
  return isRegular ? attempt(() => new Reader(text, sealed).document()) : undefined;
}

/** A value written on one line, or `undefined` if it takes the parser to be sure. */
export const quickValue = (inline: string): Json => attempt(() => readInline(inline));
