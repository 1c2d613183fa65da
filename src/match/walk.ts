import { escapeRegExp } from '../base/text.js';
import type { Mark } from '../cassette/exchange.js';
import { isClockTime } from '../request/clock.js';
import {
  areGenerated,
  ELAPSED,
  isMeasured,
  labelBefore,
  mayBeId,
  namesElapsed,
  namesId,
  nounOf,
} from '../request/ids.js';
import { type FoundValue, findValues, type RunValues } from '../request/masks.js';
import { REDACTED } from '../secrets/redactor.js';
import { hasKeyShape, looksRandom } from '../secrets/shapes.js';
import { isLookalike } from './lookalikes.js';
import { markFor, VALUE, valueFor } from './marks.js';
import { isLabelOf, isSmall, type Pair, type Pairing } from './pairing.js';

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
  known: Pairing;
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

/** The two texts around the place where they part. `shared` characters before it are the same. */
interface Fork {
  recorded: string;
  live: string;
  at: number;
  liveAt: number;
  shared: number;
}

/** A pair that spans a fork. It starts `back` characters before it. */
type Bridge = Pair & { back: number };

/** Masks are looked for this far around a fork. */
const REACH = 400;

/** The masked values near each fork in one text. One search serves all the forks in its stretch. */
class Scanner {
  readonly #text: string;
  readonly #run: RunValues;
  #values: FoundValue[] = [];
  #end = -1;

  constructor(text: string, run: RunValues) {
    this.#text = text;
    this.#run = run;
  }

  /** The values that hold or touch a place. */
  around(at: number): FoundValue[] {
    if (at > this.#end) {
      const start = Math.max(0, at - REACH);
      const stretch = this.#text.slice(start, at + 2 * REACH);
      const lineEnd = stretch.indexOf('\n', at - start);
      const lineStart = stretch.lastIndexOf('\n', Math.max(0, at - start - 1)) + 1;
      this.#values = findValues(stretch.slice(lineStart, lineEnd < 0 ? undefined : lineEnd), this.#run);
      for (const found of this.#values) found.start += start + lineStart;
      this.#end = lineEnd < 0 ? at + REACH : start + lineEnd;
    }
    return this.#values.filter(({ start, value }) => start <= at && at <= start + value.length);
  }
}

const matchAt = (pattern: RegExp, text: string, at: number): string => {
  pattern.lastIndex = at;
  return pattern.exec(text)?.[0] ?? '';
};

/** The two tokens that a fork lies in, given what may come before it in a token, and the pattern of a whole one. */
function tokensAt({ recorded, live, at, liveAt, shared }: Fork, lead: RegExp, token: RegExp): Omit<Bridge, 'kind'> {
  const back = lead.exec(recorded.slice(at - Math.min(shared, 100), at))?.[0].length ?? 0;
  return { back, from: matchAt(token, recorded, at - back), to: matchAt(token, live, liveAt - back) };
}

const DUMMY = /(?<![a-z])(?:mock|test|dummy|fake)/i;
const NO_VALUE = /^(?:null|undefined|none|nan)$/i;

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
    return labelBefore(recorded, at - back) || (this.#around.key ?? '');
  }

  /** A folder that is already paired. Most forks are one, so this spares most searches. */
  #knownFolder({ recorded, live, at, liveAt, shared }: Fork): Bridge | undefined {
    if (this.#rules.source === 'words') return undefined;
    for (const { pair, back } of this.#rules.known.folders) {
      const starts =
        back <= shared && recorded.startsWith(pair.from, at - back) && live.startsWith(pair.to, liveAt - back);
      if (starts) return { ...pair, back };
      // A path that is given relative to the root has no slash before it.
      const [from, to] = [pair.from.slice(1), pair.to.slice(1)];
      const isFromRoot =
        from.includes('/') && back > 0 && back - 1 <= shared && recorded.startsWith(from, at - back + 1);
      if (isFromRoot && live.startsWith(to, liveAt - back + 1)) return { ...pair, from, to, back: back - 1 };
    }
    return undefined;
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
    const name = isName ? tokensAt(fork, /[\w.-]*$/, /[\w.-]*\w/y) : undefined;
    return name && name.from.slice(0, -6) === name.to.slice(0, -6) ? { kind: 'name', ...name } : undefined;
  }

