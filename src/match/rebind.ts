import { parseJson } from '../base/json.js';
import { escapeRegExp } from '../base/text.js';
import type { QuotedValue, Wire } from '../cassette/exchange.js';
import type { Block, Reply } from '../dialects/dialect.js';
import { type Moment, spellDay, todayIn } from './clock.js';
import { markerParts, tempFolderOf } from './masks.js';

/** A recorded value, and the value that a reply gets in its place. */
export interface Rebinding {
  kind: string;
  from: string;
  to: string;
}

const singleSlashes = (path: string): string => path.replace(/\\+/g, '\\');
const lastPart = (path: string): string => path.split(/[\\/]/).at(-1) ?? '';

const PATH_SPELLINGS: ((path: string) => string)[] = [
  (path) => path,
  (path) => path.replaceAll('\\', '\\\\'),
  (path) => path.replaceAll('\\', '/'),
  (path) => path.replace(/[^A-Za-z0-9]/g, '-'),
  (path) => encodeURIComponent(path.toWellFormed()),
];

/**
 * The ways in which a reply may spell a value, in an order that is the same for all values of its kind.
 */
export function spellingsOf(kind: string, value: string, moment?: Moment): string[] {
  if (kind === 'folder') {
    const name = lastPart(value);
    const path = singleSlashes(value);
    return [...PATH_SPELLINGS.map((spell) => spell(path)), name, tempFolderOf(path)];
  }
  if (kind === 'date') {
    const day = moment && todayIn(value, moment);
    return day === undefined ? [value] : [value, ...spellDay(day)];
  }
  if (kind === 'time') return [value, /^\d+:\d\d:\d\d/.exec(value)?.[0] ?? '', /^\d+:\d\d/.exec(value)?.[0] ?? ''];
  return [value, JSON.stringify(value).slice(1, -1)];
}

/** A folder's own name is replaced only if it could not be an ordinary word. */
const isDistinct = (kind: string, spelling: string): boolean =>
  kind !== 'folder' ||
  /[\\/%]/.test(spelling) ||
  (spelling.length >= 8 && /\d|.[A-Z]/.test(spelling)) ||
  /^-\w+-/.test(spelling);

/** All the text of a reply in which a value could be rebound. */
export function replyText({ blocks }: Reply, { shapes = [], repeats = [], noise }: Wire = {}): string {
  const said = blocks.flatMap(({ text, reasoning, refusal, args }) => [text, reasoning, refusal, args]);
  return [...said, ...shapes.filter((shape) => typeof shape === 'string'), ...repeats, noise].join('\n');
}

/** The values that some text quotes, in any spelling. */
export function quotedIn(text: string, values: QuotedValue[], moment?: Moment): QuotedValue[] {
  const seen = new Map<string, number>();
  return values.filter(({ kind, value }) => {
    // A value's first few places are enough to find its counterpart.
    const places =
      seen.get(value) ??
      (spellingsOf(kind, value, moment).some((one) => one && isDistinct(kind, one) && text.includes(one)) ? 0 : 3);
    seen.set(value, places + 1);
    return places < 3;
  });
}

/** Replaces recorded values in text. */
export interface Rebinder {
  text(text: string): string;
  /** For text that holds JSON strings: each is decoded, rebound and encoded again. */
  json(text: string): string;
}

function patternOf(kind: string, spelling: string, markers: string[]): string {
  const text = escapeRegExp(spelling);
  if (kind === 'marker') {
    const leads = new Set(markers.flatMap((marker) => markerParts(marker)?.lead ?? []));
    return `(?<=${[...leads].join('|')})${text}(?![A-Za-z0-9])`;
  }
  if (kind === 'slug' && !spelling.startsWith('-')) return String.raw`(?<=\.\w+[\\/]+\w+[\\/]+)${text}(?![\w-])`;
  if (kind === 'port' && spelling.length < 5) return `(?<=[\\w\\]]:|[Pp]ort )${text}\\b`;
  const before = /^[A-Za-z0-9]/.test(spelling) ? String.raw`(?<![A-Za-z0-9](?<!\\[nrt]|\dT))` : '';
  if (kind === 'date' || kind === 'time') return `${before}${text}(?!\\d)`;
  return `${before}${text}${/[A-Za-z0-9]$/.test(spelling) ? '(?![A-Za-z0-9])' : ''}${kind === 'folder' && /[\\/]/.test(spelling) ? '(?![_-])' : ''}`;
}

