import { MockllmError } from '../base/errors.js';
import type { Json } from '../base/json.js';
import { InvalidValue } from '../base/validate.js';
import type { BlockSpec, Fault, Step, When } from '../cassette/exchange.js';
import { toFault, toStep } from '../cassette/schema.js';
import { textOf } from '../protocols/shared/parts.js';
import type { LiveRequest } from '../request/live-request.js';
import { latestResults } from '../request/messages.js';
import { promptOf } from '../request/position.js';

/** A request, as a function that writes its reply sees it. */
export interface ReplyContext {
  api: string;
  model: string;
  marker?: string;
  turn: number;
  step: number;
  /** The latest prompt. */
  prompt: string;
  system: string;
  /** All the text that the model was shown. */
  transcript: string;
  /** The names of the tools on offer. */
  tools: string[];
  /** The tool results that came with this step. */
  results: string[];
  body: Json;
}

/** A step, or for short its text or its blocks. */
export type StepInput = string | BlockSpec[] | Step;

/** A step, or a function of the request that gives one. */
export type ReplyInput = StepInput | ((request: ReplyContext) => StepInput | Promise<StepInput>);

/** A checked step, or a function that will give one. */
export type Written = Step | Extract<ReplyInput, (request: ReplyContext) => unknown>;

/** Options of `script`. */
export interface ScriptOptions {
  /** Answer every step past the last with the last. */
  repeat?: boolean;
  /** Answer only requests that name this cassette. */
  cassette?: string;
}

/** An answer for traffic that no script or recording has. It gives `reply` at every step, or `steps` in turn. */
export interface Rule extends When<string | RegExp>, ScriptOptions {
  /** Stands in for the marker in the journal, gates and faults. */
  label: string;
  reply?: ReplyInput;
  steps?: ReplyInput[];
}

/** Which requests a fault or a gate is for. With no field, all. */
export interface Target {
  /** A marker, or a rule's label. */
  marker?: string;
  turn?: number;
  step?: number;
  cassette?: string;
}

/** The steps of one turn. */
export interface Script extends ScriptOptions {
  steps: Written[];
}

/** Whether a request is one that a target is for. */
export function isTarget(target: Target, request: Target & { label?: string }): boolean {
  const isNamed = target.marker === undefined || target.marker === request.marker || target.marker === request.label;
  return (
    isNamed &&
    (['turn', 'step', 'cassette'] as const).every((key) => target[key] === undefined || target[key] === request[key])
  );
}

function transcriptOf({ call, position }: LiveRequest): string {
  const texts = (call.reading?.conversation.messages ?? []).flatMap(({ parts }) =>
    parts.flatMap((part) =>
      'text' in part
        ? part.text
        : part.kind === 'call'
          ? `${part.name} ${typeof part.args === 'string' ? part.args : JSON.stringify(part.args)}`
          : [],
    ),
  );
  return [...(call.reading?.conversation.previous ? position.words : []), ...texts].join('\n');
}

/** A request as a reply function sees it. */
export function replyContextOf(live: LiveRequest): ReplyContext {
  const { marker, turn, step, system } = live.position;
  const { model = '', tools = [] } = live.call.reading?.conversation ?? {};
  const results = latestResults(live.sorted, live.promptAt).map(({ result = '' }) => result);
  return {
    api: live.call.dialect?.api ?? '',
    model,
    marker,
    turn,
    step,
    prompt: promptOf(live.position),
    system,
    transcript: transcriptOf(live),
    tools,
    results,
    body: live.call.json,
  };
}

/** Whether a request has all that a rule asks for. */
export function holds({ prompt, system, transcript, model }: When<string | RegExp>, live: LiveRequest): boolean {
  const has = (pattern: string | RegExp | undefined, text: () => string): boolean =>
    pattern === undefined || (typeof pattern === 'string' ? text().includes(pattern) : text().search(pattern) >= 0);
  const current = live.call.reading?.conversation.model ?? '';
  return (
    (typeof model === 'string' ? model === current : has(model, () => current)) &&
    has(prompt, () => promptOf(live.position)) &&
    has(system, () => [live.position.system, ...live.sorted.notes].join('\n')) &&
    has(transcript, () => transcriptOf(live))
  );
}

