import { escapeRegExp } from '../base/text.js';
import type { Entry } from '../cassette/cassette.js';
import type { QuotedValue } from '../cassette/exchange.js';
import type { LiveRequest } from '../request/live-request.js';
import { findValues, isClock } from '../request/masks.js';
import { type Counterpart, counterpart } from '../request/values.js';
import { wordsOf } from '../request/words.js';
import type { Rebinding } from './rebind.js';
import type { StoredRequests } from './stored-requests.js';

/**
 * What each value in the recorded words is now, where the words are the same or have their values in the same order.
 * A value that has become two takes the later, since a reply is to the latest prompt.
 */
function pairWords(live: LiveRequest, entry: Entry, stored: StoredRequests): Map<string, string> | undefined {
  const before = stored.occurrences(entry);
  const [was, is] = [wordsOf(entry.head).join('\n'), live.position.words.join('\n')];
  const now = was === is ? before : findValues(live.redactor.text(is), live.run);
  if (now.length !== before.length || now.some(({ kind }, at) => kind !== before[at]?.kind)) return undefined;
  return new Map(before.map(({ value }, at) => [value, now[at]?.value ?? value]));
}

const isResult = (section: string): boolean => section.startsWith('result');

/** Whether a date or time is still in the request as it stands: in a tool result, or else in the parts named. */
export function stillHolds(live: LiveRequest, spelling: string, parts: string[] = []): boolean {
  const pattern = new RegExp(`(?<![\\d:])${escapeRegExp(spelling)}(?!\\d)`);
  return live.sections.some((name) => (isResult(name) || parts.includes(name)) && pattern.test(live.textIn(name)));
}

/** The live value for a recorded one, found by its place in the request. */
function liveValue(live: LiveRequest, quoted: QuotedValue): Counterpart {
  const current = live.placesIn(quoted.in);
  // A value that is still there, but is no per-run value now, is content: a date that was once today.
  const isContent =
    (isClock(quoted.kind) || (quoted.kind === 'folder' && quoted.in === 'words')) &&
    !current.some(({ value }) => value.includes(quoted.value)) &&
    live.textIn(quoted.in).includes(quoted.value);
  return isContent ? quoted : counterpart(quoted, current);
}

/** The per-run values that a reply quotes and that are different now, and those whose live value is in doubt. */
export interface Pairing {
  rebindings: Rebinding[];
  unsure: string[];
}

function pair(live: LiveRequest, entry: Entry, stored: StoredRequests, values: QuotedValue[]): Pairing {
  const paired = values[0]?.in === 'words' ? pairWords(live, entry, stored) : undefined;
  const decided = new Map<string, Rebinding>();
  const guessed = new Map<string, Rebinding>();
  const unsure = new Set<string>();
  for (const quoted of values) {
    const { kind, value: from } = quoted;
    if (decided.has(from) || (isClock(kind) && stillHolds(live, from))) continue;
    const inWords = quoted.in === 'words' ? paired?.get(from) : undefined;
    const current: Counterpart = inWords === undefined ? liveValue(live, quoted) : { value: inWords };
    const to = current.value;
    if (current.unsure && isResult(quoted.in) && !isClock(kind)) unsure.add(from);
    // Recalled words say nothing of this run, so another part of the request may know better.
    if (to === undefined || (to === from && live.position.recalled)) continue;
    if (!current.unsure) decided.set(from, { kind, from, to });
    else if (!guessed.has(from)) guessed.set(from, { kind, from, to });
  }
  return {
    rebindings: [...new Map([...guessed, ...decided]).values()].filter(({ from, to }) => from !== to),
    unsure: [...unsure].filter((value) => !decided.has(value)),
  };
}

const latest = new WeakMap<LiveRequest, { entry: Entry; pairing: Pairing }>();

/** How the values that an entry's reply quotes pair with those of a request. */
export function pairingFor(live: LiveRequest, entry: Entry, stored: StoredRequests): Pairing {
  const values = stored.quoted(entry);
  // The very request that was recorded has the recorded values, unless some lie in a reply that it continues.
  if (values.length === 0 || (live.previous === undefined && entry.head.wire?.digest === live.digest))
    return { rebindings: [], unsure: [] };
  const known = latest.get(live);
  const pairing = known?.entry === entry ? known.pairing : pair(live, entry, stored, values);
  latest.set(live, { entry, pairing });
  return pairing;
}
