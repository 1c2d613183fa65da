import type { Audio } from '../cassette/audio.js';

/** For each encoding: its number in a WAV file, and the bytes of one sample. */
const FORMATS = { pcm: { tag: 1, width: 2 }, pcma: { tag: 6, width: 1 }, pcmu: { tag: 7, width: 1 } };

/** How long some audio plays. */
export const secondsOf = ({ encoding, rate, bytes }: Audio): number => bytes.length / FORMATS[encoding].width / rate;

/** Audio as a WAV file, which browsers play in each of these encodings. */
export function wavOf({ encoding, rate, bytes }: Audio): Buffer {
  const { tag, width } = FORMATS[encoding];
  const header = Buffer.alloc(44);
  header.write('RIFF', 0);
  header.writeUInt32LE(header.length - 8 + bytes.length, 4);
  header.write('WAVEfmt ', 8);
  // The length of the format's description, and then: encoding, channels, samples and bytes a second, sample size.
  header.writeUInt32LE(16, 16);
  header.writeUInt16LE(tag, 20);
  header.writeUInt16LE(1, 22);
  header.writeUInt32LE(rate >>> 0, 24);
  header.writeUInt32LE((rate * width) >>> 0, 28);
  header.writeUInt16LE(width, 32);
  header.writeUInt16LE(8 * width, 34);
  header.write('data', 36);
  header.writeUInt32LE(bytes.length, 40);
  return Buffer.concat([header, bytes]);
}
