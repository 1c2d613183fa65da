import { concatAll, pushTo } from '../base/lists.js';
import type { Dialect } from '../protocols/dialect.js';
import { type Claim, type ReplyReading, readReply } from '../protocols/reading.js';
import type { Framing } from '../wire/framing.js';
import { type OpenFrame, paddingOf, type Span, spansOf, ValueMap, withoutRuns } from '../wire/json-spans.js';
import { escapesIn, quoter } from './escapes.js';
import type { Wire } from './exchange.js';
import { fieldsOf } from './reply-fields.js';
import { packRuns } from './run-length.js';
import { isStorable } from './schema.js';
import { compileShapes } from './shapes-compile.js';
import { groupShapes, markSequence, PAD, type Token } from './shapes-group.js';
import { renderBody } from './shapes-render.js';

/** The part of `wire` that holds the frames. */
export type Shapes = Pick<
  Wire,
  'cuts' | 'order' | 'noise' | 'escapes' | 'spelled' | 'separator' | 'repeats' | 'shapes'
>;

/** A value at least this long is stored once, however many frames repeat it. */
const REPEAT_LENGTH = 160;

/** A JSON string that every provider spells the same. */
const USUAL = /^"[ !#-%(-*,-.0-;?-[\]-_a-~]*"$/;

/** What is gathered across a reply's frames while they are cut into tokens. */
interface Gathered {
  fields: Map<string, string | number>;
  /** How often each long unclaimed value occurs. */
  occurrences: Map<string, number>;
  repeats: Map<string, number>;
  /** The lengths of each field's pieces, in each frame or run. */
  cuts: Map<string, number[][]>;
  /** How many strings fill holes. */
  strings: number;
  /** The raw text of those that have an escape or a character that may be escaped, by their place among all. */
  unusual: [place: number, raw: string][];
}

/** A value that the dialect claimed as part of the reply, or else an outermost value with no claimed one inside it. */
type Value = [span: Span, claim?: Claim];

/** Adds the values among some spans to a list, in the order of their text. Gives whether any is claimed. */
function gatherValues(spans: Span[], claims: ValueMap<Claim>, values: Value[]): boolean {
  let claimed = false;
  for (const span of spans) {
    const claim = claims.get(span.holder, span.key);
    const before = values.length;
    const inside = !claim && span.children !== undefined && gatherValues(span.children, claims, values);
    if (!inside) values.splice(before, values.length, [span, claim]);
    claimed ||= inside || claim !== undefined;
  }
  return claimed;
}

/** The hole for a claimed value. It has none if a later event replaced it, as a final token count does an early one. */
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
  return `next ${name}`;
}

/** A string that fills a hole: as it is in a frame, and in each frame of its run if it differs there. */
type Filling = [raw: string, later?: string[]];

/** Counts the strings of some like frames, and notes the unusual ones. */
function noteStrings(strings: Filling[], frames: number, all: Gathered): void {
  strings.forEach(([first, later], column) => {
    for (let row = 0; row < (later || !USUAL.test(first) ? frames : 0); row++) {
      const raw = (row > 0 && later?.[row - 1]) || first;
      if (!USUAL.test(raw)) all.unusual.push([all.strings + row * strings.length + column, raw]);
    }
  });
  all.strings += frames * strings.length;
}

