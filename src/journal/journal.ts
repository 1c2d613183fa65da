import { replyIn, usageIn } from '../answer/reply-in.js';
import { isTarget, type Target } from '../answer/scripts.js';
import { isObject, type Json } from '../base/json.js';
import { MB } from '../base/limits.js';
import { groupBy } from '../base/lists.js';
import type { Entry } from '../cassette/entry.js';
import type { Usage } from '../protocols/dialect.js';
import type { ReplyReading } from '../protocols/reading.js';
import { shapeWarningsOf } from '../protocols/shape-warnings.js';
import type { Incoming } from '../request/call.js';
import { credentialsOf } from '../secrets/credentials.js';
import { MAY_NAME_SECRET } from '../secrets/named.js';
import type { SecretPolicy } from '../secrets/policy.js';
import type { Take } from '../wire/take.js';
import type { JournalEntry, Source, Summary, TurnTotals } from './entry.js';
import { Tally } from './tally.js';
import { totalUsage } from './total-usage.js';
import { costApart, Trace, type TraceOwner } from './trace.js';

/** The journal keeps this many of the latest exchanges. */
const MOST_ENTRIES = 10_000;

/** Beyond this many bytes of requests and replies, the oldest entries lose their bodies, and keep their outline. */
const MOST_BYTES = 64 * MB;

/** Finds the rare body that must be parsed to learn its credentials. */
const MAY_HOLD_CREDENTIAL = new RegExp(`${MAY_NAME_SECRET.source}|(?:headers|auth|authentication)":`, 'i');

/** Which entries to read. */
export interface JournalFilter extends Target {
  /** Only those with a greater id. */
  after?: number;
}

/** The exchanges of a run, in bounded memory. */
export class Journal implements TraceOwner {
  readonly secrets: SecretPolicy;
  readonly tally = new Tally();
  readonly #checksShapes: boolean;
  readonly #listeners = new Set<(trace: Trace) => void>();
  /** A ring: the trace with id n is at n modulo its length. */
  #traces: (Trace | undefined)[] = [];
  #lastId = 0;
  /** Traces up to this id have had their bodies evicted. */
  #evictedTo = 0;
  /** The bodies of traces up to this id have been searched for credentials. */
  #searchedTo = 0;
  #bytes = 0;
  /** Many traces can share one cached take. Its bytes are counted once, and its reply is parsed once. */
  readonly #takes = new Map<Take, { holders: number; reply?: ReplyReading; usage?: Usage }>();

  constructor(secrets: SecretPolicy, checksShapes: boolean) {
    this.secrets = secrets;
    this.#checksShapes = checksShapes;
  }

  /** Starts the trace of a request, before anything is decided about it. */
  open(incoming: Incoming): Trace {
    this.secrets.learn(credentialsOf(incoming.headers, incoming.query));
    const trace = new Trace(++this.#lastId, incoming, this);
    this.#bytes += incoming.bytes.length;
    while (this.#evictedTo < trace.id - 1 && (this.#bytes > MOST_BYTES || this.#evictedTo < trace.id - MOST_ENTRIES))
      this.#evictBodies(this.get(++this.#evictedTo, trace.id - 1), trace.id);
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

  /** What a trace's reply says in its first frames: by default, those that were sent. A whole reply is parsed once. */
  replyOf({ take, dialect, framesSent }: Trace, frames = framesSent): ReplyReading | undefined {
    const shared = take && frames >= take.ends.length ? this.#takes.get(take) : undefined;
    const reply = shared?.reply ?? (take && replyIn(take, dialect, frames));
    if (shared) shared.reply = reply;
    return reply;
  }

  /** Notes what answers an exchange, and tells whoever waits for it to start. */
  decide(trace: Trace, source: Source): void {
    const before = trace.source;
    trace.source = source;
    if (source === 'miss') this.searchBodies();
    this.tally.count(trace, source, before);
    this.changed(trace);
  }

  /** Notes something that fails the run, whatever its options. */
  readonly problem = (message: string): void => this.tally.note('problems', message);

  /** The likely mistakes in a request, such as unknown keys, except those that its recorded request also had. */
  warningsOf({ dialect, entry, warnings }: Trace, json: Json): string[] {
    if (!dialect || !isObject(json) || !this.#checksShapes) return [];
    const isNew = (warning: string): boolean =>
      !entry?.exchange.request?.violations?.includes(this.secrets.redactor.text(warning));
    return [...warnings, ...shapeWarningsOf(dialect.api, json).filter(isNew)];
  }

  /** The run so far, without secrets, even those that were learned after its lines were written. */
  summary(problems: string[], notes: string[], unused: Entry[], tunnelled: string[] = []): Summary {
    const places = unused.map(({ place }) => place);
    const { counts, ...lists } = this.tally.summary(problems, notes, places);
    return { counts, ...this.secrets.redactor.deep({ ...lists, tunnelled }) };
  }

  /** Tells listeners that a trace has started or ended. */
  changed(trace: Trace): void {
    for (const listener of this.#listeners) listener(trace);
  }

  /** Calls a listener when each trace starts and when it ends. Returns the function that unsubscribes. */
  listen(listener: (trace: Trace) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  get(id: number, lastId = this.#lastId): Trace | undefined {
    const trace = id <= lastId ? this.#traces[id % MOST_ENTRIES] : undefined;
    return trace?.id === id ? trace : undefined;
  }

  traces({ after = 0, ...target }: JournalFilter = {}): Trace[] {
    const found: Trace[] = [];
    for (let id = Math.max(after, this.#lastId - MOST_ENTRIES) + 1; id <= this.#lastId; id++) {
      const trace = this.get(id);
      if (trace && isTarget(target, trace)) found.push(trace);
    }
    return found;
  }

  /** Learns the credentials deep in the requests so far. That is too slow to do for each as it arrives. */
  searchBodies(): void {
    for (const trace of this.traces({ after: this.#searchedTo })) {
      const json =
        trace.isReadable && MAY_HOLD_CREDENTIAL.test(trace.incoming.bytes.toString('latin1')) ? trace.json : null;
      if (!trace.dialect) this.secrets.learnSettings(json);
      this.secrets.learnContent(json);
    }
    this.#searchedTo = this.#lastId;
  }

  entry(trace: Trace): JournalEntry {
    this.searchBodies();
    return trace.toEntry((json) => this.warningsOf(trace, json));
  }

  turns(filter?: JournalFilter): TurnTotals[] {
    this.searchBodies();
    const conversations = this.traces(filter).filter(({ turn }) => turn !== undefined);
    const turns = groupBy(conversations, (one) => JSON.stringify([one.cassette, one.turn, one.prompt, one.thread]));
    return Array.from(turns.values(), (steps) => {
      const { cassette, marker, prompt, turn = 1 } = steps[0] as Trace;
      return {
        ...this.secrets.redactor.deep({ cassette, marker, prompt }),
        turn,
        exchanges: steps.map(({ id }) => id),
        ...costApart(totalUsage(steps.map((step) => this.replyOf(step)?.usage ?? step.usage))),
      };
    });
  }

  clear(): void {
    for (const trace of this.traces()) trace.evicted = true;
    this.#traces = [];
    this.#takes.clear();
    this.#evictedTo = this.#lastId;
    this.#bytes = 0;
  }
}
