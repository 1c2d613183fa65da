import { count, oneLine, shellQuote } from '../base/text.js';
import type { Entry } from '../cassette/cassette.js';
import { formatExchange } from '../cassette/format.js';
import { PRESETS, providerOf } from '../dialects/providers.js';
import { whyNot } from './compare.js';
import { type NoHit, wordingDifference } from './match.js';
import { promptOf } from './position.js';
import type { Query } from './query.js';
import type { Recorded } from './recorded.js';
import { clip, wordsOf } from './words.js';

/** Why a request was not answered, and what to do about it. */
export interface Miss {
  /** All of the below, as the client and the log show it. */
  message: string;
  nearest?: Entry;
  difference?: string;
  /** The command that records an answer. */
  command: string;
  /** A document that would answer it. */
  yaml: string;
}

/** What a miss is explained from. */
export interface MissContext extends NoHit {
  recorded: Recorded;
  entries: Entry[];
  /** Where recordings would go. */
  folder: string;
  /** The command that records, given what to pass to `--upstream`. */
  recordCommand?: (upstream: string) => string;
  /** Lines to add, such as the cassettes that could not be read. */
  notes: string[];
}

/** A request's place in its conversation, in a few words. */
export function describePosition({ call, position }: Query): string {
  if (!call.reading) return oneLine(position.words[0] ?? '', 200);
  return `${position.marker ? `${position.marker} ` : ''}turn ${position.turn} step ${position.step}`;
}

const wordSet = (text: string): Set<string> =>
  new Set(
    text
      .slice(0, 600)
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu),
  );

function nearestTo({ position, call }: Query, entries: Entry[]): Entry | undefined {
  const live = wordSet(call.reading ? promptOf(position) : position.words.join(' '));
  let best: { entry: Entry; score: number } | undefined;
  for (const entry of entries) {
    const { marker, prompt = '', http, body = '', step = 0, when, queue } = entry.hint;
    if ((http === undefined) !== Boolean(call.reading) || when || queue) continue;
    const words = wordSet(http === undefined ? prompt : `${http} ${body}`);
    let shared = 0;
    for (const word of words) if (live.has(word)) shared++;
    const sameWords =
      wordsOf(entry.hint).length === position.words.length && wordsOf(entry.hint)[0] === position.words[0];
    const score =
      (marker !== undefined && marker === position.marker ? 200 : 0) +
      (100 * shared) / (words.size + live.size - shared || 1) +
      (sameWords ? 2 : 0) +
      1 / (1 + Math.abs(step - position.step));
    if (!best || score > best.score) best = { entry, score };
  }
  return best?.entry;
}

function differenceFrom(query: Query, entry: Entry, recorded: Recorded): string {
  const { marker, step = 0, turn, wire, prompt } = entry.hint;
  const live = query.position;
  if (!wire && marker !== undefined && marker !== live.marker) {
    const shaped = marker.match(query.rules.marker)?.[0] === marker;
    return `marker: written for ${marker}, now ${live.marker ?? 'none'}${shaped ? '' : ` (${marker} does not match the marker pattern ${query.rules.marker.source}; see --marker)`}`;
  }
  const wording =
    wire || (marker === undefined && prompt?.trim() !== promptOf(live))
      ? wordingDifference(query, entry, recorded)
      : undefined;
  const steps =
    step === live.step ? undefined : `step: it answers step ${step}, and this request is at step ${live.step}`;
  const turns =
    turn === undefined || turn === live.turn
      ? undefined
      : `turn: it answers turn ${turn}, and this request is at turn ${live.turn}`;
  return (
    (marker !== undefined && marker === live.marker ? (steps ?? wording) : (wording ?? steps)) ??
    turns ??
    whyNot(query, entry, recorded) ??
    'its `when` does not hold'
  );
}

function answeringYaml({ call, position, redactor }: Query): string {
  const { marker, words, turn, step } = position;
  const stored = (text = ''): string => clip(text, redactor.text(text), () => text);
  if (!call.reading) return formatExchange({ http: stored(words[0]), body: stored(words[1]) || undefined, raw: {} });
  const prompt = redactor.text(promptOf(position));
  const key =
    marker !== undefined ? { marker } : prompt.length > 300 ? { when: { prompt: prompt.slice(0, 80) } } : { prompt };
  return formatExchange({ ...key, turn, step, reply: [{ text: 'Write the reply here.' }] });
}

/** Explains a miss: the position, the nearest recording, the first difference, and two ways to fix it. */
export function explainMiss(
  query: Query,
  { recorded, entries, folder, recordCommand, notes, ambiguous, refused }: MissContext,
): Miss {
  const { call, position, redactor } = query;
  const provider = providerOf(call.path, call.headers, call.dialect);
  const upstream = provider in PRESETS ? provider : '<url>';
  const command = recordCommand?.(upstream) ?? `mockllm record --missing --upstream ${upstream} ${shellQuote(folder)}`;
  const yaml = answeringYaml(query);
  const nearest = ambiguous?.[0] ?? refused?.entry ?? nearestTo(query, entries);
  const difference = ambiguous ? undefined : (refused?.why ?? (nearest && differenceFrom(query, nearest, recorded)));
  const about =
    call.reading &&
    `${call.dialect?.api}, model ${oneLine(call.reading.conversation.model)}, prompt "${oneLine(redactor.text(promptOf(position).slice(0, 1000)), 120)}"`;
  const lines = [
    `mockllm: ${ambiguous ? 'more than one recording could answer' : 'no recording answers'} ${describePosition(query)}${call.cassette ? ` in cassette ${call.cassette}` : ''}${about ? ` (${about})` : ''}.`,
    ...notes,
  ];
  if (ambiguous) {
    const more = ambiguous.length > 5 ? ` and ${count(ambiguous.length - 5, 'other')}` : '';
    lines.push(
      `Ambiguous: ${ambiguous
        .slice(0, 5)
        .map((entry) => entry.place)
        .join(', ')}${more}.`,
    );
    lines.push(
      'Select one cassette with /@name in the base URL, give the prompts different markers, or delete a recording.',
    );
  } else if (nearest) lines.push(`Nearest: ${nearest.place}`, `First difference: ${difference}`);
  else lines.push(`Nothing like it is recorded in ${folder}.`);
  lines.push(`To record it: ${command}`, 'Or add this to a cassette:', '---', yaml.trimEnd());
  return {
    message: redactor.text(lines.join('\n')),
    nearest,
    difference: difference && redactor.text(difference),
    command,
    yaml,
  };
}
