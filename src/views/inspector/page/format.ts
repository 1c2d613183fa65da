import { applyEdits, format } from 'jsonc-parser';
import { parseJson } from '../../../base/json.js';
import { totalUsage } from '../../../journal/total-usage.js';
import type { Usage } from '../../../protocols/dialect.js';
import type { Row } from '../model.js';

/** A whole number with separators. */
export const number = (value: number): string => value.toLocaleString('en-US');

/** A count with its noun: "1 frame", "1,200 frames". */
export const counted = (value: number, noun: string): string => `${number(value)} ${noun}${value === 1 ? '' : 's'}`;

/** Milliseconds, in the unit that suits them. */
export const duration = (ms: number): string =>
  ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;

const compact = new Intl.NumberFormat('en-US', { notation: 'compact' });
const money = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });

/** A cost. Providers name no currency, so none is shown. */
export const cost = (value: number): string => money.format(value);

/** Tokens in and out, and the cost if it was reported. */
export function usageText(usage: Usage | undefined): string {
  const { input, output, cost: paid } = usage ?? {};
  const tokens =
    (input ?? output) !== undefined && `${compact.format(input ?? 0)} in, ${compact.format(output ?? 0)} out`;
  return [tokens, paid !== undefined && `cost ${cost(paid)}`].filter(Boolean).join(' · ');
}

/** The usage of some exchanges together. What none reported stays absent. */
export const totalOf = (rows: Row[]): Usage => totalUsage(rows.map(({ usage }) => usage));

/** Whether some texts hold, between them, every word of a search. */
export function searcher(search: string): (texts: (string | number | undefined)[]) => boolean {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (texts) => {
    const all = words.length > 0 ? texts.join(' ').toLowerCase() : '';
    return words.every((word) => all.includes(word));
  };
}

/** A text with its JSON, if that is what it is, spread over lines. Only the spacing changes. */
export const laidOut = (text: string): string =>
  /^[[{]/.test(text) && text.length < 20_000 && parseJson(text) !== undefined
    ? applyEdits(text, format(text, undefined, { insertSpaces: true, tabSize: 2 }))
    : text;
