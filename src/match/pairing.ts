import { LRUCache } from 'lru-cache';
import type { Mark } from '../cassette/exchange.js';
import { namesId, nounOf } from '../request/ids.js';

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
  /** Whether it is the bare `id` of one row among several. */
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

const isId = ({ kind }: Rebinding): boolean => kind === 'id' || kind === 'uuid';

function sharedStart(one: string, other: string): number {
  let length = 0;
  while (length < one.length && one[length] === other[length]) length++;
  return length;
}

/** The pairs of one request. */
export class Pairing {
  readonly pairs: Pair[] = [];
  /** The first few folders, each with how many characters its two paths start alike. */
  readonly folders: { pair: Pair; back: number }[] = [];
  readonly #byFrom = new Map<string, Pair[]>();
  readonly #byTo = new Map<string, Pair[]>();
  readonly #earlier?: EarlierPairs;

  constructor(earlier?: EarlierPairs) {
    this.#earlier = earlier;
  }

  /** The pair of these two values, in this request or an earlier one. */
  find(from: string, to: string): Pair | undefined {
    const isIt = (pair: Pair): boolean => pair.to === to;
    return this.#byFrom.get(from)?.find(isIt) ?? this.#earlier?.of(from).find(isIt);
  }

  has(side: 'from' | 'to', value: string): boolean {
    return (side === 'from' ? this.#byFrom : this.#byTo).has(value);
  }

  /** Whether a pair would make two ids of one, or one of two, or change one that a replayed reply handed out. */
  contradicts(pair: Pair, isDistinct = false): boolean {
    if (!isId(pair) && !isDistinct) return false;
    const isSameThing = (other: Pair): boolean =>
      isId(other) === isId(pair) && (!/^\d+$/.test(pair.from) || (other.noun === pair.noun && !!pair.noun));
    const rivals = [...(this.#byFrom.get(pair.from) ?? []), ...(this.#byTo.get(pair.to) ?? [])];
    const wasHandedOut = this.#earlier?.of(pair.from).some(({ from, to }) => from === to) === true;
    return (
      wasHandedOut || rivals.some((other) => isSameThing(other) && (other.from !== pair.from || other.to !== pair.to))
    );
  }

  /** Gives whether it is new. */
  add(pair: Pair): boolean {
    const { kind, from, to, noun } = pair;
    const alike = this.#byFrom.get(from) ?? [];
    // Elapsed times repeat without end, and a reply can quote only one of those that were alike.
    if (alike.some((other) => other.noun === noun && (other.to === to || kind === 'elapsed'))) return false;
    this.pairs.push(pair);
    this.#byFrom.set(from, [...alike, pair]);
    this.#byTo.set(to, [...(this.#byTo.get(to) ?? []), pair]);
    if (kind === 'folder' && this.folders.length < 4) this.folders.push({ pair, back: sharedStart(from, to) });
    return true;
  }
}

/** Each value in a text that could be an id. */
export const tokensIn = (text: string): string[] => text.match(/[\w-]+/g) ?? [];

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
    return [...(this.#byFrom.get(from)?.values() ?? [])].reverse();
  }

  /**
   * Notes the pairs by which a recording answered, in place of those from the time before. `issued` are ids that its
   * reply hands out: unless they are already paired, they come from the provider and are the same in every run.
   */
  note(recording: object, pairs: Pair[], issued: string[]): void {
    for (const from of this.#given.get(recording) ?? []) this.#byFrom.get(from)?.delete(recording);
    const lasting = pairs.filter((pair) => isId(pair) || /^(?:learned|mask)/.test(pair.kind));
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
