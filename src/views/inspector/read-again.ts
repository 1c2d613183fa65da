import { lazy } from '../../base/lazy.js';
import type { Journal } from '../../journal/journal.js';
import type { Trace } from '../../journal/trace.js';
import { Chains } from '../../match/chains.js';
import { type Call, readCall } from '../../request/call.js';
import type { LiveRequest } from '../../request/live-request.js';
import type { Inspected } from './inspected.js';

/** The latest exchange before one whose reply had this id. */
function sourceOf(journal: Journal, all: Trace[], { id, cassette }: Trace, replyId: string): Trace | undefined {
  return all.findLast(
    (one) =>
      one.id < id &&
      one.cassette === cassette &&
      !one.evicted &&
      one.take?.body.includes(replyId) &&
      journal.replyOf(one)?.id === replyId,
  );
}

/**
 * Parses a trace's request again, after those that it continues by id. It uses fresh `Chains`, since a lookup in the
 * server's own would change later matches.
 */
export function readAgain({ journal, store }: Inspected, trace: Trace): LiveRequest | undefined {
  if (trace.evicted || !trace.isReadable) return undefined;
  const all = lazy(() => journal.traces());
  const chain: [Trace, Call][] = [];
  for (let link: Trace | undefined = trace; link; ) {
    const call = readCall(link.incoming);
    const previous = call.reading?.conversation.previous;
    chain.push([link, call]);
    link = previous === undefined ? undefined : sourceOf(journal, all(), link, previous);
  }
  const chains = new Chains();
  let live: LiveRequest | undefined;
  for (const [link, call] of chain.reverse()) {
    live = chains.read(call, store.rules, store.set.recordings(trace.cassette), store.stored);
    if (link !== trace) chains.remember(live, journal.replyOf(link) ?? { blocks: [] });
  }
  return live;
}
