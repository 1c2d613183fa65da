import { isObject, type JsonObject } from '../base/json.js';
import type { Framing } from '../wire/framing.js';
import { type Column, type OpenFrame, openFrame, paddingOf, type Span, spansOf } from '../wire/json-spans.js';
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

function deltaOf(frame: OpenFrame, claims: Claimed[]): Delta | undefined {
  const [piece, ...others] = claims.filter(([{ role }]) => role !== 'meta' && role !== 'whole');
  if (piece?.[0].role !== 'piece' || others.length > 0 || !isObject(frame.event?.data)) return undefined;
  return { frame, claims, piece, field: `${piece[0].block} ${piece[0].field}` };
}

const everySpan = (spans: Span[] = []): Span[] => spans.flatMap((span) => [span, ...everySpan(span.children)]);

/** Where two deltas may differ: in the piece, in top-level values that mean nothing to the dialect, and in padding. */
function columnsOf(before: Delta, { frame, claims, piece }: Delta): Column[] {
  const spans = spansOf(frame);
  const earlier = before.frame.event?.data as JsonObject;
  const isAt = (span: Span, [, holder, key]: Claimed): boolean => span.holder === holder && span.key === key;
  const isNoise = (span: Span): boolean =>
    !span.children && span.holder[span.key] !== earlier[span.key] && !claims.some((claimed) => isAt(span, claimed));
  const columns: Column[] = everySpan(spans).flatMap((span) => {
    const kind = isAt(span, piece) ? 'piece' : span.holder === frame.event?.data && isNoise(span) && 'noise';
    return kind ? { kind, start: span.start, end: span.end, key: span.key, raws: [] } : [];
  });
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
function gatherRun(before: Delta, delta: Delta, framing: Framing, received: Buffer[], first: number): void {
  const { frame, piece } = delta;
  const columns = columnsOf(before, delta);
  const match = matcherFor(frame.text ?? '', columns);
  const pieces = columns.filter(({ kind }) => kind === 'piece');
  if (pieces.length !== 1 || !match(before.frame.text)) return;
  const texts: string[] = [];
  for (let at = first; at < received.length; at++) {
    const text = framing.decode(received[at] as Buffer);
    const raws = match(text);
    if (!raws) break;
    texts.push(text as string);
    for (let column = 0; column < raws.length; column++) columns[column]?.raws.push(raws[column] as string);
  }
  if (texts.length === 0) return;
  const [, holder, key] = piece;
  const said: string[] = [holder[key], ...JSON.parse(`[${pieces[0]?.raws.join()}]`)];
  holder[key] = said.join('');
  frame.run = { texts, columns, cuts: said.map(({ length }) => length) };
}

/** Opens the frames of a reply, with each run of deltas as one. */
export function openInRuns(framing: Framing, received: Buffer[], dialect?: Pick<Dialect, 'scan'>): OpenFrame[] {
  if (!dialect || received.length < 3) return received.map((bytes) => openFrame(framing, bytes));
  const frames: OpenFrame[] = [];
  let claims: Claimed[] = [];
  // The dialect reads each event before the next is asked for, which fills `claims`.
  function* events(): Generator<OpenFrame['event']> {
    let before: Delta | undefined;
    for (let at = 0; at < received.length; ) {
      const frame = openFrame(framing, received[at++] as Buffer);
      frames.push(frame);
      claims = [];
      yield frame.event;
      const delta = frame.bytes.length > LONGEST ? undefined : deltaOf(frame, claims);
      if (delta && delta.field === before?.field) gatherRun(before, delta, framing, received, at);
      at += frame.run?.texts.length ?? 0;
      before = delta;
    }
  }
  readReply(dialect, events(), (claim, holder, key) => claims.push([claim, holder, key]));
  return frames;
}
