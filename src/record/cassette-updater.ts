import { lazy } from '../base/lazy.js';
import { pushTo } from '../base/lists.js';
import type { Cassette } from '../cassette/cassette.js';
import type { Entry } from '../cassette/entry.js';
import type { Exchange } from '../cassette/exchange.js';
import { FileNames } from '../cassette/names.js';
import { type Edit, editCassette } from '../cassette/write.js';
import type { Location } from '../journal/entry.js';
import type { CassetteStore } from '../match/cassette-store.js';
import { describePosition } from '../match/miss.js';
import type { LiveRequest } from '../request/live-request.js';
import { DeferredEdits } from './deferred-edits.js';
import { carriedMarks, earlierFor, hasOwnCassette, type Recorded } from './earlier.js';
import { withPlainExchanges } from './earlier-plain.js';
import { defaultNameOf } from './naming.js';
import { ReplacedSteps } from './replaced-steps.js';
import {
  type Candidate,
  type Decision,
  type NewTake,
  type ReplacementOptions,
  ReplacementPolicy,
} from './replacement-policy.js';
import type { Saver } from './saver.js';
import { Staging } from './staging.js';
import { Successors } from './successors.js';

/** How a run changes cassettes. If it is `staged`, it leaves them as they are until `commit`. */
export type UpdateOptions = ReplacementOptions & { staged?: boolean };

/** A take of this run, with what the summary needs to describe it. */
interface Take extends NewTake {
  live: LiveRequest;
  exchange: Exchange;
  position: string;
}

const MOST_NOTES = 100;

/** An MCP server answers these with an error to say that it has no such thing. */
const MCP_PROBE = /^MCP \S+ (?:GET|DELETE|server\/discover)/;

const isGood = ({ wire, end = 'complete' }: Exchange): boolean => end === 'complete' && (wire?.status ?? 200) < 300;

const describeTake = ({ exchange: { wire, end } }: Take): string =>
  end === 'complete' ? `a ${wire?.status}` : `a reply that ended in "${end}"`;

const toCandidate = ({ takes, request }: Recorded): Candidate<Entry> => ({
  recordings: takes,
  request,
  good: takes.some((entry) => isGood(entry.exchange)),
});

/** Puts each new recording to the replacement policy, and carries out its decision. */
export class CassetteUpdater {
  readonly staging?: Staging;
  readonly #store: CassetteStore;
  readonly #saver: Saver;
  readonly #policy: ReplacementPolicy<Entry, Take>;
  readonly #fileNames: FileNames;
  /** The cassettes that were loaded with merge conflicts, by file. */
  readonly #conflicted: Map<string, Cassette>;
  /** The staged edits that put removed recordings back. */
  readonly #stagedRestores = new Map<Entry, Edit>();
  readonly #missing?: boolean;
  readonly #successors: Successors;
  readonly #deferred = new DeferredEdits();
  readonly #replaced: ReplacedSteps;
  /** Earlier recordings that resemble one of this run's, and that it did not replace. */
  readonly #similar = new Set<Entry>();
  /** The masked opening words of this run's conversations in the shared folder, by the cassette named after them. */
  readonly #openings = new Map<Cassette, Set<string>>();
  /** Takes that were replaced, and put back since other steps continue them. */
  readonly #reinstated = new Set<Entry>();
  readonly #savedErrors: string[] = [];

  constructor(store: CassetteStore, saver: Saver, options: UpdateOptions) {
    this.staging = options.staged ? new Staging() : undefined;
    this.#store = store;
    this.#saver = saver;
    this.#policy = new ReplacementPolicy(options);
    this.#missing = options.missing;
    this.#successors = new Successors(store, options.force);
    this.#replaced = new ReplacedSteps(store.stored);
    this.#fileNames = new FileNames(store.folder);
    store.set.openForRecording();
    this.#conflicted = new Map(store.set.cassettes.filter((one) => one.conflicted).map((one) => [one.file, one]));
  }

