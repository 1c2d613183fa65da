import type { Cassette } from '../cassette/cassette.js';
import type { Entry } from '../cassette/entry.js';
import type { Exchange } from '../cassette/exchange.js';
import { FileNames } from '../cassette/names.js';
import type { Edit } from '../cassette/write.js';
import type { Location } from '../journal/entry.js';
import type { CassetteStore } from '../match/cassette-store.js';
import { describePosition } from '../match/miss.js';
import type { LiveRequest } from '../request/live-request.js';
import { carriedMarks, earlierFor } from './earlier.js';
import { defaultNameOf } from './naming.js';
import { type Decision, type NewTake, type ReplacementOptions, ReplacementPolicy } from './replacement-policy.js';
import type { Saver } from './saver.js';
import { Staging } from './staging.js';

/** How a run changes cassettes. If it is `staged`, it leaves them as they are until `commit`. */
export type UpdateOptions = ReplacementOptions & { staged?: boolean };

/** A take of this run, with what the summary needs to describe it. */
interface Take extends NewTake, Pick<LiveRequest, 'redactor'> {
  exchange: Exchange;
  position: string;
}

const MOST_NOTES = 100;

const isGood = ({ wire, end = 'complete' }: Exchange): boolean => end === 'complete' && (wire?.status ?? 200) < 300;

const describeTake = ({ exchange: { wire, end } }: Take): string =>
  end === 'complete' ? `a ${wire?.status}` : `a reply that ended in "${end}"`;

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
  /** Earlier recordings beside which a new one was added, since its request differs. */
  readonly #similar = new Set<Entry>();
  readonly #savedErrors: string[] = [];

  constructor(store: CassetteStore, saver: Saver, options: UpdateOptions) {
    this.staging = options.staged ? new Staging() : undefined;
    this.#store = store;
    this.#saver = saver;
    this.#policy = new ReplacementPolicy(options);
    this.#fileNames = new FileNames(store.folder);
    store.set.openForRecording();
    this.#conflicted = new Map(store.set.cassettes.filter((one) => one.conflicted).map((one) => [one.file, one]));
  }

  /** Saves a new recording and gives its place, or gives nothing if it is held back to protect a good one. */
  async add(live: LiveRequest, exchange: Exchange): Promise<Location | undefined> {
    const { used } = this.#store;
    const { redactor } = live;
    const position = describePosition(live);
    const { members, request, drifted, similar } = earlierFor(live, this.#store);
    const candidates = members.map(({ takes, request: recorded }) => ({
      recordings: takes,
      request: recorded,
      good: takes.some((entry) => isGood(entry.exchange)),
    }));
    for (const entry of similar) this.#similar.add(entry);
    // What `--learn` found to vary still does.
    const varies = members[0]?.takes[0].exchange.varies && carriedMarks(live, members[0].takes[0], this.#store);
    const take = {
      request,
      drifted,
      good: isGood(exchange),
      exchange: varies ? { ...exchange, varies } : exchange,
      position,
      redactor,
    };
    const decision = this.#policy.offer(take, candidates);
    const isHeldBack = decision.save.length === 0;
    // `--prune` removes what is unused, and a take that is held back may belong to any of the candidates.
    for (const entry of isHeldBack ? members.flatMap(({ takes }) => takes) : (decision.chosen ?? [])) used.add(entry);
    const { name, file } = decision.chosen?.[0].cassette ?? this.#cassetteFor(live);
    for (const saved of decision.save) {
      if (!saved.good && this.#savedErrors.length < MOST_NOTES)
        this.#savedErrors.push(redactor.text(`saved ${describeTake(saved)} for ${position} in ${file}`));
    }
    await this.#apply(file, decision);
    return isHeldBack ? undefined : { cassette: redactor.text(name), file };
  }

  /** Makes sure that an earlier recording, which has answered a request, outlasts this run. */
  keep(entry: Entry): Promise<void> {
    return this.#apply(entry.cassette.file, this.#policy.keep(entry));
  }

  /** For each good recording that was kept in place of the errors that this run got, a sentence that says so. */
  get heldBackNotes(): string[] {
    return this.#policy.heldBack().map(([entry, takes]) => {
      const { position, redactor } = takes[0] as Take;
      const got = [...new Set(takes.map(describeTake))].join(' and ');
      return redactor.text(`kept ${entry.place} for ${position}: this run got only ${got}; --force replaces it anyway`);
    });
  }

  /** For each recording that a new one stands beside and no request has used, a sentence that says so. */
  get leftOverNotes(): string[] {
    const left = [...this.#similar].filter((entry) => !this.#store.used.has(entry)).slice(0, MOST_NOTES);
    return left.map(
      ({ place }) => `left over: ${place} has another request, which may be another test's; if not, --prune removes it`,
    );
  }

  /** Errors that were saved, conflicts that were resolved, and good recordings that were kept. */
  get notes(): string[] {
    const resolved = [...this.#conflicted.values()]
      .filter(({ conflicted }) => !conflicted)
      .map(({ file }) => `resolved the merge conflicts in ${file}; check what this run did not record again`);
    return [...this.#savedErrors, ...resolved, ...this.heldBackNotes];
  }

  /** Where a recording that replaces none goes. */
  #cassetteFor(live: LiveRequest): { name: string; file: string } {
    const name = live.call.cassette ?? defaultNameOf(live);
    return this.#store.set.named(name)[0] ?? this.#fileNames.fileFor(name, live.redactor.text(name));
  }

  async #apply(file: string, { save, remove, restore }: Decision<Entry, Take>): Promise<void> {
    const ids = remove.filter((entry) => !this.#cancelRestore(entry)).map(({ id }) => id);
    const edits: Edit[] = save.length > 0 ? [{ add: save.map(({ exchange }) => exchange), remove: ids }] : [];
    for (const entry of restore) {
      const edit = { add: [entry.exchange] };
      if (this.staging) this.#stagedRestores.set(entry, edit);
      edits.push(edit);
    }
    await Promise.all(edits.map((edit) => this.#write(file, edit)));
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
    if (this.staging) return this.#saver.write(this.staging.add(file, edit), { add: edit.add });
    await this.#saver.write(file, edit);
    conflicted?.saved();
  }
}
