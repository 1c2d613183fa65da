import { LIMITS } from '../base/limits.js';
import { InvalidValue } from '../base/validate.js';

/** Numbers as text, with a run of one value as `1x3`. */
export function packRuns(numbers: number[]): string {
  const runs: string[] = [];
  for (let start = 0, end = 1; start < numbers.length; start = end++) {
    while (numbers[end] === numbers[start]) end++;
    runs.push(end - start > 1 ? `${numbers[start]}x${end - start}` : `${numbers[start]}`);
  }
  return runs.join(' ');
}

/** A word that is neither a number nor a run. */
const NO_RUN = /(?<!\S)(?!\d{1,9}(?:\.\d+)?(?:x\d+)?(?!\S))\S+/;

/** The numbers in the text of a `wire` field. */
export function unpackRuns(field: string, text = ''): number[] {
  const wrong = NO_RUN.exec(text)?.[0].slice(0, 30);
  if (wrong)
    throw new InvalidValue(['wire', field], `"${wrong}" is not a number below a billion, or a run such as 1x3`);
  const numbers: number[] = [];
  for (const run of text.match(/\S+/g) ?? []) {
    const times = run.indexOf('x');
    const end = numbers.length + (times < 0 ? 1 : Number(run.slice(times + 1)));
    if (end > LIMITS.frames) throw new InvalidValue(['wire', field], `more than ${LIMITS.frames} frames`);
    const value = Number(times < 0 ? run : run.slice(0, times));
    while (numbers.length < end) numbers.push(value);
  }
  return numbers;
}