  /** Saves a new recording and gives its place, or gives nothing if it is held back to protect a good one. */
  async add(asked: LiveRequest, received: Exchange): Promise<Location | undefined> {
    const store = this.#store;
    const { live, exchange } = this.#successors.aliases.resolve(asked, received);
    const { redactor } = live;
    const position = describePosition(live);
    const found = earlierFor(live, store, {
      missing: this.#missing,
      isSuperseded: (entry) => this.#replaced.supersedes(exchange, entry),
    });
    const { request, drifted, replaceable, similar } = withPlainExchanges(found, live, store);
    const earlier = [...replaceable, ...similar].flatMap(({ takes }) => takes);
    // What `--learn` found to vary still does.
    const varies = earlier[0] && carriedMarks(live, earlier[0], store);
    const take = { request, drifted, good: isGood(exchange), exchange: { ...exchange, varies }, position, live };
    const decision =
      replaceable.length > 0
        ? this.#policy.offer(take, replaceable.map(toCandidate))
        : this.#policy.offerBeside(take, similar.map(toCandidate));
    const isHeldBack = decision.save.length === 0;
    // `--prune` removes what is unused, and a take that is held back may belong to any of the earlier recordings.
    for (const entry of isHeldBack ? earlier : (decision.chosen ?? [])) store.used.add(entry);
    for (const entry of earlier) this.#similar.add(entry);
    const defaultName = lazy(() => defaultNameOf(live));
    if (live.conversation && !hasOwnCassette(live, store)) this.#noteOpening(live, defaultName());
    const { name, file } =
      decision.chosen?.[0].cassette ?? this.#cassetteFor(live, live.call.cassette ?? defaultName());
    for (const saved of decision.save) {
      if (!saved.good && !MCP_PROBE.test(saved.exchange.http ?? '') && this.#savedErrors.length < MOST_NOTES)
        this.#savedErrors.push(redactor.text(`saved ${describeTake(saved)} for ${position} in ${file}`));
    }
    await this.#apply(file, decision);
    return isHeldBack ? undefined : { cassette: redactor.text(name), file };
  }

  /** Makes sure that an earlier recording, which has answered a request, outlasts this run. */
  keep(entry: Entry): Promise<void> {
    this.#successors.served(entry);
    return this.#apply(entry.cassette.file, this.#policy.keep(entry));
  }

  /** Once every recording has been added, removes the surplus takes, and puts back those that remaining steps continue. */
  async finish(): Promise<void> {
    const { places } = this.#successors;
    const restoring = this.#replaced.reinstatements().filter(({ entries }) => {
      for (const entry of entries) {
        this.#reinstated.add(entry);
        this.#store.used.delete(entry);
      }
      return !places.retain(entries);
    });
    const last: [file: string, edit: Edit][] = [
      ...places.safeguards(),
      ...places.surplus().map((entry): [string, Edit] => [entry.cassette.file, this.#replacing(entry, [])]),
      ...restoring.map(({ file, edit }): [string, Edit] => [file, edit]),
    ];
    const batches = this.#deferred.take();
    for (const [file, edit] of this.staging ? [] : last) pushTo(batches, file, edit);
    await Promise.all([
      ...(this.staging ? last : []).map(([file, edit]) => this.#write(file, edit)),
      ...Array.from(batches, ([file, edits]) => editCassette(file, edits)),
    ]);
  }

  /** For each good recording that was kept in place of the errors that this run got, a sentence that says so. */
  get heldBackNotes(): string[] {
    return this.#policy.heldBack().map(([entry, takes]) => {
      const { position, live } = takes[0] as Take;
      const got = [...new Set(takes.map(describeTake))].join(' and ');
      return live.redactor.text(
        `kept ${entry.place} for ${position}: this run got only ${got}; --force replaces it anyway`,
      );
    });
  }

