import { LRUCache } from 'lru-cache';
import { isObject } from '../base/json.js';
import { isSealed } from '../cassette/documents.js';
import type { Entry } from '../cassette/entry.js';
import type { Step } from '../cassette/exchange.js';
import { replyOf } from '../cassette/recording.js';
import { isSamePart } from '../match/format-1.js';
import type { Hit } from '../match/match.js';
import type { StoredRequests } from '../match/stored-request.js';
import type { Block, Reply, SentSignatures, Violation } from '../protocols/dialect.js';
import { sign } from '../protocols/shared/blocks.js';
import { signatureDigestsOfBlocks } from '../protocols/shared/signature-digests.js';
import type { LiveRequest } from '../request/live-request.js';
import { latestResults } from '../request/messages.js';
import type { ModelInput } from '../request/model-input.js';
import type { WireEvent } from '../wire/framing.js';
import { eventsIn, type Take } from '../wire/take.js';

/** The signature digests of a written reply, whose reasoning is signed as it is rendered. */
export function scriptedSignatureDigests(step: Step): string[] | undefined {
  if (step.raw !== undefined) return undefined;
  const signed = (block: Block): Block =>
    block.reasoning === undefined || block.encrypted ? block : { signature: sign(block.reasoning), ...block };
  return signatureDigestsOfBlocks(replyOf(step).blocks.map(signed));
}

/**
 * What a recording's request must bring back of the reply before it: what it brought when it was recorded, unless
 * that reply has been edited since.
 */
export function recordedSignatureDigests(entry: Entry, stepsBefore: () => Entry[] | undefined): string[] {
  const { signatures = [] } = entry.exchange.request ?? {};
  if (signatures.length === 0) return signatures;
  const [before, ...others] = stepsBefore()?.filter(({ cassette }) => cassette === entry.cassette) ?? [];
  const isEdited = before && others.length === 0 && !isSealed(before.bytes);
  return (isEdited && scriptedSignatureDigests(before.exchange)) || signatures;
}

/** A hit without its drift in returned reasoning, if an earlier step has been edited and so may send other reasoning. */
export function withoutEditedReasoning(hit: Hit): Hit {
  const { entry, comparison } = hit;
  const differences = comparison.differences.filter(({ kind }) => kind !== 'reasoning');
  if (differences.length === comparison.differences.length) return hit;
  const earlier = entry.cassette.links.lineOf(entry, () => false).slice(0, -1);
  return earlier.every(({ bytes }) => isSealed(bytes)) ? hit : { ...hit, comparison: { ...comparison, differences } };
}

/** Call ids repeat between conversations, so a reply is known by its first call within its conversation. */
function keyOf({ call, position }: LiveRequest, callId = ''): string {
  const opening = position.words[0] ?? '';
  return `${call.cassette} ${callId} ${opening.length > 400 ? opening.slice(0, 200) + opening.slice(-200) : opening}`;
}

/** The event in a frame, counted from the end, if its data is an object. */
function objectEventAt({ framing, body, ends }: Take, index: number): WireEvent | undefined {
  const [event] = ends.length < -index ? [] : eventsIn(framing, [body.subarray(ends.at(index - 1), ends.at(index))]);
  return isObject(event?.data) ? event : undefined;
}

const isSigned = (digests: string[]): boolean => digests.some((entry) => entry !== 'call');

/** The most replies kept under one key. Past that, nothing is known under it. */
const MOST_ALIKE = 32;

/** Remembers what was served, to check it when it comes back. */
export class ServedReplies {
  /** The signature digests of signed replies, and the call ids of stored ones. */
  readonly #served = new LRUCache<string, string[][]>({ maxSize: 10_000, sizeCalculation: (known) => known.length });
  readonly #digests = new WeakMap<Reply['blocks'], string[]>();
  readonly #awaited = new WeakMap<Take, string[] | undefined>();
  readonly #stored: StoredRequests;

  constructor(stored: StoredRequests) {
    this.#stored = stored;
  }

  /** Notes the signatures of a reply. */
  remember(live: LiveRequest, { blocks }: Reply): void {
    const digests = this.#digests.get(blocks) ?? signatureDigestsOfBlocks(blocks);
    this.#digests.set(blocks, digests);
    this.#add(keyOf(live, blocks.find(({ tool }) => tool !== undefined)?.id), digests);
  }

