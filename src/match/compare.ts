import { dayOf } from '../request/clock.js';
import type { LiveRequest } from '../request/live-request.js';
import { type ModelInput, textsOf } from '../request/model-input.js';
import type { MatchRules } from '../request/rules.js';
import { Aligner } from './aligner.js';
import { compareMessages } from './compare-messages.js';
import {
  compareDefinitions,
  compareModel,
  compareParams,
  compareSystem,
  compareToolNames,
  type Sides,
  toolsAreDisjoint,
} from './compare-settings.js';
import { type Difference, firstDifference } from './differences.js';
import { compareFormat1, isSameParameter, isSameSystem } from './format-1.js';
import { isProse } from './lookalikes.js';
import { type EarlierPairs, isSmall, type Pair } from './pairing.js';
import { goneQuote } from './quotes.js';
import type { Rebinder } from './rebind.js';
import { staleDate } from './stale-dates.js';
import type { StoredRequest } from './stored-request.js';

/** How a request differs from a recorded one. Matching, the miss, drift, rebinding, `--accept` and the inspector all read this. */
export interface Comparison {
  differences: Difference[];
  /** The per-run values that have changed. */
  pairs: Pair[];
  /** Puts them into the reply. Absent where the reply holds none. */
  rebinder?: Rebinder;
  aligner: Aligner;
}

/** What a comparison may use besides the two requests. */
export interface CompareOptions {
  rules: MatchRules;
  /** The pairs of earlier requests. */
  earlier?: EarlierPairs;
  /** The pairs of the request whose reply this one continues by its id. */
  inherited?: Pair[];
  /** Make a mark of each value that differs, where that is all that differs. */
  learning?: boolean;
  /** Makes drift of the differences that it picks. */
  waives?(difference: Difference): boolean;
  /** Other recordings are being compared too, so what only tells them apart is wanted as well. */
  contested?: boolean;
}

const UNNOTICED = { kind: 'unnoticed', outcome: 'hit' } as const;
const CONTEXT = { ...UNNOTICED, part: 'injected context', source: 'data' } as const;

const remark = (
  kind: Difference['kind'],
  outcome: Difference['outcome'],
  part: string,
  summary: string,
): Difference => ({
  kind,
  outcome,
  part,
  recorded: '',
  live: '',
  summary,
});

/** Whether a marker vouches for a request in other words. With no tool in common it is a side call that quotes the prompt. */
function whyNotReworded(sides: Sides, systemDiffers: boolean): string | undefined {
  const { recorded, live } = sides;
  if (live.turn > recorded.turn) return `it answers turn ${recorded.turn}`;
  if (systemDiffers) return 'the system prompt differs too';
  return toolsAreDisjoint(sides) ? 'they have no tool in common' : undefined;
}

/** Makes drift of changed words where a marker allows it. One difference is enough to show it. */
function judgeWords(sides: Sides, systemDiffers: boolean): void {
  const { live, recorded, aligner } = sides;
  const changed = aligner.differences.filter(({ kind }) => kind === 'words');
  const first = changed[0];
  if (!first) return;
  const { marker } = live;
  const isVouched =
    marker !== undefined &&
    marker === recorded.marker &&
    (live.http === undefined) === (recorded.http === undefined) &&
    !isProse(marker, live.sorted.words[live.promptAt] ?? '', live.turn);
  const why = isVouched ? whyNotReworded(sides, systemDiffers) : undefined;
  for (const difference of changed) difference.foreign = !isVouched || why !== undefined;
  if (why) first.summary = `${firstDifference(first.recorded, first.live)}; the marker would allow that, but ${why}`;
  if (first.foreign) return;
  Object.assign(first, { outcome: 'drift', part: `wording: ${first.part}` });
  for (const other of changed.slice(1)) other.outcome = 'hit';
}

