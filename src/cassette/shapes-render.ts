import { parseJson } from '../base/json.js';
import { InvalidValue } from '../base/validate.js';
import type { Reply } from '../protocols/dialect.js';
import { type Framing, utf8 } from '../wire/framing.js';
import { byteString, joinBytes, type Take } from '../wire/take.js';
import { fieldsOf } from './reply-fields.js';
import { type CompiledShapes, checkSize, type Hole, type Shape } from './shapes-compile.js';

/** How far a streamed field has been sent. */
interface Cursor {
  text: string;
  cuts: number[];
  pieces: number;
  at: number;
  piece: number;
  last: string;
}

/** A shape prepared for one reply: its fixed texts, and between them, functions for the parts that vary by frame. */
interface Bound {
  texts: string[];
  fillers: (() => string)[];
  cursor?: Cursor;
}

/** Whether the reply has just the fields that the shapes have holes for. Empty ones need no hole. */
function fits({ names }: CompiledShapes, fields: Map<string, string | number>): boolean {
  return (
    [...names].every((name) => fields.has(name)) &&
    [...fields].every(([name, value]) => names.has(name) || value === '' || name === 'total')
  );
}

/** Arguments that a frame holds as an object. A line break would end a frame of a line-based framing. */
function inlineJson(name: string, text: string, framing: Framing): string {
  if (parseJson(text) === undefined)
    throw new InvalidValue(['reply', ...name.split('.')], 'must be JSON, since this API sends arguments as an object');
  return framing.lines ? text.replace(/[\r\n]+/g, ' ') : text;
}

/** Fills one recording's shapes with one reply. */
class Filler {
  /** Each is a buffer or a `byteString`. */
  readonly frames: (string | Buffer)[] = [];
  readonly #compiled: CompiledShapes;
  readonly #fields: Map<string, string | number>;
  readonly #cursors = new Map<string, Cursor>();
  /** The whole fields as JSON, since several frames may repeat one. */
  readonly #quoted = new Map<string, string>();
  readonly #bound = new Map<Shape, Bound>();
  /** Whether a frame is just its text in UTF-8, which can be encoded part by part. */
  readonly #isText: boolean;
  readonly #hasSpellings: boolean;
  #noiseAt = 0;
  #stringAt = 0;

  constructor(compiled: CompiledShapes, fields: Map<string, string | number>) {
    this.#compiled = compiled;
    this.#fields = fields;
    this.#isText = compiled.framing.encode === utf8.encode;
    this.#hasSpellings = Object.keys(compiled.spelled).length > 0;
    for (const [name, pieces] of compiled.pieces) {
      const cuts = compiled.cuts.get(name) ?? [];
      this.#cursors.set(name, { text: `${fields.get(name)}`, cuts, pieces, at: 0, piece: 0, last: '' });
    }
  }

  /** The next string's JSON as the provider escaped it, unless its text has been edited since. */
  #spelling(text: string): string | undefined {
    const raw = this.#hasSpellings ? this.#compiled.spelled[this.#stringAt] : undefined;
    return raw !== undefined && parseJson(raw) === text ? raw : undefined;
  }

  #string(text: string): string {
    const quoted = this.#spelling(text) ?? this.#compiled.quote(text);
    this.#stringAt++;
    return quoted;
  }

  #nextPiece(cursor: Cursor): string {
    const { text, at } = cursor;
    let end =
      ++cursor.piece === cursor.pieces ? text.length : Math.min(text.length, at + (cursor.cuts[cursor.piece - 1] ?? 0));
    if (end > at && (text.codePointAt(end - 1) ?? 0) > 0xffff && !this.#spelling(text.slice(at, end))) end++;
    cursor.at = end;
    cursor.last = text.slice(at, end);
    return cursor.last;
  }

  /** What fills a hole: its text, or where that differs from frame to frame, a function that gives it. */
  #fillerOf({ verb, name }: Hole): string | (() => string) {
    const { noise, framing, quote } = this.#compiled;
    if (verb === 'noise') return () => noise[this.#noiseAt++] ?? 'null';
    if (verb === 'pad') return () => ' '.repeat(Math.min(Math.abs(Number(noise[this.#noiseAt++])) || 0, 4096));
    if (verb === 'count') return () => `${Number(name) + this.frames.length}`;
    const cursor = this.#cursors.get(name);
    if (cursor && verb === 'next') return () => this.#string(this.#nextPiece(cursor));
    if (cursor && verb === 'same') return () => this.#string(cursor.last);
    const value = this.#fields.get(name) ?? '';
    if (typeof value === 'number') return `${value}`;
    if (verb === 'json') return inlineJson(name, value, framing);
    if (this.#hasSpellings) return () => this.#string(value);
    if (!this.#quoted.has(name)) this.#quoted.set(name, quote(value));
    return this.#quoted.get(name) as string;
  }

  #bind(parts: (string | Hole)[], { onlyStreams = '' }: Shape): Bound {
    const texts = [''];
    const fillers: Bound['fillers'] = [];
    let size = 0;
    for (const part of parts) {
      const filler = typeof part === 'string' ? part : this.#fillerOf(part);
      size += filler.length;
      checkSize(size);
      if (typeof filler === 'string') texts[fillers.length] += filler;
      else texts[fillers.push(filler)] = '';
    }
    return { texts: this.#isText ? texts.map(byteString) : texts, fillers, cursor: this.#cursors.get(onlyStreams) };
  }

  /** The next frame of a shape, unless the text that it streams has run out. */
  frameOf(shape: Shape): string | Buffer | undefined {
    const { parts } = shape;
    if (!Array.isArray(parts)) return parts;
    const seen = this.#bound.get(shape);
    const bound = seen ?? this.#bind(parts, shape);
    if (!seen) this.#bound.set(shape, bound);
    const { texts, fillers, cursor } = bound;
    const isSpent = seen && cursor && cursor.at >= cursor.text.length;
    const isText = this.#isText;
    let text = texts[0] as string;
    for (let at = 0; at < fillers.length; at++) {
      const filled = (fillers[at] as () => string)();
      text = text + (isText ? byteString(filled) : filled) + texts[at + 1];
    }
    return isSpent ? undefined : isText ? text : this.#compiled.framing.encode(text);
  }
}

/** Some frames, and the index that each has in its recording. */
export type Rendered = Pick<Take, 'body' | 'ends'> & { indexes: number[] };

/**
 * Fills the shapes with a reply. Text is cut along the recorded cuts, and its last piece takes whatever remains.
 * Gives `undefined` if a block or field was added or removed.
 */
export function renderBody(compiled: CompiledShapes, reply: Reply): Rendered | undefined {
  const fields = fieldsOf(reply);
  if (!fits(compiled, fields)) return undefined;
  const filler = new Filler(compiled, fields);
  const indexes: number[] = [];
  let size = 0;
  compiled.frames.forEach((shape, index) => {
    const frame = filler.frameOf(shape);
    if (frame === undefined) return;
    size += frame.length;
    checkSize(size);
    filler.frames.push(frame);
    indexes.push(index);
  });
  const { body, ends } = joinBytes(filler.frames);
  return { body, ends, indexes };
}
