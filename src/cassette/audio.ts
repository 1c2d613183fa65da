import { obj } from '../base/json.js';
import { SOCKET_PROTOCOLS } from '../protocols/sockets.js';
import { cutBody, eventsIn, type Take } from '../wire/take.js';

/** What the model said aloud in one take. Every format is mono. */
export interface Audio {
  /** 16-bit little-endian samples, or G.711's µ-law or A-law bytes. */
  encoding: 'pcm' | 'pcmu' | 'pcma';
  /** Samples a second. */
  rate: number;
  bytes: Buffer;
}

/** The audio in a take of an API, if it has any. */
export function audioIn({ framing, body, ends }: Take, api: string | undefined): Audio | undefined {
  const read = SOCKET_PROTOCOLS.find(({ dialect }) => dialect.api === api)?.audioIn;
  const pieces = read ? eventsIn(framing, cutBody(body, ends)).flatMap((event) => read(obj(event?.data))) : [];
  const bytes = Buffer.concat(pieces.map(({ data = '' }) => Buffer.from(data, 'base64')));
  const format = pieces.find((piece) => piece.format)?.format ?? '';
  const encoding = (/^audio\/(pcm[ua])/.exec(format)?.[1] ?? 'pcm') as Audio['encoding'];
  const rate = Number(/rate=(\d+)/.exec(format)?.[1] ?? (encoding === 'pcm' ? 24_000 : 8000));
  return bytes.length > 0 ? { encoding, rate, bytes } : undefined;
}
