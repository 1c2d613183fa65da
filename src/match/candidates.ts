import { groupBy } from '../base/lists.js';
import type { Entry } from '../cassette/entry.js';
import type { LiveRequest } from '../request/live-request.js';
import { maskedDigestOf } from '../request/masked-digest.js';
import { type ModelInput, textsOf } from '../request/model-input.js';
import { looseKey } from '../request/words.js';
import { LineIndex } from './line-index.js';
import type { StoredRequests } from './stored-request.js';

/** The takes of one request in one cassette, in order. */
export type TakeList = [Entry, ...Entry[]];

/** Entries in groups that share a cassette and a key. */
export function groupTakes(entries: Entry[], keyOf: (entry: Entry) => string | undefined): TakeList[] {
  return [...groupBy(entries, (entry) => `${entry.cassette.file}\0${keyOf(entry)}`).values()] as TakeList[];
}

/** Keys that a request shares with the recordings that are most like it, the strictest first. */
const PRINTS: ((input: ModelInput) => string)[] = [
  (input) => maskedDigestOf(textsOf(input), input.run),
  (input) => looseKey(0, textsOf(input), input.run),
];

/** Up to this many requests are simply all compared. */
const FEW = 8;

/** Past this many, those that lack a line of the request are not compared at all, if another has every line. */
const MANY = 32;

/** Recordings that share a key. Comparing a request with all of them would be slow where they are many. */
export class Candidates {
  readonly entries: Entry[];
  #groups?: TakeList[];
  #byDigest?: Map<string | undefined, TakeList[]>;
  readonly #byPrint: Map<string, TakeList[]>[] = [];
  #byLine?: LineIndex<TakeList>;

  constructor(entries: Entry[]) {
    this.entries = entries;
  }

  #groupsBy(stored: StoredRequests): TakeList[] {
    const { entries } = this;
    this.#groups ??=
      entries.length === 1 ? [entries as TakeList] : groupTakes(entries, (entry) => stored.of(entry).identity());
    return this.#groups;
  }

  /** All those that are worth comparing a request with. */
  plausibleFor(live: LiveRequest, stored: StoredRequests): TakeList[] {
    const groups = this.#groupsBy(stored);
    if (groups.length <= MANY) return groups;
    this.#byLine ??= new LineIndex(groups, ([entry]) => stored.of(entry));
    return this.#byLine.sharingLinesWith(live);
  }

  /** Ever larger selections of them to compare a request with. */
  *selections(live: LiveRequest, stored: StoredRequests): Generator<TakeList[]> {
    const groups = this.#groupsBy(stored);
    if (groups.length > 1) {
      this.#byDigest ??= groupBy(groups, ([entry]) => entry.document.wire?.digest);
      yield this.#byDigest.get(live.digest) ?? [];
    }
    for (const [at, print] of groups.length > FEW ? PRINTS.entries() : []) {
      this.#byPrint[at] ??= groupBy(groups, ([entry]) => print(stored.of(entry)));
      yield this.#byPrint[at].get(print(live)) ?? [];
    }
    yield this.plausibleFor(live, stored);
  }
}
