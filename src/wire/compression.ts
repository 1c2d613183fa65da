import { PassThrough, Transform } from 'node:stream';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';
import { MockllmError, Refusal } from '../base/errors.js';
import { MB } from '../base/limits.js';
import { oneLine } from '../base/text.js';

/** Node 20's zlib has no zstd. This decoder needs its whole input, so it gives nothing until that ends. */
function createZstdDecompress(most: number): Transform {
  const input: Buffer[] = [];
  async function decode(): Promise<Buffer> {
    const decoder = new (await import('zstddec/stream')).ZSTDDecoder();
    await decoder.init();
    const output: Uint8Array[] = [];
    let size = 0;
    let empty = 0;
    for (const block of decoder.decodeStreaming([Buffer.concat(input)])) {
      // On corrupt input the decoder yields empty blocks without end.
      if (block.length === 0 && ++empty > 100) throw new MockllmError('corrupt zstd data');
      output.push(block);
      size += block.length;
      if (size > most) break;
    }
    return Buffer.concat(output);
  }
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      input.push(chunk);
      done();
    },
    flush: (done) => void decode().then((bytes) => done(null, bytes), done),
  });
}

/**
 * A stream that undoes a `Content-Encoding`, or `undefined` if it is unknown. Input that is cut short gives what it
 * holds. The zstd decoder stops soon after `most` bytes.
 */
export function decompressor(encoding: string, most: number): Transform | undefined {
  switch (encoding.trim().toLowerCase()) {
    case 'gzip':
    case 'x-gzip':
    case 'deflate':
      return createUnzip({ finishFlush: constants.Z_SYNC_FLUSH, chunkSize: 128 * 1024 });
    case 'br':
      return createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH, chunkSize: 128 * 1024 });
    case 'zstd':
      return createZstdDecompress(most);
    case 'identity':
      return new PassThrough();
    default:
      return undefined;
  }
}

/** A whole body without its `Content-Encoding`. More than `most` bytes is refused. */
export async function decompress(bytes: Buffer, encoding: string | undefined, most: number): Promise<Buffer> {
  if (!encoding || bytes.length === 0) return bytes;
  const stream = decompressor(encoding, most);
  if (!stream)
    throw new Refusal(415, `Content-Encoding "${oneLine(encoding)}" is not one of gzip, deflate, br and zstd`);
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of stream.end(bytes)) {
      size += chunk.length;
      if (size > most) break;
      chunks.push(chunk);
    }
  } catch (error) {
    throw new Refusal(400, `the body is not valid ${encoding}: ${(error as Error).message}`);
  }
  if (size > most) throw new Refusal(413, `the body is over ${most / MB} MB once decompressed`);
  return Buffer.concat(chunks);
}