/** How a prefill ends, and a reply does not: with a bracket, a tag, a colon or a code fence left open. */
const OPENER = /(?:[{[(:>"]|```\w*)\s*$/;

/** The completion that a request asks for. A prefill stands where a reply would, but the model has yet to give one. */
export function completionOf({ call, position: { step } }: LiveRequest): number {
  const last = call.reading?.conversation.messages.at(-1);
  const isText = last?.role === 'model' && last.parts.every((part) => part.kind === 'text');
  return isText && step > 0 && OPENER.test(textOf(last.parts).slice(-20)) ? step - 1 : step;
}

/** The step of a script for a position, if it has one. */
export function stepAt({ steps, repeat }: Script, step: number): Written | undefined {
  const last = steps.at(-1);
  return steps[step] ?? (repeat || (typeof last === 'object' && last.repeat) ? last : undefined);
}

/** Checks steps, naming the one at fault. */
export function checkSteps(owner: string, steps: ReplyInput[]): Written[] {
  if (!Array.isArray(steps) || steps.length === 0) throw new MockllmError(`${owner}: give a list of at least one step`);
  return steps.map((step, index) => {
    try {
      return typeof step === 'function' ? step : toStep(step);
    } catch (error) {
      throw error instanceof InvalidValue ? new MockllmError(`${owner}, step ${index}: ${error.message}`) : error;
    }
  });
}

const RULE_KEYS = ['label', 'prompt', 'system', 'transcript', 'model', 'reply', 'steps', 'repeat', 'cassette'];

/** The scripts, rules and faults that a test has set up. */
export class Scripts {
  readonly #marker: RegExp;
  readonly #byMarker = new Map<string, Script>();
  #rules: (Rule & Script)[] = [];
  #faults: { target: Target; fault: Fault }[] = [];

  constructor(marker: RegExp) {
    this.#marker = marker;
  }

  add(marker: string, steps: ReplyInput[], options: ScriptOptions = {}): void {
    if (String(marker).match(this.#marker)?.[0] !== marker) {
      throw new MockllmError(
        `script: "${marker}" does not match the marker pattern ${this.#marker.source}; use a marker such as U1-weather, set the marker option, or use a rule`,
      );
    }
    this.#byMarker.set(`${options.cassette} ${marker}`, { ...options, steps: checkSteps(`script ${marker}`, steps) });
  }

  addRule(rule: Rule): void {
    const { label, reply, steps, repeat = steps === undefined } = rule;
    if (typeof label !== 'string' || !label) throw new MockllmError('rule: give it a label');
    const unknown = Object.keys(rule).find((key) => !RULE_KEYS.includes(key));
    if (unknown)
      throw new MockllmError(`rule ${label}: unknown key "${unknown}"; the keys are ${RULE_KEYS.join(', ')}`);
    if ((reply === undefined) === (steps === undefined))
      throw new MockllmError(`rule ${label}: give one of reply and steps`);
    this.#rules.push({ ...rule, repeat, steps: checkSteps(`rule ${label}`, steps ?? [reply as ReplyInput]) });
  }

  addFault(target: Target, fault: Fault): void {
    this.#faults.push({ target, fault: toFault(fault) });
  }

  forMarker({ call, position: { marker } }: LiveRequest): Script | undefined {
    if (marker === undefined || this.#byMarker.size === 0) return undefined;
    return this.#byMarker.get(`${call.cassette} ${marker}`) ?? this.#byMarker.get(`undefined ${marker}`);
  }

  /** Whether any marker has a script. */
  get any(): boolean {
    return this.#byMarker.size > 0;
  }

  /** The first rule that holds, of those that `mayAnswer`. */
  ruleFor(live: LiveRequest, mayAnswer: (when: When<unknown>) => boolean): (Rule & Script) | undefined {
    return this.#rules.find(
      (rule) => mayAnswer(rule) && isTarget({ cassette: rule.cassette }, live.call) && holds(rule, live),
    );
  }

  faultsFor(request: Target): Fault[] {
    return this.#faults.flatMap(({ target, fault }) => (isTarget(target, request) ? fault : []));
  }

  clear(): void {
    this.#byMarker.clear();
    this.#rules = [];
    this.#faults = [];
  }
}
