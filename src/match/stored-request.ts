import { digest } from '../base/digest.js';
import { canonical, type Json, type JsonObject } from '../base/json.js';
import { lazy } from '../base/lazy.js';
import type { Entry } from '../cassette/entry.js';
import type { Mark } from '../cassette/exchange.js';
import { messagesIn, transcriptOf, wordsOf } from '../cassette/messages.js';
import { replyOf } from '../cassette/recording.js';
import type { Reply } from '../protocols/dialect.js';
import { isMcpLine } from '../protocols/mcp/detect.js';
import { parseMoment } from '../request/clock.js';
import { withContextApart } from '../request/context.js';
import { withoutDoubtfulKeys } from '../request/http-words.js';
import { mask, type RunValues } from '../request/masks.js';
import { type Sorted, sortMessages } from '../request/messages.js';
import type { ModelInput } from '../request/model-input.js';
import { type ConversationState, stateAfter } from '../request/position.js';
import type { MatchRules } from '../request/rules.js';
import { maskedKeys } from '../request/words.js';
import { AlignmentMemory } from './alignment-memory.js';

const RPC_ID = /"(?:id|progressToken)": ?\d+/g;

/** What the user said in an entry, as the options read it. It needs no more than the entry's header. */
export const storedWordsOf = ({ head }: Entry, rules: MatchRules): string[] => wordsOf(withContextApart(head, rules));

/** The run in which an entry was recorded. A hand-written reply matches its marker literally. */
export function runOf(entry: Entry, rules: MatchRules): RunValues {
  const { head } = entry;
  const texts = head.wire ? [...storedWordsOf(entry, rules), head.marker ?? ''] : [];
  const markers = [...new Set(texts.flatMap((text) => text.match(rules.marker) ?? []))];
  const { at, vars } = entry.run;
  return { moment: parseMoment(at), vars, markers, masks: rules.masks };
}

/** The keys under which `LiveRequest.maskedKeys` finds an entry. They do not depend on what the run has learned. */
export function maskedKeysOf(entry: Entry, rules: MatchRules): string[] {
  const { head } = entry;
  const [words, run] = [storedWordsOf(entry, rules), runOf(entry, rules)];
  const forDummy = head.http === undefined ? words : withoutDoubtfulKeys(words);
  const forms = forDummy.join() === words.join() ? [words] : [forDummy, words];
  return forms.flatMap((some) => maskedKeys(head.step ?? 0, some, run, rules.secrets.constant));
}

/** A request in a cassette, with what its reply says. */
export class StoredRequest implements ModelInput {
  readonly entry: Entry;
  /** Format 1 kept no results, replies or definitions to compare. Nor does a hand-written reply. */
  readonly isFormat1: boolean;
  readonly http?: string;
  readonly api?: string;
  readonly model?: string;
  readonly stream?: boolean;
  readonly previous?: string;
  readonly marker?: string;
  readonly turn: number;
  readonly step: number;
  readonly words: string[];
  readonly promptAt: number;
  readonly system?: string;
  readonly tools: string[];
  readonly definitions: Json[];
  readonly params: JsonObject;
  readonly sorted: Sorted;
  readonly reasoning?: string;
  readonly marks: Mark[];
  readonly reply: Reply;
  /** What the reply says aloud or passes to tools. */
  readonly said: string;
  readonly mayNameDate: boolean;
  /** What comparisons with it, and with the server's other recordings, have found. */
  readonly alignments: AlignmentMemory;
  readonly #rules: MatchRules;
  readonly #run = lazy(() => runOf(this.entry, this.#rules));
  #replyAndFrames?: string;

  constructor(entry: Entry, rules: MatchRules, alignments = new AlignmentMemory()) {
    const exchange = withContextApart(entry.exchange, rules);
    const { request = {}, earlier = [], prompt } = exchange;
    this.entry = entry;
    this.#rules = rules;
    this.alignments = alignments;
    this.isFormat1 = !exchange.wire || (exchange.mockllm ?? 1) === 1;
    this.http = exchange.http;
    this.api = request.api;
    this.model = request.model;
    this.stream = request.stream;
    this.previous = request.previous;
    this.marker = exchange.marker;
    this.turn = exchange.turn ?? 1;
    this.step = exchange.step ?? 0;
    this.words = wordsOf(exchange);
    this.promptAt = prompt === undefined ? -1 : earlier.filter((message) => typeof message === 'string').length;
    this.system = request.system ?? (request.systemId === undefined ? '' : undefined);
    this.tools = request.tools ?? [];
    this.definitions = request.definitions ?? [];
    this.params = request.params ?? {};
    this.sorted = sortMessages(messagesIn(exchange));
    this.reasoning = request.reasoning;
    this.marks = exchange.varies ?? [];
    this.reply = replyOf(exchange);
    this.said = this.reply.blocks.map(({ text, refusal, args }) => text ?? refusal ?? args ?? '').join('\n');
    this.mayNameDate = /20\d\d/.test(this.said);
  }

