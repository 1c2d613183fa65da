import { digest } from '../base/digest.js';
import { canonical, obj, parseJson, str } from '../base/json.js';
import { oneLine } from '../base/text.js';
import type { Message, RequestRecord } from '../cassette/exchange.js';
import type { Part } from '../protocols/dialect.js';
import { LiveRequest } from '../request/live-request.js';
import { isClock, mask } from '../request/masks.js';
import { countFailed, latestResults } from '../request/messages.js';
import { credentialsOf, withoutSecretKeys } from '../secrets/credentials.js';
import { createRedactor } from '../secrets/redactor.js';
import type { Aligner } from './aligner.js';
import type { Difference } from './differences.js';
import { counterpart, placesIn } from './format-1-values.js';
import type { StoredRequest } from './stored-request.js';

// All that reading format 1 needs. It kept digests of the parts that format 2 keeps as text, so a change to one cannot
// be shown or judged: such a recording serves as it always has.

type Digested = keyof NonNullable<RequestRecord['digests']>;

/** A request as format 1 read it, if that gave other words. */
export function readAsFormat1(live: LiveRequest): LiveRequest | undefined {
  const former = new LiveRequest(live.call, { ...live.rules, format1: true }, live.continued);
  return former.exactKey === live.exactKey ? undefined : former;
}

function describePart(part: Part): string {
  if (part.kind === 'call')
    return `${part.name} ${canonical(typeof part.args === 'string' ? (parseJson(part.args) ?? part.args) : part.args)} ${part.signature ?? ''}`;
  if (part.kind === 'attachment') return digest(part.data);
  if (part.kind === 'reasoning') return part.unchecked ? '' : (part.signature ?? '');
  return part.kind === 'other' ? str(part.value) : part.kind === 'text' ? part.text : '';
}

/** The text of which format 1 took a part's digest. */
function textOf({ position: { pieces, held }, definitions }: LiveRequest, part: Digested): string {
  if (part === 'tools')
    return definitions
      .map((tool) => canonical(withoutSecretKeys(tool)))
      .sort()
      .join('\n');
  const texts = pieces.flatMap((piece) => {
    if (typeof piece === 'string') return [];
    if (!('kind' in piece))
      return (part === 'context' ? piece.context : part === 'notes' ? piece.system : undefined) ?? [];
    return part === 'history' ? describePart(piece) : part === 'results' && piece.kind === 'result' ? piece.text : [];
  });
  const heldTexts = held.flatMap((one) => (typeof one === 'object' && part === 'results' ? (one.result ?? []) : []));
  return [...heldTexts, ...texts].join(part === 'context' || part === 'results' ? '\0' : '');
}

/** Whether a text has a digest: as it is masked now, before the present masks were added, or by the recording's clock. */
function hasDigest(text: string, expected: string | undefined, stored: StoredRequest, live: LiveRequest): boolean {
  if (!text || expected === undefined) return !text && expected === undefined;
  const { run, call, rules, params, definitions } = live;
  const isIt = (masked: string): boolean => digest(masked, expected.length) === expected;
  const runs = [run, { ...run, masks: [] }, { ...run, moment: stored.run.moment }];
  if (runs.some((some) => isIt(live.mask(text, some)))) return true;
  // Only key shapes, the patterns and the request's own credentials were redacted then.
  const credentials = credentialsOf(call.headers, call.query, [params, definitions]);
  return isIt(mask(createRedactor({ patterns: rules.redact, credentials }, false).text(text), run));
}

/** Whether a part is as it was recorded. */
export function isSamePart(stored: StoredRequest, live: LiveRequest, part: Digested): boolean {
  return hasDigest(textOf(live, part), stored.entry.exchange.request?.digests?.[part], stored, live);
}

/** Whether the system prompts have the same id. The stored text may be another exchange's, with other per-run values. */
export function isSameSystem(stored: StoredRequest, live: LiveRequest): boolean {
  if (stored.system === live.system) return true;
  return live.run.masks.length === 0 && hasDigest(live.system, stored.entry.exchange.request?.systemId, stored, live);
}

/** Whether a long parameter, which was stored as `[digest]`, is as it was. */
export function isSameParameter(stored: StoredRequest, live: LiveRequest, name: string): boolean {
  const expected = /^\[([\da-f]{12})\]$/.exec(str(stored.params[name]))?.[1];
  return (
    expected !== undefined && hasDigest(canonical(obj(withoutSecretKeys(live.params))[name]), expected, stored, live)
  );
}

