import type { Entry } from '../../cassette/entry.js';
import type { Trace } from '../../journal/trace.js';
import { compare } from '../../match/compare.js';
import { withOutcome } from '../../match/differences.js';
import { commandsFor, partsOfExplanation } from '../../match/miss.js';
import type { LiveRequest } from '../../request/live-request.js';
import type { Inspected } from './inspected.js';
import type { Aspect, Diagnosis } from './model.js';
import type { Scrubber } from './scrubber.js';

const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** Each part in which two requests differ, whole and masked so that a per-run value is no difference. */
function aspectsOf({ store }: Inspected, live: LiveRequest, entry: Entry, scrub: Scrubber): Aspect[] {
  const stored = store.stored.of(entry);
  const { wire, marker, turn } = entry.head;
  const { differences } = compare(stored, live, { ...store.optionsFor(live), rules: live.rules });
  // A hand-written reply names only some parts of a request.
  const named = withOutcome(differences, 'miss', 'fails', 'drift').filter(({ whole }) => whole && (wire || whole[0]));
  const parts = named.map(({ part, whole: [was, is] = ['', ''] }) => {
    const masked = [stored.mask(was), live.mask(is)];
    return [
      capitalized(part.replace(/^wording: /, '').replace('it has another caller', 'system prompt')),
      ...(masked[0] === masked[1] ? [was, is] : masked),
    ];
  });
  const position = [
    ['Marker', marker && stored.mask(marker), marker && live.mask(live.marker ?? '')],
    ['Turn', turn, turn && live.turn],
    ['Step', stored.step, live.step],
    ['API', stored.api, stored.api && live.api],
  ];
  return [...parts, ...(live.http === undefined ? position : [])].flatMap(([name, recorded, now]) =>
    recorded === undefined
      ? []
      : { name: scrub.line(`${name}`), recorded: scrub.text(`${recorded}`), live: scrub.text(`${now}`) },
  );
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
  const commands = miss?.commands ?? (live ? commandsFor(live, session.store.folder, session.settings.commandFor) : {});
  const failing = trace.failingDrift ? partsOfExplanation(trace.message ?? '').why : [];
  return {
    reasons: (miss?.reasons ?? [...drift, ...failing]).map(scrub.text),
    aspects: live && entry ? aspectsOf(session, live, entry, scrub) : [],
    commands: Object.fromEntries(Object.entries(commands).map(([way, command]) => [way, scrub.text(command)])),
    yaml: miss?.yaml && scrub.text(`---\n${miss.yaml}`),
  };
}
