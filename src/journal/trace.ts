import { performance } from 'node:perf_hooks';
import { crc32 } from 'node:zlib';
import type { Answer } from '../answer/answers.js';
import { type Json, parseJson } from '../base/json.js';
import type { Entry } from '../cassette/entry.js';
import { type Difference, describeDifference, withOutcome } from '../match/differences.js';
import type { Miss } from '../match/miss.js';
import type { Rebinding } from '../match/pairing.js';
import type { Dialect, Usage } from '../protocols/dialect.js';
import type { ReplyReading } from '../protocols/reading.js';
import type { Incoming } from '../request/call.js';
import type { LiveRequest } from '../request/live-request.js';
import { promptOf } from '../request/position.js';
import { keysOf, withoutSecretKeys } from '../secrets/credentials.js';
import type { SecretPolicy } from '../secrets/policy.js';
import type { Take } from '../wire/take.js';
import type { JournalEntry, Location, Outline, Source, State } from './entry.js';

const NONE: never[] = [];
const PROMPT_LENGTH = 300;

/** How a response ended: sent in full, `aborted` by the client, or `dropped` by mockllm or the provider. */
export type ExchangeEnd = Exclude<State, 'started'>;

/** What a trace needs of its journal. */
export interface TraceOwner {
  secrets: SecretPolicy;
  changed(trace: Trace): void;
  /** What its take says in the frames that were sent. */
  replyOf(trace: Trace): ReplyReading | undefined;
}

/** Usage as the journal reports it: tokens and cost apart, each `null` if it is unknown. */
export function costApart({ cost, ...tokens }: Usage = {}): Pick<JournalEntry, 'usage' | 'cost'> {
  return { usage: Object.keys(tokens).length > 0 ? tokens : null, cost: cost ?? null };
}

/** One exchange as it happens. It keeps the raw request and take, and works out the rest only when it is read. */
export class Trace {
  readonly id: number;
  readonly time = Date.now();
  /** The same moment on the `performance.now()` clock. */
  readonly start = performance.now();
  /** Its body is emptied when the journal needs the memory. */
  readonly incoming: Incoming;
  /** Whether the journal has freed its request and reply. */
  evicted = false;
  dialect?: Dialect;
  model?: string;
  stream?: boolean;
  tools: string[] = NONE;
  images = 0;
  marker?: string;
  label?: string;
  turn?: number;
  step?: number;
  prompt?: string;
  /** A checksum of the user's words up to the prompt, where `prompt` does not show them all. It tells turns apart. */
  thread?: number;
  source?: Source;
  entry?: Entry;
  savedIn?: Location;
  miss?: Miss;
  drift: string[] = NONE;
  /** The part of its drift that fails the run. */
  failingDrift?: string;
  faults: string[] = NONE;
  /** Likely mistakes that the provider would accept. Unknown keys and wrong types are found later, on demand. */
  warnings: string[] = NONE;
  rebindings?: Rebinding[];
  converted?: string;
  message?: string;
  take?: Take;
  /** Usage that was sent, kept once the take is evicted. */
  usage?: Usage;
  framesSent = 0;
  /** When each gate opened, in milliseconds since the request, keyed by how many frames had been sent before it. */
  resumed?: Map<number, number>;
  status?: number;
  state: State = 'started';
  latency?: number;
  readonly #owner: TraceOwner;

  constructor(id: number, incoming: Incoming, owner: TraceOwner) {
    this.id = id;
    this.incoming = incoming;
    this.#owner = owner;
  }

  get cassette(): string | undefined {
    return this.incoming.cassette;
  }

