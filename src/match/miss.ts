import { count, oneLine, shellQuote } from '../base/text.js';
import type { Entry } from '../cassette/entry.js';
import { formatExchange } from '../cassette/format.js';
import { PRESETS, providerOf } from '../protocols/providers.js';
import { abridge } from '../request/abridge.js';
import { httpWords } from '../request/http-words.js';
import type { LiveRequest } from '../request/live-request.js';
import { promptOf } from '../request/position.js';
import { REDACTED } from '../secrets/redactor.js';
import type { TakeList } from './candidates.js';
import { compare } from './compare.js';
import { type Difference, describeDifference, withOutcome } from './differences.js';
import { isProse } from './lookalikes.js';
import type { NoHit } from './match.js';
import { nearestTo } from './nearest.js';
import type { Settling } from './settling.js';
import type { StoredRequests } from './stored-request.js';

/** Gives the command that runs the same tests in a mode. `upstream` is what to record from. */
export type CommandFor = (mode: Settling | 'missing', upstream: string) => string;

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
  /** The lines that say how to settle the difference without a provider. */
  remedies: string[];
  /** A document that would answer it; empty where none could. */
  yaml: string;
}

/** What a miss is explained from. */
export interface MissContext extends NoHit {
  stored: StoredRequests;
  entries: Entry[];
  /** Where recordings would go. */
  folder: string;
  commandFor?: CommandFor;
  /** Lines to add, such as the cassettes that could not be read. */
  notes: string[];
}

/** A request's place in its conversation, in a few words. */
export function describePosition({ http, marker, turn, step, redactor }: LiveRequest): string {
  return http === undefined
    ? `${marker ? `${marker} ` : ''}turn ${turn} step ${step}`
    : oneLine(redactor.text(http), 200);
}

/** The differences that keep an entry from answering: the first few, and what its reply quotes. */
function describeMisses(differences: Difference[]): string[] {
  const misses = withOutcome(differences, 'miss');
  // Where the words differ it is another conversation, and the rest says nothing.
  const words = misses.find(({ kind }) => kind === 'words');
  const told = misses.filter((one, at) => one.kind === 'quotes' || (words ? one === words : at < 3));
  return told.map(describeDifference);
}

/** Why an entry that the index did not find for a request does not answer it. */
function whyNot(live: LiveRequest, entry: Entry, differences: Difference[]): string[] {
  const { marker, step = 0, turn, wire, prompt } = entry.head;
  if (entry.isOrphan) return ['it continues an exchange that has been removed from its cassette'];
  if (!wire && marker !== undefined && marker !== live.marker) {
    const shaped = marker.match(live.rules.marker)?.[0] === marker;
    const hint = shaped
      ? ''
      : ` (${marker} does not match the marker pattern ${live.rules.marker.source}; see --marker)`;
    return [`marker: written for ${marker}, now ${live.marker ?? 'none'}${hint}`];
  }
  const sameMarker = marker !== undefined && marker === live.marker;
  const wordsCount = wire || (marker === undefined && prompt?.trim() !== promptOf(live.position));
  const words = differences.filter(({ kind }) => kind === 'words');
  if (wordsCount && words.length > 0 && !(sameMarker && step !== live.step))
    return describeMisses(step === live.step ? differences : words);
  if (step !== live.step) return [`step: it answers step ${step}, and this request is at step ${live.step}`];
  if (turn !== undefined && turn !== live.turn)
    return [`turn: it answers turn ${turn}, and this request is at turn ${live.turn}`];
  const others = describeMisses(differences.filter((one) => !words.includes(one)));
  return others.length > 0 ? others : ['its `when` does not hold'];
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

/** A longer text stands in the suggested YAML as its start and its digests. */
const LONGEST_SHOWN = 8000;

/** `contested` says that another caller sends the same words, so the reply must name its own. */
function answeringYaml(live: LiveRequest, contested: boolean): string {
  const { call, marker, turn, step, system, redactor } = live;
  const stored = (text = ''): string => {
    const clean = redactor.text(text);
    const run = call.reading ? { ...live.run, moment: undefined, markers: [] } : live.run;
    return clean.length > LONGEST_SHOWN
      ? abridge(clean, run, false).replace(/\[lines by [^\]]*\](?=… \[[^\]]*\]$)/, '')
      : clean;
  };
  if (!call.reading) {
    const [http, body] = httpWords(call, live.rules);
    return formatExchange({ http: stored(http), body: stored(body) || undefined, raw: {} });
  }
  const prompt = promptOf(live.position);
  const key = marker === undefined || isProse(marker, prompt, turn) ? { prompt: stored(prompt) } : { marker };
  const caller = contested ? stablePart(live, system) : '';
  const when = caller ? { system: caller } : undefined;
  return formatExchange({ ...key, when, turn, step, reply: [{ text: 'Write the reply here.' }] });
}

