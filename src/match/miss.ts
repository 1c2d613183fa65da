import { count, oneLine, shellQuote } from '../base/text.js';
import type { Entry } from '../cassette/cassette.js';
import { formatExchange } from '../cassette/format.js';
import { PRESETS, providerOf } from '../protocols/providers.js';
import type { LiveRequest } from '../request/live-request.js';
import { promptOf } from '../request/position.js';
import { clip, wordsOf } from '../request/words.js';
import { REDACTED } from '../secrets/redactor.js';
import { sameSystem, whyNot } from './compare.js';
import { isProse } from './lookalikes.js';
import { type NoHit, wordingDifference } from './match.js';
import type { StoredRequests } from './stored-requests.js';

/** Why a request was not answered, and what to do about it. */
export interface Miss {
  /** All of the below, as the client and the log show it. */
  message: string;
  /** The lines of it that say why. */
  reasons: string[];
  nearest?: Entry;
  difference?: string;
  /** The command that records an answer. */
  command: string;
  /** A document that would answer it; empty where none could. */
  yaml: string;
}

/** What a miss is explained from. */
export interface MissContext extends NoHit {
  stored: StoredRequests;
  entries: Entry[];
  /** Where recordings would go. */
  folder: string;
  /** The command that records, given what to pass to `--upstream`. */
  recordCommand?: (upstream: string) => string;
  /** Lines to add, such as the cassettes that could not be read. */
  notes: string[];
}

/** A request's place in its conversation, in a few words. */
export function describePosition({ call, position, redactor }: LiveRequest): string {
  if (!call.reading) return oneLine(redactor.text(position.words[0] ?? ''), 200);
  return `${position.marker ? `${position.marker} ` : ''}turn ${position.turn} step ${position.step}`;
}

const wordSet = (text: string): Set<string> =>
  new Set(
    text
      .slice(0, 600)
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu),
  );

/** The share of words that a text has in common with a set of them, from 0 to 1. */
function likeness(text: string, current: Set<string>): number {
  const words = wordSet(text);
  let shared = 0;
  for (const word of words) if (current.has(word)) shared++;
  return shared / (words.size + current.size - shared || 1);
}

/** The entry most like a request: in its marker, its prompt and its first message, and then in its turn and step. */
function nearestTo({ position, call }: LiveRequest, entries: Entry[]): Entry | undefined {
  const { words } = position;
  const livePrompt = wordSet(call.reading ? promptOf(position) : words.join(' '));
  const liveFirst = wordSet(words[0] ?? '');
  let best: { entry: Entry; score: number } | undefined;
  for (const entry of entries) {
    const { marker, prompt = '', http, body = '', turn = 1, step = 0, when, queue } = entry.hint;
    if ((http === undefined) !== Boolean(call.reading) || when || queue) continue;
    const before = wordsOf(entry.hint);
    const ofPrompt = likeness(http === undefined ? prompt : `${http} ${body}`, livePrompt);
    const ofFirst = before.length + words.length > 2 ? likeness(before[0] ?? '', liveFirst) : ofPrompt;
    const score =
      (marker !== undefined && marker === position.marker ? 300 : 0) +
      100 * (ofPrompt + ofFirst) +
      2 * before.filter((text, at) => text === words[at]).length +
      1 / (1 + Math.abs(step - position.step) + Math.abs(turn - position.turn));
    if (!best || score > best.score) best = { entry, score };
  }
  return best?.entry;
}

/** Why a recording with the request's marker and step did not answer in spite of other wording. */
function whyNotReworded(live: LiveRequest, entry: Entry, stored: StoredRequests): string {
  const { turn = 1 } = entry.hint;
  if (live.position.turn > turn) return `it answers turn ${turn}`;
  return sameSystem(live, entry, stored) ? 'they have no tool in common' : 'the system prompt differs too';
}

function differenceFrom(live: LiveRequest, entry: Entry, stored: StoredRequests): string {
  const { marker, step = 0, turn, wire, prompt } = entry.hint;
  const current = live.position;
  if (!wire && marker !== undefined && marker !== current.marker) {
    const shaped = marker.match(live.rules.marker)?.[0] === marker;
    return `marker: written for ${marker}, now ${current.marker ?? 'none'}${shaped ? '' : ` (${marker} does not match the marker pattern ${live.rules.marker.source}; see --marker)`}`;
  }
  const wording =
    wire || (marker === undefined && prompt?.trim() !== promptOf(current))
      ? wordingDifference(live, entry, stored)
      : undefined;
  const steps =
    step === current.step ? undefined : `step: it answers step ${step}, and this request is at step ${current.step}`;
  const turns =
    turn === undefined || turn === current.turn
      ? undefined
      : `turn: it answers turn ${turn}, and this request is at turn ${current.turn}`;
  const sameMarker = marker !== undefined && marker === current.marker;
  if (sameMarker && wording && !steps)
    return `${wording}; the marker would allow that, but ${whyNotReworded(live, entry, stored)}`;
  return (
    (sameMarker ? steps : (wording ?? steps)) ?? turns ?? whyNot(live, entry, stored) ?? 'its `when` does not hold'
  );
}

