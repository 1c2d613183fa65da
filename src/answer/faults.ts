import { LRUCache } from 'lru-cache';
import { digest } from '../base/digest.js';
import { MockllmError, Refusal } from '../base/errors.js';
import type { Ending, Fault } from '../cassette/exchange.js';
import { toFault } from '../cassette/schema.js';
import type { Call } from '../request/call.js';
import type { LiveRequest } from '../request/live-request.js';
import { type Frame, framesOf, type Take, withFrames } from '../wire/take.js';
import { plain } from '../wire/text-framings.js';
import { errorTake } from './render.js';
import { framesFor } from './reply-in.js';

/** The request header that asks for a fault. */
export const FAULT_HEADER = 'x-mockllm-fault';

/** Reads that header: `drop=3`, `status=429; times=2`, `recut`. */
export function parseFaultHeader(header: string): Fault {
  const settings = header.split(/[;,]/).flatMap((setting) => {
    const [key, ...value] = setting.split('=').map((word) => word.trim());
    return key ? [[key, value.length > 0 ? value.join('=') : true]] : [];
  });
  try {
    return toFault(Object.fromEntries(settings));
  } catch (error) {
    throw error instanceof MockllmError ? new Refusal(400, `${FAULT_HEADER}: ${error.message}`) : error;
  }
}

/** A fault in the form of that header, for the journal. */
export function describeFault(fault: Fault): string {
  return Object.entries(fault)
    .map(([key, value]) => (value === true ? key : `${key}=${value}`))
    .join('; ');
}

/** A number from 0 up to 1 that depends only on its inputs. */
const chance = (...inputs: unknown[]): number => Number.parseInt(digest(inputs.join('\0'), 8), 16) / 2 ** 32;

/** Counts the attempts at each request, since most clients do not label a retry. */
export class Attempts {
  readonly #counts = new LRUCache<string, number>({ maxSize: 100_000, sizeCalculation: () => 1 });

  /** Whether a fault strikes this attempt. The order in which different requests arrive plays no part. */
  strikes(fault: Fault, { call, exactKey }: LiveRequest): boolean {
    const { times, rate, seed = 0 } = fault;
    if (times === undefined && rate === undefined) return true;
    const request = digest(exactKey);
    const key = `${call.cassette} ${call.dialect?.api} ${describeFault(fault)} ${request}`;
    const attempt = this.#counts.get(key) ?? 0;
    this.#counts.set(key, attempt + 1);
    return (times === undefined || attempt < times) && (rate === undefined || chance(seed, request, attempt) < rate);
  }

  clear(): void {
    this.#counts.clear();
  }
}

/** Whether a fault answers in place of the take, which is then left for the retry. */
export function replacesTake({ status, error }: Fault): boolean {
  return status !== undefined && error === undefined;
}

const failureOf = ({ status = 500, message }: Fault): { status: number; message: string } => ({
  status,
  message: message ?? `mockllm: an injected ${status}`,
});

/** The answer of a fault that replaces the take. */
export function statusTake(call: Call, fault: Fault): Take {
  return errorTake(call, failureOf(fault));
}

/** An error frame is sent in a write of its own: some clients recognise it only then. */
const ALONE_MS = 20;

/** The most writes that one take is cut into. */
const MOST_CUTS = 400;

/** Offsets that clients stumble on: inside a character, inside a frame's first word, and inside its separator. */
function recut(take: Take, seed: number): number[] {
  const awkward = new Set<number>();
  take.ends.forEach((end, index) => {
    const start = take.ends[index - 1] ?? 0;
    const inCharacter = take.body.subarray(start, end).findIndex((byte) => (byte & 0xc0) === 0x80);
    for (const at of [start + inCharacter, start + 2, end - 1, start + Math.floor(chance(seed, index) * (end - start))])
      if (at > start && at < end) awkward.add(at);
  });
  const every = Math.ceil(awkward.size / MOST_CUTS);
  return [...awkward].sort((a, b) => a - b).filter((_, index) => index % every === 0);
}

/** A plain body has no deltas: a fault after some of them strikes halfway, and one after none before the body. */
function cutAt(take: Take, call: Call, deltas: number): [Frame[], Frame[]] {
  const frames = framesOf(take);
  if (take.framing !== plain || frames.length !== 1) {
    const count = framesFor(take, call.dialect, deltas);
    return [frames.slice(0, count), frames.slice(count)];
  }
  const half = take.body.length >> 1;
  return deltas === 0
    ? [[], frames]
    : [[{ ...frames[0], bytes: take.body.subarray(0, half) }], [{ bytes: take.body.subarray(half) }]];
}

function cutFrames(take: Take, call: Call, fault: Fault): Take {
  const { drop, stall, end, error, malformed, ms } = fault;
  const deltas = drop ?? stall ?? end ?? error ?? malformed;
  if (deltas === undefined || take.status === undefined) return take;
  const { framing } = take;
  const [before, after] = cutAt(take, call, deltas);
  const cut = { ...take, recorded: take.recorded && { ...take.recorded, tail: 0 } };
  if (drop !== undefined) return withFrames({ ...cut, stop: 'drop' }, before);
  if (end !== undefined) return withFrames({ ...cut, stop: 'end' }, before);
  if (stall !== undefined) {
    if (ms === undefined) return withFrames({ ...cut, stop: 'stall' }, before);
    const [next = { bytes: Buffer.alloc(0) }, ...rest] = after;
    return withFrames(take, [...before, { ...next, pause: (next.pause ?? 0) + ms }, ...rest]);
  }
  if (malformed !== undefined) {
    const like = after[0] && framing.payload(framing.decode(after[0].bytes) ?? '');
    const bytes = framing.encode(framing.write({ name: like?.name, data: '{"malformed": ' }, before.length));
    return withFrames(take, [...before, { bytes }, ...after]);
  }
  if (framing === plain || !call.dialect) return statusTake(call, fault);
  const bytes = framing.encode(framing.write(call.dialect.errorEvent(failureOf(fault), before.length), before.length));
  const closing = framing.closing ? [{ bytes: framing.encode(framing.closing) }] : [];
  return withFrames({ ...cut, stop: 'end' }, [...before, { bytes, pause: ALONE_MS }, ...closing]);
}

/** A take with a fault in it. */
export function applyFault(take: Take, call: Call, fault: Fault): Take {
  const faulty = cutFrames(take, call, fault);
  return fault.recut ? { ...faulty, writeAt: recut(faulty, fault.seed ?? 0) } : faulty;
}

/** A freshly rendered take with the ending that its step names. `message` is that of an error event. */
export function withEnding(take: Take, call: Call, end: Ending | undefined, message?: string): Take {
  if (end === undefined || end === 'complete') return take;
  const all = Number.MAX_SAFE_INTEGER;
  if (end === 'abort') return { ...cutFrames(take, call, { stall: all }), stop: 'abort' };
  return cutFrames(take, call, { [end === 'early' ? 'end' : end]: all, message });
}
