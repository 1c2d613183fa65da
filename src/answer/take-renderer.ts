import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { LRUCache } from 'lru-cache';
import { digest } from '../base/digest.js';
import { MockllmError, messageOf } from '../base/errors.js';
import { parseExact, writeJson } from '../base/exact-json.js';
import { extended, sameJson } from '../base/json.js';
import { lazy } from '../base/lazy.js';
import { MB } from '../base/limits.js';
import { specsOf, wholeBlock } from '../cassette/blocks.js';
import type { Entry } from '../cassette/entry.js';
import type { Step } from '../cassette/exchange.js';
import { openRecording, type Recording } from '../cassette/recording.js';
import type { Rebinding } from '../match/pairing.js';
import type { Rebinder } from '../match/rebind.js';
import type { Dialect, Reply } from '../protocols/dialect.js';
import type { LiveRequest } from '../request/live-request.js';
import { REDACTED } from '../secrets/redactor.js';
import { type Converted, recordingTake } from './convert.js';
import { withEnding } from './faults.js';
import { stepTake } from './render.js';
import { replyIn } from './reply-in.js';

/** A take that is ready for one request. */
export interface Prepared extends Converted {
  /** What it says, known without reading its frames where that is possible. */
  reply(): Reply;
  /** The reply's recorded id, where it is served under another. */
  recordedId?: string;
  rebindings?: Rebinding[];
}

/** A recording with its values rebound: in what was said, and in frames that echo the request or that no dialect reads. */
export function reboundRecording(recording: Recording, rebinder: Rebinder): Recording {
  const { exchange, wire, reply } = recording;
  // In a dialect's frames a bare number is an index or a count, and never one of the app's ids.
  const inFrames = reply.blocks.length > 0 ? rebinder.withoutNumbers() : rebinder;
  const rebind = (text: string): string => (text.includes('"') ? inFrames.json(text) : inFrames.text(text));
  const headers = { ...wire.headers };
  for (const name of ['location', 'content-disposition'])
    if (headers[name]) headers[name] = inFrames.text(headers[name]);
  const shapes = wire.shapes?.map((shape) => (typeof shape === 'string' ? rebind(shape) : shape));
  const repeats = wire.repeats?.map(rebind);
  const noise = wire.noise && rebind(wire.noise);
  const isTouched = noise !== wire.noise || !sameJson([shapes, repeats], [wire.shapes, wire.repeats]);
  const rebound = extended(wire, { shapes, repeats, noise, headers });
  const base = isTouched ? openRecording(exchange, rebound) : { ...recording, wire: rebound };
  return { ...base, reply: { ...reply, blocks: rebinder.blocks(reply.blocks) } };
}

/** The values that a rebinder has put in. */
const rebindingsOf = (rebinder?: Rebinder): Rebinding[] =>
  [...(rebinder?.used ?? [])].map(({ kind, from, to }) => ({ kind, from, to }));

/** A recording whose calls to tools with redacted names name the tools that this request offers. */
function withLiveTools(recording: Recording, { call, redactor }: LiveRequest): Recording {
  const offered = call.reading?.conversation.tools ?? [];
  const blocks = recording.reply.blocks.map((block) => {
    const [tool, other] = offered.filter((name) => redactor.text(name) === block.tool);
    return tool === undefined || other !== undefined ? block : { ...block, tool };
  });
  return { ...recording, reply: { ...recording.reply, blocks } };
}

/** A step whose reply is in a file, with the file read. A cassette's path is relative to the cassette. */
export function withFileRead(step: Step, entry?: Entry): Step {
  if (step.file === undefined) return step;
  const path = resolve(entry ? dirname(entry.cassette.file) : '.', step.file);
  try {
    return { ...step, file: undefined, reply: new TextDecoder().decode(readFileSync(path)) };
  } catch (error) {
    throw new MockllmError(`${entry ? `${entry.place}: ` : ''}cannot read the reply's file: ${messageOf(error)}`);
  }
}

