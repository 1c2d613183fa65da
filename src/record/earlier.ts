import { digest } from '../base/digest.js';
import { canonical } from '../base/json.js';
import type { Entry } from '../cassette/entry.js';
import type { Mark } from '../cassette/exchange.js';
import { printOf, type TakeList } from '../match/candidates.js';
import type { CassetteStore } from '../match/cassette-store.js';
import { compare } from '../match/compare.js';
import type { Difference } from '../match/differences.js';
import type { StoredRequest } from '../match/stored-request.js';
import type { LiveRequest } from '../request/live-request.js';
import { mask } from '../request/masks.js';
import { countFailed, latestResults } from '../request/messages.js';
import type { ModelInput } from '../request/model-input.js';

/** The recordings of an earlier run that a new one may replace. */
export interface Earlier {
  /** The takes of one request, or of the several in one cassette that replay could not choose between. */
  members: { takes: TakeList; request: string }[];
  /** Tells the new request from the others that match these. Its retries share it, as does a recording of it. */
  request: string;
  drifted: boolean;
  /** Recordings at the same place in a conversation that it may not replace, since they may be another test's. */
  similar: Entry[];
}

/** Whether a difference makes another request of it. Reasoning that is sent back changes with every reply. */
const matters = ({ kind, part, outcome }: Difference): boolean =>
  kind !== 'unnoticed' && kind !== 'values' && kind !== 'reasoning' && (outcome !== 'hit' || part === 'results');

function keyOf(input: ModelInput): string {
  const { sorted, tools, params, previous, run } = input;
  const withoutContext = { ...input, run, sorted: { ...sorted, context: [] } };
  return digest(`${printOf(withoutContext)} ${mask(canonical([tools, params, previous]), run)}`);
}

function failuresIn(input: LiveRequest | StoredRequest): number {
  const noted = 'entry' in input ? input.entry.exchange.request?.failed : undefined;
  return noted ?? countFailed(latestResults(input.sorted, input.promptAt));
}

/**
 * What a new recording may replace. A cassette that was selected by name is one test's, so there it is whatever stands
 * at the same place, with the same API, model and mode and as many failed results. Elsewhere it is only the same request.
 */
export function earlierFor(live: LiveRequest, store: CassetteStore): Earlier {
  const options = { ...store.optionsFor(live), next: undefined, waives: ({ foreign }: Difference) => !foreign };
  const match = store.match(live, options);
  const found = 'takes' in match ? [match.takes] : (match.ambiguous ?? []);
  const isOwn = live.call.cassette !== undefined || store.soleCassette !== undefined;
  const inOneCassette = new Set(found.map(([{ cassette }]) => cassette)).size === 1;
  // Where replay cannot choose, per-run values may be all that tells two requests apart.
  const request = keyOf(live) + (found.length > 1 ? live.exactKey : '');
  const earlier: Earlier = { members: [], request, drifted: false, similar: [] };
  for (const takes of inOneCassette ? found.filter(([{ head }]) => head.wire) : []) {
    const recorded = store.stored.of(takes[0]);
    const isAlike = (['api', 'model', 'stream'] as const).every(
      (key) => recorded[key] === live[key] || recorded[key] === live.redactor.text(`${live[key]}`),
    );
    const isSame = !compare(recorded, live, { ...options, rules: live.rules, contested: true }).differences.some(
      matters,
    );
    if (!isAlike || failuresIn(recorded) !== failuresIn(live)) continue;
    if (isSame || isOwn)
      earlier.members.push({ takes, request: isSame && found.length === 1 ? request : keyOf(recorded) });
    else earlier.similar.push(...takes);
    earlier.drifted ||= !isSame && found.length === 1;
  }
  return earlier;
}

/** A recording's marks, for the new recording that replaces it: each names the value that stands there now. */
export function carriedMarks(live: LiveRequest, entry: Entry, store: CassetteStore): Mark[] {
  const { pairs } = compare(store.stored.of(entry), live, { ...store.optionsFor(live), rules: live.rules });
  const now = (value?: string): string | undefined => pairs.find(({ from }) => from === value)?.to ?? value;
  return live.redactor.deep((entry.exchange.varies ?? []).map((mark) => ({ ...mark, value: now(mark.value) })));
}
