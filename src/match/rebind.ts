import { parseJson } from '../base/json.js';
import { escapeRegExp } from '../base/text.js';
import type { QuotedValue, Wire } from '../cassette/exchange.js';
import type { Block, Reply } from '../protocols/dialect.js';
import { type Moment, spellDay, todayIn } from '../request/clock.js';
import { isClock, isMadeUp, isTempFile, LOOPBACK, markerParts, PATH_START, tempFolderOf } from '../request/masks.js';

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

/** Whether a folder's name was generated, and so could not be an ordinary word or the name of a project. */
function isGenerated(path: string): boolean {
  const name = lastPart(path);
  const readsAsWords = name.split(/[-_.]/).every((word) => /^[A-Za-z][a-z]*\d?$/.test(word));
  return name.length >= 8 && !readsAsWords && (isMadeUp(name) || tempFolderOf(path) === path);
}

/** The first two numbers of a date with slashes, which may be its day and month either way round. */
const dayAndMonth = (date: string): number[] => /(?<![\d/])(\d\d?)\/(\d\d?)\//.exec(date)?.slice(1).map(Number) ?? [];

/** Whether a spelling can only mean the value. */
function isDistinct(kind: string, spelling: string, value: string): boolean {
  if (kind === 'date') {
    const [first = 0, second = 0] = dayAndMonth(spelling);
    return first === second || first > 12 || second > 12 || first === dayAndMonth(value)[0];
  }
  if (kind !== 'folder') return true;
  return spelling === lastPart(value) ? isGenerated(singleSlashes(value)) : /[\\/%]|^-\w+-|^[A-Za-z]--/.test(spelling);
}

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
      (spellingsOf(kind, value, moment).some((one) => one && text.includes(one) && isDistinct(kind, one, value))
        ? 0
        : 3);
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
  if (kind === 'port')
    return `(?<=${LOOPBACK}|[Pp]ort |\\s:${spelling.length < 5 ? '' : String.raw`|(?<![A-Za-z\d]|[\w\]]:)`})${text}\\b`;
  if (kind === 'folder' && /[\\/%]/.test(spelling))
    return `${PATH_START}${text}(?![\\w-]${isTempFile(lastPart(spelling)) ? '' : String.raw`|\.\w`})`;
  const before = /^[A-Za-z0-9]/.test(spelling) ? String.raw`(?<![A-Za-z0-9](?<!\\[nrt]|\dT))` : '';
  if (isClock(kind)) return `${before}${text}(?!\\d)`;
  return `${before}${text}${/[A-Za-z0-9]$/.test(spelling) ? '(?![A-Za-z0-9])' : ''}`;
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

/** What comes before the path of a URL: a method, an attribute or key for a link, a query, a link in Markdown. */
const BEFORE_URL =
  /(?:\b(?:GET|POST|PUT|PATCH|DELETE|HEAD)|(?:ur[il]|href|link|route|endpoint|redirect|location|goto|fetch|navigate)\w*(?: is| to| at)?|(?:src|action)=|[?&]\w+=|\]\()[\s"'`:=(\\]*$/i;
const BEFORE_PAGE = /\b(?:visit|(?:go|browse|head|sent|back) to|(?:log|sign) ?in at|page(?: at| is)?)[\s"'`:]*$/i;

/** Whether a folder of one name, such as `/app`, is here the start of a URL's path and no folder. */
function startsUrl(folder: string, before: string, after: string): boolean {
  if (!/^\/[^/]+$/.test(folder)) return false;
  const [, path = '', next = ''] = /^([\w/.-]*\w|)(.*)/s.exec(after) ?? [];
  const isPage = BEFORE_PAGE.test(before) || /^(?:\?\w+=|[`"']? (?:page|route|url|endpoint))/i.test(next);
  return BEFORE_URL.test(before) || (isPage && !/\.\w+$/.test(path));
}

const patterns = new WeakMap<object, { key: string; pattern: RegExp }>();

/**
 * A rebinder. The pattern for the recorded values is kept with `owner`, since only the live values change. A spelling
 * of a date or time stays as it is if it `isContent`.
 */
export function createRebinder(
  owner: object,
  rebindings: Rebinding[],
  markers: string[],
  moments: [Moment | undefined, Moment | undefined],
  isContent: (spelling: string) => boolean,
): Rebinder {
  const replacements = new Map<string, string>();
  const kinds = new Map<string, string>();
  for (const { kind, from, to } of rebindings) {
    const targets = spellingsOf(kind, to, moments[1]);
    spellingsOf(kind, from, moments[0]).forEach((spelling, index) => {
      const target = targets[index];
      if (!spelling || !target || replacements.has(spelling) || !isDistinct(kind, spelling, from)) return;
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
  const text = (source: string, lead = ''): string => {
    const rebound = source.replace(pattern, (found, at: number) => {
      const [before, after] = [
        lead + source.slice(Math.max(0, at - 40), at),
        source.slice(at + found.length, at + 200),
      ];
      const stays = isClock(kinds.get(found) ?? '') ? isContent(found) : startsUrl(found, before, after);
      return stays ? found : (replacements.get(found) ?? found);
    });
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
      const after = text(before, source.slice(Math.max(0, at - 40), at));
      return after === before ? token : JSON.stringify(after);
    });
  return { text, json };
}

/** Text with its values rebound. What was JSON, whole or in a code fence, is still JSON. */
function rebindText(source: string, { text, json }: Rebinder): string {
  const isJson = (part: string): boolean => /^\s*[{[]/.test(part) && parseJson(part) !== undefined;
  if (isJson(source)) return json(source);
  return source
    .split(/(```(?:json)?)/)
    .map((part) => (isJson(part) ? json(part) : text(part)))
    .join('');
}

/**
 * A reply's blocks with their values rebound. Signed reasoning must come back byte for byte, so it is left alone, as is
 * all reasoning beside encrypted reasoning: one item may be several blocks.
 */
export function rebindBlocks(blocks: Block[], rebinder: Rebinder): Block[] {
  const { text, json } = rebinder;
  const encrypted = blocks.some((block) => block.encrypted);
  return blocks.map((block) => {
    const rebound = { ...block };
    if (block.text) rebound.text = rebindText(block.text, rebinder);
    if (block.refusal) rebound.refusal = text(block.refusal);
    if (block.reasoning && !block.signature && !encrypted) rebound.reasoning = text(block.reasoning);
    if (block.args) rebound.args = /^\s*[{["]/.test(block.args) ? json(block.args) : text(block.args);
    return rebound;
  });
}
