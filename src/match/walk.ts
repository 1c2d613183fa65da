import { matchAt } from '../base/search.js';
import { escapeRegExp } from '../base/text.js';
import type { Mark } from '../cassette/exchange.js';
import { isClockTime, isRecentStamp, STAMP, TIME_SUFFIX } from '../request/clock.js';
import { isBrief, isMeasured, SPAN } from '../request/elapsed.js';
import { areGenerated, mayBeIds } from '../request/ids.js';
import { labelBefore, namesCode, namesId, nounOf } from '../request/labels.js';
import { isAssignedPort, type RunValues } from '../request/masks.js';
import { REDACTED } from '../secrets/redactor.js';
import { hasKeyShape, looksRandom } from '../secrets/shapes.js';
import { type Fork, forkAfter, Scanner, type Span, tokenPattern, tokensAt } from './forks.js';
import { isLookalike } from './lookalikes.js';
import { markFor, VALUE, valueFor } from './marks.js';
import { isId, isLabelOf, isSmall, type KnownPairs, type MovedFolder, type Pair } from './pairing.js';

// Reads a recorded and a live text side by side. Patterns run only where the two part.

/**
 * Whose text it is, which decides what may differ in it. In the user's `words`: masks, marks and known pairs. In the
 * `body` of a request that is no conversation: also a generated id under a key that names one. In the `history` of the
 * model's replies: any generated id. In other `data`: also serial ids and elapsed times.
 */
export type Source = 'words' | 'body' | 'history' | 'data';

/** What is the same throughout the alignment of one part of a request. */
export interface Alignment {
  source: Source;
  runs: [recorded: RunValues, live: RunValues];
  /** The pairs found in earlier parts and requests. */
  known: KnownPairs;
  marks: Mark[];
  turn: number;
  /** Whether a value that differs for no known reason becomes a new mark. */
  learning?: boolean;
}

/** Where a text stands: under which JSON key, the thing that its object or its tool is about, and whether inside a list. */
export interface Surroundings {
  key?: string;
  owner?: string;
  listed?: boolean;
}

/** A pair that spans a fork. */
type Bridge = Pair & Span;

