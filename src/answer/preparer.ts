import type { Fault, Step } from '../cassette/exchange.js';
import type { CassetteStore } from '../match/cassette-store.js';
import type { LiveRequest } from '../request/live-request.js';
import type { Answer } from './answers.js';
import { Attempts, applyFault, FAULT_HEADER, parseFaultHeader, replacesTake, statusTake } from './faults.js';
import { rebindingOfWritten } from './hand-written.js';
import { ServedReplies } from './served-replies.js';
import { type Prepared, TakeRenderer } from './take-renderer.js';

/** A take that is about to be sent, and the faults that are in it. */
export interface Ready extends Pick<Prepared, 'take' | 'converted' | 'rebindings'> {
  faults: Fault[];
  /** The id under which a later request may continue it. */
  storedAs?: string;
}

/** Turns an answer into the take to send, and notes what later requests need to know of it. */
export class Preparer {
  readonly servedReplies: ServedReplies;
  readonly #attempts = new Attempts();
  readonly #renderer: TakeRenderer;
  readonly #store: CassetteStore;

  constructor(store: CassetteStore) {
    this.#store = store;
    this.#renderer = new TakeRenderer();
    this.servedReplies = new ServedReplies(store.stored);
  }

  /** `step` is what a written answer says, and `injected` are the faults that a test has aimed at this request. */
  prepare(live: LiveRequest, answer: Answer, step: Step | undefined, injected: Fault[]): Ready {
    const { call } = live;
    const { chains, used } = this.#store;
    for (const entry of answer.uses ?? []) used.add(entry);
    const faults = this.#striking(live, answer.fault ? [answer.fault, ...injected] : injected);
    const replacing = faults.find(replacesTake);
    if (replacing) return { take: statusTake(call, replacing), faults };

    const prepared = this.#render(live, answer, step);
    const { converted, rebindings, recordedId } = prepared;
    answer.commit?.();
    if (answer.hit) this.#store.notePairs(live, answer.hit);
    const take = faults.reduce((faulted, fault) => applyFault(faulted, call, fault), prepared.take);
    if (call.dialect?.signs) this.servedReplies.remember(live, prepared.reply());
    const reply = call.reading?.conversation.stored ? prepared.reply() : undefined;
    if (reply) {
      chains.remember(live, recordedId ? { ...reply, id: recordedId } : reply, reply.id, answer.hit?.comparison.pairs);
      this.servedReplies.store(live, reply.id, take);
    }
    return { take, faults, converted, rebindings, storedAs: reply?.id };
  }

  /** Those of some faults, and of the one in the request's header, that strike this attempt. */
  #striking(live: LiveRequest, given: Fault[]): Fault[] {
    const header = live.call.headers[FAULT_HEADER];
    const faults = header ? [...given, parseFaultHeader(String(header))] : given;
    const strikes = (fault: Fault): boolean => this.#attempts.strikes(fault, live);
    // A status answers in place of the take, so the other faults wait for an attempt that has one.
    const replacing = faults.find((fault) => replacesTake(fault) && strikes(fault));
    return replacing ? [replacing] : faults.filter((fault) => !replacesTake(fault) && strikes(fault));
  }

  #render(live: LiveRequest, { take, entry, seed, hit }: Answer, step: Step = {}): Prepared {
    if (take) return { take, converted: 'from other batches', reply: () => ({ blocks: [] }) };
    if (!entry) return this.#renderer.ofStep(live, step, seed);
    const { chains, stored } = this.#store;
    const { id } = entry.exchange;
    const { pairs, rebinder } = hit?.comparison ?? rebindingOfWritten(live, stored.of(entry));
    const isContinued =
      id !== undefined && live.call.reading?.conversation.stored && entry.cassette.isContinuedById(id);
    return this.#renderer.ofEntry(live, entry, rebinder, isContinued ? chains.idFor(live, id, pairs) : id);
  }

  reset(): void {
    this.servedReplies.clear();
    this.#attempts.clear();
  }
}
