import { firstOf, lastOf } from '../../base/graphemes.js';
import type { Entry } from '../../cassette/entry.js';
import type { Trace } from '../../journal/trace.js';
import { commandsFor } from '../../match/commands.js';
import { compare } from '../../match/compare.js';
import { type Difference, withOutcome } from '../../match/differences.js';
import { partsOfExplanation } from '../../match/miss.js';
import type { StoredRequest } from '../../match/stored-request.js';
import type { LiveRequest } from '../../request/live-request.js';
import { keptOf } from '../transcript.js';
import type { Inspected } from './inspected.js';
import type { Aspect, Diagnosis } from './model.js';
import type { Scrubber } from './scrubber.js';

/** Of a text that is too long to store, this much of what differs is shown. */
const LONGEST_EXCERPT = 1000;

/** A part of which the cassette keeps only the start and a digest of each line: those lines that it cannot account for. */
function abridgedAspect(
  kept: { start: string; length: number },
  now: string,
  { live }: Difference,
): Omit<Aspect, 'name'> {
  const [before, after] = [kept.length, now.length].map((length) => length.toLocaleString('en-US'));
  const isOneLine = !now.trim().includes('\n');
  const ending =
    now.length > kept.start.length + LONGEST_EXCERPT ? lastOf(now, LONGEST_EXCERPT) : now.slice(kept.start.length);
  return {
    recorded: `${kept.start}…`,
    live: `${firstOf(now, kept.start.length)}…\n${isOneLine ? ending : live}`.trimEnd(),
    note: `It was ${before} characters long, and is now ${after}. The cassette keeps only its start and a digest of each line, so what follows the start here is ${isOneLine ? 'the end of its one line' : 'what the recording lacks'}.`,
  };
}

/** Each part in which two requests differ, whole, and masked so that a per-run value is no difference. */
function partsOf({ store }: Inspected, live: LiveRequest, stored: StoredRequest): Aspect[] {
  const { differences } = compare(stored, live, { ...store.optionsFor(live), rules: live.rules });
  return withOutcome(differences, 'miss', 'fails', 'drift').flatMap((difference) => {
    const { part, whole } = difference;
    // A hand-written reply names only some parts of a request.
    if (!whole || !(stored.entry.head.wire || whole[0])) return [];
    const name = part.replace(/^wording: /, '').replace('it has another caller', 'system prompt');
    const [was, is] = [live.redactor.text(whole[0]), live.redactor.text(whole[1])];
    const kept = keptOf(was);
    if (kept) return { name, ...abridgedAspect(kept, is, difference) };
    const isMaskable = stored.mask(was) !== live.mask(is);
    return { name, recorded: isMaskable ? stored.mask(was) : was, live: isMaskable ? live.mask(is) : is };
  });
}

/** What the recording says of its place in a conversation, beside the request's. */
function positionsOf(live: LiveRequest, stored: StoredRequest): Aspect[] {
  if (live.http !== undefined) return [];
  const { marker, turn } = stored.entry.head;
  const aspect = (name: string, recorded: string | number | undefined, now: string | number = ''): Aspect[] =>
    recorded === undefined ? [] : [{ name, recorded: `${recorded}`, live: `${now}` }];
  return [
    ...aspect('Marker', marker && stored.mask(marker), live.mask(live.marker ?? '')),
    ...aspect('Turn', turn, live.turn),
    ...aspect('Step', stored.step, live.step),
    ...aspect('API', stored.api, live.api),
  ];
}

function aspectsOf(session: Inspected, live: LiveRequest, entry: Entry, scrub: Scrubber): Aspect[] {
  const stored = session.store.stored.of(entry);
  return [...partsOf(session, live, stored), ...positionsOf(live, stored)].map((aspect) => ({
    name: scrub.line(aspect.name),
    recorded: scrub.text(aspect.recorded),
    live: scrub.text(aspect.live),
    note: aspect.note,
  }));
}

/** Explains a miss or a drift. Without the `live` request, whose body may be gone, nothing can be compared. */
export function diagnose(
  session: Inspected,
  trace: Trace,
  live: LiveRequest | undefined,
  scrub: Scrubber,
): Diagnosis | undefined {
  const { miss, drift } = trace;
  if (!miss && drift.length === 0) return undefined;
  const entry = miss ? miss.nearest : trace.entry;
  const { set, folder } = session.store;
  const commands =
    miss?.commands ?? (live ? commandsFor(live, { set, folder, commandFor: session.settings.commandFor }, entry) : {});
  const failing = trace.failingDrift ? partsOfExplanation(trace.message ?? '').why : [];
  return {
    reasons: (miss?.reasons ?? [...drift, ...failing]).map(scrub.text),
    aspects: live && entry ? aspectsOf(session, live, entry, scrub) : [],
    commands: Object.fromEntries(Object.entries(commands).map(([way, command]) => [way, scrub.text(command)])),
    yaml: miss?.yaml && scrub.text(`---\n${miss.yaml}`),
  };
}
