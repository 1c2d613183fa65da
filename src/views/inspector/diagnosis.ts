import { applyEdits, format } from 'jsonc-parser';
import { parseJson } from '../../base/json.js';
import type { Entry } from '../../cassette/entry.js';
import type { Trace } from '../../journal/trace.js';
import { commandsFor } from '../../match/commands.js';
import { compare } from '../../match/compare.js';
import { withOutcome } from '../../match/differences.js';
import { partsOfExplanation } from '../../match/miss.js';
import type { StoredRequest } from '../../match/stored-request.js';
import type { LiveRequest } from '../../request/live-request.js';
import { withoutDigests } from '../transcript.js';
import type { Inspected } from './inspected.js';
import type { Aspect, Diagnosis } from './model.js';
import type { Scrubber } from './scrubber.js';

const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** A text with its JSON, if that is what it is, spread over lines. Only the spacing changes. */
const laidOut = (text: string): string =>
  /^[[{]/.test(text) && text.length < 20_000 && parseJson(text) !== undefined
    ? applyEdits(text, format(text, undefined, { insertSpaces: true, tabSize: 2 }))
    : text;

/** Each part in which two requests differ, whole, and masked so that a per-run value is no difference. */
function partsOf({ store }: Inspected, live: LiveRequest, stored: StoredRequest): Aspect[] {
  const { differences } = compare(stored, live, { ...store.optionsFor(live), rules: live.rules });
  return withOutcome(differences, 'miss', 'fails', 'drift').flatMap(({ part, whole }) => {
    // A hand-written reply names only some parts of a request.
    if (!whole || !(stored.entry.head.wire || whole[0])) return [];
    const [was, is] = [live.redactor.text(withoutDigests(whole[0])), live.redactor.text(whole[1])];
    const isMaskable = stored.mask(was) !== live.mask(is);
    return {
      name: capitalized(part.replace(/^wording: /, '').replace('it has another caller', 'system prompt')),
      recorded: laidOut(isMaskable ? stored.mask(was) : was),
      live: laidOut(isMaskable ? live.mask(is) : is),
    };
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
