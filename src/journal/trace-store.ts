import { replyIn, usageIn } from '../answer/reply-in.js';
import { MB } from '../base/limits.js';
import type { Usage } from '../protocols/dialect.js';
import { mcpReplyIn } from '../protocols/mcp/reply.js';
import type { ReplyReading } from '../protocols/reading.js';
import type { Incoming } from '../request/call.js';
import type { Take } from '../wire/take.js';
import { Trace, type TraceOwner } from './trace.js';

/** The journal keeps this many of the latest exchanges. */
const MOST_ENTRIES = 10_000;

/** Beyond this many bytes of requests and replies, the oldest entries lose their bodies, and keep their outline. */
const MOST_BYTES = 64 * MB;

/** The latest traces, in bounded memory. */
export class TraceStore {
  /** A ring: the trace with id n is at n modulo its length. */
  #traces: (Trace | undefined)[] = [];
  lastId = 0;
  /** Traces up to this id have had their bodies evicted. */
  #evictedTo = 0;
  #bytes = 0;
  /** Many traces can share one cached take. Its bytes are counted once, and its reply is parsed once. */
  readonly #takes = new Map<Take, { holders: number; read?: { frames: number; reply: ReplyReading }; usage?: Usage }>();

  open(incoming: Incoming, owner: TraceOwner): Trace {
    const trace = new Trace(++this.lastId, incoming, owner);
    this.#bytes += incoming.bytes.length;
    while (this.#evictedTo < trace.id - 1 && (this.#bytes > MOST_BYTES || this.#evictedTo < trace.id - MOST_ENTRIES))
      this.#evictBodies(this.get(++this.#evictedTo), trace.id);
    this.#traces[trace.id % MOST_ENTRIES] = trace;
    return trace;
  }

  /** Gives a trace the take that it is sent. */
  attach(trace: Trace, take: Take): void {
    trace.take = take;
    if (trace.evicted) return;
    const shared = this.#takes.get(take) ?? { holders: 0 };
    if (shared.holders++ === 0) this.#bytes += take.body.length;
    this.#takes.set(take, shared);
  }

  /** Frees a trace's request and reply. If it stays in the journal, its token usage is kept. */
  #evictBodies(trace: Trace | undefined, newest: number): void {
    if (!trace) return;
    const { take, incoming, dialect, framesSent } = trace;
    trace.evicted = true;
    this.#bytes -= incoming.bytes.length;
    if (trace.state !== 'started') incoming.bytes = Buffer.alloc(0);
    const shared = take && this.#takes.get(take);
    if (!shared) return;
    if (--shared.holders === 0 && this.#takes.delete(take)) this.#bytes -= take.body.length;
    if (trace.state === 'started' || trace.id <= newest - MOST_ENTRIES) return;
    const isWhole = framesSent >= take.ends.length;
    if (isWhole && !('usage' in shared)) shared.usage = usageIn(take, dialect);
    trace.usage = isWhole ? shared.usage : usageIn(take, dialect, framesSent);
    trace.take = undefined;
  }

  /** What a trace's reply says in its first frames: by default, those that were sent. The latest reading is kept. */
  replyOf({ take, dialect, incoming, framesSent }: Trace, upTo = framesSent): ReplyReading | undefined {
    if (!take) return undefined;
    const frames = Math.min(upTo, take.ends.length);
    const shared = this.#takes.get(take);
    if (shared?.read?.frames === frames) return shared.read.reply;
    const reply = incoming.mcp ? mcpReplyIn(take, upTo) : replyIn(take, dialect, upTo);
    if (shared) shared.read = { frames, reply };
    return reply;
  }

  get(id: number): Trace | undefined {
    const trace = this.#traces[id % MOST_ENTRIES];
    return trace?.id === id ? trace : undefined;
  }

  /** Those with a greater id that are wanted, oldest first. */
  after(after: number, isWanted: (trace: Trace) => boolean): Trace[] {
    const found: Trace[] = [];
    for (let id = Math.max(after, this.lastId - MOST_ENTRIES) + 1; id <= this.lastId; id++) {
      const trace = this.get(id);
      if (trace && isWanted(trace)) found.push(trace);
    }
    return found;
  }

  clear(): void {
    for (const trace of this.after(0, () => true)) trace.evicted = true;
    this.#traces = [];
    this.#takes.clear();
    this.#evictedTo = this.lastId;
    this.#bytes = 0;
  }
}
