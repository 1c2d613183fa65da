import { LRUCache } from 'lru-cache';
import { digest } from '../base/digest.js';
import { canonical, type Json, type JsonObject, obj, parseJson, sameJson, str } from '../base/json.js';
import { MB } from '../base/limits.js';
import type { QuotedValue, RequestFacts } from '../cassette/exchange.js';
import type { Part } from '../dialects/dialect.js';
import { credentialsOf, withoutSecretKeys } from '../secrets/credentials.js';
import { createRedactor, type Redactor, type Secrets } from '../secrets/redactor.js';
import type { Call } from './call.js';
import { type Moment, now } from './clock.js';
import { declaredFolder } from './declared.js';
import { mask, type Run } from './masks.js';
import { type Position, type Progress, positionOf } from './position.js';
import type { MatchRules } from './rules.js';
import { placesIn, sectionsOf } from './values.js';
import { exactForm, httpWords, keyOf, maskedKeys } from './words.js';

/** The parts of a request that a cassette keeps only as a digest. */
export type Digested = keyof NonNullable<RequestFacts['digests']>;

/** A parameter longer than this, such as a schema, is stored as its digest. */
const PARAMETER_CAP = 200;

/** Agents send the same system prompt and tools with every request, so what is worked out from them is kept. */
const memos = new WeakMap<MatchRules, LRUCache<string, string>>();

let lastTools: { tools: Json; text: string } | undefined;

/** Tool definitions as text. They are nearly always the last request's, and comparing is much quicker than writing. */
function textOfTools(tools: Json): string {
  if (!lastTools || !sameJson(lastTools.tools, tools)) lastTools = { tools, text: JSON.stringify(tools) };
  return lastTools.text;
}

function describePart(part: Part): string {
  if (part.kind === 'call')
    return `${part.name} ${canonical(typeof part.args === 'string' ? (parseJson(part.args) ?? part.args) : part.args)} ${part.signature ?? ''}`;
  if (part.kind === 'attachment') return digest(part.data);
  if (part.kind === 'reasoning') return part.signature ?? '';
  return part.kind === 'other' ? str(part.value) : part.text;
}

/** A live request, ready to be compared with recordings. Each costly form of it is worked out only when asked for. */
export class Query {
  readonly call: Call;
  readonly rules: MatchRules;
  readonly position: Position;
  /** The recorded id of the reply that it continues. */
  readonly previous?: string;
  /** That id, and how far its conversation had come. */
  readonly continued?: { id: string; progress: Progress };
  #exactKey?: string;
  #run?: Run;
  #redactor?: Redactor;
  #system?: string;
  #sections?: Map<string, string>;
  #known?: Map<string, string | undefined>;
  #values?: Map<string, QuotedValue[]>;

  constructor(call: Call, rules: MatchRules, continued?: Query['continued']) {
    this.call = call;
    this.rules = rules;
    this.continued = continued;
    this.previous = continued?.id;
    this.position = positionOf(call.reading?.conversation ?? { messages: [] }, rules, continued?.progress);
    if (!call.reading) this.position.words = httpWords(call);
  }

  get secrets(): Secrets {
    const { headers, query, json, reading } = this.call;
    const settings = reading ? [reading.conversation.params, reading.conversation.toolDefinitions] : json;
    return { patterns: this.rules.redact, credentials: credentialsOf(headers, query, settings) };
  }

  get redactor(): Redactor {
    this.#redactor ??= createRedactor(this.secrets);
    return this.#redactor;
  }

  get run(): Run {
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
    return maskedKeys(this.position.step, this.position.words, !this.call.reading, this.run, this.redactor);
  }

  get maskedSystem(): string {
    const { system } = this.position;
    this.#system ??= system && this.#memo(`system ${this.#runKey}`, system, () => this.mask(system));
    return this.#system;
  }

  /** Its system prompt as it would have been masked at another moment. */
  maskedSystemAt(moment: Moment): string {
    const { system } = this.position;
    return this.#memo(`system at ${moment.at} ${this.#runKey}`, system, () =>
      this.mask(system, { ...this.run, moment }),
    );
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
        digest(`${digest(bytes)} ${reading?.conversation.model} ${reading?.conversation.stream}`),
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
            ? `[${this.#memo('parameter', text, () => digest(this.mask(text)))}]`
            : this.redactor.deep(value),
        ];
      },
    );
    return Object.fromEntries(params);
  }

  /** The digest of a part, or `undefined` if it has none. */
  digestOf(part: Digested, run?: Run): string | undefined {
    const variant = run ? ` ${run.masks.length} ${run.moment === this.run.moment || run.moment?.at}` : '';
    return this.#once(part + variant, () => {
      if (part !== 'tools') {
        const text = this.#textOf(part);
        return text ? digest(this.mask(text, run), 8) : undefined;
      }
      const tools = this.call.reading?.conversation.toolDefinitions ?? [];
      if (Array.isArray(tools) && tools.length === 0) return undefined;
      return this.#memo(`tools${variant}`, textOfTools(tools), () => {
        const each = [withoutSecretKeys(tools)].flat().map(canonical);
        return digest(this.mask(each.sort().join('\n'), run), 8);
      });
    });
  }

  /** Whether a part is as it was recorded, perhaps before the present masks were added, or by the clock of `then`. */
  has(part: Digested, recorded: string | undefined, then?: () => Moment | undefined): boolean {
    if (this.digestOf(part) === recorded) return true;
    const { run } = this;
    if (run.masks.length > 0 && this.digestOf(part, { ...run, masks: [] }) === recorded) return true;
    const moment = then?.();
    return moment !== undefined && this.digestOf(part, { ...run, moment }) === recorded;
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

  /** What a masked system prompt depends on, besides its text. */
  get #runKey(): string {
    const { system, markers } = this.position;
    return `${this.run.vars.cwd} ${Math.floor(Date.now() / 60_000)} ${markers.filter((marker) => system.includes(marker.slice(-4)))}`;
  }

  #once(name: string, compute: () => string | undefined): string | undefined {
    this.#known ??= new Map();
    if (!this.#known.has(name)) this.#known.set(name, compute());
    return this.#known.get(name);
  }

  #memo(name: string, text: string, compute: () => string): string {
    const memo =
      memos.get(this.rules) ??
      new LRUCache<string, string>({
        max: 200,
        maxSize: 8 * MB,
        sizeCalculation: (value, key) => value.length + key.length,
      });
    memos.set(this.rules, memo);
    const key = `${name}\0${text}`;
    const known = memo.get(key);
    if (known !== undefined) return known;
    const value = compute();
    memo.set(key, value);
    return value;
  }
}
