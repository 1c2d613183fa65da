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

/** Calls `take` with each run in the text of a `wire` field. */
export function readRuns(field: string, text: string, take: (value: number, times: number) => void): void {
  const wrong = NO_RUN.exec(text)?.[0].slice(0, 30);
  if (wrong)
    throw new InvalidValue(['wire', field], `"${wrong}" is not a number below a billion, or a run such as 1x3`);
  let total = 0;
  text.match(/\S+/g)?.forEach((run) => {
    const x = run.indexOf('x');
    const times = x < 0 ? 1 : +run.slice(x + 1);
    if (total + times > LIMITS.frames) throw new InvalidValue(['wire', field], `more than ${LIMITS.frames} frames`);
    if (times > 0) take(x < 0 ? +run : +run.slice(0, x), times);
    total += times;
  });
}

/** The numbers in the text of a `wire` field. */
export function unpackRuns(field: string, text = ''): number[] {
  const numbers: number[] = [];
  readRuns(field, text, (value, times) => {
    for (let nth = 0; nth < times; nth++) numbers.push(value);
  });
  return numbers;
}
