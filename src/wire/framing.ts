import { isUtf8 } from 'node:buffer';
import { parseExact, writeJson } from '../base/exact-json.js';
import type { Json } from '../base/json.js';

/** What one frame says. `data` is parsed JSON, or the bare text where it is none (`[DONE]`). */
export interface WireEvent {
  name?: string;
  data: Json;
  /** Marks an error, for framings that carry errors differently from events. */
  error?: boolean;
}

/** Where a frame's text holds its data. */
export interface Payload extends Omit<WireEvent, 'data'> {
  start: number;
  end: number;
}

/** How a body is divided into frames. A framing knows no provider. */
export interface Framing {
  /** The name stored in cassettes. */
  name: string;
  contentType: string;
  /** The offset at which each whole frame ends. Bytes after the last are an unfinished frame. */
  split(body: Buffer): number[];
  /** A frame as text, or `undefined` where `encode` could not give its bytes back. */
  decode(frame: Buffer): string | undefined;
  encode(text: string): Buffer;
  payload(text: string): Payload | undefined;
  /** The text of a new frame, given its place in the stream. */
  write(event: WireEvent, index: number): string;
  /** Whether a line break ends an event's data. */
  lines?: boolean;
  /** Text that follows the last frame of a complete stream. */
  closing?: string;
}

/** The event in a frame's text, if it holds one. */
export function eventIn(framing: Framing, text: string): WireEvent | undefined {
  const payload = framing.payload(text);
  if (!payload) return undefined;
  const raw = text.slice(payload.start, payload.end);
  return { name: payload.name, error: payload.error, data: parseExact(raw) ?? raw };
}

/** An event's data as the text that a frame carries. */
export function dataText({ data }: WireEvent): string {
  return typeof data === 'string' ? data : writeJson(data);
}

/** The part of a framing whose frames are UTF-8 text. */
export const utf8: Pick<Framing, 'decode' | 'encode'> = {
  decode: (frame) => (isUtf8(frame) ? frame.toString() : undefined),
  encode: (text) => Buffer.from(text),
};