  /** A time of day that needs no word to say that it is the present: in a reply, or in a listing of files. */
  #time(fork: Fork): Bridge | undefined {
    const { source, runs } = this.#rules;
    if (source === 'words' || source === 'body') return undefined;
    const time =
      source === 'history'
        ? tokensAt(fork, /[\d:]*$/, /\d\d?:\d\d(?::\d\d)?/y)
        : tokensAt(fork, /(?:[A-Z][a-z]{0,2}(?: [ \d]?\d?(?: [\d:]*)?)?)?$/, /[A-Z][a-z]{2} [ \d]\d \d\d:\d\d/y);
    const isNow = (text: string, { moment }: RunValues): boolean =>
      moment !== undefined && text !== '' && isClockTime(text.replace(/.* /, ''), moment, false, true);
    return isNow(time.from, runs[0]) && isNow(time.to, runs[1]) ? { kind: 'time', ...time } : undefined;
  }

  /** An id that is known from elsewhere, or by its look, or by its key. It may follow a `-` or `_` in a longer name. */
  #id(fork: Fork): Bridge | undefined {
    const { source, known } = this.#rules;
    const whole = tokensAt(fork, /[\w-]*$/, /[\w-]+/y);
    const tail = tokensAt(fork, /[A-Za-z\d]*$/, /[A-Za-z\d]+/y);
    for (const token of [whole, tail]) {
      const pair = token.from && known.find(token.from, token.to);
      const fits = pair && (!isSmall(pair) || source === 'history' || isLabelOf(pair, this.#label(fork, token.back)));
      if (fits) return { ...pair, back: token.back };
    }
    const { from, to, back } = whole;
    const isNumber = /^\d+$/.test(from + to);
    // Part of a decimal, a date or a version is no id.
    const isPart =
      isNumber &&
      /\d[.,:]$|^[.,:]\d/m.test(
        `${fork.recorded.slice(Math.max(0, fork.at - back - 2), fork.at - back)}\n${fork.recorded.substr(fork.at - back + from.length, 2)}`,
      );
    if (source === 'words' || !from || !to || (isPart && !this.#around.listed)) return undefined;
    const isNamed = namesId(this.#label(fork, back)) && mayBeId(from) && mayBeId(to);
    const isGenerated = areGenerated(from, to);
    if (source === 'body' ? isGenerated && isNamed : isGenerated || (isNamed && source === 'data'))
      return { kind: 'id', ...whole };
    return source !== 'body' && tail.from && areGenerated(tail.from, tail.to) ? { kind: 'id', ...tail } : undefined;
  }

  #elapsed(fork: Fork): Bridge | undefined {
    if (this.#rules.source !== 'data') return undefined;
    const span = tokensAt(fork, /(?:\d[\d.]* ?[a-zµμ]*)?$/, ELAPSED);
    if (span.from && span.to && [span.from, span.to].some((one) => isMeasured(one, this.#label(fork, span.back))))
      return { kind: 'elapsed', ...span };
    const number = tokensAt(fork, /[\d.]*$/, /\d+(?:\.\d+)?(?:e-\d+)?/y);
    return number.from && number.to && namesElapsed(this.#label(fork, number.back))
      ? { kind: 'elapsed', ...number }
      : undefined;
  }

  /** A value that the cassette marks as per-run, or that is to be marked now. */
  #marked(fork: Fork): Bridge | undefined {
    const { marks, learning, known } = this.#rules;
    const token = tokensAt(fork, /(?:[\p{L}\p{N}_][-.:/@+]?)*$/u, VALUE);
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

  /** Spacing that pads columns or ends lines, and the way that the slashes lean in a path that has moved. */
  #spacing(fork: Fork): Bridge | undefined {
    const { recorded, live, at, liveAt } = fork;
    const slashes = tokensAt(fork, /\\*$/, /\\+|\//y);
    if (slashes.from && slashes.to && this.pairs.at(-1)?.kind === 'folder') return { kind: 'spelling', ...slashes };
    if (this.#rules.source === 'words' || this.#rules.source === 'body') return undefined;
    const space = tokensAt(fork, /[ \t]*$/, /[ \t]*/y);
    const ends = [recorded[at - space.back + space.from.length], live[liveAt - space.back + space.to.length]];
    const endsLine = ends.every((char = '\n') => char === '\n');
    const isPadding = space.from && space.to && at > space.back && recorded[at - space.back - 1] !== '\n';
    return space.from !== space.to && (endsLine || isPadding) ? { kind: 'spelling', ...space } : undefined;
  }

  /** The pair that explains a fork, if any does. */
  bridge(fork: Fork): Bridge | undefined {
    const bridge =
      this.#knownFolder(fork) ??
      this.#masked(fork) ??
      this.#time(fork) ??
      this.#id(fork) ??
      this.#elapsed(fork) ??
      this.#secret(fork) ??
      this.#spacing(fork) ??
      this.#marked(fork);
    if (!bridge || bridge.from === bridge.to) return undefined;
    const { back, ...pair } = bridge;
    if (pair.kind === 'spelling') return bridge;
    if (!('noun' in pair) && /^\d+$/.test(pair.from)) {
      const { owner, listed } = this.#around;
      const named = nounOf(this.#label(fork, back));
      Object.assign(pair, { noun: named ?? owner, listed: listed && named === undefined });
    }
    this.pairs.push(pair);
    return bridge;
  }
}

/** The pairs of per-run values by which two texts differ, or `undefined` if they differ in more. */
export function walk(recorded: string, live: string, rules: Alignment, around: Surroundings): Pair[] | undefined {
  const state = new Walk(recorded, live, rules, around);
  for (let at = 0, liveAt = 0; ; ) {
    let shared = 0;
    const most = Math.min(recorded.length - at, live.length - liveAt);
    while (shared < most && recorded.charCodeAt(at + shared) === live.charCodeAt(liveAt + shared)) shared++;
    at += shared;
    liveAt += shared;
    if (at === recorded.length && liveAt === live.length) return state.pairs;
    const bridge = state.bridge({ recorded, live, at, liveAt, shared });
    const [step, liveStep] = bridge ? [bridge.from.length - bridge.back, bridge.to.length - bridge.back] : [0, 0];
    if (step < 0 || liveStep < 0 || step + liveStep === 0) return undefined;
    at += step;
    liveAt += liveStep;
  }
}
