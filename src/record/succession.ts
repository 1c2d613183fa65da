import { reboundRecording } from '../answer/take-renderer.js';
import { sameJson } from '../base/json.js';
import { Entry } from '../cassette/entry.js';
import type { Exchange, Wire } from '../cassette/exchange.js';
import { isWords, messagesIn } from '../cassette/messages.js';
import { openRecording, type Recording, renderRecording } from '../cassette/recording.js';
import type { CassetteStore } from '../match/cassette-store.js';
import { type Comparison, compare } from '../match/compare.js';
import type { Difference } from '../match/differences.js';
import type { Rebinder } from '../match/rebind.js';
import { StoredRequest } from '../match/stored-request.js';
import type { Block } from '../protocols/dialect.js';
import { readAbridged } from '../request/abridge.js';
import { dayOf } from '../request/clock.js';
import type { LiveRequest } from '../request/live-request.js';
import { isClock } from '../request/masks.js';
import { changedPaths, contentOf, type ResponseContent } from './response.js';
import { isOfRequest, rebinderBack, restated } from './restate.js';
import { withoutSecrets } from './stored-secrets.js';

// What to write where a new recording takes the place of an old one. Whichever side of the old one still holds is kept,
// with the per-run values of its own run. The result is checked against the new request and reply before it is used.

/** What the new run calls something, and what the cassette goes on calling it: an id, a signature, or signed text. */
export type Alias = [fresh: string, kept: string];

/** What stands for a new recording in its cassette. */
export interface Successor {
  /** The old entry's own exchange, where nothing needs writing. */
  exchange: Exchange;
  /** Present where the old reply is kept. */
  aliases?: Alias[];
  /** How the new request compares with it, unless it is the new recording as it came. */
  comparison?: Comparison;
}

/** Whether a difference only follows from a new reply earlier in the conversation. */
const isInherited = ({ kind }: Difference): boolean => kind === 'history' || kind === 'reasoning' || kind === 'quotes';

const opened = (exchange: Exchange, rebinder?: Rebinder): Recording => {
  const recording = openRecording(exchange, exchange.wire ?? {});
  return rebinder ? reboundRecording(recording, rebinder) : recording;
};

/** A block without the values that a provider draws anew each time. It still says which of them it has. */
export const withoutIds = ({
  id,
  signature,
  encrypted,
  ...content
}: Block): Record<string, string | number | boolean> =>
  JSON.parse(JSON.stringify({ ...content, id: Boolean(id), signed: Boolean(signature ?? encrypted) }));

const outcomeOf = ({ wire = {}, finish, end = 'complete' }: Exchange): string =>
  [wire.status, wire.framing, wire.headers?.['content-type']?.split(';')[0], finish, end].join();

/** Whether a new recording came by the same route as an old one. A server on this machine may have a new port. */
function isSameRoute(was: Wire, is: Wire): boolean {
  const routeOf = ({ origin, upstream }: Wire): string => `${origin?.replace(/:\d+$/, '')} ${upstream === undefined}`;
  return routeOf(was) === routeOf(is) || (was.origin === undefined && is.upstream !== undefined);
}

const hasDigestedResults = (exchange: Exchange): boolean =>
  messagesIn(exchange).some((message) => !isWords(message) && readAbridged(message.result ?? '') !== undefined);

function aliasesBetween(old: Recording, fresh: Recording, was: ResponseContent, is: ResponseContent): Alias[] {
  const inBlocks = fresh.reply.blocks.flatMap((block, at) =>
    (['id', 'signature', 'encrypted', 'reasoning'] as const).map((key) => [block[key], old.reply.blocks[at]?.[key]]),
  );
  const inFrames = [...is.ids].flatMap(([path, ids]) => ids.map((id, at) => [id, was.ids.get(path)?.[at]]));
  return [...inFrames, ...inBlocks, [fresh.reply.id, old.reply.id]].filter((pair): pair is Alias =>
    pair.every(Boolean),
  );
}

/** Sets one new recording against the old ones whose place it may take. */
export class Succession {
  readonly #live: LiveRequest;
  readonly #fresh: Exchange;
  readonly #store: CassetteStore;
  #content?: ResponseContent;

  constructor(live: LiveRequest, fresh: Exchange, store: CassetteStore) {
    this.#live = live;
    this.#fresh = fresh;
    this.#store = store;
  }

