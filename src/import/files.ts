import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { MockllmError, messageOf } from '../base/errors.js';
import { entriesOf } from '../cassette/cassette.js';
import { normalize, splitDocuments } from '../cassette/documents.js';
import { editCassette } from '../cassette/write.js';
import type { MatchRules } from '../request/rules.js';
import { convert } from './convert.js';
import { readForeign } from './formats/index.js';

/** What became of one file. */
export interface Imported {
  source: string;
  format: string;
  file: string;
  exchanges: number;
  /** What was left out, and why. */
  skipped: string[];
}

/** The cassette that each file becomes. Files from different folders keep their places below the one that they share. */
export function targetsOf(sources: string[], out: string, rules: MatchRules): Map<string, string> {
  const { redactor } = rules.secrets;
  let root = dirname(resolve(sources[0] ?? ''));
  for (const source of sources) while (relative(root, source).startsWith(`..${sep}`)) root = dirname(root);
  const taken = new Set<string>();
  return new Map(
    [...new Set(sources)].map((source) => {
      // A name that starts with a dot, or the config file's, would not be loaded.
      const name = redactor
        .text(relative(root, source).replace(/\.(ya?ml|json|har)(\.gz)?$/i, ''))
        .replace(/(?<=^|[\\/])(\.|(?=(mockllm|node_modules)($|[\\/])))|[:*?"<>|\p{Cc}]/gu, '_');
      let free = name;
      for (let nth = 2; taken.has(free.toLowerCase()); nth++) free = `${name}-${nth}`;
      taken.add(free.toLowerCase());
      return [source, join(out, `${free}.yaml`)];
    }),
  );
}

/** Converts another recorder's file into a cassette. */
export async function importFile(
  source: string,
  file: string,
  { rules, force, all }: { rules: MatchRules; force?: boolean; all?: boolean },
): Promise<Imported> {
  try {
    const foreign = readForeign(readFileSync(source), source);
    const exists = existsSync(file);
    if (exists && realpathSync(file) === realpathSync(source))
      throw new MockllmError(`${source}: its cassette would take its place; name another folder with --out`);
    if (exists && !force) throw new MockllmError(`${source}: ${file} exists; pass --force to replace it`);
    const converted = await convert(foreign, rules, all);
    const skipped = [...foreign.skipped, ...converted.skipped.map((why) => `${source}: ${why}`)];
    if (converted.exchanges.length === 0)
      throw new MockllmError(`${source}: holds no exchange to import${skipped[0] ? ` (${skipped[0]})` : ''}`);
    const remove = exists ? entriesOf(splitDocuments(normalize(readFileSync(file)))).map(({ id }) => id) : [];
    await editCassette(file, [{ add: converted.exchanges, remove }]);
    return { source, format: foreign.format, file, exchanges: converted.exchanges.length, skipped };
  } catch (error) {
    throw (error as NodeJS.ErrnoException).syscall ? new MockllmError(`${source}: ${messageOf(error)}`) : error;
  }
}
