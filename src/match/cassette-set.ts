import { digest } from '../base/digest.js';
import { lazy } from '../base/lazy.js';
import { pushTo } from '../base/lists.js';
import type { Cassette } from '../cassette/cassette.js';
import type { Entry } from '../cassette/entry.js';
import { resolveConflicts } from '../cassette/merge.js';
import { formerFileName, tagFor, tagIn } from '../cassette/names.js';
import type { Source } from '../protocols/environment.js';
import { RecordingIndex } from './recording-index.js';
import type { StoredRequests } from './stored-request.js';

/** Each place that some recordings were made from. */
export function sourcesIn(entries: Entry[]): Source[] {
  const sources = new Map(entries.map(({ source }) => [`${source.origin} ${source.upstream}`, source]));
  return [...sources.values()].flatMap(({ origin = '', upstream }) =>
    URL.canParse(origin) ? { origin, upstream } : [],
  );
}

/** The cassettes that a server has loaded. It does not change while serving; watching makes a new one. */
export class CassetteSet {
  readonly cassettes: Cassette[];
  entries: Entry[];
  readonly #stored: StoredRequests;
  readonly #byName = new Map<string, Cassette[]>();
  readonly #byTag = new Map<string, Cassette[]>();
  /** By the cassettes that they hold. */
  readonly #indexes = new Map<Cassette[], RecordingIndex>();
  readonly #none: Cassette[] = [];
  #recording = false;
  readonly #elsewhere?: (name: string) => Cassette[];
  /** What `elsewhere` has given, by name. Their entries are not among `entries`. */
  readonly #borrowed = new Map<string, Cassette[]>();

  /** `elsewhere` gives the cassettes for a name that none of these has. */
  constructor(cassettes: Cassette[], stored: StoredRequests, elsewhere?: (name: string) => Cassette[]) {
    this.#elsewhere = elsewhere;
    this.cassettes = cassettes.filter(({ absent }) => !absent);
    this.entries = cassettes.flatMap((cassette) => cassette.entries);
    this.#stored = stored;
    for (const cassette of cassettes) {
      pushTo(this.#byName, cassette.name, cassette);
      const tag = tagIn(cassette.name);
      if (tag) pushTo(this.#byTag, tag, cassette);
    }
  }

  /** Some file systems and checkouts decompose the accents in a file's name. */
  readonly #byComposedName = lazy(() => {
    const index = new Map<string, Cassette[]>();
    for (const cassette of this.cassettes) pushTo(index, cassette.name.normalize(), cassette);
    return index;
  });

  /**
   * Readies it for a recorder, before the first request. What is sound in a broken cassette can then be replaced, and a
   * name selects no file that may be another name's.
   */
  openForRecording(): void {
    this.#recording = true;
    for (const cassette of this.cassettes)
      if (cassette.problem && cassette.fault) cassette.salvage(resolveConflicts(cassette.bytes));
    this.entries = this.cassettes.flatMap((cassette) => cassette.entries);
  }

  /** The cassettes that a name selects. Two folders may each have one. */
  named(name: string): Cassette[] {
    return (
      (this.#byTag.size > 0 ? this.#byTag.get(tagFor(name)) : undefined) ??
      this.#byName.get(name) ??
      this.#byComposedName().get(this.#recording ? name : formerFileName(name)) ??
      this.#borrow(name)
    );
  }

  #borrow(name: string): Cassette[] {
    if (this.#elsewhere && !this.#borrowed.has(name)) this.#borrowed.set(name, this.#elsewhere(name));
    return this.#borrowed.get(name) ?? this.#none;
  }

  /** The entries of the cassette with a name, or with no name those of all. */
  recordings(name: string | undefined): RecordingIndex {
    const cassettes = name === undefined ? this.cassettes : this.named(name);
    let recordings = this.#indexes.get(cassettes);
    if (!recordings) {
      const entries = name === undefined ? this.entries : cassettes.flatMap((cassette) => cassette.entries);
      recordings = new RecordingIndex(entries, this.#stored);
      this.#indexes.set(cassettes, recordings);
    }
    return recordings;
  }

  /** Why some cassettes cannot be served. */
  get problems(): string[] {
    return [this.cassettes, ...this.#borrowed.values()].flat().flatMap(({ problem }) => problem ?? []);
  }

  /** Each place that a recording was made from. */
  readonly sources = lazy(() => sourcesIn(this.entries));

  /** The models that recordings name. */
  readonly models = lazy(() =>
    [...new Set(this.entries.flatMap(({ document }) => document.request?.model || []))].sort(),
  );

  /** Changes when any cassette's name or content does. */
  readonly digest = lazy(() =>
    digest(this.cassettes.map(({ name, bytes }) => `${name} ${digest(bytes, 32)}`).join('\n'), 16),
  );
}
