import { crc32 } from 'node:zlib';
import { MockllmError } from '../base/errors.js';
import type { Exchange } from './exchange.js';
import { parseExchange } from './parse.js';

// A cassette file as bytes: where its documents begin, and which of them are as mockllm wrote them.

const SEAL = '# crc ';
const SEAL_LENGTH = SEAL.length + 9;

/** Adds the seal to a document: a last comment with its checksum, which shows whether it has been edited since. */
export function seal(text: string): string {
  return `${text}${SEAL}${crc32(text).toString(16).padStart(8, '0')}\n`;
}

/** Whether a document is as mockllm wrote it. One that is need not be parsed to know that it is sound. */
export function isSealed(document: Buffer): boolean {
  const at = document.length - SEAL_LENGTH;
  if (at <= 0 || document[at] !== SEAL.charCodeAt(0)) return false;
  // This runs on every document at start-up, where making a string or a Buffer for each costs more than the checksum.
  let stated = 0;
  for (let digit = at + SEAL.length; digit < document.length - 1; digit++) {
    const code = document[digit] as number;
    stated = stated * 16 + (code > 0x60 ? code - 0x57 : code - 0x30);
  }
  return stated === crc32(new Uint8Array(document.buffer, document.byteOffset, at));
}

/** A document without its seal, so that it counts as edited. */
export function withoutSeal(document: Buffer): Buffer {
  return isSealed(document) ? Buffer.concat([document.subarray(0, -SEAL_LENGTH - 1), Buffer.from('\n')]) : document;
}

/** Whether a document has only comments, markers and directives. */
export function isBlank(document: Buffer): boolean {
  return !/^(?!(?:---|\.\.\.)(?:[ \t]+#.*)?[ \t]*$|%)[ \t]*[^\s#]/m.test(document.toString());
}

/** The exchange in a document, unless it is blank or broken. */
export function soundExchange(document: Buffer): Exchange | undefined {
  try {
    return parseExchange(document, () => ({ file: '', line: 1 }), isSealed(document));
  } catch (error) {
    if (error instanceof MockllmError) return undefined;
    throw error;
  }
}

/** The line that opens or closes one of git's conflicts. Text that merely quotes one is indented. */
export const CONFLICT_MARKER = /^(?:<{7}|>{7})(?: |$)/m;

/** A document without what follows its seal, such as the first dashes of the next. */
const upToSeal = (document: Buffer): Buffer => document.subarray(0, document.lastIndexOf(SEAL) + SEAL_LENGTH);

/** A file's bytes without a byte order mark or an append that was cut short, and with an LF at the end of each line. */
export function normalize(file: Buffer): Buffer {
  let bytes = file[0] === 0xef && file[1] === 0xbb && file[2] === 0xbf ? file.subarray(3) : file;
  if (bytes.includes(0x0d)) bytes = Buffer.from(bytes.toString('latin1').replace(/\r\n?/g, '\n'), 'latin1');
  // An append first grows the file with zeros, then fills them; zeros after the last seal are what a crash left.
  const whole = bytes.at(-1) === 0 ? splitDocuments(bytes.subarray(0, bytes.indexOf(0))) : [];
  const sealed = whole.map(upToSeal).findLast(isSealed);
  if (sealed) return bytes.subarray(0, sealed.byteOffset - bytes.byteOffset + sealed.length);
  return bytes.length === 0 || bytes.at(-1) === 0x0a ? bytes : Buffer.concat([bytes, Buffer.from('\n')]);
}

/** Normalized bytes as they are written to a file that has CRLF, or to one that has not. */
export const withLineEnds = (bytes: Buffer, hasCrlf: boolean): Buffer =>
  hasCrlf ? Buffer.from(bytes.toString('latin1').replaceAll('\n', '\r\n'), 'latin1') : bytes;

const MARKER = Buffer.from('\n---');

/** Cuts normalized bytes before each `---` line, which YAML forbids inside a document. Nothing is left out. */
export function splitDocuments(bytes: Buffer): Buffer[] {
  const documents: Buffer[] = [];
  let start = 0;
  for (let at = bytes.indexOf(MARKER); at >= 0; at = bytes.indexOf(MARKER, at + 1)) {
    if ((bytes[at + MARKER.length] ?? 0) > 0x20) continue;
    documents.push(bytes.subarray(start, at + 1));
    start = at + 1;
  }
  if (start < bytes.length) documents.push(start === 0 ? bytes : bytes.subarray(start));
  return documents;
}
