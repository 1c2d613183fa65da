import { isUtf8 } from 'node:buffer';
import { brotliDecompressSync, inflateRawSync, inflateSync } from 'node:zlib';
import { MB } from '../../base/limits.js';
import { isEncoded } from './field.js';
import { isTextual } from './http.js';

type Decompress = (body: Buffer, options: { maxOutputLength: number }) => Buffer;

/** Whether a body starts as gzip does. */
export const isGzip = (body: Buffer): boolean => body.toString('hex', 0, 3) === '1f8b08';

/** Brotli and raw deflate have no magic number, so the test is whether the body decompresses. */
const CODINGS = new Map<string, (body: Buffer) => boolean>([
  ['gzip', isGzip],
  ['x-gzip', isGzip],
  ['zstd', (body) => body.toString('hex', 0, 4) === '28b52ffd'],
  ['br', (body) => decompresses(body, brotliDecompressSync)],
  ['deflate', (body) => decompresses(body, inflateSync) || decompresses(body, inflateRawSync)],
]);

function decompresses(body: Buffer, decompress: Decompress): boolean {
  try {
    // Some plain text starts like a complete, empty stream, so an empty result alone does not show compression.
    return decompress(body, { maxOutputLength: MB }).length > 0 || !isUtf8(body) || body.length === 1;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE';
  }
}

/**
 * Corrects headers to agree with the body. Recorders often keep `content-encoding` and `content-length` after the
 * client has decompressed the body, and header filters drop the first from bodies that are still compressed.
 */
export function reconcile(recorded: Record<string, string>, body: Buffer): Record<string, string> {
  const { 'content-encoding': claimed, 'content-length': length, ...headers } = recorded;
  const outermost = claimed?.split(',').pop()?.trim().toLowerCase() ?? '';
  if (claimed && CODINGS.get(outermost)?.(body)) headers['content-encoding'] = claimed.toLowerCase();
  else if (isGzip(body) && isTextual(headers)) headers['content-encoding'] = 'gzip';
  if (length === String(body.length)) headers['content-length'] = length;
  return headers;
}

/** A body that nock or Polly wrote either as text or, if it was not UTF-8, as hex, without saying which. */
export function textOrHex(written: string, headers: Record<string, string>): Buffer {
  const mayBeBinary = !isTextual(headers) || 'content-encoding' in headers;
  const binary = mayBeBinary && isEncoded(written, 'hex') ? Buffer.from(written, 'hex') : undefined;
  return binary && !isUtf8(binary) ? binary : Buffer.from(written);
}

/** A compressed body that nock or Polly kept as a list of encoded chunks; `undefined` if the value is no such list. */
export function joinChunks(chunks: unknown, encoding: 'base64' | 'hex'): Buffer | undefined {
  if (!Array.isArray(chunks) || !chunks.every((chunk) => isEncoded(chunk, encoding))) return undefined;
  return Buffer.concat(chunks.map((chunk) => Buffer.from(chunk, encoding)));
}
