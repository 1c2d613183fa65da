import { MockllmError } from '../../base/errors.js';
import { LIMITS } from '../../base/limits.js';

/** The keys and indexes that lead from the top of a file to a value. */
export type Path = (string | number)[];

/** A parsed file. Its values are JSON's, plus `Buffer` for bytes that are not text and `bigint` for long integers. */
export interface Source {
  file: string;
  root: unknown;
  /** The line on which the value at a path starts, if there is such a value. */
  lineOf(path: Path): number | undefined;
}

/** A place in a parsed file. Reading it as what it is not throws an error that names the file, line and path. */
export interface Field {
  source: Source;
  path: Path;
  value: unknown;
}

/** Whether a value is a mapping. */
export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !Buffer.isBuffer(value);
}

/** The field under some keys or indexes. Its value is `undefined` where any of them is missing. */
export function at(field: Field, ...steps: Path): Field {
  let value = field.value;
  for (const step of steps) {
    if (typeof step === 'number') value = Array.isArray(value) ? value[step] : undefined;
    else value = isMapping(value) ? value[step] : undefined;
  }
  return { source: field.source, path: [...field.path, ...steps], value };
}

/** Whether the field is a mapping with this key. */
export function has(field: Field, key: string): boolean {
  return isMapping(field.value) && Object.hasOwn(field.value, key);
}

/** One line about a field, placed at its own line or, if it is missing, at that of its nearest parent. */
export function located({ source, path }: Field, problem: string): string {
  let line: number | undefined;
  for (let depth = path.length; depth >= 0; depth--) line ??= source.lineOf(path.slice(0, depth));
  return `${source.file}:${line ?? 1}: ${path.join('.').replace(/\s/g, ' ')} ${problem}`;
}

/** Refuses the file because a field is not what its format puts there. */
export function refuse(field: Field, expected: string): never {
  throw new MockllmError(located(field, field.value === undefined ? 'is missing' : `must be ${expected}`));
}

/** The elements of a list; none for a missing one. */
export function list(field: Field): Field[] {
  return [...items(field)];
}

/** The same one at a time, so that those of a large file need not all be in memory. */
export function* items(field: Field): Generator<Field> {
  const all = field.value ?? [];
  if (!Array.isArray(all)) refuse(field, 'a list');
  for (const index of all.keys()) yield at(field, index);
}

/** A scalar as text. Bytes that are not UTF-8 are read as Latin-1, as in an HTTP header. */
export function text(field: Field): string {
  const { value } = field;
  if (Buffer.isBuffer(value)) return value.toString('latin1');
  return value === undefined || typeof value === 'object' ? refuse(field, 'text') : String(value);
}

/** Text or binary as bytes; none for a missing value. */
export function bytes(field: Field): Buffer {
  return Buffer.isBuffer(field.value) ? field.value : Buffer.from(field.value == null ? '' : text(field));
}

const ALPHABETS = { base64: /^[\w+/\s-]*(?:=\s*){0,2}$/, hex: /^[0-9a-f]*$/i };

/** Whether text is written in an encoding. `Buffer.from` would skip or stop at what is not. */
export function isEncoded(value: unknown, encoding: keyof typeof ALPHABETS): value is string {
  return typeof value === 'string' && ALPHABETS[encoding].test(value) && (encoding !== 'hex' || value.length % 2 === 0);
}

/** The bytes that base64 or hex text stands for. */
export function decoded(field: Field, encoding: keyof typeof ALPHABETS): Buffer {
  return isEncoded(field.value, encoding) ? Buffer.from(field.value, encoding) : refuse(field, encoding);
}

/** A body that its recorder kept as parsed JSON, written out compactly with every digit of its integers. */
export function json(field: Field): Buffer {
  const write = (value: unknown, depth: number): string => {
    if (depth > LIMITS.nesting) refuse(field, `nested at most ${LIMITS.nesting} deep`);
    if (Array.isArray(value)) return `[${value.map((item) => write(item, depth + 1)).join(',')}]`;
    if (!isMapping(value)) return typeof value === 'bigint' ? String(value) : JSON.stringify(value);
    const members = Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}:${write(item, depth + 1)}`);
    return `{${members.join(',')}}`;
  };
  return Buffer.from(write(field.value, 0));
}
