import { lazy } from '../base/lazy.js';
import { memoize } from '../base/memoize.js';
import { type Moment, spellDay, todayIn } from '../request/clock.js';
import {
  type Bounds,
  FOLDER_BOUNDS,
  isClock,
  isMadeUp,
  isTempFile,
  LOOPBACK,
  lastPart,
  markerParts,
  type RunValues,
  tempFolderOf,
} from '../request/masks.js';
import type { Pair } from './pairing.js';

// The ways in which a reply may spell a masked value, and where each spelling is that value and not part of something else.

const singleSlashes = (path: string): string => path.replace(/\\+/g, '\\');

const spellFolder = memoize((folder): string[] => {
  const path = singleSlashes(folder);
  return [
    path,
    path.replaceAll('\\', '\\\\'),
    path.replaceAll('\\', '/'),
    path.replace(/[^A-Za-z0-9]/g, '-'),
    encodeURIComponent(path.toWellFormed()),
    lastPart(folder),
    tempFolderOf(path),
  ];
});

/**
 * The ways in which a reply may spell a value, in an order that is the same for all values of its kind.
 */
function spellingsOf(kind: string, value: string, moment?: Moment): string[] {
  if (kind === 'folder') return spellFolder(value);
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

const BEFORE_PORT = String.raw`${LOOPBACK}|[Pp]ort |\s:`;
const SHORT_PORT = new RegExp(`(?<=${BEFORE_PORT})`, 'y');
const LONG_PORT = new RegExp(String.raw`(?<=${BEFORE_PORT}|(?<![A-Za-z\d]|[\w\]]:))`, 'y');
const ENDS_WORD = /(?![A-Za-z0-9])/y;
const ENDS_NAME = /(?![\w-])/y;

/** The bounds within which a spelling stands by itself. */
function boundsOf(kind: string, spelling: string, markers: string[]): Bounds {
  if (kind === 'marker') {
    const leads = new Set(markers.flatMap((marker) => markerParts(marker)?.lead ?? []));
    return { before: new RegExp(`(?<=${[...leads].join('|')})`, 'y'), after: ENDS_WORD };
  }
  if (kind === 'slug' && !spelling.startsWith('-')) return { before: /(?<=\.\w+[\\/]+\w+[\\/]+)/y, after: ENDS_NAME };
  if (kind === 'port') return { before: spelling.length < 5 ? SHORT_PORT : LONG_PORT, after: /\b/y };
  if (kind === 'folder' && /[\\/%]/.test(spelling))
    return isTempFile(lastPart(spelling)) ? { ...FOLDER_BOUNDS, after: ENDS_NAME } : FOLDER_BOUNDS;
  const before = /^[A-Za-z0-9]/.test(spelling) ? /(?<![A-Za-z0-9](?<!\\[nrt]|\dT))/y : undefined;
  if (isClock(kind)) return { before, after: /(?!\d)/y };
  return { before, after: /[A-Za-z0-9]$/.test(spelling) ? ENDS_WORD : undefined };
}

/** What takes the place of one spelling of a pair's recorded value, and the bounds within which that stands by itself. */
export interface Replacement {
  pair: Pair;
  to: string;
  bounds: Bounds;
}

/** One way to spell a pair's recorded value. */
export interface Respelling {
  from: string;
  /** What a text must hold to have `from`, even with its backslashes escaped. */
  tail: string;
  /** There is none if the spelling could also mean something else. */
  replacement(): Replacement | undefined;
}

/** Those of folders and dates, which are many. Every step of a conversation has the same pairs of these. */
const remembered = new WeakMap<Pair, Respelling[]>();

/** The ways in which a reply may spell a pair. */
export function respellingsOf(pair: Pair, [then, now]: [RunValues, RunValues]): Respelling[] {
  const known = remembered.get(pair);
  if (known) return known;
  const { kind } = pair;
  const { markers } = then;
  const targets = lazy(() => spellingsOf(kind, pair.to, now.moment));
  const all = spellingsOf(kind, pair.from, then.moment).map((from, index) => {
    const replacement = lazy(() => {
      const to = from && isDistinct(kind, from, pair.from) && targets()[index];
      return to ? { pair, to, bounds: boundsOf(kind, from, markers) } : undefined;
    });
    return { from, tail: from.slice(from.lastIndexOf('\\') + 1), replacement };
  });
  if (kind === 'folder' || kind === 'date') remembered.set(pair, all);
  return all;
}

/** What comes before the path of a URL: a method, an attribute or key for a link, a query, a link in Markdown. */
const BEFORE_URL =
  /(?:\b(?:GET|POST|PUT|PATCH|DELETE|HEAD)|(?:ur[il]|href|link|route|endpoint|redirect|location|goto|fetch|navigate)\w*(?: is| to| at)?|(?:src|action)=|[?&]\w+=|\]\()[\s"'`:=(\\]*$/i;
const BEFORE_PAGE = /\b(?:visit|(?:go|browse|head|sent|back) to|(?:log|sign) ?in at|page(?: at| is)?)[\s"'`:]*$/i;

/** Whether a folder of one name, such as `/app`, is here the start of a URL's path and no folder. */
export function startsUrl(folder: string, before: string, after: string): boolean {
  if (!/^\/[^/]+$/.test(folder)) return false;
  const [, path = '', next = ''] = /^([\w/.-]*\w|)(.*)/s.exec(after) ?? [];
  const isPage = BEFORE_PAGE.test(before) || /^(?:\?\w+=|[`"']? (?:page|route|url|endpoint))/i.test(next);
  return BEFORE_URL.test(before) || (isPage && !/\.\w+$/.test(path));
}
