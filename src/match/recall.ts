import { type Entry, systemHolder } from '../cassette/cassette.js';
import type { LiveRequest } from '../request/live-request.js';
import { wordsOf } from '../request/words.js';
import { REDACTED } from '../secrets/redactor.js';
import { looksRandom } from '../secrets/shapes.js';
import type { RecordingIndex } from './recording-index.js';
import type { StoredRequests } from './stored-requests.js';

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
  readonly #stored: StoredRequests;
  readonly #templates = new WeakMap<RecordingIndex, { words: Template[]; systems: Template[] }>();

  constructor(stored: StoredRequests) {
    this.#stored = stored;
  }

  /** The words of a request that stand where a recording has a secret: random ones, or any if it is that very request. */
  secretsIn(live: LiveRequest, recordings: RecordingIndex): string[] {
    const { words, systems } = this.#of(recordings);
    const found = (texts: string[], templates: Template[]): string[] =>
      templates.flatMap(({ parts, digests }) =>
        texts.flatMap((text) => gapsIn(text, parts)).filter((gap) => looksRandom(gap) || digests.has(live.digest)),
      );
    const isKnown = words.length === 0 || recordings.withWords(live.exactKey) !== undefined;
    const said = isKnown ? [] : live.position.words.flatMap((text) => [text, live.mask(text)]);
    const system = systems.length === 0 ? [] : [live.position.system, live.maskedSystem];
    return [...(isKnown ? [] : found(said, words)), ...found(system, systems)];
  }

  #of(recordings: RecordingIndex): { words: Template[]; systems: Template[] } {
    let templates = this.#templates.get(recordings);
    if (!templates) {
      const entries = recordings.entries.filter((entry) => entry.bytes.includes(REDACTED) && entry.hint.wire);
      const withMasked = (entry: Entry, texts: string[]): string[] =>
        texts.flatMap((text) => (text.includes(REDACTED) ? [text, this.#stored.mask(entry, text)] : []));
      templates = {
        words: templatesOf(entries, (entry) => withMasked(entry, wordsOf(entry.hint))),
        systems: templatesOf(entries, (entry) => withMasked(entry, [systemHolder(entry)?.head.request?.system ?? ''])),
      };
      this.#templates.set(recordings, templates);
    }
    return templates;
  }
}
