import { isAscii } from 'node:buffer';
import { isObject, type JsonObject } from '../base/json.js';
import { MB } from '../base/limits.js';
import { type Framing, utf8 } from '../wire/framing.js';
import { type Column, type OpenFrame, openFrame, paddingOf, type Span, spansOf } from '../wire/json-spans.js';
import { cutBody } from '../wire/take.js';
import type { Dialect } from './dialect.js';
import { type Claim, readReply } from './reading.js';

// Most frames of a stream repeat the one before with another piece of text. Once two in a row have shown where they
// differ, those that follow are not parsed: their text is matched against the second, and they become its `run`.

/** The JSON that may stand in each kind of column. An empty piece is no delta, and longer noise may be stored once. */
const PIECE = /"(?:[ !#-[\]-\uffff]|\\["\\/bfnrt]|\\u[\dA-Fa-f]{4})+"/y;
const NOISE = /"[ !#-[\]-~]{0,100}"|(?:0|[1-9]\d{0,14})(?:\.\d{1,20})?/y;
const PADDING = / */y;

/** A frame longer than this is read by itself. */
const LONGEST = 4096;

type Claimed = [claim: Claim, holder: JsonObject, key: string];

/** A frame that adds one piece to a field of the reply. */
interface Delta {
  frame: OpenFrame;
  claims: Claimed[];
  piece: Claimed;
  field: string;
}

/** A reply's frames, which are cut out of its body only as they are asked for. */
class Received {
  readonly #framing: Framing;
  readonly #body: Buffer;
  readonly #ends: number[];
  /** A small body as text, if that has the same offsets as its bytes. Slicing it is quicker than decoding each frame. */
  readonly #text?: string;

  constructor(framing: Framing, body: Buffer, ends: number[]) {
    [this.#framing, this.#body, this.#ends] = [framing, body, ends];
    if (framing.decode === utf8.decode && body.length < MB && isAscii(body)) this.#text = body.toString('latin1');
  }

  startOf(index: number): number {
    return this.#ends[index - 1] ?? 0;
  }

  bytes(first: number, count = 1): Buffer {
    return this.#body.subarray(this.startOf(first), this.startOf(first + count));
  }

  text(index: number): string | undefined {
    if (index >= this.#ends.length) return undefined;
    return this.#text?.slice(this.startOf(index), this.#ends[index]) ?? this.#framing.decode(this.bytes(index));
  }
}

function deltaOf(frame: OpenFrame, claims: Claimed[]): Delta | undefined {
  const [piece, ...others] = claims.filter(([{ role }]) => role !== 'meta' && role !== 'whole');
  if (piece?.[0].role !== 'piece' || others.length > 0 || !isObject(frame.event?.data)) return undefined;
  return { frame, claims, piece, field: `${piece[0].block} ${piece[0].field}` };
}

/** The span of a claimed value. */
function spanOf(claimed: Claimed, spans: Span[] = []): Span | undefined {
  for (const span of spans) {
    const found = span.holder === claimed[1] && span.key === claimed[2] ? span : spanOf(claimed, span.children);
    if (found) return found;
  }
  return undefined;
}

/** Where two deltas may differ: in the piece, in top-level values that mean nothing to the dialect, and in padding. */
function columnsOf(before: Delta, { frame, claims, piece }: Delta): Column[] {
  const spans = spansOf(frame);
  const earlier = before.frame.event?.data as JsonObject;
  const isNoise = (span: Span): boolean =>
    !span.children && span.holder[span.key] !== earlier[span.key] && !claims.some((claimed) => spanOf(claimed, [span]));
  const columns: Column[] = [];
  for (const outer of spans) {
    const inner = spanOf(piece, [outer]);
    const { start, end, key } = inner ?? outer;
    if (inner || isNoise(outer)) columns.push({ kind: inner ? 'piece' : 'noise', start, end, key, raws: [] });
  }
  const padding = paddingOf(frame);
  return padding ? [...columns, { kind: 'padding', ...padding, key: '', raws: [] }] : columns;
}

/** Gives a function that reads what a frame has in some columns, if it is otherwise the same as a model. */
function matcherFor(model: string, columns: Column[]): (text?: string) => string[] | undefined {
  const between = columns.map(({ start }, at) => model.slice(columns[at - 1]?.end ?? 0, start));
  const patterns = columns.map(({ kind }) => (kind === 'piece' ? PIECE : kind === 'noise' ? NOISE : PADDING));
  const closing = model.slice(columns.at(-1)?.end);
  return (text) => {
    if (text === undefined || text.length > LONGEST) return undefined;
    const raws: string[] = [];
    let at = 0;
    for (const pattern of patterns) {
      const fixed = between[raws.length] as string;
      pattern.lastIndex = at + fixed.length;
      if (text.slice(at, pattern.lastIndex) !== fixed || !pattern.test(text)) return undefined;
      raws.push(text.slice(at + fixed.length, pattern.lastIndex));
      at = pattern.lastIndex;
    }
    return text.slice(at) === closing ? raws : undefined;
  };
}

/** Makes a delta's run of the frames from `first` on that are like it, if the delta before it is too. */
function gatherRun(before: Delta, delta: Delta, received: Received, first: number): void {
  const { frame, piece } = delta;
  const columns = columnsOf(before, delta);
  const match = matcherFor(frame.text ?? '', columns);
  const pieces = columns.filter(({ kind }) => kind === 'piece');
  if (pieces.length !== 1 || !match(before.frame.text)) return;
  const lengths: number[] = [];
  for (let at = first; ; at++) {
    const raws = match(received.text(at));
    if (!raws) break;
    lengths.push(received.startOf(at + 1) - received.startOf(at));
    for (let column = 0; column < raws.length; column++) columns[column]?.raws.push(raws[column] as string);
  }
  if (lengths.length === 0) return;
  const [, holder, key] = piece;
  const said: string[] = [holder[key], ...JSON.parse(`[${pieces[0]?.raws.join()}]`)];
  holder[key] = said.join('');
  frame.run = {
    bytes: received.bytes(first, lengths.length),
    lengths,
    columns,
    cuts: said.map(({ length }) => length),
  };
}

/** Opens the frames of a reply, with each run of deltas as one. The last of `ends` is the end of the body. */
export function openInRuns(
  framing: Framing,
  body: Buffer,
  ends: number[],
  dialect?: Pick<Dialect, 'scan'>,
): OpenFrame[] {
  if (!dialect || ends.length < 3) return cutBody(body, ends).map((bytes) => openFrame(framing, bytes));
  const received = new Received(framing, body, ends);
  const frames: OpenFrame[] = [];
  let claims: Claimed[] = [];
  // The dialect reads each event before the next is asked for, which fills `claims`.
  function* events(): Generator<OpenFrame['event']> {
    let before: Delta | undefined;
    for (let at = 0; at < ends.length; ) {
      const frame = openFrame(framing, received.bytes(at++));
      frames.push(frame);
      claims = [];
      yield frame.event;
      const delta = frame.bytes.length > LONGEST ? undefined : deltaOf(frame, claims);
      if (delta && delta.field === before?.field) gatherRun(before, delta, received, at);
      at += frame.run?.lengths.length ?? 0;
      before = delta;
    }
  }
  readReply(dialect, events(), (claim, holder, key) => claims.push([claim, holder, key]));
  return frames;
}
