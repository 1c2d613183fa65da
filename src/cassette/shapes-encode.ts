import type { Dialect } from '../dialects/dialect.js';
import { type Claim, type ReplyReading, readReply } from '../dialects/reading.js';
import type { Framing } from '../wire/framing.js';
import { type OpenFrame, type Span, spansOf, ValueMap } from '../wire/json-spans.js';
import { escapesIn, quoter } from './escapes.js';
import type { Wire } from './exchange.js';
import { fieldsOf } from './reply-fields.js';
import { packRuns } from './run-length.js';
import { isStorable } from './schema.js';
import { compileShapes } from './shapes-compile.js';
import { renderFrames } from './shapes-render.js';

/** A frame's text in pieces. A `free` piece is a value that no dialect claimed: noise, if it varies within a shape. */
type Token = { fixed: string } | { hole: string } | { free: string; pad?: true };

/** The part of `wire` that holds the frames. */
export type Shapes = Pick<
  Wire,
  'cuts' | 'order' | 'noise' | 'escapes' | 'spelled' | 'separator' | 'repeats' | 'shapes'
>;

/** A value at least this long is stored once, however many frames repeat it. */
const REPEAT_LENGTH = 160;

const literal = (text: string): string => text.replaceAll('{{', '{{open}}');

/** What is gathered across a reply's frames while they are cut into tokens. */
interface Gathered {
  claims: ValueMap<Claim>;
  fields: Map<string, string | number>;
  /** How often each long unclaimed value occurs. */
  occurrences: Map<string, number>;
  repeats: Map<string, number>;
  cuts: Map<string, number[]>;
  /** The raw text of each string that fills a hole, in order. */
  strings: string[];
}

/** Calls `visit` on each claimed value, and on each largest value with no claim inside it. */
function walk(spans: Span[], claims: ValueMap<Claim>, visit: (span: Span, claim?: Claim) => void): void {
  const holdsClaim = (span: Span): boolean =>
    Boolean(claims.get(span.holder, span.key) ?? span.children?.some(holdsClaim));
  for (const span of spans) {
    const claim = claims.get(span.holder, span.key);
    if (!claim && span.children?.some(holdsClaim)) walk(span.children, claims, visit);
    else visit(span, claim);
  }
}

/** The hole for a claimed value, unless the value is not the one that the reply ended with. */
function holeFor(claim: Claim, span: Span, raw: string, sent: Map<string, string>, all: Gathered): string | undefined {
  const value = span.holder[span.key];
  if (claim.role === 'restates') return undefined;
  const name = claim.role === 'meta' ? claim.field : `${claim.block}.${claim.field}`;
  if (claim.role === 'json') return all.fields.get(name) === raw ? `json ${name}` : undefined;
  if (claim.role === 'meta' || claim.role === 'whole') {
    return all.fields.get(name) === value && (typeof value === 'string' || raw === `${value}`) ? name : undefined;
  }
  if (sent.get(name) === value && sent.has(`echo ${name}`)) return `same ${name}`;
  sent.set(name, value as string);
  const cuts = all.cuts.get(name) ?? [];
  all.cuts.set(name, cuts);
  cuts.push((value as string).length);
  return `next ${name}`;
}