/** Turns entries and steps into takes, and keeps those that another request could use. */
export class TakeRenderer {
  readonly #cache = new LRUCache<string, Prepared>({
    maxSize: 64 * MB,
    sizeCalculation: ({ take }, key) => take.body.length + 16 * take.ends.length + key.length + 500,
  });
  readonly #recordings = new LRUCache<Entry, Recording>({ maxSize: 2000, sizeCalculation: () => 1 });
  readonly #opened = new WeakSet<Entry>();
  readonly #serials = new WeakMap<object, number>();
  #serial = 0;

  /** The take for an entry, recorded or hand-written. A recorded reply may be `servedAs` another id. */
  ofEntry(live: LiveRequest, entry: Entry, rebinder?: Rebinder, servedAs?: string): Prepared {
    const { exchange } = entry;
    if (!exchange.wire || (exchange.file ?? exchange.raw ?? exchange.error) !== undefined) {
      if (!rebinder) return this.ofStep(live, exchange, exchange.label, entry);
      const { raw, error } = exchange;
      const said =
        (raw ?? error) === undefined
          ? { file: undefined, reply: rebinder.blocks(specsOf(withFileRead(exchange, entry)).map(wholeBlock)) }
          : { raw: raw && parseExact(rebinder.json(writeJson(raw))) };
      return {
        ...this.ofStep(live, { ...exchange, ...said }, exchange.label, entry),
        rebindings: rebindingsOf(rebinder),
      };
    }
    const { wire, id } = exchange;
    const hidesTool = exchange.request?.tools?.some((name) => name.includes(REDACTED));
    const prepare = (): Prepared => {
      let recording = this.#recordings.get(entry) ?? openRecording(exchange, wire);
      // Most are used once, and keeping those would only give the garbage collector work.
      if (this.#opened.has(entry)) this.#recordings.set(entry, recording);
      else this.#opened.add(entry);
      if (rebinder) recording = reboundRecording(recording, rebinder);
      if (hidesTool) recording = withLiveTools(recording, live);
      if (servedAs !== id) recording = { ...recording, reply: { ...recording.reply, id: servedAs } };
      const { take, converted } = recordingTake(recording, live.call, () => seedOf(live));
      const { reply } = recording;
      const { dialect } = live.call;
      return {
        take,
        converted,
        reply: converted ? replyReader(take, dialect) : constant(reply),
        rebindings: rebindingsOf(rebinder),
        recordedId: servedAs === id ? undefined : id,
      };
    };
    return rebinder || hidesTool || servedAs !== id ? prepare() : this.#cached(exchange, live, '', prepare);
  }

  /** The take for a written reply. `label` makes its ids unlike those of other replies at the same position. */
  ofStep(live: LiveRequest, step: Step, label?: string, entry?: Entry): Prepared {
    const { call } = live;
    const prepare = (): Prepared => {
      const take = withEnding(stepTake(call, withFileRead(step, entry), seedOf(live, label)), call, step.end);
      return { take, reply: replyReader(take, call.dialect) };
    };
    return step.file === undefined ? this.#cached(step, live, seedBasis(live, label), prepare) : prepare();
  }

  #cached(
    source: object,
    { call: { dialect, reading } }: LiveRequest,
    basis: string,
    prepare: () => Prepared,
  ): Prepared {
    let serial = this.#serials.get(source);
    if (serial === undefined) {
      serial = this.#serial++;
      this.#serials.set(source, serial);
    }
    const { model, stream, variant } = reading?.conversation ?? {};
    const key = `${serial} ${dialect?.api} ${stream && reading && dialect?.framing(reading).name} ${variant} ${model} ${basis}`;
    let prepared = this.#cache.get(key);
    if (!prepared) {
      prepared = prepare();
      this.#cache.set(key, prepared);
    }
    return prepared;
  }
}

// These are made apart from any request, so that a cached take does not keep the request that it was made for.
const constant = (reply: Reply) => (): Reply => reply;
const replyReader = (take: Prepared['take'], dialect?: Dialect): (() => Reply) => lazy(() => replyIn(take, dialect));

/** What makes a reply's ids unique in its conversation, and the same on a retry. An id that can be continued is unique to the words. */
function seedBasis({ position, call, exactKey }: LiveRequest, label = ''): string {
  return `${label} ${position.marker} ${position.turn} ${position.step} ${call.reading?.conversation.stored ? exactKey : ''}`;
}

const seedOf = (live: LiveRequest, label?: string): string => digest(seedBasis(live, label), 16);
