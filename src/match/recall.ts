import { type Entry, systemHolder } from '../cassette/cassette.js';
import { REDACTED } from '../secrets/redactor.js';
import { looksRandom } from '../secrets/shapes.js';
import type { Query } from './query.js';
import type { Recorded } from './recorded.js';
import type { Shelf } from './shelf.js';
import { wordsOf } from './words.js';

/** A stored text that has lost secrets: the parts around them, and the digests of the requests that held it. */
interface Template {
  parts: string[];
  digests: Set<string | undefined>;
}

/** The words that stand between a template's parts in a text, if the text is otherwise the same. */
function gapsIn(text: string, [first = '', ...rest]: string[]): string[] {
  if (!text.startsWith(first)) return [];
  let at = first.length;
  const gaps: string[] = [];
  for (const [index, part] of rest.entries()) {
    const end = index === rest.length - 1 ? text.length - part.length : text.indexOf(part, at + 1);
    if (end <= at || !text.startsWith(part, end)) return [];
    gaps.push(text.slice(at, end));
    at = end + part.length;
  }
  return gaps.every((gap) => /^[!-~]+$/.test(gap)) ? gaps : [];
}

function templatesOf(entries: Entry[], textsOf: (entry: Entry) => string[]): Template[] {
  const templates = new Map<string, Template>();
  for (const entry of entries) {
    for (const text of textsOf(entry).filter((one) => one.includes(REDACTED))) {
      const template = templates.get(text) ?? { parts: text.split(REDACTED), digests: new Set() };
      templates.set(text, template);
      template.digests.add(entry.head.wire?.digest);
    }
  }
  return [...templates.values()];
}

/**
 * A recording may have lost a credential that this run has not seen, or not yet, since another client held it. The
 * recording itself then says that the word in that place is a secret.
 */
export class Recall {
  readonly #recorded: Recorded;
  readonly #templates = new WeakMap<Shelf, { words: Template[]; systems: Template[] }>();

  constructor(recorded: Recorded) {
    this.#recorded = recorded;
  }

  /** The words of a request that stand where a recording has a secret: random ones, or any if it is that very request. */
  secretsIn(query: Query, shelf: Shelf): string[] {
    const { words, systems } = this.#of(shelf);
    const found = (texts: string[], templates: Template[]): string[] =>
      templates.flatMap(({ parts, digests }) =>
        texts.flatMap((text) => gapsIn(text, parts)).filter((gap) => looksRandom(gap) || digests.has(query.digest)),
      );
    const isKnown = words.length === 0 || shelf.withWords(query.exactKey) !== undefined;
    const said = isKnown ? [] : query.position.words.flatMap((text) => [text, query.mask(text)]);
    const system = systems.length === 0 ? [] : [query.position.system, query.maskedSystem];
    return [...(isKnown ? [] : found(said, words)), ...found(system, systems)];
  }

  #of(shelf: Shelf): { words: Template[]; systems: Template[] } {
    let templates = this.#templates.get(shelf);
    if (!templates) {
      const entries = shelf.entries.filter((entry) => entry.bytes.includes(REDACTED) && entry.hint.wire);
      const withMasked = (entry: Entry, texts: string[]): string[] =>
        texts.flatMap((text) => (text.includes(REDACTED) ? [text, this.#recorded.mask(entry, text)] : []));
      templates = {
        words: templatesOf(entries, (entry) => withMasked(entry, wordsOf(entry.hint))),
        systems: templatesOf(entries, (entry) => withMasked(entry, [systemHolder(entry)?.head.request?.system ?? ''])),
      };
      this.#templates.set(shelf, templates);
    }
    return templates;
  }
}
