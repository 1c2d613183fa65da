import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join, sep } from 'node:path';
import { MockllmError, messageOf, Refusal } from '../base/errors.js';
import { oneLine } from '../base/text.js';
import { Cassette, readCassette } from './cassette.js';

/** The name of the config file, which is no cassette. */
export const CONFIG_FILE = 'mockllm.yaml';

/** Up to this many edited recordings are checked at start-up. More are a formatter's work, and checking them would be slow. */
const FEW_EDITED = 200;

const EXTENSION = /\.ya?ml$/i;

/** A cassette on disk. */
export interface CassetteFile {
  name: string;
  file: string;
  /** It was asked for by name, and does not exist yet. */
  absent?: boolean;
}

function findIn(folder: string, prefix: string, found: CassetteFile[]): void {
  const children = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  const base = folder.endsWith(sep) ? folder : folder + sep;
  for (const child of children) {
    const { name } = child;
    if (name.startsWith('.') || name === 'node_modules' || name === CONFIG_FILE) continue;
    if (child.isDirectory()) findIn(base + name, `${prefix}${name}/`, found);
    else if (EXTENSION.test(name)) found.push({ name: prefix + name.replace(EXTENSION, ''), file: base + name });
  }
}

/** The cassettes in some folders and files. A path that does not exist is an error, unless `mayBeMissing`. */
export function findCassettes(paths: string[], mayBeMissing = false): CassetteFile[] {
  const found: CassetteFile[] = [];
  for (const path of paths) {
    const named = { name: basename(path).replace(EXTENSION, ''), file: join(path) };
    try {
      if (statSync(path).isDirectory()) findIn(join(path), '', found);
      else found.push(named);
    } catch (error) {
      const missing = (error as NodeJS.ErrnoException).code === 'ENOENT';
      if (!missing || !mayBeMissing)
        throw new MockllmError(
          missing
            ? `${path} does not exist; create it, or name another cassette path`
            : `cannot read ${path}: ${messageOf(error)}`,
        );
      if (EXTENSION.test(path)) found.push({ ...named, absent: true });
    }
  }
  return paths.length > 1 ? [...new Map(found.map((one) => [one.file, one])).values()] : found;
}

/**
 * Reads cassettes. Edited recordings are checked now if there are no more than `most`, and otherwise when they are used
 * or asked about.
 */
export function loadCassettes(files: CassetteFile[], most = FEW_EDITED): Cassette[] {
  const cassettes = files.map(({ name, file, absent }) => {
    if (absent) return Object.assign(new Cassette(name, file), { absent });
    try {
      return readCassette(name, file, readFileSync(file), most === Number.POSITIVE_INFINITY);
    } catch (error) {
      return Object.assign(new Cassette(name, file), { fault: `${file}: ${messageOf(error)}` });
    }
  });
  if (cassettes.reduce((sum, { unchecked }) => sum + unchecked.length, 0) > most) return cassettes;
  return cassettes.map((one) => (one.unchecked.length > 0 ? readCassette(one.name, one.file, one.bytes, true) : one));
}

/** A file beside a cassette that is never loaded as one. */
export function hiddenSibling(file: string, extension: string): string {
  return join(dirname(file), `.${basename(file)}.${extension}`);
}

/** A cassette name from a client. It never leads outside the folder, or to a file that would not be loaded. */
export function checkName(name: string): string {
  const bare = name.replace(EXTENSION, '');
  const bad = (part: string): boolean =>
    !/^[^.\\:\p{Cc}][^\\:\p{Cc}]*$/u.test(part) ||
    part === 'node_modules' ||
    `${part}.yaml` === CONFIG_FILE ||
    Buffer.byteLength(part) > 200;
  if (!bare.split('/').some(bad)) return bare;
  throw new Refusal(
    400,
    `"${oneLine(name, name.length)}" is not a cassette name: use a path inside the cassette folder, with no part that starts with a dot or holds \\ or :`,
  );
}

/** Text as a part of a file name that every system accepts. */
export function slug(text: string, most = 60): string {
  const words =
    text
      .slice(0, 400)
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu) ?? [];
  const name = [...words.join('-')].slice(0, most).join('').replace(/-$/, '');
  return /^(con|prn|aux|nul|com\d|lpt\d|mockllm)?$/.test(name) ? `${name || 'conversation'}-1` : name;
}
