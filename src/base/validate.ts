import * as v from 'valibot';
import { MockllmError } from './errors.js';
import { didYouMean, oneLine } from './text.js';

/** A path as an error shows it. It is never truncated: a key may hold a secret, and redaction would miss half of one. */
const shownPath = (path: string): string => (path.length > 200 ? 'a very long key' : oneLine(path, 200));

/** A value that fails its schema, with the path to the fault. */
export class InvalidValue extends MockllmError {
  readonly path: (string | number)[];

  constructor(path: (string | number)[], cause: string) {
    super(path.length > 0 ? `${shownPath(path.join('.'))}: ${cause}` : cause);
    this.path = path;
  }
}

/** A wrong value as an error shows it. A long one may hold a secret, so it is not quoted, even in part. */
const shown = (received: string): string => (received.length > 20 ? 'longer text' : oneLine(received));

/** An object with only these keys. An unknown key is an error that suggests the nearest. */
export function only<const Entries extends v.ObjectEntries>(entries: Entries) {
  return v.strictObject(entries, ({ expected, input, received }) => {
    if (expected === 'never') return `unknown key${didYouMean(String(input), Object.keys(entries))}`;
    return expected === 'Object' ? `expected a mapping, got ${shown(received)}` : 'is required';
  });
}

/** A number within bounds. People sometimes quote numbers, so its text is accepted too. */
export function numeric(least: number, most = Number.MAX_SAFE_INTEGER, whole = true) {
  const message = ({ received }: { received: string }): string =>
    `expected a ${whole ? 'whole ' : ''}number ${most === Number.MAX_SAFE_INTEGER ? `of ${least} or more` : `from ${least} to ${most}`}, got ${shown(received)}`;
  return v.pipe(
    v.union([v.number(), v.pipe(v.string(), v.regex(/^\d+(\.\d+)?$/, message))], message),
    v.transform(Number),
    v.check((value) => value >= least && value <= most && (!whole || Number.isInteger(value)), message),
  );
}

/** True or false, quoted or not, in YAML's old spellings too. */
export const flag = v.pipe(
  v.union(
    [
      v.boolean(),
      v.pipe(v.string(), v.regex(/^([Tt]rue|TRUE|[Ff]alse|FALSE|yes|no|on|off)$/, 'expected true or false')),
    ],
    'expected true or false',
  ),
  v.transform((value) => value === true || /^(true|yes|on)$/i.test(String(value))),
);

/** The value as its schema reads it. Of the ways in which a union can fail, the deepest is reported. */
export function validate<Output>(schema: v.GenericSchema<unknown, Output>, value: unknown): Output {
  const result = v.safeParse(schema, value, { abortEarly: true });
  if (result.success) return result.output;
  const path: (string | number)[] = [];
  let issue: v.BaseIssue<unknown> = result.issues[0];
  for (let next: v.BaseIssue<unknown> | undefined = issue; next; next = next.issues?.find((inner) => inner.path)) {
    issue = next;
    path.push(...(issue.path ?? []).map(({ key }) => key as string | number));
  }
  const standard = issue.message.startsWith('Invalid ');
  throw new InvalidValue(path, standard ? `expected ${issue.expected}, got ${shown(issue.received)}` : issue.message);
}