function describeAmbiguity(entries: TakeList[]): string[] {
  const places = entries.slice(0, 5).map(([entry]) => entry.place);
  return [
    `Ambiguous: ${places.join(', ')}${entries.length > 5 ? ` and ${count(entries.length - 5, 'other')}` : ''}.`,
    'Select one cassette with /@name in the base URL, give the prompts different markers, or delete a recording.',
  ];
}

/** The commands that settle a difference in each way. */
export function commandsFor(
  { call }: LiveRequest,
  folder: string,
  commandFor?: CommandFor,
): Record<Settling | 'missing', string> {
  const provider = providerOf(call.path, call.headers, call.dialect);
  const upstream = provider in PRESETS ? provider : '<url>';
  const command: CommandFor = (mode) =>
    commandFor?.(mode, upstream) ??
    (mode === 'missing'
      ? `mockllm record --missing --upstream ${upstream} ${shellQuote(folder)}`
      : `mockllm run --${mode} --cassettes ${shellQuote(folder)} -- <your test command>`);
  return {
    accept: command('accept', upstream),
    learn: command('learn', upstream),
    missing: command('missing', upstream),
  };
}

/** The two ways to settle a difference that call no provider. */
export function remediesOf({ accept, learn }: Record<Settling, string>): string[] {
  return [`If you changed this on purpose: ${accept}`, `If it varies by itself: ${learn}`];
}

/** Explains why a changed system prompt fails the run although it was answered, and the ways out. */
export function explainFailingDrift(live: LiveRequest, folder: string, commandFor?: CommandFor): string {
  const commands = commandsFor(live, folder, commandFor);
  return [
    'This fails the run: a system prompt may hold data, and the conversation has no marker to say that position is enough.',
    ...remediesOf(commands),
    `To record it: ${commands.missing}`,
    'To let system prompts change: --allow instructions',
  ].join('\n');
}

/** Explains a miss: the position, the nearest recording, how the request differs from it, and the ways out. */
export function explainMiss(
  live: LiveRequest,
  { stored, entries, folder, commandFor, notes, ambiguous, refused }: MissContext,
): Miss {
  const { call, marker, redactor } = live;
  const commands = commandsFor(live, folder, commandFor);
  const nearest = ambiguous?.[0]?.[0] ?? refused?.entry ?? nearestTo(live, entries);
  const { differences = [] } =
    refused?.comparison ?? (nearest && !ambiguous ? compare(stored.of(nearest), live, live) : {});
  const [first, ...more] =
    ambiguous || !nearest ? [] : refused ? describeMisses(differences) : whyNot(live, nearest, differences);
  const misses = withOutcome(differences, 'miss');
  const isSettleable =
    nearest?.head.wire &&
    (nearest.head.step ?? 0) === live.step &&
    misses.length > 0 &&
    !misses.some(({ kind }) => kind === 'api');
  const remedies = isSettleable ? remediesOf(commands) : [];
  const sameWords =
    !misses.some(({ kind }) => kind === 'words') || (marker !== undefined && nearest?.head.marker === marker);
  const contested = refused !== undefined && sameWords && differences.some(({ kind }) => kind === 'instructions');
  // Only a reply with a marker comes before recordings, and so can settle an ambiguity.
  const isWritable = ambiguous ? marker !== undefined : !refused || misses.some(({ foreign }) => foreign);
  const yaml = isWritable ? answeringYaml(live, contested) : '';
  const about =
    call.reading &&
    `${live.api}, model ${oneLine(redactor.text(live.model ?? ''))}, prompt "${oneLine(redactor.text(promptOf(live.position)), 120)}"`;
  const why = ambiguous
    ? describeAmbiguity(ambiguous)
    : first === undefined
      ? [`Nothing like it is recorded in ${folder}.`]
      : [`First difference: ${first}`, ...more.map((line) => `Also: ${line}`)];
  const lines = [
    `mockllm: ${ambiguous ? 'more than one recording could answer' : 'no recording answers'} ${describePosition(live)}${call.cassette ? ` in cassette ${call.cassette}` : ''}${about ? ` (${about})` : ''}.`,
    ...notes,
    ...(nearest && !ambiguous ? [`Nearest: ${nearest.place}`] : []),
    ...why,
    ...remedies,
    `To record it: ${commands.missing}`,
    ...(yaml ? ['Or add this to a cassette:', '---', yaml.trimEnd()] : []),
  ];
  return {
    message: redactor.text(lines.join('\n')),
    reasons: [...notes, ...why].map(redactor.text),
    nearest,
    difference: first && redactor.text(first),
    command: commands.missing,
    remedies,
    yaml,
  };
}
