import type { Json, JsonObject } from '../base/json.js';
import type { RunValues } from './masks.js';
import type { Sorted } from './messages.js';

/** What a request shows the model, as plain data. A live request and a recorded one are both this. */
export interface ModelInput {
  /** The request line, where it is no call to a model. It is then the first of the `words`. */
  readonly http?: string;
  /** The origin that it is for, where that is known. */
  readonly origin?: string;
  readonly api?: string;
  readonly model?: string;
  readonly stream?: boolean;
  /** The recorded id of the stored reply that it continues. */
  readonly previous?: string;
  readonly marker?: string;
  readonly turn: number;
  readonly step: number;
  /** All that the user said, or the request line and the body. */
  readonly words: string[];
  /** Which of the user's messages is the latest prompt. */
  readonly promptAt: number;
  /** `undefined` where a cassette has lost the text. */
  readonly system?: string;
  readonly tools: string[];
  readonly definitions: Json[];
  readonly params: JsonObject;
  readonly sorted: Sorted;
  /** A digest of the reasoning that it sends back. */
  readonly reasoning?: string;
  readonly run: RunValues;
}

/** The texts of a request that the app or the user gave, and with `all` also the model's own and the tools' definitions. */
export function textsOf({ words, system = '', sorted, definitions, params }: ModelInput, all = false): string[] {
  const { rounds, context, notes } = sorted;
  const results = rounds.flatMap((round) => round.results.map(({ result = '' }) => result));
  const given = [...words, system, ...notes, ...context, ...results];
  if (!all) return given;
  const replies = rounds.flatMap(({ text, calls }) => [text, ...calls.map(({ args = '' }) => args)]);
  return [...given, ...replies, JSON.stringify([definitions, params])];
}

/** A request without what an agent has injected, which is no difference. */
export const withoutContext = (input: ModelInput): ModelInput => ({
  ...input,
  run: input.run,
  sorted: { ...input.sorted, context: [] },
});
