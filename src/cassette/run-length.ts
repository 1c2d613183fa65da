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

/** The numbers in the text of a `wire` field. */
export function unpackRuns(field: string, text = ''): number[] {
  const numbers: number[] = [];
  for (const run of text.match(/\S+/g) ?? []) {
    const [, value, count = 1] = /^(\d{1,9}(?:\.\d+)?)(?:x(\d+))?$/.exec(run) ?? [];
    if (value === undefined)
      throw new InvalidValue(
        ['wire', field],
        `"${run.slice(0, 30)}" is not a number below a billion, or a run such as 1x3`,
      );
    if (numbers.length + Number(count) > LIMITS.frames) {
      throw new InvalidValue(['wire', field], `more than ${LIMITS.frames} frames`);
    }
    for (let i = Number(count); i > 0; i--) numbers.push(Number(value));
  }
  return numbers;
}
