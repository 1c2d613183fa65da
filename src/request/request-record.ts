import { type Json, type JsonObject, obj } from '../base/json.js';
import type { Exchange, Message, RequestRecord } from '../cassette/exchange.js';
import { isEmbedding } from '../protocols/embeddings.js';
import { returnedReplies, signatureDigestsOfParts } from '../protocols/shared/signature-digests.js';
import { withoutSecretKeys } from '../secrets/credentials.js';
import { abridge, KEPT_START, readAbridged, TEXT_CAP } from './abridge.js';
import type { LiveRequest } from './live-request.js';
import { holdsVar, type RunValues } from './masks.js';
import { textsOf } from './model-input.js';

const unlessEmpty = <T extends object>(value: T): T | undefined => (Object.keys(value).length > 0 ? value : undefined);

/** The vars that the request holds. The others would only put this machine's paths in the cassette. */
function varsHeld(live: LiveRequest): Record<string, string> {
  const texts = textsOf(live, true);
  // The folder that an agent declares is none of the rules', and was read from the request.
  const held = Object.entries(live.run.vars).filter(
    ([name, value]) => !(name in live.rules.vars) || texts.some((text) => holdsVar(text, name, value)),
  );
  return live.redactor.deep(Object.fromEntries(held));
}

/** How a request's texts are put, where they go into an earlier recording: with that run's per-run values. */
export interface Restatement {
  run: RunValues;
  text(text: string, tool?: string): string;
}

/** Writes a request's parts as a cassette keeps them: redacted, and abridged where they must be. */
class PartWriter {
  readonly #live: LiveRequest;
  readonly #as?: Restatement;

  constructor(live: LiveRequest, as?: Restatement) {
    this.#live = live;
    this.#as = as;
  }

  /** `isData` says that ids in the text are per-run, and `tool` whose they are. */
  text(text: string, { isData = true, cap = TEXT_CAP, tool = '' } = {}): string {
    const clean = this.#clean(text, tool);
    return clean.length > cap && !readAbridged(clean) ? abridge(clean, this.#run, isData, KEPT_START) : clean;
  }

  json<T extends Json>(value: T): T {
    const { secrets } = this.#live.rules;
    const redact = (args: Json): Json => secrets.redactor.deep({ args: withoutSecretKeys(args, secrets) }).args;
    const clean = secrets.redactOnce<Json>('sent', value, redact);
    return this.#as ? JSON.parse(this.#as.text(JSON.stringify(clean))) : (clean as T);
  }

  message(message: Message): Message {
    if (typeof message === 'string') return this.text(message, { isData: false });
    const { id, failed: _, result, ...texts } = message;
    const tool = message.tool ?? message.of;
    const written = Object.entries(texts).map(([key, text]) => [key, text && this.text(text, { tool })]);
    return {
      ...message,
      ...Object.fromEntries(written),
      id: id && this.#live.redactor.text(id),
      result: result && this.#result(result, tool),
    };
  }

  #result(result: string, tool?: string): string {
    if (this.#live.rules.results === 'text') return this.text(result, { tool });
    const clean = this.#clean(result, tool);
    // A result that is restated may be the recording's own digests. One that only ends in some is still text.
    return clean.startsWith('[lines by ') && readAbridged(clean) ? clean : abridge(clean, this.#run, true, 0);
  }

  #clean(text: string, tool?: string): string {
    const { secrets } = this.#live.rules;
    const redacted = secrets.redactOnce('text', text, secrets.redactor.text);
    return this.#as?.text(redacted, tool) ?? redacted;
  }

  get #run(): RunValues {
    return (this.#as ?? this.#live).run;
  }
}

/** What the provider's rules need to know of a request: what it sent back of signed reasoning, and which rules it broke. */
function conformanceOf({ call: { dialect, reading }, redactor }: LiveRequest): RequestRecord {
  if (!dialect || !reading) return {};
  const signatures = signatureDigestsOfParts(
    returnedReplies(reading.conversation.messages).at(-1)?.parts ?? [],
    redactor.text,
  );
  return {
    signatures: signatures.some((entry) => entry !== 'call') ? signatures : undefined,
    violations: unlessEmpty([...new Set(dialect.conform?.(reading, () => []).map(({ rule }) => rule))]),
  };
}

/** The request's side of an exchange, whole. What it shares with others in its cassette is left out when it is written. */
export function requestRecordOf(live: LiveRequest, as?: Restatement): Exchange {
  const { redactor, http, words, marker, turn, step, promptAt } = live;
  const writer = new PartWriter(live, as);
  const vars = unlessEmpty(varsHeld(live));
  const line = http && writer.text(http, { isData: false });
  if (!live.conversation) {
    // Embeddings are found by each input, so all must be kept. Their vectors are far larger in any case.
    const body = writer.text(words[1] ?? '', {
      isData: false,
      cap: isEmbedding(live.call.path, live.call.json) ? Infinity : TEXT_CAP,
    });
    return { http: line, body: body || undefined, request: { vars } };
  }
  const request: RequestRecord = {
    api: live.api,
    model: live.model && redactor.text(live.model),
    stream: live.stream,
    previous: live.previous,
    vars,
    audio: live.conversation.audio,
    reasoning: live.reasoning,
    ...conformanceOf(live),
    tools: unlessEmpty(live.tools.map(redactor.text)),
    params: unlessEmpty(obj(writer.json<JsonObject>(live.params))),
    definitions: unlessEmpty(writer.json(live.definitions)),
    system: writer.text(live.system) || undefined,
  };
  const messages = live.messages.map((message) => writer.message(message));
  let nth = -1;
  const at = messages.findIndex((message) => typeof message === 'string' && ++nth === promptAt);
  return {
    http: line,
    marker: marker && writer.text(marker),
    earlier: unlessEmpty(messages.slice(0, Math.max(0, at))),
    prompt: messages[at] as string | undefined,
    later: unlessEmpty(messages.slice(at + 1)),
    turn,
    step,
    request,
  };
}
