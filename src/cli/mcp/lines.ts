import type { Readable } from 'node:stream';
import { MockllmError } from '../../base/errors.js';
import { LIMITS, MB } from '../../base/limits.js';

/** The lines of a stream that are not blank. `readline` would also split at U+2028, which JSON may hold, and has no limit. */
export async function* linesOf(stream: Readable, sender: string): AsyncGenerator<string> {
  let parts: Buffer[] = [];
  let size = 0;
  const take = (): string[] => {
    const line = Buffer.concat(parts).toString().trim();
    [parts, size] = [[], 0];
    return line ? [line] : [];
  };
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    for (let start = 0; start < chunk.length; ) {
      const end = chunk.indexOf('\n', start) + 1 || chunk.length;
      parts.push(chunk.subarray(start, end));
      size += end - start;
      if (size > LIMITS.requestBytes)
        throw new MockllmError(`a message from ${sender} is over ${LIMITS.requestBytes / MB} MB`);
      if (chunk[end - 1] === 0x0a) yield* take();
      start = end;
    }
  }
  yield* take();
}
