import { parseJson } from '../base/json.js';
import { matchesOf } from '../base/search.js';
import { type CompiledShapes, isNoise, type Shape } from '../cassette/shapes-compile.js';

/** A string in a frame's template, or without `text` a hole filled from `noise`, and the joined texts that it is part of. */
interface Slot {
  text?: string;
  runs: string[][];
}

/** A JSON string, with the colon after it if it is a key, or the mark of a noise hole. */
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|\0/g;

/** A shape's text with a mark for each hole that is filled from `noise`, and a space for any other. */
const marked = ({ texts, holes }: Shape): string =>
  texts.map((text, at) => text + (holes[at] && isNoise(holes[at]) ? '\0' : ' ')).join('');

const unquote = (token: string): string => (token.includes('\\') ? `${parseJson(token)}` : token.slice(1, -1));

/**
 * The texts to search to rule out a secret in a recording's frames, outside the reply's own fields: each frame template,
 * and the strings under each key, joined across frames. That is far quicker than rendering and parsing every frame.
 * Gives `undefined` where a frame is binary.
 */
export function wireTexts({ runs: frames, noise }: CompiledShapes): string[] | undefined {
  const texts: string[] = [];
  const runs = new Map<string, string[]>();
  const runOf = (name: string): string[] => runs.get(name) ?? (runs.set(name, []).get(name) as string[]);

  function slotsOf(text: string): Slot[] {
    texts.push(text);
    const slots: Slot[] = [];
    const counts = new Map<string, number>();
    let key = '';
    for (const { 1: string, 2: colon } of matchesOf(TOKEN, text)) {
      if (colon) key = string ?? '';
      else {
        // A frame may have a key several times, as pieces of one text or of several.
        const nth = counts.get(key) ?? 0;
        counts.set(key, nth + 1);
        slots.push({ text: string && unquote(string), runs: [runOf(key), runOf(`${key} ${nth}`)] });
      }
    }
    return slots;
  }

  const known = new Map<Shape, Slot[]>();
  let next = 0;
  let before: Shape | undefined;
  for (const { shape, count } of frames) {
    if (shape.bytes) return undefined;
    const slots = known.get(shape) ?? slotsOf(marked(shape));
    known.set(shape, slots);
    // More frames of a shape without noise add nothing.
    const rows = slots.every(({ text }) => text !== undefined) ? 1 : count;
    for (let row = 0; row < rows; row++, before = shape) {
      for (const slot of slots) {
        const token = slot.text === undefined ? noise[next++] : undefined;
        // What a shape repeats in frame after frame, such as the model's name, is read once.
        const text = token?.startsWith('"') ? unquote(token) : before === shape ? undefined : slot.text;
        if (text) for (const run of slot.runs) run.push(text);
      }
    }
  }
  return [...new Set([...texts, noise.join(' '), ...Array.from(runs.values(), (run) => run.join(''))])];
}
