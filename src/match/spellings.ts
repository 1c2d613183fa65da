import { escapeRegExp } from '../base/text.js';
import { type Moment, spellDay, todayIn } from '../request/clock.js';
import { isClock, isMadeUp, isTempFile, LOOPBACK, markerParts, PATH_START, tempFolderOf } from '../request/masks.js';

// The ways in which a reply may spell a masked value, and where each spelling is that value and not part of something else.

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
export function isDistinct(kind: string, spelling: string, value: string): boolean {
  if (kind === 'date') {
    const [first = 0, second = 0] = dayAndMonth(spelling);
    return first === second || first > 12 || second > 12 || first === dayAndMonth(value)[0];
  }
  if (kind !== 'folder') return true;
  return spelling === lastPart(value) ? isGenerated(singleSlashes(value)) : /[\\/%]|^-\w+-|^[A-Za-z]--/.test(spelling);
}

/** A pattern for a spelling where it stands by itself. */
export function patternOf(kind: string, spelling: string, markers: string[]): string {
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
