import { MB } from '../../base/limits.js';
import { pageHtml } from './html.js';
import type { Inspected } from './inspected.js';
import { Inspection } from './inspection.js';
import { type Resources, SHARED } from './model.js';
import { rankOf } from './verdict.js';

/** A report lists everything, and holds the details of as many as fit these limits. */
const EXCHANGES = { count: 1000, characters: 8 * MB };
const RECORDINGS = { count: 500, characters: 3 * MB };

/** Shorter texts are not worth sharing. */
const SHORTEST_SHARED = 24;

/** Collects the JSON of a `Report`, in which each long text is a reference to one shared copy. */
class Packer {
  readonly #indexes = new Map<string, number>();
  readonly #members: string[] = [];
  #size = 0;

  add<Path extends keyof Resources>(path: Path, value: Resources[Path] | undefined): void {
    const json = JSON.stringify(value ?? null, (_, inner) => (typeof inner === 'string' ? this.#share(inner) : inner));
    this.#size += json.length;
    this.#members.push(`"${path}":${json}`);
  }

  /** Yields ids in order, until what has been added for them reaches a limit. */
  *within(limits: typeof EXCHANGES, ids: number[]): Generator<number> {
    const full = this.#size + limits.characters;
    for (const id of ids.slice(0, limits.count)) if (this.#size < full) yield id;
  }

  get json(): string {
    return `{"resources":{${this.#members.join()}},"texts":${JSON.stringify([...this.#indexes.keys()])}}`;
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

const SLOT = '<script type="application/json" id="report">';

/** A run as one self-contained HTML file. Where details must be left out, those of what went wrong are kept. */
export function renderReport(session: Inspected): string {
  const inspection = new Inspection(session);
  const packer = new Packer();
  const run = inspection.run();
  const rows = session.journal.traces().map((trace) => inspection.row(trace));
  const cassettes = inspection.cassettes();
  const unused = inspection.unused();
  const gravestFirst = rows.toSorted((a, b) => rankOf(a) - rankOf(b)).map(({ id }) => id);
  const linked: number[] = [];
  for (const id of packer.within(EXCHANGES, gravestFirst)) {
    const detail = inspection.exchange(id);
    if (detail?.recording !== undefined) linked.push(detail.recording);
    packer.add(`exchanges/${id}`, detail);
  }
  const all = cassettes.flatMap((cassette) => cassette.exchanges.map(({ id }) => id));
  const wanted = [...new Set([...linked, ...unused, ...all])];
  for (const id of packer.within(RECORDINGS, wanted)) packer.add(`recordings/${id}`, inspection.recording(id));
  packer.add('update', { run, rows, more: false });
  packer.add('cassettes', cassettes);
  packer.add('unused', unused);
  return pageHtml()
    .replace("connect-src 'self'", "connect-src 'none'")
    .replace(SLOT, () => SLOT + packer.json.replaceAll('<', '\\u003c'));
}
