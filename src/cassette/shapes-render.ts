import { MockllmError } from '../base/errors.js';
import { parseJson } from '../base/json.js';
import { LIMITS, MB } from '../base/limits.js';
import type { Reply } from '../dialects/dialect.js';
import { type Framing, utf8 } from '../wire/framing.js';
import { quoter } from './escapes.js';
import type { Wire } from './exchange.js';
import { fieldsOf } from './reply-fields.js';
import { unpackRuns } from './run-length.js';

/** A hole in a shape: `{{next 1.text}}` has the verb `next`, and `{{finish}}` the verb `whole`. */
interface Hole {
  verb: string;
  name: string;
}

interface Shape {
  /** Text and holes in turn, or the bytes of a binary frame. */
  parts: (string | Hole)[] | Buffer;
  /** The field that it streams, if that is all it does. Such a frame is left out once the text has run out. */
  onlyStreams?: string;
}

/** A recording's frames, parsed once and ready to fill. */
export interface CompiledShapes {
  framing: Framing;
  frames: Shape[];
  /** The reply's fields that have a hole. */
  names: Set<string>;
  cuts: Map<string, number[]>;
  /** How many pieces of each field the frames take. */
  pieces: Map<string, number>;
  noise: string[];
  spelled: Record<string, string>;
  quote: (text: string) => string;
}

const HOLE = /\{\{([^{}]*)\}\}/;
const FIELD_HOLE = /^(?:(next|same|json) )?(\d+\.[a-z]+|id|finish|total|usage\.[a-z]+)$/;

function compilePart(hole: string, wire: Wire): string | Hole {
  const [, verb = 'whole', name] = FIELD_HOLE.exec(hole) ?? [];
  if (name) return { verb, name };
  if (hole === 'noise' || hole === 'pad') return { verb: hole, name: '' };
  if (/^count -?\d+$/.test(hole)) return { verb: 'count', name: hole.slice('count '.length) };
  const text =
    hole === 'open' ? '{{' : hole === 'unfinished' ? '' : wire.repeats?.[Number(/^repeat (\d+)$/.exec(hole)?.[1])];
  if (text === undefined)
    throw new MockllmError(`wire.shapes: {{${hole.slice(0, 30)}}} is not a hole; write {{open}} for two braces`);
  return text;
}

function compileShape(shape: string | { base64: string }, wire: Wire): Shape {
  if (typeof shape !== 'string') return { parts: Buffer.from(shape.base64, 'base64') };
  const text = shape.endsWith('{{unfinished}}') ? shape : shape + (wire.separator ?? '');
  const parts = text.split(HOLE).map((piece, index) => (index % 2 ? compilePart(piece, wire) : piece));
  const own = parts.filter(
    (part) =>
      typeof part !== 'string' && part.name && part.name !== 'id' && part.verb !== 'count' && part.verb !== 'same',
  );
  const [only] = own as Hole[];
  return { parts, onlyStreams: own.length === 1 && only?.verb === 'next' ? only.name : undefined };
}

