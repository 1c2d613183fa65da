import { escapeRegExp } from '../base/text.js';
import { byteString } from '../wire/take.js';

// JSON lets a provider escape more than it must: Go writes `<` as `\u003c`, Python all that is not ASCII.
// `wire.escapes` lists the ASCII characters that a reply escaped, and has `é` where it escaped the rest.

const BEYOND_ASCII = 'é';

/** Which characters some JSON strings escape without need. */
export function escapesIn(tokens: string[]): string {
  const found = new Set<string>();
  for (const token of tokens) {
    for (const [sequence, hex] of token.matchAll(/\\(?:u([0-9a-f]{4})|.)/g)) {
      const code = hex ? Number.parseInt(hex, 16) : 0;
      if (sequence === '\\/') found.add('/');
      else if (code > 0x7f && (code < 0x2028 || code > 0x2029)) found.add(BEYOND_ASCII);
      else if (code < 0x7f && "<>&='+`".includes(String.fromCharCode(code))) found.add(String.fromCharCode(code));
    }
  }
  return [...found].sort().join('');
}

const MAY_NEED_ESCAPE = /[^ !#-[\]-\ud7ff]/;

/** Most deltas need no escape, and looking for one is quicker than `JSON.stringify` on so short a text. */
const quote = (text: string): string => (MAY_NEED_ESCAPE.test(text) ? JSON.stringify(text) : `"${text}"`);

/** Writes text as a JSON string, escaping those characters. */
export function quoter(escapes = ''): (text: string) => string {
  if (!escapes) return quote;
  const pattern = new RegExp(`[${escapeRegExp(escapes).replace(BEYOND_ASCII, '\\u0080-\\uffff')}]`, 'g');
  return (text) => JSON.stringify(text).replace(pattern, (char) => (char === '/' ? '\\/' : unicodeEscape(char)));
}

/** Writes several texts as `quoter` would, and as `byteString`s. One call of the engine's is quicker than one for each. */
export function quoteAll(texts: string[], quoteOne: (text: string) => string): string[] {
  if (quoteOne !== quote || texts.length < 4) return texts.map((text) => byteString(quoteOne(text)));
  return byteString(JSON.stringify(texts, null, 1).slice('[\n '.length, -'\n]'.length)).split(',\n ');
}

/** One UTF-16 unit as `\uXXXX`, which JSON and YAML both read. */
export function unicodeEscape(char: string): string {
  return `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;
}
