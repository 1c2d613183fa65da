import { isDeepStrictEqual } from 'node:util';
import { Document, isCollection, isPair, isSeq, parseDocument, type Scalar, type ToStringOptions, visit } from 'yaml';
import { specsOf } from './blocks.js';
import { seal } from './documents.js';
import { unicodeEscape } from './escapes.js';
import type { Exchange } from './exchange.js';
import { folded } from './take-line.js';

const STYLE: ToStringOptions = { lineWidth: 0, doubleQuotedAsJSON: true, flowCollectionPadding: false };

/** Collections that are written as one line of JSON, which `quick-read.ts` reads quickly. */
const JSON_LINES = new Set([
  'tools',
  'params',
  'vars',
  'values',
  'digests',
  'signatures',
  'violations',
  'systemChanges',
  'take',
]);

/** A list with a line of JSON for each item, so that a diff shows which has changed. */
const JSON_ITEMS = 'definitions';

/** The keys that come first, in this order. `peek.ts` relies on it. */
const OPENING = [
  'mockllm',
  'ref',
  'continues',
  'marker',
  'turn',
  'step',
  'varies',
  'http',
  'earlier',
  'prompt',
  'later',
  'body',
];

/** Characters that YAML cannot hold raw, or that some parser, editor or checkout would change. */
const UNSAFE = /(?![\n\t])[\p{Cc}\p{Cs}\u2028\u2029\uFEFF\uFFFE\uFFFF]/u;
const UNSAFE_BEYOND_JSON = /[\x7f-\x9f\u2028\u2029\uFEFF\uFFFE\uFFFF]/g;

/**
 * White space that a formatter or a hook would trim or indent anew: at the end of a line, at the start of the text, and
 * blank lines at its end. Only an escaped string on one line keeps it safe.
 */
const LOOSE_SPACE = /[^\S\n](?:\n|$)|^\s|\n\n$|^$/;

/** An unusual space, such as a no-break one, beside a plain one. Prettier may wrap a line there, and trim it the next time. */
const ODD_SPACE = /(?<=[ \n])[^\S \t\n]|[^\S \t\n](?= )/g;

/** A tab beside a space. Prettier may wrap there too, but only in text that is one line. */
const ODD_TAB = / \t|\t /;

const isFragile = (text: string): boolean =>
  LOOSE_SPACE.test(text) || text.search(ODD_SPACE) >= 0 || (!text.includes('\n') && ODD_TAB.test(text));

/** The style in which text appears in the file as it is, so that grep finds it. */
function styleOf(text: string): Scalar.Type | undefined {
  if (UNSAFE.test(text) || isFragile(text)) return 'QUOTE_DOUBLE';
  if (text.includes('\n') || (text.includes("'") && /["\\]/.test(text))) return 'BLOCK_LITERAL';
  return undefined;
}

function styled(value: unknown, quoteAll: boolean): Document {
  const document = new Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Pair(_, { key, value: inner }) {
      if (isCollection(inner) && (JSON_LINES.has(String(key)) || String(key) === 'usage')) inner.flow = true;
      else if (isSeq(inner) && String(key) === JSON_ITEMS)
        for (const item of inner.items.filter(isCollection)) item.flow = true;
    },
    Scalar(place, scalar, path) {
      if (typeof scalar.value !== 'string') return;
      const holdsJson = (key: string): boolean => JSON_LINES.has(key) || key === JSON_ITEMS;
      const inJson = path.some((node) => isPair(node) && node.key !== scalar && holdsJson(String(node.key)));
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
  return document.toString(STYLE).replace(UNSAFE_BEYOND_JSON, unicodeEscape).replace(ODD_SPACE, unicodeEscape);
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

/** Escapes, such as those of a quote or a tab, hide some lines of a reply from grep, so comments repeat them. */
function commentsForGrep(exchange: Exchange): string {
  const texts = specsOf(exchange).flatMap(
    ({ text, reasoning, refusal, heard }) => text ?? reasoning ?? refusal ?? heard ?? [],
  );
  return texts
    .flatMap((text) => (isFragile(text) ? text.split('\n') : []))
    .filter((line) => (/["\\\t]/.test(line) || line.search(ODD_SPACE) >= 0) && !UNSAFE.test(line))
    .map((line) => `# grep: «${line}»\n`)
    .join('');
}

/** An exchange as a document of a cassette. Only a recording is sealed, so a seal also says that it is one. */
export function formatDocument(exchange: Exchange): Buffer {
  if (!exchange.wire) return Buffer.from(`---\n${formatExchange(exchange)}`);
  const opening = Object.fromEntries(OPENING.map((key) => [key, undefined]));
  const isFolded = (exchange.mockllm ?? 1) > 1;
  const yaml = formatExchange({ ...opening, ...(isFolded ? folded(exchange) : exchange) });
  const text = `---\n${yaml.replace('\nwire:', () => `\n${commentsForGrep(exchange)}wire:`)}`;
  // The seal changes whenever the take does, so it shares that line.
  return Buffer.from(seal(isFolded ? `${text.slice(0, -1)} ` : text));
}