/** Parses and checks the frames of a `wire`. */
export function compileShapes(wire: Wire, framing: Framing): CompiledShapes {
  const shapes = (wire.shapes ?? []).map((shape) => compileShape(shape, wire));
  const order = wire.order === undefined ? [...shapes.keys()] : unpackRuns('order', wire.order);
  const uses = new Map<Shape, number>();
  const frames = order.map((index) => {
    const shape = shapes[index];
    if (!shape) throw new MockllmError(`wire.order: there is no shape ${index}`);
    uses.set(shape, (uses.get(shape) ?? 0) + 1);
    return shape;
  });
  const names = new Set<string>();
  const pieces = new Map<string, number>();
  let size = 0;
  for (const [{ parts }, times] of uses) {
    for (const part of Buffer.isBuffer(parts) ? [parts] : parts) {
      size += times * ('length' in Object(part) ? (part as string).length || 1 : 1);
      if (typeof part === 'string' || Buffer.isBuffer(part) || part.verb === 'count' || !part.name) continue;
      names.add(part.name);
      if (part.verb === 'next') pieces.set(part.name, (pieces.get(part.name) ?? 0) + times);
    }
  }
  checkSize(size);
  return {
    framing,
    frames,
    names,
    pieces,
    cuts: new Map(
      Object.entries(wire.cuts ?? {}).flatMap(([name, runs]) =>
        names.has(name) ? [[name, unpackRuns('cuts', runs)]] : [],
      ),
    ),
    noise: wire.noise?.match(/"[^"\\]*(?:\\.[^"\\]*)*"|\S+/g) ?? [],
    spelled: wire.spelled ?? {},
    quote: quoter(wire.escapes),
  };
}

function checkSize(bytes: number): void {
  if (bytes > LIMITS.replyBytes)
    throw new MockllmError(`wire.order: the reply would be over ${LIMITS.replyBytes / MB} MB`);
}

/** How far a streamed field has been sent. */
interface Cursor {
  text: string;
  at: number;
  piece: number;
  last: string;
}

/** Whether the reply has just the fields that the shapes have holes for. Empty ones need no hole. */
function fits({ names }: CompiledShapes, fields: Map<string, string | number>): boolean {
  return (
    [...names].every((name) => fields.has(name)) &&
    [...fields].every(([name, value]) => names.has(name) || value === '' || name === 'total')
  );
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
  const { framing, noise, spelled, quote } = compiled;
  const cursors = new Map(
    [...compiled.pieces.keys()].map((name): [string, Cursor] => [
      name,
      { text: `${fields.get(name)}`, at: 0, piece: 0, last: '' },
    ]),
  );
  const frames: (string | Buffer)[] = [];
  const indexes: number[] = [];
  const used = new Set<Shape>();
  const quoted = new Map<string, string>();
  let noiseAt = 0;
  let stringAt = 0;
  let size = 0;

  /** The recorded spelling of the next string, if it still says this. */
  function spelling(text: string): string | undefined {
    const raw = spelled[stringAt];
    return raw !== undefined && parseJson(raw) === text ? raw : undefined;
  }

  function nextPiece(name: string, cursor: Cursor): string {
    const { text, at } = cursor;
    const isLast = ++cursor.piece === compiled.pieces.get(name);
    let end = isLast ? text.length : Math.min(text.length, at + (compiled.cuts.get(name)?.[cursor.piece - 1] ?? 0));
    if (end > at && (text.codePointAt(end - 1) ?? 0) > 0xffff && !spelling(text.slice(at, end))) end++;
    cursor.at = end;
    cursor.last = text.slice(at, end);
    return cursor.last;
  }

  function fill({ verb, name }: Hole): string {
    if (verb === 'noise') return noise[noiseAt++] ?? 'null';
    if (verb === 'pad') return ' '.repeat(Math.min(Math.abs(Number(noise[noiseAt++])) || 0, 4096));
    if (verb === 'count') return `${Number(name) + frames.length}`;
    const cursor = verb === 'whole' ? undefined : cursors.get(name);
    const value = cursor ? (verb === 'next' ? nextPiece(name, cursor) : cursor.last) : (fields.get(name) ?? '');
    if (typeof value === 'number') return `${value}`;
    if (verb === 'json') return inlineJson(name, value, framing);
    if (!cursor && !quoted.has(name)) quoted.set(name, quote(value));
    const text = spelling(value) ?? (cursor ? quote(value) : quoted.get(name));
    stringAt++;
    return text as string;
  }

  compiled.frames.forEach((shape, index) => {
    const cursor = shape.onlyStreams ? cursors.get(shape.onlyStreams) : undefined;
    const spent = cursor && cursor.at >= cursor.text.length && used.has(shape);
    let frame: string | Buffer = '';
    if (Buffer.isBuffer(shape.parts)) frame = shape.parts;
    else for (const part of shape.parts) frame += typeof part === 'string' ? part : fill(part);
    size += frame.length;
    checkSize(size);
    if (spent) return;
    used.add(shape);
    frames.push(typeof frame === 'string' && framing.encode !== utf8.encode ? framing.encode(frame) : frame);
    indexes.push(index);
  });
  return { frames, indexes };
}

/** Arguments that a frame holds as an object. A line break would end a frame of a line-based framing. */
function inlineJson(name: string, text: string, framing: Framing): string {
  if (parseJson(text) === undefined)
    throw new MockllmError(`reply.${name}: must be JSON, since this API sends arguments as an object`);
  return framing.lines ? text.replace(/[\r\n]+/g, ' ') : text;
}
