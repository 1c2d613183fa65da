import { LRUCache } from 'lru-cache';
import { digest } from '../base/digest.js';
import { canonical, type Json, type JsonObject, obj, parseJson, sameJson, str } from '../base/json.js';
import { MB } from '../base/limits.js';
import type { QuotedValue, RequestRecord } from '../cassette/exchange.js';
import type { Part } from '../protocols/dialect.js';
import { credentialsIn, credentialsOf, withoutSecretKeys } from '../secrets/credentials.js';
import { SecretMemo } from '../secrets/memo.js';
import { createRedactor, type Redactor } from '../secrets/redactor.js';
import type { Call } from './call.js';
import { type Moment, now } from './clock.js';
import { declaredFolder } from './declared.js';
import { markerParts, mask, type RunValues } from './masks.js';
import { type ConversationState, type Position, positionOf } from './position.js';
import type { MatchRules } from './rules.js';
import { placesIn, sectionsOf } from './values.js';
import { exactForm, HTTP_DIGEST_LENGTH, httpWords, keyOf, maskedKeys, withoutSelectors } from './words.js';

/** The parts of a request that a cassette keeps only as a digest. */
export type Digested = keyof NonNullable<RequestRecord['digests']>;

/** A parameter longer than this, such as a schema, is stored as its digest. */
const PARAMETER_CAP = 200;

/** Agents send the same system prompt and tools with every request, so what is worked out from them is kept. */
const memos = new WeakMap<MatchRules, LRUCache<string, SecretMemo>>();

/** Tool definitions, with their text and the credentials in them. */
interface Tools {
  tools: Json;
  text: string;
  /** Stands for the text where looking that up would be slow. */
  id: string;
  credentials: string[];
}

let lastTools: Tools | undefined;

/** Reads tool definitions. They are nearly always the last request's, and comparing is much quicker than reading. */
function readTools(tools: Json): Tools {
  if (lastTools && sameJson(lastTools.tools, tools)) return lastTools;
  const text = JSON.stringify(tools);
  lastTools = { tools, text, id: digest(text, 32), credentials: credentialsIn(tools) };
  return lastTools;
}

/** All of a run that the masked form of a text depends on, to the minute. */
function keyOfRun({ moment, vars, markers, masks }: RunValues, text: string): string {
  const parts = markers.flatMap((marker) => markerParts(marker) ?? []);
  const held = parts.map(({ suffix }) => suffix).filter((suffix) => text.includes(suffix));
  const leads = held.length > 0 ? parts.map(({ lead }) => lead) : [];
  return JSON.stringify([
    vars.cwd,
    moment && [Math.floor(moment.at / 60_000), moment.offset],
    masks.length,
    held,
    leads,
  ]);
}

function describePart(part: Part): string {
  if (part.kind === 'call')
    return `${part.name} ${canonical(typeof part.args === 'string' ? (parseJson(part.args) ?? part.args) : part.args)} ${part.signature ?? ''}`;
  if (part.kind === 'attachment') return digest(part.data);
  if (part.kind === 'reasoning') return part.signature ?? '';
  return part.kind === 'other' ? str(part.value) : part.text;
}

/** A live request, ready to be compared with recordings. Each costly form of it is worked out only when asked for. */
export class LiveRequest {
  readonly call: Call;
  readonly rules: MatchRules;
  readonly position: Position;
  /** The recorded id of the reply that it continues. */
  readonly previous?: string;
  /** That id, and how far its conversation had come. */
  readonly continued?: { id: string; progress: ConversationState };
  #exactKey?: string;
  #run?: RunValues;
  readonly #tools?: Tools;
  #system?: string;
  #sections?: Map<string, string>;
  #known?: Map<string, string | undefined>;
  #values?: Map<string, QuotedValue[]>;

