import { isUtf8 } from 'node:buffer';
import { crc32 } from 'node:zlib';
import { lazy } from '../base/lazy.js';
import { lazyRequire } from '../base/lazy-require.js';
import { memoize } from '../base/memoize.js';
import { dataText, type Framing } from './framing.js';

const smithy = lazyRequire<typeof import('@smithy/eventstream-codec')>('@smithy/eventstream-codec');
const codec = lazy(
  () =>
    new (smithy().EventStreamCodec)(
      (bytes) => Buffer.from(bytes).toString(),
      (text) => Buffer.from(text),
    ),
);

/** A message is at least its two lengths and two checksums. */
const SMALLEST_MESSAGE = 16;

/** The two lengths and their checksum, with which a message starts. */
const PRELUDE = 12;

/** The bytes of some header lines. A stream has only a few different ones. */
const headerBytes = memoize((lines): Buffer => {
  const named = Array.from(lines.matchAll(/^(.+?): (.*)$/gm), ([, name, value]) => [name, { type: 'string', value }]);
  return Buffer.from(codec().formatHeaders(Object.fromEntries(named)));
});

/** The codec would encode a whole message too, but takes five times as long as all the rest of a replay. */
function encode(text: string): Buffer {
  const blank = text.indexOf('\n\n');
  const headers = headerBytes(text.slice(0, blank));
  const payload = text.slice(blank + 2);
  const message = Buffer.allocUnsafe(SMALLEST_MESSAGE + headers.length + Buffer.byteLength(payload));
  const checksumUpTo = (end: number): number => message.writeUInt32BE(crc32(message.subarray(0, end)), end);
  message.writeUInt32BE(message.length, 0);
  message.writeUInt32BE(headers.length, 4);
  checksumUpTo(8);
  message.set(headers, PRELUDE);
  message.write(payload, PRELUDE + headers.length);
  checksumUpTo(message.length - 4);
  return message;
}

/**
 * AWS's binary event stream. As text a frame is its headers, a blank line and its payload; lengths and checksums
 * are derived, so the text can be edited.
 */
export const awsEvents: Framing = {
  name: 'aws',
  contentType: 'application/vnd.amazon.eventstream',
  split(body) {
    const ends: number[] = [];
    for (let at = 0; at + SMALLEST_MESSAGE <= body.length; ) {
      const length = body.readUInt32BE(at);
      at += length;
      if (length < SMALLEST_MESSAGE || at > body.length) break;
      ends.push(at);
    }
    return ends;
  },
  decode(frame) {
    try {
      const { headers, body } = codec().decode(frame);
      const lines = Object.entries(headers).map(([name, { value }]) => `${name}: ${value}`);
      const text = `${lines.join('\n')}\n\n${Buffer.from(body)}`;
      return isUtf8(body) && encode(text).equals(frame) ? text : undefined;
    } catch {
      return undefined;
    }
  },
  encode,
  payload(text) {
    const blank = text.indexOf('\n\n');
    const type = /^:(event|exception)-type: (.*)$/m.exec(text.slice(0, blank));
    return { name: type?.[2], error: type?.[1] === 'exception', start: blank + 2, end: text.length };
  },
  write(event) {
    const type = event.error ? 'exception' : 'event';
    return `:${type}-type: ${event.name}\n:content-type: application/json\n:message-type: ${type}\n\n${dataText(event)}`;
  },
};
