import { isDeepStrictEqual } from 'node:util';
import { Document, isCollection, isPair, parseDocument, type Scalar, type ToStringOptions, visit } from 'yaml';
import { specsOf } from './blocks.js';
import { seal } from './documents.js';
import { unicodeEscape } from './escapes.js';
import type { Exchange } from './exchange.js';

const STYLE: ToStringOptions = { lineWidth: 0, doubleQuotedAsJSON: true, flowCollectionPadding: false };

/** Collections that matching reads are written as one line of JSON, which `quick-read.ts` reads quickly. */
const JSON_LINES = new Set(['earlier', 'later', 'tools', 'params', 'vars', 'values', 'digests', 'proof', 'broke']);

/** Characters that YAML cannot hold raw, or that some parser, editor or checkout would change. */
const UNSAFE = /(?![\n\t])[\p{Cc}\p{Cs}\u2028\u2029\uFEFF\uFFFE\uFFFF]/u;
const UNSAFE_BEYOND_JSON = /[\x7f-\x9f\u2028\u2029\uFEFF\uFFFE\uFFFF]/g;

/**
 * White space that a formatter or a hook would trim or indent anew: at the end of a line, at the start of the text, and
 * blank lines at its end. Only an escaped string on one line keeps it safe.
 */
const FRAGILE = /[^\S\n](?:\n|$)|^\s|\n\n$|^$/;

/** The style in which text appears in the file as it is, so that grep finds it. */
function styleOf(text: string): Scalar.Type | undefined {
  if (UNSAFE.test(text) || FRAGILE.test(text)) return 'QUOTE_DOUBLE';
  if (text.includes('\n') || (text.includes("'") && /["\\]/.test(text))) return 'BLOCK_LITERAL';
  return undefined;
}

function styled(value: unknown, quoteAll: boolean): Document {
  const document = new Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Pair(_, { key, value: inner }) {
      if (isCollection(inner) && (JSON_LINES.has(String(key)) || String(key) === 'usage')) inner.flow = true;
    },
    Scalar(place, scalar, path) {
      if (typeof scalar.value !== 'string') return;
      const inJson = path.some((node) => isPair(node) && node.key !== scalar && JSON_LINES.has(String(node.key)));
      if (inJson || (place === 'key' ? styleOf(scalar.value) : quoteAll)) scalar.type = 'QUOTE_DOUBLE';
      else if (place !== 'key')
        scalar.type =
          styleOf(scalar.value) ??
          (/["\\\t]/.test(scalar.value) && !/^\p{L}[^:#\t]*\S$/u.test(scalar.value) ? 'QUOTE_SINGLE' : undefined);
    },
  });
  return document;
}

/** A document as YAML text in mockllm's style. */
export function toYaml(document: Document): string {
  return document.toString(STYLE).replace(UNSAFE_BEYOND_JSON, unicodeEscape);
}

/** An exchange as YAML. It is read back before it is trusted; text that no readable style preserves is quoted. */
export function formatExchange(exchange: Exchange): string {
  const value: unknown = JSON.parse(JSON.stringify(exchange));
  const readable = toYaml(styled(value, false));
  const reread = parseDocument(readable);
  return reread.errors.length === 0 && isDeepStrictEqual(reread.toJS(), value) ? readable : toYaml(styled(value, true));
}

/** How a comment of mockllm's own starts: the seal, or a line of the reply. */
export const OWN_COMMENT = /^# (?:crc \w{8}\s*$|grep: «)/;

/** Escaping hides the lines of a reply that have a quote, a backslash or a tab from grep, so comments repeat them. */
function commentsForGrep(exchange: Exchange): string {
  const texts = specsOf(exchange).flatMap(({ text, reasoning, refusal }) => text ?? reasoning ?? refusal ?? []);
  return texts
    .flatMap((text) => (FRAGILE.test(text) ? text.split('\n') : []))
    .filter((line) => /["\\\t]/.test(line) && !UNSAFE.test(line))
    .map((line) => `# grep: «${line}»\n`)
    .join('');
}

/** An exchange as a document of a cassette. Only a recording is sealed, so a seal also says that it is one. */
export function formatDocument(exchange: Exchange): Buffer {
  const text = `---\n${formatExchange(exchange)}`;
  if (!exchange.wire) return Buffer.from(text);
  return Buffer.from(seal(text.replace('\nwire:', () => `\n${commentsForGrep(exchange)}wire:`)));
}