function tokenize(text: string, spans: Span[], all: Gathered): Token[] {
  const tokens: Token[] = [];
  const sent = new Map<string, string>();
  let at = 0;
  const add = ({ start, end }: Pick<Span, 'start' | 'end'>, token: Token): void => {
    tokens.push({ fixed: text.slice(at, start) }, token);
    at = end;
  };
  const addFree = (span: Span): void => {
    const raw = text.slice(span.start, span.end);
    if ((all.occurrences.get(raw) ?? 0) > 1) {
      if (!all.repeats.has(raw)) all.repeats.set(raw, all.repeats.size);
      add(span, { hole: `repeat ${all.repeats.get(raw)}` });
    } else if (span.children) span.children.forEach(addFree);
    else if (!/^[[{]/.test(raw)) add(span, { free: raw });
  };
  walk(spans, all.claims, (_, claim) => claim?.role === 'echo' && sent.set(`echo ${claim.block}.${claim.field}`, ''));
  walk(spans, all.claims, (span, claim) => {
    const raw = text.slice(span.start, span.end);
    const hole = claim && holeFor(claim, span, raw, sent, all);
    if (!hole) return addFree(span);
    if (raw.startsWith('"')) all.strings.push(raw);
    add(span, { hole });
  });
  // Anthropic pads each frame with a random number of spaces.
  const last = spans.at(-1)?.end ?? -1;
  if (last >= 0 && /^ *\}/.test(text.slice(last))) {
    const end = text.indexOf('}', last);
    add({ start: last, end }, { free: text.slice(last, end), pad: true });
  }
  return [...tokens, { fixed: text.slice(at) }];
}

/** What a column of a shape's frames becomes: its one value, a count that follows the frames, or noise. */
function columnText(column: number, rows: { index: number; tokens: Token[] }[]): { text: string; noisy: boolean } {
  const [first] = rows as [(typeof rows)[number]];
  const token = first.tokens[column] as Token;
  if ('fixed' in token) return { text: literal(token.fixed), noisy: false };
  if ('hole' in token) return { text: `{{${token.hole}}}`, noisy: false };
  const varies = rows.some(({ tokens }) => (tokens[column] as typeof token).free !== token.free);
  return varies
    ? { text: token.pad ? '{{pad}}' : '{{noise}}', noisy: true }
    : { text: literal(token.free), noisy: false };
}

/** Turns a top-level number that counts the frames into a hole, so that it stays true when an edit drops a frame. */
function markSequence(frames: OpenFrame[], tokens: Token[][]): void {
  const events = frames.map((frame) => (frame.json ? (frame.event?.data as Record<string, unknown>) : undefined));
  const first = events[0] ?? {};
  const key = Object.keys(first).find(
    (name) =>
      typeof first[name] === 'number' &&
      events.every((event, index) => !event || event[name] === (first[name] as number) + index),
  );
  if (key === undefined || events.filter(Boolean).length < 3) return;
  tokens.forEach((row, index) => {
    const at = row.findIndex((token, i) => {
      const before = row[i - 1];
      return (
        'free' in token &&
        token.free === `${events[index]?.[key]}` &&
        before &&
        'fixed' in before &&
        before.fixed.includes(`"${key}"`)
      );
    });
    if (at >= 0) row[at] = { hole: `count ${first[key]}` };
  });
}

/** Groups frames that differ only in their holes and free values. */
function groupShapes(
  frames: OpenFrame[],
  tokens: Token[][],
  separator: string,
): Pick<Shapes, 'order' | 'noise' | 'shapes'> {
  const groups = new Map<string, { index: number; tokens: Token[] }[]>();
  tokens.forEach((row, index) => {
    const frame = frames[index] as OpenFrame;
    const key =
      frame.text === undefined
        ? `\0${frame.bytes.toString('base64')}`
        : JSON.stringify(row, (name, value) => (name === 'free' ? 0 : value));
    const rows = groups.get(key) ?? [];
    groups.set(key, rows);
    rows.push({ index, tokens: row });
  });
  const order: number[] = [];
  const noise: string[][] = frames.map(() => []);
  const shapes = [...groups.values()].map((rows, shape) => {
    const [first] = rows as [(typeof rows)[number]];
    const columns = first.tokens.map((_, column) => columnText(column, rows));
    for (const { index, tokens: row } of rows) {
      order[index] = shape;
      noise[index] = row.flatMap((token, column) =>
        'free' in token && columns[column]?.noisy ? (token.pad ? `${token.free.length}` : token.free) : [],
      );
    }
    const { text, bytes } = frames[first.index] as OpenFrame;
    if (text === undefined) return { base64: bytes.toString('base64') };
    const joined = columns.map((column) => column.text).join('');
    return text.endsWith(separator) ? joined.slice(0, joined.length - separator.length) : `${joined}{{unfinished}}`;
  });
  return { order: frames.length > 1 ? packRuns(order) : undefined, noise: noise.flat().join(' ') || undefined, shapes };
}

const separatorOf = (frames: OpenFrame[]): string => /[\r\n]{0,4}$/.exec(frames[0]?.text?.slice(-4) ?? '')?.[0] ?? '';

function encodeWithHoles(frames: OpenFrame[], claims: ValueMap<Claim>, reading: ReplyReading): Shapes {
  const spans = frames.map((frame) => (frames.length > 1 || !claims.empty ? spansOf(frame) : []));
  const occurrences = new Map<string, number>();
  frames.forEach(({ text = '' }, index) => {
    const note = ({ start, end, children }: Span): void => {
      if (end - start < REPEAT_LENGTH || frames.length === 1) return;
      const raw = text.slice(start, end);
      occurrences.set(raw, (occurrences.get(raw) ?? 0) + 1);
      if (occurrences.get(raw) === 1) children?.forEach(note);
    };
    walk(spans[index] ?? [], claims, (span, claim) => {
      if (claim?.role === 'json') (reading.blocks[claim.block] ?? {}).args = text.slice(span.start, span.end);
      else if (!claim) note(span);
    });
  });
  const all: Gathered = {
    claims,
    fields: fieldsOf(reading),
    occurrences,
    repeats: new Map(),
    cuts: new Map(),
    strings: [],
  };
  const tokens = frames.map(({ text = '' }, index) => tokenize(text, spans[index] ?? [], all));
  markSequence(frames, tokens);
  const escapes = escapesIn(all.strings);
  const quote = quoter(escapes);
  // A piece that ends inside a surrogate pair is kept as spelled, since cutting anew never does that.
  const spelled = [...all.strings.entries()].filter(
    ([, raw]) => quote(JSON.parse(raw)) !== raw || /\\ud[89ab].."$/i.test(raw),
  );
  const cuts = [...all.cuts]
    .filter(([, lengths]) => lengths.length > 1)
    .map(([name, lengths]) => [name, packRuns(lengths)]);
  const separator = separatorOf(frames);
  const { order, noise, shapes } = groupShapes(frames, tokens, separator);
  return {
    cuts: cuts.length > 0 ? Object.fromEntries(cuts) : undefined,
    order,
    noise,
    escapes: escapes || undefined,
    spelled: spelled.length > 0 ? Object.fromEntries(spelled) : undefined,
    separator: separator || undefined,
    repeats: all.repeats.size > 0 ? [...all.repeats.keys()] : undefined,
    shapes,
  };
}

/** Whether shapes and a reply give back exactly these frames. */
function rendersAs(shapes: Shapes, reading: ReplyReading, framing: Framing, frames: OpenFrame[]): boolean {
  const compiled = compileShapes(shapes, framing);
  const rendered = renderFrames(compiled, reading)?.frames;
  return (
    rendered?.length === frames.length &&
    rendered.every((frame, index) => frames[index]?.bytes.equals(Buffer.from(frame)))
  );
}

/**
 * Splits frames into what the model said and how it was delivered. The result is checked by rendering it; if that
 * fails, as with a key that occurs twice or a negative token count, the frames are kept literally and the reply has no fields.
 */
export function encodeFrames(
  frames: OpenFrame[],
  framing: Framing,
  dialect?: Dialect,
): { reading: ReplyReading; shapes: Shapes } {
  const claims = new ValueMap<Claim>();
  const events = frames.map((frame) => frame.event);
  const reading = dialect
    ? readReply(dialect, events, (claim, holder, key) => claim.role !== 'restates' && claims.set(holder, key, claim))
    : { blocks: [], deltas: [], terminal: true };
  const shapes = encodeWithHoles(frames, claims, reading);
  if (isStorable(reading) && rendersAs(shapes, reading, framing, frames)) return { reading, shapes };
  const texts = frames.map(({ text = '' }): Token[] => [{ fixed: text }]);
  return {
    reading: { blocks: [], deltas: [], terminal: reading.terminal, error: reading.error },
    shapes: groupShapes(frames, texts, ''),
  };
}