  /** For each recording that a new one stands beside and no request has used, a sentence that says so. */
  get leftOverNotes(): string[] {
    const { stored, used } = this.#store;
    const openingOf = (entry: Entry): string => stored.of(entry).mask(stored.of(entry).words[0] ?? '');
    const alike = [...this.#openings].flatMap(([{ entries }, openings]) =>
      entries.filter((entry) => !used.has(entry) && entry.soundExchange?.wire && openings.has(openingOf(entry))),
    );
    const left = [...new Set([...alike, ...this.#similar])].filter((entry) => !used.has(entry));
    return left.slice(0, MOST_NOTES).map((entry) => {
      const why = this.#reinstated.has(entry)
        ? 'answers in turn with its new recording, since it leads to steps that'
        : 'has another request, which';
      return `left over: ${entry.place} ${why} may be another test's; if not, --prune removes it`;
    });
  }

  /** Errors that were saved, conflicts that were resolved, and good recordings that were kept. */
  get notes(): string[] {
    const resolved = [...this.#conflicted.values()]
      .filter(({ conflicted }) => !conflicted)
      .map(({ file }) => `resolved the merge conflicts in ${file}; check what this run did not record again`);
    return [...this.#savedErrors, ...resolved, ...this.heldBackNotes];
  }

  /** Notes how a conversation in the shared folder opens, since other tests' recordings may be beside it. */
  #noteOpening(live: LiveRequest, name: string): void {
    for (const cassette of this.#store.set.named(name))
      this.#openings.set(
        cassette,
        (this.#openings.get(cassette) ?? new Set<string>()).add(live.mask(live.words[0] ?? '')),
      );
  }

  /** Where a recording that replaces none goes. */
  #cassetteFor(live: LiveRequest, name: string): { name: string; file: string } {
    return this.#store.set.named(name)[0] ?? this.#fileNames.fileFor(name, live.redactor.text(name));
  }

  async #apply(file: string, { chosen, save, remove, restore }: Decision<Entry, Take>): Promise<void> {
    if (chosen) this.#successors.places.vacate(chosen[0], remove);
    const edits: Edit[] = [];
    for (const take of save) {
      const { exchange, live } = take;
      const { entry, exchange: saved } = this.#successors.place(live, exchange, chosen?.[0]);
      if (chosen && !hasOwnCassette(live, this.#store))
        this.#replaced.note(chosen, take === save[0] ? remove : [], [{ exchange, run: live.run, saved }]);
      if (saved !== entry?.exchange) edits.push(this.#replacing(entry, [saved]));
      else if (this.#conflicted.has(file)) edits.push({ add: [] });
    }
    for (const entry of restore) {
      this.#replaced.restored(entry);
      if (this.#successors.places.retain([entry])) continue;
      const edit = { add: [entry.exchange] };
      if (this.staging) this.#stagedRestores.set(entry, edit);
      edits.push(edit);
    }
    await Promise.all(edits.map((edit) => this.#write(file, edit)));
  }

  /** An edit that adds some exchanges, in place of an old take if there is one. */
  #replacing(entry: Entry | undefined, add: Exchange[]): Edit {
    return entry && !this.#cancelRestore(entry) ? { add, ...this.#successors.places.removalOf(entry) } : { add };
  }

  /** Empties a recording's staged restore, if it has one. The staged edit that first removed it then stands. */
  #cancelRestore(entry: Entry): boolean {
    const edit = this.#stagedRestores.get(entry);
    if (edit) edit.add = [];
    return this.#stagedRestores.delete(entry);
  }

  async #write(file: string, edit: Edit): Promise<void> {
    const conflicted = this.#conflicted.get(file);
    if (conflicted) edit.resolve = true;
    const staged = this.staging?.add(file, edit);
    if (staged) return edit.add.length > 0 ? this.#saver.write(staged, { add: edit.add, isBackup: true }) : undefined;
    await this.#saver.write(file, this.#deferred.now(file, edit));
    conflicted?.saved();
  }
}
