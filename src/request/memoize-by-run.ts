import { LRUCache } from 'lru-cache';
import { digest } from '../base/digest.js';
import { lazy } from '../base/lazy.js';
import { MB } from '../base/limits.js';
import { type RunValues, runKey } from './masks.js';

type Masking<Options extends unknown[], Result> = (text: string, run: RunValues, ...options: Options) => Result;

/** Which times of day count as the present one changes with the clock, so a result is reused only within a minute. */
const MINUTE = 60_000;

/**
 * A function that reads a text's per-run values, and remembers its latest results. Each step of a conversation
 * repeats the texts of those before it. The results are shared, so nobody may change them. `bytesOf` estimates their size.
 */
export function memoizeByRun<Options extends (number | boolean)[], Result extends object | string>(
  compute: Masking<Options, Result>,
  bytesOf: (result: Result) => number,
): Masking<Options, Result> {
  const results = lazy(
    () => new LRUCache<string, Result>({ maxSize: 16 * MB, sizeCalculation: (one, key) => key.length + bytesOf(one) }),
  );
  return (text, run, ...options) => {
    const minute = run.moment && Math.floor(run.moment.at / MINUTE);
    const key = [digest(text, 32), options, minute, run.moment?.offset, runKey(run), ...run.masks].join('\0');
    const result = results().get(key) ?? compute(text, run, ...options);
    results().set(key, result);
    return result;
  };
}
