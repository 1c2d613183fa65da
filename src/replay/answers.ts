import { count } from '../base/text.js';
import type { Entry } from '../cassette/cassette.js';
import type { Fault, Step, When } from '../cassette/exchange.js';
import { modelList, providerOf } from '../dialects/providers.js';
import type { Source } from '../journal/entry.js';
import type { Chains } from '../match/chains.js';
import { type Hit, matchRecording, type NoHit } from '../match/match.js';
import { promptOf } from '../match/position.js';
import type { Query } from '../match/query.js';
import type { Recorded } from '../match/recorded.js';
import { directiveOf } from '../script/directives.js';
import { matchHandWritten, matchRule, writtenForms } from '../script/hand-written.js';
import type { TurnQueue } from '../script/queue.js';
import { completionOf, type Script, type Scripts, stepAt, type Written } from '../script/scripts.js';
import type { Library } from './library.js';
import { Rotation } from './rotation.js';
import { draftProof, recordedProof } from './witness.js';

/** What would answer a request. Finding it changes nothing; `commit` does. */
export interface Answer {
  source: Source;
  /** Stands in for the marker. */
  label?: string;
  /** One of these two is what to send. */
  entry?: Entry;
  written?: Written;
  /** Makes the ids of a written reply unlike those of another at the same position. */
  seed?: string;
  fault?: Fault;
  drift?: string[];
  /** The proof of the reply before this one, where the answer knows it. */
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

/** Where answers come from. */
export interface Sources {
  library: Library;
  recorded: Recorded;
  chains: Chains;
  scripts: Scripts;
  queue: TurnQueue;
  fallback?: Step;
  models: string[];
}

/** Looks for answers in the order that docs/matching.md gives, and keeps count of the takes served. */
export class Answers {
  readonly sources: Sources;
  /** The entries that have answered. */
  readonly used = new Set<Entry>();
  readonly rotation = new Rotation();

  constructor(sources: Sources) {
    this.sources = sources;
  }

  find(query: Query): Answer | Unanswered {
    const { library, recorded, scripts, chains } = this.sources;
    const { call, position } = query;
    const shelf = library.shelf(call.cassette);
    const script = scripts.forMarker(query);
    const scripted = script && this.#ofScript(query, 'script', script);
    if (scripted) return scripted;
    const marked = position.marker === undefined ? undefined : shelf.scripts.get(position.marker);
    const written = marked && this.#ofHandWritten(query, marked);
    if (written) return written;

    let match = matchRecording(query, shelf, recorded);
    if (query.previous !== undefined && !('takes' in match) && !match.ambiguous) {
      const unlinked = matchRecording(chains.unlinked(query), shelf, recorded);
      if ('takes' in unlinked) match = unlinked;
    }
    if ('takes' in match) return this.#ofHit(query, match);
    if (match.ambiguous) return match;
    if (!call.reading) return this.#builtIn(query) ?? match;
    const prompt = promptOf(position);
    const prompted = shelf.withPrompt(prompt, () => writtenForms(query, prompt));
    const answer = (prompted && this.#ofHandWritten(query, prompted)) ?? this.#ofDirective(query);
    if (answer) return answer;
    if (script)
      return {
        note: `The script for ${position.marker} has ${count(script.steps.length, 'step')}; add one, or let the last repeat.`,
      };
    // A turn that has run past its written steps is a miss, whatever else could answer.
    if (marked?.some(({ hint }) => (hint.turn ?? position.turn) === position.turn && !hint.when)) return match;
    return this.#ofRules(query) ?? this.#ofQueue(query, match);
  }

  /** Starts every list of takes again. What has been used stays noted. */
  rewind(): void {
    this.rotation.clear();
  }

  #ofScript(query: Query, source: Source, script: Script, label?: string): Answer | undefined {
    const step = completionOf(query);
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
      latest: () => (typeof before === 'object' ? draftProof(before) : undefined),
    };
  }

  // V8 puts a function that is assigned to a property in its old generation, where it would keep each request's parsed
  // body alive until a full collection. So `latest` is passed in, and not set on the answer afterwards.
  #ofEntry({ takes, twins, drift }: Hit, source: Source, proofBefore?: (entry: Entry) => string[] | undefined): Answer {
    const index = this.rotation.next(takes);
    const entry = takes[index] as Entry;
    const { label, fault } = entry.exchange;
    const uses = [entry, ...twins.map((twin) => twin[index] as Entry)];
    const commit = (): void => this.rotation.advance(takes);
    return { source, entry, label, fault, drift, uses, commit, latest: () => proofBefore?.(entry) };
  }

  #ofHit({ call }: Query, hit: Hit): Answer {
    const shelf = this.sources.library.shelf(call.cassette);
    return this.#ofEntry(hit, hit.takes[0].hint.wire ? 'recording' : 'script', (entry) =>
      entry.head.request?.api === call.dialect?.api ? recordedProof(entry, shelf) : undefined,
    );
  }

  #ofHandWritten(query: Query, entries: Entry[]): Answer | Unanswered | undefined {
    const { recorded } = this.sources;
    const step = completionOf(query);
    let match = matchHandWritten(query, entries, recorded, query.position.step);
    if (step !== query.position.step) {
      const prefilled = matchHandWritten(query, entries, recorded, step);
      if ('takes' in prefilled) match = prefilled;
    }
    if (!('takes' in match)) return match.ambiguous && match;
    return this.#ofEntry(match, 'script', () => {
      const before = matchHandWritten(query, entries, recorded, query.position.step - 1);
      return 'takes' in before && before.takes.length === 1 ? draftProof(before.takes[0].exchange) : undefined;
    });
  }

  #ofDirective(query: Query): Answer | undefined {
    const directive = directiveOf(query);
    const answer = directive && this.#ofScript(query, 'directive', { steps: directive.steps, repeat: true });
    return answer && { ...answer, label: `@${directive.name}`, seed: directive.name };
  }

  #ofRules(query: Query): Answer | Unanswered | undefined {
    const { scripts, library } = this.sources;
    const shelf = library.shelf(query.call.cassette);
    // Where there are scripts, a marker without one is a typo, unless a rule knows the caller as a side call.
    const isMeantForScript = query.position.marker !== undefined && (scripts.any || shelf.scripts.size > 0);
    const mayAnswer = (when: When<unknown> = {}): boolean => !isMeantForScript || when.system !== undefined;
    const rule = scripts.ruleFor(query, mayAnswer);
    if (rule)
      return (
        this.#ofScript(query, 'rule', rule, rule.label) ?? {
          note: `The rule ${rule.label} has ${count(rule.steps.length, 'step')}; add one, or let the last repeat.`,
        }
      );
    const entry = matchRule(
      query,
      shelf.rules.filter(({ head }) => mayAnswer(head.when)),
    );
    return entry && this.#ofEntry({ takes: [entry], twins: [], drift: [] }, 'rule');
  }

  #ofQueue({ call }: Query, match: NoHit): Answer | Unanswered {
    const { queue, fallback } = this.sources;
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
    if (fallback) return { source: 'fallback', written: fallback };
    return queue.used
      ? { ...match, note: `The queue is empty: its ${count(queue.taken, 'turn has', 'turns have')} been taken.` }
      : match;
  }

  #builtIn({ call }: Query): Answer | undefined {
    const { library, models } = this.sources;
    const { method, path, headers } = call;
    const provider = providerOf(path, headers);
    if (method !== 'GET' || modelList(provider, path, []) === undefined) return undefined;
    return {
      source: 'built-in',
      written: { raw: modelList(provider, path, [...new Set(['mock-model', ...models, ...library.models()])]) },
    };
  }
}
