import type { OutgoingHttpHeaders } from 'node:http';
import { parseExact, writeJson } from '../../base/exact-json.js';
import { isObject, type Json, type JsonObject } from '../../base/json.js';
import { eventIn, type Framing } from '../../wire/framing.js';
import { openFrame, type Span, spansOf } from '../../wire/json-spans.js';
import { cutBody } from '../../wire/take.js';
import { plain, sse } from '../../wire/text-framings.js';

// MCP's messages as server-sent events, which is how they travel over HTTP and how cassettes keep those of stdio.

export const EVENT_STREAM = { 'content-type': 'text/event-stream', 'cache-control': 'no-cache' };

export const isEventStream = (headers: OutgoingHttpHeaders): boolean =>
  `${headers['content-type']}`.includes('text/event-stream');

/** The event by which `mockllm mcp` learns that the server's process has ended. */
export const EXIT_EVENT = 'exit';

/** The frame that carries a message's text. In JSON a line break can only be spacing. */
export const frameOf = (json: string): string => `data: ${json.trim().replace(/[\r\n]+/g, ' ')}\n\n`;

/** The message in some JSON text, if that is an object. */
export function parseMessage(json: string): JsonObject | undefined {
  const message = parseExact(json);
  return isObject(message) ? message : undefined;
}

/** The message in a frame. A comment, or an event with no data, has none. */
export function messageIn(frame: string): JsonObject | undefined {
  const data = eventIn(sse, frame)?.data;
  return isObject(data) ? data : undefined;
}

/** A frame's text with one value replaced, and every other byte kept. */
export function withValue(frame: string, path: string[], value: Json, framing: Framing = sse): string {
  const root: Partial<Span> = { children: spansOf(openFrame(framing, Buffer.from(frame))) };
  const span = path.reduce<Partial<Span> | undefined>(
    (at, name) => at?.children?.findLast(({ key }) => key === name),
    root,
  );
  return span ? frame.slice(0, span.start) + writeJson(value) + frame.slice(span.end) : frame;
}

/** A message's JSON text with another id. */
export const withId = (json: string, id: Json): string => withValue(json, ['id'], id, plain);

const STREAM_NOTE = /^: on stream (.*)\n/;

/** A frame with a comment that names the other stream on which it came. */
export const withStreamNote = (frame: string, stream: string): string => `: on stream ${stream}\n${frame}`;

/** A frame without that comment, and the stream that it named. */
export function readStreamNote(noted: string): { frame: string; stream?: string } {
  const [note = '', stream] = STREAM_NOTE.exec(noted) ?? [];
  return { frame: noted.slice(note.length), stream };
}

/** The most bytes of a frame's ending that can lie in the chunks before the one that completes it. */
const ENDING_BYTES = 3;

/** Data that a server has spread over several lines is put on one, where the rest of mockllm looks for it. */
const onOneLine = (frame: string): string =>
  frame.replace(/^data:.*(?:(?:\r\n?|\n)data:.*)+/m, (lines) => lines.replace(/(?:\r\n?|\n)data:/g, ''));

/** Cuts a stream's chunks into frames. */
export class FrameReader {
  #chunks: Buffer[] = [];
  #tail: Buffer = Buffer.alloc(0);

  /** The frames that a chunk completes. */
  read(chunk: Buffer): string[] {
    const latest = Buffer.concat([this.#tail, chunk]);
    this.#chunks.push(chunk);
    this.#tail = latest.subarray(-ENDING_BYTES);
    if (sse.split(latest).length === 0) return [];
    const all = Buffer.concat(this.#chunks);
    const ends = sse.split(all);
    this.#chunks = [all.subarray(ends.at(-1) ?? 0)];
    return cutBody(all, ends)
      .slice(0, ends.length)
      .map((frame) => onOneLine(frame.toString()));
  }

  /** The unfinished frame at the end of the stream, if there is one. */
  rest(): string[] {
    const rest = Buffer.concat(this.#chunks.splice(0)).toString();
    return rest ? [rest] : [];
  }
}
