import { digest } from '../base/digest.js';
import { REDACTED, type Redactor } from '../secrets/redactor.js';
import { readAbridged } from './abridge.js';
import { mask, type RunValues } from './masks.js';

// The keys under which recordings are indexed. They only find candidates: `match/compare.ts` decides.

/** A longer message stands in a key as its digest. Format 1 abridged messages from this length. */
const LONG = 8000;

/** What stands for a message, live or stored, when it is looked up unmasked. */
export function exactForm(text: string): string {
  return readAbridged(text)?.raw ?? (text.length > LONG ? digest(text) : text);
}

/** The key under which requests with these words at this step are found. */
export function keyOf(step: number, forms: string[]): string {
  return `${step} ${forms.length}\0${forms.join('\0')}`;
}

/**
 * The keys of some words once redacted and masked, the most literal first: with vars and dates as content, with dates
 * as content, and with everything masked. So a path or date that only happened to be the run's own still matches itself.
 */
export function maskedKeys(step: number, words: string[], run: RunValues, redactor: Redactor): string[] {
  const timeless = { ...run, moment: undefined };
  const bare = { ...timeless, vars: {} };
  const forms = words.map((text): string[] => {
    const abridged = readAbridged(text);
    if (abridged) return [abridged.undated, abridged.undated, abridged.masked];
    // A number that was redacted may be stored with quotes or without.
    const redacted = redactor.text(text);
    const clean = text.length > LONG ? redacted : redacted.replaceAll(`"${REDACTED}"`, REDACTED);
    const masked = mask(clean, run);
    if (masked === clean) return [digest(masked)];
    const dated = /‹(date|time)›/.test(masked) ? mask(clean, timeless) : masked;
    const literal = Object.keys(run.vars).length > 0 ? mask(clean, bare) : dated;
    return literal === masked ? [digest(masked)] : [literal, dated, masked].map((form) => digest(form));
  });
  const keyAt = (level: number): string =>
    keyOf(
      step,
      forms.map((levels) => levels[level] ?? levels[0] ?? ''),
    );
  return [...new Set([0, 1, 2].map(keyAt))];
}

/** The words of a text that are no ids, numbers or per-run values. */
export function plainWordsIn(text: string, run: RunValues): string[] {
  const isPlain = (token: string): boolean => token.length < 16 && !/[\d‹]|.\p{Lu}/u.test(token);
  return (mask(text, run).match(/[\p{L}\p{N}_‹›-]+/gu) ?? []).filter(isPlain);
}

/** The key of the plain words alone, in any order. It finds a request whose ids have changed, or whose JSON is spelled anew. */
export function looseKey(step: number, words: string[], run: RunValues): string {
  const formOf = (text: string): string => plainWordsIn(text, run).sort().join(' ');
  return digest(keyOf(step, words.map(formOf)));
}
