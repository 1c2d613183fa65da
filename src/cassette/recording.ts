import { InvalidValue } from '../base/validate.js';
import type { Reply } from '../protocols/dialect.js';
import { FRAMINGS } from '../protocols/index.js';
import type { Framing } from '../wire/framing.js';
import type { Take } from '../wire/take.js';
import { plain } from '../wire/text-framings.js';
import { specsOf, wholeBlock } from './blocks.js';
import type { Exchange, Wire } from './exchange.js';
import { unpackRuns } from './run-length.js';
import { type CompiledShapes, compileShapes } from './shapes-compile.js';
import { type Rendered, renderBody } from './shapes-render.js';

/** A recorded exchange, parsed and ready to render. */
export interface Recording {
  exchange: Exchange;
  wire: Wire;
  reply: Reply;
  shapes: CompiledShapes;
  gaps: number[];
}

/** What the model said in an exchange. */
export function replyOf(exchange: Exchange): Reply {
  return {
    blocks: specsOf(exchange).map(wholeBlock),
    id: exchange.id,
    finish: exchange.finish,
    usage: exchange.usage ?? undefined,
  };
}

function framingOf({ framing: named = plain.name }: Wire): Framing {
  const framing = FRAMINGS.find(({ name }) => name === named);
  if (framing) return framing;
  throw new InvalidValue(['wire', 'framing'], `expected one of ${FRAMINGS.map(({ name }) => name).join(', ')}`);
}

/** The frames of a `wire`, ready to fill. */
export const compileFrames = (wire: Wire): CompiledShapes => compileShapes(wire, framingOf(wire));

/** Prepares an exchange that has a `wire`. */
export function openRecording(exchange: Exchange, wire: Wire): Recording {
  return { exchange, wire, reply: replyOf(exchange), shapes: compileFrames(wire), gaps: unpackRuns('ms', wire.ms) };
}

/** The take of a recording, or `undefined` if its reply no longer fits the recorded frames. */
export function renderRecording({ exchange, wire, reply, shapes, gaps }: Recording): Take | undefined {
  const rendered = renderBody(shapes, reply);
  return rendered && takeOf(exchange, wire, rendered, gaps);
}

/** The take of a recording whose frames are at hand. */
export function takeOf({ end }: Exchange, wire: Wire, rendered: Rendered, gaps = unpackRuns('ms', wire.ms)): Take {
  const { body, ends, omitted } = rendered;
  const kept = omitted?.size ? gaps.filter((_, index) => !omitted.has(index)) : gaps;
  const stop = end === 'drop' || end === 'abort' ? end : 'end';
  return {
    status: wire.status ?? (stop === 'end' ? 200 : undefined),
    headers: wire.headers ?? {},
    framing: framingOf(wire),
    body,
    ends,
    recorded: {
      wait: wire.wait ?? 0,
      gaps: kept.length === ends.length ? kept : ends.map((_, index) => kept[index] ?? 0),
      tail: wire.tail ?? 0,
    },
    stop,
  };
}

/** Throws if an exchange's `wire` cannot be played, with the path to the fault. */
export function checkWire(exchange: Exchange): void {
  if (exchange.wire) renderRecording(openRecording(exchange, exchange.wire));
}