const TOKENS = {
  name: tokenPattern(/[\w.-]*/, /[\w.-]*\w/),
  id: tokenPattern(/[\w-]*/, /[\w-]+/),
  idPart: tokenPattern(/[A-Za-z\d]*/, /[A-Za-z\d]+/),
  timeOfDay: tokenPattern(/[\d:]*/, /\d\d?:\d\d(?::\d\d)?/),
  stamp: tokenPattern(/[A-Z][a-z]{0,2}(?: [ \d]?\d?(?: [\d:]*)?)?(?<!\dT)|(?:\d{8}[T_-])?\d*/, STAMP),
  timeSuffix: tokenPattern(/[.,]\d*| [A-Z]{0,4}(?:[+-]\d*)?|/, TIME_SUFFIX),
  span: tokenPattern(/(?:\d[\d.]*(?: ?[mnµμu]?s[a-z]*| )?)?/, SPAN),
  value: tokenPattern(/(?:[\p{L}\p{N}_][-.:@+]?)*/u, VALUE),
  slashes: tokenPattern(/\\*/, /\\+|\//),
  space: tokenPattern(/[ \t]*/, /[ \t]*/),
  number: tokenPattern(/[\d.]*/, /\d+(?:\.\d+)*/),
};

/** Node's warnings and syslog's lines give a pid without saying so. */
const UNNAMED_PID = /^\(node:\d+\)|^.{0,4}\w\[\d{3,}\]: /;

const DUMMY = /(?<![a-z])(?:mock|test|dummy|fake)/i;
const NO_VALUE = /^(?:null|undefined|none|nan)$/i;

/** Whether a number is part of a decimal, a date or a version. */
function isInFigure({ recorded, at }: Fork, { from, back }: Span): boolean {
  const [start, end] = [at - back, at - back + from.length];
  const isJoined =
    /\d[.,:]$/.test(recorded.slice(Math.max(0, start - 2), start)) || /^[.,:]\d/.test(recorded.slice(end, end + 2));
  return isJoined && /^\d+$/.test(from);
}

/** Spacing that pads columns or ends lines. Indentation is content. */
function padding(fork: Fork): Bridge | undefined {
  const { recorded, live, at, liveAt } = fork;
  const space = tokensAt(fork, TOKENS.space);
  const { from, to, back } = space;
  const endsLine = [recorded[at - back + from.length], live[liveAt - back + to.length]].every(
    (char = '\n') => char === '\n',
  );
  const isPadding = from && to && at > back && recorded[at - back - 1] !== '\n';
  return from !== to && (endsLine || isPadding) ? { kind: 'spelling', ...space } : undefined;
}

/** One whole number, written as `24` and as `24.0`. */
function trailingZeros(fork: Fork): Bridge | undefined {
  const number = tokensAt(fork, TOKENS.number);
  const [was, is] = [number.from, number.to].map((text) => /^(\d+)(?:\.0+)?$/.exec(text)?.[1]);
  const isVersion = /[A-Za-z]/.test(fork.recorded[fork.at - number.back - 1] ?? '');
  return was && was === is && !isVersion && number.from !== number.to ? { kind: 'spelling', ...number } : undefined;
}

/** The one of some folders that a fork lies in. */
function folderAt({ recorded, live, at, liveAt, shared }: Fork, folders: MovedFolder[]): MovedFolder | undefined {
  for (const folder of folders) {
    const { pair, back } = folder;
    if (back <= shared && recorded.startsWith(pair.from, at - back) && live.startsWith(pair.to, liveAt - back))
      return folder;
    // A path that is given relative to the root has no slash before it.
    const [from, to] = [pair.from.slice(1), pair.to.slice(1)];
    const isFromRoot = from.includes('/') && back > 0 && back - 1 <= shared && recorded.startsWith(from, at - back + 1);
    if (isFromRoot && live.startsWith(to, liveAt - back + 1)) return { pair: { ...pair, from, to }, back: back - 1 };
  }
  return undefined;
}

/** Whether two texts differ only by folders that are already paired, so that a walk would learn nothing from them. */
export function differOnlyBy(folders: MovedFolder[], recorded: string, live: string): boolean {
  for (let fork = forkAfter(recorded, live, 0, 0); fork; ) {
    const folder = folderAt(fork, folders);
    if (!folder || !folders.includes(folder)) return false;
    const { pair, back } = folder;
    fork = forkAfter(recorded, live, fork.at - back + pair.from.length, fork.liveAt - back + pair.to.length);
  }
  return true;
}

class Walk {
  readonly #rules: Alignment;
  readonly #around: Surroundings;
  readonly #scanners: [Scanner, Scanner];
  readonly pairs: Pair[] = [];

  constructor(recorded: string, live: string, rules: Alignment, around: Surroundings) {
    this.#rules = rules;
    this.#around = around;
    this.#scanners = [new Scanner(recorded, rules.runs[0]), new Scanner(live, rules.runs[1])];
  }

  #label({ recorded, at }: Fork, back: number): string {
    const start = at - back;
    if (UNNAMED_PID.test(recorded.slice(Math.max(0, start - 6), start + 10))) return 'pid';
    return labelBefore(recorded, start) || (this.#around.key ?? '');
  }

  /** A folder that is already paired. Most forks are one, so this spares most searches. */
  #knownFolder(fork: Fork): Bridge | undefined {
    const folder = this.#rules.source === 'words' ? undefined : folderAt(fork, this.#rules.known.folders);
    return folder && { ...folder.pair, back: folder.back };
  }

  #masked(fork: Fork): Bridge | undefined {
    for (const was of this.#scanners[0].around(fork.at)) {
      const back = fork.at - was.start;
      const is = this.#scanners[1].around(fork.liveAt).find(({ start }) => fork.liveAt - start === back);
      if (!is || back > fork.shared || is.kind !== was.kind || is.masked !== was.masked || is.value === was.value)
        continue;
      if (this.#rules.source === 'words' && isLookalike([fork.recorded, was], [fork.live, is], this.#rules.turn))
        continue;
      return { kind: was.kind, from: was.value, to: is.value, back };
    }
    // One of two made-up names in a temp folder may read as a word by chance.
    const isName = [fork.at, fork.liveAt].some((at, side) =>
      this.#scanners[side]?.around(at).some(({ kind }) => kind === 'name'),
    );
    const name = isName ? tokensAt(fork, TOKENS.name) : undefined;
    return name && name.from.slice(0, -6) === name.to.slice(0, -6) ? { kind: 'name', ...name } : undefined;
  }

  /** A time that the masks leave alone: a time of day in a reply, or a stamp in a listing or a file's name. */
  #time(fork: Fork): Bridge | undefined {
    const { source, runs } = this.#rules;
    const time = tokensAt(fork, source === 'history' ? TOKENS.timeOfDay : TOKENS.stamp);
    const isNow = (text: string, { moment }: RunValues): boolean => {
      if (!text || !moment) return false;
      return source === 'history' ? isClockTime(text, moment, false, true) : isRecentStamp(text, moment);
    };
    return isNow(time.from, runs[0]) && isNow(time.to, runs[1]) ? { kind: 'time', ...time } : undefined;
  }

  /** The fraction or the offset that follows the present time. */
  #timeSuffix(fork: Fork): Bridge | undefined {
    const suffix = tokensAt(fork, TOKENS.timeSuffix);
    // A fraction of zero may be left out.
    const isOnBoth = (suffix.from !== '' && suffix.to !== '') || (suffix.from + suffix.to).startsWith('.');
    const followsTime = (side: 0 | 1, at: number): boolean =>
      this.#scanners[side].around(at).some(({ kind, start, value }) => kind === 'time' && start + value.length === at);
    const fits = isOnBoth && followsTime(0, fork.at - suffix.back) && followsTime(1, fork.liveAt - suffix.back);
    return fits ? { kind: 'spelling', ...suffix } : undefined;
  }

  /** A value that is paired elsewhere. A small number must also be used as that id. */
  #known(fork: Fork, token: Span): Bridge | undefined {
    const pair = token.from ? this.#rules.known.find(token.from, token.to) : undefined;
    if (!pair) return undefined;
    const isUsedAsId = (): boolean =>
      fork.recorded[fork.at - token.back - 1] === '#' || isLabelOf(pair, this.#label(fork, token.back));
    return !isSmall(pair) || this.#rules.source === 'history' || isUsedAsId() ? { ...pair, ...token } : undefined;
  }

  /** An id that is known from elsewhere, or by its look, or by its key. It may follow a `-` or `_` in a longer name. */
  #id(fork: Fork): Bridge | undefined {
    const { source } = this.#rules;
    const [whole, part] = [tokensAt(fork, TOKENS.id), tokensAt(fork, TOKENS.idPart)];
    const known = this.#known(fork, whole) ?? this.#known(fork, part);
    const { from, to, back } = whole;
    if (known || source === 'words' || !from || !to || isInFigure(fork, whole)) return known;
    const label = this.#label(fork, back);
    if (namesCode(label) || /^sku[-_]/i.test(from)) return undefined;
    if (source === 'body') return namesId(label) && areGenerated(from, to) ? { kind: 'id', ...whole } : undefined;
    if (source === 'data' && isAssignedPort(from, label) && isAssignedPort(to, label))
      return { kind: 'port', ...whole };
    if ((source === 'data' && namesId(label) && mayBeIds(from, to)) || areGenerated(from, to))
      return { kind: 'id', ...whole };
    return part.from !== from && areGenerated(part.from, part.to) ? { kind: 'id', ...part } : undefined;
  }

  #elapsed(fork: Fork): Bridge | undefined {
    const span = tokensAt(fork, TOKENS.span);
    if (this.#rules.source !== 'data' || !span.from || !span.to) return undefined;
    const label = this.#label(fork, span.back);
    const both = [span.from, span.to];
    const fits = /\d$/.test(span.from) === /\d$/.test(span.to) && both.some((one) => isMeasured(one, label));
    return fits && both.every((one) => isBrief(one, label)) ? { kind: 'elapsed', ...span } : undefined;
  }

  /** A value that the cassette marks as per-run, or that is to be marked now. */
  #marked(fork: Fork): Bridge | undefined {
    const { marks, learning, known } = this.#rules;
    const token = tokensAt(fork, TOKENS.value);
    const { from, to, back } = token;
    if (!from || !to || from === to || NO_VALUE.test(to)) return undefined;
    const after = this.#label(fork, back);
    const isMarked = marks.some((mark) => valueFor(mark, after, from, to)) || known.find(from, to)?.kind === 'learned';
    if (isMarked) return { kind: 'learned', ...token };
    const mark = learning ? markFor(after, from, to) : undefined;
    return mark && { kind: 'learned', ...token, mark };
  }

  /** What was redacted from the recording stands for any one value, such as the dummy key of a replay. */
  #secret({ recorded, live, at, liveAt }: Fork): Bridge | undefined {
    if (!recorded.startsWith(REDACTED, at)) return undefined;
    const next = recorded[at + REDACTED.length] ?? ' ';
    const to = matchAt(new RegExp(String.raw`[^\s"'${escapeRegExp(next)}]+`, 'y'), live, liveAt);
    // Among the user's words, it must be some key: any other word would make another question of it.
    const fits =
      this.#rules.source === 'words' ? hasKeyShape(to) || looksRandom(to) || DUMMY.test(to) : to && !NO_VALUE.test(to);
    return fits ? { kind: 'secret', from: REDACTED, to, back: 0 } : undefined;
  }

  /** The way that the slashes lean in a path that has moved. */
  #slashes(fork: Fork): Bridge | undefined {
    const slashes = tokensAt(fork, TOKENS.slashes);
    const fits = slashes.from && slashes.to && this.pairs.at(-1)?.kind === 'folder';
    return fits ? { kind: 'spelling', ...slashes } : undefined;
  }

  /** The pair that explains a fork, if any does. */
  bridge(fork: Fork): Bridge | undefined {
    const isUsers = this.#rules.source === 'words' || this.#rules.source === 'body';
    const bridge =
      this.#knownFolder(fork) ??
      this.#masked(fork) ??
      (isUsers ? undefined : (this.#time(fork) ?? this.#timeSuffix(fork))) ??
      this.#id(fork) ??
      this.#elapsed(fork) ??
      this.#secret(fork) ??
      this.#slashes(fork) ??
      (isUsers ? undefined : (padding(fork) ?? trailingZeros(fork))) ??
      this.#marked(fork);
    if (!bridge || bridge.from === bridge.to) return undefined;
    const { back, ...pair } = bridge;
    if (pair.kind === 'spelling') return bridge;
    if (!('noun' in pair) && /^\d+$/.test(pair.from)) {
      const { owner, listed } = this.#around;
      pair.noun = nounOf(this.#label(fork, back)) ?? owner;
      pair.listed = listed;
    }
    this.pairs.push(pair);
    return bridge;
  }
}

/** The pairs of per-run values by which two texts differ, or `undefined` if they differ in more or in one that is `refused`. */
export function walk(
  recorded: string,
  live: string,
  rules: Alignment,
  around: Surroundings,
  refused?: (pair: Pair) => boolean,
): Pair[] | undefined {
  const state = new Walk(recorded, live, rules, around);
  for (let fork = forkAfter(recorded, live, 0, 0); fork; ) {
    const bridge = state.bridge(fork);
    if (!bridge || refused?.(bridge)) return undefined;
    const [step, liveStep] = [bridge.from.length - bridge.back, bridge.to.length - bridge.back];
    if (step < 0 || liveStep < 0 || step + liveStep === 0) return undefined;
    fork = forkAfter(recorded, live, fork.at + step, fork.liveAt + liveStep);
  }
  return state.pairs;
}

/**
 * The same for texts that differ only by folders, dates and the like, as most do. Those need no look at their structure,
 * which tells what an id or a number belongs to, and no search for secrets.
 */
export function walkWithoutIds(
  recorded: string,
  live: string,
  rules: Alignment,
  around: Surroundings,
): Pair[] | undefined {
  const needsMore = (pair: Pair): boolean =>
    isId(pair) || pair.kind === 'secret' || (pair.kind !== 'spelling' && /^\d+$/.test(pair.from));
  return walk(recorded, live, { ...rules, learning: false }, around, needsMore);
}
