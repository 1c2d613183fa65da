import { parseJson } from '../base/json.js';
import type { Head } from './exchange.js';

// Finds which requests a document answers without parsing it as YAML, which is some fifty times slower. It reads only
// the few forms that mockllm writes, and gives up on any other: the parsed document is the truth.

const TOP = /^([^\s#][^:\n]*):([^\n]*)\n((?:(?: [^\n]*)?\n)*)/gm;
const NESTED = /^ {2}(\w+):([^\n]*)\n((?:(?: {3}[^\n]*)?\n)*)/gm;
const PLAIN = /^ [^\s?:,[\]{}#&*!|>'"%@`-](?:[^:#\t]|:\S|(?<=\S)#)*$/;

const TEXTS = new Set([
  'marker',
  'prompt',
  'http',
  'body',
  'id',
  'api',
  'model',
  'previous',
  'systemId',
  'system',
  'at',
  'digest',
]);
const VALUES = new Set([
  'earlier',
  'later',
  'turn',
  'step',
  'repeat',
  'stream',
  'tools',
  'params',
  'vars',
  'values',
  'digests',
  'failed',
  'proof',
  'broke',
]);

function readText(inline: string, below: string, indent: string): string | undefined {
  if (/^ \|[-+]?$/.test(inline)) {
    const regular = below.startsWith(indent) && /\S/.test(below.charAt(indent.length));
    const lines = below.slice(indent.length).replaceAll(`\n${indent}`, '\n');
    if (inline === ' |+') return regular ? lines : undefined;
    let end = lines.length;
    while (lines[end - 1] === '\n') end--;
    return regular ? lines.slice(0, end) + (inline === ' |' ? '\n' : '') : undefined;
  }
  if (below.trim()) return undefined;
  if (inline.startsWith(' "')) return parseJson(inline) as string | undefined;
  if (/^ '[^']*(?:''[^']*)*'$/.test(inline)) return inline.slice(2, -1).replaceAll("''", "'");
  return PLAIN.test(inline) && !inline.endsWith(' ') ? inline.slice(1) : undefined;
}

function readKeys(text: string, pattern: RegExp, indent: string): Record<string, unknown> | undefined {
  const found: Record<string, unknown> = {};
  for (const [, key = '', inline = '', below = ''] of text.matchAll(pattern)) {
    if (TEXTS.has(key)) found[key] = readText(inline, below, indent);
    else if (VALUES.has(key)) found[key] = below.trim() || /^ +"/.test(inline) ? undefined : parseJson(inline);
    else if (pattern === NESTED) continue;
    else if (key === 'request' || key === 'wire')
      found[key] = inline || !/^ {2}\w/.test(below) ? undefined : readKeys(below, NESTED, '    ');
    else if (/^(mockllm|reply|finish|usage|end)$/.test(key)) continue;
    if (found[key] === undefined) return undefined;
  }
  return found;
}

/** The head of a document, or `undefined` if it takes the parser to be sure. */
export function peekHead(text: string): Head | undefined {
  const head = readKeys(text.endsWith('\n') ? text : `${text}\n`, TOP, '  ') as Head | undefined;
  return head && (head.marker ?? head.prompt ?? head.http) !== undefined ? head : undefined;
}
