import { count, oneLine, printable } from '../base/text.js';
import type { Entry } from '../cassette/entry.js';
import { formatExchange } from '../cassette/format.js';
import { abridge, KEPT_START, readAbridged } from '../request/abridge.js';
import { httpWords } from '../request/http-words.js';
import type { LiveRequest } from '../request/live-request.js';
import { promptOf } from '../request/position.js';
import { REDACTED } from '../secrets/redactor.js';
import type { TakeList } from './candidates.js';
import { type Commands, commandsFor, type Rerun, type WayOut } from './commands.js';
import { compare } from './compare.js';
import { type Difference, describeDifference, withOutcome } from './differences.js';
import { isProse } from './lookalikes.js';
import type { NoHit } from './match.js';
import { nearestTo } from './nearest.js';
import { leavesReplyValid, type Settling } from './settling.js';
import type { StoredRequests } from './stored-request.js';

/** The three ways out of a difference, each with the words that lead its command in a message. */
const LEADS = {
  accept: 'If you changed this on purpose: ',
  learn: 'If it varies by itself: ',
  missing: 'To record it: ',
};

/** Why a request was not answered, and what to do about it. */
export interface Miss {
  /** All of the below, as the client and the log show it. */
  message: string;
  /** The lines of it that say why. */
  reasons: string[];
  nearest?: Entry;
  difference?: string;
  commands: Commands;
  /** A document that would answer it; empty where none could. */
  yaml: string;
}

/** What a miss is explained from. */
export interface MissContext extends NoHit, Rerun {
  stored: StoredRequests;
  entries: Entry[];
  settling?: Settling;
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
  if (others.length > 0) return others;
  return [wire ? 'a field is empty in one request and absent in the other' : 'its `when` does not hold'];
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
      ? abridge(clean, run, false, KEPT_START).replace(/\[lines by [^\]]*\](?=… \[[^\]]*\]$)/, '')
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

const describeCommands = (commands: Commands): string[] =>
  Object.entries(commands).map(([way, command]) => LEADS[way as WayOut] + command);

const YAML_LEAD = 'Or add this to a cassette:';

/** Splits an explanation, without its YAML, into the lines on what differs and those that give a way out. */
export function partsOfExplanation(message: string): { why: string[]; waysOut: string[] } {
  const [prose = ''] = message.split(`\n${YAML_LEAD}\n`, 1);
  const lines = prose.split('\n');
  const at = lines.findIndex((line) => Object.values(LEADS).some((lead) => line.startsWith(lead)));
  return at < 0 ? { why: lines, waysOut: [] } : { why: lines.slice(0, at), waysOut: lines.slice(at) };
}

/** Explains why a changed system prompt fails the run although it was answered, and the ways out. */
export function explainFailingDrift(live: LiveRequest, rerun: Rerun, entry?: Entry): string {
  return [
    "This fails the run, since a system prompt may hold data that the reply depends on. With a marker in the user's message it would not.",
    ...describeCommands(commandsFor(live, rerun, entry)),
    'To let system prompts change: --allow instructions',
  ].join('\n');
}

/** Why `--accept` or `--learn` does not settle some differences, where that is known. */
function whyUnsettled(misses: Difference[], settling?: Settling): string[] {
  if (settling === 'learn' && misses.some(({ whole }) => whole && readAbridged(whole[0])))
    return ['--learn cannot mark a value of which only a digest is stored: give a --mask for it, and --accept once.'];
  if (settling === 'learn') return ['--learn cannot mark this: more differs than single values of one shape.'];
  const obstacle = misses.find((one) => !leavesReplyValid(one));
  if (!obstacle)
    return settling ? ['--accept refuses this: no unused recording is unmistakably the nearest to it.'] : [];
  const why = obstacle.kind === 'quotes' ? 'quotes what is gone' : 'was given with tools that are gone';
  return [
    `--accept ${settling ? 'refuses' : 'will refuse'} this: the recorded reply ${why}, so it needs a new answer.`,
  ];
}

function headline(live: LiveRequest, isAmbiguous: boolean): string {
  const { call, api, model = '', position, redactor } = live;
  const prompt = call.reading && oneLine(redactor.text(promptOf(position)), 120);
  return [
    `mockllm: ${isAmbiguous ? 'more than one recording could answer' : 'no recording answers'}`,
    describePosition(live),
    call.cassette && `in cassette ${call.cassette}`,
    call.reading && `(${api}, model ${oneLine(redactor.text(model))}, prompt "${prompt}")`,
  ]
    .filter(Boolean)
    .join(' ')
    .concat('.');
}

/** The YAML to suggest, if a hand-written reply could answer the request. */
function suggestedYaml(live: LiveRequest, { ambiguous, refused }: NoHit): string {
  const { marker } = live;
  // What stands between a socket's replies belongs to its session, and is not written by hand.
  if (live.call.socket && live.http !== undefined) return '';
  // Only a reply with a marker comes before recordings, and so can settle an ambiguity.
  if (ambiguous) return marker === undefined ? '' : answeringYaml(live, false);
  if (!refused) return answeringYaml(live, false);
  const { differences } = refused.comparison;
  const misses = withOutcome(differences, 'miss');
  if (!misses.some(({ foreign }) => foreign)) return '';
  const sameWords =
    !misses.some(({ kind }) => kind === 'words') || (marker !== undefined && refused.entry.head.marker === marker);
  return answeringYaml(live, sameWords && differences.some(({ kind }) => kind === 'instructions'));
}

/** Explains a miss: the position, the nearest recording, how the request differs from it, and the ways out. */
export function explainMiss(live: LiveRequest, context: MissContext): Miss {
  const { stored, entries, folder, settling, notes, ambiguous, refused } = context;
  const nearest = ambiguous ? undefined : (refused?.entry ?? nearestTo(live, entries));
  const comparison = nearest && (refused?.comparison ?? compare(stored.of(nearest), live, live));
  const differences = comparison?.differences ?? [];
  const misses = withOutcome(differences, 'miss');
  const [first, ...more] = !nearest ? [] : refused ? describeMisses(differences) : whyNot(live, nearest, differences);
  const found =
    first === undefined
      ? [`Nothing like it is recorded in ${folder}.`]
      : [`First difference: ${first}`, ...more.map((line) => `Also: ${line}`)];

  const isSameStep = nearest?.head.wire && (nearest.head.step ?? 0) === live.step;
  const isSettleable = isSameStep && misses.length > 0 && !misses.some(({ kind }) => kind === 'api');
  const all = commandsFor(live, context, nearest);
  const commands = isSettleable ? all : { missing: all.missing };
  const why = ambiguous
    ? describeAmbiguity(ambiguous)
    : [...found, ...(isSettleable ? whyUnsettled(misses, settling) : [])];

  const clean = (text: string): string => printable(live.redactor.text(text));
  const yaml = suggestedYaml(live, context);
  const prose = [
    headline(live, ambiguous !== undefined),
    ...notes,
    ...(nearest ? [`Nearest: ${nearest.place}`] : []),
    ...why,
    ...describeCommands(commands),
  ];
  const suggestion = yaml && `\n${YAML_LEAD}\n---\n${live.redactor.text(yaml.trimEnd())}`;
  return {
    message: clean(prose.join('\n')) + suggestion,
    reasons: [...notes, ...why].map(clean),
    nearest: nearest ?? ambiguous?.[0]?.[0],
    difference: first && clean(first),
    commands,
    yaml,
  };
}
