import type { Take } from './take.js';

const USUAL_BYTES = 256 * 1024;

/** The buffer of the latest writer that has finished, for the next to use. */
let spare: Buffer | undefined;

/** Up to this many characters, copying them one by one is quicker than a call to the encoder. */
const SHORT = 32;

/** Gathers a body frame by frame. */
export class FrameWriter {
  readonly ends: number[] = [];
  length = 0;
  #buffer = spare ?? Buffer.allocUnsafeSlow(USUAL_BYTES);

  constructor() {
    spare = undefined;
  }

  #reserve(bytes: number): Buffer {
    if (this.length + bytes > this.#buffer.length) {
      const larger = Buffer.allocUnsafe(2 * this.length + bytes);
      this.#buffer.copy(larger, 0, 0, this.length);
      this.#buffer = larger;
    }
    return this.#buffer;
  }

  /** Adds to the current frame. Text is UTF-8. */
  write(part: string | Buffer): void {
    if (typeof part !== 'string') {
      this.#reserve(part.length).set(part, this.length);
      this.length += part.length;
      return;
    }
    const buffer = this.#reserve(3 * part.length);
    const start = this.length;
    let at = 0;
    if (part.length <= SHORT)
      for (; at < part.length && part.charCodeAt(at) < 0x80; at++) buffer[start + at] = part.charCodeAt(at);
    this.length += at === part.length ? at : buffer.write(part, start);
  }

  /** Takes back the current frame, and gives it as text. */
  retract(): string {
    const end = this.length;
    this.length = this.ends.at(-1) ?? 0;
    return this.#buffer.toString('utf8', this.length, end);
  }

  endFrame(): void {
    this.ends.push(this.length);
  }

  finish(): Pick<Take, 'body' | 'ends'> {
    if (this.#buffer.length === USUAL_BYTES) spare = this.#buffer;
    return { body: Buffer.from(this.#buffer.subarray(0, this.length)), ends: this.ends };
  }
}
