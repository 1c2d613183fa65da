import { count } from '../base/text.js';
import type { Entry } from '../cassette/entry.js';
import type { Fault, Step, When } from '../cassette/exchange.js';
import type { CassetteStore } from '../match/cassette-store.js';
import type { Hit, NoHit, Takes } from '../match/match.js';
import { providerAt } from '../protocols/hosts.js';
import { modelList, providerOf } from '../protocols/providers.js';
import { senderOf } from '../protocols/senders.js';
import type { LiveRequest } from '../request/live-request.js';
import { promptOf } from '../request/position.js';
import type { Take } from '../wire/take.js';
import { Directives } from './directives.js';
import { Embedder } from './embedder.js';
import { matchHandWritten, matchRule, writtenForms } from './hand-written.js';
import { TurnQueue } from './queue.js';
import { completionOf, type Script, Scripts, stepAt, type Written } from './scripts.js';
import { recordedSignatureDigests, scriptedSignatureDigests, withoutEditedReasoning } from './served-replies.js';

/** What answered a request. `recorded` went upstream and was saved; `refused` broke a rule of the provider's or ours. */
export type Source =
  | 'script'
  | 'recording'
  | 'directive'
  | 'rule'
  | 'queue'
  | 'fallback'
  | 'built-in'
  | 'recorded'
  | 'passthrough'
  | 'miss'
  | 'refused';

/** What would answer a request. Finding it changes nothing; `commit` does. */
export interface Answer {
  source: Source;
  /** Stands in for the marker. */
  label?: string;
  /** The first of these three that it has is what to send. */
  take?: Take;
  entry?: Entry;
  written?: Written;
  /** Makes the ids of a written reply unlike those of another at the same position. */
  seed?: string;
  fault?: Fault;
  /** How the request compares with the recording that answers it. */
  hit?: Hit;
  /** The signature digests that the reply before this one must come back with, where the answer knows them. */
  latest?(): string[] | undefined;
  /** The entries that count as used by it, even if a fault answers in its place. */
  uses?: Entry[];
  /** Moves on to the next take or turn. */
  commit?(): void;
}

/** Why nothing answers a request. */
export interface Unanswered extends NoHit {
  note?: string;
}

/** The options that give answers of their own. */
export interface AnswerOptions {
  fallback?: string;
  model?: string[];
  blind?: string[];
}

/** Looks for a request's answer, in the order that docs/matching.md gives. */
export class Answers {
  readonly scripts: Scripts;
  readonly queue: TurnQueue;
  readonly #store: CassetteStore;
  readonly #directives = new Directives();
  readonly #embedder: Embedder;
  readonly #fallback?: Step;
  readonly #models: string[];

  constructor(store: CassetteStore, { fallback, model = [], blind = [] }: AnswerOptions) {
    this.#store = store;
    this.#embedder = new Embedder(store);
    this.#fallback = fallback === undefined ? undefined : { text: fallback };
    this.#models = ['mock-model', ...model, ...blind];
    this.scripts = new Scripts(store.rules.marker);
    this.queue = new TurnQueue(store.rules.secrets.redactor.deep);
    this.reset();
    store.onReload.push((before) => {
      const [was = [], is = []] = [before, store.set].map(({ entries }) => entries.filter((entry) => entry.queued));
      if (was.length !== is.length || was.some((entry, index) => entry !== is[index])) this.queue.reset(is);
    });
  }

  /** Forgets what a test has scripted and queued. */
  reset(): void {
    this.scripts.clear();
    this.queue.reset(this.#store.set.entries);
  }

  find(live: LiveRequest): Answer | Unanswered {
    const { set } = this.#store;
    const { call, position } = live;
    const recordings = set.recordings(call.cassette);
    const isAsked = live.http === undefined;
    const script = isAsked ? this.scripts.forMarker(live) : undefined;
    const scripted = script && this.#ofScript(live, 'script', script);
    if (scripted) return scripted;
    const marked = position.marker === undefined || !isAsked ? undefined : recordings.scripts.get(position.marker);
    const written = marked && this.#ofHandWritten(live, marked);
    if (written) return written;

    const match = this.#store.match(live);
    const embedded = call.reading ? undefined : this.#embedder.answer(live, match);
    if (embedded) return embedded;
    if ('takes' in match) return this.#ofHit(live, match);
    if (match.ambiguous) return match;
    if (match.refused) this.#store.learnSecrets(live, match.refused);
    if (!isAsked) return this.#builtIn(live) ?? match;
    const prompt = promptOf(position);
    const prompted = recordings.withPrompt(prompt, () => writtenForms(live, prompt));
    const answer = (prompted && this.#ofHandWritten(live, prompted)) ?? this.#ofDirective(live);
    if (answer) return answer;
    if (script)
      return {
        note: `The script for ${position.marker} has ${count(script.steps.length, 'step')}; add one, or let the last repeat.`,
      };
    // A turn that has run past its written steps is a miss, whatever else could answer.
    if (marked?.some(({ head }) => (head.turn ?? position.turn) === position.turn && !head.when)) return match;
    // So is a recorded conversation that has gone another way: an answer for anything would hide the fault.
    if (match.refused?.comparison.differences.every(({ foreign }) => !foreign)) return match;
    return this.#ofRules(live) ?? this.#ofQueue(live, match);
  }

  #ofScript(live: LiveRequest, source: Source, script: Script, label?: string): Answer | undefined {
    const step = completionOf(live);
    const written = stepAt(script, step);
    const before = step > 0 ? stepAt(script, step - 1) : undefined;
    if (!written) return undefined;
    const fault = typeof written === 'function' ? undefined : written.fault;
    return {
      source,
      label,
      seed: label,
      written,
      fault,
      latest: () => (typeof before === 'object' ? scriptedSignatureDigests(before) : undefined),
    };
  }

  // V8 puts a function that is assigned to a property in its old generation, where it would keep each request's parsed
  // body alive until a full collection. So `latest` is passed in, and not set on the answer afterwards.
  #ofEntry({ takes, twins }: Takes, source: Source, signaturesBefore?: (entry: Entry) => string[] | undefined): Answer {
    const index = this.#store.rotation.next(takes);
    const entry = takes[index] as Entry;
    const { label, fault } = entry.exchange;
    const uses = [entry, ...twins.map((twin) => twin[index] as Entry)];
    const commit = (): void => this.#store.rotation.advance(takes);
    return { source, entry, label, fault, uses, commit, latest: () => signaturesBefore?.(entry) };
  }

