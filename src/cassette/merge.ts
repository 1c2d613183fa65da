import { idOf, isBlank, mayHaveKey, soundExchange, splitDocuments } from './documents.js';
import type { Exchange } from './exchange.js';

// Git's conflict markers in a cassette. Text that merely quotes one is indented, so it is never taken for one.

/** The line that opens or closes a conflict. */
export const CONFLICT_MARKER = /^(?:<{7}|>{7})(?: |$)/m;

/** What a request said, without the words that have a digit, as per-run values do. */
function wordsOf({ earlier, prompt, later, http, body, step = 0 }: Exchange): string {
  const words = JSON.stringify([earlier, prompt, later, http, body]);
  return `${step} ${words.replace(/[\w-]+/g, (word) => (/\d/.test(word) ? '' : word))}`;
}

/** Whether two exchanges seem to be of one request, perhaps from different runs. */
export const sameWords = (one: Exchange, other: Exchange): boolean => wordsOf(one) === wordsOf(other);

/** The documents of each branch's version of a file. */
function sidesOf(bytes: Buffer): [ours: Buffer[], theirs: Buffer[]] {
  const sides = { ours: '', theirs: '' };
  let part = '>';
  for (const line of bytes.toString('latin1').split(/(?<=\n)/)) {
    const marker = /^([<|=>])\1{6}\s/.exec(line)?.[1];
    if (marker) part = marker;
    else {
      if (part === '<' || part === '>') sides.ours += line;
      if (part === '=' || part === '>') sides.theirs += line;
    }
  }
  return [splitDocuments(Buffer.from(sides.ours, 'latin1')), splitDocuments(Buffer.from(sides.theirs, 'latin1'))];
}

/** A document as it can follow another. One that the merge has broken is kept as a comment, unless it was recorded. */
function salvage(document: Buffer): string {
  const text = document.toString('latin1');
  if (isBlank(document)) return text;
  if (soundExchange(document)) return /^---\s/.test(text) ? text : `---\n${text}`;
  return mayHaveKey(document, 'wire') ? '' : text.replace(/^(?=.)/gm, '# ');
}

/**
 * A file without its merge conflicts. It has our side, and from theirs every hand-written reply and every recording of
 * a request that ours lacks.
 */
export function resolveConflicts(bytes: Buffer): Buffer {
  if (!CONFLICT_MARKER.test(bytes.toString('latin1'))) return bytes;
  const [ours, theirs] = sidesOf(bytes);
  const keyOf = (document: Buffer): string => {
    const exchange = soundExchange(document);
    if (!exchange?.wire) return idOf(document, exchange);
    const { earlier, prompt, later, http, body, step, request } = exchange;
    return JSON.stringify([earlier, prompt, later, http, body, step, request?.api, request?.model, request?.stream]);
  };
  const known = new Set(ours.map(keyOf));
  const documents = [...ours, ...theirs.filter((document) => !known.has(keyOf(document)))];
  return Buffer.from(documents.map(salvage).join(''), 'latin1');
}
