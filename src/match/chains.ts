import { LRUCache } from 'lru-cache';
import { MB } from '../base/limits.js';
import type { Message } from '../cassette/exchange.js';
import { replyMessages } from '../cassette/messages.js';
import type { Reply } from '../protocols/dialect.js';
import type { Call } from '../request/call.js';
import { type Continued, LiveRequest } from '../request/live-request.js';
import { type ConversationState, stateAfter } from '../request/position.js';
import type { MatchRules } from '../request/rules.js';
import type { Pair } from './pairing.js';
import type { RecordingIndex } from './recording-index.js';
import type { StoredRequests } from './stored-request.js';

/** A reply that this server has served or recorded. */
interface Link extends Continued {
  /** The per-run values that had changed. A later request need not repeat them, though its reply may quote them. */
  pairs: Pair[];
  /** The bytes that it adds to the link before it. */
  size: number;
  followed?: boolean;
}

const valuesOf = (pairs: Pair[]): string => pairs.map(({ to }) => to).join('\0');

/** About how many bytes a message takes. */
const sizeOf = (message: Message): number =>
  typeof message === 'string'
    ? message.length
    : Object.values(message).reduce((sum, text) => sum + `${text}`.length, 50);

/** Follows requests that continue a stored reply by its id, and so show neither marker nor history. */
export class Chains {
  readonly #links = new LRUCache<string, Link>({ maxSize: 32 * MB, sizeCalculation: ({ size }) => size });
  #minted = 0;

  /** Reads a call, continuing from this run's reply with that id or else from a recording's. */
  read(call: Call, rules: MatchRules, recordings: RecordingIndex, stored: StoredRequests): LiveRequest {
    const previous = call.reading?.conversation.previous;
    return new LiveRequest(
      call,
      rules,
      previous === undefined ? undefined : this.#follow(call, previous, recordings, stored),
    );
  }

  #follow({ cassette, reading }: Call, id: string, recordings: RecordingIndex, stored: StoredRequests): Continued {
    const answered = reading?.conversation.messages
      .flatMap(({ parts }) => parts)
      .find((part) => part.kind === 'result');
    const link = this.#links.get(`${cassette} ${id} ${answered?.id}`) ?? this.#links.get(`${cassette} ${id}`);
    if (link) return Object.assign(link, { followed: true });
    // Another server may have served it under an id from `idFor`.
    const entry = recordings.withId(id) ?? recordings.withId(id.replace(/_\d+$/, ''));
    return { id: entry?.document.id ?? id, state: entry ? stored.of(entry).stateAfter() : unknownState(id) };
  }

  /** The pairs of the request whose reply this one continues. */
  inheritedBy({ continued }: LiveRequest): Pair[] | undefined {
    return (continued as Partial<Link> | undefined)?.pairs;
  }

  /** A request read as continuing a reply that nobody here has seen, as when it was recorded that way. */
  unlinked({ call, rules, previous: id = '' }: LiveRequest): LiveRequest {
    return new LiveRequest(call, rules, { id, state: unknownState(id) });
  }

  /**
   * The id under which to serve a recorded reply. It is the recorded id, unless a run with other per-run values has
   * that id. A request with the recorded values takes it back once that run has continued, so that its bytes are exact.
   */
  idFor({ call }: LiveRequest, id: string, pairs: Pair[]): string {
    const held = this.#links.get(`${call.cassette} ${id}`);
    const isFree = !held || (held.followed && pairs.length === 0) || valuesOf(held.pairs) === valuesOf(pairs);
    return isFree ? id : `${id}_${++this.#minted}`;
  }

  /** Notes a reply that later requests may continue. */
  remember(live: LiveRequest, { id, blocks }: Reply, servedAs = id, pairs: Pair[] = []): void {
    if (id === undefined) return;
    const { call, position, messages } = live;
    const held = [...messages, ...replyMessages(blocks)];
    const size = 500 + 16 * held.length + held.slice(position.held.length).reduce((sum, one) => sum + sizeOf(one), 0);
    const link = { id, state: stateAfter(position, held), pairs, size };
    this.#links.set(`${call.cassette} ${servedAs}`, link);
    // Scripts may give their replies one id; the call that is answered then tells them apart.
    for (const block of blocks) if (block.id) this.#links.set(`${call.cassette} ${servedAs} ${block.id}`, link);
  }

  clear(): void {
    this.#links.clear();
  }
}

/** Where the past is unknown, its id stands in for the user's earlier words. */
function unknownState(id: string): ConversationState {
  const words = [`[continues ${id}]`];
  return { words, promptAt: 0, markers: [], turn: 1, step: 1, inRound: false, held: words };
}
