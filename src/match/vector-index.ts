import { canonical, type Json, type JsonObject, obj, parseJson } from '../base/json.js';
import { lazy } from '../base/lazy.js';
import { Entry } from '../cassette/entry.js';
import { openRecording, renderRecording } from '../cassette/recording.js';
import { type EmbeddingInput, type EmbeddingRequest, readEmbedding } from '../protocols/embeddings.js';
import { parseVectors } from '../protocols/vectors.js';
import { serviceOf } from '../request/http-words.js';
import { LiveRequest } from '../request/live-request.js';
import { type MatchOptions, matchRecording } from './match.js';
import { RecordingIndex } from './recording-index.js';

/** A recorded request for embeddings. */
export interface Batch {
  entry: Entry;
  /** The origin in its request line, if that has one. */
  service: string;
  request: EmbeddingRequest;
  /** Its reply, and the vector of each input. There are none if it failed, or was cut short. */
  answer(): { reply: JsonObject; vectors: Json[] } | undefined;
}

/** The batches that hold an input, each with its index there. */
export type Places = Map<Batch, number>;

function answerOf({ soundExchange: exchange }: Entry, request: EmbeddingRequest): ReturnType<Batch['answer']> {
  const isEdited = (exchange?.raw ?? exchange?.file ?? exchange?.error) !== undefined;
  const take = exchange?.wire && !isEdited ? renderRecording(openRecording(exchange, exchange.wire)) : undefined;
  if (take?.status !== 200) return undefined;
  const reply = obj(parseVectors(take.body.toString()));
  const vectors = request.vectorsIn(reply);
  return vectors.length === request.inputs.length && vectors.every(Boolean) ? { reply, vectors } : undefined;
}

function batchOf(entry: Entry): Batch | undefined {
  if (entry.prompt !== undefined) return undefined;
  const { http = '', body = '', wire } = entry.head;
  const [, service = '', path] = /^POST (https?:\/\/[^/]+)?(\/[^?\s]*embed[^?\s]*)/i.exec(http) ?? [];
  const request = path && wire ? readEmbedding(path, parseJson(body)) : undefined;
  return request && { entry, service, request, answer: lazy(() => answerOf(entry, request)) };
}

/** The body of a request for one input alone. */
const bodyOf = ({ content }: EmbeddingInput): string => canonical({ input: content });

/** The recorded inputs of one model with the same parameters. */
class Inputs {
  readonly #byBody = new Map<string, Places>();
  /** Each input as a recording of a request for it alone, so that it is compared as any body is. */
  #alone?: RecordingIndex;

  add(input: EmbeddingInput, batch: Batch, at: number): void {
    const body = bodyOf(input);
    this.#byBody.set(body, (this.#byBody.get(body) ?? new Map()).set(batch, at));
  }

  /** The places of this very input, or else of the nearest that differs from it by per-run values. */
  placesOf(input: EmbeddingInput, { call, rules }: LiveRequest, options: MatchOptions): Places | undefined {
    const body = bodyOf(input);
    const exact = this.#byBody.get(body);
    if (exact) return exact;
    this.#alone ??= new RecordingIndex(this.#entries(), options.stored);
    const request = { path: '/', query: '', headers: {}, bytes: Buffer.from(body), json: { input: input.content } };
    const match = matchRecording(
      new LiveRequest({ ...call, ...request, intercepted: false }, rules),
      this.#alone,
      options,
    );
    // Inputs that are equally near differ only by per-run values, so the vector of any will do.
    const entry = 'takes' in match ? match.entry : match.ambiguous?.[0]?.[0];
    return this.#byBody.get(entry?.head.body ?? '');
  }

  #entries(): Entry[] {
    return [...this.#byBody].flatMap(([body, [first]]) => {
      if (!first) return [];
      const [{ entry }] = first;
      const { at, vars } = entry.run;
      const { mockllm, varies } = entry.head;
      return new Entry(entry.cassette, entry.bytes, {
        mockllm,
        varies,
        http: 'POST /',
        body,
        request: { vars },
        wire: { at },
      });
    });
  }
}

/** Finds where an input was embedded, among some recordings. */
export class VectorIndex {
  readonly #bySettings = new Map<string, Inputs>();

  constructor(recordings: Entry[]) {
    for (const batch of recordings.flatMap((entry) => batchOf(entry) ?? []))
      for (const [at, input] of batch.request.inputs.entries()) {
        const inputs = this.#bySettings.get(batch.service + input.settings) ?? new Inputs();
        this.#bySettings.set(batch.service + input.settings, inputs);
        inputs.add(input, batch, at);
      }
  }

  placesOf(input: EmbeddingInput, live: LiveRequest, options: MatchOptions): Places | undefined {
    return this.#bySettings.get(serviceOf(live.call) + input.settings)?.placesOf(input, live, options);
  }
}
