import { LIMITS, MB } from '../base/limits.js';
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
    throw new InvalidValue(['wire', 'shapes'], `{{${hole.slice(0, 30)}}} is not a hole; write {{open}} for two braces`);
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
    if (!shape) throw new InvalidValue(['wire', 'order'], `there is no shape ${index}`);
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
