import type { Entry } from '../cassette/cassette.js';
import type { Head } from '../cassette/exchange.js';
import { sameSystem, sameToolNames, whyNot } from '../match/compare.js';
import { groupTakes, type Hit, type NoHit, narrow, settle } from '../match/match.js';
import type { StoredRequests } from '../match/stored-requests.js';
import type { LiveRequest } from '../request/live-request.js';
import { promptOf } from '../request/position.js';
import { completionOf, holds } from './scripts.js';

/** The masked forms of a live text that a hand-written one may have. Its markers and dates are literal. */
export function writtenForms(live: LiveRequest, text: string): string[] {
  const { vars, masks } = live.run;
  return [{}, vars].map((some) => live.mask(text, { vars: some, masks, markers: [] }));
}

/** Whether the user's other messages are those that a reply names, if it names any. */
function sameOtherWords(live: LiveRequest, entry: Entry, stored: StoredRequests): boolean {
  const { words, promptAt } = live.position;
  const agree = (written: string[] | undefined, current: string[]): boolean =>
    written === undefined ||
    (written.length === current.length &&
      written.every((text, at) => writtenForms(live, current[at] ?? '').includes(stored.mask(entry, text.trim()))));
  return (
    agree(entry.head.earlier, words.slice(0, Math.max(0, promptAt))) &&
    agree(entry.head.later, words.slice(promptAt + 1))
  );
}

/** All that a hand-written reply says of its request, besides its marker and step. Replies that say the same are takes. */
export function requestNamedBy({ prompt, http, body, earlier, later, turn, when, request = {} }: Head): string {
  const { api, model, stream, tools, system, systemId = system } = request;
  return JSON.stringify([prompt?.trim(), http, body, earlier, later, turn, when, api, model, stream, tools, systemId]);
}

/**
 * Chooses among the hand-written replies for a request's marker or prompt. One that names a turn, a `when` or a caller
 * answers only that; the more that a reply names, the more it is preferred.
 */
export function matchHandWritten(
  live: LiveRequest,
  entries: Entry[],
  stored: StoredRequests,
  step: number,
): Hit | NoHit {
  const { position, call } = live;
  const fitting = entries.filter((entry) => {
    const { marker, turn, when, request } = entry.head;
    if ((turn !== undefined && turn !== position.turn) || (when && !holds(when, live))) return false;
    if (marker === undefined && !sameOtherWords(live, entry, stored)) return false;
    const namesCaller = (request?.systemId ?? request?.system) !== undefined;
    return !namesCaller || whyNot(live, entry, stored) === undefined;
  });
  const stepOf = ({ hint }: Entry): number => hint.step ?? 0;
  const reaching = fitting.filter((entry) => stepOf(entry) === step || (entry.hint.repeat && stepOf(entry) < step));
  const latest = reaching.reduce((most, entry) => Math.max(most, stepOf(entry)), 0);
  const candidates = reaching.filter((entry) => stepOf(entry) === latest);
  if (candidates.length === 1) return { takes: candidates as Hit['takes'], twins: [], drift: [] };
  const groups = groupTakes(candidates, ({ head }) => requestNamedBy(head));
  const narrowed = narrow(groups, [
    ({ head }) => head.when !== undefined,
    ({ head }) => head.prompt?.trim() === promptOf(position),
    ({ head }) => head.earlier?.join() === position.words.slice(0, position.promptAt).join(),
    ({ head }) => head.later !== undefined,
    ({ head }) => head.turn !== undefined,
    ({ head }) => head.request?.api === call.dialect?.api,
    (entry) => entry.head.request?.tools !== undefined && sameToolNames(live, entry),
    (entry) => entry.head.request?.system !== undefined && sameSystem(live, entry, stored),
    ({ head }) => head.request?.model === call.reading?.conversation.model,
    ({ head }) => head.request?.stream === call.reading?.conversation.stream,
    // What names another request's API, tools or model gives way to what names none.
    ({ head }) => head.request === undefined,
  ]);
  return settle(narrowed, stored);
}

/** The first rule in the cassettes that holds for a request. One that names no step answers every step. */
export function matchRule(live: LiveRequest, rules: Entry[]): Entry | undefined {
  const { turn } = live.position;
  const step = completionOf(live);
  return rules.find(({ head }) => {
    const reaches = head.step === undefined || head.step === step || (head.repeat && head.step < step);
    return reaches && (head.turn ?? turn) === turn && holds(head.when ?? {}, live);
  });
}
