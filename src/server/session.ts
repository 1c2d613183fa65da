import { basename, dirname } from 'node:path';
import { Answers } from '../answer/answers.js';
import { Attempts } from '../answer/faults.js';
import { Gates } from '../answer/gates.js';
import { TurnQueue } from '../answer/queue.js';
import { Scripts } from '../answer/scripts.js';
import { ServedReplies } from '../answer/served-replies.js';
import { TakeRenderer } from '../answer/take-renderer.js';
import { isObject, type Json } from '../base/json.js';
import type { Entry } from '../cassette/cassette.js';
import { findCassettes, loadCassettes } from '../cassette/load.js';
import type { Source, Summary } from '../journal/entry.js';
import { Journal } from '../journal/journal.js';
import { Tally } from '../journal/tally.js';
import type { Trace } from '../journal/trace.js';
import { CassetteSet } from '../match/cassette-set.js';
import { Chains } from '../match/chains.js';
import { Recall } from '../match/recall.js';
import { StoredRequests } from '../match/stored-requests.js';
import { shapeWarningsOf } from '../protocols/shape-warnings.js';
import type { Recorder } from '../record/recorder.js';
import type { Call } from '../request/call.js';
import type { LiveRequest } from '../request/live-request.js';
import { type MatchRules, matchRules } from '../request/rules.js';
import type { Passthrough } from '../transport/passthrough.js';
import type { Pacing } from '../transport/player.js';
import type { Settings } from './options.js';

/** How `run` and the plugins use a server for one test or command. */
export interface Harness {
  /** Hold recordings back until `close` is told that the run passed. */
  staged?: boolean;
  /** Serve even if a cassette path does not exist, as a test's own cassette may not yet. */
  optionalCassettes?: boolean;
  /** The command that a miss suggests, given what to pass to `--upstream`. */
  recordCommand?(upstream: string): string;
}

/** All that one server knows and remembers. It does no networking. */
export class Session {
  readonly settings: Settings;
  readonly harness: Harness;
  readonly rules: MatchRules;
  readonly pacing: Pacing;
  /** Where new cassettes go. */
  readonly folder: string;
  /** The cassette of requests that name none, when recording into a single file. */
  readonly soleCassette?: string;
  readonly stored: StoredRequests;
  readonly journal: Journal;
  readonly gates: Gates;
  readonly scripts: Scripts;
  readonly queue: TurnQueue;
  readonly answers: Answers;
  readonly renderer: TakeRenderer;
  readonly tally = new Tally();
  readonly chains = new Chains();
  readonly servedReplies = new ServedReplies();
  readonly attempts = new Attempts();
  readonly #recall: Recall;
  recorder?: Recorder;
  passthrough?: Passthrough;
  /** Hears that the cassettes have been read again. */
  onReload?: () => void;

