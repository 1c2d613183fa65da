import type { QuotedValue } from '../cassette/exchange.js';
import { findValues, type Run } from './masks.js';
import type { Position } from './position.js';

/** The texts of a position in which per-run values are looked for, by the name of each part. */
export function sectionsOf({ words, system, notes, context, results }: Position): Map<string, string> {
  const sections = new Map([
    ['words', words.join('\n')],
    ['system', system],
    ['context', [...context, ...notes].join('\n')],
  ]);
  for (const { at, text } of results) sections.set(`result ${at}`, text);
  return sections;
}

/** The distinct per-run values of one part of a request, each with its place. */
export function valuesIn(section: string, text: string, run: Run): QuotedValue[] {
  const byKind = new Map<string, Map<string, QuotedValue>>();
  let end = 0;
  for (const { kind, value, start } of findValues(text, run)) {
    const distinct = byKind.get(kind) ?? new Map<string, QuotedValue>();
    byKind.set(kind, distinct);
    const after = text.slice(Math.max(end, start - 16), start);
    if (!distinct.has(value)) distinct.set(value, { value, kind, in: section, after, nth: [distinct.size, 0] });
    end = start + value.length;
  }
  return [...byKind.values()].flatMap((distinct) =>
    Array.from(distinct.values(), (one): QuotedValue => ({ ...one, nth: [one.nth[0], distinct.size] })),
  );
}

/**
 * The live value that plays a recorded value's part: the one at its place in the user's words, which are known to
 * correspond; elsewhere the only one after the same text, or the one at its place if there are as many.
 */
export function counterpart(recorded: QuotedValue, live: QuotedValue[]): QuotedValue | undefined {
  const [index, count] = recorded.nth;
  const ofKind = live.filter(({ kind }) => kind === recorded.kind);
  const byPlace = ofKind.length === count ? ofKind[index] : undefined;
  if (byPlace && (recorded.in === 'words' || byPlace.after === recorded.after)) return byPlace;
  const byText = ofKind.filter(({ after }) => after === recorded.after);
  return byText.length === 1 ? byText[0] : byPlace;
}