/** A short stretch of a text that every run has: the first long one without a line break, per-run value or secret. */
function stablePart(live: LiveRequest, text: string): string {
  const parts =
    live
      .mask(text)
      .slice(0, 2000)
      .replaceAll(REDACTED, '\n')
      .replace(/‹folder›\S*|‹.*?›/g, '\n')
      .match(/.{1,80}/gu) ?? [];
  return (parts.find((part) => part.length >= 40) ?? parts.toSorted((a, b) => b.length - a.length)[0] ?? '').trim();
}

/** `contested` says that another caller sends the same words, so the reply must name its own. */
function answeringYaml(live: LiveRequest, contested: boolean): string {
  const { call, position, redactor } = live;
  const { marker, words, turn, step, system } = position;
  const stored = (text = ''): string =>
    clip(text, redactor.text(text), () =>
      live.mask(text, call.reading && { ...live.run, moment: undefined, markers: [] }),
    );
  if (!call.reading) return formatExchange({ http: stored(words[0]), body: stored(words[1]) || undefined, raw: {} });
  const prompt = promptOf(position);
  const key = marker === undefined || isProse(marker, prompt, turn) ? { prompt: stored(prompt) } : { marker };
  const caller = contested ? stablePart(live, system) : '';
  const when = caller ? { system: caller } : undefined;
  return formatExchange({ ...key, when, turn, step, reply: [{ text: 'Write the reply here.' }] });
}

function describeAmbiguity(entries: Entry[]): string[] {
  const places = entries.slice(0, 5).map((entry) => entry.place);
  return [
    `Ambiguous: ${places.join(', ')}${entries.length > 5 ? ` and ${count(entries.length - 5, 'other')}` : ''}.`,
    'Select one cassette with /@name in the base URL, give the prompts different markers, or delete a recording.',
  ];
}

/** Explains a miss: the position, the nearest recording, the first difference, and two ways to fix it. */
export function explainMiss(
  live: LiveRequest,
  { stored, entries, folder, recordCommand, notes, ambiguous, refused }: MissContext,
): Miss {
  const { call, position, redactor } = live;
  const provider = providerOf(call.path, call.headers, call.dialect);
  const upstream = provider in PRESETS ? provider : '<url>';
  const command = recordCommand?.(upstream) ?? `mockllm record --missing --upstream ${upstream} ${shellQuote(folder)}`;
  const nearest = ambiguous?.[0] ?? refused?.entry ?? nearestTo(live, entries);
  const difference = ambiguous ? undefined : (refused?.why ?? (nearest && differenceFrom(live, nearest, stored)));
  const sharesMarker = position.marker !== undefined && nearest?.hint.marker === position.marker && nearest.hint.wire;
  const contested = refused !== undefined || Boolean(sharesMarker && !sameSystem(live, nearest, stored));
  // Only a reply with a marker comes before recordings, and so can settle an ambiguity.
  const yaml = ambiguous && position.marker === undefined ? '' : answeringYaml(live, contested);
  const about =
    call.reading &&
    `${call.dialect?.api}, model ${oneLine(redactor.text(call.reading.conversation.model))}, prompt "${oneLine(redactor.text(promptOf(position)), 120)}"`;
  const reasons = [
    ...notes,
    ...(ambiguous
      ? describeAmbiguity(ambiguous)
      : [nearest ? `First difference: ${difference}` : `Nothing like it is recorded in ${folder}.`]),
  ];
  const lines = [
    `mockllm: ${ambiguous ? 'more than one recording could answer' : 'no recording answers'} ${describePosition(live)}${call.cassette ? ` in cassette ${call.cassette}` : ''}${about ? ` (${about})` : ''}.`,
    ...(nearest && !ambiguous ? reasons.toSpliced(-1, 0, `Nearest: ${nearest.place}`) : reasons),
    `To record it: ${command}`,
    ...(yaml ? ['Or add this to a cassette:', '---', yaml.trimEnd()] : []),
  ];
  return {
    message: redactor.text(lines.join('\n')),
    reasons: reasons.map(redactor.text),
    nearest,
    difference: difference && redactor.text(difference),
    command,
    yaml,
  };
}
