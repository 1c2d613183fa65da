import { LRUCache } from 'lru-cache';
import { sharedLength } from '../base/search.js';
import type { Mark } from '../cassette/exchange.js';
import { namesId, nounOf } from '../request/labels.js';

/** A recorded value, and the value that a reply gets in its place. */
export interface Rebinding {
  kind: string;
  from: string;
  to: string;
}

/** A per-run value as it was recorded and as it is now. */
export interface Pair extends Rebinding {
  /** For a number, the thing that it identifies or measures, since other things may have the same number. */
  noun?: string;
  /** Whether it belongs to one row among several. */
  listed?: boolean;
  /** The mark that `--learn` makes of it. */
  mark?: Mark;
}

/** Whether a pair's recorded value is a number that may well occur by chance. */
export const isSmall = ({ from }: Rebinding): boolean => /^\d{1,3}$/.test(from);

/** Whether a label says that the number after it is a pair's. */
export function isLabelOf({ noun }: Pair, label: string): boolean {
  const named = nounOf(label);
  return named === undefined ? namesId(label) : named === noun;
}

export const isId = ({ kind }: Rebinding): boolean => kind === 'id' || kind === 'uuid';

/** A paired folder, with how many characters its two paths start alike. */
export interface MovedFolder {
  pair: Pair;
  back: number;
}

/** The pairs that an alignment may rely on. */
export interface KnownPairs {
  /** The first few folders. */
  readonly folders: MovedFolder[];
  /** The pair of these two values. */
  find(from: string, to: string): Pair | undefined;
}

const bothOf = (from: string, to: string): string => `${from}\0${to}`;

/** Some known pairs, and some more. */
export function withPairs(known: KnownPairs, more: Pair[]): KnownPairs {
  const byBoth = new Map(more.map((pair) => [bothOf(pair.from, pair.to), pair]));
  return { folders: known.folders, find: (from, to) => byBoth.get(bothOf(from, to)) ?? known.find(from, to) };
}

/** What a pair's values stand for one of. Numbers count only within one kind of thing, so unnamed ones do not. */
function thingOf(pair: Pair): string | undefined {
  if (!isId(pair)) return pair.kind;
  return /^\d+$/.test(pair.from) ? pair.noun : '';
}

/** Ways to look up a request's pairs. */
interface PairIndex {
  byBoth: Map<string, Pair>;
  seen: Set<string>;
  /** For each thing, what each recorded value has become and what each live value was. */
  from: Map<string, string>;
  to: Map<string, string>;
}

/** The pairs of one request. */
export class Pairing implements KnownPairs {
  readonly pairs: Pair[] = [];
  readonly folders: MovedFolder[] = [];
  /** It is made with the first pair, since most requests have none. */
  #index?: PairIndex;
  readonly #earlier?: EarlierPairs;

  constructor(earlier?: EarlierPairs) {
    this.#earlier = earlier;
  }

  /** The pair of these two values, in this request or an earlier one. */
  find(from: string, to: string): Pair | undefined {
    return this.#index?.byBoth.get(bothOf(from, to)) ?? this.#earlier?.of(from).find((pair) => pair.to === to);
  }

  /** Whether this request has paired these two values. */
  holds(from: string, to: string): boolean {
    return this.#index?.byBoth.has(bothOf(from, to)) === true;
  }

  /** Whether a pair's value on one side is the other side's value of some pair of the same thing. */
  isPassedOn(pair: Pair, side: 'from' | 'to'): boolean {
    return this.#index?.[side === 'from' ? 'to' : 'from'].has(bothOf(thingOf(pair) ?? '', pair[side])) === true;
  }

  /** Whether a pair would make two values of one, or one of two, or change an id that a replayed reply handed out. */
  contradicts(pair: Pair): boolean {
    const { from, to } = pair;
    if (this.#earlier?.of(from).some((other) => other.to === from)) return true;
    const thing = thingOf(pair);
    if (thing === undefined) return false;
    const became = this.#index?.from.get(bothOf(thing, from)) ?? to;
    const was = this.#index?.to.get(bothOf(thing, to)) ?? from;
    return became !== to || was !== from;
  }

  /** Gives whether it is new. */
  add(pair: Pair): boolean {
    const { kind, from, to, noun } = pair;
    // Elapsed times repeat without end, and a reply can quote only one of those that were alike.
    const key = `${noun}\0${bothOf(from, kind === 'elapsed' ? '' : to)}`;
    this.#index ??= { byBoth: new Map(), seen: new Set(), from: new Map(), to: new Map() };
    const index = this.#index;
    if (index.seen.has(key)) return false;
    index.seen.add(key);
    this.pairs.push(pair);
    index.byBoth.set(bothOf(from, to), pair);
    const thing = thingOf(pair);
    if (thing !== undefined) {
      index.from.set(bothOf(thing, from), to);
      index.to.set(bothOf(thing, to), from);
    }
    if (kind === 'folder' && from !== to && this.folders.length < 4)
      this.folders.push({ pair, back: sharedLength(from, to) });
    return true;
  }
}

/** Each value in a text that could be an id. */
export const tokensIn = (text: string): string[] => text.match(/[\w-]+/g) ?? [];

const isLasting = (pair: Pair): boolean => isId(pair) || /^(?:learned|mask)/.test(pair.kind);

/**
 * The ids that the requests to one cassette have paired so far. A later request or reply may hold one without showing
 * where it came from, as the results of a batch hold the ids of its upload.
 */
export class EarlierPairs {
  readonly #byFrom = new LRUCache<string, Map<object, Pair>>({ maxSize: 100_000, sizeCalculation: () => 1 });
  /** The recorded values that each recording paired when it last answered. */
  readonly #given = new Map<object, string[]>();

  /** Whether any value has changed. Until one has, no reply need be searched. */
  anyChanged = false;

  /** What a recorded value has become, the latest first. */
  of(from: string): Pair[] {
    const pairs = this.#byFrom.get(from);
    return pairs ? [...pairs.values()].reverse() : [];
  }

  /** The tokens of a text that have been paired, each once. */
  pairedIn(text: string): string[] {
    return [...new Set(tokensIn(text).filter((token) => this.#byFrom.has(token)))];
  }

  /**
   * Notes the pairs by which a recording answered, in place of those from the time before. `issued` are ids that its
   * reply hands out: unless they are already paired, they come from the provider and are the same in every run.
   */
  note(recording: object, pairs: Pair[], issued: string[]): void {
    if (issued.length === 0 && !pairs.some(isLasting) && !this.#given.has(recording)) return;
    for (const from of this.#given.get(recording) ?? []) this.#byFrom.get(from)?.delete(recording);
    const lasting = pairs.filter(isLasting);
    this.anyChanged ||= lasting.length > 0;
    const paired = new Set(pairs.map(({ from }) => from));
    for (const id of issued)
      if (!paired.has(id) && this.of(id).length === 0) lasting.push({ kind: 'id', from: id, to: id });
    for (const pair of lasting)
      this.#byFrom.set(pair.from, (this.#byFrom.get(pair.from) ?? new Map()).set(recording, pair));
    if (lasting.length > 0)
      this.#given.set(
        recording,
        lasting.map(({ from }) => from),
      );
  }
}