/** Finds paths that were recorded on Windows and now lie elsewhere, so that the rest of their slashes must turn. */
function pathsToTurn(rebindings: Rebinding[]): RegExp | undefined {
  const folders = rebindings.filter(
    ({ kind, from, to }) => kind === 'folder' && from.includes('\\') && to.startsWith('/'),
  );
  if (folders.length === 0) return undefined;
  return new RegExp(
    String.raw`(?:${folders.map(({ to }) => escapeRegExp(to)).join('|')})(?:\\+[\p{L}\p{N}_.@~+*-]+)+`,
    'gu',
  );
}

const patterns = new WeakMap<object, { key: string; pattern: RegExp }>();

/** A rebinder. The pattern for the recorded values is kept with `owner`, since only the live values change. */
export function createRebinder(
  owner: object,
  rebindings: Rebinding[],
  markers: string[],
  moments: [Moment | undefined, Moment | undefined],
): Rebinder {
  const replacements = new Map<string, string>();
  const kinds = new Map<string, string>();
  for (const { kind, from, to } of rebindings) {
    const targets = spellingsOf(kind, to, moments[1]);
    spellingsOf(kind, from, moments[0]).forEach((spelling, index) => {
      const target = targets[index];
      if (!spelling || !target || replacements.has(spelling) || !isDistinct(kind, spelling)) return;
      replacements.set(spelling, target);
      kinds.set(spelling, kind);
    });
  }
  const key = [...kinds.keys()].join('\0');
  let held = patterns.get(owner);
  if (held?.key !== key) {
    const sources = [...kinds]
      .sort(([a], [b]) => b.length - a.length)
      .map(([spelling, kind]) => patternOf(kind, spelling, markers));
    held = { key, pattern: new RegExp(sources.join('|') || '(?!)', 'g') };
    patterns.set(owner, held);
  }
  const { pattern } = held;
  const leaning = pathsToTurn(rebindings);
  const text = (source: string): string => {
    const rebound = source.replace(pattern, (found) => replacements.get(found) ?? found);
    return leaning && rebound !== source ? rebound.replace(leaning, (path) => path.replace(/\\+/g, '/')) : rebound;
  };
  const json = (source: string): string =>
    source.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|(?<=[:,[] ?)\d+(?=\s*[,}\]])/g, (token, at: number) => {
      if (!token.startsWith('"')) {
        const number = /port": ?$/i.test(source.slice(Math.max(0, at - 7), at)) ? replacements.get(token) : text(token);
        return number && /^\d+$/.test(number) ? number : token;
      }
      const before = token.includes('\\') ? parseJson(token) : token.slice(1, -1);
      if (typeof before !== 'string') return token;
      const after = text(before);
      return after === before ? token : JSON.stringify(after);
    });
  return { text, json };
}

/** A block with its values rebound. Signed reasoning must come back byte for byte, so it is left alone. */
export function rebindBlock(block: Block, { text, json }: Rebinder): Block {
  const rebound = { ...block };
  if (block.text) rebound.text = text(block.text);
  if (block.refusal) rebound.refusal = text(block.refusal);
  if (block.reasoning && !block.signature && !block.encrypted) rebound.reasoning = text(block.reasoning);
  if (block.args) rebound.args = /^\s*[{["]/.test(block.args) ? json(block.args) : text(block.args);
  return rebound;
}
