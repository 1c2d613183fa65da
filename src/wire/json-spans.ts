import { type Node, parseTree } from 'jsonc-parser';
import { type Json, type JsonObject, parseJson } from '../base/json.js';
import type { Framing, WireEvent } from './framing.js';

/** A frame as text, with its event and the place of that event's JSON. */
export interface OpenFrame {
  bytes: Buffer;
  /** Absent for a binary frame. */
  text?: string;
  event?: WireEvent;
  /** Present where the event's data is a JSON object or array. */
  json?: { start: number; end: number };
  /** The deltas that follow this one and are like it. Its event then holds their pieces too, joined to its own. */
  run?: Run;
  /** What `spansOf` has found. */
  spans?: Span[];
}

/** Frames that are the same as the one before them, apart from some columns. */
export interface Run {
  /** All of them, and the length of each. */
  bytes: Buffer;
  lengths: number[];
  /** In the order of the text. Just one is the piece. */
  columns: Column[];
  /** The length of each piece, starting with that of the frame before them. */
  cuts: number[];
}

/** A place in the frame before a run, and the text that each frame of the run has there. Noise is a top-level member. */
export interface Column {
  kind: 'piece' | 'noise' | 'padding';
  start: number;
  end: number;
  key: string;
  raws: string[];
}

/** Opens a frame for reading and rewriting. JSON that nests past the limit is left as opaque text. */
export function openFrame(framing: Framing, bytes: Buffer): OpenFrame {
  const text = framing.decode(bytes);
  const payload = text === undefined ? undefined : framing.payload(text);
  if (text === undefined || !payload) return { bytes, text };
  const raw = text.slice(payload.start, payload.end);
  const data = parseJson(raw);
  const isJson = typeof data === 'object' && data !== null;
  const event = { name: payload.name, error: payload.error, data: isJson ? data : raw };
  return { bytes, text, event, json: isJson ? payload : undefined };
}

/** Each text that a frame's run has as noise, as an object with that one member. */
export function noiseIn(frame?: OpenFrame): JsonObject[] {
  const columns = frame?.run?.columns.filter(({ kind }) => kind === 'noise') ?? [];
  return columns.flatMap(({ key, raws }) =>
    raws.filter((raw) => raw[0] === '"').map((raw) => ({ [key]: raw.slice(1, -1) })),
  );
}

/** The same frames, with each of a run opened by itself. */
export function withoutRuns(framing: Framing, frames: OpenFrame[]): OpenFrame[] {
  return frames.flatMap((frame) => {
    if (!frame.run) return frame;
    const { bytes, lengths } = frame.run;
    let end = 0;
    const later = lengths.map((length) => {
      end += length;
      return bytes.subarray(end - length, end);
    });
    return [frame.bytes, ...later].map((one) => openFrame(framing, one));
  });
}

/** A value in a frame's JSON: where its text lies in the frame, and where it lies in the parsed event. */
export interface Span {
  start: number;
  end: number;
  holder: JsonObject;
  key: string;
  /** Where the key's text starts, in an object. */
  keyStart: number;
  /** Absent for a string, number, boolean or null. */
  children?: Span[];
}

function childSpans(node: Node, holder: JsonObject, offset: number): Span[] | undefined {
  return node.children?.map((child, index) => {
    const [name, value = child] = node.type === 'object' ? (child.children ?? []) : [];
    const key = String(name?.value ?? index);
    const start = offset + value.offset;
    const inner: Json = holder[key];
    // With a repeated key, the text holds values that the parsed event does not.
    const children = typeof inner === 'object' && inner ? childSpans(value, inner as JsonObject, offset) : undefined;
    return { start, end: start + value.length, holder, key, keyStart: offset + child.offset, children };
  });
}

/** The top-level values of a frame's JSON, in the order of its text. The text is never re-serialised. */
export function spansOf(frame: OpenFrame): Span[] {
  const { text, event, json, spans } = frame;
  if (spans || !json) return spans ?? [];
  const tree = parseTree(text?.slice(json.start, json.end) ?? '');
  frame.spans = (tree && childSpans(tree, event?.data as JsonObject, json.start)) ?? [];
  return frame.spans;
}

/** The place before a frame's last brace. Some providers pad it with a random number of spaces. */
export function paddingOf({ text = '', spans }: OpenFrame): Pick<Span, 'start' | 'end'> | undefined {
  const start = spans?.at(-1)?.end;
  return start !== undefined && /^ *\}/.test(text.slice(start)) ? { start, end: text.indexOf('}', start) } : undefined;
}

/** A map whose keys are places in parsed JSON: an object, and a key in it. */
export class ValueMap<T> {
  readonly #byHolder = new Map<object, Map<string, T>>();

  get(holder: object, key: string): T | undefined {
    return this.#byHolder.get(holder)?.get(key);
  }

  set(holder: object, key: string, value: T): void {
    this.#byHolder.set(holder, (this.#byHolder.get(holder) ?? new Map<string, T>()).set(key, value));
  }

  get empty(): boolean {
    return this.#byHolder.size === 0;
  }
}
