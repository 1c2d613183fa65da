import {
  closeSync,
  existsSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { lock } from 'proper-lockfile';
import { parseDocument, Scalar } from 'yaml';
import { MB } from '../base/limits.js';
import { documentId, isSealed, normalize, splitDocuments } from './documents.js';
import type { Exchange } from './exchange.js';
import { formatDocument, toYaml } from './format.js';
import { hiddenSibling } from './load.js';
import { parseExchange } from './parse.js';

/** A change to a cassette: `add` takes the place of the documents in `remove`, or else goes at the end. */
export interface Edit {
  add: Exchange[];
  /** Ids of documents. One that is no longer in the file is ignored. */
  remove?: string[];
}

/** A file larger than this is appended to, so that a long recording does not rewrite it each time. */
const APPEND_FROM = MB / 4;

/** A document in a file being edited: its bytes, or an exchange that is yet to be formatted. */
type Slot = Buffer | Exchange;

const holds = (bytes: Buffer, id: string): boolean => bytes.includes(`  systemId: ${id}\n  system:`);
const withSystem = (exchange: Exchange, system: string | undefined): Exchange =>
  exchange.request ? { ...exchange, request: { ...exchange.request, system } } : exchange;

function parsed(bytes: Buffer): Exchange | undefined {
  try {
    return parseExchange(bytes, () => ({ file: '', line: 1 }));
  } catch {
    return undefined;
  }
}

/** Gives a document the text of its system prompt, keeping any comments that it has. */
function giveSystem(bytes: Buffer, system: string): Buffer {
  const exchange = isSealed(bytes) ? parsed(bytes) : undefined;
  if (exchange) return formatDocument(withSystem(exchange, system));
  const document = parseDocument(bytes.toString());
  if (document.errors.length > 0) return bytes;
  const text = new Scalar(system);
  text.type = 'QUOTE_DOUBLE';
  document.setIn(['request', 'system'], text);
  return Buffer.from(toYaml(document));
}

/** Formats the slots so that each system prompt's text is in the file once: where it was, or with its first user. */
function formatSlots(slots: Slot[], orphans: Map<string, string>, isHeld: (id: string) => boolean): Buffer[] {
  const placed = new Map<string, boolean>();
  const claim = (id: string): boolean => {
    const free = !(placed.get(id) ?? isHeld(id));
    placed.set(id, true);
    return free;
  };
  return slots.map((slot) => {
    if (!Buffer.isBuffer(slot)) {
      const { systemId, system } = slot.request ?? {};
      return formatDocument(systemId === undefined || claim(systemId) ? slot : withSystem(slot, system && undefined));
    }
    for (const [id, system] of orphans) if (slot.includes(id) && claim(id)) return giveSystem(slot, system);
    return slot;
  });
}

/** The comment lines of a document that is being replaced; they are the user's. */
function commentsOf(document: Buffer): Buffer[] {
  const comments = document.toString().match(/^#(?! crc \w{8}$).*\n/gm);
  return comments ? [Buffer.from(comments.join(''))] : [];
}

function applyEdits(bytes: Buffer, edits: Edit[]): Buffer {
  const documents = splitDocuments(
    bytes.length === 0 || bytes.at(-1) === 0x0a ? bytes : Buffer.concat([bytes, Buffer.from('\n')]),
  );
  const slots: Slot[][] = documents.map((document) => [document]);
  const ids = edits.some((edit) => edit.remove?.length) ? splitDocuments(bytes).map(documentId) : [];
  const orphans = new Map<string, string>();
  for (const { add, remove = [] } of edits) {
    const places = remove.map((id) => ids.indexOf(id)).filter((place) => place >= 0);
    for (const place of places) {
      const document = documents[place] as Buffer;
      const { systemId, system } = (document.includes('system:') && parsed(document)?.request) || {};
      if (systemId && system) orphans.set(systemId, system);
      slots[place] = add.length > 0 ? commentsOf(document) : [];
      ids[place] = '';
    }
    if (places.length > 0) slots[Math.min(...places)]?.push(...add);
    else slots.push(add);
  }
  const all = slots.flat();
  return Buffer.concat(formatSlots(all, orphans, (id) => all.some((slot) => Buffer.isBuffer(slot) && holds(slot, id))));
}

/** Replaces a file in one step: a crash or a full disk leaves the old one. */
function replaceFile(file: string, content: Buffer, mode?: number): void {
  const temporary = hiddenSibling(file, 'tmp');
  try {
    writeFileSync(temporary, content, { flush: true, mode });
    renameSync(temporary, file);
  } finally {
    rmSync(temporary, { force: true });
  }
}

/** Grows the file with zeros and then fills them, so that a reader can tell an append that was cut short. */
function append(file: string, size: number, content: Buffer): void {
  const descriptor = openSync(file, 'r+');
  try {
    ftruncateSync(descriptor, size + content.length);
    for (let done = 0; done < content.length; )
      done += writeSync(descriptor, content, done, content.length - done, size + done);
  } catch (error) {
    ftruncateSync(descriptor, size);
    throw error;
  } finally {
    closeSync(descriptor);
  }
}

/** What is known of the large file last appended to, while nothing else has changed it. */
let appended: { stamp: string; systems: Set<string> } | undefined;

function stampOf(file: string): string {
  const { ino, size, mtimeMs } = statSync(file);
  return `${file} ${ino} ${size} ${mtimeMs}`;
}

function tryAppend(file: string, size: number, edits: Edit[]): boolean {
  if (size < APPEND_FROM || edits.some((edit) => edit.remove?.length)) return false;
  if (appended?.stamp !== stampOf(file)) {
    const bytes = readFileSync(file);
    const last = bytes.subarray(bytes.lastIndexOf('\n---\n') + 1);
    if (!isSealed(last)) return false;
    const held = bytes.toString('latin1').matchAll(/^ {2}systemId: (\w+)\n {2}system:/gm);
    appended = { stamp: '', systems: new Set(Array.from(held, ([, id = '']) => id)) };
  }
  const { systems } = appended;
  const added = edits.flatMap((edit) => edit.add);
  append(file, size, Buffer.concat(formatSlots(added, new Map(), (id) => systems.has(id))));
  for (const { request } of added) systems.add(request?.systemId ?? '');
  appended.stamp = stampOf(file);
  return true;
}

/** Runs a change to a cassette's file while no other process does. */
async function locked(path: string, change: (file: string, stats: Stats | undefined) => void): Promise<void> {
  mkdirSync(dirname(path), { recursive: true });
  const file = existsSync(path) ? realpathSync(path) : path;
  const release = await acquire(file);
  try {
    change(file, statSync(file, { throwIfNoEntry: false }));
  } finally {
    await release();
  }
}

/** Applies edits to a cassette, creating it if need be and deleting it if no exchange is left. */
export function editCassette(path: string, edits: Edit[]): Promise<void> {
  return locked(path, (file, stats) => {
    if (stats && tryAppend(file, stats.size, edits)) return;
    const before = stats ? readFileSync(file) : Buffer.alloc(0);
    const after = applyEdits(normalize(before), edits).toString('latin1');
    if (!/^[^#\s-]/m.test(after)) rmSync(file, { force: true });
    else
      replaceFile(
        file,
        Buffer.from(before.includes('\r\n') ? after.replaceAll('\n', '\r\n') : after, 'latin1'),
        stats?.mode,
      );
  });
}

/** Writes a cassette whole, in place of any that is there. */
export function replaceCassette(path: string, content: Buffer): Promise<void> {
  return locked(path, (file, stats) => replaceFile(file, content, stats?.mode));
}

/** Waits for another writer, or for the lock of a killed one to go stale. Any other failure is reported at once. */
async function acquire(file: string): Promise<() => Promise<void>> {
  const deadline = Date.now() + 60_000;
  for (;;) {
    try {
      return await lock(file, {
        realpath: false,
        lockfilePath: hiddenSibling(file, 'lock'),
        stale: 5000,
        onCompromised: () => undefined,
      });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ELOCKED' || Date.now() > deadline) throw error;
      await setTimeout(2 + Math.random() * 10);
    }
  }
}