  /** The old recording, with the new request if that has changed, provided that the model has said the same. */
  keepingReply(entry: Entry): Successor | undefined {
    if (outcomeOf(entry.exchange) !== outcomeOf(this.#fresh)) return undefined;
    const recorded = this.#store.stored.of(entry);
    const comparison = this.#compare(recorded);
    const aliases = this.#sameReply(entry.exchange, comparison);
    if (!aliases || !this.#mayKeep(recorded)) return undefined;
    const exchange = this.#withRequest(recorded, comparison);
    if (exchange === entry.exchange) return { exchange, aliases, comparison };
    if (!comparison.differences.filter(isOfRequest).every(isInherited) && exchange.usage && this.#fresh.usage)
      exchange.usage = this.#fresh.usage;
    const checked = this.#checked(entry, exchange);
    return checked && this.#sameReply(exchange, checked) && { exchange, aliases, comparison: checked };
  }

  /** The old request with the new reply, provided that replay would send that reply byte for byte. */
  keepingRequest(entry: Entry): Successor | undefined {
    const [live, fresh, recorded] = [this.#live, this.#fresh, this.#store.stored.of(entry)];
    const comparison = this.#compare(recorded);
    const isSame = !recorded.isFormat1 && comparison.differences.filter(isOfRequest).every(isInherited);
    if (!isSame || !this.#mayKeep(recorded)) return undefined;
    const { marker, varies, http, earlier, prompt, later, body, request } = this.#withRequest(recorded, comparison);
    const said = new StoredRequest(new Entry(entry.cassette, entry.bytes, fresh), live.rules);
    const [then, now] = [recorded.run.moment, live.run.moment];
    const showsClock = comparison.pairs.some(({ kind }) => isClock(kind));
    // A date that the model has worked out from today's cannot be moved back with it.
    if (showsClock && said.mayNameDate && then && now && dayOf(then) !== dayOf(now)) return undefined;
    const { reply, wire } = opened(fresh, rebinderBack(live, recorded, comparison.pairs, said.replyAndFrames));
    const { origin, upstream } = entry.exchange.wire ?? {};
    // The two came by one route, so only the port can differ, which matters only where the reply links to it.
    const route = origin !== undefined && !said.replyAndFrames.includes(wire.origin ?? '') && { origin, upstream };
    const clock = showsClock ? entry.run.at : wire.clock;
    const exchange = {
      ...fresh,
      ...{ marker, varies, http, earlier, prompt, later, body, request },
      reply: fresh.reply && reply.blocks,
      wire: { ...wire, ...route, clock, headers: fresh.wire?.headers && wire.headers },
    };
    const checked = this.#checked(entry, exchange);
    const [served, received] = [opened(exchange, checked?.rebinder), opened(fresh)].map(renderRecording);
    return checked && received && served?.body.equals(received.body) ? { exchange, comparison: checked } : undefined;
  }

  #compare(recorded: StoredRequest): Comparison {
    return compare(recorded, this.#live, { ...this.#store.optionsFor(this.#live), rules: this.#live.rules });
  }

  /** How the new request compares with an exchange that is to stand for it, provided that it matches. */
  #checked({ cassette, bytes }: Entry, exchange: Exchange): Comparison | undefined {
    const comparison = this.#compare(new StoredRequest(new Entry(cassette, bytes, exchange), this.#live.rules));
    return comparison.differences.some(isOfRequest) ? undefined : comparison;
  }

  /** Whether a recording is one that this run could have written: of the same kind, and holding nothing that it hides. */
  #mayKeep({ entry: { exchange }, api, isFormat1 }: StoredRequest): boolean {
    const fresh = this.#fresh;
    return (
      api === fresh.request?.api &&
      exchange.turn === fresh.turn &&
      isSameRoute(exchange.wire ?? {}, fresh.wire ?? {}) &&
      (isFormat1 || hasDigestedResults(exchange) === hasDigestedResults(fresh)) &&
      withoutSecrets(exchange, this.#live.rules.secrets).fields.length === 0
    );
  }

  /** An old recording as it is if its request still holds, and else with the new request. */
  #withRequest(recorded: StoredRequest, comparison: Comparison): Exchange {
    const { exchange } = recorded.entry;
    const { previous, signatures, violations } = this.#fresh.request ?? {};
    const { request: was = {} } = exchange;
    const holds =
      !comparison.differences.some(isOfRequest) &&
      !(recorded.isFormat1 && this.#live.conversation) &&
      sameJson([was.previous, was.signatures, was.violations], [previous, signatures, violations]);
    if (holds) return exchange;
    const version = restated(this.#live, recorded, comparison);
    return { ...version, request: { ...version.request, signatures, violations } };
  }

  /** If an old reply, as replay would serve it, says what the new one does: what the two call each thing. */
  #sameReply(exchange: Exchange, { rebinder }: Comparison): Alias[] | undefined {
    if ((exchange.raw ?? exchange.file ?? exchange.error) !== undefined) return undefined;
    const [old, fresh] = [opened(exchange, rebinder), opened(this.#fresh)];
    // Replay leaves signed reasoning as it was, so its per-run values are set right here.
    const asLive = (block: Block, at: number): Block =>
      rebinder && block.reasoning && block.reasoning !== fresh.reply.blocks[at]?.reasoning
        ? { ...block, reasoning: rebinder.text(block.reasoning) }
        : block;
    if (!sameJson(old.reply.blocks.map(asLive).map(withoutIds), fresh.reply.blocks.map(withoutIds))) return undefined;
    this.#content ??= contentOf(fresh);
    const [was, is] = [contentOf(old), this.#content];
    if (!was || !is || changedPaths(was, is).length > 0) return undefined;
    const hasSameFields = was.fields.size === is.fields.size && [...was.fields].every((path) => is.fields.has(path));
    return hasSameFields ? aliasesBetween(old, fresh, was, is) : undefined;
  }
}
