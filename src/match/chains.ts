import { LRUCache } from 'lru-cache';
import { MB } from '../base/limits.js';
import type { Reply } from '../protocols/dialect.js';
import type { Call } from '../request/call.js';
import { LiveRequest } from '../request/live-request.js';
import { type ConversationState, type Position, stateAfter } from '../request/position.js';
import type { MatchRules } from '../request/rules.js';
import type { RecordingIndex } from './recording-index.js';
import type { StoredRequests } from './stored-requests.js';

interface Link {
  /** The reply's id as recorded. */
  id: string;
  progress: ConversationState;
  followed?: boolean;
}

const textsOf = ({ words, context, results }: ConversationState): string[] => [
  ...words,
  ...context,
  ...results.map(({ text }) => text),
];

/** A later request need not repeat the system messages, but its reply may quote their per-run values. */
function withSystem(position: Position): ConversationState {
  const { system, notes, context } = position;
  const unseen = [system, ...notes].filter((text) => text && !context.includes(text));
  return unseen.length > 0 ? { ...position, context: [...context, ...unseen] } : position;
}

/** Follows requests that continue a stored reply by its id, and so show neither marker nor history. */
export class Chains {
  readonly #links = new LRUCache<string, Link>({
    maxSize: 32 * MB,
    sizeCalculation: ({ progress }) => textsOf(progress).reduce((size, text) => size + text.length + 8, 500),
  });
  /** Queries whose words are recorded just as they are. */
  readonly #verbatim = new WeakSet<LiveRequest>();
  #minted = 0;

  /** The query for a call, continuing from this run's reply with that id or else from a recording's. */
  query(call: Call, rules: MatchRules, recordings: RecordingIndex, stored: StoredRequests): LiveRequest {
    const { previous, stored: isStored } = call.reading?.conversation ?? {};
    const link = previous === undefined ? undefined : this.#follow(call, previous, recordings, stored);
    const live = new LiveRequest(call, rules, link);
    if (isStored && recordings.withWords(live.exactKey)) this.#verbatim.add(live);
    return live;
  }

  #follow({ cassette, reading }: Call, id: string, recordings: RecordingIndex, stored: StoredRequests): Link {
    const answered = reading?.conversation.messages
      .flatMap(({ parts }) => parts)
      .find((part) => part.kind === 'result');
    const link = this.#links.get(`${cassette} ${id} ${answered?.id}`) ?? this.#links.get(`${cassette} ${id}`);
    if (link) return Object.assign(link, { followed: true });
    // Another server may have served it under an id from `idFor`.
    const entry = recordings.withId(id) ?? recordings.withId(id.replace(/_\d+$/, ''));
    return { id: entry?.head.id ?? id, progress: entry ? stored.stateAfter(entry) : unknownProgress(id) };
  }

  /** The query for a call that continues a reply nobody here has seen, as when it was recorded that way. */
  unlinked({ call, rules, previous: id = '' }: LiveRequest): LiveRequest {
    return new LiveRequest(call, rules, { id, progress: unknownProgress(id) });
  }

  /**
   * The id under which to serve a recorded reply. It is the recorded id, unless a run with other per-run values has
   * that id. A request in the recorded words takes it back once that run has continued, so that its bytes are exact.
   */
  idFor(live: LiveRequest, id: string): string {
    const held = this.#links.get(`${live.call.cassette} ${id}`);
    if (!held || (held.followed && this.#verbatim.has(live))) return id;
    const isSameRun = textsOf(held.progress).join() === textsOf(withSystem(live.position)).join();
    return isSameRun ? id : `${id}_${++this.#minted}`;
  }

  /** Notes a reply that later requests may continue. */
  remember({ call, position }: LiveRequest, { id, blocks }: Reply, servedAs = id): void {
    if (id === undefined) return;
    const progress = stateAfter(
      withSystem(position),
      blocks.some((block) => block.tool !== undefined),
    );
    const link = { id, progress };
    this.#links.set(`${call.cassette} ${servedAs}`, link);
    // Scripts may give their replies one id; the call that is answered then tells them apart.
    for (const block of blocks) if (block.id) this.#links.set(`${call.cassette} ${servedAs} ${block.id}`, link);
  }

  clear(): void {
    this.#links.clear();
  }
}

/** Where the past is unknown, its id stands in for the user's earlier words. */
function unknownProgress(id: string): ConversationState {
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
