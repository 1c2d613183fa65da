import { isUtf8 } from 'node:buffer';
import { unzipSync } from 'node:zlib';
import { MockllmError, messageOf } from '../../base/errors.js';
import { lazy } from '../../base/lazy.js';
import { LIMITS, MB } from '../../base/limits.js';
import type { Source } from './field.js';
import { jsonSource } from './json-source.js';
import { largeJsonSource } from './large-json.js';
import { yamlSource } from './yaml-source.js';

/** The first two bytes of gzip, and of zlib as Ruby VCR's `compressed` serializer writes it. */
const COMPRESSED = ['1f8b', '789c'];

const JSON_START = /^\s*[[{]/;

/** JSON of this size is parsed piece by piece. */
const LARGE = MB;

/** Parses a file of JSON or YAML, compressed or not, whatever its name, byte order mark and line endings. */
export function parseSource(bytes: Buffer, file: string): Source {
  const plain = COMPRESSED.includes(bytes.toString('hex', 0, 2)) ? unzip(bytes, file) : bytes;
  if (!isUtf8(plain)) throw new MockllmError(`${file}: not a cassette: it is not UTF-8 text`);
  const whole = lazy(() => {
    const content = new TextDecoder().decode(plain).replaceAll('\r\n', '\n');
    return JSON_START.test(content) ? jsonSource(content, file) : yamlSource(content, file);
  });
  const unmarked = plain.toString('hex', 0, 3) === 'efbbbf' ? plain.subarray(3) : plain;
  const isLargeJson = plain.length >= LARGE && JSON_START.test(unmarked.toString('latin1', 0, 1000));
  return isLargeJson ? largeJsonSource(unmarked, file, whole) : whole();
}

function unzip(bytes: Buffer, file: string): Buffer {
  try {
    return unzipSync(bytes, { maxOutputLength: LIMITS.replyBytes });
  } catch (cause) {
    throw new MockllmError(`${file}: cannot decompress it: ${messageOf(cause)}`);
  }
}
