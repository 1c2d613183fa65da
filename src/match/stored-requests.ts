import { canonical } from '../base/json.js';
import { type Entry, systemHolder } from '../cassette/cassette.js';
import { isSealed } from '../cassette/documents.js';
import type { QuotedValue } from '../cassette/exchange.js';
import { peekRun } from '../cassette/peek-run.js';
import { replyOf } from '../cassette/recording.js';
import { parseMoment } from '../request/clock.js';
import { findValues, isClock, mask, type RunValues } from '../request/masks.js';
import { type ConversationState, stateAfter } from '../request/position.js';
import type { MatchRules } from '../request/rules.js';
import { firstPlaces, placesIn } from '../request/values.js';
import { HTTP_DIGEST_LENGTH, maskedKeys, withoutDoubtfulKeys, wordsOf } from '../request/words.js';
import { SecretMemo } from '../secrets/memo.js';
import { REDACTED } from '../secrets/redactor.js';
import { quotedIn, replyText } from './rebind.js';

/** Keeps what a function works out for each entry. */
function perEntry<T>(compute: (entry: Entry) => T): (entry: Entry) => T {
  const known = new WeakMap<Entry, { value: T }>();
  return (entry) => {
    const held = known.get(entry) ?? { value: compute(entry) };
    known.set(entry, held);
    return held.value;
  };
}

/** Stored exchanges as today's rules see them: masks and redaction apply to both sides, wherever text was stored. */
export class StoredRequests {
  readonly #rules: MatchRules;

  constructor(rules: MatchRules) {
    this.#rules = rules;
  }

  /** The run in which an entry was recorded. A hand-written reply matches its marker literally. */
  readonly run = perEntry((entry): RunValues => {
    const { hint } = entry;
    const texts = hint.wire ? [...wordsOf(hint), hint.marker ?? ''] : [];
    const markers = [...new Set(texts.flatMap((text) => text.match(this.#rules.marker) ?? []))];
    const { at, vars } = peekRun(entry);
    return { moment: parseMoment(at), vars, markers, masks: this.#rules.masks };
  });

  mask(entry: Entry, text: string): string {
    return mask(this.#rules.secrets.redactor.text(text), this.run(entry));
  }

  /** The keys under which `Query.maskedKeys` finds an entry. They do not depend on what the run has learned. */
  readonly maskedKeys = perEntry((entry) => {
    const { step = 0, http } = entry.hint;
    const words = wordsOf(entry.hint);
    const keysOf = (some: string[]): string[] =>
      maskedKeys(step, some, http !== undefined, this.run(entry), this.#rules.secrets.constant);
    const keys = keysOf(words);
    const isRedacted = words.some((text) => text.includes(REDACTED));
    if (http === undefined) return isRedacted ? [`bytes ${entry.head.wire?.digest}`, ...keys] : keys;
    const unselective = entry.head.wire?.digest?.length === HTTP_DIGEST_LENGTH ? [] : keys.map((key) => `any ${key}`);
    const forDummy = isRedacted ? keysOf(withoutDoubtfulKeys(words)).filter((key) => !keys.includes(key)) : [];
    return [...unselective, ...forDummy, ...keys];
  });

  readonly #maskedSystems = perEntry(() => new SecretMemo(this.#rules.secrets));

  #maskedSystem(holder: Entry): string {
    const system = holder.head.request?.system ?? '';
    return this.#maskedSystems(holder).get(system, () => this.mask(holder, system));
  }

  /** An entry's masked system prompt, or `undefined` if the cassette has lost its text. */
  maskedSystem(entry: Entry): string | undefined {
    const holder = systemHolder(entry);
    return holder ? this.#maskedSystem(holder) : entry.head.request?.systemId === undefined ? '' : undefined;
  }

  /** What an entry's request was, apart from its words and its injected context. */
  readonly setting = perEntry((entry) => {
    const {
      turn,
      step,
      request: { api, model, stream, params, previous, systemId, digests, failed } = {},
    } = entry.head;
    const { context: _, ...parts } = digests ?? {};
    const masked = mask(this.#rules.secrets.constant.text(canonical([params, parts])), this.run(entry));
    return JSON.stringify([turn, step, api, model, stream, previous, systemId, failed, masked]);
  });

  /** Entries with the same identity are takes of one request. A retry may have read the clock again. */
  readonly identity = perEntry((entry) => {
    const words = wordsOf(entry.head).map((text) => {
      if (!/\d:\d\d|\d{10}/.test(text)) return text;
      const run = this.run(entry);
      return mask(
        text,
        run,
        findValues(text, run).filter(({ kind }) => isClock(kind)),
      );
    });
    return JSON.stringify(words) + this.setting(entry);
  });

  /** What an entry answers, apart from ids and per-run values. */
  readonly answer = perEntry((entry) => {
    const { exchange } = entry;
    const said = replyOf(exchange).blocks.map(
      ({ id: _id, signature: _signature, encrypted: _encrypted, ...content }) => content,
    );
    const rest = said.length > 0 ? [] : [exchange.wire?.shapes, exchange.raw, exchange.error, exchange.file];
    const text = JSON.stringify([exchange.wire?.status, exchange.end, said, rest]);
    return mask(this.#rules.secrets.constant.text(text), this.run(entry));
  });

  /** The per-run values that an entry's reply quotes: those noted when it was recorded, and those in its stored text. */
  readonly quoted = perEntry((entry): QuotedValue[] => {
    const { exchange } = entry;
    const run = this.run(entry);
    const noted = exchange.request?.values ?? [];
    // Only an edit, or a mask added since, can make the text show a value that was not noted.
    if (run.masks.length === 0 && isSealed(entry.bytes)) return noted;
    const system = run.masks.length > 0 ? (systemHolder(entry)?.head.request?.system ?? '') : '';
    const stored = [placesIn('words', wordsOf(exchange).join('\n'), run), placesIn('system', system, run)].flatMap(
      firstPlaces,
    );
    if (stored.length === 0) return noted;
    const found = quotedIn(replyText(replyOf(exchange), exchange.wire), stored, run.moment);
    return [
      ...found.filter((value) => value.in === 'words'),
      ...noted,
      ...found.filter((value) => value.in !== 'words'),
    ];
  });

  /** Every per-run value in an entry's words, in order. */
  readonly occurrences = perEntry((entry) => findValues(wordsOf(entry.head).join('\n'), this.run(entry)));

  /** How far a conversation has come once an entry has answered, for a request that continues it by id. */
  stateAfter(entry: Entry): ConversationState {
    const { earlier = [], prompt, marker, turn = 1, step = 0 } = entry.head;
    const progress = {
      words: wordsOf(entry.head),
      promptAt: prompt === undefined ? -1 : earlier.length,
      marker,
      turn,
      step,
    };
    const calls = replyOf(entry.exchange).blocks.some((block) => block.tool !== undefined);
    return stateAfter(
      { ...progress, markers: this.run(entry).markers, context: [], results: [], recalled: true },
      calls,
    );
  }
}
