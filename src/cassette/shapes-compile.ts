import { LIMITS, MB } from '../base/limits.js';
import { memoize } from '../base/memoize.js';
import { InvalidValue } from '../base/validate.js';
import type { Framing } from '../wire/framing.js';
import { quoter } from './escapes.js';
import type { Wire } from './exchange.js';
import { readRuns, unpackRuns } from './run-length.js';

// A cassette stores a reply's frames as templates, called shapes. Their placeholders, called holes, are filled from the
// reply, so editing its text changes what is sent. docs/cassettes.md lists the holes.

/** A hole in a shape: `{{next 1.text}}` has the verb `next`, and `{{finish}}` the verb `whole`. */
export interface Hole {
  verb: string;
  name: string;
  /** Whether `name` is a field of the reply. */
  isField: boolean;
}

/** Whether a hole is filled from `wire.noise`. */
export const isNoise = ({ verb }: Hole): boolean => verb === 'noise' || verb === 'pad';

/** The template of one or more frames. */
export interface Shape {
  /** The text before each hole, and then that after the last. A binary frame has `bytes` instead. */
  texts: string[];
  holes: Hole[];
  bytes?: Buffer;
  /** The field that it streams, if that is all it does. Such a frame is left out once the text has run out. */
  onlyStreams?: string;
  /** The length of its frames, with one character for each hole. */
  size: number;
}

/** Some frames in a row that have one shape. */
export interface ShapeRun {
  shape: Shape;
  count: number;
}

/** A recording's frames, parsed once and ready to fill. */
export interface CompiledShapes {
  framing: Framing;
  runs: ShapeRun[];
  /** The reply's fields that have a hole. */
  names: Set<string>;
  cuts: Map<string, number[]>;
  /** How many pieces of each field the frames take. */
  pieces: Map<string, number>;
  noise: string[];
  spelled?: Record<string, string>;
  quote: (text: string) => string;
}

const HOLE = /\{\{([^{}]*)\}\}/;
const FIELD_HOLE = /^(?:(next|same|json) )?(\d+\.[a-z]+|id|finish|total|usage\.[a-z]+)$/;

/** The hole that some text in braces is, or else that text. */
const readHole = memoize((text): Hole | string => {
  const field = FIELD_HOLE.exec(text);
  if (field) return { verb: field[1] ?? 'whole', name: field[2] as string, isField: true };
  if (text === 'noise' || text === 'pad') return { verb: text, name: '', isField: false };
  return /^count -?\d+$/.test(text) ? { verb: 'count', name: text.slice('count '.length), isField: false } : text;
});

/** What some text in braces stands for, where that is the same in every reply. */
function fixedText(braced: string, wire: Wire): string {
  if (braced === 'open') return '{{';
  const text = braced === 'unfinished' ? '' : wire.repeats?.[Number(/^repeat (\d+)$/.exec(braced)?.[1])];
  if (text !== undefined) return text;
  throw new InvalidValue(['wire', 'shapes'], `{{${braced.slice(0, 30)}}} is not a hole; write {{open}} for two braces`);
}

function compileShape(shape: string | { base64: string }, wire: Wire): Shape {
  if (typeof shape !== 'string') {
    const bytes = Buffer.from(shape.base64, 'base64');
    return { texts: [], holes: [], bytes, onlyStreams: undefined, size: bytes.length || 1 };
  }
  const parts = (shape.endsWith('{{unfinished}}') ? shape : shape + (wire.separator ?? '')).split(HOLE);
  const texts = [parts[0] as string];
  const holes: Hole[] = [];
  let size = 1 + (parts[0] as string).length;
  for (let at = 1; at < parts.length; at += 2) {
    const hole = readHole(parts[at] as string);
    const text = (typeof hole === 'string' ? fixedText(hole, wire) : '') + parts[at + 1];
    size += text.length + 1;
    checkSize(size);
    if (typeof hole === 'string') texts[holes.length] += text;
    else texts[holes.push(hole)] = text;
  }
  const own = holes.filter(({ isField, name, verb }) => isField && name !== 'id' && verb !== 'same');
  const onlyStreams = own.length === 1 && own[0]?.verb === 'next' ? own[0].name : undefined;
  return { texts, holes, bytes: undefined, onlyStreams, size };
}

function runsOf(shapes: Shape[], order: string | undefined): ShapeRun[] {
  if (order === undefined) return shapes.map((shape) => ({ shape, count: 1 }));
  const runs: ShapeRun[] = [];
  readRuns('order', order, (index, count) => {
    const shape = shapes[index];
    if (!shape) throw new InvalidValue(['wire', 'order'], `there is no shape ${index}`);
    runs.push({ shape, count });
  });
  return runs;
}

/** Parses and checks the frames of a `wire`. */
export function compileShapes(wire: Wire, framing: Framing): CompiledShapes {
  const runs = runsOf(wire.shapes?.map((shape) => compileShape(shape, wire)) ?? [], wire.order);
  const names = new Set<string>();
  const pieces = new Map<string, number>();
  let size = 0;
  runs.forEach(({ shape, count }) => {
    size += count * shape.size;
    checkSize(size);
    shape.holes.forEach(({ isField, verb, name }) => {
      if (isField) names.add(name);
      if (verb === 'next') pieces.set(name, (pieces.get(name) ?? 0) + count);
    });
  });
  const cuts = new Map<string, number[]>();
  for (const name in wire.cuts) if (names.has(name)) cuts.set(name, unpackRuns('cuts', wire.cuts[name]));
  return {
    framing,
    runs,
    names,
    pieces,
    cuts,
    noise: wire.noise?.match(/"[^"\\]*(?:\\.[^"\\]*)*"|\S+/g) ?? [],
    spelled: wire.spelled,
    quote: quoter(wire.escapes),
  };
}

/** Refuses a reply that has grown past the limit. */
export function checkSize(bytes: number): void {
  if (bytes > LIMITS.replyBytes)
    throw new InvalidValue(['wire', 'order'], `the reply would be over ${LIMITS.replyBytes / MB} MB`);
}
