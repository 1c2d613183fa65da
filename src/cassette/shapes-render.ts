import { parseJson } from '../base/json.js';
import { InvalidValue } from '../base/validate.js';
import type { Reply } from '../protocols/dialect.js';
import type { Framing } from '../wire/framing.js';
import { byteString, type Take } from '../wire/take.js';
import { quoteAll } from './escapes.js';
import { fieldsOf } from './reply-fields.js';
import { BodyBuilder } from './shapes-body.js';
import { type CompiledShapes, checkSize, type Hole, isNoise, type Shape } from './shapes-compile.js';

/** How far a streamed field has been sent. */
interface Cursor {
  text: string;
  /** Whether the text has surrogate pairs, inside which it must not be cut. */
  hasPairs: boolean;
  cuts: number[];
  pieces: number;
  at: number;
  piece: number;
  last: string;
  /** How many of the pieces that were last taken came before the text ran out. */
  filled: number;
}

/** How many holes are filled at once, at most. It bounds the memory that is taken before a reply's size is checked. */
const MOST_AT_ONCE = 16_384;

/** What fills a hole in some frames: one text for them all, or one for each. Each is a `byteString`. */
type Column = string | string[];

/** Whether the reply has just the fields that the shapes have holes for. Empty ones need no hole. */
function fits({ names }: CompiledShapes, fields: Map<string, string | number>): boolean {
  let filled = 0;
  let isLeftOver = false;
  fields.forEach((value, name) => {
    if (names.has(name)) filled++;
    else isLeftOver ||= value !== '' && name !== 'total';
  });
  return filled === names.size && !isLeftOver;
}

/** Whether a frame's holes depend on each other, as where it has two pieces of one field or repeats its piece. */
const isEntangled = ({ holes }: Shape): boolean =>
  holes.some(({ verb }) => verb === 'same') || holes.filter(({ verb }) => verb === 'next').length > 1;

const paddingOf = (word?: string): string => ' '.repeat(Math.min(Math.abs(Number(word)) || 0, 4096));

/** Arguments that a frame holds as an object. A line break would end a frame of a line-based framing. */
function inlineJson(name: string, text: string, framing: Framing): string {
  if (parseJson(text) === undefined)
    throw new InvalidValue(['reply', ...name.split('.')], 'must be JSON, since this API sends arguments as an object');
  return framing.lines ? text.replace(/[\r\n]+/g, ' ') : text;
}

/**
 * Fills one recording's shapes with one reply. It fills each hole for a whole run of frames at once, since a new process
 * takes far longer to do as much for each frame in turn.
 */
class Filler {
  readonly body: BodyBuilder;
  /** The frames of the recording that are left out, by their index there. */
  readonly omitted = new Set<number>();
  readonly #compiled: CompiledShapes;
  readonly #fields: Map<string, string | number>;
  readonly #cursors = new Map<string, Cursor>();
  /** The whole fields as JSON, since several frames may repeat one. */
  readonly #quoted = new Map<string, string>();
  readonly #begun = new Set<Shape>();
  #noiseAt = 0;
  #stringAt = 0;

  constructor(compiled: CompiledShapes, fields: Map<string, string | number>) {
    this.#compiled = compiled;
    this.#fields = fields;
    this.body = new BodyBuilder(compiled.framing);
    compiled.pieces.forEach((pieces, name) => {
      const cuts = compiled.cuts.get(name) ?? [];
      const text = `${fields.get(name)}`;
      const hasPairs = /[\ud800-\udbff]/.test(text);
      this.#cursors.set(name, { text, hasPairs, cuts, pieces, at: 0, piece: 0, last: '', filled: 0 });
    });
  }

