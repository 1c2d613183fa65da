import { digest } from '../base/digest.js';
import type { Entry } from '../cassette/entry.js';
import type { Exchange, Message } from '../cassette/exchange.js';
import { isWords, messagesIn, plainFormOf, transcriptOf } from '../cassette/messages.js';
import { replyOf } from '../cassette/recording.js';
import type { CassetteStore } from '../match/cassette-store.js';
import type { StoredRequest } from '../match/stored-request.js';
import type { LiveRequest } from '../request/live-request.js';
import { Aliases } from './aliases.js';
import { type Placed, Places } from './places.js';
import { latestReplyIn } from './replaced-steps.js';
import { Succession } from './succession.js';

/** Equal for a step's transcript and for the messages of the step after it. */
const stepKeyOf = ({ call }: LiveRequest, messages: Message[]): string =>
  digest([call.cassette, messages.find(isWords), ...latestReplyIn(messages).map(plainFormOf)].join('\0'));

/** Decides what stands for each new take of a run, so that each step goes on from what stands for the one before. */
export class Successors {
  readonly aliases = new Aliases();
  readonly places = new Places();
  readonly #store: CassetteStore;
  readonly #force?: boolean;
  /** The steps that stand in their cassettes with an earlier run's values, by their keys and by their replies' ids. */
  readonly #backdated = new Map<string | undefined, StoredRequest>();

  /** With `force`, every take is written as it came. */
  constructor(store: CassetteStore, force?: boolean) {
    this.#store = store;
    this.#force = force;
  }

  /** Notes that an old recording has answered a request, which a new one may continue by its id. */
  served(entry: Entry): void {
    const { id, wire } = entry.exchange;
    if (id !== undefined && wire) this.#backdated.set(id, this.#store.stored.of(entry));
  }

  /** Finds a new take its place among the old takes of a request, if it has any. */
  place(live: LiveRequest, fresh: Exchange, request?: Entry): Placed {
    const store = this.#store;
    const succession = this.#force ? undefined : new Succession(live, fresh, store);
    let placed: Placed = request ? this.places.place(request, fresh, succession) : { exchange: fresh };
    const parent = placed.stored ? undefined : this.#parentOf(live, fresh);
    if (parent) placed = { ...placed, ...succession?.following(parent) };
    const { exchange, aliases, stored, comparison } = placed;
    this.aliases.note(fresh, aliases);
    if (!stored || !comparison) return placed;
    store.notePairs(live, { entry: stored.entry, comparison });
    if (live.conversation?.stored) store.chains.remember(live, replyOf(fresh), fresh.id, comparison.pairs);
    if (comparison.pairs.length === 0 || !live.conversation) return placed;
    this.#backdated.set(stepKeyOf(live, transcriptOf(fresh)), stored);
    if (exchange.id !== undefined) this.#backdated.set(exchange.id, stored);
    return placed;
  }

  #parentOf(live: LiveRequest, fresh: Exchange): StoredRequest | undefined {
    if (this.#backdated.size === 0 || !live.conversation) return undefined;
    return this.#backdated.get(live.previous ?? stepKeyOf(live, messagesIn(fresh)));
  }
}
