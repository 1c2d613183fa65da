import { memoize } from '../base/memoize.js';
import { holdsAt, indexesOf, matchAt, matchesOf, type Stretch, withoutOverlaps } from '../base/search.js';
import { escapeRegExp } from '../base/text.js';
import { DATE, dayOf, isClockTime, type Moment, saysNow, TIME, todayIn } from './clock.js';

/** What is particular to one run of a conversation, and that no fixed pattern finds. */
export interface RunValues {
  /** Absent to leave dates and times alone. */
  moment?: Moment;
  vars: Record<string, string>;
  markers: string[];
  /** From `--mask`. A pattern with a group masks only that group. */
  masks: RegExp[];
}

/** The same for two runs of one server that mask a text alike, times of day apart. It is for a cache's key. */
export const runKey = ({ vars, markers, moment }: RunValues): string =>
  JSON.stringify([vars, markers, moment && dayOf(moment)]);

/** A per-run value in a text. */
export interface FoundValue extends Stretch {
  kind: string;
  /** What stands for it once masked, where that is more than its kind. */
  masked?: string;
}

/** The names in `vars` that are folders: the agent's, the server's, the user's home, and an unusual temp root. */
export const FOLDER_VARS = ['cwd', 'project', 'home', 'tmp'];

const SLASH = String.raw`(?:\\{1,4}|/)`;
const NAME = String.raw`[\p{L}\p{N}_@~+-]+(?:\.[\p{L}\p{N}_@~+-]+){0,8}`;

const TEMP_ROOTS = [
  String.raw`(?:/private)?/var/folders/[\w+-]+/[\w+-]+/T`,
  String.raw`[A-Za-z]:${SLASH}(?:Users${SLASH}[^\\/\n"]{1,64}${SLASH}AppData${SLASH}Local${SLASH}|Windows${SLASH})?[Tt]e?mp`,
  `/home/runner/work/_temp|[A-Z]:${SLASH}a${SLASH}_temp`,
  '(?:/private)?(?:/var)?/tmp',
];

/** A path starts a word, follows `file://`, or follows an escaped line break. */
const PATH_START = String.raw`(?<![\w.~@})-](?<!\\[nrt]))`;

/** What comes before the port of a server on this machine. */
export const LOOPBACK = String.raw`localhost:|127\.0\.0\.1:|\[::1\]:|0\.0\.0\.0:`;

/** Whether a number after some label is a port from the range that systems hand out, and so not one that was set. */
export function isAssignedPort(value: string, label: string): boolean {
  return /^\d{5}$/.test(value) && Number(value) >= 32_768 && /(?:^|[ _-])port$|Port$|PORT$/.test(label);
}

const BELOW = `(?=(${SLASH}\\.?${NAME}(?:${SLASH}${NAME}){0,7}))`;

/** The name that a path ends with. */
export const lastPart = (path: string): string =>
  path.slice(Math.max(path.lastIndexOf('/'), path.lastIndexOf('\\')) + 1);

/** Whether a path is one of the usual temp roots, which need no var to be found. */
export function isTempRoot(path: string): boolean {
  return new RegExp(`^(?:${TEMP_ROOTS.join('|')})$`).test(path);
}

export const UUID = /(?<![\da-f])[\da-f]{8}-[\da-f]{4}-[\da-f]{4}-[\da-f]{4}-[\da-f]{12}(?![\da-f])/gi;

/** Each `hint` is in every text that its pattern matches. Most texts lack it, and it is several times quicker to look for. */
const PATTERNS: { kind: string; hint: RegExp; pattern: RegExp }[] = [
  {
    kind: 'folder',
    hint: /[Tt]e?mp|var\/folders/,
    pattern: new RegExp(`${PATH_START}(?:${TEMP_ROOTS.join('|')})${BELOW}`, 'gu'),
  },
  // Agents name a project's own folder after its path, with dashes for slashes.
  { kind: 'slug', hint: /-tmp-|-var-f/, pattern: /(?<=[\\/])-(?:private-)?(?:tmp|var-folders)-[\w-]+/g },
  { kind: 'uuid', hint: /-\w{4}-\w{4}-\w{4}-/, pattern: UUID },
  { kind: 'port', hint: /:\d\d/, pattern: new RegExp(String.raw`(?<=${LOOPBACK})\d{2,5}\b`, 'g') },
];

