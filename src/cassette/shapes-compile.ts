import { LIMITS, MB } from '../base/limits.js';
import { matchesOf } from '../base/search.js';
import { InvalidValue } from '../base/validate.js';
import type { Framing } from '../wire/framing.js';
import { quoter } from './escapes.js';
import type { Wire } from './exchange.js';
import { unpackRuns } from './run-length.js';

// A cassette stores a reply's frames as templates, called shapes. Their placeholders, called holes, are filled from the
// reply, so editing its text changes what is sent. docs/cassettes.md lists the holes.

/** A hole in a shape: `{{next 1.text}}` has the verb `next`, and `{{finish}}` the verb `whole`. */
export interface Hole {
  verb: string;
  name: string;
}

/** The template of one or more frames. */
export interface Shape {
  /** Text and holes in turn, or the bytes of a binary frame. */
  parts: (string | Hole)[] | Buffer;
  /** The field that it streams, if that is all it does. Such a frame is left out once the text has run out. */
  onlyStreams?: string;
  /** How many frames have it. */
  uses: number;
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

const HOLE = /\{\{[^{}]*\}\}/g;
const FIELD_HOLE = /^(?:(next|same|json) )?(\d+\.[a-z]+|id|finish|total|usage\.[a-z]+)$/;

const isField = (part: string | Hole): part is Hole =>
  typeof part !== 'string' && part.name !== '' && part.verb !== 'count';

function compilePart(hole: string, wire: Wire): string | Hole {
  const field = FIELD_HOLE.exec(hole);
  if (field) return { verb: field[1] ?? 'whole', name: field[2] as string };
  if (hole === 'noise' || hole === 'pad') return { verb: hole, name: '' };
  if (/^count -?\d+$/.test(hole)) return { verb: 'count', name: hole.slice('count '.length) };
  const text =
    hole === 'open' ? '{{' : hole === 'unfinished' ? '' : wire.repeats?.[Number(/^repeat (\d+)$/.exec(hole)?.[1])];
  if (text === undefined)
    throw new InvalidValue(['wire', 'shapes'], `{{${hole.slice(0, 30)}}} is not a hole; write {{open}} for two braces`);
  return text;
}

function compileShape(shape: string | { base64: string }, wire: Wire): Shape {
  if (typeof shape !== 'string') return { parts: Buffer.from(shape.base64, 'base64'), uses: 0 };
  const text = shape.endsWith('{{unfinished}}') ? shape : shape + (wire.separator ?? '');
  const parts: (string | Hole)[] = [];
  const own: Hole[] = [];
  let at = 0;
  for (const { 0: braced, index } of matchesOf(HOLE, text)) {
    const part = compilePart(braced.slice(2, -2), wire);
    parts.push(text.slice(at, index), part);
    if (isField(part) && part.name !== 'id' && part.verb !== 'same') own.push(part);
    at = index + braced.length;
  }
  parts.push(text.slice(at));
  return { parts, uses: 0, onlyStreams: own.length === 1 && own[0]?.verb === 'next' ? own[0].name : undefined };
}

/** Parses and checks the frames of a `wire`. */
export function compileShapes(wire: Wire, framing: Framing): CompiledShapes {
  const shapes = (wire.shapes ?? []).map((shape) => compileShape(shape, wire));
  const order = wire.order === undefined ? [...shapes.keys()] : unpackRuns('order', wire.order);
  const frames = order.map((index) => {
    const shape = shapes[index];
    if (!shape) throw new InvalidValue(['wire', 'order'], `there is no shape ${index}`);
    shape.uses++;
    return shape;
  });
  const names = new Set<string>();
  const pieces = new Map<string, number>();
  let size = 0;
  for (const { parts, uses } of shapes) {
    if (!Array.isArray(parts)) size += uses * (parts.length || 1);
    for (const part of uses > 0 && Array.isArray(parts) ? parts : []) {
      size += uses * ((typeof part === 'string' && part.length) || 1);
      if (!isField(part)) continue;
      names.add(part.name);
      if (part.verb === 'next') pieces.set(part.name, (pieces.get(part.name) ?? 0) + uses);
    }
  }
  checkSize(size);
  const cuts = Object.entries(wire.cuts ?? {}).filter(([name]) => names.has(name));
  return {
    framing,
    frames,
    names,
    pieces,
    cuts: new Map(cuts.map(([name, runs]) => [name, unpackRuns('cuts', runs)])),
    noise: wire.noise?.match(/"[^"\\]*(?:\\.[^"\\]*)*"|\S+/g) ?? [],
    spelled: wire.spelled ?? {},
    quote: quoter(wire.escapes),
  };
}

/** Refuses a reply that has grown past the limit. */
export function checkSize(bytes: number): void {
  if (bytes > LIMITS.replyBytes)
    throw new InvalidValue(['wire', 'order'], `the reply would be over ${LIMITS.replyBytes / MB} MB`);
}
