import { rmSync } from 'node:fs';
import { type Cassette, type Entry, systemHolder } from '../cassette/cassette.js';
import type { Exchange } from '../cassette/exchange.js';
import { hiddenSibling, slug } from '../cassette/load.js';
import { FileNames } from '../cassette/names.js';
import type { Edit } from '../cassette/write.js';
import type { Location } from '../journal/entry.js';
import type { CassetteSet } from '../match/cassette-set.js';
import type { TakeList } from '../match/match.js';
import { describePosition } from '../match/miss.js';
import type { StoredRequests } from '../match/stored-requests.js';
import type { LiveRequest } from '../request/live-request.js';
import { type Earlier, earlierFor, recordedKey } from './earlier.js';

/** How new recordings are filed. */
export interface FilingOptions {
  folder: string;
  /** What was on disk when the run began. Only these recordings are ever replaced. */
  cassetteSet: CassetteSet;
  stored: StoredRequests;
  /** Is given the earlier recordings that this run has met again, whether it replaced them or kept them. */
  met: Set<Entry>;
  /** Replace a good recording even with a bad one. */
  force?: boolean;
  /** Only what is missing is recorded, so a request that replay could not place is new, and replaces nothing. */
  missing?: boolean;
  /** Keep recordings beside their cassettes until `commit`. */
  staged?: boolean;
  save(file: string, edits: Edit[]): Promise<void>;
}

/** A name from the first prompt, without its per-run values, so that it is the same in every run. */
function nameFor(live: LiveRequest): string {
  // A secret that has been cut or made into a name can no longer be recognised.
  const first = live.redactor.text(live.position.words[0] ?? '');
  const text = live.call.reading ? first.slice(0, 2000) : first.replace(/\?.*/, '').replace(/\/[^/]*\d{3}[^/]*/g, '');
  return slug(live.mask(text).replace(/‹\w+›|\[(REDACTED|continues .*?|(image|attachment) \w+)\]/g, ' '));
}

/** Whether a recording is a completed 2xx, which a worse one never replaces. */
function isGood({ wire, end = 'complete' }: Exchange): boolean {
  return end === 'complete' && (wire?.status ?? 200) < 300;
}

const hasGood = (takes: TakeList): boolean => takes.some((entry) => isGood(entry.exchange));

function describeTake({ wire, end }: Exchange): string {
  return end === 'complete' ? `a ${wire?.status}` : `a reply that ended in "${end}"`;
}

function withSystem(exchange: Exchange, system: string | undefined): Exchange {
  return { ...exchange, request: { ...exchange.request, system } };
}

/** A bad take that waits for a good one before it may replace a good recording. */
interface Held extends Pick<Earlier, 'request' | 'drifted'> {
  position: string;
  redactor: LiveRequest['redactor'];
  take: Exchange;
}

/** Decides where each new recording goes and what it replaces. */
export class ReplacementPolicy {
  readonly #options: FilingOptions;
  readonly #replaced = new Set<Entry>();
  /** Earlier recordings that have answered a request in this run, as they do under `--missing`. */
  readonly #kept = new Set<Entry>();
  /** Bad takes, by the first take of the good recording that they would replace. */
  readonly #held = new Map<Entry, Held[]>();
  /** The requests that have had a good take in this run, by the first take of the recording that they matched. */
  readonly #succeeded = new Map<Entry, Set<string>>();
  /** The edits that put replaced recordings back. */
  readonly #restored = new Map<Entry, Edit>();
  readonly #staged = new Map<string, Edit[]>();
  readonly #notes: string[] = [];
  readonly #names: FileNames;
  /** The cassettes that were loaded with merge conflicts, by file. */
  readonly #conflicted: Map<string, Cassette>;

  constructor(options: FilingOptions) {
    const { folder, cassetteSet } = options;
    this.#options = options;
    this.#names = new FileNames(folder);
    cassetteSet.openForRecording();
    this.#conflicted = new Map(cassetteSet.cassettes.filter((one) => one.conflicted).map((one) => [one.file, one]));
  }