/** The part of a name that a tool made up: by `mkdtemp`, Python's `tempfile`, pytest, or with a long number. */
const MADE_UP =
  /(?<=[-_.])(?![A-Za-z][a-z]*\d*$|\d+$|\d{4}[HQW]\d$)[A-Za-z\d]{6}$|(?<=^tmp)[a-z\d_]{8}$|(?<=^pytest-|^popen-gw)\d+$|(?<!\d)\d{13}[-_][a-z\d]{5,}$|\d{10,}/g;

/** Whether the name of a folder or file has a made-up part. A UUID is a value of its own. */
export const isMadeUp = (name: string): boolean => name.search(MADE_UP) >= 0 && !/[\da-f]{8}-[\da-f]{4}-/i.test(name);

/** Whether a name is that of a temp file, less its extension. */
export const isTempFile = (stem: string): boolean => /^tmp[a-z\d_]{8}$|\d{10}/.test(stem);

/** Files that have no extension by convention. */
const BARE_FILE = /^(?:[A-Z][a-z]+file|README|LICEN[CS]E|CHANGELOG|NOTICE|TODO|\.[a-z]+(?:rc|ignore)|\.env)$/;

/** The parts of a path below a temp root that differ between runs: its first folder, and made-up names below that. */
function findBelow(root: string, below: string, start: number, found: FoundValue[]): void {
  const names = matchesOf(/[^\\/]+/g, below);
  const last = names.at(-1)?.[0] ?? '';
  const extension = /\.[a-z][a-z\d]{0,4}$/.exec(last)?.[0];
  if (extension || BARE_FILE.test(last)) names.pop();
  const [first, ...rest] = names;
  let end = first ? first.index + first[0].length : 0;
  // A temp file has a made-up name too, but a file within a temp folder is the user's.
  if (!first && extension && isTempFile(last.slice(0, -extension.length))) end = below.length - extension.length;
  found.push({ kind: 'folder', value: root + below.slice(0, end), start });
  for (const { 0: value, index } of rest) {
    if (isMadeUp(value))
      found.push({ kind: 'name', value, start: start + root.length + index, masked: value.replace(MADE_UP, '‹name›') });
  }
}

/** A pattern for text that is shaped like the start of a marker. */
const leadOf = memoize((head) => {
  const shape = head.replace(/[A-Z]+|\d+|[^A-Z\d]+/g, (run) =>
    /\d/.test(run) ? '\\d+' : /[A-Z]/.test(run) ? '[A-Z]+' : escapeRegExp(run),
  );
  return `(?<![A-Za-z0-9](?<!\\\\[nrt]))${shape}`;
});