  /** The next string's JSON as the provider escaped it, unless its text has been edited since. */
  #spelling(text: string): string | undefined {
    const raw = this.#compiled.spelled?.[this.#stringAt];
    return raw !== undefined && parseJson(raw) === text ? raw : undefined;
  }

  #string(text: string): string {
    const quoted = this.#spelling(text) ?? this.#compiled.quote(text);
    this.#stringAt++;
    return byteString(quoted);
  }

  #nextPieces(cursor: Cursor, count: number): string[] {
    const { text, hasPairs, cuts, piece: first } = cursor;
    const { length } = text;
    const last = cursor.pieces - 1;
    const pieces: string[] = [];
    let { at } = cursor;
    let row = 0;
    for (; row < count && at < length; row++) {
      let end = first + row === last ? length : at + (cuts[first + row] ?? 0);
      if (hasPairs && end > at && (text.codePointAt(end - 1) ?? 0) > 0xffff && !this.#spelling(text.slice(at, end)))
        end++;
      pieces[row] = text.slice(at, end);
      at = end;
    }
    cursor.filled = row;
    while (row < count) pieces[row++] = '';
    cursor.at = at;
    cursor.piece += count;
    cursor.last = pieces[count - 1] as string;
    return pieces;
  }

  /** The words of `wire.noise` for one of the holes that take them, of which each frame has `width`. */
  #noise(verb: string, count: number, width: number): string[] {
    const { noise } = this.#compiled;
    const first = this.#noiseAt++;
    const words: string[] = [];
    for (let row = 0; row < count; row++) words[row] = noise[first + row * width] ?? 'null';
    return words.map(verb === 'pad' ? paddingOf : byteString);
  }

  #column(hole: Hole, count: number, noiseWidth: number): Column {
    const { verb, name } = hole;
    const { framing, quote, spelled } = this.#compiled;
    if (isNoise(hole)) return this.#noise(verb, count, noiseWidth);
    if (verb === 'count') {
      const first = Number(name) + this.body.ends.length;
      const numbers: string[] = [];
      for (let row = 0; row < count; row++) numbers[row] = `${first + row}`;
      return numbers;
    }
    const cursor = verb === 'next' || verb === 'same' ? this.#cursors.get(name) : undefined;
    if (cursor) {
      const pieces = verb === 'next' ? this.#nextPieces(cursor, count) : [cursor.last];
      return count === 1 ? this.#string(pieces[0] as string) : quoteAll(pieces, quote);
    }
    const value = this.#fields.get(name) ?? '';
    if (typeof value === 'number') return `${value}`;
    if (verb === 'json') return byteString(inlineJson(name, value, framing));
    if (spelled) return this.#string(value);
    const quoted = this.#quoted.get(name) ?? byteString(quote(value));
    this.#quoted.set(name, quoted);
    return quoted;
  }

  /** Adds some frames of one shape, less those whose text has run out. */
  add(shape: Shape, count: number): void {
    const { bytes, holes } = shape;
    const isOneByOne = count === 1 || bytes || this.#compiled.spelled || isEntangled(shape);
    const most = isOneByOne ? 1 : Math.ceil(MOST_AT_ONCE / (holes.length + 1));
    for (let left = count; left > 0; left -= most) {
      if (bytes) this.body.addBytes(bytes);
      else this.#fill(shape, Math.min(left, most));
    }
  }

  #fill(shape: Shape, count: number): void {
    const { texts, holes, onlyStreams } = shape;
    const noiseWidth = count > 1 ? holes.filter(isNoise).length : 0;
    const fixed = [byteString(texts[0] as string)];
    const columns: string[][] = [];
    let length = 0;
    for (let at = 0; at < holes.length; at++) {
      const column = this.#column(holes[at] as Hole, count, noiseWidth);
      const text = (typeof column === 'string' ? column : '') + byteString(texts[at + 1] as string);
      length += text.length;
      checkSize(length);
      if (typeof column === 'string') fixed[columns.length] += text;
      else fixed[columns.push(column)] = text;
    }
    this.#noiseAt += noiseWidth * (count - 1);
    const streamed = onlyStreams === undefined ? undefined : this.#cursors.get(onlyStreams);
    // A shape's first frame stays even without text, since it may open a block.
    const kept = streamed ? Math.max(streamed.filled, this.#begun.has(shape) ? 0 : 1) : count;
    if (streamed) this.#begun.add(shape);
    const index = this.body.ends.length + this.omitted.size;
    for (let row = kept; row < count; row++) this.omitted.add(index + row);
    if (kept > 0) this.body.add({ fixed, columns, count: kept });
  }
}

/** Some frames. `omitted` are the indexes of their recording's frames that are not among them. */
export type Rendered = Pick<Take, 'body' | 'ends'> & { omitted?: Set<number> };

/**
 * Fills the shapes with a reply. Text is cut along the recorded cuts, and its last piece takes whatever remains.
 * Gives `undefined` if a block or field was added or removed.
 */
export function renderBody(compiled: CompiledShapes, reply: Reply): Rendered | undefined {
  const fields = fieldsOf(reply);
  if (!fits(compiled, fields)) return undefined;
  const filler = new Filler(compiled, fields);
  compiled.runs.forEach(({ shape, count }) => {
    filler.add(shape, count);
  });
  const { body, omitted } = filler;
  return { body: body.bytes(), ends: body.ends, omitted };
}