/** The pairs of earlier requests that a reply needs, and that this request does not show. */
function recalledPairs(stored: StoredRequest, live: ModelInput, pairs: Pair[], earlier?: EarlierPairs): Pair[] {
  if (!earlier?.anyChanged) return [];
  const own = new Set(pairs.map(({ from }) => from));
  return earlier.pairedIn(stored.replyAndFrames).flatMap((token) => {
    const [pair] = own.has(token) ? [] : earlier.of(token);
    const isNeeded = pair && pair.from !== pair.to && (live.http !== undefined || !isSmall(pair));
    return isNeeded && !textsOf(live, true).some((text) => text.includes(token)) ? pair : [];
  });
}

/** The two requests of `compare`. `asFormat1` is the live one, where it is to be set against the digests of format 1. */
interface Compared extends Sides {
  recorded: StoredRequest;
  asFormat1?: LiveRequest;
  sameApi: boolean;
}

/** Whether a request has arrived, and is not read from a cassette. */
const hasArrived = (input: ModelInput): input is LiveRequest => 'call' in input;

function compareApis({ recorded, live, aligner, sameApi }: Compared): void {
  if (sameApi) return;
  const isMarked = recorded.marker !== undefined && live.marker !== undefined && live.api;
  const refusal = `it was recorded in ${recorded.api}, and another API's recording is used only through a marker`;
  aligner.differences.push(
    isMarked
      ? remark('api', 'hit', 'API', `${recorded.api} → ${live.api}`)
      : { ...remark('api', 'miss', 'API', refusal), foreign: true },
  );
}

/** Compares the system prompts, unless a digest shows them to be the same. Gives whether they differ. */
function compareInstructions(sides: Compared): boolean {
  const { recorded, live, aligner, asFormat1 } = sides;
  const isVouched = asFormat1
    ? isSameSystem(recorded, asFormat1)
    : recorded.system === undefined && recorded.hasSystem(live.system);
  // A request that continues this one by id will not show the system prompt's values again.
  if (isVouched && asFormat1?.conversation?.stored)
    aligner.text(recorded.system ?? '', asFormat1.system, { ...UNNOTICED, part: 'system prompt', source: 'words' });
  return !isVouched && compareSystem(sides, !recorded.isFormat1);
}

/** Compares the tools, the model and the parameters. Gives whether the tools have the same names. */
function compareSettings(sides: Compared): boolean {
  const { recorded, asFormat1, sameApi } = sides;
  const sameNames = compareToolNames(sides, () => recorded.calledTools);
  compareModel(sides);
  // Two APIs spell tools and parameters differently.
  if (sameApi && !recorded.isFormat1) compareDefinitions(sides, sameNames);
  if (sameApi) compareParams(sides, asFormat1 && ((name) => isSameParameter(recorded, asFormat1, name)));
  return sameNames;
}

/** What an agent injects is no difference, but it gives pairs and tells recordings apart. */
function compareContext({ recorded, live, aligner }: Sides): void {
  aligner.text(recorded.sorted.context.join('\n'), live.sorted.context.join('\n'), CONTEXT);
}

function compareReasoning({ recorded, live, aligner, sameApi }: Compared): void {
  if (!sameApi || recorded.reasoning === live.reasoning) return;
  const summary = `what is sent back of it has ${live.reasoning ? 'changed' : 'been left out'}`;
  aligner.differences.push(remark('reasoning', 'drift', 'reasoning', summary));
}

/** The name of a difference in what the user said aloud. */
export const AUDIO = 'input audio';

function compareAudio({ recorded, live, aligner }: Compared): void {
  if (!hasArrived(live)) return;
  const was = recorded.entry.exchange.request?.audio;
  const is = live.conversation?.audio;
  if (was === is) return;
  const summary = !was ? 'none was recorded' : is ? 'it is not the audio that was recorded' : 'none was sent';
  aligner.differences.push({ ...remark('parameters', 'drift', AUDIO, summary), recorded: was ?? '', live: is ?? '' });
}

function checkQuotes({ recorded, live, aligner }: Compared): void {
  if (aligner.changes.length === 0) return;
  // A per-run value in a changed line is rebound, so the reply that is served does not quote it.
  const served = aligner.rebinder(recorded.said).any(recorded.said);
  const quote = goneQuote(aligner.changes, served, () => textsOf(live, true).join('\n'));
  if (!quote) return;
  const summary = `it quotes "${quote}", which the request no longer holds`;
  aligner.differences.push({ ...remark('quotes', 'miss', 'the recorded reply', summary), recorded: quote });
}