  /** Notes the request's model, marker, turn and step, without keeping a reference to its parsed body. */
  place({ call, position }: LiveRequest): void {
    if (!call.reading) return;
    const { model, stream, tools } = call.reading.conversation;
    this.dialect = call.dialect;
    this.model = model;
    this.stream = stream;
    this.tools = tools;
    // An aside on a socket is no step of its conversation, so no filter for a marker finds it.
    if (call.socket?.line !== undefined) return;
    this.images = position.images;
    this.marker = position.marker;
    this.turn = position.turn;
    this.step = position.step;
    this.prompt = startOf(promptOf(position), this.#owner.secrets);
    const isShown = position.promptAt < 1 && promptOf(position).length <= PROMPT_LENGTH;
    this.thread = isShown ? undefined : crc32(position.words.slice(0, position.promptAt + 1).join('\0'));
  }

  /** Notes what will answer it. A label stands in for a marker that the request lacks. */
  answeredBy({ label, entry }: Pick<Answer, 'label' | 'entry'>, drift: Difference[]): void {
    this.label = label;
    this.marker ??= label;
    this.entry = entry;
    if (drift.length === 0) return;
    this.drift = drift.map(describeDifference);
    this.failingDrift = withOutcome(drift, 'fails').map(describeDifference)[0];
  }

  /** Notes that a gate opened, at this time on the `performance.now()` clock. */
  resume(at: number): void {
    this.resumed = (this.resumed ?? new Map<number, number>()).set(this.framesSent, at - this.start);
  }

  end(outcome: ExchangeEnd, note?: string): void {
    // A client that hangs up once it has the terminal event has not aborted.
    const hadAll = outcome === 'aborted' && this.framesSent > 0 && this.#owner.replyOf(this)?.terminal;
    this.state = hadAll ? 'finished' : outcome;
    this.message ??= note;
    this.latency = performance.now() - this.start;
    this.#owner.changed(this);
  }

  /** Its parsed body, or `undefined` if that is not JSON or has been evicted. */
  get json(): Json {
    return this.dialect || /^\s*[[{]/.test(this.incoming.bytes.toString('latin1', 0, 20))
      ? parseJson(this.incoming.bytes.toString())
      : undefined;
  }

  /** Whether its body can be read again. A request that was refused unparsed may nest too deeply to walk. */
  get isReadable(): boolean {
    return this.source !== 'refused' || this.dialect !== undefined;
  }

  outline(): Outline {
    const { secrets } = this.#owner;
    const { redactor } = secrets;
    const { id, time, model, stream, turn, step, source, status, state, faults, converted, cassette } = this;
    const entry = this.entry ?? this.miss?.nearest;
    const clean = (text?: string): string | undefined => text && redactor.text(text);
    const location = entry
      ? { cassette: entry.cassette.name, file: entry.cassette.file, line: entry.line }
      : this.savedIn;
    return {
      id,
      time,
      method: this.incoming.method,
      origin: this.incoming.intercepted ? clean(this.incoming.origin) : undefined,
      path: secrets.redactName(this.incoming.path),
      mcp: clean(this.incoming.mcp?.line),
      aside: clean(this.incoming.socket?.line),
      cassette: clean(cassette),
      api: this.dialect?.api,
      model: model && secrets.redactName(model),
      stream,
      marker: clean(this.marker),
      turn,
      step,
      source,
      recording: location && {
        cassette: secrets.redactName(location.cassette),
        file: secrets.redactName(location.file),
        line: location.line,
      },
      status,
      state,
      latency: this.latency && Math.round(this.latency * 10) / 10,
      drift: this.drift.map(redactor.text),
      faults: faults.map(redactor.text),
      converted: clean(converted),
      message: clean(this.message),
    };
  }

  /** What the client has been sent so far. */
  sent(): Pick<JournalEntry, 'text' | 'reasoning' | 'toolCalls' | 'deltas' | 'finish' | 'usage' | 'cost'> {
    const said = this.#owner.replyOf(this);
    const blocks = said?.blocks.filter((block) => !block.choice) ?? [];
    return {
      text: blocks.map((block) => block.text ?? block.refusal ?? '').join(''),
      reasoning: blocks.map((block) => block.reasoning ?? '').join(''),
      toolCalls: blocks.flatMap(({ id, tool, args = '' }) => (tool === undefined ? [] : { id, name: tool, args })),
      deltas: said?.deltas.length ?? 0,
      finish: said?.finish,
      ...costApart(said?.usage ?? this.usage),
    };
  }

  /** The whole entry. `warn` gives the warnings about its body. */
  toEntry(warn: (json: Json) => string[]): JournalEntry {
    const { bytes } = this.incoming;
    const json = this.isReadable ? this.json : undefined;
    const { redactor } = this.#owner.secrets;
    const request = this.evicted ? null : json === undefined ? bytes.toString() : withoutSecretKeys(json);
    return {
      ...this.outline(),
      ...redactor.deep({ request, prompt: this.prompt, ...this.sent(), rebindings: this.rebindings ?? [] }),
      tools: this.tools.map(redactor.text),
      images: this.images,
      keySent: keysOf(this.incoming).length > 0,
      warnings: warn(json).map(redactor.text),
    };
  }
}

/**
 * The start of a text, as a copy: a slice would keep the whole text alive. It ends between words, so that a credential
 * is whole in it or absent, even one that is learned later. What a pattern matches may span words, and is removed first.
 */
function startOf(text: string, { patterns, redactor }: SecretPolicy): string {
  if (text.length <= PROMPT_LENGTH) return text;
  const start = (patterns.length > 0 ? redactor.text(text) : text).slice(0, PROMPT_LENGTH);
  return `${Buffer.from(start.replace(/(?<![!-~])[!-~]*$/, ''))}…`;
}
