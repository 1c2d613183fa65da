import { writeJson } from '../base/exact-json.js';
import { eventIn, type Framing, type WireEvent } from './framing.js';
import { plain } from './text-framings.js';

/**
 * How a take stops: with a clean `end`; by a `drop` of the socket; held for the client to `abort`, as it did when
 * recorded; or in a `stall` that lasts until the client gives up.
 */
export type Stop = 'end' | 'drop' | 'abort' | 'stall';

/** One response, ready to play. Recordings, scripts, errors and misses all become takes. Never mutated. */
export interface Take {
  /** Absent where the take stops before its headers. */
  status?: number;
  headers: Record<string, string>;
  framing: Framing;
  body: Buffer;
  /** The offset in `body` at which each frame ends. */
  ends: number[];
  /** Recorded milliseconds, which `--speed` scales: before the headers, before each frame, and before the stop. */
  recorded?: { wait: number; gaps: number[]; tail: number };
  /** Milliseconds that a script or a fault asks for before the headers, which are always kept. */
  delay?: number;
  /** The same, before each frame. */
  pauses?: number[];
  /** Offsets in `body` at which a write must end and reach the client before the next begins. */
  writeAt?: number[];
  stop: Stop;
  /** The frames report usage only because the API requires it, so it is not counted in the run's totals. */
  unmetered?: boolean;
}

/** One frame of a take with the waits before it, for code that rearranges frames. */
export interface Frame {
  bytes: Buffer;
  gap?: number;
  pause?: number;
}

/** Cuts a body at the given offsets. Bytes after the last are a frame too. */
export function cutBody(body: Buffer, ends: number[]): Buffer[] {
  const all = (ends.at(-1) ?? 0) < body.length ? [...ends, body.length] : ends;
  return all.map((end, index) => body.subarray(all[index - 1] ?? 0, end));
}

/** The frames of a take. */
export function framesOf({ body, ends, recorded, pauses }: Take): Frame[] {
  return cutBody(body, ends).map((bytes, index) => ({ bytes, gap: recorded?.gaps[index], pause: pauses?.[index] }));
}

const BEYOND_ASCII = /[^\0-\x7f]/;

/** The UTF-8 of a text, as a string with a character for each byte. Those are measured and joined far quicker than buffers. */
export const byteString = (text: string): string =>
  BEYOND_ASCII.test(text) ? Buffer.from(text).toString('latin1') : text;

/** Joins frames into one body. Text is UTF-8. */
export function joinFrames(frames: (Buffer | string)[]): Pick<Take, 'body' | 'ends'> {
  const parts = frames.map((frame) => (typeof frame === 'string' ? byteString(frame) : frame));
  const bufferOf = (part: Buffer | string): Buffer => (typeof part === 'string' ? Buffer.from(part, 'latin1') : part);
  const areStrings = parts.every((part) => typeof part === 'string');
  let end = 0;
  return {
    body: areStrings ? bufferOf(parts.join('')) : Buffer.concat(parts.map(bufferOf)),
    ends: parts.map(({ length }) => (end += length)),
  };
}

/** A take like this one with other frames. */
export function withFrames(take: Omit<Take, 'body' | 'ends'>, frames: Frame[]): Take {
  return {
    ...take,
    ...joinFrames(frames.map((frame) => frame.bytes)),
    recorded: take.recorded && { ...take.recorded, gaps: frames.map((frame) => frame.gap ?? 0) },
    pauses: frames.some((frame) => frame.pause) ? frames.map((frame) => frame.pause ?? 0) : undefined,
  };
}

/** The event in each frame, where it has one. */
export function eventsIn(framing: Framing, frames: Buffer[]): (WireEvent | undefined)[] {
  return frames.map((frame) => {
    const text = framing.decode(frame);
    return text === undefined ? undefined : eventIn(framing, text);
  });
}

/** A complete stream of events, sent at once. */
export function streamTake(framing: Framing, events: WireEvent[], headers: Take['headers'] = {}): Take {
  const texts = events.map((event, index) => framing.write(event, index)).concat(framing.closing ?? []);
  return {
    status: 200,
    headers: { ...headers, 'content-type': framing.contentType },
    framing,
    ...joinFrames(texts.map((text) => framing.encode(text))),
    stop: 'end',
  };
}

/** A plain response, sent at once. Anything but a string is sent as JSON. */
export function bodyTake(status: number, content: unknown, headers: Take['headers'] = {}): Take {
  return {
    status,
    headers: { 'content-type': plain.contentType, ...headers },
    framing: plain,
    ...joinFrames([typeof content === 'string' ? content : writeJson(content)]),
    stop: 'end',
  };
}
