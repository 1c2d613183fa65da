import { clearTimeout, setTimeout } from 'node:timers';
import { usageIn } from '../answer/reply-in.js';
import { isTarget, type Target } from '../answer/scripts.js';
import { MockllmError } from '../base/errors.js';
import type { Json } from '../base/json.js';
import { MB } from '../base/limits.js';
import type { Usage } from '../protocols/dialect.js';
import type { Incoming } from '../request/call.js';
import { credentialsOf } from '../secrets/credentials.js';
import { MAY_NAME_SECRET } from '../secrets/named.js';
import type { SecretPolicy } from '../secrets/policy.js';
import type { Take } from '../wire/take.js';
import { describeOutline } from './describe.js';
import type { JournalEntry, State, TurnTotals } from './entry.js';
import { Trace, type TraceOwner } from './trace.js';

/** The journal keeps this many of the latest exchanges. */
const MOST_ENTRIES = 10_000;

/** Beyond this many bytes of requests and replies, the oldest entries keep only their short facts. */
const MOST_BYTES = 64 * MB;

/** Finds the rare body that must be parsed to learn its credentials. */
const MAY_HOLD_CREDENTIAL = new RegExp(`${MAY_NAME_SECRET.source}|(?:headers|auth|authentication)":`, 'i');

const DEFAULT_TIMEOUT = 5000;

/** Which entries to read. */
export interface JournalFilter extends Target {
  /** Only those with a greater id. */
  after?: number;
}

function add(total: Usage | null, usage: Usage | null): Usage | null {
  if (!total || !usage) return total ?? usage;
  const keys = Object.keys({ ...total, ...usage }) as (keyof Usage)[];
  return Object.fromEntries(keys.map((key) => [key, (total[key] ?? 0) + (usage[key] ?? 0)]));
}

/** The exchanges of a run, in bounded memory. */
export class Journal implements TraceOwner {
  readonly secrets: SecretPolicy;
  /** Checks the shape of a request. */
  readonly #warn: (trace: Trace, json: Json) => string[];
  readonly #listeners = new Set<(trace: Trace) => void>();
  readonly #failWaits = new Set<(why: string) => void>();
  /** A ring: the trace with id n is at n modulo its length. */
  #traces: (Trace | undefined)[] = [];
  #lastId = 0;
  /** Traces up to this id have given up their bodies. */
  #shedTo = 0;
  /** The bodies of traces up to this id have been searched for credentials. */
  #searchedTo = 0;
  #bytes = 0;
  /** Many traces share one cached take, which counts once. */
  readonly #holders = new Map<Take, number>();

  constructor(secrets: SecretPolicy, warn: (trace: Trace, json: Json) => string[]) {
    this.secrets = secrets;
    this.#warn = warn;
  }

