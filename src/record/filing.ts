import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { type Entry, systemHolder } from '../cassette/cassette.js';
import type { Exchange } from '../cassette/exchange.js';
import { hiddenSibling, slug } from '../cassette/load.js';
import type { Edit } from '../cassette/write.js';
import type { Location } from '../journal/entry.js';
import { matchRecording, type Takes } from '../match/match.js';
import { describePosition } from '../match/miss.js';
import type { Query } from '../match/query.js';
import type { Recorded } from '../match/recorded.js';
import type { Library } from '../replay/library.js';

/** How new recordings are filed. */
export interface FilingOptions {
  folder: string;
  /** What was on disk when the run began. Only these recordings are ever replaced. */
  library: Library;
  recorded: Recorded;
  /** Replace a good recording even with a bad one. */
  force?: boolean;
  /** Keep recordings beside their cassettes until `commit`. */
  staged?: boolean;
  save(file: string, edits: Edit[]): Promise<void>;
}

/** A name from the first prompt, without its per-run values, so that it is the same in every run. */
function nameFor(query: Query): string {
  const first = query.position.words[0] ?? '';
  const text = query.call.reading ? first.slice(0, 2000) : first.replace(/\?.*/, '').replace(/\/[^/]*\d{3}[^/]*/g, '');
  return slug(query.mask(text).replace(/‹\w+›|\[(REDACTED|continues .*?|(image|attachment) \w+)\]/g, ' '));
}

/** Whether a recording is a completed 2xx, which a worse one never replaces. */
function isGood({ wire, end = 'complete' }: Exchange): boolean {
  return end === 'complete' && (wire?.status ?? 200) < 300;
}

function describeTake({ wire, end }: Exchange): string {
  return end === 'complete' ? `a ${wire?.status}` : `a reply that ended in "${end}"`;
}

/** Decides where each new recording goes and what it replaces. */
export class Filing {
  /** Earlier recordings that this run has met again, whether it replaced them or kept them. */
  readonly met = new Set<Entry>();
  readonly #options: FilingOptions;
  readonly #replaced = new Set<Entry>();
  /** Earlier recordings that have answered a request in this run, as they do under `--missing`. */
  readonly #kept = new Set<Entry>();
  /** Bad takes that wait for a good one before they may replace a good recording. */
  readonly #held = new Map<Entry, { position: string; takes: Exchange[] }>();
  readonly #staged = new Map<string, Edit[]>();
  readonly #notes: string[] = [];

  constructor(options: FilingOptions) {
    this.#options = options;
  }

  /** The takes of an earlier run that replay would have served for this request, in the same API, model and mode. */
  #earlier(query: Query, { request }: Exchange): Takes | undefined {
    const { library, recorded } = this.#options;
    const match = matchRecording(query, library.shelf(query.call.cassette), recorded);
    if (!('takes' in match) || !match.takes[0].hint.wire || this.#kept.has(match.takes[0])) return undefined;
    const { api, model, stream } = match.takes[0].head.request ?? {};
    return api === request?.api && model === request?.model && stream === request?.stream ? match.takes : undefined;
  }

  /** Saves a recording, or holds it back to protect a good one. Gives where it went. */
  async file(query: Query, exchange: Exchange): Promise<Location | undefined> {
    const { folder, library, force } = this.#options;
    const earlier = this.#earlier(query, exchange);
    const name = earlier?.[0].cassette.name ?? query.call.cassette ?? nameFor(query);
    const file =
      (earlier?.[0].cassette ?? library.named(name)[0])?.file ??
      join(folder, `${query.redactor.text(name).replace(/[*?"<>|]/g, '_')}.yaml`);
    const position = describePosition(query);
    const edit: Edit = { add: [exchange] };
    for (const entry of earlier ?? []) this.met.add(entry);
    if (earlier && !this.#replaced.has(earlier[0])) {
      const takes = [...(this.#held.get(earlier[0])?.takes ?? []), exchange];
      if (!force && !isGood(exchange) && earlier.some((entry) => isGood(entry.exchange))) {
        this.#held.set(earlier[0], { position, takes });
        return undefined;
      }
      this.#held.delete(earlier[0]);
      for (const entry of earlier) this.#replaced.add(entry);
      edit.add = takes;
      edit.remove = earlier.map((entry) => entry.id);
    }
    for (const take of edit.add) {
      if (!isGood(take) && this.#notes.length < 100)
        this.#notes.push(query.redactor.text(`saved ${describeTake(take)} for ${position} in ${file}`));
    }
    await this.#write(file, edit);
    return { cassette: name, file };
  }

  /**
   * Protects an earlier recording that has answered a request. If a request that drifted from it came first, both are
   * wanted: it is put back if it was replaced, and takes that were held back for its sake are saved beside it.
   */
  async keep(entry: Entry): Promise<void> {
    this.#kept.add(entry);
    const add = this.#held.get(entry)?.takes ?? [];
    this.#held.delete(entry);
    if (this.#replaced.delete(entry)) {
      const { exchange } = entry;
      add.push({ ...exchange, request: { ...exchange.request, system: systemHolder(entry)?.head.request?.system } });
    }
    if (add.length > 0) await this.#write(entry.cassette.file, { add });
  }

  #write(file: string, edit: Edit): Promise<void> {
    const { staged, save } = this.#options;
    if (!staged) return save(file, [edit]);
    if (!this.#staged.get(file)?.push(edit)) this.#staged.set(file, [edit]);
    return save(this.#stagingFile(file), [{ add: edit.add }]);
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
    return [...this.#held].map(
      ([entry, { position, takes }]) =>
        `kept ${entry.place} for ${position}: this run got only ${[...new Set(takes.map(describeTake))].join(' and ')}; --force replaces it anyway`,
    );
  }

  /** Errors that were saved, and good recordings that were kept. */
  get notes(): string[] {
    return [...this.#notes, ...this.spared];
  }
}
