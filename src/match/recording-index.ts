import { digest } from '../base/digest.js';
import { lazy } from '../base/lazy.js';
import { pushTo } from '../base/lists.js';
import type { Entry } from '../cassette/entry.js';
import { wordsOf } from '../cassette/messages.js';
import { readAbridged } from '../request/abridge.js';
import type { LiveRequest } from '../request/live-request.js';
import { promptOf } from '../request/position.js';
import { exactForm, keyOf, looseKey, plainWordsIn } from '../request/words.js';
import { REDACTED } from '../secrets/redactor.js';
import { Candidates } from './candidates.js';
import { PlainExchanges } from './plain-exchanges.js';
import { maskedKeysOf, runOf, type StoredRequests, storedWordsOf } from './stored-request.js';

/** Recordings by some keys of theirs, which are worked out when the first is looked up. */
class Lookup<Key> {
  readonly #entries: Entry[];
  readonly #keysOf: (entry: Entry, among: number) => Key[];
  #byKey?: Map<Key, Candidates>;

  constructor(entries: Entry[], keysOf: (entry: Entry, among: number) => Key[]) {
    this.#entries = entries;
    this.#keysOf = keysOf;
  }

  get(key: Key): Candidates | undefined {
    if (!this.#byKey) {
      const byKey = new Map<Key, Candidates>();
      for (const entry of this.#entries)
        for (const one of new Set(this.#keysOf(entry, this.#entries.length)))
          if (!byKey.get(one)?.entries.push(entry)) byKey.set(one, new Candidates([entry]));
      this.#byKey = byKey;
    }
    return this.#byKey.get(key);
  }
}

/** The ways to find the recordings of one step whose words are not the very same. */
interface Inexact {
  byMarker: Lookup<string | undefined>;
  byMasked: Lookup<string>;
  byLoose: Lookup<string>;
  /** Those whose words have a marked or redacted value, each with the plain words that a request must still have. */
  withBlanks(): [Entry, string[]][];
}

/** So few recordings with one prompt are taken for the steps of one conversation. */
const FEW = 16;

/** The entries that a request may be answered from, indexed so that finding them does not slow as they grow. */
export class RecordingIndex {
  readonly entries: Entry[];
  /** Those that are compared with a request: recordings, and hand-written replies to a request line. */
  readonly recordings: Entry[] = [];
  /** Hand-written replies by their marker. */
  readonly scripts = new Map<string, Entry[]>();
  /** Hand-written replies with a `when` and no marker or prompt. */
  readonly rules: Entry[] = [];
  /** The calls to models that are stored as a request line and a body. */
  readonly plain = lazy(() => new PlainExchanges(this, this.#stored));
  readonly #stored: StoredRequests;
  /** The recordings by their prompt, which is all that start-up reads of them. */
  readonly #withPrompt = new Map<string, Entry[]>();
  /** Each of those groups by step and words, once a request has had its prompt. */
  readonly #exact = new Map<Entry[], Lookup<string>>();
  readonly #inexact = new Map<number, Inexact>();
  readonly #prompted: Entry[] = [];
  readonly #byPrompt = new Lookup(this.#prompted, (entry) => this.#promptKeysOf(entry));
  #byId?: Map<string | undefined, Entry>;

  constructor(entries: Entry[], stored: StoredRequests) {
    this.entries = entries;
    this.#stored = stored;
    for (const entry of entries) {
      if (entry.isOrphan) continue;
      if (entry.isLazy || entry.head.wire || entry.head.http !== undefined) {
        this.recordings.push(entry);
        pushTo(this.#withPrompt, exactForm(entry.prompt?.trim() ?? ''), entry);
      } else if (entry.head.marker !== undefined) pushTo(this.scripts, entry.head.marker, entry);
      else if (entry.head.prompt !== undefined) this.#prompted.push(entry);
      else if (entry.head.when) this.rules.push(entry);
    }
  }

  readonly #exactKeysOf = (entry: Entry, among: number): string[] => {
    // Each step is about to be asked for, and reading them all at once is quicker than their heads now and the rest later.
    const words = among <= FEW && entry.soundExchange ? this.#stored.of(entry).words : wordsOf(entry.head);
    return [keyOf(entry.head.step ?? 0, words.map(exactForm))];
  };

  /** The recordings with a request's very words, at its step or at another. */
  withWords(live: LiveRequest, step = live.step): Candidates | undefined {
    const key = step === live.step ? live.exactKey : keyOf(step, live.words.map(exactForm));
    const entries = this.#withPrompt.get(exactForm(promptOf(live.position)));
    if (!entries) return undefined;
    if (!this.#exact.has(entries)) this.#exact.set(entries, new Lookup(entries, this.#exactKeysOf));
    return this.#exact.get(entries)?.get(key);
  }

  /** The recordings that may answer a request, the most literal first. Later ones cost more to find. */
  *candidatesFor(live: LiveRequest): Generator<Candidates | undefined> {
    const { step, marker } = live;
    yield this.withWords(live);
    if (this.recordings.length === 0) return;
    const { byMarker, byMasked, byLoose, withBlanks } = this.#at(step);
    // A marker that is recorded as it stands has no random part, and its prompt may be reworded.
    const marked = marker === undefined ? undefined : byMarker.get(marker);
    if (marked) return yield marked;
    for (const key of live.maskedKeys) yield byMasked.get(key);
    const words = live.words.map(live.redactor.text);
    yield byLoose.get(looseKey(step, words, live.run));
    const present = new Set(withBlanks().length > 0 ? plainWordsIn(words.join('\n'), live.run) : []);
    yield new Candidates(
      withBlanks().flatMap(([entry, needed]) => (needed.every((word) => present.has(word)) ? entry : [])),
    );
  }

  /** All those that are worth comparing a request with. */
  plausibleFor(live: LiveRequest): Set<Entry> {
    return new Set(
      [...this.candidatesFor(live)].flatMap((some) => some?.plausibleFor(live, this.#stored).flat() ?? []),
    );
  }

  #at(step: number): Inexact {
    const known = this.#inexact.get(step);
    if (known) return known;
    const { rules } = this.#stored;
    const entries = this.recordings.filter(({ head }) => (head.step ?? 0) === step);
    const inexact = {
      byMarker: new Lookup(entries, ({ head }) => [head.marker]),
      byMasked: new Lookup(entries, (entry) => maskedKeysOf(entry, rules)),
      byLoose: new Lookup(entries, (entry) => [looseKey(step, storedWordsOf(entry, rules), runOf(entry, rules))]),
      withBlanks: lazy(() => entries.flatMap((entry) => this.#withBlanks(entry))),
    };
    this.#inexact.set(step, inexact);
    return inexact;
  }

  #withBlanks(entry: Entry): [Entry, string[]][] {
    const said = storedWordsOf(entry, this.#stored.rules).join('\n');
    const marks = (entry.head.varies ?? []).filter(({ after = '', value = after }) => said.includes(value));
    if (marks.length === 0 && !said.includes(REDACTED)) return [];
    const isAnyValue = marks.some(({ value }) => value === undefined) || said.includes('… [');
    const blanks = [REDACTED, ...marks.map(({ value = '' }) => value)];
    const rest = blanks.reduce((text, blank) => text.replaceAll(blank, '0'), isAnyValue ? '' : said);
    return [[entry, plainWordsIn(rest, runOf(entry, this.#stored.rules))]];
  }

  /** A very long prompt is written as its start and its digests. */
  #promptKeysOf(entry: Entry): string[] {
    const text = entry.head.prompt?.trim() ?? '';
    const abridged = readAbridged(text);
    return abridged ? [abridged.raw, abridged.masked, abridged.undated] : [text, this.#stored.of(entry).mask(text)];
  }

  /** Hand-written replies for a prompt, at any step. Its masked forms are asked for only if there are any. */
  withPrompt(prompt: string, masked: () => string[]): Entry[] | undefined {
    if (this.#prompted.length === 0) return undefined;
    const keys = (): string[] => masked().flatMap((form) => [form, digest(form)]);
    return (
      this.#byPrompt.get(prompt) ??
      keys()
        .map((key) => this.#byPrompt.get(key))
        .find(Boolean)
    )?.entries;
  }

  /** The entry whose reply has this id. */
  withId(id: string): Entry | undefined {
    this.#byId ??= new Map(this.entries.map((entry) => [entry.document.id, entry]));
    return this.#byId.get(id);
  }
}