  /** Notes the calls of a stored reply, if this server has seen all of it and all that it continues. */
  store({ call: { cassette, dialect, reading } }: LiveRequest, id: string | undefined, take: Take): void {
    const previous = reading?.conversation.previous;
    if (!reading || (previous !== undefined && this.#known(`${cassette} ${previous}`).length === 0)) return;
    if (!this.#awaited.has(take)) {
      // A gateway may send `[DONE]` after the last event.
      const last = objectEventAt(take, -1) ?? objectEventAt(take, -2);
      this.#awaited.set(take, last && dialect?.awaited?.(last));
    }
    const calls = this.#awaited.get(take);
    if (calls) this.#add(`${cassette} ${id}`, calls);
  }

  /** Forgets a stored reply that was not delivered whole, as what the provider would have kept of it is unknown. */
  forget(cassette: string | undefined, id: string | undefined): void {
    this.#served.delete(`${cassette} ${id}`);
  }

  #add(key: string, facts: string[]): void {
    const known = this.#served.get(key) ?? [];
    if (known.length > MOST_ALIKE || known.some((other) => other.join() === facts.join())) return;
    // A key made of slices would keep the whole prompt alive.
    this.#served.set(Buffer.from(key).toString(), [facts, ...known]);
  }

  #known(key: string): string[][] {
    const known = this.#served.get(key) ?? [];
    return known.length > MOST_ALIKE ? [] : known;
  }

  /** The rules that a request breaks, and that the recorded request of its answer did not. */
  violations(live: LiveRequest, answer?: { entry?: Entry; latest?(): string[] | undefined }): Violation[] {
    const { request, wire } = answer?.entry?.exchange ?? {};
    if (wire?.status === 400) return [];
    const broken = this.#broken(live, answer?.latest);
    if (broken.length === 0 || !wire) return broken;
    // The provider has accepted these very bytes, which holds unless the reply before has been edited since.
    // Signatures that a document gives only as `[reply]` follow such an edit, so they vouch for nothing.
    const signatures = answer?.entry?.document.request?.signatures ?? [];
    if (wire.digest === live.digest && (answer?.latest?.() ?? signatures).join() === signatures.join()) return [];
    // A recording does not say how its request stood to a stored reply. One with the same results stood the same way,
    // unless a result has now gone to the wrong call, which leaves both a call and a result unpaired.
    const isMisdirected = new Set(broken.flatMap(({ rule, stored }) => (stored ? rule : []))).size > 1;
    const recorded = this.#stored.of(answer?.entry as Entry);
    const resultsIn = ({ sorted, promptAt }: ModelInput): number => latestResults(sorted, promptAt).length;
    const sameResults = recorded.isFormat1
      ? isSamePart(recorded, live, 'results')
      : resultsIn(recorded) === resultsIn(live);
    return broken.filter(
      ({ rule, stored }) => !(stored ? sameResults && !isMisdirected : request?.violations?.includes(rule)),
    );
  }

  /** The provider's rules that a request breaks. `latest` gives what its answer knows of the reply before it. */
  #broken(live: LiveRequest, latest?: () => string[] | undefined): Violation[] {
    const { dialect, reading, cassette } = live.call;
    if (!dialect?.conform || !reading) return [];
    const sentSignatures: SentSignatures = (callId, isLatest) => {
      const served = callId ? this.#known(keyOf(live, callId)) : [];
      const stored = isLatest ? latest?.() : undefined;
      if (!stored) return served;
      // A reply with no call id cannot be told from others, so matching any that was served is enough.
      const alike = served.length === 0 && isSigned(stored) ? this.#known(keyOf(live)).filter(isSigned) : [];
      return [stored, ...served, ...alike];
    };
    const { previous } = reading.conversation;
    const continued = previous === undefined ? [] : this.#known(`${cassette} ${previous}`);
    return dialect.conform(reading, sentSignatures, continued.length === 1 ? continued[0] : undefined);
  }

  clear(): void {
    this.#served.clear();
  }
}
