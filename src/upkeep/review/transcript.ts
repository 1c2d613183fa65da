import { MockllmError } from '../../base/errors.js';
import { printable } from '../../base/text.js';
import { readCassette } from '../../cassette/cassette.js';
import type { Entry } from '../../cassette/entry.js';
import { positionOf } from './exchange-change.js';
import { allParts } from './parts.js';

function describeEntry(entry: Entry): string {
  const { http, marker, label } = entry.exchange;
  const heading = [marker ?? label, http ?? positionOf(entry.exchange)].filter(Boolean).join(' ');
  const parts = allParts(entry).map(({ part, text }) => `  ${part}: ${text.replaceAll('\n', '\n    ')}\n`);
  return printable(`${heading}\n${parts.join('')}`);
}

/** What `git diff` compares in place of a cassette: a transcript with no ids, timing or line numbers. A broken one stays as it is. */
export function transcriptForGit(file: string, content: Buffer): string | Buffer {
  const { fault, entries } = readCassette('', file, content, true);
  try {
    return fault === undefined ? entries.map(describeEntry).join('\n') : content;
  } catch (error) {
    if (error instanceof MockllmError) return content;
    throw error;
  }
}
