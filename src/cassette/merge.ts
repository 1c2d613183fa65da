import { documentId, isBlank, soundExchange, splitDocuments } from './documents.js';
import { applyEdits } from './edit.js';
import { mayHaveKey } from './peek.js';

// Git's conflict markers in a cassette. Text that merely quotes one is indented, so it is never taken for one.

/** The line that opens or closes a conflict. */
export const CONFLICT_MARKER = /^(?:<{7}|>{7})(?: |$)/m;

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
function subjectOf(document: Buffer): string {
  const exchange = soundExchange(document);
  if (!exchange?.wire) return documentId(document);
  const { earlier, prompt, later, http, body, step, request } = exchange;
  return JSON.stringify([earlier, prompt, later, http, body, step, request?.api, request?.model, request?.stream]);
}

/** A file without its merge conflicts. It has both sides, but only ours where both have recorded one request. */
export function resolveConflicts(bytes: Buffer): Buffer {
  if (!CONFLICT_MARKER.test(bytes.toString('latin1'))) return bytes;
  const [ours, theirs] = sidesOf(bytes);
  const only = (side: string[], other: Set<string>): string[] => side.filter((text) => !other.has(text));
  const [onlyOurs, onlyTheirs] = [only(ours, new Set(theirs)), only(theirs, new Set(ours))];
  const soundIn = (texts: string[]): Buffer[] => texts.map(bytesOf).filter(soundExchange);
  const disputed = new Set(soundIn(onlyOurs).map(subjectOf));
  const overruled = soundIn(onlyTheirs).filter((document) => disputed.has(subjectOf(document)));
  // These are removed by an edit, which passes on the text of any system prompt that they hold.
  const both = [...ours, ...onlyTheirs].map(salvage);
  const { documents } = applyEdits(both, [{ add: [], remove: overruled.map(documentId) }]);
  return Buffer.concat(documents.length > 0 ? documents : both);
}
