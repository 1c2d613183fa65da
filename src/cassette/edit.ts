import { Lexer, parseDocument } from 'yaml';
import { canonical, type Json, sameJson } from '../base/json.js';
import { lazy } from '../base/lazy.js';
import { pushTo } from '../base/lists.js';
import { entriesOf } from './cassette.js';
import { Compactor } from './compact.js';
import { isBlank, isSealed, soundExchange } from './documents.js';
import { type Entry, exchangeId, requestDigestOf } from './entry.js';
import type { Exchange, Mark } from './exchange.js';
import { formatDocument, formatExchange, OWN_COMMENT, toYaml } from './format.js';
import { sharedIn } from './links.js';
import { wordsOf } from './messages.js';
import { peekTake } from './peek.js';

/** A change to a cassette: `add` takes the place of the documents in `remove`, or else goes at the end. */
export interface Edit {
  add: Exchange[];
  /** Ids of documents. If one is no longer in the file, the rest is done and then the edit fails. */
  remove?: string[];
  /** Which of several equal documents is meant, counted from 0. Default: the last. */
  nth?: number;
  /** The ids are those of the file once its merge conflicts are resolved, so resolve them first. */
  resolve?: boolean;
  /** Another shard may have made the same edit: add nothing twice, and keep the marks that it has added. */
  merge?: boolean;
  /** The file is only a backup, which no other tool reads, so it is appended to however small it is. */
  isBackup?: boolean;
}

/** A document of the file being edited, and what becomes of it. It is parsed only if an edit may concern it. */
class Slot {
  readonly entry: Entry;
  readonly bytes: Buffer;
  /** What is written in its place. */
  parts: Part[] = [this];

  constructor(entry: Entry) {
    this.entry = entry;
    this.bytes = entry.bytes;
  }
}

/** An old document, comments, or a new exchange. */
type Part = Slot | Buffer | Exchange;

/** For each new exchange that takes the place of an old document, that document. */
type Places = Map<Exchange, Entry>;

const isNew = (part: Part): part is Exchange => !(part instanceof Slot || Buffer.isBuffer(part));

/** The slots that have some ids, in the order of the file. */
function findSlots(slots: Slot[], ids: string[]): Map<string, Slot[]> {
  const index = (some: Slot[]): Map<string, Slot[]> => {
    const found = new Map<string, Slot[]>();
    for (const slot of some) pushTo(found, slot.entry.id, slot);
    return found;
  };
  if (ids.length === 0) return new Map();
  // Computing an id means parsing, so first skip the sealed recordings of other requests, which most documents are.
  const requests = new Set<unknown>(ids.map(requestDigestOf));
  const mayBe = ({ bytes }: Slot): boolean => !isSealed(bytes) || requests.has(peekTake(bytes).digest);
  const likely = index(slots.filter(mayBe));
  return ids.every((id) => likely.has(id)) ? likely : index(slots);
}

/** The user's comments in a document, each on a line of its own. */
export function commentsOf(document: Buffer): Buffer {
  const tokens = isSealed(document) ? [] : [...new Lexer().lex(document.toString())];
  const comments = tokens.filter((token) => token.startsWith('#') && !OWN_COMMENT.test(token));
  return Buffer.from(comments.map((comment) => `${comment.trimEnd()}\n`).join(''));
}

