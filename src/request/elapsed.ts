import { wordsIn } from './labels.js';

// An elapsed time differs from run to run. A timeout, or the length of a flight or a song, is content.

/** A number, with its unit if that is seconds or less. The shell's `time` puts `0m` before it. */
export const SPAN =
  /(?<![\w.](?<!\b0m))\d+(?:\.\d+)?(?:e-\d+)?(?: ?(?:[mnµμu]s|(?:milli|micro|nano)?sec(?:ond)?s?|s)\b)?/y;

/** The units that may end a span or a label, each with how many of it make a second. */
const UNITS: [name: RegExp, perSecond: number][] = [
  [/(?<![a-z])(?:ms|millis?|millisec(?:ond)?s?)$/, 1e3],
  [/(?:[\d ][uµμ]s|micros?|microsec(?:ond)?s?)$/, 1e6],
  [/(?<![a-z])(?:ns|nanos?|nanosec(?:ond)?s?)$/, 1e9],
  [/(?<![a-z])(?:s|sec(?:ond)?s?)$/, 1],
];

/** Anything longer is a matter of minutes. */
const MOST_SECONDS = 120;

const SETTING = /\b(?:timeout|ttl|interval|limit|max|min|delay|wait|every|retry|expir\w*|minute|hour|day|week)\b/;
const STOPWATCH = /\b(?:elapsed|took|latency|wall time)$/;
const DURATION = /time\b|\b(?:elapsed|duration|took|latency)\b/;

const perSecondOf = (text: string): number | undefined => UNITS.find(([name]) => name.test(text))?.[1];

/** Whether a span that matches `SPAN` is short enough to be an elapsed time. With no unit it may be milliseconds. */
export function isBrief(span: string, label: string): boolean {
  const perSecond = perSecondOf(span) ?? perSecondOf(wordsIn(label).join(' ')) ?? 1e3;
  return Number.parseFloat(span) / perSecond < MOST_SECONDS;
}

/** Whether a span that matches `SPAN` was measured, as its unit, its precision or its label shows. */
export function isMeasured(span: string, label: string): boolean {
  const words = wordsIn(label).join(' ');
  // Codex gives this beside a command's time. It only measures the output, whose folder may be longer or shorter.
  if (words === 'original token count') return true;
  if (SETTING.test(words)) return false;
  const [ownUnit, labelUnit] = [perSecondOf(span), perSecondOf(words)];
  if (ownUnit) return ownUnit > 1 || span.includes('.') || DURATION.test(words) || /\b(?:in|after)$/.test(words);
  if (labelUnit) return labelUnit === 1e3 || DURATION.test(words);
  return STOPWATCH.test(words) || (DURATION.test(words) && /\.\d{3}/.test(span));
}
