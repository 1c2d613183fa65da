import type { Gate, GateOptions } from '../answer/gates.js';
import type { Queue } from '../answer/queue.js';
import type { ReplyInput, Rule, ScriptOptions, Target } from '../answer/scripts.js';
import type { Fault } from '../cassette/exchange.js';
import type { JournalEntry, Outline, State, Summary, TurnTotals } from '../journal/entry.js';
import type { JournalFilter } from '../journal/journal.js';

/** What tells one server from another. */
export interface Info {
  version: string;
  pid: number;
  url: string;
  mode: 'replay' | 'record' | 'missing' | 'accept' | 'learn';
  /** The absolute path of the JSON Lines log. */
  log: string | null;
  directives: readonly string[];
  /** `digest` changes when any loaded cassette does. */
  cassettes: { files: number; exchanges: number; digest: string };
}

/** How a run ended, for a server that accepts, learns, stages its recordings or is asked to prune. */
export interface CloseOptions {
  /** Whether the test or command passed. If not, or if this server saw a failure, no cassette changes. */
  passed?: boolean;
  /** Remove the exchanges that answered nothing: `true` for all, `recordings` to spare hand-written ones. */
  prune?: boolean | 'recordings';
}

/** A running server. */
export interface Mock extends AsyncDisposable {
  /** `http://127.0.0.1:PORT` */
  readonly url: string;
  readonly port: number;
  /** The inspector's address, with the token if one is needed. */
  readonly inspectorUrl: string;
  readonly token: string | undefined;
  /** Variables that point the official clients here. Unless it is recording, they include dummy keys. */
  readonly env: Record<string, string>;
  /** Turns that calls take in order, where nothing else answers. */
  readonly queue: Queue;
  /** The base URL that selects one cassette. */
  urlFor(cassette: string): string;
  /** Step i answers the i-th completion of the turn with this marker. */
  script(marker: string, steps: ReplyInput[], options?: ScriptOptions): void;
  /** Answers requests that no script, recording or directive has. The first rule that holds is used. */
  rule(rule: Rule): void;
  /** Puts a fault into whatever answers a marker, a rule's label, or any other target. */
  fault(target: string | Target, fault: Fault): void;
  /** Holds the streams of a marker until the gate is opened. */
  gate(marker: string, options?: GateOptions): Gate;
  /** Resolves with the marker's first exchange in that state. After `timeout` ms (5000) it rejects, saying what did arrive. */
  waitFor(
    marker: string,
    state: State,
    options?: Omit<JournalFilter, 'marker'> & { timeout?: number },
  ): Promise<JournalEntry>;
  /** The latest 10,000 exchanges, oldest first: all, or those of a marker or filter. */
  journal(filter?: string | JournalFilter): JournalEntry[];
  /** Usage and cost, summed for each turn. */
  turns(filter?: string | JournalFilter): TurnTotals[];
  /** Calls a listener as each exchange ends, until the function returned is called. */
  onExchange(listener: (exchange: Outline) => void): () => void;
  /**
   * When the first recording was made, of all or of those with a marker or in a cassette. Set a test's clock to it where
   * replies hold dates such as "tomorrow". It is `undefined` if there is none, or if all are being recorded again.
   */
  recordedAt(filter?: string | Pick<Target, 'marker' | 'cassette'>): Date | undefined;
  summary(): Summary;
  /** Why the run has failed so far, each in full: misses, refusals, failing drift, broken cassettes, and what `strict` adds. */
  failures(): string[];
  info(): Info;
  /** Forgets scripts, rules, faults, gates, the queue and the journal, and starts every list of takes again. */
  reset(): void;
  /** Closes every connection, finishes writing, and gives the summary. */
  close(options?: CloseOptions): Promise<Summary>;
}
