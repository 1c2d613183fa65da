import { parseJson } from '../base/json.js';
import { lazy } from '../base/lazy.js';
import { concatAll, pushTo } from '../base/lists.js';
import { FEW_PARTS, finderOf, indexesOf, matchesOf, type Stretch, withoutOverlaps } from '../base/search.js';
import { escapeRegExp } from '../base/text.js';
import type { Block } from '../protocols/dialect.js';
import { randomPartsOf } from '../request/ids.js';
import { labelBefore, subjectOf } from '../request/labels.js';
import { type Bounds, isClock, isWithin, type RunValues } from '../request/masks.js';
import { judgeNumber, thingsNumbered, type Use } from './numbers.js';
import type { Pair } from './pairing.js';
import { type Replacement, respellingsOf, startsUrl } from './spellings.js';

/** What a rebinder needs besides its pairs. */
export interface RebindContext {
  runs: [from: RunValues, to: RunValues];
  /** All the text that will be rebound. Spellings that it does not hold are not looked for. */
  subject: string;
  /** The texts of the request that is being answered. What it still holds is content. */
  request(): string[];
}

/** Kinds whose values are found by a pattern of their own, though they may be numbers or single tokens. */
const SPELLED = /^(?:folder|slug|port|marker|date|time)$/;

const WHOLE_TIME: Bounds = { before: /(?<![\d:])/y, after: /(?!\d)/y };
const NUMBER =
  /(?<![\w.,:]|\d-)\d+(?![\w]|[.,:-]\d)|(?<=[A-Za-z"']:)\d+(?![\w]|[.,:-]\d)|(?<![\w.])\d+(?=[mnµμu]?s\b)/g;

/** Finds paths that were recorded on Windows and now lie elsewhere, so that the rest of their slashes must turn. */
function pathsToTurn(rebindings: Pair[]): RegExp | undefined {
  const folders = rebindings.filter(
    ({ kind, from, to }) => kind === 'folder' && from.includes('\\') && to.startsWith('/'),
  );
  if (folders.length === 0) return undefined;
  return new RegExp(
    String.raw`(?:${folders.map(({ to }) => escapeRegExp(to)).join('|')})(?:\\+[\p{L}\p{N}_.@~+*-]+)+`,
    'gu',
  );
}

/** False where a plain search shows that a text has none of some values, as most have not. */
function mayHold(text: string, values: Set<string> | Map<string, unknown>): boolean {
  if (values.size > FEW_PARTS) return true;
  for (const value of values.keys()) if (text.includes(value)) return true;
  return false;
}

/** Puts live values in the place of recorded ones. */
export class Rebinder {
  /** The pairs that it has put to use. */
  readonly used: Set<Pair>;
  /** The numbers that it left as they were, since it could not tell whether they were the ids. */
  readonly unsure = new Set<string>();
  readonly #pairs: Pair[];
  readonly #context: RebindContext;
  readonly #spellings = new Map<string, Replacement>();
  readonly #findSpellings: (text: string) => Stretch[];
  /** Whether the request still holds each date or time that has been asked about. */
  readonly #held = new Map<string, boolean>();
  /** Ids are looked up, not searched for, so that thousands cost no more each than one. */
  readonly #tokens = new Map<string, { pair: Pair; to: string }>();
  readonly #tokenLengths: number[];
  readonly #numbers = new Map<string, Pair[]>();
  readonly #kept = lazy(() => thingsNumbered(this.#numbers, this.#context.request(), this.#pairs));
  readonly #leaning?: RegExp;
  /** Every recorded value that it looks for. */
  readonly #sought: Set<string>;

  constructor(pairs: Pair[], context: RebindContext, used = new Set<Pair>()) {
    this.#pairs = pairs;
    this.#context = context;
    this.used = used;
    const isToken = ({ kind, from }: Pair): boolean => !SPELLED.test(kind) && /^[\w-]+$/.test(from);
    for (const pair of pairs.filter(isToken)) this.#addToken(pair);
    // A value that has become two takes the later, since a reply is to the latest prompt.
    const latest = new Map(pairs.filter((pair) => !isToken(pair)).map((pair) => [pair.from, pair]));
    this.#addSpellings([...latest.values()]);
    this.#findSpellings = finderOf([...this.#spellings.keys()]);
    this.#sought = new Set([...this.#spellings.keys(), ...this.#tokens.keys(), ...this.#numbers.keys()]);
    this.#tokenLengths = [...new Set([...this.#tokens.keys()].map(({ length }) => length))];
    this.#leaning = pathsToTurn(pairs);
  }

  #addToken(pair: Pair): void {
    const { kind, from, to } = pair;
    if (/^\d+$/.test(from)) {
      pushTo(this.#numbers, from, pair);
      return;
    }
    this.#tokens.set(from, { pair, to });
    // A reply may take the id out of a name such as `ticket-<id>`.
    const [part, livePart = ''] = (kind === 'id' && randomPartsOf(from, to)) || [];
    if (part && !this.#tokens.has(part)) this.#tokens.set(part, { pair, to: livePart });
  }

  #addSpellings(pairs: Pair[]): void {
    const { runs, subject } = this.#context;
    const all = concatAll(pairs.map((pair) => respellingsOf(pair, runs)));
    const tails = new Set(all.map(({ tail }) => tail).filter(Boolean));
    const quoted = new Set(finderOf([...tails])(subject).map(({ value }) => value));
    all.forEach(({ from, tail, replacement }) => {
      const found = (!tail || quoted.has(tail)) && !this.#spellings.has(from) && replacement();
      if (found) this.#spellings.set(from, found);
    });
  }

  /** Whether it can change nothing. */
  get isIdle(): boolean {
    return this.#sought.size === 0;
  }

  /** False where a plain search shows that JSON has nothing to rebind. Its escapes may hide a value. */
  #mayChangeJson(source: string): boolean {
    if (mayHold(source, this.#sought)) return true;
    return source.includes('\\') && (/\\[u/]/.test(source) || /["\\\p{Cc}]/u.test([...this.#sought].join()));
  }

  /** Where a text has a spelling that stands by itself. */
  #spellingsIn(source: string): Stretch[] {
    const standsAlone = ({ value, start }: Stretch): boolean =>
      isWithin(this.#spellings.get(value)?.bounds ?? {}, source, start, start + value.length);
    return withoutOverlaps(this.#findSpellings(source).filter(standsAlone));
  }

  /** The same, but leaving alone the ids that are bare numbers. */
  withoutNumbers(): Rebinder {
    const kept = this.#pairs.filter((pair) => !this.#numbers.get(pair.from)?.includes(pair));
    return this.#numbers.size > 0 ? new Rebinder(kept, this.#context, this.used) : this;
  }

  #use(pair: Pair, to = pair.to): string {
    this.used.add(pair);
    return to;
  }

  #spelled(found: string, before: string, after: string): string {
    const { pair, to } = this.#spellings.get(found) ?? {};
    if (!pair || startsUrl(found, before, after)) return found;
    return isClock(pair.kind) && (this.#isHeld(found) || this.#isHeld(pair.from)) ? found : this.#use(pair, to);
  }

  #isHeld(spelling: string): boolean {
    if (!this.#held.has(spelling)) {
      const standsAlone = (text: string): boolean =>
        indexesOf(text, spelling).some((at) => isWithin(WHOLE_TIME, text, at, at + spelling.length));
      this.#held.set(spelling, this.#context.request().some(standsAlone));
    }
    return this.#held.get(spelling) === true;
  }

  /** A token with the ids in it rebound. An id may be a part of a longer name, as in `ticket-<id>.json`. */
  #token(token: string): string {
    if (this.#tokenLengths.every((length) => length > token.length)) return token;
    const isEdge = (at: number): boolean => at === 0 || at === token.length || /[-_]/.test(token.slice(at - 1, at + 1));
    for (let start = 0; start < Math.min(token.length, 200); start++) {
      for (const length of isEdge(start) ? this.#tokenLengths : []) {
        const end = start + length;
        const id = end <= token.length && isEdge(end) && this.#tokens.get(token.slice(start, end));
        if (id) return token.slice(0, start) + this.#use(id.pair, id.to) + this.#token(token.slice(end));
      }
    }
    return token;
  }

  #number(use: Use): string {
    const { number } = use;
    const pairs = this.#numbers.get(number);
    if (!pairs) return number;
    const verdict = judgeNumber(use, pairs, () => this.#kept().get(number) ?? new Set());
    if (verdict === 'unsure') this.unsure.add(number);
    return typeof verdict === 'string' ? number : this.#use(verdict);
  }

  /** Rebinds prose. `lead` is the JSON before it if it is a string there, and `owner` what the tool being called is about. */
  text(source: string, lead = '', owner?: string): string {
    if (!mayHold(source, this.#sought)) return source;
    const around = (at: number, length: number): [before: string, after: string] => [
      (at < 60 ? lead : '') + source.slice(Math.max(0, at - 60), at),
      source.slice(at + length, at + 200),
    ];
    // Every kind is found in the recorded text, so that no live value is rebound in its turn.
    const edits: [at: number, from: string, to: string][] = [];
    const edit = (stretches: Stretch[], rebound: (found: string, at: number) => string): void => {
      for (const { start, value } of stretches) {
        const to = rebound(value, start);
        if (to !== value) edits.push([start, value, to]);
      }
    };
    const find = (pattern: RegExp): Stretch[] =>
      matchesOf(pattern, source).map(({ 0: value, index }) => ({ start: index, value }));
    edit(this.#spellingsIn(source), (found, at) => this.#spelled(found, ...around(at, found.length)));
    edit(mayHold(source, this.#tokens) ? find(/[\w-]+/g) : [], (token) => this.#token(token));
    edit(mayHold(source, this.#numbers) ? find(NUMBER) : [], (number, at) => {
      const [before, after] = around(at, number.length);
      return this.#number({
        number,
        label: labelBefore(before, before.length),
        isMember: lead !== '' && number === source,
        owner,
        before,
        after,
      });
    });
    let rebound = '';
    let end = 0;
    for (const [at, from, to] of edits.sort(([a], [b]) => a - b)) {
      if (at < end) continue;
      rebound += source.slice(end, at) + to;
      end = at + from.length;
    }
    rebound += source.slice(end);
    return this.#leaning && end > 0 ? rebound.replace(this.#leaning, (path) => path.replace(/\\+/g, '/')) : rebound;
  }

  /** Rebinds text that holds JSON: each string is decoded, rebound and encoded again. */
  json(source: string, owner?: string): string {
    if (!this.#mayChangeJson(source)) return source;
    let key = '';
    return source.replace(
      /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|(?=\d)(?<=[:,[]\s*)\d+(?:\.\d+)?(?=\s*[,}\]])/g,
      (token, quoted: string | undefined, colon: string | undefined, at: number) => {
        // What does not follow a colon is in a list.
        const lead = `"${key}": ${/:\s*$/.test(source.slice(Math.max(0, at - 8), at)) ? '' : '['}`;
        if (quoted === undefined) {
          const port = /port$/i.test(key) ? this.#spellings.get(token) : undefined;
          const number = port ? this.#use(port.pair) : this.text(token, lead, owner);
          return /^\d+(?:\.\d+)?$/.test(number) ? number : token;
        }
        const before = quoted.includes('\\') ? parseJson(quoted) : quoted.slice(1, -1);
        if (typeof before !== 'string') return token;
        const after = this.text(before, colon ? '' : lead, owner);
        if (colon) key = before;
        return after === before ? token : JSON.stringify(after) + (colon ?? '');
      },
    );
  }

  /** Rebinds text of any kind. What was JSON, whole or in a code fence, is still JSON. */
  any(source: string, owner?: string): string {
    const isJson = (part: string): boolean => /^\s*[{[]/.test(part) && parseJson(part) !== undefined;
    const parts = isJson(source) ? [source] : source.split(/(```(?:json)?)/);
    return parts.map((part) => (isJson(part) ? this.json(part, owner) : this.text(part, '', owner))).join('');
  }

  /**
   * Rebinds a reply's blocks. Signed reasoning must come back byte for byte, so it is left alone, as is all reasoning
   * beside encrypted reasoning: one item may be several blocks.
   */
  blocks(blocks: Block[]): Block[] {
    const encrypted = blocks.some((block) => block.encrypted);
    return blocks.map((block) => {
      const { text, refusal, reasoning, args, tool = '' } = block;
      const rebound = { ...block };
      if (text) rebound.text = this.any(text);
      if (refusal) rebound.refusal = this.text(refusal);
      if (reasoning && !block.signature && !encrypted) rebound.reasoning = this.text(reasoning);
      // Only a number needs to know what the call is about.
      const owner = this.#numbers.size > 0 ? subjectOf(tool, args) : undefined;
      if (args) rebound.args = /^\s*[{["]/.test(args) ? this.json(args, owner) : this.text(args, '', owner);
      return rebound;
    });
  }
}