  /** Starts the trace of a request, before anything is decided about it. */
  open(incoming: Incoming): Trace {
    this.secrets.learn(credentialsOf(incoming.headers, incoming.query));
    const trace = new Trace(++this.#lastId, incoming, this);
    this.#bytes += incoming.bytes.length;
    while (this.#shedTo < trace.id - 1 && (this.#bytes > MOST_BYTES || this.#shedTo < trace.id - MOST_ENTRIES))
      this.#shed(this.get(++this.#shedTo, trace.id - 1), trace.id);
    this.#traces[trace.id % MOST_ENTRIES] = trace;
    return trace;
  }

  /** Gives a trace the take that it is sent. */
  attach(trace: Trace, take: Take): void {
    trace.take = take;
    if (trace.shed) return;
    const holders = this.#holders.get(take) ?? 0;
    if (holders === 0) this.#bytes += take.body.length;
    this.#holders.set(take, holders + 1);
  }

  #shed(trace: Trace | undefined, newest: number): void {
    if (!trace) return;
    const { take, incoming } = trace;
    trace.shed = true;
    this.#bytes -= incoming.bytes.length;
    if (trace.state !== 'started') incoming.bytes = Buffer.alloc(0);
    if (!take) return;
    const holders = (this.#holders.get(take) ?? 1) - 1;
    if (holders > 0) this.#holders.set(take, holders);
    else {
      this.#holders.delete(take);
      this.#bytes -= take.body.length;
    }
    if (trace.state === 'started' || trace.id <= newest - MOST_ENTRIES) return;
    trace.usage = usageIn(take, trace.dialect, trace.framesSent);
    trace.take = undefined;
  }

  /** Tells listeners that a trace has started or ended. */
  changed(trace: Trace): void {
    for (const listener of this.#listeners) listener(trace);
  }

  /** Hears of each trace when it starts and when it ends, until the function returned is called. */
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
    return trace.toEntry(this.#warn);
  }

  turns(filter?: JournalFilter): TurnTotals[] {
    this.searchBodies();
    const turns = new Map<string, TurnTotals>();
    for (const trace of this.traces(filter)) {
      const { cassette, marker, turn, prompt, thread } = trace;
      if (turn === undefined) continue;
      const key = JSON.stringify([cassette, turn, prompt, thread]);
      const totals = turns.get(key) ?? {
        ...this.secrets.redactor.deep({ cassette, marker, prompt }),
        turn,
        exchanges: [],
        usage: null,
        cost: null,
      };
      const { usage, cost } = trace.sent();
      totals.exchanges.push(trace.id);
      totals.usage = add(totals.usage, usage);
      totals.cost = cost === null ? totals.cost : (totals.cost ?? 0) + cost;
      turns.set(key, totals);
    }
    return [...turns.values()];
  }

  /** Resolves with the first exchange of a target that has reached a state, now or later. Any exchange has started. */
  async waitFor(target: JournalFilter, state: State, timeout?: number): Promise<JournalEntry> {
    const isAwaited = (trace: Trace): boolean =>
      trace.source !== undefined &&
      (state === 'started' || trace.state === state) &&
      trace.id > (target.after ?? 0) &&
      isTarget(target, trace);
    let stop = (): void => undefined;
    const found = new Promise<Trace>((resolve) => {
      const known = this.traces(target).find(isAwaited);
      if (known) resolve(known);
      else stop = this.listen((trace) => isAwaited(trace) && resolve(trace));
    });
    const step = target.step === undefined ? '' : ` step ${target.step}`;
    return this.entry(
      await this.withTimeout(found, `${target.marker}${step} to have ${state}`, timeout).finally(() => stop()),
    );
  }

  /** Races a promise against a time-out whose error lists the latest exchanges. */
  readonly withTimeout = <T>(awaited: Promise<T>, what: string, timeout = DEFAULT_TIMEOUT): Promise<T> =>
    new Promise<T>((resolve, reject) => {
      const done = (): void => {
        clearTimeout(timer);
        this.#failWaits.delete(fail);
      };
      const fail = (why: string): void => {
        done();
        const lines = this.traces({ after: this.#lastId - 10 }).map(
          (trace) => `\n  ${describeOutline(trace.outline())}, ${trace.sent().deltas} deltas sent`,
        );
        reject(
          new MockllmError(
            `${why} waiting for ${what}. ${lines.length > 0 ? `What did arrive:${lines.join('')}` : 'No request arrived.'}`,
          ),
        );
      };
      const timer = setTimeout(fail, timeout, `Timed out after ${timeout} ms`);
      this.#failWaits.add(fail);
      awaited.then(resolve, reject).finally(done);
    });

  /** Rejects the waits that are still open. */
  close(): void {
    for (const fail of this.#failWaits) fail('The server closed while');
  }

  clear(): void {
    for (const trace of this.traces()) trace.shed = true;
    this.#traces = [];
    this.#holders.clear();
    this.#shedTo = this.#lastId;
    this.#bytes = 0;
  }
}
