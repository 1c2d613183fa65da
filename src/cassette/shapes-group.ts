import { obj, str } from '../base/json.js';
import { concatAll } from '../base/lists.js';
import type { OpenFrame } from '../wire/json-spans.js';
import type { Wire } from './exchange.js';
import { packRuns } from './run-length.js';

/** A frame's text in pieces. A `free` piece is a value that no dialect claimed, with the key that it is under. */
export type Token = { fixed: string } | { hole: string } | Free;
/** `later` is what the frames of its frame's run have in its place, if that may differ. */
type Free = { free: string; key: string; later?: string[] };

/** Stands as the `key` of the padding that some providers put before a frame's last brace. */
export const PAD = ' ';

/** A frame's place in the reply, and its tokens. */
interface Row {
  index: number;
  tokens: Token[];
}

const isFree = (token: Token | undefined): token is Free => token !== undefined && 'free' in token;
const sizeOf = ({ run }: OpenFrame): number => 1 + (run?.lengths.length ?? 0);
const literal = (text: string): string => (text.includes('{{') ? text.replaceAll('{{', '{{open}}') : text);

/** Turns a top-level number that counts the frames into a hole, so that it stays true when an edit drops a frame. */
export function markSequence(frames: OpenFrame[], tokens: Token[][]): void {
  const events = frames.map((frame) => frame.json && obj(frame.event?.data));
  const places = [0];
  for (const [index, frame] of frames.entries()) places.push((places[index] ?? 0) + sizeOf(frame));
  const counts = ([key, first]: [string, unknown]): boolean =>
    Number.isSafeInteger(first) &&
    frames.every(({ run }, index) => {
      const [event, count] = [events[index], Number(first) + (places[index] ?? 0)];
      const later = run?.columns.find((column) => column.kind === 'noise' && column.key === key)?.raws;
      return !event || (event[key] === count && (!run || later?.every((raw, at) => raw === `${count + 1 + at}`)));
    });
  const [key, first] = Object.entries(events[0] ?? {}).find(counts) ?? [];
  if (key === undefined || (places.at(-1) ?? 0) - events.filter((event) => !event).length < 3) return;
  tokens.forEach((row, index) => {
    const count = `${Number(first) + (places[index] ?? 0)}`;
    const at = row.findIndex((token) => isFree(token) && token.key === key && token.free === count);
    if (at >= 0) row[at] = { hole: `count ${first}` };
  });
}

/** The frames that differ only in what fills their holes and in their free values. */
function groupRows(frames: OpenFrame[], tokens: Token[][]): [Row, ...Row[]][] {
  const groups = new Map<string, [Row, ...Row[]]>();
  frames.forEach(({ text, bytes, event }, index) => {
    const row = { index, tokens: tokens[index] ?? [] };
    const key =
      text === undefined ? `{{${bytes.toString('base64')}` : row.tokens.map((token) => textOf(token, true)).join('');
    // A frame that is bare JSON has no other name than its type, so two types stay apart however alike they are.
    const typed = text?.startsWith('{') ? `${str(obj(event?.data).type)} ${key}` : key;
    if (!groups.get(typed)?.push(row)) groups.set(typed, [row]);
  });
  return [...groups.values()];
}

/** For each token of a group's frames, whether it is a free value that differs between them. */
function varyingColumns(rows: [Row, ...Row[]]): boolean[] {
  const differs = ({ free, later }: Free, first: string): boolean =>
    free !== first || later?.some((raw) => raw !== first) === true;
  return rows[0].tokens.map(
    (token, column) => isFree(token) && rows.some(({ tokens }) => differs(tokens[column] as Free, token.free)),
  );
}

/** The words of `wire.noise` for some free values, in a frame and then in each of its run. */
function noiseOf(values: Free[], frame: OpenFrame): string {
  const words: (string | number)[] = [];
  for (let row = -1; values.length > 0 && row < sizeOf(frame) - 1; row++) {
    for (const { free, key, later } of values) {
      const raw = row < 0 ? free : (later?.[row] ?? free);
      words.push(key === PAD ? raw.length : raw);
    }
  }
  return words.join(' ');
}

function textOf(token: Token, noisy: boolean | undefined): string {
  if ('fixed' in token) return literal(token.fixed);
  if ('hole' in token) return `{{${token.hole}}}`;
  if (!noisy) return literal(token.free);
  return token.key === PAD ? '{{pad}}' : '{{noise}}';
}

/**
 * Writes one shape for each group of like frames. Free values that vary within a group, such as random padding, move to
 * `wire.noise`. So does text under the same key in other shapes, so that recording again changes only that one line.
 */
export function groupShapes(
  frames: OpenFrame[],
  tokens: Token[][],
  separator: string,
): Pick<Wire, 'order' | 'noise' | 'shapes'> {
  const groups = groupRows(frames, tokens);
  const varying = groups.map(varyingColumns);
  const isText = (token: Token): token is Free =>
    isFree(token) && (token.key === PAD || (token.free.startsWith('"') && token.free.length < 80));
  const noisyKeys = new Set(
    groups.flatMap(([first], shape) =>
      first.tokens.flatMap((token, column) => (varying[shape]?.[column] && isText(token) ? token.key : [])),
    ),
  );
  const order: number[][] = [];
  const noise: string[] = [];
  const shapes = groups.map((rows, shape) => {
    const [first] = rows;
    const noisy = first.tokens.map(
      (token, column) => varying[shape]?.[column] || (rows.length === 1 && isText(token) && noisyKeys.has(token.key)),
    );
    for (const { index, tokens: row } of rows) {
      const frame = frames[index] as OpenFrame;
      order[index] = Array(sizeOf(frame)).fill(shape);
      noise[index] = noiseOf(row.filter((_, column) => noisy[column]) as Free[], frame);
    }
    const { text, bytes } = frames[first.index] as OpenFrame;
    if (text === undefined) return { base64: bytes.toString('base64') };
    const joined = first.tokens.map((token, column) => textOf(token, noisy[column])).join('');
    return text.endsWith(separator) ? joined.slice(0, joined.length - separator.length) : `${joined}{{unfinished}}`;
  });
  return {
    order: frames.length > 1 ? packRuns(concatAll(order)) : undefined,
    noise: noise.filter(Boolean).join(' ') || undefined,
    shapes,
  };
}