/** The texts in which format 1 noted the places of values, by its names for them. A result is `result turn.step.index`. */
function sectionsOf(live: LiveRequest): Map<string, string> {
  const { words, system, sorted, definitions } = live;
  const sections = new Map([
    ['words', words.join('\n')],
    ['system', system],
    ['context', [...sorted.context, ...sorted.notes].join('\n')],
    ['tools', JSON.stringify(withoutSecretKeys(definitions))],
    ['history', textOf(live, 'history')],
  ]);
  const at = { turn: 0, step: 0, index: 0, last: '' };
  const kindOf = (message: Message): string =>
    typeof message === 'string'
      ? 'words'
      : message.result !== undefined
        ? 'result'
        : (message.assistant ?? message.tool ?? message.reference)
          ? 'reply'
          : '';
  for (const message of live.messages) {
    const kind = kindOf(message);
    const startsTurn =
      kind === 'words' &&
      (at.last === 'reply' ||
        at.turn === 0 ||
        (at.last === 'result' && message.toString().search(live.rules.marker) >= 0));
    if (startsTurn) Object.assign(at, { turn: at.turn + 1, step: 0 });
    if (kind === 'reply' && at.last !== 'reply') Object.assign(at, { step: at.step + 1, index: 0 });
    if (typeof message !== 'string' && kind === 'result')
      sections.set(`result ${at.turn}.${at.step}.${at.index++}`, message.result ?? '');
    at.last = kind || at.last;
  }
  return sections;
}

/** Pairs the values that the reply quotes with those in the same places now. Gives those whose place is in doubt. */
function pairQuoted(stored: StoredRequest, live: LiveRequest, { pairing }: Aligner): string[] {
  const quoted = stored.entry.exchange.request?.values ?? [];
  const sections = quoted.length > 0 ? sectionsOf(live) : new Map<string, string>();
  const places = new Map<string, ReturnType<typeof placesIn>>();
  const [settled, unsure] = [
    new Set(pairing.pairs.map(({ from }) => from)),
    new Map<string, [string, string | undefined]>(),
  ];
  for (const value of quoted) {
    if (settled.has(value.value)) continue;
    const text = sections.get(value.in) ?? '';
    if (!places.has(value.in)) places.set(value.in, placesIn(value.in, live.redactor.text(text), live.run));
    const stays = value.in === 'words' && text.includes(value.value);
    const { value: to, unsure: isGuess } = stays
      ? { value: value.value, unsure: false }
      : counterpart(value, places.get(value.in) ?? []);
    if (isGuess && !unsure.has(value.value)) unsure.set(value.value, [value.kind, to]);
    if (isGuess || to === undefined || (to === value.value && live.position.recalled)) continue;
    settled.add(value.value);
    if (to !== value.value) pairing.add({ kind: value.kind, from: value.value, to });
  }
  const guesses = [...unsure].filter(([from]) => !settled.has(from));
  for (const [from, [kind, to = from]] of guesses) if (to !== from) pairing.add({ kind, from, to });
  return guesses.flatMap(([from, [kind]]) => (isClock(kind) ? [] : from));
}

/** Adds what the digests can tell, and takes back the verdicts that need format 2. */
export function compareFormat1(
  stored: StoredRequest,
  live: LiveRequest,
  aligner: Aligner,
  { sameNames = true, contested = false },
): void {
  const { differences } = aligner;
  const { request, wire } = stored.entry.exchange;
  const add = (kind: Difference['kind'], outcome: Difference['outcome'], part: string, summary = ''): void =>
    void differences.push({ kind, outcome, part, summary, recorded: '', live: '' });
  for (const difference of differences)
    if (difference.kind === 'instructions' && !difference.foreign) difference.outcome = 'drift';
  if (!wire || (wire.digest === live.digest && live.previous === undefined)) return;
  const unsure = pairQuoted(stored, live, aligner);
  if (unsure.length > 0)
    add('values', 'drift', 'tool result', `cannot tell which value now stands for ${oneLine(unsure.join(', '), 120)}`);
  if (stored.api !== live.api) return;
  const differs = (part: Digested): boolean => !isSamePart(stored, live, part);
  if (differs('notes')) add('instructions', 'drift', 'system prompt', 'a later system message changed');
  if (sameNames && request?.digests?.tools !== undefined && differs('tools'))
    add('tools', 'drift', 'tools', 'a definition changed');
  const isPrefill = live.conversation?.messages.at(-1)?.role === 'model';
  if (isPrefill && differs('history'))
    add('history', 'drift', 'wording', "the model's messages, which this request asks it to continue");
  const results = latestResults(live.sorted, live.promptAt);
  const moreErrors = countFailed(results) - (request?.failed ?? 0);
  if (results.length > 0 && moreErrors !== 0)
    add('results', 'drift', 'tool result', `it is ${moreErrors > 0 ? 'now' : 'no longer'} an error`);
  for (const part of contested ? (['history', 'results', 'context'] as const) : [])
    if (differs(part)) add(part === 'context' ? 'unnoticed' : part, 'hit', part);
}
