import { Lexer, parseDocument, Scalar } from 'yaml';
import { lazy } from '../base/lazy.js';
import { pushTo } from '../base/lists.js';
import { documentId, exchangeId, idOf, isBlank, isSealed, requestDigestOf, soundExchange } from './documents.js';
import type { Exchange } from './exchange.js';
import { formatDocument, formatExchange, OWN_COMMENT, toYaml } from './format.js';
import { mayHaveKey, peekNested } from './peek.js';

/** A change to a cassette: `add` takes the place of the documents in `remove`, or else goes at the end. */
export interface Edit {
  add: Exchange[];
  /** Ids of documents. If one is no longer in the file, the rest is done and then the edit fails. */
  remove?: string[];
  /** The ids are those of the file once its merge conflicts are resolved, so resolve them first. */
  resolve?: boolean;
}

/** A document of the file being edited, and what becomes of it. It is parsed only if an edit may concern it. */
class Slot {
  readonly bytes: Buffer;
  readonly exchange = lazy(() => soundExchange(this.bytes));
  readonly id = lazy(() => idOf(this.bytes, this.exchange()));
  /** What is written in its place. */
  parts: Part[] = [this];

  constructor(bytes: Buffer) {
    this.bytes = bytes;
  }
}

/** An old document, comments, or a new exchange. */
type Part = Slot | Buffer | Exchange;

const isNew = (part: Part): part is Exchange => !(part instanceof Slot || Buffer.isBuffer(part));

const withSystem = (exchange: Exchange, system: string | undefined): Exchange => ({
  ...exchange,
  request: { ...exchange.request, system },
});

/** The slots that have some ids, in the order of the file. */
function findSlots(slots: Slot[], ids: string[]): Map<string, Slot[]> {
  const index = (some: Slot[]): Map<string, Slot[]> => {
    const found = new Map<string, Slot[]>();
    for (const slot of some) pushTo(found, slot.id(), slot);
    return found;
  };
  if (ids.length === 0) return new Map();
  // Computing an id means parsing, so first skip the sealed recordings of other requests, which most documents are.
  const requests = new Set<unknown>(ids.map(requestDigestOf));
  const mayBe = ({ bytes }: Slot): boolean => !isSealed(bytes) || requests.has(peekNested(bytes, 'wire', 'digest', ''));
  const likely = index(slots.filter(mayBe));
  return ids.every((id) => likely.has(id)) ? likely : index(slots);
}

/** The user's comments in a document, each on a line of its own. */
function commentsOf(document: Buffer): Buffer {
  const tokens = isSealed(document) ? [] : [...new Lexer().lex(document.toString())];
  const comments = tokens.filter((token) => token.startsWith('#') && !OWN_COMMENT.test(token));
  return Buffer.from(comments.map((comment) => `${comment.trimEnd()}\n`).join(''));
}