function tokenize(frame: OpenFrame, values: Value[], all: Gathered): Token[] {
  const { text = '', run } = frame;
  const tokens: Token[] = [];
  const sent = new Map<string, string>();
  const strings: Filling[] = [];
  const laterAt = (start: number, end: number): string[] | undefined =>
    run?.columns.find((column) => column.start === start && column.end === end)?.raws;
  let at = 0;
  const add = ({ start, end }: Pick<Span, 'start' | 'end'>, token: Token): void => {
    if ('free' in token) token.later = laterAt(start, end);
    tokens.push({ fixed: text.slice(at, start) }, token);
    at = end;
  };
  const addFree = (span: Span): void => {
    const raw = text.slice(span.start, span.end);
    if ((all.occurrences.get(raw) ?? 0) > 1) {
      if (!all.repeats.has(raw)) all.repeats.set(raw, all.repeats.size);
      add(span, { hole: `repeat ${all.repeats.get(raw)}` });
    } else if (span.children) span.children.forEach(addFree);
    else if (!/^[[{]/.test(raw)) add(span, { free: raw, key: span.key });
  };
  for (const [, claim] of values) if (claim?.role === 'echo') sent.set(`echo ${claim.block}.${claim.field}`, '');
  for (const [span, claim] of values) {
    const raw = claim ? text.slice(span.start, span.end) : '';
    const hole = claim && holeFor(claim, span, raw, sent, all);
    if (hole?.startsWith('next '))
      pushTo(all.cuts, hole.slice('next '.length), run?.cuts ?? [`${span.holder[span.key]}`.length]);
    if (hole && raw.startsWith('"')) strings.push([raw, laterAt(span.start, span.end)]);
    if (hole) add(span, { hole });
    else addFree(span);
  }
  const padding = paddingOf(frame);
  if (padding) add(padding, { free: text.slice(padding.start, padding.end), key: PAD });
  noteStrings(strings, 1 + (run?.lengths.length ?? 0), all);
  tokens.push({ fixed: text.slice(at) });
  return tokens;
}

const separatorOf = (frames: OpenFrame[]): string => /[\r\n]{0,4}$/.exec(frames[0]?.text?.slice(-4) ?? '')?.[0] ?? '';

function encodeWithHoles(frames: OpenFrame[], claims: ValueMap<Claim>, reading: ReplyReading): Shapes {
  const spans = frames.map((frame) => (frames.length > 1 || !claims.empty ? spansOf(frame) : []));
  const occurrences = new Map<string, number>();
  const values = frames.map(({ text = '' }, index) => {
    const note = ({ start, end, children }: Span): void => {
      if (end - start < REPEAT_LENGTH || frames.length === 1) return;
      const raw = text.slice(start, end);
      occurrences.set(raw, (occurrences.get(raw) ?? 0) + 1);
      if (occurrences.get(raw) === 1) children?.forEach(note);
    };
    const found: Value[] = [];
    gatherValues(spans[index] ?? [], claims, found);
    for (const [span, claim] of found) {
      if (claim?.role === 'json') (reading.blocks[claim.block] ?? {}).args = text.slice(span.start, span.end);
      else if (!claim) note(span);
    }
    return found;
  });
  const fields = fieldsOf(reading);
  const all: Gathered = { fields, occurrences, repeats: new Map(), cuts: new Map(), strings: 0, unusual: [] };
  const tokens = frames.map((frame, index) => tokenize(frame, values[index] ?? [], all));
  markSequence(frames, tokens);
  const escapes = escapesIn(all.unusual.map(([, raw]) => raw));
  const quote = quoter(escapes);
  // Rendering never cuts inside a surrogate pair, so a piece that ends inside one is stored as it was written.
  const spelled = all.unusual.filter(([, raw]) => quote(JSON.parse(raw)) !== raw || /\\ud[89ab].."$/i.test(raw));
  const cuts = [...all.cuts]
    .filter(([, parts]) => parts.length > 1 || parts[0]?.length !== 1)
    .map(([name, parts]) => [name, packRuns(concatAll(parts))]);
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
  const rendered = renderBody(compileShapes(shapes, framing), reading);
  if (!rendered) return false;
  const { body, ends } = rendered;
  let [at, start] = [0, 0];
  const isNext = (bytes: Buffer, lengths = [bytes.length]): boolean => {
    const from = start;
    for (const length of lengths) {
      start += length;
      if (ends[at++] !== start) return false;
    }
    return bytes.equals(body.subarray(from, start));
  };
  return (
    frames.every(({ bytes, run }) => isNext(bytes) && (!run || isNext(run.bytes, run.lengths))) && at === ends.length
  );
}

/**
 * Splits frames into what the model said and how it was delivered. The result is checked by rendering it; if that
 * fails, as with a key that occurs twice or a negative token count, the frames are kept literally and the reply has no fields.
 */
export function encodeFrames(
  frames: OpenFrame[],
  framing: Framing,
  dialect?: Pick<Dialect, 'scan'>,
): { reading: ReplyReading; shapes: Shapes } {
  const claims = new ValueMap<Claim>();
  const events = frames.map((frame) => frame.event);
  const reading = dialect
    ? readReply(dialect, events, (claim, holder, key) => claim.role !== 'restates' && claims.set(holder, key, claim))
    : { blocks: [], deltas: [], terminal: true };
  const shapes = encodeWithHoles(frames, claims, reading);
  if (isStorable(reading) && rendersAs(shapes, reading, framing, frames)) return { reading, shapes };
  if (frames.some(({ run }) => run)) return encodeFrames(withoutRuns(framing, frames), framing, dialect);
  const texts = frames.map(({ text = '' }): Token[] => [{ fixed: text }]);
  return {
    reading: { blocks: [], deltas: [], terminal: reading.terminal, error: reading.error },
    shapes: groupShapes(frames, texts, ''),
  };
}
