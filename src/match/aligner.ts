import type { Json } from '../base/json.js';
import type { Mark } from '../cassette/exchange.js';
import { readAbridged } from '../request/abridge.js';
import { mask, tempFolderOf } from '../request/masks.js';
import { type ModelInput, textsOf } from '../request/model-input.js';
import { withoutSecretKeys } from '../secrets/credentials.js';
import type { SecretPolicy } from '../secrets/policy.js';
import { type Aligned, alignJson, alignText, type Change } from './align.js';
import { alignAbridged } from './align-abridged.js';
import type { Difference } from './differences.js';
import { type EarlierPairs, isSmall, type Pair, Pairing, tokensIn } from './pairing.js';
import { Rebinder } from './rebind.js';
import { type Alignment, type Source, type Surroundings, walk } from './walk.js';

/** What one comparison works with, besides the two requests. */
export interface AlignerOptions {
  secrets: SecretPolicy;
  marks: Mark[];
  /** What the recorded reply says. */
  reply(): string;
  earlier?: EarlierPairs;
  learning?: boolean;
}

/** A part of a request, and what a change to it is. */
export type Part = Pick<Difference, 'kind' | 'part' | 'outcome'> & Surroundings & { source: Source };

/** Aligns the parts of two requests one by one, and gathers their pairs and their differences. */
export class Aligner {
  readonly pairing: Pairing;
  readonly differences: Difference[] = [];
  /** The changes to what the app gave the model, which the reply may quote. */
  readonly changes: Change[] = [];
  /** For each live text that differs by per-run values alone, the recorded one. */
  readonly equivalents = new Map<string, string>();
  readonly #recorded: ModelInput;
  readonly #live: ModelInput;
  readonly #options: AlignerOptions;
  /** The pairs that stand for one thing each, and where each was found. */
  readonly #distinct: [Pair, Part][] = [];

  constructor(recorded: ModelInput, live: ModelInput, options: AlignerOptions) {
    this.#recorded = recorded;
    this.#live = live;
    this.#options = options;
    this.pairing = new Pairing(options.earlier);
  }

  #rules(source: Source): Alignment {
    const { marks, learning } = this.#options;
    return {
      source,
      runs: [this.#recorded.run, this.#live.run],
      known: this.pairing,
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
  align(recorded: string, live: string, { source, ...around }: Pick<Part, 'source'> & Surroundings): Aligned {
    const rules = this.#rules(source);
    const { redactor } = this.#options.secrets;
    const abridged = readAbridged(recorded);
    const said = (): string => [this.#options.reply(), ...textsOf(this.#recorded, true)].join('\n');
    if (abridged) return alignAbridged(abridged, redactor.text(live), rules, around, said);
    // Most texts differ by a folder or a date alone, and those need not be searched for secrets first.
    const pairs = walk(recorded, live, { ...rules, learning: false }, around);
    if (
      pairs?.every((pair) => pair.kind !== 'id' && pair.kind !== 'uuid' && pair.kind !== 'secret' && !('noun' in pair))
    )
      return { pairs, changes: [] };
    const [was = '', is = ''] = [recorded, live].map(redactor.text);
    const aligned = alignText(was, is, rules, around);
    // A reply may spell a value in ways that only rebinding knows.
    const asServed =
      source === 'history' &&
      aligned.changes.length > 0 &&
      alignText(this.rebinder(was).any(was, around.owner), is, rules, around);
    return asServed && asServed.changes.length === 0 ? asServed : aligned;
  }

  /** Compares two texts. Gives their pairs. */
  text(recorded: string, live: string, part: Part): Pair[] {
    return recorded === live ? [] : this.#note(this.align(recorded, live, part), part, [recorded, live]);
  }

  /** How two settings differ, once their credentials are left out. */
  alignJson(recorded: Json, live: Json, key?: string): Aligned {
    const { secrets } = this.#options;
    const [was, is] = [recorded, live].map(
      (value) => secrets.redactor.deep({ args: withoutSecretKeys(value, secrets) }).args,
    );
    const aligned = alignJson(was, is, this.#rules('history'), { key });
    for (const pair of aligned.pairs) this.pairing.add(pair);
    for (const change of aligned.changes) this.changes.push(change);
    return aligned;
  }

  #note({ pairs, changes, moved }: Aligned, part: Part, whole: [string, string]): Pair[] {
    const isWords = part.source === 'words' || part.source === 'body';
    for (const pair of pairs) {
      const isTempFolder =
        isWords && pair.kind === 'folder' && tempFolderOf(pair.from) !== '' && tempFolderOf(pair.to) !== '';
      if (this.pairing.contradicts(pair, isTempFolder)) this.contradiction(pair, part);
      else if (
        this.pairing.add(pair) &&
        (isTempFolder || ((pair.kind === 'id' || pair.kind === 'uuid') && !/^\d+$/.test(pair.from)))
      )
        this.#distinct.push([pair, part]);
    }
    if (changes.length === 0 && !moved) this.equivalents.set(whole[1], whole[0]);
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
    return pairs;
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
    this.differences.push({ kind, outcome, part, recorded, live, size: changes.length || 1, whole });
  }

  /** Notes that a value which looks per-run is not, since the request uses it for something that has not changed. */
  contradiction({ from, to }: Pair, { kind, outcome, part }: Omit<Part, 'source'>): void {
    const summary = `recorded "${from}", now "${to}", which does not agree with the rest of the conversation`;
    this.differences.push({ kind, outcome, part, recorded: from, live: to, summary });
  }

  /** Checks that each id which has changed has changed everywhere, and not into another of the recording's. */
  checkConsistency(liveTexts: () => string[]): void {
    if (this.#distinct.length === 0) return;
    const finder = (texts: string[]): ((value: string) => boolean) => {
      const tokens = this.#distinct.length > 20 && new Set(texts.flatMap(tokensIn));
      const isIn = (text: string, value: string): boolean =>
        text.includes(value) &&
        text
          .split(value)
          .slice(1)
          .some((rest) => !/^[\w-]/.test(rest));
      return (value) => (tokens ? tokens.has(value) : texts.some((text) => isIn(text, value)));
    };
    const [isLive, isRecorded] = [finder(liveTexts()), finder(textsOf(this.#recorded))];
    for (const [pair, part] of this.#distinct) {
      const stays = isLive(pair.from) && !this.pairing.has('to', pair.from);
      if (stays || (isRecorded(pair.to) && !this.pairing.has('from', pair.to))) this.contradiction(pair, part);
    }
  }

  /** Whether a live text still uses a pair's recorded number as that id. */
  stillUses(pair: Pair, text: string, owner?: string): boolean {
    if (pair.kind !== 'id' || pair.listed || !/^\d+$/.test(pair.from) || !text.includes(pair.from)) return false;
    if (this.pairing.has('to', pair.from) || (owner === undefined && isSmall(pair) && !text.startsWith('{')))
      return false;
    return this.rebinder(text, [pair], () => [text]).any(text, owner) !== text;
  }
}
