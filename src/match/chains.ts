import { LRUCache } from 'lru-cache';
import { MB } from '../base/limits.js';
import type { Reply } from '../dialects/dialect.js';
import type { Call } from './call.js';
import { type Progress, progressAfter } from './position.js';
import { Query } from './query.js';
import type { Recorded } from './recorded.js';
import type { MatchRules } from './rules.js';
import type { Shelf } from './shelf.js';

interface Link {
  /** The reply's id as recorded. */
  id: string;
  progress: Progress;
  followed?: boolean;
}

const textsOf = ({ words, context, results }: Progress): string[] => [
  ...words,
  ...context,
  ...results.map(({ text }) => text),
];

/** Follows requests that continue a stored reply by its id, and so show neither marker nor history. */
export class Chains {
  readonly #links = new LRUCache<string, Link>({
    maxSize: 32 * MB,
    sizeCalculation: ({ progress }) => textsOf(progress).reduce((size, text) => size + text.length + 8, 500),
  });
  #minted = 0;

  /** The query for a call, continuing from this run's reply with that id or else from a recording's. */
  query(call: Call, rules: MatchRules, shelf: Shelf, recorded: Recorded): Query {
    const id = call.reading?.conversation.previous;
    if (id === undefined) return new Query(call, rules);
    const link = this.#links.get(`${call.cassette} ${id}`);
    if (link) link.followed = true;
    const entry = link ? undefined : shelf.withId(id);
    return new Query(
      call,
      rules,
      link ?? { id, progress: entry ? recorded.progressAfter(entry) : unknownProgress(id) },
    );
  }

  /** The query for a call that continues a reply nobody here has seen, as when it was recorded that way. */
  unlinked({ call, rules, previous: id = '' }: Query): Query {
    return new Query(call, rules, { id, progress: unknownProgress(id) });
  }

  /**
   * The id under which to serve a recorded reply. It is the recorded id, unless another run with other per-run
   * values has that id and has yet to continue from it.
   */
  idFor({ call, position }: Query, id: string): string {
    const held = this.#links.get(`${call.cassette} ${id}`);
    const collides = held && !held.followed && textsOf(held.progress).join() !== textsOf(position).join();
    return collides ? `${id}_${++this.#minted}` : id;
  }

  /** Notes a reply that later requests may continue. */
  remember({ call, position }: Query, { id, blocks }: Reply, servedAs = id): void {
    if (id === undefined) return;
    const progress = progressAfter(
      position,
      blocks.some((block) => block.tool !== undefined),
    );
    this.#links.set(`${call.cassette} ${servedAs}`, { id, progress });
  }

  clear(): void {
    this.#links.clear();
  }
}

/** Where the past is unknown, its id stands in for the user's earlier words. */
function unknownProgress(id: string): Progress {
  return {
    words: [`[continues ${id}]`],
    promptAt: 0,
    markers: [],
    turn: 1,
    step: 1,
    inRound: false,
    context: [],
    results: [],
  };
}
