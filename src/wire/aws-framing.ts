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

/** The bytes before a message's payload, by its header lines and the payload's length. A stream has few different ones. */
const openingOf = memoize((key): Buffer => {
  const named = Array.from(key.matchAll(/^(.+?): (.*)$/gm), ([, name, value]) => [name, { type: 'string', value }]);
  const headers = codec().formatHeaders(Object.fromEntries(named));
  const opening = Buffer.concat([Buffer.alloc(PRELUDE), headers]);
  opening.writeUInt32BE(SMALLEST_MESSAGE + headers.length + Number.parseInt(key, 10), 0);
  opening.writeUInt32BE(headers.length, 4);
  opening.writeUInt32BE(crc32(opening.subarray(0, 8)), 8);
  return opening;
});

/** The codec would encode a whole message too, but takes five times as long as all the rest of a replay. */
function encode(text: string): Buffer {
  const blank = text.indexOf('\n\n');
  const payload = text.slice(blank + 2);
  const length = Buffer.byteLength(payload);
  const opening = openingOf(`${length}\n${text.slice(0, blank)}`);
  const end = opening.length + length;
  const message = Buffer.allocUnsafe(end + 4);
  message.set(opening);
  message.write(payload, opening.length);
  message.writeUInt32BE(crc32(new Uint8Array(message.buffer, message.byteOffset, end)), end);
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
