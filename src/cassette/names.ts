import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { digest } from '../base/digest.js';

// A cassette is saved as `<name>.yaml` where every file system can hold that and tell it from the others. Any other
// name is saved as `<what can be spelled>~<digest of the name>.yaml`, and is found again by that digest alone.

const FORBIDDEN = /[*?"<>|]/g;
/** Windows' devices, with any extension, and what mockllm would not load where case is ignored. */
const RESERVED = /^(?=(con|prn|aux|nul|com[\d¹²³]|lpt[\d¹²³]|conin\$|conout\$) *(\.|$)|(mockllm|node_modules)$)/i;
const LONGEST_PART = 200;

/** The digest that ends a cassette's file name when its own name is not a portable one. */
export const tagFor = (name: string): string => digest(name);

/** The digest that ends the name of a file, if one does. */
export const tagIn = (fileName: string): string | undefined => /~([\da-f]{12})$/.exec(fileName)?.[1];

/** The name of the file in which version 0.1.0 saved a cassette. Several names may have had the same one. */
export const formerFileName = (name: string): string => name.replace(FORBIDDEN, '_').normalize();

/** One part of a path, as every file system can hold it. */
function portable(part: string): string {
  const spelled = part.normalize().replace(FORBIDDEN, '_').replace(/[. ]$/, '_').replace(RESERVED, '_');
  const bytes = Buffer.from(spelled);
  return bytes.length > LONGEST_PART ? bytes.toString('utf8', 0, LONGEST_PART).replace(/[\uFFFD. ]$/, '_') : spelled;
}

/** What a file system that ignores case and accents' encoding makes of a name. */
const folded = (name: string): string => name.normalize().toUpperCase().toLowerCase();

/** Gives new cassettes their files in a folder. */
export class FileNames {
  readonly #folder: string;
  /** For each folder, the spelling of each name that is on disk or has been given out. */
  readonly #spellings = new Map<string, Map<string, string>>();

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** The spelling that a folder already has for a name, or else this one, which it has from now on. */
  #claim(folder: string, name: string): string {
    let known = this.#spellings.get(folder);
    if (!known) {
      known = new Map((existsSync(folder) ? readdirSync(folder) : []).map((child) => [folded(child), child]));
      this.#spellings.set(folder, known);
    }
    const spelling = known.get(folded(name)) ?? name;
    known.set(folded(name), spelling);
    return spelling;
  }

  /** The file for a name, and that file's own name as a cassette. `shown` is the name without its secrets. */
  fileFor(name: string, shown: string): { name: string; file: string } {
    const parts = shown.split('/').map(portable);
    const last = parts.pop();
    const folders: string[] = [];
    for (const part of parts) folders.push(this.#claim(join(this.#folder, ...folders), part));
    const spelled = [...folders, last].join('/');
    const isOwn =
      spelled.normalize() === name &&
      this.#claim(join(this.#folder, ...folders), `${last}.yaml`).normalize() === `${last}.yaml`;
    const own = isOwn ? spelled : `${spelled}~${tagFor(name)}`;
    return { name: own, file: join(this.#folder, `${own}.yaml`) };
  }
}