  /** The recording that a take stands against. Where several could answer, each request gets one of its own. */
  #choose({ members, request }: Earlier, good: boolean): TakeList | undefined {
    const open = members.filter(([first]) => !this.#kept.has(first));
    if (members.length === 1) return open[0];
    if (good && this.#options.missing) return undefined;
    const own = open.find(
      ([first]) =>
        this.#succeeded.get(first)?.has(request) || this.#held.get(first)?.some((held) => held.request === request),
    );
    const left = open.filter(([first]) => !this.#succeeded.has(first) && !this.#replaced.has(first));
    const free = left.filter(([first]) => !this.#held.has(first));
    return own ?? (good ? free[0] : ([...free, ...left].find(hasGood) ?? free[0]));
  }

  /** Where a recording that replaces none goes. */
  #cassetteFor(live: LiveRequest): { name: string; file: string } {
    const name = live.call.cassette ?? nameFor(live);
    return this.#options.cassetteSet.named(name)[0] ?? this.#names.fileFor(name, live.redactor.text(name));
  }

  /** Saves a recording, or holds it back to protect a good one. Gives where it went. */
  async file(live: LiveRequest, exchange: Exchange): Promise<Location | undefined> {
    const { cassetteSet, stored } = this.#options;
    const { redactor } = live;
    const earlier = earlierFor(live, exchange, cassetteSet, stored);
    const takes = earlier && this.#choose(earlier, isGood(exchange));
    const { name, file } = takes?.[0].cassette ?? this.#cassetteFor(live);
    const position = describePosition(live);
    const edit = takes ? this.#editFor(takes, { ...earlier, position, redactor, take: exchange }) : { add: [exchange] };
    if (!edit) {
      for (const entry of earlier?.members.flat() ?? []) this.#options.met.add(entry);
      await Promise.all(takes?.map((entry) => this.#restore(entry)) ?? []);
      return undefined;
    }
    for (const entry of takes ?? []) this.#options.met.add(entry);
    for (const take of edit.add) {
      if (!isGood(take) && this.#notes.length < 100)
        this.#notes.push(redactor.text(`saved ${describeTake(take)} for ${position} in ${file}`));
    }
    await this.#write(file, edit);
    return { cassette: redactor.text(name), file };
  }

  /** What a new take does to the earlier takes that it matched, or `undefined` if it is held back. */
  #editFor(takes: TakeList, fresh: Held): Edit | undefined {
    const { force, stored } = this.#options;
    const [first] = takes;
    const held = this.#held.get(first) ?? [];
    const succeeded = this.#succeeded.get(first) ?? new Set();
    if (isGood(fresh.take)) this.#succeeded.set(first, succeeded.add(fresh.request));
    const guarded = !force && hasGood(takes) && !succeeded.has(recordedKey(first, stored));
    if (guarded && !succeeded.has(fresh.request) && !(fresh.drifted && this.#replaced.has(first))) {
      this.#held.set(first, [...held, fresh]);
      return undefined;
    }
    const isOwn = ({ request }: Held): boolean => request === fresh.request;
    // A request that matches without drift and has only failed still needs the earlier takes.
    if (guarded && held.some((one) => !one.drifted && !isOwn(one))) {
      this.#held.set(
        first,
        held.filter((one) => !isOwn(one)),
      );
      return { add: [...held.filter(isOwn), fresh].map(({ take }) => take) };
    }
    this.#held.delete(first);
    const remove = this.#replaced.has(first) ? undefined : takes.flatMap((entry) => this.#replace(entry));
    return { add: [...held, fresh].map(({ take }) => take), remove };
  }

  /** Marks a recording as replaced, and gives the id to remove, unless its document is already to go. */
  #replace(entry: Entry): string[] {
    this.#replaced.add(entry);
    const restored = this.#restored.get(entry);
    this.#restored.delete(entry);
    if (!restored || !this.#options.staged) return [entry.id];
    restored.add = [];
    return [];
  }

  /** Puts a recording back if this run has replaced it. */
  async #restore(entry: Entry): Promise<void> {
    if (!this.#replaced.delete(entry)) return;
    const edit = { add: [withSystem(entry.exchange, systemHolder(entry)?.head.request?.system)] };
    this.#restored.set(entry, edit);
    await this.#write(entry.cassette.file, edit);
  }

  /**
   * Protects an earlier recording that has answered a request. If a request that drifted from it came first, both are
   * wanted: it is put back if it was replaced, and takes that were held back for its sake are saved beside it.
   */
  async keep(entry: Entry): Promise<void> {
    this.#kept.add(entry);
    const add = this.#held.get(entry)?.map(({ take }) => take) ?? [];
    this.#held.delete(entry);
    await Promise.all([add.length > 0 && this.#write(entry.cassette.file, { add }), this.#restore(entry)]);
  }

  async #write(file: string, edit: Edit): Promise<void> {
    const { staged, save } = this.#options;
    const conflicted = this.#conflicted.get(file);
    if (conflicted) edit.resolve = true;
    if (staged && !this.#staged.get(file)?.push(edit)) this.#staged.set(file, [edit]);
    if (staged) return save(this.#stagingFile(file), [{ add: edit.add }]);
    await save(file, [edit]);
    conflicted?.saved();
  }

  #stagingFile(file: string): string {
    return hiddenSibling(file, `${process.pid}.staged`);
  }

  /** Ends a staged run. Gives the edits to apply if it passed, and a way to remove the staging files. */
  unstage(): { edits: Map<string, Edit[]>; discard(): void } {
    const edits = new Map(this.#staged);
    this.#staged.clear();
    return { edits, discard: () => edits.forEach((_, file) => void rmSync(this.#stagingFile(file), { force: true })) };
  }

  /** Why each good recording was kept in place of what this run got. */
  get spared(): string[] {
    return [...this.#held].flatMap(([entry, [first, ...others]]) => {
      if (!first) return [];
      const got = [...new Set([first, ...others].map(({ take }) => describeTake(take)))].join(' and ');
      return first.redactor.text(
        `kept ${entry.place} for ${first.position}: this run got only ${got}; --force replaces it anyway`,
      );
    });
  }

  /** Errors that were saved, conflicts that were resolved, and good recordings that were kept. */
  get notes(): string[] {
    const resolved = [...this.#conflicted.values()]
      .filter(({ conflicted }) => !conflicted)
      .map(({ file }) => `resolved the merge conflicts in ${file}; check what this run did not record again`);
    return [...this.#notes, ...resolved, ...this.spared];
  }
}
