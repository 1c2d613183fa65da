import { parseJson } from '../base/json.js';
import { InvalidValue } from '../base/validate.js';
import type { Reply } from '../protocols/dialect.js';
import { type Framing, utf8 } from '../wire/framing.js';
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
  readonly frames: (string | Buffer)[] = [];
  readonly #compiled: CompiledShapes;
  readonly #fields: Map<string, string | number>;
  readonly #cursors = new Map<string, Cursor>();
  readonly #hasSpellings: boolean;
  #noiseAt = 0;
  #stringAt = 0;

  constructor(compiled: CompiledShapes, fields: Map<string, string | number>) {
    this.#compiled = compiled;
    this.#fields = fields;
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
    return this.#hasSpellings ? () => this.#string(value) : quote(value);
  }

  bind(parts: (string | Hole)[], streams?: string): Bound {
    const bound: Bound = { texts: [], fillers: [], cursor: this.#cursors.get(streams ?? '') };
    let fixed: string[] = [];
    let size = 0;
    for (const part of parts) {
      const filler = typeof part === 'string' ? part : this.#fillerOf(part);
      size += filler.length;
      checkSize(size);
      if (typeof filler === 'string') fixed.push(filler);
      else {
        bound.texts.push(fixed.join(''));
        bound.fillers.push(filler);
        fixed = [];
      }
    }
    bound.texts.push(fixed.join(''));
    return bound;
  }
}

/**
 * Fills the shapes with a reply. Text is cut along the recorded cuts, and its last piece takes whatever remains.
 * Gives each frame with its index in the recording, or `undefined` if a block or field was added or removed.
 */
export function renderFrames(
  compiled: CompiledShapes,
  reply: Reply,
): { frames: (string | Buffer)[]; indexes: number[] } | undefined {
  const fields = fieldsOf(reply);
  if (!fits(compiled, fields)) return undefined;
  const { framing } = compiled;
  const filler = new Filler(compiled, fields);
  const known = new Map<Shape, Bound>();
  const indexes: number[] = [];
  let size = 0;

  function frameOf(shape: Shape): string | Buffer | undefined {
    if (!Array.isArray(shape.parts)) return shape.parts;
    const seen = known.get(shape);
    const bound = seen ?? filler.bind(shape.parts, shape.onlyStreams);
    if (!seen) known.set(shape, bound);
    const { texts, fillers, cursor } = bound;
    const spent = seen && cursor && cursor.at >= cursor.text.length;
    let text = texts[0] as string;
    for (let at = 0; at < fillers.length; at++) text += (fillers[at] as () => string)() + texts[at + 1];
    return spent ? undefined : framing.encode === utf8.encode ? text : framing.encode(text);
  }

  compiled.frames.forEach((shape, index) => {
    const frame = frameOf(shape);
    if (frame === undefined) return;
    size += frame.length;
    checkSize(size);
    filler.frames.push(frame);
    indexes.push(index);
  });
  return { frames: filler.frames, indexes };
}
