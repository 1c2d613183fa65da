import { MockllmError } from '../base/errors.js';
import { canonical } from '../base/json.js';
import { pushTo } from '../base/lists.js';
import { count } from '../base/text.js';
import { Entry } from '../cassette/entry.js';
import type { Exchange, Mark } from '../cassette/exchange.js';
import type { Edit } from '../cassette/write.js';
import type { CassetteStore } from '../match/cassette-store.js';
import { type Comparison, compare } from '../match/compare.js';
import { type Difference, describeDifference } from '../match/differences.js';
import type { Hit } from '../match/match.js';
import { describePosition } from '../match/miss.js';
import { leavesReplyValid } from '../match/settling.js';
import { StoredRequest } from '../match/stored-request.js';
import type { LiveRequest } from '../request/live-request.js';
import { restated } from './restate.js';

/** What a run has made of one recording. */
interface Status {
  /** What takes its place: one exchange for each request that was accepted, or itself with more marks. */
  versions: Exchange[];
  /** Whether it has also answered its own request, and so must stay. */
  isNeeded?: boolean;
  /** Whether it was taken for a request in other words, or from another caller. */
  isGuess?: boolean;
}

/** Whether `--accept` settles a difference. A doubt about a value is the reply's, and no rewriting removes it. */
export const isAcceptable = ({ kind, outcome }: Difference): boolean => outcome !== 'hit' && kind !== 'values';

const describeMark = ({ after, value, shape }: Mark): string =>
  `the ${shape} "${value}"${after ? ` after "${after}"` : ''} varies`;

const MOST_NOTES = 100;

/** Gathers the changes that `--accept` or `--learn` makes to cassettes, which `commit` applies if the run passes. */
export class Settler {
  readonly #store: CassetteStore;
  readonly #statuses = new Map<Entry, Status>();
  readonly #notes = new Set<string>();
  #filled = 0;

  constructor(store: CassetteStore) {
    this.#store = store;
  }

  /** Notes that a recording answers a request. Its other takes, and its twins, change with it. */
  note(live: LiveRequest, hit: Hit): void {
    const { stored, settling } = this.#store;
    const options = { ...this.#store.optionsFor(live), rules: live.rules, learning: settling === 'learn' };
    for (const entry of [hit.takes, ...hit.twins].flat().filter(({ head }) => head.wire)) {
      const status = this.#statuses.get(entry) ?? { versions: [] };
      this.#statuses.set(entry, status);
      const recorded = stored.of(entry);
      const comparison = entry === hit.entry ? hit.comparison : compare(recorded, live, options);
      if (hit.isGuess) this.#store.guessed.set(entry, live.exactKey);
      if (settling === 'learn') this.#learn(entry, status, comparison);
      else if (comparison.differences.every((one) => one.outcome !== 'miss' || leavesReplyValid(one))) {
        status.isGuess ||= hit.isGuess;
        this.#accept(live, recorded, status, comparison);
      }
    }
  }

  #learn(entry: Entry, status: Status, { pairs }: Comparison): void {
    const exchange = status.versions[0] ?? entry.exchange;
    const known = new Set(exchange.varies?.map((mark) => canonical({ ...mark })));
    const marks = pairs.flatMap(({ mark }) => (mark && !known.has(canonical({ ...mark })) ? mark : []));
    if (marks.length > 0) status.versions = [{ ...exchange, varies: [...(exchange.varies ?? []), ...marks] }];
    for (const mark of marks) this.#tell(`learned in ${entry.cassette.file}: ${describeMark(mark)}`);
  }

  #accept(live: LiveRequest, recorded: StoredRequest, status: Status, comparison: Comparison): void {
    const { entry } = recorded;
    const changes = comparison.differences.filter(isAcceptable);
    const cannot = (why: string): Error =>
      new MockllmError(`--accept cannot rewrite ${entry.place}: ${why}; record it with --missing`);
    const left = (version: Exchange): Difference | undefined => {
      const rewritten = new StoredRequest(new Entry(entry.cassette, entry.bytes, version), live.rules);
      return compare(rewritten, live, { ...this.#store.optionsFor(live), rules: live.rules }).differences.find(
        isAcceptable,
      );
    };
    const isForeign = recorded.api !== live.api;
    if (changes.length === 0 && !(recorded.isFormat1 && live.conversation && !isForeign)) status.isNeeded = true;
    else if (isForeign) throw cannot(`it was recorded in ${recorded.api}`);
    else if (status.versions.every(left)) {
      const version = restated(live, recorded, comparison);
      const stubborn = left(version);
      if (stubborn) throw cannot(`it would still differ in ${describeDifference(stubborn)}`);
      status.versions.push(version);
      if (recorded.isFormat1 && status.versions.length === 1) this.#filled++;
      for (const change of changes)
        this.#tell(`accepted in ${entry.cassette.file} (${describePosition(live)}): ${describeDifference(change)}`);
    }
    if (status.isGuess && status.versions.length + Number(status.isNeeded === true) > 1)
      throw cannot('it answers two different requests, and one is not the request that was recorded');
  }

  #tell(note: string): void {
    if (this.#notes.size < MOST_NOTES) this.#notes.add(note);
  }

  /** The changes, by file. */
  get edits(): Map<string, Edit[]> {
    const edits = new Map<string, Edit[]>();
    for (const [entry, { versions, isNeeded }] of this.#statuses)
      if (versions.length > 0)
        pushTo(edits, entry.cassette.file, { add: versions, remove: isNeeded ? [] : [entry.id] });
    return edits;
  }

  /** What the changes are, for the summary. */
  get notes(): string[] {
    return [...this.#notes, ...(this.#filled > 0 ? [`filled in ${count(this.#filled, 'recording')} of format 1`] : [])];
  }
}
