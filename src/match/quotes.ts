import type { Change } from './align.js';

// Finds what a recorded reply quotes from a part of the request that has changed: a figure, a name or a run of words.

interface Word {
  /** As it is written. */
  text: string;
  /** In lower case, and a figure without its separators and trailing zeros. */
  key: string;
  startsSentence: boolean;
}

/** Scripts that put no space between words count by the character. */
const WORD =
  /\d(?:[\d,]*\d)?(?:\.\d+)?(?![\p{L}\d]{4})|[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Thai}]|[\p{L}\p{N}]+/gu;

function wordsOf(source: string): Word[] {
  const text = source.replace(/\\[nrt]/g, '\n');
  return Array.from(text.matchAll(WORD), ({ 0: word, index }) => ({
    text: word,
    key: /^[\d,.]+$/.test(word) ? word.replaceAll(',', '').replace(/\.0+$|(?<=\.\d*[1-9])0+$/, '') : word.toLowerCase(),
    startsSentence: /(?:^|[.!?:\n#-])[\s"'*_(]*$/.test(text.slice(Math.max(0, index - 8), index)),
  }));
}

const phraseOf = (words: Word[]): string => ` ${words.map(({ key }) => key).join(' ')} `;

/** A run of words is a quote from this many words and letters. Shorter ones are the language's own. */
const RUN = { words: 5, letters: 22, characters: 8 };

/** The shortest run from a word on that is long enough to be a quote. */
function runFrom(words: Word[], start: number): Word[] | undefined {
  let letters = 0;
  for (let end = start; end < Math.min(words.length, start + 12); end++) {
    const { text } = words[end] as Word;
    letters += text.length === 1 && text > '\u0e00' ? RUN.letters / RUN.characters : text.length;
    if (letters >= RUN.letters && end - start + 1 >= RUN.words) return words.slice(start, end + 1);
  }
  return undefined;
}

/** The words of a text, for asking whether it holds a phrase. */
class Vocabulary {
  readonly #words: Word[];
  readonly #places = new Map<string, number[]>();

  constructor(text: string) {
    this.#words = wordsOf(text);
    this.#words.forEach(({ key }, at) => {
      // Each word is listed alone and with the next, so that a common word costs a search little.
      for (const start of [key, `${key} ${this.#words[at + 1]?.key}`])
        if (!this.#places.get(start)?.push(at)) this.#places.set(start, [at]);
    });
  }

  /** The first word of each place that holds a phrase. */
  find(phrase: Word[]): Word[] {
    const places = this.#places.get(phraseOf(phrase.slice(0, 2)).trim()) ?? [];
    const holds = (at: number): boolean => phrase.every(({ key }, nth) => this.#words[at + nth]?.key === key);
    return places.slice(0, 200).flatMap((at) => (holds(at) ? (this.#words[at] as Word) : []));
  }
}

/** The phrases that would be quotes if the reply held them, starting at one word of a changed text. */
function candidatesAt(words: Word[], at: number, reply: Vocabulary): (Word[] | undefined)[] {
  const word = words[at] as Word;
  const hasDigit = /\d/.test(word.text);
  const isCapital = ({ text }: Word): boolean => /^\p{Lu}/u.test(text) && text.length > 2;
  const isName =
    isCapital(word) && reply.find([word]).some((use) => isCapital(use) && !(use.startsSentence && word.startsSentence));
  // One digit is a figure only with what it counts.
  const figure = word.key.length > 1 ? [word] : words.slice(at, at + 2);
  return [hasDigit ? figure : undefined, isName ? [word] : undefined, runFrom(words, at)];
}

/** The first thing that a reply quotes from the recorded side of some changes, and that the live request holds nowhere. */
export function goneQuote(changes: Change[], replyText: string, liveText: () => string): string | undefined {
  const reply = new Vocabulary(replyText);
  let live: Vocabulary | undefined;
  for (const { recorded, at: key } of changes) {
    const words = wordsOf(recorded);
    // A short JSON value is quoted as a whole, however plain its words.
    const whole = key !== undefined && words.length <= 4 && !/^(true|false|null)$/.test(recorded) ? [words] : [];
    for (const phrase of [...whole, ...words.flatMap((_, at) => candidatesAt(words, at, reply))]) {
      if (!phrase?.length || reply.find(phrase).length === 0) continue;
      live ??= new Vocabulary(liveText());
      if (live.find(phrase).length === 0) return phrase.map(({ text }) => text).join(' ');
    }
  }
  return undefined;
}
