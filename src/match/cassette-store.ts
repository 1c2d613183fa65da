import { basename, dirname } from 'node:path';
import { count } from '../base/text.js';
import type { Cassette } from '../cassette/cassette.js';
import type { Entry } from '../cassette/entry.js';
import { type CassetteFile, findCassettes, loadCassettes } from '../cassette/load.js';
import { FileNames, tagFor, tagIn } from '../cassette/names.js';
import type { Call } from '../request/call.js';
import { parseMoment } from '../request/clock.js';
import type { LiveRequest } from '../request/live-request.js';
import type { MatchRules } from '../request/rules.js';
import { looksRandom } from '../secrets/shapes.js';
import { CassetteSet } from './cassette-set.js';
import { Chains } from './chains.js';
import { type Compared, type Hit, type MatchOptions, matchRecording, type NoHit } from './match.js';
import { EarlierPairs } from './pairing.js';
import { readForReplay } from './plain-exchanges.js';
import { Rotation } from './rotation.js';
import { matchToSettle, type Settling } from './settling.js';
import { StoredRequests } from './stored-request.js';

/** Which cassettes a server has, and what it does with them. */
export interface StoreOptions {
  cassettes?: string[];
  record?: boolean;
  missing?: boolean;
  accept?: boolean;
  learn?: boolean;
  /** Set for a test, whose one file answers unless a request names a cassette in these paths. */
  sharedCassettes?: string[];
}

/** A server's cassettes as they are now, and what its run has used of them. */
export class CassetteStore {
  readonly rules: MatchRules;
  readonly paths: string[];
  /** Where new cassettes go. */
  readonly folder: string;
  /** The cassette of requests that name none, for a test or when recording into a single file. */
  readonly soleCassette?: string;
  readonly stored: StoredRequests;
  readonly chains = new Chains();
  readonly rotation = new Rotation();
  /** The entries that have answered a request, or that a new recording of their request has met. */
  readonly used = new Set<Entry>();
  /** Each hears the former set once the cassettes have been read again. */
  readonly onReload: ((before: CassetteSet) => void)[] = [];
  set: CassetteSet;
  readonly settling?: Settling;
  /** The entries that settling has taken as the nearest to a request, each with the key of that request's words. */
  readonly guessed = new Map<Entry, string>();
  /** By the cassette that requests name. */
  readonly #earlierPairs = new Map<string | undefined, EarlierPairs>();
  readonly #records: boolean;
  readonly #recordsAll: boolean;

  /** `optional` lets a path be absent, as a test's own cassette may be. */
  constructor(options: StoreOptions, rules: MatchRules, optional = false) {
    const { cassettes = [], record, missing, accept, learn, sharedCassettes: shared } = options;
    const [first = 'cassettes'] = cassettes;
    const isFile = (record || shared) && /\.ya?ml$/i.test(first);
    this.rules = rules;
    this.paths = cassettes;
    this.folder = isFile && record ? dirname(first) : first;
    this.soleCassette = isFile ? basename(first).replace(/\.ya?ml$/i, '') : undefined;
    this.stored = new StoredRequests(rules);
    const elsewhere = shared && ((name: string) => this.#namedIn(shared, name));
    this.set = new CassetteSet(loadCassettes(findCassettes(cassettes, record || optional)), this.stored, elsewhere);
    this.settling = accept ? 'accept' : learn ? 'learn' : undefined;
    this.#records = Boolean(record);
    this.#recordsAll = Boolean(record && !missing);
  }

  /** The cassettes that a name selects in some paths, or else the one that recording would make there. */
  #namedIn(paths: string[], name: string): Cassette[] {
    const isNamed = (file: CassetteFile): boolean => file.name === name || tagIn(file.name) === tagFor(name);
    const found = findCassettes(paths, true).filter(isNamed);
    if (found.length > 0) return loadCassettes(found);
    const [first = ''] = paths;
    const names = new FileNames(/\.ya?ml$/i.test(first) ? dirname(first) : first);
    return loadCassettes([{ ...names.fileFor(name, this.rules.secrets.redactor.text(name)), absent: true }]);
  }

