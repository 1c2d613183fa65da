import { endOfString, type Json, type JsonObject, parseJson } from '../base/json.js';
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

/** What lies between the tokens of JSON, and a number or a word such as `null`. */
const BETWEEN = /[\s,:]*/y;
const LITERAL = /[^\s,\]}]*/y;

/** Finds where the values are in a text that is known to be JSON. A parser that also checks it takes five times as long. */
class SpanReader {
  readonly #text: string;
  #at: number;

  constructor(text: string, at: number) {
    this.#text = text;
    this.#at = at;
  }

  /** Moves past what a sticky pattern matches, and gives the place after it. */
  skip(pattern: RegExp): number {
    pattern.lastIndex = this.#at;
    pattern.test(this.#text);
    this.#at = pattern.lastIndex;
    return this.#at;
  }

  #key(): string {
    const start = this.#at;
    this.#at = endOfString(this.#text, start) + 1;
    const key = this.#text.slice(start + 1, this.#at - 1);
    return key.includes('\\') ? JSON.parse(`"${key}"`) : key;
  }

  /** Moves past the next value, which was `parsed` as this. Gives the values in it, if it is an object or an array. */
  value(parsed: Json): Span[] | undefined {
    const text = this.#text;
    const first = text[this.#at];
    if (first !== '{' && first !== '[') {
      if (first === '"') this.#at = endOfString(text, this.#at) + 1;
      else this.skip(LITERAL);
      return undefined;
    }
    // With a repeated key, the text holds values that the parsed event does not.
    const holder = (typeof parsed === 'object' && parsed !== null ? parsed : {}) as JsonObject;
    const spans: Span[] = [];
    const last = first === '{' ? '}' : ']';
    for (this.#at++; text[this.skip(BETWEEN)] !== last; ) {
      const keyStart = this.#at;
      const key = first === '{' ? this.#key() : `${spans.length}`;
      const start = first === '{' ? this.skip(BETWEEN) : keyStart;
      const children = this.value(holder[key]);
      spans.push({ start, end: this.#at, holder, key, keyStart, children });
    }
    this.#at++;
    return holder === parsed ? spans : undefined;
  }
}

/** The top-level values of a frame's JSON, in the order of its text. The text is never re-serialised. */
export function spansOf(frame: OpenFrame): Span[] {
  const { text = '', event, json, spans } = frame;
  if (spans || !json) return spans ?? [];
  const reader = new SpanReader(text, json.start);
  reader.skip(BETWEEN);
  frame.spans = reader.value(event?.data) ?? [];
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
