import { type Framing, utf8 } from '../wire/framing.js';
import { byteString } from '../wire/take.js';
import { checkSize } from './shapes-compile.js';

/** Frames that differ only in some columns, each of which has a word for every frame. All texts are `byteString`s. */
export interface LikeFrames {
  /** The text before each column, and then that after the last. */
  fixed: string[];
  columns: string[][];
  count: number;
}

/** The text of some frames, in parts. */
function textsOf({ fixed, columns, count }: LikeFrames): string[] {
  const opening = fixed[0] as string;
  if (columns.length === 0) return [opening.repeat(count)];
  const closing = fixed[columns.length] as string;
  const rows = (columns[0] as string[]).slice(0, count);
  for (let at = 1; at < columns.length; at++) {
    const column = columns[at] as string[];
    const between = fixed[at] as string;
    for (let row = 0; row < count; row++) rows[row] += between + column[row];
  }
  return [opening, rows.join(closing + opening), closing];
}

/** Gathers frames into one body, and refuses one that grows past the limit. */
export class BodyBuilder {
  /** The offset at which each frame ends. */
  readonly ends: number[] = [];
  readonly #framing: Framing;
  /** Buffers and `byteString`s. */
  readonly #parts: (Buffer | string)[] = [];

  constructor(framing: Framing) {
    this.#framing = framing;
  }

  get #size(): number {
    return this.ends.at(-1) ?? 0;
  }

  /** Adds a frame as it is to be sent. */
  addBytes(frame: Buffer): void {
    const end = this.#size + frame.length;
    checkSize(end);
    this.ends.push(end);
    this.#parts.push(frame);
  }

  /** Adds frames that are given as text. */
  add(frames: LikeFrames): void {
    const { fixed, columns, count } = frames;
    const { encode } = this.#framing;
    const isText = encode === utf8.encode;
    const ends = isText ? this.ends : [];
    const fixedLength = fixed.reduce((sum, { length }) => sum + length, 0);
    let end = isText ? this.#size : 0;
    for (let row = 0; row < count; row++) {
      end += fixedLength;
      for (let at = 0; at < columns.length; at++) end += ((columns[at] as string[])[row] as string).length;
      ends.push(end);
    }
    checkSize(end);
    if (isText) this.#parts.push(...textsOf(frames));
    else this.#addEncoded(textsOf(frames).join(''), ends);
  }

  /** Adds frames whose framing wraps each one's text in bytes of its own. */
  #addEncoded(text: string, ends: number[]): void {
    const isAscii = byteString(text) === text;
    ends.forEach((end, at) => {
      const frame = text.slice(at > 0 ? ends[at - 1] : 0, end);
      this.addBytes(this.#framing.encode(isAscii ? frame : Buffer.from(frame, 'latin1').toString()));
    });
  }

  /** The body. Each part is written by itself, since joining the strings first would copy them once more. */
  bytes(): Buffer {
    const bytes = Buffer.allocUnsafe(this.#size);
    let at = 0;
    this.#parts.forEach((part) => {
      if (typeof part === 'string') bytes.write(part, at, 'latin1');
      else bytes.set(part, at);
      at += part.length;
    });
    return bytes;
  }
}