  constructor(call: Call, rules: MatchRules, continued?: LiveRequest['continued']) {
    this.call = call;
    this.rules = rules;
    this.continued = continued;
    this.previous = continued?.id;
    this.position = positionOf(call.reading?.conversation ?? { messages: [] }, rules, continued?.progress);
    if (!call.reading) {
      this.position.words = httpWords(call, rules.secrets);
      return;
    }
    const { params, toolDefinitions: tools = [] } = call.reading.conversation;
    if (!Array.isArray(tools) || tools.length > 0) this.#tools = readTools(tools);
    rules.secrets.learn([...credentialsIn(params), ...(this.#tools?.credentials ?? [])]);
  }

  get redactor(): Redactor {
    return this.rules.secrets.redactor;
  }

  get run(): RunValues {
    if (!this.#run) {
      const { system, context, notes, words } = this.position;
      const markers = this.call.reading ? this.position.markers : (words.join('\n').match(this.rules.marker) ?? []);
      const cwd =
        declaredFolder(context) ??
        (this.#memo('folder', system, () => declaredFolder([system]) ?? '') || declaredFolder(notes));
      const { vars, masks } = this.rules;
      this.#run = { moment: now(), vars: cwd ? { cwd, ...vars } : vars, markers, masks };
    }
    return this.#run;
  }

  /** Text as it is compared: redacted, then masked. */
  mask(text: string, run = this.run): string {
    return mask(this.redactor.text(text), run);
  }

  /** Finds recordings with the same step and the same words. */
  get exactKey(): string {
    this.#exactKey ??= keyOf(this.position.step, this.position.words.map(exactForm));
    return this.#exactKey;
  }

  /** The same for masked words, the most literal first. */
  get maskedKeys(): string[] {
    const { step, words } = this.position;
    const { redactor, constant } = this.rules.secrets;
    const keysOf = (some: string[], by = redactor): string[] =>
      maskedKeys(step, some, !this.call.reading, this.run, by);
    // A recording may hold a credential that its own run did not know.
    const asWritten = words.some((text) => redactor.findCredentials(text).length > 0) ? keysOf(words, constant) : [];
    const keys = [...asWritten, ...keysOf(words)];
    // A recording may have lost all that followed a mention of a private key, and is then known by its digest.
    if (this.call.reading)
      return words.some((text) => text.includes('PRIVATE KEY')) ? [`bytes ${this.digest}`, ...keys] : keys;
    const general = withoutSelectors(words);
    return general.every((text, at) => text === words[at])
      ? keys
      : [...keysOf(general).map((key) => `any ${key}`), ...keys];
  }

  get maskedSystem(): string {
    this.#system ??= this.maskedSystemAt(this.run.moment);
    return this.#system;
  }

  /** Its system prompt as it would have been masked at a moment. */
  maskedSystemAt(moment: Moment | undefined): string {
    const { system } = this.position;
    const run = { ...this.run, moment };
    return system && this.#memo(`system ${keyOfRun(run, system)}`, system, () => this.mask(system, run));
  }

  /** The name of its system prompt in a cassette. */
  get systemId(): string | undefined {
    return this.#once('systemId', () =>
      this.position.system ? this.#memo('id', this.maskedSystem, () => digest(this.maskedSystem)) : undefined,
    );
  }

  /** Tells this very request from any other, byte for byte. */
  get digest(): string {
    const { bytes, reading } = this.call;
    return (
      this.#once('digest', () =>
        reading
          ? digest(`${digest(bytes)} ${reading.conversation.model} ${reading.conversation.stream}`)
          : digest(`${digest(bytes)} ${this.position.words[0]}`, HTTP_DIGEST_LENGTH),
      ) ?? ''
    );
  }

  /** Its parameters as a cassette keeps them. */
  get params(): JsonObject {
    const params = Object.entries(obj(withoutSecretKeys(this.call.reading?.conversation.params))).map(
      ([name, value]): [string, Json] => {
        const text = canonical(value);
        return [
          name,
          text.length > PARAMETER_CAP
            ? `[${this.#memo(`parameter ${keyOfRun(this.run, text)}`, text, () => digest(this.mask(text)))}]`
            : this.redactor.deep(value),
        ];
      },
    );
    return Object.fromEntries(params);
  }

  /** The digest of a part, or `undefined` if it has none. */
  digestOf(part: Digested, run?: RunValues): string | undefined {
    const variant = run ? ` ${run.masks.length} ${run.moment === this.run.moment || run.moment?.at}` : '';
    return this.#once(part + variant, () => {
      const compute = (): string | undefined => this.#digestBy(this.redactor, part, run);
      if (part !== 'tools') return compute();
      const { text, id } = this.#tools ?? {};
      return text && this.#memo(`tools ${keyOfRun(run ?? this.run, text)}`, text, () => compute() ?? '', id);
    });
  }

