import { type Exchange, FORMAT_VERSION } from '../cassette/exchange.js';
import type { Comparison } from '../match/compare.js';
import type { Difference } from '../match/differences.js';
import type { Pair } from '../match/pairing.js';
import { Rebinder } from '../match/rebind.js';
import type { StoredRequest } from '../match/stored-request.js';
import { respell } from '../request/clock.js';
import { nounOf } from '../request/labels.js';
import type { LiveRequest } from '../request/live-request.js';
import { FOLDER_VARS, findValues, isClock } from '../request/masks.js';
import { textsOf } from '../request/model-input.js';
import { requestRecordOf } from '../request/request-record.js';

// `--accept` writes a live request into an earlier recording. The reply holds that run's per-run values, so the request
// is given those too: then both are rebound together on the next run.

/** Whether restating a request settles a difference. A doubt about a value is the reply's, and no rewriting removes it. */
export const isOfRequest = ({ kind, outcome }: Difference): boolean => outcome !== 'hit' && kind !== 'values';

/** The pairs that lead from a live request back to the recorded run. */
function pairsBack(live: LiveRequest, recorded: StoredRequest, found: Pair[]): Pair[] {
  const [now, then] = [live.run, recorded.run];
  const vars = Object.entries(then.vars).flatMap(([name, to]) => {
    const from = now.vars[name];
    return from && from !== to ? { kind: FOLDER_VARS.includes(name) ? 'folder' : name, from, to } : [];
  });
  const clock = textsOf(live, true)
    .flatMap((text) => findValues(text, now))
    .flatMap(({ kind, value }) =>
      isClock(kind) && now.moment && then.moment
        ? { kind, from: value, to: respell(value, now.moment, then.moment) }
        : [],
    );
  const paired = found.flatMap((pair) => (pair.kind === 'secret' ? [] : { ...pair, from: pair.to, to: pair.from }));
  // Where two have one value, the later stands.
  return [...clock, ...vars, ...paired].filter(({ from, to }) => from !== to);
}

/** What puts the recorded run's values into some text of the live run. */
export function rebinderBack(live: LiveRequest, recorded: StoredRequest, pairs: Pair[], subject: string): Rebinder {
  return new Rebinder(pairsBack(live, recorded, pairs), { runs: [live.run, recorded.run], subject, request: () => [] });
}

/** A recording with a live request in place of its own. Its reply and its `wire` stay as they are. */
export function restated(live: LiveRequest, recorded: StoredRequest, { pairs, aligner }: Comparison): Exchange {
  const { redactor } = live;
  const unchanged = new Map([
    ...textsOf(recorded, true).map((text) => [text, text] as const),
    ...Array.from(aligner.equivalents, ([now, then]) => [redactor.text(now), then] as const),
  ]);
  const rebinder = rebinderBack(live, recorded, pairs, textsOf(live, true).join('\n'));
  const text = (now: string, tool = ''): string => unchanged.get(now) ?? rebinder.any(now, nounOf(tool));
  const { request, ...messages } = requestRecordOf(live, { run: recorded.run, text });
  const { exchange } = recorded.entry;
  const { stream, signatures, violations, vars } = exchange.request ?? {};
  const allVars = { ...request?.vars, ...vars };
  return {
    ...exchange,
    mockllm: FORMAT_VERSION,
    body: undefined,
    ...messages,
    // These tell how the provider took the request that it saw.
    request: {
      ...request,
      stream,
      signatures,
      violations,
      vars: Object.keys(allVars).length > 0 ? allVars : undefined,
    },
  };
}
