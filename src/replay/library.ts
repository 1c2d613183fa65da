import { digest } from '../base/digest.js';
import { lazy } from '../base/lazy.js';
import type { Cassette, Entry } from '../cassette/cassette.js';
import type { Recorded } from '../match/recorded.js';
import { file, Shelf } from '../match/shelf.js';

/** The cassettes that a server has loaded. It does not change; watching makes a new one. */
export class Library {
  readonly cassettes: Cassette[];
  readonly entries: Entry[];
  readonly #recorded: Recorded;
  readonly #byName = new Map<string, Cassette[]>();
  readonly #shelves = new Map<string | undefined, Shelf>();
  readonly #empty: Shelf;

  constructor(cassettes: Cassette[], recorded: Recorded) {
    this.cassettes = cassettes;
    this.entries = cassettes.flatMap((cassette) => cassette.entries);
    this.#recorded = recorded;
    this.#empty = new Shelf([], recorded);
    for (const cassette of cassettes) file(this.#byName, cassette.name, cassette);
  }

  /** The cassettes with a name. Two folders may each have one. */
  named(name: string): Cassette[] {
    return this.#byName.get(name) ?? [];
  }

  /** The entries of the cassette with a name, or with no name those of all. */
  shelf(name: string | undefined): Shelf {
    if (name !== undefined && !this.#byName.has(name)) return this.#empty;
    let shelf = this.#shelves.get(name);
    if (!shelf) {
      shelf = new Shelf(
        name === undefined ? this.entries : this.named(name).flatMap((cassette) => cassette.entries),
        this.#recorded,
      );
      this.#shelves.set(name, shelf);
    }
    return shelf;
  }

  /** Why some cassettes cannot be served. */
  get problems(): string[] {
    return this.cassettes.flatMap(({ problem }) => problem ?? []);
  }

  /** The models that recordings name. */
  readonly models = lazy(() => [...new Set(this.entries.flatMap(({ head }) => head.request?.model || []))].sort());

  /** Changes when any cassette's name or content does. */
  readonly digest = lazy(() =>
    digest(this.cassettes.map(({ name, bytes }) => `${name} ${digest(bytes, 32)}`).join('\n'), 16),
  );
}
