import { canonical, type Json, parseJson, str } from '../base/json.js';
import { groupBy } from '../base/lists.js';
import { oneLine } from '../base/text.js';
import type { CassetteStore } from '../match/cassette-store.js';
import type { Hit, NoHit } from '../match/match.js';
import type { RecordingIndex } from '../match/recording-index.js';
import { type Batch, type Places, VectorIndex } from '../match/vector-index.js';
import {
  type EmbeddingInput,
  type EmbeddingRequest,
  embeddingReply,
  readEmbedding,
  type Share,
} from '../protocols/embeddings.js';
import { writeVectors } from '../protocols/vectors.js';
import type { LiveRequest } from '../request/live-request.js';
import { bodyTake } from '../wire/take.js';
import type { Answer, Unanswered } from './answers.js';

/** Where an input's vector comes from. */
type Place = [batch: Batch, at: number];

/** The first of some batches that holds an input and has its vector. */
function firstPlace(batches: Iterable<Batch>, places: Places): Place | undefined {
  for (const batch of batches) {
    const at = places.get(batch);
    if (at !== undefined && batch.answer()) return [batch, at];
  }
  return undefined;
}

/** A place for each input, in few batches: the rarest inputs choose first, and the others follow where they can. */
function choosePlaces(found: Places[]): (Place | undefined)[] {
  const batches = new Set<Batch>();
  const chosen = new Map<Places, Place | undefined>();
  for (const places of [...new Set(found)].sort((a, b) => a.size - b.size)) {
    const known = places.size < batches.size ? [...places.keys()].filter((batch) => batches.has(batch)) : batches;
    const place = firstPlace(known, places) ?? firstPlace(places.keys(), places);
    if (place) batches.add(place[0]);
    chosen.set(places, place);
  }
  return found.map((places) => chosen.get(places));
}

const textOf = (content: Json): string => str(content) || canonical(content);

const lengthOf = (inputs: EmbeddingInput[]): number =>
  inputs.reduce((sum, { content }) => sum + textOf(content).length, 0);

/** A reply counts the tokens of its whole batch, so some inputs' share of them is judged by their length. */
function shareOf({ request: { inputs }, answer }: Batch, places: Place[]): Share {
  const taken = places.flatMap(([, at]) => inputs[at] ?? []);
  return { reply: answer()?.reply ?? {}, share: lengthOf(taken) / lengthOf(inputs) };
}

function assemble(request: EmbeddingRequest, places: Place[]): Answer {
  const byBatch = [...groupBy(places, ([batch]) => batch)];
  const vectors = places.map(([batch, at]) => batch.answer()?.vectors[at]);
  const shares = byBatch.map(([batch, taken]) => shareOf(batch, taken));
  const uses = byBatch.map(([{ entry }]) => entry);
  const take = bodyTake(200, writeVectors(embeddingReply(request, vectors, shares)));
  return { source: 'recording', take, entry: uses[0], uses };
}

/** Whether a recording's vectors could stand for a request's, once it is settled: as many, and none in a wrong place. */
function linesUp({ entry }: Hit, { call }: LiveRequest, { inputs }: EmbeddingRequest): boolean {
  const recorded = readEmbedding(call.path, parseJson(entry.head.body ?? ''))?.inputs ?? [];
  const [before = [], now = []] = [recorded, inputs].map((some) => some.map(({ content }) => textOf(content)));
  const known = new Set(before);
  return (
    recorded.length === inputs.length &&
    now.every(
      (text, at) => recorded[at]?.settings === inputs[at]?.settings && (text === before[at] || !known.has(text)),
    )
  );
}

function describeMissing({ inputs }: EmbeddingRequest, at: number, { redactor }: LiveRequest): string {
  const { content, settings = '' } = inputs[at] ?? {};
  const shown = oneLine(redactor.text(textOf(content)), 200);
  return `No vector is recorded for input ${at + 1} of ${inputs.length}, "${shown}" (${oneLine(settings, 200)}).`;
}

/** Answers a request for embeddings input by input, from the recordings of any batches. */
export class Embedder {
  readonly #store: CassetteStore;
  readonly #indexes = new WeakMap<RecordingIndex, VectorIndex>();

  constructor(store: CassetteStore) {
    this.#store = store;
  }

  /** The answer or the miss. There is neither for another kind of request, or where its `match` as a whole stands. */
  answer(live: LiveRequest, match: Hit | NoHit): Answer | Unanswered | undefined {
    if ('takes' in match && !match.isGuess) return undefined;
    const request = live.call.method === 'POST' ? readEmbedding(live.call.path, live.call.json) : undefined;
    if (!request) return undefined;
    const places = this.#placesOf(request, live);
    if (typeof places !== 'number') return assemble(request, places);
    if (!('takes' in match)) return { ...match, note: describeMissing(request, places, live) };
    return linesUp(match, live, request) ? undefined : { note: describeMissing(request, places, live) };
  }

  /** The place of each input's vector, or the index of an input that has none. */
  #placesOf({ inputs }: EmbeddingRequest, live: LiveRequest): Place[] | number {
    const recordings = this.#store.set.recordings(live.call.cassette);
    const index = this.#indexes.get(recordings) ?? new VectorIndex(recordings.recordings);
    this.#indexes.set(recordings, index);
    const options = { ...this.#store.optionsFor(live), next: undefined };
    const found: Places[] = [];
    for (const input of inputs) {
      const places = index.placesOf(input, live, options);
      if (!places) return found.length;
      found.push(places);
    }
    const places = choosePlaces(found);
    return places.every((place) => place !== undefined) ? places : places.indexOf(undefined);
  }
}