  constructor(settings: Settings, harness: Harness) {
    const { cassettes: [first = 'cassettes'] = [], record, fallback, model = [], blind = [] } = settings;
    const isFile = /\.ya?ml$/i.test(first);
    this.settings = settings;
    this.harness = harness;
    this.rules = matchRules(settings);
    this.pacing = {
      speed: settings.speed ?? 1,
      dropDelay: settings.dropDelay ?? 100,
      abortGrace: settings.abortGrace ?? 10_000,
    };
    this.folder = isFile && record ? dirname(first) : first;
    this.soleCassette = isFile && record ? basename(first).replace(/\.ya?ml$/i, '') : undefined;
    this.stored = new StoredRequests(this.rules);
    this.journal = new Journal(this.rules.secrets, (trace, json) => this.warningsOf(trace, json));
    this.#recall = new Recall(this.stored);
    this.gates = new Gates(this.journal.withTimeout);
    this.scripts = new Scripts(this.rules.marker);
    this.queue = new TurnQueue(this.rules.secrets.redactor.deep);
    this.renderer = new TakeRenderer(this.stored);
    const { stored, chains, scripts, queue } = this;
    const sources = {
      stored,
      chains,
      scripts,
      queue,
      models: [...model, ...blind],
      fallback: fallback === undefined ? undefined : { text: fallback },
    };
    this.answers = new Answers({ ...sources, cassetteSet: this.#load() });
    this.queue.reset(this.cassetteSet.entries);
  }

  get cassetteSet(): CassetteSet {
    return this.answers.sources.cassetteSet;
  }

  #load(mayBeMissing = this.settings.record || this.harness.optionalCassettes): CassetteSet {
    return new CassetteSet(loadCassettes(findCassettes(this.settings.cassettes ?? [], mayBeMissing)), this.stored);
  }

  /** Reads the cassettes again. A cassette that has not changed keeps its place in its takes. */
  reload(): void {
    const before = new Map(this.cassetteSet.cassettes.map((cassette) => [cassette.file, cassette]));
    const cassettes = this.#load(true).cassettes.map((cassette) => {
      const known = before.get(cassette.file);
      return known?.bytes.equals(cassette.bytes) ? known : cassette;
    });
    const queued = (entries: Entry[]): Entry[] => entries.filter((entry) => entry.queued);
    const [was, cassetteSet] = [queued(this.cassetteSet.entries), new CassetteSet(cassettes, this.stored)];
    const now = queued(cassetteSet.entries);
    this.#carryUsage(cassetteSet);
    this.answers.sources.cassetteSet = cassetteSet;
    if (was.length !== now.length || was.some((entry, index) => entry !== now[index])) this.queue.reset(now);
    this.onReload?.();
  }

  /** Only a document that was there before, unchanged and unused, stays unused: the run has not tested the others. */
  #carryUsage({ entries }: CassetteSet): void {
    const { used, rotation } = this.answers;
    const keyOf = ({ cassette, id }: Entry): string => `${id} ${cassette.file}`;
    const [kept, known] = [new Set(entries), new Set(this.cassetteSet.entries)];
    const gone = [...known].filter((entry) => !kept.has(entry));
    const successors = new Map(
      entries.toReversed().flatMap((entry) => (known.has(entry) ? [] : [[keyOf(entry), entry]])),
    );
    for (const entry of gone) {
      const successor = successors.get(keyOf(entry));
      if (successor) rotation.carry(entry, successor);
    }
    const unused = new Set(gone.map(keyOf));
    for (const entry of gone) if (used.delete(entry)) unused.delete(keyOf(entry));
    for (const entry of entries) if (!known.has(entry) && !unused.has(keyOf(entry))) used.add(entry);
  }

  /** The query for a call. */
  query(call: Call): LiveRequest {
    const { secrets } = this.rules;
    const recordings = this.cassetteSet.recordings(call.cassette);
    const live = this.chains.query(call, this.rules, recordings, this.stored);
    const { version } = secrets;
    secrets.learn(this.#recall.secretsIn(live, recordings));
    return secrets.version === version ? live : this.chains.query(call, this.rules, recordings, this.stored);
  }

  /** Notes what answers an exchange, and tells whoever waits for it to start. */
  decide(trace: Trace, source: Source): void {
    const before = trace.source;
    trace.source = source;
    if (source === 'miss') this.journal.searchBodies();
    this.tally.count(trace, source, before);
    this.journal.changed(trace);
  }

  /** Unknown keys and wrong types in a request, other than those that its recorded request also had. */
  warningsOf({ dialect, entry, warnings }: Trace, json: Json): string[] {
    if (!dialect || !isObject(json) || this.settings.conformance === false) return [];
    const ofShape = shapeWarningsOf(dialect.api, json);
    return [
      ...warnings,
      ...ofShape.filter((warning) => !entry?.head.request?.broke?.includes(this.rules.secrets.redactor.text(warning))),
    ];
  }

  /** The entries that have answered nothing. While recording afresh, hand-written ones have no chance to. */
  unused(): Entry[] {
    const { record, missing } = this.settings;
    const isUsed = (entry: Entry): boolean =>
      this.answers.used.has(entry) || this.recorder?.filing.met.has(entry) === true;
    return this.cassetteSet.entries.filter((entry) => !isUsed(entry) && (!record || missing || entry.hint.wire));
  }

  summary(): Summary {
    const summary = this.tally.summary(
      this.cassetteSet.problems,
      this.recorder?.filing.notes ?? [],
      this.unused().map((entry) => entry.place),
    );
    return this.redacted(summary);
  }

  /** A summary without secrets, even those that were learned after its lines were written. */
  redacted({ counts, ...lists }: Summary): Summary {
    return { counts, ...this.rules.secrets.redactor.deep(lists) };
  }

  /** Forgets what a test set up and what it did. The summary keeps counting. */
  reset(): void {
    this.gates.openAll();
    this.scripts.clear();
    this.queue.reset(this.cassetteSet.entries);
    this.answers.rewind();
    this.chains.clear();
    this.servedReplies.clear();
    this.attempts.clear();
    this.journal.clear();
  }
}
