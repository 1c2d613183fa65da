import { InvalidValue } from '../base/validate.js';
import type { Reply } from '../protocols/dialect.js';
import { FRAMINGS } from '../protocols/index.js';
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

/** Prepares an exchange that has a `wire`. */
export function openRecording(exchange: Exchange, wire: Wire): Recording {
  const framing = FRAMINGS.find(({ name }) => name === (wire.framing ?? plain.name));
  if (!framing)
    throw new InvalidValue(['wire', 'framing'], `expected one of ${FRAMINGS.map(({ name }) => name).join(', ')}`);
  return {
    exchange,
    wire,
    reply: replyOf(exchange),
    shapes: compileShapes(wire, framing),
    gaps: unpackRuns('ms', wire.ms),
  };
}

/** The take of a recording, or `undefined` if its reply no longer fits the recorded frames. */
export function renderRecording(recording: Recording): Take | undefined {
  return takeOf(recording, renderBody(recording.shapes, recording.reply));
}

/** The take of a recording whose frames are at hand. */
export function takeOf({ exchange, wire, shapes, gaps }: Recording, rendered?: Rendered): Take | undefined {
  if (!rendered) return undefined;
  const { indexes } = rendered;
  const isWhole = indexes.length === shapes.frames.length && indexes.length === gaps.length;
  const { end } = exchange;
  const stop = end === 'drop' || end === 'abort' ? end : 'end';
  return {
    status: wire.status ?? (stop === 'end' ? 200 : undefined),
    headers: wire.headers ?? {},
    framing: shapes.framing,
    body: rendered.body,
    ends: rendered.ends,
    recorded: {
      wait: wire.wait ?? 0,
      gaps: isWhole ? gaps : indexes.map((index) => gaps[index] ?? 0),
      tail: wire.tail ?? 0,
    },
    stop,
  };
}

/** Throws if an exchange's `wire` cannot be played, with the path to the fault. */
export function checkWire(exchange: Exchange): void {
  if (exchange.wire) renderRecording(openRecording(exchange, exchange.wire));
}