/** A marker's random suffix, and a pattern for what comes before it in any token shaped like that marker. */
export function markerParts(marker: string): { lead: string; suffix: string } | undefined {
  const { 1: head, 2: suffix } = /^(.*[-_:#])([A-Za-z0-9]+)\W*$/.exec(marker) ?? [];
  return head === undefined || suffix === undefined ? undefined : { lead: leadOf(head), suffix };
}

/** A pattern's group, if it has one, is the path below a temp root. */
function findPattern(text: string, kind: string, pattern: RegExp, found: FoundValue[]): void {
  for (const { 0: value, 1: below, index: start } of matchesOf(pattern, text)) {
    if (below) findBelow(value, below, start, found);
    else found.push({ kind, value, start });
  }
}

/** What must hold where a value starts and where it ends. Both are sticky, and match no characters. */
export interface Bounds {
  before?: RegExp;
  after?: RegExp;
}

/** Whether a stretch of text has these bounds. */
export const isWithin = ({ before, after }: Bounds, text: string, start: number, end: number): boolean =>
  (!before || holdsAt(before, text, start)) && (!after || holdsAt(after, text, end));

const STARTS_PATH = new RegExp(PATH_START, 'y');
/** The bounds of a folder's path. */
export const FOLDER_BOUNDS = { before: STARTS_PATH, after: /(?![\w-]|\.\w)/y };
const TEMP_ROOT_BOUNDS = { before: STARTS_PATH, after: new RegExp(BELOW, 'uy') };
const SLASHES = new RegExp(SLASH, 'y');

function boundsOfVar(name: string, value: string): Bounds {
  if (FOLDER_VARS.includes(name)) return name === 'tmp' ? TEMP_ROOT_BOUNDS : FOLDER_BOUNDS;
  return {
    before: /^\w/.test(value) ? /(?<![A-Za-z0-9])/y : undefined,
    after: /\w$/.test(value) ? /(?![A-Za-z0-9])/y : undefined,
  };
}

/** Where some parts with slashes between them end, if a text has them from a place on. */
function endOfParts(text: string, start: number, parts: string[]): number | undefined {
  let at = start;
  for (let nth = 0; nth < parts.length; nth++) {
    if (nth > 0 && !holdsAt(SLASHES, text, at)) return undefined;
    const part = parts[nth] as string;
    if (nth > 0) at = SLASHES.lastIndex;
    if (!text.startsWith(part, at)) return undefined;
    at += part.length;
  }
  return at;
}

/** Finds a var, however its slashes are written. Each test may have its own, so compiling a pattern for it would not pay. */
function findVar(text: string, name: string, value: string, found: FoundValue[]): void {
  const isFolder = FOLDER_VARS.includes(name);
  const bounds = boundsOfVar(name, value);
  const parts = value.split(/[\\/]+/);
  // A slash at its start is written with up to four characters.
  const leads = parts[0] ? [0] : [4, 3, 2, 1];
  let done = 0;
  for (const index of indexesOf(text, parts[0] || (parts[1] as string))) {
    for (const lead of leads) {
      const start = index - lead;
      const end = start < done ? undefined : endOfParts(text, start, parts);
      if (end === undefined || !isWithin(bounds, text, start, end)) continue;
      const written = text.slice(start, end);
      if (name === 'tmp') findBelow(written, matchAt(TEMP_ROOT_BOUNDS.after, text, end), start, found);
      else found.push({ kind: isFolder ? 'folder' : name, value: written, start });
      done = end;
    }
  }
}

const IN_HIDDEN_FOLDER = new RegExp(String.raw`[\\/]\.\w+${SLASH}\w+${SLASH}`);

/** Agents keep a project's state in a folder named after its path or, within their own hidden folder, its name. */
function findProjectNames(text: string, cwd: string, found: FoundValue[]): void {
  const path = cwd.replace(/[^A-Za-z0-9]/g, '-');
  if (!text.includes(path) && !IN_HIDDEN_FOLDER.test(text)) return;
  const name = path.slice(path.length - lastPart(cwd).length).toLowerCase();
  const source = String.raw`(?<=[\\/])(?:${path}|(?<=${IN_HIDDEN_FOLDER.source})${name}(?:-\d+)?)(?![\w-])`;
  if (name && text.toLowerCase().includes(name)) findPattern(text, 'slug', new RegExp(source, 'gu'), found);
}

function findInVars(text: string, vars: RunValues['vars'], found: FoundValue[]): void {
  for (const name in vars) {
    const value = vars[name] as string;
    const end = lastPart(value);
    if ((FOLDER_VARS.includes(name) ? end : value) && text.includes(end)) findVar(text, name, value, found);
  }
  if (vars.cwd) findProjectNames(text, vars.cwd, found);
}

/** Whether a text holds the value of a var. */
export function holdsVar(text: string, name: string, value: string): boolean {
  const found: FoundValue[] = [];
  findInVars(text, { [name]: value }, found);
  return found.length > 0;
}

/** Finds the tokens that are shaped like a marker, given what comes before its suffix. */
const markerPattern = memoize((lead) => new RegExp(`${lead}([A-Za-z0-9]+)`, 'gu'));

function findInMarkers(text: string, markers: string[], found: FoundValue[]): void {
  const held = markers.filter((marker) => text.includes(/[A-Za-z0-9]+(?=\W*$)/.exec(marker)?.[0] ?? ''));
  const parts = held.length === 0 ? [] : markers.flatMap((marker) => markerParts(marker) ?? []);
  const suffixes = new Set(parts.map(({ suffix }) => suffix));
  for (const lead of new Set(parts.map((part) => part.lead))) {
    for (const { 0: token, 1: value = '', index } of matchesOf(markerPattern(lead), text)) {
      if (suffixes.has(value)) found.push({ kind: 'marker', value, start: index + token.length - value.length });
    }
  }
}

const CLOCK = new RegExp(`(${DATE})|${TIME}`, 'g');

/** Every date and time has one of these. */
const CLOCK_HINT = /\d[/:]\d|\d{4}/;

const DATE_NEXT = new RegExp(`^(?: [A-Z]{2,4})?,? (?:on )?(${DATE})`);

function findOnClock(text: string, moment: Moment, found: FoundValue[]): void {
  let todayEnded = Number.NEGATIVE_INFINITY;
  const isNow = (time: string, start: number): boolean => {
    const next = DATE_NEXT.exec(text.slice(start + time.length, start + time.length + 50))?.[1];
    const besideToday =
      start - todayEnded <= ' at '.length || (next !== undefined && todayIn(next, moment) !== undefined);
    return isClockTime(time, moment, besideToday, saysNow(text.slice(Math.max(0, start - 30), start)));
  };
  for (const { 0: value, 1: date, index: start } of matchesOf(CLOCK, text)) {
    if (date ? todayIn(date, moment) === undefined : !isNow(value, start)) continue;
    found.push({ kind: date ? 'date' : 'time', value, start });
    if (date) todayEnded = start + value.length;
  }
}

/** Whether a kind of value is read off the clock. */
export const isClock = (kind: string): boolean => kind === 'date' || kind === 'time';

/** The per-run values in a text, in order. */
export function findValues(text: string, run: RunValues): FoundValue[] {
  const found: FoundValue[] = [];
  run.masks.forEach((pattern, index) => {
    for (const match of text.matchAll(pattern)) {
      const value = match[1] ?? match[0];
      if (value) found.push({ kind: `mask${index + 1}`, value, start: match.indices?.[1]?.[0] ?? match.index });
    }
  });
  findInVars(text, run.vars, found);
  for (const { kind, hint, pattern } of PATTERNS) if (hint.test(text)) findPattern(text, kind, pattern, found);
  if (run.markers.length > 0) findInMarkers(text, run.markers, found);
  if (run.moment && CLOCK_HINT.test(text)) findOnClock(text, run.moment, found);
  return withoutOverlaps(found);
}

/** The temp folder that holds a path, or nothing. */
export const tempFolderOf = memoize((path): string => {
  const found = findValues(path, { vars: {}, markers: [], masks: [] });
  const last = found.findLast(({ kind }) => kind === 'name') ?? found[0];
  return last && found[0]?.kind === 'folder' && found[0].start === 0
    ? path.slice(0, last.start + last.value.length)
    : '';
});

/** Text with each per-run value replaced by its kind. UUIDs are numbered, so "A is A" differs from "A is B". */
export function mask(text: string, run: RunValues, found = findValues(text, run)): string {
  const uuids = new Map<string, number>();
  let masked = '';
  let at = 0;
  for (const { kind, value, start, masked: form } of found) {
    if (kind === 'uuid' && !uuids.has(value)) uuids.set(value, uuids.size + 1);
    masked += text.slice(at, start) + (form ?? `‹${kind}${kind === 'uuid' ? uuids.get(value) : ''}›`);
    at = start + value.length;
  }
  // The rest of a path is the same on every system, whichever way its slashes lean.
  return at === 0 ? text : (masked + text.slice(at)).replace(/‹folder›\\[^\s"]*/g, (path) => path.replace(/\\+/g, '/'));
}
