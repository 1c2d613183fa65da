import type { Json, JsonObject } from '../base/json.js';
import { quickRead, quickValue } from './quick-read.js';

// Reads some keys of a document without parsing the rest, which keeps start-up and saving quick in a large cassette.
// It relies on the layout that mockllm writes, so the document must be sealed or have passed `hasRecordingLayout`.
// Where a value is in a form that needs the YAML parser, the answer is `undefined` and the caller parses the document.

const REQUEST = '\nrequest:';

const LATER = '\nlater:';

/** Most headers are shorter, and searching their text is quicker than searching the bytes. */
const USUAL_HEADER_BYTES = 320;

/** The top-level keys that a recording has before its `request`. They are what it is indexed by. */
export class Header {
  readonly #document: Buffer;
  /** The header as far as `later`, whose tool results may be long. */
  readonly #text: string;
  readonly #isWhole: boolean;

  constructor(document: Buffer) {
    const opening = document.toString('utf8', 0, USUAL_HEADER_BYTES);
    const end = opening.includes(LATER) ? opening.indexOf(LATER) : opening.indexOf(REQUEST);
    this.#document = document;
    this.#isWhole = end < 0 || opening.startsWith(REQUEST, end);
    this.#text = end >= 0 ? opening.slice(0, end + 1) : this.#whole();
  }

  #whole(): string {
    return this.#document.toString('utf8', 0, this.#document.indexOf(REQUEST) + 1);
  }

  /** The offset just after `key:`, or -1. */
  #find(key: string): number {
    const text = this.#text;
    for (let at = text.indexOf(key); at >= 0; at = text.indexOf(key, at + 1))
      if (text[at - 1] === '\n' && text[at + key.length] === ':') return at + key.length + 1;
    return -1;
  }

  /** The values of some keys, if each is absent or is text on one line. */
  texts<Key extends string>(keys: readonly Key[]): Partial<Record<Key, string>> | undefined {
    const found: Partial<Record<Key, string>> = {};
    for (const key of keys) {
      const at = this.#find(key);
      const value = at < 0 ? undefined : quickValue(this.#text.slice(at + 1, this.#text.indexOf('\n', at)));
      if (at >= 0 && typeof value !== 'string') return undefined;
      found[key] = value as string | undefined;
    }
    return found;
  }

  all(): JsonObject | undefined {
    return quickRead(this.#isWhole ? this.#text : this.#whole());
  }
}

/** A one-line value in a top-level mapping, such as `wire.digest`. Gives `ifAbsent` if the mapping lacks the key. */
export function peekNested(document: Buffer, parent: string, key: string, ifAbsent?: Json): Json {
  const start = document.indexOf(`\n${parent}:\n`);
  if (start < 0) return undefined;
  const line = document.indexOf(`\n  ${key}:`, start);
  if (line < 0) return ifAbsent;
  const upToValue = document.toString('utf8', start + 1, document.indexOf(0x0a, line + 1));
  // A line that comes after the next top-level key is not the parent's: it may be a reply's text.
  if (/\n\w/.test(upToValue)) return ifAbsent;
  return quickValue(upToValue.slice(upToValue.lastIndexOf('\n') + `\n  ${key}: `.length));
}

const TAKE = '\n  take: {';

/** The keys that open a recording's `take`, and the bytes that hold them all. */
const TAKE_OPENING = /^(?:"at": "([^"\\]*)",? ?)?(?:"clock": "([^"\\]*)",? ?)?(?:"digest": "(\w*)")?/;
const TAKE_OPENING_BYTES = 160;

/** When a sealed recording was made, by its run's clock, and the digest of its request. */
export function peekTake(document: Buffer): { at: Json; digest: Json } {
  const start = document.lastIndexOf(0x0a, -2) + TAKE.length;
  if (document.toString('latin1', start - TAKE.length, start) !== TAKE)
    return {
      at: peekNested(document, 'wire', 'clock', peekNested(document, 'wire', 'at')),
      digest: peekNested(document, 'wire', 'digest', ''),
    };
  const opening = document.toString('latin1', start, start + TAKE_OPENING_BYTES);
  const [, at, clock = at, digest = ''] = TAKE_OPENING.exec(opening) ?? [];
  return { at: clock, digest };
}

/** Whether an edited document is still laid out as a recording, with none of the header's keys after `request`. */
export const hasRecordingLayout = (text: string): boolean =>
  /\nrequest:.*(?:\n(?:[ #].*|(?:reply|id|finish|usage|end):.*)?)*\nwire:\n(?:(?:[ #].*)?\n)*$/.test(text) &&
  !/^(?:earlier|later): (?!\[")|^later:[\s\S]*^(?:ref|continues|prompt):/m.test(text);

/** Whether it is worth parsing YAML of any layout to look for a key. It is never false where the key is there. */
export function mayHaveKey(yaml: Buffer, key: string): boolean {
  for (let at = yaml.indexOf(key); at >= 0; at = yaml.indexOf(key, at + 1))
    if (/^["']?\s*(:|$)/.test(yaml.toString('latin1', at + key.length, at + key.length + 8))) return true;
  return false;
}
