import { digest } from '../base/digest.js';
import type { Json } from '../base/json.js';
import { lazy } from '../base/lazy.js';
import { finderOf, matchAt, type Stretch } from '../base/search.js';
import type { Mark } from '../cassette/exchange.js';
import { readAbridged } from '../request/abridge.js';
import { type Bounds, isWithin, mask, runKey, tempFolderOf, UUID } from '../request/masks.js';
import { type ModelInput, textsOf } from '../request/model-input.js';
import { withoutSecretKeys } from '../secrets/credentials.js';
import type { SecretPolicy } from '../secrets/policy.js';
import { alignJson, alignText } from './align.js';
import { alignAbridged, valuesByDigest } from './align-abridged.js';
import { type Aligned, type Change, paired, sizeOf } from './aligned.js';
import type { AlignmentMemory } from './alignment-memory.js';
import type { Difference } from './differences.js';
import { likelyPairs, Mentions } from './mentions.js';
import { type EarlierPairs, isId, type KnownPairs, type Pair, Pairing, withPairs } from './pairing.js';
import { Rebinder } from './rebind.js';
import { type Alignment, differOnlyBy, type Source, type Surroundings, walkWithoutIds } from './walk.js';

/** What one comparison works with, besides the two requests. */
export interface AlignerOptions {
  secrets: SecretPolicy;
  marks: Mark[];
  memory: AlignmentMemory;
  /** What the recorded reply says. */
  reply(): string;
  earlier?: EarlierPairs;
  learning?: boolean;
}

/** A part of a request, and what a change to it is. */
export type Part = Pick<Difference, 'kind' | 'part' | 'outcome'> & Surroundings & { source: Source };

/** Whether two texts differ by per-run values alone, none of which is yet to be marked. */
const isExplained = ({ changes, pairs }: Aligned): boolean => changes.length === 0 && !pairs.some(({ mark }) => mark);

/** Aligns the parts of two requests one by one, and gathers their pairs and their differences. */
export class Aligner {
  readonly pairing: Pairing;
  readonly differences: Difference[] = [];
  /** The changes to what the app gave the model, which the reply may quote. */
  readonly changes: Change[] = [];
  /** Each live text that differs by per-run values alone, with the recorded one. */
  readonly equivalents: [live: string, recorded: string][] = [];
  readonly #recorded: ModelInput;
  readonly #live: ModelInput;
  readonly #options: AlignerOptions;
  /** The pairs that stand for one thing each, and where each was found. */
  readonly #distinct: [Pair, Part][] = [];

