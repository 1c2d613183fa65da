import { digest } from '../base/digest.js';
import { isObject, type Json, type JsonObject } from '../base/json.js';
import type { Message } from '../cassette/exchange.js';
import { carriedConversation } from '../protocols/carried.js';
import type { Conversation } from '../protocols/dialect.js';
import { reasoningDigestOf } from '../protocols/shared/reasoning-digest.js';
import type { Redactor } from '../secrets/redactor.js';
import type { Call } from './call.js';
import { now } from './clock.js';
import { declaredFolder } from './declared.js';
import { httpWords, requestLineOf } from './http-words.js';
import { mask, type RunValues } from './masks.js';
import { messagesOf, type Sorted, sortMessages } from './messages.js';
import type { ModelInput } from './model-input.js';
import { type ConversationState, type Position, positionOf } from './position.js';
import type { MatchRules } from './rules.js';
import { exactForm, keyOf, maskedKeys } from './words.js';

/** The stored reply that a request continues: its recorded id, and how far its conversation had come. */
export interface Continued {
  id: string;
  state: ConversationState;
}

/** Only a tool that the provider runs, such as an MCP server, is given credentials. Searching every schema would be slow. */
const isHosted = (tool: Json): boolean =>
  isObject(tool) &&
  !(tool.function ?? tool.parameters ?? tool.input_schema ?? tool.functionDeclarations ?? tool.toolSpec);

/** A request that has arrived. What is costly to work out is left until it is asked for. */
export class LiveRequest implements ModelInput {
  readonly call: Call;
  readonly rules: MatchRules;
  readonly continued?: Continued;
  /** Its conversation. A request such as a count of tokens carries one without being a call to a model. */
  readonly conversation?: Conversation;
  readonly position: Position;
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
  readonly system: string;
  readonly tools: string[];
  readonly definitions: Json[];
  readonly params: JsonObject;
  #exactKey?: string;
  #digest?: string;
  #run?: RunValues;
  #messages?: Message[];
  #sorted?: Sorted;

  constructor(call: Call, rules: MatchRules, continued?: Continued) {
    const conversation =
      call.reading?.conversation ?? (rules.format1 ? undefined : carriedConversation(call, call.json));
    const position = positionOf(conversation ?? { messages: [] }, rules, continued?.state);
    this.call = call;
    this.rules = rules;
    this.continued = continued;
    this.conversation = conversation;
    this.position = position;
    const line = call.socket?.line;
    const isAsked = call.reading !== undefined && line === undefined;
    this.words = isAsked
      ? position.words
      : conversation
        ? [line ?? requestLineOf(call, rules), ...position.words]
        : httpWords(call, rules);
    if (line !== undefined) this.words[0] = line;
    this.http = isAsked ? undefined : this.words[0];
    this.api = call.dialect?.api;
    this.model = conversation?.model;
    this.stream = call.reading?.conversation.stream;
    this.previous = continued?.id;
    this.marker = position.marker;
    this.turn = position.turn;
    this.step = position.step;
    this.promptAt = position.promptAt;
    this.system = position.system;
    this.tools = conversation?.tools ?? [];
    const definitions = conversation?.toolDefinitions ?? [];
    this.definitions = Array.isArray(definitions) ? definitions : [definitions];
    this.params = conversation?.params ?? {};
    if (conversation) rules.secrets.learnSettings([this.params, ...this.definitions.filter(isHosted)]);
  }

  get origin(): string | undefined {
    return this.call.intercepted ? this.call.origin : undefined;
  }

  get redactor(): Redactor {
    return this.rules.secrets.redactor;
  }

  /** The whole conversation, with what the provider holds of it. */
  get messages(): Message[] {
    this.#messages ??= messagesOf(this.position.pieces, this.position.held);
    return this.#messages;
  }

  get sorted(): Sorted {
    this.#sorted ??= sortMessages(this.messages);
    return this.#sorted;
  }

  get reasoning(): string | undefined {
    return reasoningDigestOf(this.conversation?.messages ?? []);
  }

  get run(): RunValues {
    if (!this.#run) {
      const { marker, vars, masks } = this.rules;
      const markers = this.conversation ? this.position.markers : (this.words.join('\n').match(marker) ?? []);
      const cwd = declaredFolder([...this.sorted.context, this.system, ...this.sorted.notes]);
      this.#run = { moment: now(), vars: cwd ? { cwd, ...vars } : vars, markers, masks };
    }
    return this.#run;
  }

  /** Text without its secrets and per-run values. */
  mask(text: string, run = this.run): string {
    return mask(this.redactor.text(text), run);
  }

  /** Finds recordings with the same step and the same words. */
  get exactKey(): string {
    this.#exactKey ??= keyOf(this.step, this.words.map(exactForm));
    return this.#exactKey;
  }

  /** The same for masked words, the most literal first. */
  get maskedKeys(): string[] {
    const { redactor, constant } = this.rules.secrets;
    // A recording may hold a credential that its own run did not know.
    const holdsCredential = this.words.some((text) => redactor.findCredentials(text).length > 0);
    const keysBy = (by: Redactor): string[] => maskedKeys(this.step, this.words, this.run, by);
    return holdsCredential ? keysBy(constant).concat(keysBy(redactor)) : keysBy(redactor);
  }

  /** Tells this very request from any other, byte for byte. */
  get digest(): string {
    const route = this.http === undefined || this.rules.format1 ? `${this.model} ${this.stream}` : this.http;
    this.#digest ??= digest(`${digest(this.call.bytes)} ${route}`);
    return this.#digest;
  }
}