function checkDates({ recorded, live, aligner }: Compared): void {
  const then = recorded.mayNameDate ? recorded.run.moment : undefined;
  const date = then && live.run.moment && dayOf(then) !== dayOf(live.run.moment) && staleDate(recorded, live, then);
  if (date) aligner.differences.push(remark('values', 'drift', 'date', date));
}

/** The live request's texts. What was recalled from a cassette holds the recorded run's values, so it has none. */
const currentTextsOf = (live: ModelInput): string[] =>
  hasArrived(live) && live.position.recalled ? [] : textsOf(live);

/** What puts the live values into the reply, if it holds any. Notes each number that it must leave as it was. */
function rebinderFor({ recorded, live, aligner }: Compared, earlier?: EarlierPairs): Rebinder | undefined {
  const own = aligner.pairing.pairs;
  const pairs = own.concat(recalledPairs(recorded, live, own, earlier));
  if (pairs.length === 0) return undefined;
  const rebinder = aligner.rebinder(recorded.replyAndFrames, pairs, () => currentTextsOf(live));
  if (pairs.some((pair) => 'noun' in pair)) rebinder.blocks(recorded.reply.blocks);
  for (const number of rebinder.unsure) {
    const summary = `cannot tell whether the reply's "${number}" is the id that has changed, so it is left as it was`;
    aligner.differences.push(remark('values', 'drift', 'per-run value', summary));
  }
  return rebinder.isIdle ? undefined : rebinder;
}

/** Notes what is no difference to the model, and may yet tell two recordings apart. */
function tellApart({ recorded, live, aligner }: Sides): void {
  for (const key of ['stream', 'turn', 'previous', 'origin'] as const)
    if (recorded[key] !== live[key]) aligner.differences.push(remark('unnoticed', 'hit', key, ''));
}

/** Makes drift of the differences that are allowed or waived. */
function relax(differences: Difference[], { rules, waives }: CompareOptions): void {
  for (const difference of differences) {
    const isAllowed = rules.allow.some((kind) => kind === difference.kind);
    if (difference.outcome !== 'hit' && (isAllowed || waives?.(difference)))
      Object.assign(difference, { outcome: 'drift', foreign: false });
  }
}

/** Compares what the model was shown when a recording was made with what it is shown now. Equal texts are only compared. */
export function compare(recorded: StoredRequest, live: ModelInput, options: CompareOptions): Comparison {
  const { earlier, learning, contested, inherited = [] } = options;
  const { secrets } = options.rules;
  const { marks, isFormat1 } = recorded;
  const aligner = new Aligner(recorded, live, {
    secrets,
    marks,
    memory: recorded.alignments,
    reply: () => recorded.replyAndFrames,
    earlier,
    learning,
  });
  const { differences, pairing } = aligner;
  const sameApi = recorded.api === live.api || recorded.api === undefined;
  const asFormat1 = isFormat1 && hasArrived(live) ? live : undefined;
  const sides = { recorded, live, aligner, redactor: secrets.redactor, sameApi, asFormat1 };
  for (const pair of inherited) pairing.add(pair);

  compareApis(sides);
  const systemDiffers = compareInstructions(sides);
  const sameNames = compareSettings(sides);
  if (!isFormat1) compareContext(sides);
  compareMessages(sides, !isFormat1);
  aligner.checkConsistency(() => currentTextsOf(live));
  judgeWords(sides, systemDiffers);
  if (contested) tellApart(sides);
  if (asFormat1) compareFormat1(recorded, asFormat1, aligner, { sameNames, contested });
  if (!isFormat1) {
    compareReasoning(sides);
    compareAudio(sides);
    checkQuotes(sides);
    checkDates(sides);
  }
  const rebinder = rebinderFor(sides, earlier);
  relax(differences, options);
  return { differences, pairs: pairing.pairs, rebinder, aligner };
}
