import { basename, dirname } from 'node:path';
import type { Entry } from '../cassette/cassette.js';
import { findCassettes, loadCassettes } from '../cassette/load.js';
import type { Call } from '../request/call.js';
import type { LiveRequest } from '../request/live-request.js';
import type { MatchRules } from '../request/rules.js';
import { CassetteSet } from './cassette-set.js';
import { Chains } from './chains.js';
import { Recall } from './recall.js';
import { Rotation } from './rotation.js';
import { StoredRequests } from './stored-requests.js';

/** Which cassettes a server has, and what it does with them. */
export interface StoreOptions {
  cassettes?: string[];
  record?: boolean;
  missing?: boolean;
}

/** A server's cassettes as they are now, and what its run has used of them. */
export class CassetteStore {
  readonly rules: MatchRules;
  readonly paths: string[];
  /** Where new cassettes go. */
  readonly folder: string;
  /** The cassette of requests that name none, when recording into a single file. */
  readonly soleCassette?: string;
  readonly stored: StoredRequests;
  readonly chains = new Chains();
  readonly rotation = new Rotation();
  /** The entries that have answered a request, or that a new recording of their request has met. */
  readonly used = new Set<Entry>();
  /** Each hears the former set once the cassettes have been read again. */
  readonly onReload: ((before: CassetteSet) => void)[] = [];
  set: CassetteSet;
  readonly #recall: Recall;
  readonly #recordsAll: boolean;

  /** `optional` lets a path be absent, as a test's own cassette may be. */
  constructor({ cassettes = [], record, missing }: StoreOptions, rules: MatchRules, optional = false) {
    const [first = 'cassettes'] = cassettes;
    const isFile = record && /\.ya?ml$/i.test(first);
    this.rules = rules;
    this.paths = cassettes;
    this.folder = isFile ? dirname(first) : first;
    this.soleCassette = isFile ? basename(first).replace(/\.ya?ml$/i, '') : undefined;
    this.stored = new StoredRequests(rules);
    this.set = new CassetteSet(loadCassettes(findCassettes(cassettes, record || optional)), this.stored);
    this.#recall = new Recall(this.stored);
    this.#recordsAll = Boolean(record && !missing);
  }

  /** Works out where a call stands in its conversation, which may go on from a stored reply. */
  read(call: Call): LiveRequest {
    const { secrets } = this.rules;
    const recordings = this.set.recordings(call.cassette);
    const live = this.chains.query(call, this.rules, recordings, this.stored);
    const { version } = secrets;
    secrets.learn(this.#recall.secretsIn(live, recordings));
    return secrets.version === version ? live : this.chains.query(call, this.rules, recordings, this.stored);
  }

  /** The entries that have answered nothing. While every request is recorded, hand-written ones have no chance to. */
  unused(): Entry[] {
    return this.set.entries.filter((entry) => !this.used.has(entry) && (!this.#recordsAll || entry.hint.wire));
  }

  /** Reads the cassettes again. */
  reload(): void {
    const before = this.set;
    const known = new Map(before.cassettes.map((cassette) => [cassette.file, cassette]));
    const cassettes = loadCassettes(findCassettes(this.paths, true)).map((cassette) => {
      const former = known.get(cassette.file);
      return former?.bytes.equals(cassette.bytes) ? former : cassette;
    });
    this.set = new CassetteSet(cassettes, this.stored);
    this.#carryOver(before.entries);
    for (const listener of this.onReload) listener(before);
  }

  /**
   * Gives each unchanged document of a changed file its usage and its place in its takes. One that is new or edited
   * counts as used, since the run has had no chance to show otherwise.
   */
  #carryOver(before: Entry[]): void {
    const keyOf = ({ cassette, id }: Entry): string => `${id} ${cassette.file}`;
    const [former, present] = [new Set(before), new Set(this.set.entries)];
    const gone = before.filter((entry) => !present.has(entry));
    const added = this.set.entries.filter((entry) => !former.has(entry));
    const successors = new Map(added.toReversed().map((entry) => [keyOf(entry), entry]));
    const unused = new Set(gone.map(keyOf));
    for (const entry of gone) {
      const successor = successors.get(keyOf(entry));
      if (successor) this.rotation.carry(entry, successor);
      if (this.used.delete(entry)) unused.delete(keyOf(entry));
    }
    for (const entry of added) if (!unused.has(keyOf(entry))) this.used.add(entry);
  }

  /** Starts every list of takes again, and forgets the replies that could be continued. What was used stays noted. */
  reset(): void {
    this.rotation.clear();
    this.chains.clear();
  }
}