  #digestBy(redactor: Redactor, part: Digested, run?: RunValues): string | undefined {
    const tools = (): string[] => [withoutSecretKeys(this.#tools?.tools ?? [])].flat().map(canonical);
    const text = part === 'tools' ? tools().sort().join('\n') : this.#textOf(part);
    return text ? digest(mask(redactor.text(text), run ?? this.run), 8) : undefined;
  }

  /**
   * Whether a part is as it was recorded: perhaps before the present masks were added, by the clock of `then`, or by a
   * run that took less of it for a secret.
   */
  has(part: Digested, recorded: string | undefined, then?: () => Moment | undefined): boolean {
    if (this.digestOf(part) === recorded) return true;
    const { run } = this;
    if (run.masks.length > 0 && this.digestOf(part, { ...run, masks: [] }) === recorded) return true;
    const moment = then?.();
    if (moment !== undefined && this.digestOf(part, { ...run, moment }) === recorded) return true;
    return this.#once(`${part} alone`, () => this.#digestBy(this.#narrowRedactor(), part)) === recorded;
  }

  /** Whether the stored digest of a long parameter is that of this request's, by a run that took less for a secret. */
  hasParameter(name: string, stored: Json): boolean {
    if (typeof stored !== 'string' || !stored.startsWith('[')) return false;
    const text = canonical(obj(withoutSecretKeys(this.call.reading?.conversation.params))[name]);
    return stored === `[${digest(mask(this.#narrowRedactor().text(text), this.run))}]`;
  }

  /** Knows only key shapes, the patterns and this request's own credentials. */
  #narrowRedactor(): Redactor {
    const { headers, query, json, reading } = this.call;
    const settings = reading ? [reading.conversation.params, reading.conversation.toolDefinitions] : json;
    return createRedactor({ patterns: this.rules.redact, credentials: credentialsOf(headers, query, settings) }, false);
  }

  /** The names of the parts in which per-run values are looked for, the most telling first. */
  get sections(): string[] {
    return [...sectionsOf(this.position).keys(), 'tools', 'history'];
  }

  /** The text of one of them. */
  textIn(section: string): string {
    if (section === 'tools')
      return JSON.stringify(withoutSecretKeys(this.call.reading?.conversation.toolDefinitions ?? []));
    if (section === 'history') return this.#textOf(section);
    this.#sections ??= sectionsOf(this.position);
    return this.#sections.get(section) ?? '';
  }

  /** The per-run values in one of them. */
  placesIn(section: string): QuotedValue[] {
    this.#values ??= new Map();
    const values = this.#values.get(section) ?? placesIn(section, this.redactor.text(this.textIn(section)), this.run);
    this.#values.set(section, values);
    return values;
  }

  #textOf(part: Exclude<Digested, 'tools'>): string {
    const { history, results, context, notes, inherited } = this.position;
    if (part === 'history') return history.map(describePart).join('');
    if (part === 'notes') return notes.join('');
    return (
      part === 'context' ? context.slice(inherited.context) : results.slice(inherited.results).map(({ text }) => text)
    ).join('\0');
  }

  #once(name: string, compute: () => string | undefined): string | undefined {
    this.#known ??= new Map();
    if (!this.#known.has(name)) this.#known.set(name, compute());
    return this.#known.get(name);
  }

  #memo(name: string, text: string, compute: () => string, id = text): string {
    const memo =
      memos.get(this.rules) ??
      // A value is at most about as long as the text in its key.
      new LRUCache<string, SecretMemo>({ max: 200, maxSize: 8 * MB, sizeCalculation: (_, key) => 2 * key.length });
    memos.set(this.rules, memo);
    const key = `${name}\0${id}`;
    let known = memo.get(key);
    if (!known) {
      known = new SecretMemo(this.rules.secrets);
      memo.set(key, known);
    }
    return known.get(text, compute);
  }
}
