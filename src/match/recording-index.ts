import { digest } from '../base/digest.js';
import { pushTo } from '../base/lists.js';
import type { Entry } from '../cassette/cassette.js';
import { exactForm, keyOf, wordsOf } from '../request/words.js';
import type { StoredRequests } from './stored-requests.js';

const lastOf = (key: string): string => key.slice(key.lastIndexOf('\0') + 1);

/** The entries that a request may be answered from, indexed so that finding them does not slow as they grow. */
export class RecordingIndex {
  readonly entries: Entry[];
  /** Hand-written replies by their marker. */
  readonly scripts = new Map<string, Entry[]>();
  /** Hand-written replies with a `when` and no marker or prompt. */
  readonly rules: Entry[] = [];
  readonly #stored: StoredRequests;
  readonly #exact = new Map<string, Entry[]>();
  readonly #recordings: Entry[] = [];
  /** Recordings by the user's last message. They move to `#exact` when a request first ends that way. */
  readonly #unopened = new Map<string, Entry[]>();
  #byMarker?: Map<string | undefined, Entry[]>;
  readonly #masked = new Map<number, Map<string, Entry[]>>();
  readonly #prompted: Entry[] = [];
  #byPrompt?: Map<string, Entry[]>;
  #byId?: Map<string | undefined, Entry>;

  constructor(entries: Entry[], stored: StoredRequests) {
    this.entries = entries;
    this.#stored = stored;
    for (const entry of entries) {
      if (entry.unread || entry.hint.wire || entry.hint.http !== undefined) {
        this.#recordings.push(entry);
        pushTo(this.#unopened, lastOf(exactForm(entry.glimpse?.trim() ?? wordsOf(entry.hint).at(-1) ?? '')), entry);
      } else if (entry.hint.marker !== undefined) pushTo(this.scripts, entry.hint.marker, entry);
      else if (entry.hint.prompt !== undefined) this.#prompted.push(entry);
      else if (entry.hint.when) this.rules.push(entry);
    }
  }

  /** Recordings with this step and these words. */
  withWords(exactKey: string): Entry[] | undefined {
    const known = this.#exact.get(exactKey);
    if (known) return known;
    const last = lastOf(exactKey);
    for (const entry of this.#unopened.get(last) ?? [])
      pushTo(this.#exact, keyOf(entry.hint.step ?? 0, wordsOf(entry.hint).map(exactForm)), entry);
    this.#unopened.delete(last);
    return this.#exact.get(exactKey);
  }

  /** Recordings with this step and these words once masked. */
  withMaskedWords(step: number, maskedKey: string): Entry[] | undefined {
    let index = this.#masked.get(step);
    if (!index) {
      index = new Map();
      for (const entry of this.#recordings.filter(({ hint }) => (hint.step ?? 0) === step))
        for (const key of this.#stored.maskedKeys(entry)) pushTo(index, key, entry);
      this.#masked.set(step, index);
    }
    return index.get(maskedKey);
  }

  /** Recordings with this very marker, at any step. */
  withMarker(marker: string | undefined): Entry[] | undefined {
    if (marker === undefined) return undefined;
    if (!this.#byMarker) {
      this.#byMarker = new Map();
      for (const entry of this.#recordings) pushTo(this.#byMarker, entry.hint.marker, entry);
    }
    return this.#byMarker.get(marker);
  }

  /** Hand-written replies for a prompt, at any step. Its masked forms are asked for only if there are any. */
  withPrompt(prompt: string, masked: () => string[]): Entry[] | undefined {
    if (this.#prompted.length === 0) return undefined;
    if (!this.#byPrompt) {
      this.#byPrompt = new Map();
      for (const entry of this.#prompted) {
        const text = entry.hint.prompt?.trim() ?? '';
        // A very long prompt is written as its start and its digests.
        const digests = /… \[\d+ characters: ([\da-f ]+)\]$/.exec(text.slice(-75))?.[1]?.split(' ');
        for (const key of new Set(digests ?? [text, this.#stored.mask(entry, text)]))
          pushTo(this.#byPrompt, key, entry);
      }
    }
    return (
      this.#byPrompt.get(prompt) ??
      masked()
        .flatMap((form) => [form, digest(form)])
        .map((key) => this.#byPrompt?.get(key))
        .find(Boolean)
    );
  }

  /** The entry whose reply has this id. */
  withId(id: string): Entry | undefined {
    this.#byId ??= new Map(this.entries.map((entry) => [entry.head.id, entry]));
    return this.#byId.get(id);
  }
}
