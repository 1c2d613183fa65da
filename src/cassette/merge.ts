import { entriesOf } from './cassette.js';
import { CONFLICT_MARKER, isBlank, soundExchange, splitDocuments } from './documents.js';
import { applyEdits } from './edit.js';
import type { Entry } from './entry.js';
import { isWords, messagesIn, wordsOf } from './messages.js';
import { mayHaveKey } from './peek.js';

// Resolves the conflicts that git has left in a cassette, before recording into it. The merge driver is in `upkeep/review`.

const bytesOf = (text: string): Buffer => Buffer.from(text, 'latin1');

/** The documents of each branch's version of a file, with a character for each byte. */
function sidesOf(bytes: Buffer): [ours: string[], theirs: string[]] {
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
  const split = (text: string): string[] => splitDocuments(bytesOf(text)).map((part) => part.toString('latin1'));
  return [split(sides.ours), split(sides.theirs)];
}

/** Starts a document with `---`. If the merge broke it, a recording is dropped and any other is commented out. */
function salvage(text: string): Buffer {
  const document = bytesOf(text);
  if (isBlank(document)) return document;
  if (soundExchange(document)) return /^---\s/.test(text) ? document : bytesOf(`---\n${text}`);
  return bytesOf(mayHaveKey(document, 'wire') ? '' : text.replace(/^(?=.)/gm, '# '));
}

/** A key that is equal for both sides' versions of a document: the request of a recording, or else the id. */
function subjectOf({ exchange, id }: Entry): string {
  const { step, request: { api, model, stream } = {}, wire } = exchange;
  // Steps with different tool results may belong to different tests, so both are kept.
  const results = messagesIn(exchange).flatMap((message) => (isWords(message) ? [] : (message.result ?? [])));
  return wire ? JSON.stringify([wordsOf(exchange), results, step, api, model, stream]) : id;
}

/** A file without its merge conflicts. It has both sides, but only ours where both have recorded one request. */
export function resolveConflicts(bytes: Buffer): Buffer {
  if (!CONFLICT_MARKER.test(bytes.toString('latin1'))) return bytes;
  const [ours, theirs] = sidesOf(bytes);
  const [isOurs, isTheirs] = [new Set(ours), new Set(theirs)];
  const both = [...ours, ...theirs.filter((text) => !isOurs.has(text))];
  const documents = both.map(salvage);
  const disputed = entriesOf(documents).map((entry, at) => {
    const isShared = isOurs.has(both[at] as string) && isTheirs.has(both[at] as string);
    return isShared || isBlank(entry.bytes) || !entry.soundExchange ? [] : [entry];
  });
  const subjects = new Set(disputed.slice(0, ours.length).flat().map(subjectOf));
  const overruled = disputed
    .slice(ours.length)
    .flat()
    .filter((entry) => subjects.has(subjectOf(entry)));
  // These are removed by an edit, which passes on what they store for other documents.
  const edited = applyEdits(documents, [{ add: [], remove: overruled.map(({ id }) => id) }]).documents;
  return Buffer.concat(edited.length > 0 ? edited : documents);
}
