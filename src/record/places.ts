import { existsSync, readFileSync } from 'node:fs';
import { groupBy } from '../base/lists.js';
import { normalize } from '../cassette/documents.js';
import type { Entry } from '../cassette/entry.js';
import type { Exchange } from '../cassette/exchange.js';
import type { Edit } from '../cassette/write.js';
import type { Succession, Successor } from './succession.js';

/** How many of a request's old takes are tried as the one that a new take repeats. */
const MOST_TRIED = 8;

/** What stands for a new take, and the old take whose place that has. */
export interface Placed extends Successor {
  entry?: Entry;
}

/**
 * The old takes that a run replaces. Each stays in its file until a new take of its request takes its place, so that
 * takes which come out the same are never written. Those that are left when the run ends are removed then.
 */
export class Places {
  /** The takes of each request whose places are still to be taken, in order, by its first. */
  readonly #open = new Map<Entry, Entry[]>();
  /** All the takes that are to go, and are still in their files. */
  readonly #leaving = new Set<Entry>();
  readonly #untouched = new Set<Entry>();
  /** For each old take, those of its request that are still in the file, in order. */
  readonly #siblings = new Map<Entry, Entry[]>();

  /** Offers the places of some takes to the new takes of their request. */
  vacate(request: Entry, takes: Entry[]): void {
    const leaving = takes.filter((entry) => !this.#untouched.has(entry));
    const siblings = [...takes];
    for (const entry of leaving) {
      this.#leaving.add(entry);
      this.#siblings.set(entry, siblings);
    }
    this.#open.set(request, [...(this.#open.get(request) ?? []), ...leaving]);
  }

  /** Gives a new take the place of the next old one that says the same, or else of the next. */
  place(request: Entry, fresh: Exchange, succession?: Succession): Placed {
    const open = (this.#open.get(request) ?? []).filter((entry) => this.#leaving.has(entry));
    const [next] = open;
    if (!next) return { exchange: fresh };
    const keeper = existsSync(next.cassette.file) ? succession : undefined;
    let placed: (Placed & { entry: Entry }) | undefined;
    for (const entry of open.slice(0, MOST_TRIED)) {
      const successor = placed ? undefined : keeper?.keepingReply(entry);
      if (successor) placed = { ...successor, entry };
    }
    placed ??= { exchange: fresh, ...keeper?.replacing(next), entry: next };
    const { entry, exchange } = placed;
    this.#open.set(request, open.slice(open.indexOf(entry) + 1));
    this.#leaving.delete(entry);
    if (exchange === entry.exchange) this.#untouched.add(entry);
    return placed;
  }

  /** Lets some takes stay, if all of them are still in their files. Gives whether they are. */
  retain(takes: Entry[]): boolean {
    if (!takes.every((entry) => this.#leaving.has(entry) || this.#untouched.has(entry))) return false;
    for (const entry of takes) this.#leaving.delete(entry);
    return true;
  }

  /** The part of an edit that removes a take. Two takes may be equal in all but their place in the file. */
  removalOf(entry: Entry): Pick<Edit, 'remove' | 'nth'> {
    const siblings = this.#siblings.get(entry) ?? [entry];
    const at = Math.max(0, siblings.indexOf(entry));
    siblings.splice(at, 1);
    return { remove: [entry.id], nth: siblings.slice(0, at).filter(({ id }) => id === entry.id).length };
  }

  /** Gives the takes whose places nothing has taken, and forgets them. */
  surplus(): Entry[] {
    const left = [...this.#leaving];
    this.#leaving.clear();
    return left;
  }

  /** For each file that has changed during the run, an edit that adds any untouched take which it has lost. */
  safeguards(): [file: string, edit: Edit][] {
    return [...groupBy([...this.#untouched], ({ cassette }) => cassette)].flatMap(([{ file, bytes }, entries]) =>
      existsSync(file) && normalize(readFileSync(file)).equals(bytes)
        ? []
        : [[file, { add: entries.map(({ exchange }) => exchange), merge: true }]],
    );
  }
}
