import { digest } from '../base/digest.js';
import { canonical } from '../base/json.js';
import { lazy } from '../base/lazy.js';
import { pushTo } from '../base/lists.js';
import type { Entry } from '../cassette/entry.js';
import { isReply } from '../cassette/messages.js';
import { openRecording, renderRecording } from '../cassette/recording.js';
import { geminiInteractions } from '../protocols/gemini-interactions/index.js';
import { openaiCompletions } from '../protocols/openai-completions/index.js';
import { readReply } from '../protocols/reading.js';
import { maskWithIds } from '../request/abridge.js';
import { readCall } from '../request/call.js';
import { LiveRequest } from '../request/live-request.js';
import { withoutSecretKeys } from '../secrets/credentials.js';
import { cutBody, eventsIn } from '../wire/take.js';
import type { CassetteStore } from './cassette-store.js';
import { Chains } from './chains.js';
import type { Hit, NoHit } from './match.js';
import type { RecordingIndex } from './recording-index.js';
import type { StoredRequests } from './stored-request.js';

// Format 1 had no dialect for two APIs, and stored their calls as plain exchanges: a request line and a body. Those
// exchanges still answer as they did, until they are recorded again.

const DIALECTS = [openaiCompletions, geminiInteractions];

const REQUEST_LINE = /^POST (?:https?:\/\/[^/]+)?([^?\s]*\/(?:completions|interactions))(?:\?|$)/;

const pathOf = ({ head }: Entry): string | undefined => REQUEST_LINE.exec(head.http ?? '')?.[1];

/** Equal for two requests that differ only in per-run values, and in what the model said before. */
export function conversationKeyOf(live: LiveRequest, run = live.run): string {
  const { call, model, stream, step, system, definitions, params, messages } = live;
  const said = messages.flatMap((message) =>
    typeof message === 'string' ? message : isReply(message) ? [] : (message.result ?? []),
  );
  const settings = canonical(withoutSecretKeys([call.path, model, stream, step, definitions, params]));
  return digest(maskWithIds(live.redactor.text([settings, system, ...said].join('\n')), run));
}

/** The plain exchanges of those APIs among some recordings. */
export class PlainExchanges {
  readonly entries: Entry[];
  readonly #index: RecordingIndex;
  readonly #stored: StoredRequests;
  readonly #byConversation = lazy(() => this.#readAsConversations());

  constructor(index: RecordingIndex, stored: StoredRequests) {
    this.#index = index;
    this.#stored = stored;
    this.entries = index.recordings.filter((entry) => entry.bytes.includes('POST ') && pathOf(entry));
  }

  /** The recordings of the same step of the same conversation as a request. An abridged body cannot be read as one. */
  ofConversation(live: LiveRequest): Entry[] {
    return this.#byConversation().get(conversationKeyOf(live)) ?? [];
  }

  #readAsConversations(): Map<string, Entry[]> {
    const [chains, stored, found] = [new Chains(), this.#stored, new Map<string, Entry[]>()];
    for (const entry of this.entries) {
      const { soundExchange: exchange } = entry;
      if (!exchange?.wire) continue;
      const route = { origin: '', method: 'POST', path: pathOf(entry) ?? '', query: '', headers: {} };
      const call = readCall({ ...route, bytes: Buffer.from(exchange.body ?? '') });
      const take = renderRecording(openRecording(exchange, exchange.wire));
      if (!call.dialect || !take) continue;
      const live = chains.read(call, stored.rules, this.#index, stored);
      chains.remember(live, readReply(call.dialect, eventsIn(take.framing, cutBody(take.body, take.ends))));
      pushTo(found, conversationKeyOf(live, stored.of(entry).run), entry);
    }
    return found;
  }
}

/** A request as a plain one, if there are plain exchanges that it could match. */
export function asPlain({ call, rules }: LiveRequest, { set }: CassetteStore): LiveRequest | undefined {
  if (!call.dialect || !DIALECTS.includes(call.dialect)) return undefined;
  if (set.recordings(call.cassette).plain().entries.length === 0) return undefined;
  return new LiveRequest({ ...call, dialect: undefined, reading: undefined }, rules);
}

/** Whether a match is a recording of the very request, apart from per-run values. */
export const isCleanHit = (match: Hit | NoHit): match is Hit =>
  'takes' in match && !match.isGuess && match.comparison.differences.every(({ outcome }) => outcome === 'hit');

/** A request as a plain one if a plain exchange answers it best, and otherwise as it is. What drifts may be `recorded`. */
export function readForReplay(live: LiveRequest, store: CassetteStore, recorded = false): LiveRequest {
  const plain = asPlain(live, store);
  if (!plain) return live;
  const own = store.match(live);
  if (isCleanHit(own)) {
    const { api, stream } = store.stored.of(own.entry);
    if (api === live.api && stream === live.stream) return live;
  }
  const match = store.match(plain);
  const isOnlyAnswer = 'takes' in match && !recorded && !('takes' in own) && !own.refused;
  return isCleanHit(match) || isOnlyAnswer ? plain : live;
}
