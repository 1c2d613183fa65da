import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { LRUCache } from 'lru-cache';
import { digest } from '../base/digest.js';
import { MockllmError, messageOf } from '../base/errors.js';
import { lazy } from '../base/lazy.js';
import { MB } from '../base/limits.js';
import { specsOf, wholeBlock } from '../cassette/blocks.js';
import type { Entry } from '../cassette/cassette.js';
import type { Step } from '../cassette/exchange.js';
import { openRecording, type Recording } from '../cassette/recording.js';
import { createRebinder, type Rebinder, type Rebinding, rebindBlocks } from '../match/rebind.js';
import { pairingFor, stillHolds } from '../match/rebindings.js';
import type { StoredRequests } from '../match/stored-requests.js';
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
function reboundRecording(recording: Recording, rebinder: Rebinder, rebindings: Rebinding[]): Recording {
  const { exchange, wire, reply } = recording;
  const inFrames = (text: string): string => (text.includes('"') ? rebinder.json(text) : rebinder.text(text));
  const texts = [wire.noise, ...(wire.repeats ?? []), ...(wire.shapes ?? [])].filter(
    (text) => typeof text === 'string',
  );
  const touched = texts.some(
    (text) => rebindings.some(({ from }) => text.includes(from.slice(-4))) && inFrames(text) !== text,
  );
  const shapes = wire.shapes?.map((shape) => (touched && typeof shape === 'string' ? inFrames(shape) : shape));
  const base = touched
    ? openRecording(exchange, {
        ...wire,
        shapes,
        repeats: wire.repeats?.map(inFrames),
        noise: wire.noise && inFrames(wire.noise),
      })
    : recording;
  return { ...base, reply: { ...reply, blocks: rebindBlocks(reply.blocks, rebinder) } };
}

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
function withFileRead(step: Step, entry?: Entry): Step {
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
  readonly #stored: StoredRequests;
  readonly #cache = new LRUCache<string, Prepared>({
    maxSize: 64 * MB,
    sizeCalculation: ({ take }, key) => take.body.length + 16 * take.ends.length + key.length + 500,
  });
  readonly #recordings = new LRUCache<Entry, Recording>({ maxSize: 2000, sizeCalculation: () => 1 });
  readonly #serials = new WeakMap<object, number>();
  #serial = 0;

  constructor(stored: StoredRequests) {
    this.#stored = stored;
  }

  /** The take for an entry, recorded or hand-written. `idFor` may give a recorded reply another id. */
  ofEntry(live: LiveRequest, entry: Entry, idFor?: (id: string) => string): Prepared {
    const { exchange } = entry;
    const { rebindings } = pairingFor(live, entry, this.#stored);
    const run = this.#stored.run(entry);
    const rebinder =
      rebindings.length > 0
        ? createRebinder(entry, rebindings, run.markers, [run.moment, live.run.moment], (spelling) =>
            stillHolds(live, spelling, ['words', 'system', 'context']),
          )
        : undefined;
    if (!exchange.wire || (exchange.file ?? exchange.raw ?? exchange.error) !== undefined) {
      if (!rebinder) return this.ofStep(live, exchange, exchange.label, entry);
      const reply = rebindBlocks(
        specsOf(withFileRead(exchange, entry)).map((spec) => wholeBlock(spec)),
        rebinder,
      );
      return { ...this.ofStep(live, { ...exchange, file: undefined, reply }, exchange.label, entry), rebindings };
    }
    const { wire, id } = exchange;
    const servedAs = id !== undefined && idFor ? idFor(id) : id;
    const hidesTool = exchange.request?.tools?.some((name) => name.includes(REDACTED));
    const prepare = (): Prepared => {
      let recording = this.#recordings.get(entry) ?? openRecording(exchange, wire);
      this.#recordings.set(entry, recording);
      if (rebinder) recording = reboundRecording(recording, rebinder, rebindings);
      if (hidesTool) recording = withLiveTools(recording, live);
      if (servedAs !== id) recording = { ...recording, reply: { ...recording.reply, id: servedAs } };
      const { take, converted } = recordingTake(recording, live.call, () => seedOf(live));
      const { reply } = recording;
      const { dialect } = live.call;
      return {
        take,
        converted,
        reply: converted ? replyReader(take, dialect) : constant(reply),
        rebindings,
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