/** The comments that end a document. They stand above the next one, and are about that. */
function closingCommentsOf(document: Buffer): Buffer {
  const lines = document.toString().split(/(?<=\n)/);
  return commentsOf(Buffer.from(lines.slice(lines.findLastIndex((line) => !/^[#\n]/.test(line)) + 1).join('')));
}

/** An old document with other links. It keeps its comments, and its seal if it has one. */
export function relinked({ bytes, document: before }: Entry, after: Exchange): Buffer {
  if (canonical(before as Json) === canonical(after as Json)) return bytes;
  if (isSealed(bytes)) return formatDocument(after);
  // This schema reads every value as text, so each is written back as it was typed.
  const parse = (text: string): ReturnType<typeof parseDocument> => parseDocument(text, { schema: 'failsafe' });
  const document = parse(bytes.toString());
  const update = (path: string[], was: object = {}, is: object = {}): void => {
    for (const [key, value] of Object.entries({ ...was, ...is }) as [keyof object, Json][]) {
      if (key === 'request' || canonical(was[key]) === canonical(is[key])) continue;
      if (is[key] === undefined) document.deleteIn([...path, key]);
      else document.setIn([...path, key], parse(JSON.stringify(value)).contents);
    }
  };
  update([], before, after);
  update(['request'], before.request, after.request);
  const inPlace = Buffer.from(toYaml(document));
  if (canonical(soundExchange(inPlace) as Json) === canonical(after as Json)) return inPlace;
  return Buffer.concat([commentsOf(bytes), Buffer.from(`---\n${formatExchange(after)}`)]);
}

/** Formats the parts. What a removed document stored for others moves to the first of those that remain. */
function formatParts(parts: Part[], removed: Entry[], places: Places): Pick<Edited, 'documents' | 'compactor'> {
  const compactor = new Compactor(parts.flatMap((part) => (part instanceof Slot ? part.entry : [])));
  const gone = new Set<Entry | undefined>(removed);
  const stored = removed.flatMap((entry) => sharedIn(entry).map((shared) => ({ ...shared, entry })));
  const dependsOnRemoved = ({ bytes }: Entry): boolean =>
    stored.some(({ field, id, value, entry }) => {
      const now = compactor.shared(field, id);
      // In format 1, texts that differ by per-run values share an id.
      const stays = now !== undefined && ((entry.document.mockllm ?? 1) === 1 || sameJson(now, value));
      return !stays && bytes.includes(id);
    });
  const documents = parts.map((part) => {
    if (Buffer.isBuffer(part)) return part;
    if (isNew(part)) return formatDocument(compactor.compact(part, { replaces: places.get(part)?.soundDocument }));
    const { entry } = part;
    const isAffected = gone.size > 0 && (gone.has(entry.cassette.links.parentOf(entry)) || dependsOnRemoved(entry));
    const exchange = isAffected ? entry.soundExchange : undefined;
    if (exchange && Object.keys(exchange).length > 0)
      return relinked(entry, compactor.compact(exchange, { former: entry.document }));
    compactor.pass(entry);
    return entry.bytes;
  });
  return { documents, compactor };
}

/** A request's step and user messages. Words with a digit are left out, since they may differ between runs. */
function subjectOf(exchange: Exchange = {}): string {
  const words = JSON.stringify(wordsOf(exchange));
  return `${exchange.step ?? 0} ${words.replace(/[\w-]+/g, (word) => (/\d/.test(word) ? '' : word))}`;
}

/**
 * When a document to be replaced is missing, finds the recording of the same request that another process has saved
 * instead. Gives none if the missing document may still be in the file, edited by hand.
 */
function successorOf(id: string, add: Exchange[], slots: Slot[]): Slot | undefined {
  const left = slots.filter((slot) => slot.parts.includes(slot));
  const isEditedCopy = (slot: Slot): boolean =>
    !isSealed(slot.bytes) && requestDigestOf(slot.entry.id) === requestDigestOf(id);
  if (left.some(isEditedCopy)) return undefined;
  const words = new Set(add.map(subjectOf));
  return left.find((slot) => isSealed(slot.bytes) && words.has(subjectOf(slot.entry.soundExchange)));
}

/** An edit without what is already done, given the file's entries by id. An id does not depend on marks. */
function merged({ add, remove = [] }: Edit, present: Map<string, Entry>): Edit {
  const fresh = add.flatMap((exchange) => {
    const id = exchangeId(exchange);
    const saved = present.get(id);
    if (!saved) return exchange;
    const varies = distinctMarks([...(saved.exchange.varies ?? []), ...(exchange.varies ?? [])]);
    return remove.includes(id) ? { ...exchange, varies } : [];
  });
  return { add: fresh, remove: remove.filter((id) => fresh.length > 0 || present.has(id)) };
}

/** Some marks, each once. */
export const distinctMarks = (marks: Mark[]): Mark[] => [
  ...new Map(marks.map((mark) => [canonical({ ...mark }), mark])).values(),
];

/** A file after some edits. */
export interface Edited {
  /** Its parts in order, or none if no exchange is left. */
  documents: Buffer[];
  /** Knows what it holds, for an exchange that is appended to it. */
  compactor: Compactor;
  /** How many documents were to be removed, and were not found. */
  missing: number;
}

/**
 * Applies edits to the documents of a file. Those that no edit concerns keep their bytes. `loaded` are entries that were
 * made of these very buffers, and need not be parsed again.
 */
export function applyEdits(before: Buffer[], asked: Edit[], loaded: Entry[] = []): Edited {
  const parsed = new Map(loaded.map((entry) => [entry.bytes.byteOffset, entry]));
  const slots = entriesOf(before).map((entry) => new Slot(parsed.get(entry.bytes.byteOffset) ?? entry));
  const present = lazy(() => new Map(slots.map(({ entry }) => [entry.id, entry])));
  const edits = asked.map((edit) => (edit.merge ? merged(edit, present()) : edit));
  const ids = edits.flatMap(({ remove = [] }) => remove);
  const found = findSlots(slots, ids);
  const removed: Entry[] = [];
  const appended: Exchange[] = [];
  const replaced: Places = new Map();
  let missing = 0;
  for (const { add: offered, remove = [], nth = -1 } of edits) {
    let add = offered;
    const places: Slot[] = [];
    const absent: string[] = [];
    for (const id of remove) {
      // Equal documents answer in order, so the last is the one that goes unused.
      const equal = found.get(id) ?? [];
      const [slot] = equal.splice(Math.min(nth, equal.length - 1), 1);
      if (slot) places.push(slot);
      else if (swap(id, add, [appended, ...slots.map(({ parts }) => parts)])) add = [];
      else absent.push(id);
    }
    for (const slot of places) {
      const closing = slot === slots.at(-1) ? [] : [closingCommentsOf(slot.bytes)];
      slot.parts = slot.parts.flatMap((part) =>
        part !== slot ? [part] : add.length > 0 ? [commentsOf(slot.bytes)] : closing,
      );
      removed.push(slot.entry);
    }
    const successors = absent.map((id) => successorOf(id, add, slots));
    missing += successors.filter((slot) => !slot).length;
    const first = places.length > 1 ? slots.find((slot) => places.includes(slot)) : places[0];
    if (first && add[0]) replaced.set(add[0], first.entry);
    if (first) first.parts = [...first.parts, ...add];
    else if (successors[0]) successors[0].parts = [...add, ...successors[0].parts];
    else for (const exchange of add) appended.push(exchange);
  }
  const { documents, compactor } = formatParts(
    [...slots.flatMap(({ parts }) => parts), ...appended],
    removed,
    replaced,
  );
  return { documents: documents.every(isBlank) ? [] : documents, compactor, missing };
}

/** Puts some exchanges in place of one that an earlier edit of the same batch added. Gives whether there was one. */
function swap(id: string, add: Exchange[], lists: Part[][]): boolean {
  const isIt = (part: Part): boolean =>
    isNew(part) && (part.wire?.digest ?? '') === requestDigestOf(id) && exchangeId(part) === id;
  return lists.some((parts) => {
    const at = parts.findIndex(isIt);
    return at >= 0 && parts.splice(at, 1, ...add);
  });
}
