import { isTarget, type Target } from '../answer/scripts.js';
import { isObject, type Json } from '../base/json.js';
import { groupBy } from '../base/lists.js';
import type { Entry } from '../cassette/entry.js';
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
import { costApart, type Trace, type TraceOwner } from './trace.js';
import { TraceStore } from './trace-store.js';

/** Finds the rare body that must be parsed to learn its credentials. */
const MAY_HOLD_CREDENTIAL = new RegExp(`${MAY_NAME_SECRET.source}|(?:headers|auth|authentication)":`, 'i');

/** Which entries to read. */
export interface JournalFilter extends Target {
  /** Only those with a greater id. */
  after?: number;
}

/** The exchanges of a run, or of one test in it. */
export class Journal implements TraceOwner {
  readonly secrets: SecretPolicy;
  readonly tally = new Tally();
  readonly #checksShapes: boolean;
  readonly #listeners = new Set<(trace: Trace) => void>();
  readonly #store: TraceStore;
  readonly #outer?: Journal;
  /** In a test's journal, which of the run's traces are its own, and the id before the first of them. */
  #own?: { traces: WeakSet<Trace>; after: number };
  /** The bodies of traces up to this id have been searched for credentials. */
  #searchedTo = 0;

  /** A test's journal keeps its traces in the run's, the `outer` one, and sees only its own. Each has its own tally. */
  constructor(secrets: SecretPolicy, checksShapes: boolean, outer?: Journal) {
    this.secrets = secrets;
    this.#checksShapes = checksShapes;
    this.#outer = outer;
    this.#store = outer ? outer.#store : new TraceStore();
    this.clear();
  }

  /** Starts the trace of a request, before anything is decided about it. */
  open(incoming: Incoming): Trace {
    this.secrets.learn(credentialsOf(incoming.headers, incoming.query));
    const trace = this.#store.open(incoming, this);
    this.#own?.traces.add(trace);
    return trace;
  }

  /** Gives a trace the take that it is sent. */
  attach(trace: Trace, take: Take): void {
    this.#store.attach(trace, take);
  }

  /** What a trace's reply says in its first frames: by default, those that were sent. */
  replyOf(trace: Trace, frames?: number): ReplyReading | undefined {
    return this.#store.replyOf(trace, frames);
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
    this.#outer?.changed(trace);
  }

  /** Calls a listener when each trace starts and when it ends. Returns the function that unsubscribes. */
  listen(listener: (trace: Trace) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  get(id: number): Trace | undefined {
    const trace = this.#store.get(id);
    return trace && this.#owns(trace) ? trace : undefined;
  }

  traces({ after = 0, ...target }: JournalFilter = {}): Trace[] {
    const isWanted = (trace: Trace): boolean => this.#owns(trace) && isTarget(target, trace);
    return this.#store.after(Math.max(after, this.#own?.after ?? 0), isWanted);
  }

  #owns(trace: Trace): boolean {
    return this.#own?.traces.has(trace) ?? true;
  }

  /** Learns the credentials deep in the requests so far. That is too slow to do for each as it arrives. */
  searchBodies(): void {
    for (const trace of this.traces({ after: this.#searchedTo })) {
      const json =
        trace.isReadable && MAY_HOLD_CREDENTIAL.test(trace.incoming.bytes.toString('latin1')) ? trace.json : null;
      if (!trace.dialect) this.secrets.learnSettings(json);
      this.secrets.learnContent(json);
    }
    this.#searchedTo = this.#store.lastId;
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
    if (this.#outer) this.#own = { traces: new WeakSet(), after: this.#store.lastId };
    else this.#store.clear();
  }
}