  get run(): RunValues {
    return this.#run();
  }

  /** Whether a text is its system prompt, as the id tells even where the cassette has lost the text. */
  hasSystem(text = ''): boolean {
    return digest(this.#rules.secrets.redactor.text(text)) === this.entry.exchange.request?.systemId;
  }

  get origin(): string | undefined {
    const { origin, upstream } = this.entry.document.wire ?? {};
    return upstream === undefined ? origin : undefined;
  }

  get calledTools(): string[] {
    return this.reply.blocks.flatMap(({ tool }) => tool ?? []);
  }

  /** All the text of the reply in which a value could be rebound. */
  get replyAndFrames(): string {
    const { raw, wire: { shapes = [], repeats = [], noise, headers = {} } = {} } = this.entry.exchange;
    this.#replyAndFrames ??= [
      this.said,
      ...this.reply.blocks.map(({ reasoning }) => reasoning),
      ...shapes.filter((shape) => typeof shape === 'string'),
      ...repeats,
      noise,
      JSON.stringify(raw),
      headers.location,
      headers['content-disposition'],
    ].join('\n');
    return this.#replyAndFrames;
  }

  /** Text without its secrets and per-run values. */
  mask(text: string): string {
    return mask(this.#rules.secrets.redactor.text(text), this.run);
  }

  /** Equal for the takes of one request, and for nothing else. */
  readonly identity = lazy(() => {
    const { exchange } = this.entry;
    const { request = {}, http, body, marker, turn } = exchange;
    const settings = { ...request, system: request.systemId ?? request.system, definitions: request.definitionsId };
    return digest(
      canonical([this.origin, http, body, marker, turn, messagesIn(exchange), settings, this.marks] as Json),
      24,
    );
  });

  /** The ids of things that its reply creates or lists, such as a file or a batch. The provider gave those. */
  readonly issuedIds = lazy(() => {
    const members =
      this.http === undefined ? [] : this.replyAndFrames.slice(0, 100_000).matchAll(/"\w*[iI]d": ?"([\w-]{10,200})"/g);
    return Array.from(members, ([, id = '']) => id).filter((id) => !this.words.some((text) => text.includes(id)));
  });

  /** What it answers, apart from ids and per-run values. */
  readonly answer = lazy(() => {
    const { wire, raw, error, file, end } = this.entry.exchange;
    const said = this.reply.blocks.map(
      ({ id: _id, signature: _signature, encrypted: _encrypted, ...content }) => content,
    );
    // An MCP result has more than its text, and its JSON-RPC id is the client's.
    const frames = isMcpLine(this.http)
      ? [said, wire?.shapes?.map((shape) => `${shape}`.replace(RPC_ID, '')), raw]
      : undefined;
    const text = canonical([wire?.status, end, frames ?? (said.length > 0 ? said : [wire?.shapes, raw, error, file])]);
    return mask(this.#rules.secrets.constant.text(text), this.run);
  });

  /** How far its conversation has come once it has answered, for a request that continues it by id. */
  stateAfter(): ConversationState {
    return stateAfter(
      { ...this, markers: this.run.markers, recalled: true },
      transcriptOf(withContextApart(this.entry.exchange, this.#rules)),
    );
  }
}

/** Gives each entry's stored request, which is worked out once. */
export class StoredRequests {
  readonly rules: MatchRules;
  readonly #known = new WeakMap<Entry, StoredRequest>();
  readonly #alignments = new AlignmentMemory();

  constructor(rules: MatchRules) {
    this.rules = rules;
  }

  of(entry: Entry): StoredRequest {
    let stored = this.#known.get(entry);
    if (!stored) {
      stored = new StoredRequest(entry, this.rules, this.#alignments);
      this.#known.set(entry, stored);
    }
    return stored;
  }
}
