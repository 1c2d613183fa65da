import { canonical } from '../../base/json.js';
import { type Entry, systemHolder } from '../../cassette/cassette.js';
import type { Head } from '../../cassette/exchange.js';
import type { Trace } from '../../journal/trace.js';
import { explainMiss } from '../../match/miss.js';
import type { LiveRequest } from '../../request/live-request.js';
import { requestRecordOf } from '../../request/request-record.js';
import { wordsOf } from '../../request/words.js';
import type { Inspected } from './inspected.js';
import type { Aspect, Diagnosis } from './model.js';
import type { Scrubber } from './scrubber.js';

/** A request's aspects by name. Those that a hand-written reply does not ask about are `undefined`. */
function aspectsIn(head: Head, system: string | undefined, scrub: Scrubber): Map<string, string | undefined> {
  const { http, marker, turn, step = 0, request } = head;
  const wordNames = http === undefined ? [] : ['Request line', 'Body'];
  const words = wordsOf(head).map((text, at): [string, string] => [wordNames[at] ?? `User message ${at + 1}`, text]);
  if (http !== undefined) return new Map(words);
  const params = Object.entries(scrub.json(request?.params) ?? {}).map(
    ([name, value]) => `${name}: ${canonical(value)}`,
  );
  return new Map([
    ...words,
    ['Marker', marker],
    ['Turn', turn?.toString()],
    ['Step', `${step}`],
    ['System prompt', request && (system ?? '')],
    ['Tools', request && [...(request.tools ?? [])].sort().join('\n')],
    ['Tool definitions (digest)', request?.digests?.tools],
    ['Later system messages (digest)', request && (request.digests?.notes ?? '')],
    ['Failed tool results', request && `${request.failed ?? 0}`],
    ['Model', request?.model],
    ['Parameters', request && params.sort().join('\n')],
    ['API', request?.api],
  ]);
}

/** Both requests as matching sees them, so that a per-run value is no difference. */
function compare(
  { store: { stored } }: Inspected,
  trace: Trace,
  live: LiveRequest,
  entry: Entry,
  scrub: Scrubber,
): Aspect[] {
  const { head } = entry;
  const facts = { ...requestRecordOf(live), turn: trace.turn, step: trace.step };
  // A hand-written reply names at most the latest prompt.
  const current = head.wire || head.earlier ? facts : { ...facts, earlier: undefined, later: undefined };
  const was = aspectsIn(head, systemHolder(entry)?.head.request?.system, scrub);
  const is = aspectsIn(current, facts.request?.system, scrub);
  const names = new Set([...was.keys(), ...(head.wire ? is.keys() : [])]);
  return [...names].flatMap((name) => {
    if (was.has(name) && was.get(name) === undefined) return [];
    const [before, now] = [scrub.text(was.get(name) ?? ''), scrub.text(is.get(name) ?? '')];
    if (!before && !now) return [];
    const literal = before === now || !head.wire || name === 'Request line';
    return { name, recorded: literal ? before : stored.mask(entry, before), live: literal ? now : live.mask(now) };
  });
}

/** Explains a miss or a drift. Without its `query`, whose body is gone, nothing can be compared. */
export function diagnose(
  session: Inspected,
  trace: Trace,
  live: LiveRequest | undefined,
  scrub: Scrubber,
): Diagnosis | undefined {
  const { miss, drift } = trace;
  if (!miss && drift.length === 0) return undefined;
  const { stored, folder } = session.store;
  const entry = miss ? miss.nearest : trace.entry;
  const context = { stored, folder, entries: [], notes: [], recordCommand: session.settings.recordCommand };
  return {
    reasons: (miss?.reasons ?? drift).map(scrub.text),
    aspects: live && entry ? compare(session, trace, live, entry, scrub) : [],
    command: scrub.text((miss ?? (live && explainMiss(live, context)))?.command ?? ''),
    yaml: miss?.yaml && scrub.text(`---\n${miss.yaml}`),
  };
}
