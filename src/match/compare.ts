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
import { type EarlierPairs, isSmall, type Pair, tokensIn } from './pairing.js';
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
  const [first, ...others] = aligner.differences.filter(({ kind }) => kind === 'words');
  if (!first) return;
  const { marker } = live;
  const isVouched =
    marker !== undefined &&
    marker === recorded.marker &&
    !isProse(marker, live.sorted.words[live.promptAt] ?? '', live.turn);
  const why = isVouched ? whyNotReworded(sides, systemDiffers) : undefined;
  for (const difference of [first, ...others]) difference.foreign = !isVouched || why !== undefined;
  if (why) first.summary = `${firstDifference(first.recorded, first.live)}; the marker would allow that, but ${why}`;
  if (first.foreign) return;
  Object.assign(first, { outcome: 'drift', part: `wording: ${first.part}` });
  for (const other of others) other.outcome = 'hit';
}

/** The pairs of earlier requests that a reply needs, and that this request does not show. */
function recalledPairs(stored: StoredRequest, live: ModelInput, pairs: Pair[], earlier?: EarlierPairs): Pair[] {
  if (!earlier?.anyChanged) return [];
  const own = new Set(pairs.map(({ from }) => from));
  return [...new Set(tokensIn(stored.replyAndFrames))].flatMap((token) => {
    const [pair] = own.has(token) ? [] : earlier.of(token);
    const isNeeded = pair && pair.from !== pair.to && (live.http !== undefined || !isSmall(pair));
    return isNeeded && !textsOf(live, true).some((text) => text.includes(token)) ? pair : [];
  });
}

/** Compares what the model was shown when a recording was made with what it is shown now. Equal texts are only compared. */
export function compare(stored: StoredRequest, live: ModelInput, options: CompareOptions): Comparison {
  const { rules, earlier, learning, contested } = options;
  const { secrets } = rules;
  const aligner = new Aligner(stored, live, {
    secrets,
    marks: stored.marks,
    reply: () => stored.replyAndFrames,
    earlier,
    learning,
  });
  const { differences } = aligner;
  const sides = { recorded: stored, live, aligner, redactor: secrets.redactor };
  const sameApi = stored.api === live.api || stored.api === undefined;
  // Only a request that has arrived can be set against the digests of format 1.
  const asFormat1 = stored.isFormat1 && 'call' in live ? (live as LiveRequest) : undefined;
  for (const pair of options.inherited ?? []) aligner.pairing.add(pair);

  if (!sameApi && (stored.marker === undefined || live.marker === undefined || !live.api)) {
    const summary = `it was recorded in ${stored.api}, and another API's recording is used only through a marker`;
    differences.push({ ...remark('api', 'miss', 'API', summary), foreign: true });
  } else if (!sameApi) differences.push(remark('api', 'hit', 'API', `${stored.api} → ${live.api}`));

  const isVouched = asFormat1
    ? isSameSystem(stored, asFormat1)
    : stored.system === undefined && stored.hasSystem(live.system);
  const systemDiffers = !isVouched && compareSystem(sides, !stored.isFormat1);
  // A request that continues this one by id will not show the system prompt's values again.
  if (isVouched && asFormat1?.conversation?.stored)
    aligner.text(stored.system ?? '', asFormat1.system, { ...UNNOTICED, part: 'system prompt', source: 'words' });
  const sameNames = compareToolNames(sides, () => stored.calledTools);
  compareModel(sides);
  // Two APIs spell tools and parameters differently.
  if (sameApi && !stored.isFormat1) compareDefinitions(sides, sameNames);
  if (sameApi) compareParams(sides, asFormat1 && ((name) => isSameParameter(stored, asFormat1, name)));
  if (!stored.isFormat1) {
    const [was = '', is = ''] = [stored, live].map(({ sorted }) => sorted.context.join('\n'));
    aligner.text(was, is, { ...UNNOTICED, part: 'injected context', source: 'data' });
  }
  compareMessages(sides, !stored.isFormat1);
  // What was recalled from a cassette holds the recorded run's values.
  const liveTexts = (): string[] => ((live as Partial<LiveRequest>).position?.recalled ? [] : textsOf(live));
  aligner.checkConsistency(liveTexts);
  judgeWords(sides, systemDiffers);
  if (sameApi && !stored.isFormat1 && stored.reasoning !== live.reasoning)
    differences.push(
      remark(
        'reasoning',
        'drift',
        'reasoning',
        `what is sent back of it has ${live.reasoning ? 'changed' : 'been left out'}`,
      ),
    );
  for (const key of ['stream', 'turn', 'previous'] as const)
    if (contested && stored[key] !== live[key]) differences.push(remark('unnoticed', 'hit', key, ''));
  if (contested && live.origin !== undefined && stored.origin !== live.origin)
    differences.push(remark('unnoticed', 'hit', 'origin', ''));
  if (asFormat1) compareFormat1(stored, asFormat1, aligner, { sameNames, contested });

  const quote =
    !stored.isFormat1 &&
    aligner.changes.length > 0 &&
    goneQuote(aligner.changes, stored.said, () => textsOf(live, true).join('\n'));
  if (quote)
    differences.push({
      ...remark('quotes', 'miss', 'the recorded reply', `it quotes "${quote}", which the request no longer holds`),
      recorded: quote,
    });

  const { pairs } = aligner.pairing;
  const all = [...pairs, ...recalledPairs(stored, live, pairs, earlier)];
  const rebinder = all.length > 0 ? aligner.rebinder(stored.replyAndFrames, all, liveTexts) : undefined;
  if (rebinder && all.some((pair) => 'noun' in pair)) rebinder.blocks(stored.reply.blocks);
  for (const number of rebinder?.unsure ?? [])
    differences.push(
      remark(
        'values',
        'drift',
        'per-run value',
        `cannot tell whether the reply's "${number}" is the id that has changed, so it is left as it was`,
      ),
    );
  const then = !stored.isFormat1 && stored.mayNameDate ? stored.run.moment : undefined;
  const date = then && live.run.moment && dayOf(then) !== dayOf(live.run.moment) && staleDate(stored, live, then);
  if (date) differences.push(remark('values', 'drift', 'date', date));

  for (const difference of differences)
    if (
      difference.outcome !== 'hit' &&
      (rules.allow.includes(difference.kind as never) || options.waives?.(difference))
    )
      Object.assign(difference, { outcome: 'drift', foreign: false });
  return { differences, pairs, rebinder: rebinder?.isIdle ? undefined : rebinder, aligner };
}
