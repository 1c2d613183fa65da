import { LRUCache } from 'lru-cache';
import { Document, parseDocument, type ToStringOptions } from 'yaml';
import { isObject, type Json, sameJson } from '../base/json.js';
import { lazy } from '../base/lazy.js';
import { MB } from '../base/limits.js';
import { memoize } from '../base/memoize.js';
import { specsOf } from './blocks.js';
import { seal } from './documents.js';
import { unicodeEscape } from './escapes.js';
import type { Exchange } from './exchange.js';
import { quickRead } from './quick-read.js';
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
const UNSAFE = /[\p{Cc}\p{Cs}\u2028\u2029\uFEFF\uFFFE\uFFFF](?<![\n\t])/u;
const UNSAFE_BEYOND_JSON = /[\x7f-\x9f\u2028\u2029\uFEFF\uFFFE\uFFFF]/g;

/**
 * White space that a formatter or a hook would trim or indent anew: at the end of a line, at the start of the text, and
 * blank lines at its end. Only an escaped string on one line keeps it safe.
 */
const LOOSE_SPACE = /[^\S\n](?:\n|$)|^\s|\n\n$|^$/;

/** An unusual space, such as a no-break one, beside a plain one. Prettier may wrap a line there, and trim it the next time. */
const ODD_SPACE = /[^\S \t\n](?:(?<=[ \n].)|(?= ))/gs;

/** A tab beside a space. Prettier may wrap there too, but only in text that is one line. */
const ODD_TAB = / \t|\t /;

const isFragile = (text: string): boolean =>
  LOOSE_SPACE.test(text) || text.search(ODD_SPACE) >= 0 || (!text.includes('\n') && ODD_TAB.test(text));

/** A key of a block mapping must fit in 1024 characters, even when it is escaped. */
const LONGEST_KEY = 150;

const scratch = lazy(() => new Document(null, { compat: 'yaml-1.1' }));

/** A name or a digest that every version of YAML reads as text: it is no number, and is too long for `false`. */
const SURELY_BARE = /^(?=.{6})(?!0[box]|\d*e[-+]?\d+$)\d*[a-z][\w./-]*$/i;

/** Text on one line: bare, unless some version of YAML would then read it as something else. The library knows which. */
const oneLineForms = new LRUCache<string, string>({
  max: 1000,
  maxSize: MB,
  sizeCalculation: (form) => form.length,
  memoMethod: (text) => {
    const document = scratch();
    document.contents = document.createNode([text]);
    return document.toString(STYLE).slice('- '.length, -1);
  },
});

/** Text in the style in which it appears in the file as it is, so that grep finds it. */
function formatText(text: string, indent: string): string {
  if (SURELY_BARE.test(text)) return text;
  if (UNSAFE.test(text) || isFragile(text)) return JSON.stringify(text);
  if (text.includes('\n') || (text.includes("'") && /["\\]/.test(text)))
    return `|${text.endsWith('\n') ? '' : '-'}${`\n${text.trimEnd()}`.replace(/\n+/g, `$&${indent}`)}`;
  if (/["\\\t]/.test(text) && !/^\p{L}[^:#\t]*\S$/u.test(text)) return `'${text.replaceAll("'", "''")}'`;
  return oneLineForms.memo(text);
}

const formatKey = memoize((key): string => {
  const form = formatText(key, '');
  return form.startsWith('|') ? JSON.stringify(key) : form;
});

const jsonLine = (value: Json): string =>
  JSON.stringify(value, null, 1).replace(/(,?)\n */g, (_, comma) => comma && ', ');

const formatCount = ([key, value]: [string, Json]): string =>
  `${/^[a-z]+$/.test(key) ? formatKey(key) : JSON.stringify(key)}: ${jsonLine(value)}`;

/** Whether a value is written as items or members, each on a line of its own. */
function isBlock(value: Json): value is object & Json {
  if (!isObject(value)) return Array.isArray(value) && value.length > 0;
  const keys = Object.keys(value);
  return keys.length > 0 && keys.every(({ length }) => length <= LONGEST_KEY);
}

type TextFormat = (text: string, indent: string) => string;

/** A value whose first line is already indented. `indent` is for the others. */
function formatValue(value: Json, indent: string, format: TextFormat): string {
  if (typeof value === 'string') return format(value, indent);
  if (!isBlock(value)) return jsonLine(value);
  const inner = `${indent}  `;
  const lines = Array.isArray(value)
    ? value.map((item) => `- ${formatValue(item, inner, format)}`)
    : Object.entries(value).map(([key, member]) => `${formatKey(key)}:${formatMember(key, member, inner, format)}`);
  return lines.join(`\n${indent}`);
}

/** What follows a key and its colon. */
function formatMember(key: string, value: Json, indent: string, format: TextFormat): string {
  if (key === JSON_ITEMS && Array.isArray(value) && value.length > 0)
    return value.map((item) => `\n${indent}- ${jsonLine(item)}`).join('');
  if (key === JSON_ITEMS || JSON_LINES.has(key)) return ` ${jsonLine(value)}`;
  if (key === 'usage' && isObject(value)) return ` {${Object.entries(value).map(formatCount).join(', ')}}`;
  return `${isBlock(value) ? `\n${indent}` : ' '}${formatValue(value, indent, format)}`;
}

const withSafeEscapes = (yaml: string): string =>
  yaml.replace(UNSAFE_BEYOND_JSON, unicodeEscape).replace(ODD_SPACE, unicodeEscape);

/** A document as YAML text in mockllm's style. */
export const toYaml = (document: Document): string => withSafeEscapes(document.toString(STYLE));

function readsAs(yaml: string, value: Json): boolean {
  const quick = quickRead(yaml);
  if (quick) return sameJson(quick, value);
  const parsed = parseDocument(yaml);
  return parsed.errors.length === 0 && sameJson(parsed.toJS(), value);
}

/** An exchange as YAML. It is read back before it is trusted; text that no readable style preserves is quoted. */
export function formatExchange(exchange: Exchange): string {
  const value: Json = JSON.parse(JSON.stringify(exchange));
  const formatWith = (format: TextFormat): string => withSafeEscapes(`${formatValue(value, '', format)}\n`);
  const readable = formatWith(formatText);
  return readsAs(readable, value) ? readable : formatWith((text) => JSON.stringify(text));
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
