import { isUtf8 } from 'node:buffer';
import { unzipSync } from 'node:zlib';
import { MockllmError, messageOf } from '../../base/errors.js';
import { LIMITS } from '../../base/limits.js';
import type { Source } from './field.js';
import { jsonSource } from './json-source.js';
import { yamlSource } from './yaml-source.js';

/** The first two bytes of gzip, and of zlib as Ruby VCR's `compressed` serializer writes it. */
const COMPRESSED = ['1f8b', '789c'];

/** Parses a file of JSON or YAML, compressed or not, whatever its name, byte order mark and line endings. */
export function parseSource(bytes: Buffer, file: string): Source {
  const plain = COMPRESSED.includes(bytes.toString('hex', 0, 2)) ? unzip(bytes, file) : bytes;
  if (!isUtf8(plain)) throw new MockllmError(`${file}: not a cassette: it is not UTF-8 text`);
  const content = new TextDecoder().decode(plain).replaceAll('\r\n', '\n');
  return /^\s*[[{]/.test(content) ? jsonSource(content, file) : yamlSource(content, file);
}

function unzip(bytes: Buffer, file: string): Buffer {
  try {
    return unzipSync(bytes, { maxOutputLength: LIMITS.replyBytes });
  } catch (cause) {
    throw new MockllmError(`${file}: cannot decompress it: ${messageOf(cause)}`);
  }
}
