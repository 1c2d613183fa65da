import { pageHtml } from './html.js';
import { type Resources, SHARED } from './model.js';

/** Shorter texts are not worth sharing. */
const SHORTEST_SHARED = 24;

const SLOT = '<script type="application/json" id="report">';

/** How many resources of one kind a page may hold, and about how much text. */
export interface Limits {
  count: number;
  characters: number;
}

/** Makes a page that holds its own data. Each long text in that is a reference to one shared copy. */
export class Packer {
  readonly #indexes = new Map<string, number>();
  readonly #members: string[] = [];
  #size = 0;

  add<Path extends keyof Resources>(path: Path, value: Resources[Path] | undefined): void {
    const json = JSON.stringify(value ?? null, (_, inner) => (typeof inner === 'string' ? this.#share(inner) : inner));
    this.#size += json.length;
    this.#members.push(`"${path}":${json}`);
  }

  /** Yields ids in order, until what has been added for them reaches a limit. */
  *within<Id>(limits: Limits, ids: Id[]): Generator<Id> {
    const full = this.#size + limits.characters;
    for (const id of ids.slice(0, limits.count)) if (this.#size < full) yield id;
  }

  get html(): string {
    const json = `{"resources":{${this.#members.join()}},"texts":${JSON.stringify([...this.#indexes.keys()])}}`;
    return pageHtml()
      .replace("connect-src 'self'", "connect-src 'none'")
      .replace(SLOT, () => SLOT + json.replaceAll('<', '\\u003c'));
  }

  #share(text: string): string {
    if (text.length < SHORTEST_SHARED && !text.startsWith(SHARED)) return text;
    if (!this.#indexes.has(text)) {
      this.#indexes.set(text, this.#indexes.size);
      this.#size += text.length;
    }
    return `${SHARED}${this.#indexes.get(text)}`;
  }
}
