import { MB } from '../../base/limits.js';
import { pageHtml } from './html.js';
import type { Inspected } from './inspected.js';
import { Inspection } from './inspection.js';
import { SHARED } from './model.js';
import { rankOf } from './verdict.js';

/** A report lists everything, and holds the details of as many as fit these limits. */
const EXCHANGES = { count: 1000, characters: 8 * MB };
const RECORDINGS = { count: 500, characters: 3 * MB };

/** Shorter texts are not worth sharing. */
const SHORTEST_SHARED = 24;

/** Writes JSON in which each long text is a reference to one shared copy. */
class Packer {
  readonly #indexes = new Map<string, number>();
  #size = 0;

  pack(value: unknown): string {
    const json = JSON.stringify(value, (_, inner: unknown) => (typeof inner === 'string' ? this.#share(inner) : inner));
    this.#size += json.length;
    return json;
  }

  /** An object of the details of some ids, taken in order until a limit is reached. */
  packWithin(limits: typeof EXCHANGES, ids: number[], detail: (id: number) => unknown): string {
    const full = this.#size + limits.characters;
    const members: string[] = [];
    for (const id of ids.slice(0, limits.count)) {
      if (this.#size >= full) break;
      members.push(`"${id}":${this.pack(detail(id) ?? null)}`);
    }
    return `{${members.join()}}`;
  }

  get texts(): string {
    return JSON.stringify([...this.#indexes.keys()]);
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
  const exchanges = packer.packWithin(EXCHANGES, gravestFirst, (id) => {
    const detail = inspection.exchange(id);
    if (detail?.recording !== undefined) linked.push(detail.recording);
    return detail;
  });
  const all = cassettes.flatMap((cassette) => cassette.exchanges.map(({ id }) => id));
  const wanted = [...new Set([...linked, ...unused, ...all])];
  const recordings = packer.packWithin(RECORDINGS, wanted, (id) => inspection.recording(id));
  const lists = packer.pack({ run, rows, cassettes, unused }).slice(1, -1);
  const json = `{${lists},"exchanges":${exchanges},"recordings":${recordings},"texts":${packer.texts}}`;
  return pageHtml()
    .replace("connect-src 'self'", "connect-src 'none'")
    .replace(SLOT, () => SLOT + json.replaceAll('<', '\\u003c'));
}
