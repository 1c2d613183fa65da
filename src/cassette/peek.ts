import type { Json, JsonObject } from '../base/json.js';
import { FORMAT_VERSION, type Head } from './exchange.js';
import { quickRead, quickValue } from './quick-read.js';

// Reads some keys of a document without parsing the rest, which keeps start-up and saving quick in a large cassette.
// It relies on the layout that mockllm writes, so the document must be sealed or have passed `hasRecordingLayout`.
// Where a value is in a form that needs the YAML parser, the answer is `undefined` and the caller parses the document.

const REQUEST = '\nrequest:';

/** The top-level keys that a recording has before its `request`. They are what it is indexed by. */
export const peekHeader = (document: Buffer): JsonObject | undefined =>
  quickRead(document.toString('utf8', 0, document.indexOf(REQUEST) + 1));

/** What start-up needs of every recording. */
export type Opening = Pick<Head, 'ref' | 'continues' | 'prompt'>;

/** How most recordings start, in a format that this release reads, and the bytes that are looked at for it. */
const USUAL_OPENING = new RegExp(
  String.raw`^---\nmockllm: [1-${FORMAT_VERSION}]\n(?:ref: (.+)\n)?(?:continues: (.+)\n)?(?:marker: .+\n)?(?:turn: \d+\nstep: \d+\n)?(?:http: .+\n)?(?:prompt: (.+)\n)?(?:later|body|request):`,
);
const USUAL_OPENING_BYTES = 400;

/** A digest that starts like a number is text if it has a letter that no number has. */
const BARE_DIGEST = /^[\dbe]*[acdf][\da-f]*$/;

/** Text on one line, or `null` where it takes the parser to be sure. */
function textOf(inline: string | undefined): string | undefined | null {
  if (inline === undefined || BARE_DIGEST.test(inline)) return inline;
  const value = quickValue(inline);
  return typeof value === 'string' ? value : null;
}

/** A recording's opening, if it is laid out as most are. */
export function peekOpening(document: Buffer): Opening | undefined {
  const lines = USUAL_OPENING.exec(document.toString('utf8', 0, USUAL_OPENING_BYTES));
  if (!lines) return undefined;
  const ref = textOf(lines[1]);
  const continues = textOf(lines[2]);
  const prompt = textOf(lines[3]);
  return ref === null || continues === null || prompt === null ? undefined : { ref, continues, prompt };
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
  !/^(?:earlier|later): (?!\[")|^(?:later|body):[\s\S]*^(?:ref|continues|prompt):/m.test(text);

/** Whether it is worth parsing YAML of any layout to look for a key. It is never false where the key is there. */
export function mayHaveKey(yaml: Buffer, key: string): boolean {
  for (let at = yaml.indexOf(key); at >= 0; at = yaml.indexOf(key, at + 1))
    if (/^["']?\s*(:|$)/.test(yaml.toString('latin1', at + key.length, at + key.length + 8))) return true;
  return false;
}
