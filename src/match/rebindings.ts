import type { Entry } from '../cassette/cassette.js';
import type { QuotedValue } from '../cassette/exchange.js';
import { findValues } from './masks.js';
import type { Query } from './query.js';
import type { Rebinding } from './rebind.js';
import type { Recorded } from './recorded.js';
import { counterpart } from './values.js';
import { wordsOf } from './words.js';

/**
 * What each value in the recorded words is now, where the words are the same or have their values in the same order.
 * A value that has become two takes the later, since a reply is to the latest prompt.
 */
function pairWords(query: Query, entry: Entry, recorded: Recorded): Map<string, string> | undefined {
  const before = recorded.occurrences(entry);
  const [was, is] = [wordsOf(entry.head).join('\n'), query.position.words.join('\n')];
  const now = was === is ? before : findValues(query.redactor.text(is), query.run);
  if (now.length !== before.length || now.some(({ kind }, at) => kind !== before[at]?.kind)) return undefined;
  return new Map(before.map(({ value }, at) => [value, now[at]?.value ?? value]));
}

/** The live value for a recorded one, found by its place in the request. */
function liveValue(query: Query, quoted: QuotedValue): string | undefined {
  const live = query.valuesIn(quoted.in);
  // A value that is still there, but is no per-run value now, is content: a date that was once today.
  const isContent =
    (quoted.kind === 'date' || (quoted.kind === 'folder' && quoted.in === 'words')) &&
    !live.some(({ value }) => value.includes(quoted.value)) &&
    query.textIn(quoted.in).includes(quoted.value);
  return isContent ? quoted.value : counterpart(quoted, live)?.value;
}

/** The per-run values that an entry's reply quotes and that are different now. */
export function rebindingsFor(query: Query, entry: Entry, recorded: Recorded): Rebinding[] {
  const values = recorded.quoted(entry);
  // The very request that was recorded has the recorded values, unless some lie in a reply that it continues.
  if (values.length === 0 || (query.previous === undefined && entry.head.wire?.digest === query.digest)) return [];
  const paired = values[0]?.in === 'words' ? pairWords(query, entry, recorded) : undefined;
  const decided = new Map<string, Rebinding>();
  for (const quoted of values) {
    const { kind, value: from } = quoted;
    if (decided.has(from)) continue;
    const to = (quoted.in === 'words' ? paired?.get(from) : undefined) ?? liveValue(query, quoted);
    // Recalled words say nothing of this run, so another part of the request may know better.
    if (to !== undefined && !(to === from && query.position.recalled)) decided.set(from, { kind, from, to });
  }
  return [...decided.values()].filter(({ from, to }) => from !== to);
}
