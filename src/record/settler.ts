import { MockllmError } from '../base/errors.js';
import { groupBy } from '../base/lists.js';
import { count, oneLine } from '../base/text.js';
import { distinctMarks, type Edit } from '../cassette/edit.js';
import { Entry } from '../cassette/entry.js';
import type { Exchange, Mark } from '../cassette/exchange.js';
import type { CassetteStore } from '../match/cassette-store.js';
import { type Comparison, compare } from '../match/compare.js';
import { type Difference, describeDifference, withOutcome } from '../match/differences.js';
import type { Hit } from '../match/match.js';
import { describePosition } from '../match/miss.js';
import { leavesReplyValid } from '../match/settling.js';
import { StoredRequest } from '../match/stored-request.js';
import type { LiveRequest } from '../request/live-request.js';
import { isOfRequest, restated } from './restate.js';

/** What a run has made of one recording. */
interface Change {
  entry: Entry;
  /** What `--accept` puts in its place: one exchange for each different request that it answered. */
  versions: Exchange[];
  /** What `--learn` adds to it. */
  marks: Mark[];
  /** Whether it has answered its own request, and so must stay. */
  isNeeded: boolean;
  /** Whether it was taken for a request in other words, or from another caller. */
  isGuess: boolean;
}

const noChange = (entry: Entry): Change => ({ entry, versions: [], marks: [], isNeeded: false, isGuess: false });

const describeMark = ({ after, value, shape }: Mark): string =>
  oneLine(`the ${shape} "${value}"${after ? ` after "${after}"` : ''} varies`, 200);

function editFor({ entry, versions, marks, isNeeded }: Change): Edit {
  if (marks.length > 0) return { add: [{ ...entry.exchange, varies: marks }], remove: [entry.id], merge: true };
  return { add: versions, remove: isNeeded ? [] : [entry.id], merge: true };
}

const MOST_NOTES = 100;

/** Gathers the changes that `--accept` or `--learn` makes to cassettes, which `commit` applies if the run passes. */
export class Settler {
  readonly #store: CassetteStore;
  readonly #answered = new Map<Entry, Change>();
  /** The other takes of what has answered. Each changes along with it, unless it comes to answer a request itself. */
  readonly #waiting = new Map<Entry, Change>();
  readonly #notes = new Set<string>();

  constructor(store: CassetteStore) {
    this.#store = store;
  }

  /** Notes that a recording answers a request. Gives the differences that are not settled by it. */
  note(live: LiveRequest, { entry, takes, twins, comparison, isGuess = false }: Hit): Difference[] {
    if (!entry.head.wire) return comparison.differences;
    const change = this.#answered.get(entry) ?? noChange(entry);
    this.#answered.set(entry, change);
    change.isGuess ||= isGuess;
    if (isGuess) this.#store.guessed.set(entry, live.exactKey);
    const left = this.#settle(live, change, comparison);
    const requests = change.versions.length + Number(change.marks.length > 0) + Number(change.isNeeded);
    if (change.isGuess && requests > 1)
      throw this.#refusal(entry, 'it answers two different requests, and one is not the request that was recorded');

    for (const other of [takes, ...twins].flat()) {
      if (!other.head.wire || this.#answered.has(other) || this.#waiting.has(other)) continue;
      const along = noChange(other);
      this.#waiting.set(other, along);
      const compared = this.#compare(this.#store.stored.of(other), live);
      if (withOutcome(compared.differences, 'miss').every(leavesReplyValid)) this.#settle(live, along, compared);
    }
    return left;
  }

  #compare(recorded: StoredRequest, live: LiveRequest): Comparison {
    const learning = this.#store.settling === 'learn';
    return compare(recorded, live, { ...this.#store.optionsFor(live), rules: live.rules, learning });
  }

  #refusal({ place }: Entry, why: string): Error {
    return new MockllmError(`--${this.#store.settling} cannot change ${place}: ${why}; record it with --missing`);
  }

  #settle(live: LiveRequest, change: Change, comparison: Comparison): Difference[] {
    return this.#store.settling === 'learn' ? this.#learn(change, comparison) : this.#accept(live, change, comparison);
  }

  #learn(change: Change, { pairs, differences }: Comparison): Difference[] {
    const marks = pairs.flatMap(({ mark }) => mark ?? []);
    change.marks = distinctMarks([...change.marks, ...marks]);
    change.isNeeded ||= marks.length === 0;
    for (const mark of marks) this.#tell(`learned in ${change.entry.cassette.file}: ${describeMark(mark)}`);
    return differences;
  }

  #accept(live: LiveRequest, change: Change, comparison: Comparison): Difference[] {
    const { entry, versions } = change;
    const recorded = this.#store.stored.of(entry);
    const accepted = comparison.differences.filter(isOfRequest);
    const differenceFrom = (version: Exchange): Difference | undefined => {
      const rewritten = new StoredRequest(new Entry(entry.cassette, entry.bytes, version), live.rules);
      return this.#compare(rewritten, live).differences.find(isOfRequest);
    };
    // A request cannot be written beside a reply in another API's format.
    const isConverted = recorded.api !== live.api;
    if (isConverted && withOutcome(this.#compare(recorded, live).differences, 'miss', 'fails').length > 0)
      throw this.#refusal(entry, `it was recorded in ${recorded.api}`);
    if (isConverted || (accepted.length === 0 && !(recorded.isFormat1 && live.conversation))) {
      change.isNeeded = true;
      return comparison.differences;
    }
    if (versions.every(differenceFrom)) {
      const version = restated(live, recorded, comparison);
      const remaining = differenceFrom(version);
      if (remaining) throw this.#refusal(entry, `it would still differ in ${describeDifference(remaining)}`);
      versions.push(version);
      for (const one of accepted)
        this.#tell(`accepted in ${entry.cassette.file} (${describePosition(live)}): ${describeDifference(one)}`);
    }
    return comparison.differences.filter((one) => !isOfRequest(one));
  }

  #tell(note: string): void {
    if (this.#notes.size < MOST_NOTES) this.#notes.add(note);
  }

  /** The changes to make, except to entries that are about to be removed. */
  #changes(removed: Entry[]): Change[] {
    const all = new Map([...this.#waiting, ...this.#answered]);
    for (const entry of removed) all.delete(entry);
    return [...all.values()].filter(({ versions, marks }) => versions.length + marks.length > 0);
  }

  /** The edits for each file, except to entries that are about to be removed. */
  edits(removed: Entry[]): Map<string, Edit[]> {
    const files = groupBy(this.#changes(removed), ({ entry }) => entry.cassette.file);
    return new Map(Array.from(files, ([file, changes]) => [file, changes.map(editFor)]));
  }

  /** What the changes are, for the summary. */
  get notes(): string[] {
    const filled = this.#changes([]).filter(
      ({ entry, versions }) => versions.length > 0 && this.#store.stored.of(entry).isFormat1,
    );
    return [
      ...(filled.length > 0 ? [`filled in ${count(filled.length, 'recording')} of format 1`] : []),
      ...this.#notes,
    ];
  }
}
