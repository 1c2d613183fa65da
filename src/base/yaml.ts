import { type Document, isMap, isSeq, Lexer, type Node, parseDocument } from 'yaml';
import { MockllmError, messageOf } from './errors.js';
import { LIMITS } from './limits.js';
import { oneLine } from './text.js';
import { InvalidValue } from './validate.js';

const decoder = new TextDecoder('utf-8', { fatal: true });

/** Where some YAML is: its file, and the line on which it starts. */
export interface FileLine {
  file: string;
  line: number;
}

/** The offset of the key at a path, or of the deepest part of the path that exists. */
function offsetOf(document: Document, path: (string | number)[]): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const key of path) {
    const pair = isMap(node) ? node.items.find((item) => String(item.key) === String(key)) : undefined;
    node = isSeq(node) ? node.items[Number(key)] : pair?.value;
    offset = ((pair?.key ?? node) as Node | undefined)?.range?.[0] ?? offset;
  }
  return offset;
}

/** Shorter text cannot nest deeply enough to cost the parser much. */
const LEXED_FROM = 20_000;

/** Refuses YAML that nests past the limit, before the parser spends a kilobyte on each level. */
export function checkNesting(text: string): void {
  let brackets = 0;
  let dashes = 0;
  for (const token of text.length < LEXED_FROM ? [] : new Lexer().lex(text)) {
    if (token === '[' || token === '{') brackets++;
    else if (token === ']' || token === '}') brackets--;
    else if (token === '-' || token === '?' || (token === ':' && brackets === 0)) dashes++;
    else if (token.endsWith('\n')) dashes = 0;
    if (brackets + dashes > LIMITS.nesting) throw new MockllmError(`it nests more than ${LIMITS.nesting} levels deep`);
  }
}

/** Parses one YAML document and hands it to `read`. Any fault in either becomes one line: `file:line: cause`. */
export function readYaml<T>(bytes: Uint8Array, place: () => FileLine, read: (document: Document) => T): T {
  let text = '';
  let document: Document | undefined;
  let offset = 0;
  try {
    text = decoder.decode(bytes);
    checkNesting(text);
    document = parseDocument(text, { prettyErrors: false, merge: true, logLevel: 'error' });
    const [error] = document.errors;
    offset = error?.pos[0] ?? 0;
    if (error)
      throw error.code === 'MULTIPLE_DOCS'
        ? new MockllmError('a second document starts here; put "---" before it')
        : error;
    return read(document);
  } catch (error) {
    if (document && error instanceof InvalidValue) offset = offsetOf(document, error.path);
    const { file, line } = place();
    const cause = document || text ? messageOf(error) : 'not UTF-8 text; save the file as UTF-8';
    // A secret that is cut in two cannot be redacted, so a long cause ends at a whole word.
    const short = oneLine(cause, 300).replace(/[^ ]*…$/, '…');
    throw new MockllmError(`${file}:${line + text.slice(0, offset).split('\n').length - 1}: ${short}`);
  }
}