/** The comments that end a document. They stand above the next one, and are about that. */
function closingCommentsOf(document: Buffer): Buffer {
  const lines = document.toString().split(/(?<=\n)/);
  return commentsOf(Buffer.from(lines.slice(lines.findLastIndex((line) => !/^[#\n]/.test(line)) + 1).join('')));
}

/** Gives an old document the text of its system prompt. It keeps its id, its comments, and its seal if it has one. */
function giveSystem(slot: Slot, system: string): Buffer {
  const exchange = withSystem(slot.exchange() ?? {}, system);
  if (isSealed(slot.bytes)) return formatDocument(exchange);
  // This schema reads every value as text, so each is written back as it was typed.
  const document = parseDocument(slot.bytes.toString(), { schema: 'failsafe' });
  document.setIn(['request', 'system'], Object.assign(new Scalar(system), { type: Scalar.QUOTE_DOUBLE }));
  const inPlace = Buffer.from(toYaml(document));
  if (documentId(inPlace) === slot.id()) return inPlace;
  return Buffer.concat([commentsOf(slot.bytes), Buffer.from(`---\n${formatExchange(exchange)}`)]);
}

/** Formats a new exchange. Its system prompt's text is left out if the id is in `held`; otherwise the id is added. */
export function formatAdded(exchange: Exchange, held: Set<string>): Buffer {
  const { systemId, system } = exchange.request ?? {};
  if (systemId === undefined || system === undefined) return formatDocument(exchange);
  const isHeld = held.has(systemId);
  held.add(systemId);
  return formatDocument(isHeld ? withSystem(exchange, undefined) : exchange);
}

/** The text of the system prompts that some documents hold, by id. */
function systemsIn(slots: Slot[]): Map<string, string> {
  const systems = new Map<string, string>();
  for (const slot of slots) {
    const { systemId, system } = (mayHaveKey(slot.bytes, 'system') && slot.exchange()?.request) || {};
    if (systemId !== undefined && system !== undefined) systems.set(systemId, system);
  }
  return systems;
}

/** Formats the parts. If a removed document stored a system prompt's text, that moves to one that still uses it. */
function formatParts(parts: Part[], removed: Slot[]): Pick<Edited, 'documents' | 'systems'> {
  const systems = new Set(systemsIn(parts.filter((part) => part instanceof Slot)).keys());
  const orphans = systemsIn(removed);
  for (const id of systems) orphans.delete(id);
  for (const { request: { systemId = '', system } = {} } of parts.filter(isNew))
    if (system !== undefined) orphans.delete(systemId);
  const adopt = (exchange: Exchange | undefined): string | undefined => {
    const id = exchange?.request?.systemId ?? '';
    const system = orphans.get(id);
    orphans.delete(id);
    return system;
  };
  const documents = parts.map((part) => {
    if (Buffer.isBuffer(part)) return part;
    const system = orphans.size > 0 ? adopt(isNew(part) ? part : part.exchange()) : undefined;
    if (isNew(part)) return formatAdded(system === undefined ? part : withSystem(part, system), systems);
    if (system === undefined) return part.bytes;
    systems.add(part.exchange()?.request?.systemId ?? '');
    return giveSystem(part, system);
  });
  return { documents, systems };
}

/** A request's step and user messages. Words with a digit are left out, since they may differ between runs. */
function wordsOf({ earlier, prompt, later, http, body, step = 0 }: Exchange): string {
  const words = JSON.stringify([earlier, prompt, later, http, body]);
  return `${step} ${words.replace(/[\w-]+/g, (word) => (/\d/.test(word) ? '' : word))}`;
}

/**
 * When a document to be replaced is missing, finds the recording of the same request that another process has saved
 * instead. Gives none if the missing document may still be in the file, edited by hand.
 */
function successorOf(id: string, add: Exchange[], slots: Slot[]): Slot | undefined {
  const left = slots.filter((slot) => slot.parts.includes(slot));
  const isEditedCopy = (slot: Slot): boolean =>
    !isSealed(slot.bytes) && requestDigestOf(slot.id()) === requestDigestOf(id);
  if (left.some(isEditedCopy)) return undefined;
  const words = new Set(add.map(wordsOf));
  return left.find((slot) => isSealed(slot.bytes) && words.has(wordsOf(slot.exchange() ?? {})));
}

/** A file after some edits. */
export interface Edited {
  /** Its parts in order, or none if no exchange is left. */
  documents: Buffer[];
  /** The ids of the system prompts whose text it holds. */
  systems: Set<string>;
  /** How many documents were to be removed, and were not found. */
  missing: number;
}

/** Applies edits to the documents of a file. Those that no edit concerns keep their bytes. */
export function applyEdits(before: Buffer[], edits: Edit[]): Edited {
  const slots = before.map((bytes) => new Slot(bytes));
  const ids = edits.flatMap(({ remove = [] }) => remove);
  const found = findSlots(slots, ids);
  const removed: Slot[] = [];
  const appended: Exchange[] = [];
  let missing = 0;
  for (const { add, remove = [] } of edits) {
    const places: Slot[] = [];
    const absent: string[] = [];
    for (const id of remove) {
      // Equal documents answer in order, so the last is the one that goes unused.
      const slot = found.get(id)?.pop();
      if (slot) places.push(slot);
      else if (!withdraw(id, [appended, ...slots.map(({ parts }) => parts)])) absent.push(id);
    }
    for (const slot of places) {
      const closing = slot === slots.at(-1) ? [] : [closingCommentsOf(slot.bytes)];
      slot.parts = slot.parts.flatMap((part) =>
        part !== slot ? [part] : add.length > 0 ? [commentsOf(slot.bytes)] : closing,
      );
      removed.push(slot);
    }
    const successors = absent.map((id) => successorOf(id, add, slots));
    missing += successors.filter((slot) => !slot).length;
    const first = places.length > 1 ? slots.find((slot) => places.includes(slot)) : places[0];
    if (first) first.parts = [...first.parts, ...add];
    else if (successors[0]) successors[0].parts = [...add, ...successors[0].parts];
    else for (const exchange of add) appended.push(exchange);
  }
  const { documents, systems } = formatParts([...slots.flatMap(({ parts }) => parts), ...appended], removed);
  return { documents: documents.every(isBlank) ? [] : documents, systems, missing };
}

/** Takes back an exchange that an earlier edit of the same batch added. */
function withdraw(id: string, lists: Part[][]): boolean {
  return lists.some((parts) => {
    const at = parts.findIndex((part) => isNew(part) && exchangeId(part) === id);
    return at >= 0 && parts.splice(at, 1);
  });
}