  /** Works out where a call stands in its conversation, which may go on from a stored reply. */
  read(call: Call): LiveRequest {
    const live = this.chains.read(call, this.rules, this.set.recordings(call.cassette), this.stored);
    return this.#recordsAll ? live : readForReplay(live, this, this.#records);
  }

  /** What comparing a request with a recording may draw on. */
  optionsFor(live: LiveRequest): MatchOptions {
    const earlier = this.#earlierPairs.get(live.call.cassette);
    return {
      stored: this.stored,
      earlier,
      inherited: this.chains.inheritedBy(live),
      next: (takes) => this.rotation.next(takes),
    };
  }

  /** The recording that answers a request. Finding it changes nothing. */
  match(live: LiveRequest, options = this.optionsFor(live)): Hit | NoHit {
    const { settling } = this;
    const recordings = this.set.recordings(live.call.cassette);
    let match = matchRecording(live, recordings, options);
    if (live.previous !== undefined && !('takes' in match) && !match.ambiguous) {
      const unlinked = matchRecording(this.chains.unlinked(live), recordings, options);
      if ('takes' in unlinked) match = unlinked;
    }
    const isClean = 'takes' in match && match.comparison.differences.every(({ outcome }) => outcome === 'hit');
    if (!settling || isClean) return match;
    // Words that vary by themselves are new each time.
    const isFree = (entry: Entry): boolean =>
      !this.used.has(entry) ||
      (settling === 'learn' ? this.guessed.has(entry) : this.guessed.get(entry) === live.exactKey);
    const settled = matchToSettle(live, recordings, { ...options, settling, isFree });
    if ('takes' in match) return 'takes' in settled && !settled.isGuess ? settled : match;
    // A miss shows every difference, those that settling would have waived among them.
    return 'takes' in settled || !(match.ambiguous ?? match.refused) ? settled : match;
  }

  /** Learns the values that stand where a recording has a secret: random ones, or any if it is that very request. */
  learnSecrets(live: LiveRequest, { entry, comparison }: Compared): void {
    for (const { kind, to } of comparison.pairs)
      if (kind === 'secret' && (looksRandom(to) || entry.document.wire?.digest === live.digest))
        this.rules.secrets.learn([to]);
  }

  /** Notes the pairs by which a recording has answered, for the requests that follow. */
  notePairs({ call }: LiveRequest, { entry, comparison: { pairs } }: Compared): void {
    const issued = this.stored.of(entry).issuedIds();
    let earlier = this.#earlierPairs.get(call.cassette);
    if (!earlier && pairs.length + issued.length === 0) return;
    earlier ??= new EarlierPairs();
    this.#earlierPairs.set(call.cassette, earlier);
    // Each recording needs its own mark, since a later run may ask in another order.
    earlier.note(entry, this.settling === 'learn' ? pairs.filter(({ kind }) => kind !== 'learned') : pairs, issued);
  }

  /** The entries that have answered nothing. While every request is recorded, hand-written ones have no chance to. */
  unused(): Entry[] {
    return this.set.entries.filter((entry) => !this.used.has(entry) && (!this.#recordsAll || entry.head.wire));
  }

  /** When the earliest recording with a marker, or in a cassette, was made. */
  recordedAt({ marker, cassette }: { marker?: string; cassette?: string }): Date | undefined {
    const { recordings } = this.set.recordings(cassette);
    const times = recordings.flatMap((entry) =>
      marker === undefined || entry.head.marker === marker ? (parseMoment(entry.run.at)?.at ?? []) : [],
    );
    return times.length === 0 || this.#recordsAll ? undefined : new Date(times.reduce((a, b) => Math.min(a, b)));
  }

  /** Says how many recordings have answered without their results being compared, if any have. */
  get format1Notes(): string[] {
    const served = [...this.used].filter(
      ({ head }) => head.wire && head.turn !== undefined && (head.mockllm ?? 1) === 1,
    ).length;
    const note = `${count(served, 'recording is', 'recordings are')} in format 1, so tool results and earlier replies were not compared; run once with --accept to fill them in`;
    return served > 0 && !this.#recordsAll ? [note] : [];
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

  /** Starts every list of takes again, and forgets pairs and the replies that could be continued. What was used stays noted. */
  reset(): void {
    this.rotation.clear();
    this.chains.clear();
    this.#earlierPairs.clear();
  }
}
