import { LRUCache } from 'lru-cache';
import type { Step } from '../cassette/exchange.js';
import { replyOf } from '../cassette/recording.js';
import type { Block, Reply, Violation } from '../dialects/dialect.js';
import { sign } from '../dialects/shared/blocks.js';
import { proofOfBlocks } from '../dialects/shared/proof.js';
import type { Query } from '../match/query.js';

const proofs = new WeakMap<Reply['blocks'], string[]>();

/** The proof of a reply, worked out once. */
function proofOf({ blocks }: Reply): string[] {
  const proof = proofs.get(blocks) ?? proofOfBlocks(blocks);
  proofs.set(blocks, proof);
  return proof;
}

/** The proof of a written reply, whose reasoning is signed as it is rendered. */
export function draftProof(step: Step): string[] | undefined {
  if (step.raw !== undefined) return undefined;
  const signed = (block: Block): Block =>
    block.reasoning === undefined || block.encrypted ? block : { signature: sign(block.reasoning), ...block };
  return proofOfBlocks(replyOf(step).blocks.map(signed));
}

/** Call ids repeat between conversations, so a reply is known by its first call within its conversation. */
const keyOf = ({ call, position }: Query, callId = ''): string =>
  `${call.cassette} ${callId} ${position.words[0]?.slice(0, 200)}`;

/** Remembers the signed reasoning that was served, to check it when it comes back. */
export class Witnesses {
  readonly #served = new LRUCache<string, string[][]>({ maxSize: 10_000, sizeCalculation: (known) => known.length });

  remember(query: Query, reply: Reply): void {
    const key = keyOf(query, reply.blocks.find((block) => block.tool !== undefined)?.id);
    const proof = proofOf(reply);
    const known = this.#served.get(key) ?? [];
    if (!known.some((other) => other.join() === proof.join())) this.#served.set(key, [proof, ...known].slice(0, 8));
  }

  /** The provider's rules that a request breaks. `latest` gives what its answer knows of the reply before it. */
  violations(query: Query, latest?: () => string[] | undefined): Violation[] {
    const { dialect, reading } = query.call;
    if (!dialect?.conform || !reading) return [];
    return dialect.conform(reading, (callId, isLatest) => {
      const served = callId || isLatest ? (this.#served.get(keyOf(query, callId)) ?? []) : [];
      const stored = isLatest ? latest?.() : undefined;
      // A reply with no call cannot be told from another such reply, so what was served only excuses it.
      return stored ? [stored, ...served] : callId ? served : [];
    });
  }

  clear(): void {
    this.#served.clear();
  }
}
