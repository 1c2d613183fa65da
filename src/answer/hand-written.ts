import type { Entry } from '../cassette/entry.js';
import type { Exchange, Message } from '../cassette/exchange.js';
import { isWords } from '../cassette/messages.js';
import { Aligner } from '../match/aligner.js';
import { groupTakes, type TakeList } from '../match/candidates.js';
import { type Comparison, compare } from '../match/compare.js';
import type { Difference } from '../match/differences.js';
import { agreedAnswer, type NoHit, type Takes } from '../match/match.js';
import type { StoredRequest, StoredRequests } from '../match/stored-request.js';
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
  const agree = (written: Message[] | undefined, current: string[]): boolean => {
    const said = written?.filter(isWords);
    const isAt = (text: string, at: number): boolean =>
      writtenForms(live, current[at] ?? '').includes(stored.of(entry).mask(text.trim()));
    return !said?.length || (said.length === current.length && said.every(isAt));
  };
  const { earlier, later } = entry.exchange;
  return agree(earlier, words.slice(0, Math.max(0, promptAt))) && agree(later, words.slice(promptAt + 1));
}

/** Narrows groups down: each test in turn keeps those that pass it, if any do. */
function narrow(groups: TakeList[], tests: ((entry: Entry) => boolean)[]): TakeList[] {
  return tests.reduce((left, test) => {
    const passing = left.length > 1 ? left.filter(([entry]) => test(entry)) : [];
    return passing.length > 0 ? passing : left;
  }, groups);
}

/** All that a hand-written reply says of its request, besides its marker and step. Replies that say the same are takes. */
export function requestNamedBy({ prompt, http, body, earlier, later, turn, when, request = {} }: Exchange): string {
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
): Takes | NoHit {
  const { position, call } = live;
  const differs = (entry: Entry, isIt: (difference: Difference) => boolean): boolean =>
    compare(stored.of(entry), live, live).differences.some(isIt);
  const fitting = entries.filter((entry) => {
    const { marker, turn, when, request } = entry.exchange;
    if ((turn !== undefined && turn !== position.turn) || (when && !holds(when, live))) return false;
    if (marker === undefined && !sameOtherWords(live, entry, stored)) return false;
    const namesCaller = (request?.systemId ?? request?.system) !== undefined;
    return !namesCaller || !differs(entry, ({ kind, outcome }) => kind !== 'words' && outcome === 'miss');
  });
  const stepOf = ({ head }: Entry): number => head.step ?? 0;
  const reaching = fitting.filter((entry) => stepOf(entry) === step || (entry.head.repeat && stepOf(entry) < step));
  const latest = reaching.reduce((most, entry) => Math.max(most, stepOf(entry)), 0);
  const candidates = reaching.filter((entry) => stepOf(entry) === latest);
  if (candidates.length === 1) return { takes: candidates as TakeList, twins: [] };
  const groups = groupTakes(candidates, ({ exchange }) => requestNamedBy(exchange));
  const narrowed = narrow(groups, [
    ({ head }) => head.when !== undefined,
    ({ head }) => head.prompt?.trim() === promptOf(position),
    ({ head }) => head.earlier?.filter(isWords).join() === position.words.slice(0, position.promptAt).join(),
    ({ head }) => head.later !== undefined,
    ({ head }) => head.turn !== undefined,
    ({ exchange }) => exchange.request?.api === call.dialect?.api,
    (entry) => entry.exchange.request?.tools !== undefined && !differs(entry, ({ part }) => part === 'tools'),
    (entry) => entry.exchange.request?.system !== undefined && !differs(entry, ({ kind }) => kind === 'instructions'),
    ({ exchange }) => exchange.request?.model === call.reading?.conversation.model,
    ({ exchange }) => exchange.request?.stream === call.reading?.conversation.stream,
    // What names another request's API, tools or model gives way to what names none.
    ({ exchange }) => exchange.request === undefined,
  ]);
  return agreedAnswer(narrowed, stored);
}

/** The per-run values that have changed in the texts that a hand-written reply names, and what rebinds it by them. */
export function rebindingOfWritten(live: LiveRequest, written: StoredRequest): Pick<Comparison, 'pairs' | 'rebinder'> {
  const isLiteral = !written.system && written.words.every((text) => live.words.includes(text));
  if (isLiteral) return { pairs: [] };
  const { secrets } = live.rules;
  const { marks, alignments: memory } = written;
  const aligner = new Aligner(written, live, { secrets, marks, memory, reply: () => written.said });
  const part = { kind: 'words', outcome: 'hit', part: '', source: 'words' } as const;
  const shift = live.promptAt - written.promptAt;
  written.words.forEach((text, at) => void aligner.text(text, live.words[at + shift] ?? '', part));
  aligner.text(written.system ?? '', live.system, part);
  const { pairs } = aligner.pairing;
  const rebinder = aligner.rebinder(written.said);
  return { pairs, rebinder: rebinder.isIdle ? undefined : rebinder };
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