  /** The values that the recording has in full, by which those of an abridged text are known. */
  readonly #spelledOut = lazy(() => {
    const whole = textsOf(this.#recorded, true).filter((text) => !readAbridged(text));
    return valuesByDigest([this.#options.reply(), ...whole].join('\n'), this.#recorded.run);
  });

  /** What every alignment here depends on, besides its texts, their place, the known pairs and the server's options. */
  readonly #basis = lazy(
    () => runKey(this.#recorded.run) + runKey(this.#live.run) + JSON.stringify(this.#options.marks),
  );

  constructor(recorded: ModelInput, live: ModelInput, options: AlignerOptions) {
    this.#recorded = recorded;
    this.#live = live;
    this.#options = options;
    this.pairing = new Pairing(options.earlier);
  }

  #rules(source: Source, known: KnownPairs = this.pairing): Alignment {
    const { marks, learning } = this.#options;
    return {
      source,
      runs: [this.#recorded.run, this.#live.run],
      known,
      marks,
      turn: this.#live.turn,
      learning,
    };
  }

  /** A rebinder for some text, by the pairs found so far or by those given. */
  rebinder(subject: string, pairs = this.pairing.pairs, request = (): string[] => textsOf(this.#live)): Rebinder {
    const rebound = pairs.filter(({ kind }) => kind !== 'secret');
    return new Rebinder(rebound, { runs: [this.#recorded.run, this.#live.run], subject, request });
  }

  /** How two texts differ. It notes nothing. */
  align(recorded: string, live: string, part: Pick<Part, 'source'> & Surroundings): Aligned {
    const { source, key, owner, listed } = part;
    const around = { key, owner, listed };
    const { secrets, memory, learning } = this.#options;
    const { text: redact } = secrets.redactor;
    const abridged = readAbridged(recorded);
    if (abridged && abridged.raw === digest(live)) return paired();
    if (abridged) return alignAbridged(abridged, redact(live), this.#rules(source), around, this.#spelledOut);
    const align = (known: KnownPairs): Aligned => this.#alignWhole(recorded, live, this.#rules(source, known), around);
    const basis = `${source === 'words' ? this.#live.turn : source} ${key} ${owner} ${listed} ${this.#basis()}`;
    const aligned = learning ? align(this.pairing) : memory.of(recorded, live, basis, this.pairing, align);
    if (source !== 'history' || isExplained(aligned)) return aligned;
    // A reply may spell a value in ways that only rebinding knows.
    const was = redact(recorded);
    const asServed = alignText(this.rebinder(was).any(was, owner), redact(live), this.#rules(source), around);
    return asServed.changes.length === 0 ? asServed : aligned;
  }

  #alignWhole(recorded: string, live: string, rules: Alignment, around: Surroundings): Aligned {
    const pairs = walkWithoutIds(recorded, live, rules, around);
    if (pairs) return paired(pairs);
    const { redactor } = this.#options.secrets;
    const was = redactor.text(recorded);
    const is = redactor.text(live);
    const aligned = alignText(was, is, rules, around, was === recorded && is === live);
    if (isExplained(aligned) || rules.source === 'history') return aligned;
    // An id that is known by its key may be repeated without it, as in a link or a message.
    const likely = rules.source === 'data' ? aligned.changes.flatMap((one) => likelyPairs(one, around.owner)) : [];
    const ids = [...likely, ...aligned.pairs.filter(isId)];
    return ids.length > 0 ? alignText(was, is, { ...rules, known: withPairs(rules.known, ids) }, around) : aligned;
  }

  /** Whether two texts are the same but for folders that are already paired, and so need no further look. */
  isSame(recorded = '', live = ''): boolean {
    if (recorded === live) return true;
    const isMoved = differOnlyBy(this.pairing.folders, recorded, live);
    if (isMoved) this.equivalents.push([live, recorded]);
    return isMoved;
  }

  /** Compares two texts. Gives their pairs, and apart those that nothing before them had shown. */
  text(recorded: string, live: string, part: Part): { pairs: Pair[]; fresh: Pair[] } {
    if (recorded === live) return { pairs: [], fresh: [] };
    const aligned = this.align(recorded, live, part);
    const fresh = aligned.pairs.filter(({ from, to }) => !this.pairing.holds(from, to));
    this.#notePairs(aligned.pairs, part);
    this.#noteChanges(aligned, part, [recorded, live]);
    return { pairs: aligned.pairs, fresh };
  }

  /** How two settings differ, once their credentials are left out. */
  alignJson(recorded: Json, live: Json): Aligned {
    const { secrets } = this.#options;
    const [was, is] = [recorded, live].map(
      (value) => secrets.redactor.deep({ args: withoutSecretKeys(value, secrets) }).args,
    );
    const aligned = alignJson(was, is, this.#rules('history'));
    for (const pair of aligned.pairs) this.pairing.add(pair);
    return aligned;
  }

  #notePairs(pairs: Pair[], part: Part): void {
    const isWords = part.source === 'words' || part.source === 'body';
    const isTempFolder = ({ kind, from, to }: Pair): boolean =>
      kind === 'folder' && tempFolderOf(from) !== '' && tempFolderOf(to) !== '';
    for (const pair of pairs) {
      const standsForOneThing = isId(pair) || (isWords && isTempFolder(pair));
      if (standsForOneThing && this.pairing.contradicts(pair)) this.contradiction(pair, part);
      else if (this.pairing.add(pair) && standsForOneThing) this.#distinct.push([pair, part]);
    }
  }

  #noteChanges({ changes, moved }: Aligned, part: Part, whole: [string, string]): void {
    const isWords = part.source === 'words' || part.source === 'body';
    if (changes.length === 0 && !moved) this.equivalents.push([whole[1], whole[0]]);
    if (part.source !== 'history') for (const change of changes) this.changes.push(change);
    if (changes.length > 0 || (moved && isWords)) this.differ(part, whole, changes);
    else if (moved && part.outcome !== 'hit') {
      const summary = 'the same rows or lines, in another order';
      this.differences.push({
        kind: 'order',
        outcome: 'drift',
        part: part.part,
        recorded: '',
        live: '',
        summary,
        whole,
      });
    }
  }

  /** Notes a difference. Short texts are shown whole, and others by their changes. */
  differ({ kind, outcome, part }: Omit<Part, 'source'>, whole: [string, string], changes: Change[] = []): void {
    const { redactor } = this.#options.secrets;
    const isShort = whole.every((text) => text.length <= 200) && !readAbridged(whole[0]);
    const sideOf = (side: 'recorded' | 'live', text: string, { run }: ModelInput): string => {
      const lines = changes
        .slice(0, 5)
        .map((change) => (change.at && change[side] ? `${change.at}: ${change[side]}` : change[side]));
      return mask(redactor.text(isShort || changes.length === 0 ? text : lines.filter(Boolean).join(', ')), run);
    };
    let [recorded, live] = [sideOf('recorded', whole[0], this.#recorded), sideOf('live', whole[1], this.#live)];
    // Values that only look per-run are the same once masked.
    if (recorded === live)
      [recorded = '', live = ''] = (changes[0] ? [changes[0].recorded, changes[0].live] : whole).map(redactor.text);
    const size = sizeOf(changes.length > 0 ? changes : [{ recorded: whole[0], live: whole[1] }]);
    this.differences.push({ kind, outcome, part, recorded, live, size, whole });
  }

  /** Notes that a value which looks per-run is not, since the request uses it for something that has not changed. */
  contradiction({ from, to }: Pair, { kind, outcome, part }: Omit<Part, 'source'>): void {
    const summary = `recorded "${from}", now "${to}", which does not agree with the rest of the conversation`;
    this.differences.push({ kind, outcome, part, recorded: from, live: to, summary });
  }

  /** Checks that each id which has changed has changed everywhere, and not into another of the recording's. */
  checkConsistency(liveTexts: () => string[]): void {
    if (this.#distinct.length === 0) return;
    const [now, before] = [liveTexts(), textsOf(this.#recorded)];
    // Only some of the numbers in an abridged result are paired, so the others cannot be accounted for.
    const hasAllNumbers = now.length > 0 && !before.some(readAbridged);
    const valuesOn = (side: 'from' | 'to'): string[] => this.#distinct.map(([pair]) => pair[side]);
    const isLive = finderIn(valuesOn('from'), now, hasAllNumbers ? resultsOf(this.#live) : []);
    const isRecorded = finderIn(valuesOn('to'), before, hasAllNumbers ? resultsOf(this.#recorded) : []);
    for (const [pair, part] of this.#distinct) {
      const stays = !this.pairing.isPassedOn(pair, 'from') && isLive(pair.from, pair.noun);
      const isAnothers = !this.pairing.isPassedOn(pair, 'to') && isRecorded(pair.to, pair.noun);
      if (stays || isAnothers) this.contradiction(pair, part);
    }
  }
}

const resultsOf = ({ sorted }: ModelInput): string[] =>
  sorted.rounds.flatMap(({ results }) => results.map(({ result = '' }) => result));

const WHOLE_TOKEN: Bounds = { before: /(?<![\w-])/y, after: /(?![\w-])/y };
const WHOLE_PATH: Bounds = { after: WHOLE_TOKEN.after };
const UUID_HERE = new RegExp(UUID, 'iy');

/** Tells which of some ids and paths the texts hold whole, or the results hold as the number of some thing. */
function finderIn(values: string[], texts: string[], results: string[]): (value: string, noun?: string) => boolean {
  const isNumber = (value: string): boolean => /^\d+$/.test(value);
  const text = texts.join('\n');
  const isWhole = ({ value, start }: Stretch): boolean =>
    isWithin(/^[\w-]+$/.test(value) ? WHOLE_TOKEN : WHOLE_PATH, text, start, start + value.length) ||
    matchAt(UUID_HERE, text, start) === value;
  const found = finderOf(values.filter((value) => value && !isNumber(value)))(text);
  const held = new Set(found.filter(isWhole).map(({ value }) => value));
  const numbers = lazy(() => new Mentions(results.join('\n')));
  return (value, noun) => (isNumber(value) ? noun !== undefined && numbers().hasId(value, noun) : held.has(value));
}
