import { lazy } from '../base/lazy.js';
import type { Change } from './aligned.js';

// Finds what a recorded reply quotes from a part of the request that has changed: a figure, a name or a run of words.

interface Word {
  /** As it is written. */
  text: string;
  /** In lower case, and a figure without its separators and trailing zeros. */
  key: string;
  /** Whether it has a capital, as a name does, and whether the start of a sentence would explain that. */
  capital?: 'name' | 'start';
}

/** Scripts that put no space between words count by the character. */
const WORD =
  /\d+(?:,\d{3})*(?:\.\d+)?(?![\p{L}\d]{4}|\d)|[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Thai}]|[\p{L}\p{N}]+/gu;

function keyOf(word: string): string {
  if (!/^\d+[,.]/.test(word)) return word.toLowerCase();
  return word.length > 15 ? word.replaceAll(',', '') : `${Number(word.replaceAll(',', ''))}`;
}

const unescaped = (source: string): string => source.replace(/\\[nrt]/g, '\n');

function wordsOf(source: string): Word[] {
  const text = unescaped(source);
  return Array.from(text.matchAll(WORD), ({ 0: word, index }): Word => {
    if (word.length < 3 || !/^\p{Lu}/u.test(word)) return { text: word, key: keyOf(word) };
    const startsSentence = /(?:^|[.!?:\n#-])[\s"'*_(]*$/.test(text.slice(Math.max(0, index - 8), index));
    return { text: word, key: keyOf(word), capital: startsSentence ? 'start' : 'name' };
  });
}

/** Keys as one string, in which a phrase is found by plain search. */
const phraseOf = (keys: string[]): string => ` ${keys.join(' ')} `;

/** A run of words is a quote from this many words and letters, or characters. Shorter ones are the language's own. */
const RUN = { words: 5, letters: 22, characters: 8 };

/** The shortest run from a word on that is long enough to be a quote, or nothing. */
function runFrom(words: Word[], start: number): Word[] {
  const ahead = words.slice(start, start + 12);
  let letters = 0;
  const end = ahead.findIndex(({ text }, at) => {
    letters += text.length === 1 && text > '\u0e00' ? RUN.letters / RUN.characters : text.length;
    return letters >= RUN.letters && at + 1 >= RUN.words;
  });
  return ahead.slice(0, end + 1);
}

/** What a reply says, for asking whether it holds a phrase. */
class Said {
  readonly #keys: Set<string>;
  readonly #phrase: string;
  readonly #capitals = { name: new Set<string>(), start: new Set<string>() };

  constructor(text: string) {
    const words = wordsOf(text);
    this.#keys = new Set(words.map(({ key }) => key));
    this.#phrase = phraseOf(words.map(({ key }) => key));
    for (const { key, capital } of words) if (capital) this.#capitals[capital].add(key);
  }

  holds(phrase: Word[]): boolean {
    if (phrase.length === 0 || !phrase.every(({ key }) => this.#keys.has(key))) return false;
    return phrase.length === 1 || this.#phrase.includes(phraseOf(phrase.map(({ key }) => key)));
  }

  /** Whether a word has a capital here too, and on one side at least in the middle of a sentence. */
  holdsName({ key, capital }: Word): boolean {
    return (
      capital !== undefined && (this.#capitals.name.has(key) || (capital === 'name' && this.#capitals.start.has(key)))
    );
  }
}

/** The phrases of a change's recorded side that a reply quotes. */
function* quotesOf({ recorded, at: key }: Change, reply: Said): Generator<Word[]> {
  const words = wordsOf(recorded);
  // A short JSON value is quoted as a whole, however plain its words.
  const isValue = key !== undefined && words.length <= 4 && !/^(?:true|false|null)$/.test(recorded);
  if (isValue && reply.holds(words)) yield words;
  for (const [at, word] of words.entries()) {
    if (!reply.holds([word])) continue;
    // One digit is a figure only with what it counts.
    const figure = /\d/.test(word.text) ? words.slice(at, at + (word.key.length > 1 ? 1 : 2)) : [];
    const name = reply.holdsName(word) ? [word] : [];
    yield* [figure, name, runFrom(words, at)].filter((phrase) => reply.holds(phrase));
  }
}

/** The first thing that a reply quotes from the recorded side of some changes, and that the live request holds nowhere. */
export function goneQuote(changes: Change[], replyText: string, liveText: () => string): string | undefined {
  const reply = new Said(replyText);
  const live = lazy(() => phraseOf((unescaped(liveText()).match(WORD) ?? []).map(keyOf)));
  const held = new Set<string>();
  for (const change of changes) {
    for (const quote of quotesOf(change, reply)) {
      const phrase = phraseOf(quote.map(({ key }) => key));
      if (!held.has(phrase) && !live().includes(phrase)) return quote.map(({ text }) => text).join(' ');
      held.add(phrase);
    }
  }
  return undefined;
}