  #ofHit(live: LiveRequest, hit: Hit): Answer {
    const recordings = this.#store.set.recordings(live.call.cassette);
    this.#store.learnSecrets(live, hit);
    const answer = this.#ofEntry(hit, hit.entry.head.wire ? 'recording' : 'script', (entry) =>
      entry.exchange.request?.api === live.api
        ? recordedSignatureDigests(entry, () => recordings.withWords(live, live.step - 1)?.entries)
        : undefined,
    );
    answer.hit = withoutEditedReasoning(hit);
    return answer;
  }

  #ofHandWritten(live: LiveRequest, entries: Entry[]): Answer | Unanswered | undefined {
    const { stored } = this.#store;
    const step = completionOf(live);
    let match = matchHandWritten(live, entries, stored, live.position.step);
    if (step !== live.position.step) {
      const prefilled = matchHandWritten(live, entries, stored, step);
      if ('takes' in prefilled) match = prefilled;
    }
    if (!('takes' in match)) return match.ambiguous && match;
    return this.#ofEntry(match, 'script', () => {
      const before = matchHandWritten(live, entries, stored, live.position.step - 1);
      return 'takes' in before && before.takes.length === 1
        ? scriptedSignatureDigests(before.takes[0].exchange)
        : undefined;
    });
  }

  #ofDirective(live: LiveRequest): Answer | undefined {
    const directive = this.#directives.of(live);
    const answer = directive && this.#ofScript(live, 'directive', { steps: directive.steps, repeat: true });
    return answer && { ...answer, label: `@${directive.name}`, seed: directive.name };
  }

  #ofRules(live: LiveRequest): Answer | Unanswered | undefined {
    const { scripts } = this;
    const recordings = this.#store.set.recordings(live.call.cassette);
    // Where there are scripts, a marker without one is a typo, unless a rule knows the caller as a side call.
    const isMeantForScript = live.position.marker !== undefined && (scripts.any || recordings.scripts.size > 0);
    const mayAnswer = (when: When<unknown> = {}): boolean => !isMeantForScript || when.system !== undefined;
    const rule = scripts.ruleFor(live, mayAnswer);
    if (rule)
      return (
        this.#ofScript(live, 'rule', rule, rule.label) ?? {
          note: `The rule ${rule.label} has ${count(rule.steps.length, 'step')}; add one, or let the last repeat.`,
        }
      );
    const entry = matchRule(
      live,
      recordings.rules.filter(({ head }) => mayAnswer(head.when)),
    );
    return entry && this.#ofEntry({ takes: [entry], twins: [] }, 'rule');
  }

  #ofQueue({ call }: LiveRequest, match: NoHit): Answer | Unanswered {
    const { queue } = this;
    const turn = queue.next(call.cassette);
    if (turn) {
      return {
        source: 'queue',
        label: 'queue',
        seed: `queue ${turn.serial}`,
        written: turn.step,
        fault: turn.step.fault,
        uses: turn.entry ? [turn.entry] : [],
        commit: () => queue.take(turn),
      };
    }
    if (this.#fallback) return { source: 'fallback', written: this.#fallback };
    return queue.used
      ? { ...match, note: `The queue is empty: its ${count(queue.taken, 'turn has', 'turns have')} been taken.` }
      : match;
  }

  #builtIn({ call }: LiveRequest): Answer | undefined {
    const { method, path, headers } = call;
    const provider = providerOf(path, headers);
    const isOtherService = call.intercepted && !providerAt(call.origin) && senderOf('', headers) === undefined;
    if (method !== 'GET' || isOtherService || modelList(provider, path, []) === undefined) return undefined;
    return {
      source: 'built-in',
      written: { raw: modelList(provider, path, [...new Set([...this.#models, ...this.#store.set.models()])]) },
    };
  }
}
