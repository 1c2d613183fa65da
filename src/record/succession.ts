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
import { type Alias, SHORTEST_ID } from './aliases.js';
import { changedPaths, contentOf, type ResponseContent } from './response.js';
import { isOfRequest, rebinderBack, restated } from './restate.js';
import { clientIdsIn, fitsInSession, hasSessionIds, isInSession, nameAliases } from './session-steps.js';
import { withoutSecrets } from './stored-secrets.js';

// What to write where a new recording takes the place of an old one. Whichever side of the old one still holds is kept,
// with the per-run values of its own run. The result is checked against the new request and reply before it is used.

/** What stands for a new recording in its cassette. */
export interface Successor {
  /** The old entry's own exchange, where nothing needs writing. */
  exchange: Exchange;
  /** Present where the old reply is kept. */
  aliases?: Alias[];
  /** Its request, and how the new one compares with that, unless it is the new recording as it came. */
  stored?: StoredRequest;
  comparison?: Comparison;
}

/** Whether a difference only follows from a new reply earlier in the conversation. */
const isInherited = ({ kind }: Difference): boolean => kind === 'history' || kind === 'reasoning' || kind === 'quotes';

const opened = (exchange: Exchange, rebinder?: Rebinder): Recording => {
  const recording = openRecording(exchange, exchange.wire ?? {});
  return rebinder ? reboundRecording(recording, rebinder) : recording;
};

/** A block without the values that a provider draws anew each time. It still says which of them it has. */
const withoutIds = ({ id, signature, encrypted, ...content }: Block): Record<string, string | number | boolean> =>
  JSON.parse(JSON.stringify({ ...content, id: Boolean(id), signed: Boolean(signature ?? encrypted) }));

const outcomeOf = ({ wire = {}, finish, end = 'complete' }: Exchange): string =>
  [wire.status, wire.framing, wire.headers?.['content-type']?.split(';')[0], finish, end, wire.socket?.place].join();

/** Whether a new recording came by the same route as an old one. A server on this machine may have a new port. */
function isSameRoute(was: Wire, is: Wire): boolean {
  const routeOf = ({ origin, upstream }: Wire): string => `${origin?.replace(/:\d+$/, '')} ${upstream === undefined}`;
  return routeOf(was) === routeOf(is) || (was.origin === undefined && is.upstream !== undefined);
}

const hasDigestedResults = (exchange: Exchange): boolean =>
  messagesIn(exchange).some((message) => !isWords(message) && readAbridged(message.result ?? '') !== undefined);

/** What two replies with the same blocks give out, side by side. */
function issuedBy({ reply: old }: Recording, { reply: fresh }: Recording): (string | undefined)[][] {
  const inBlocks = fresh.blocks.flatMap((block, at) =>
    (['id', 'signature', 'encrypted', 'reasoning'] as const).map((key) => [block[key], old.blocks[at]?.[key]]),
  );
  return [...inBlocks, [fresh.id, old.id]];
}

const aliasesOf = (pairs: (string | undefined)[][]): Alias[] =>
  pairs.filter((pair): pair is Alias => pair.every(Boolean));

/** Whether two replies of a model hold the same around their words, apart from numbers. Their frames need no reading then. */
function haveSameFrames(one: Recording, other: Recording): boolean {
  const framesOf = ({ wire: { shapes, repeats, noise, headers } }: Recording): string =>
    JSON.stringify([shapes, repeats, noise, headers?.location]).replace(/(?<=\w\\": ?)\d+(?=[,}])/g, '');
  return one.reply.blocks.length > 0 && !one.wire.socket && framesOf(one) === framesOf(other);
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
    if (isInSession(this.#fresh) && !fitsInSession(entry, this.#fresh)) return undefined;
    const recorded = this.#store.stored.of(entry);
    const comparison = this.#compare(recorded);
    const aliases = this.#sameReply(entry.exchange, comparison);
    if (!aliases || !this.#mayKeep(recorded)) return undefined;
    const exchange = this.#withRequest(recorded, comparison);
    if (exchange !== entry.exchange && isInSession(exchange)) return undefined;
    if (exchange === entry.exchange)
      return this.#agreesWithChain(comparison) ? { exchange, aliases, stored: recorded, comparison } : undefined;
    if (!comparison.differences.filter(isOfRequest).every(isInherited) && exchange.usage && this.#fresh.usage)
      exchange.usage = this.#fresh.usage;
    const checked = this.#checked(entry, exchange);
    return checked && this.#sameReply(exchange, checked.comparison) && { ...checked, aliases };
  }

  /** The new reply in an old recording's run, with the old request if that still holds. */
  replacing(entry: Entry): Successor | undefined {
    const recorded = this.#store.stored.of(entry);
    if (recorded.isFormat1 || !this.#mayKeep(recorded)) return undefined;
    const comparison = this.#compare(recorded);
    return this.#backdated(recorded, comparison, this.#withRequest(recorded, comparison));
  }

  /** The new recording in the run of the step that it continues, so that the two agree on each per-run value. */
  following(parent: StoredRequest): Successor | undefined {
    const comparison = this.#compare(parent);
    return this.#backdated(parent, comparison, { ...this.#restated(parent, comparison), varies: this.#fresh.varies });
  }

  /** The new reply to a request of an earlier run, provided that replay would send that reply byte for byte. */
  #backdated(recorded: StoredRequest, { pairs }: Comparison, asked: Exchange): Successor | undefined {
    const [live, fresh, { entry }] = [this.#live, this.#fresh, recorded];
    // A mark says only what a value looks like, which is too little to find it in a new reply.
    if (pairs.some(({ kind }) => kind === 'learned') || isInSession(fresh)) return undefined;
    const { marker, varies, http, earlier, prompt, later, body, request } = asked;
    const said = this.#storedBeside(entry, fresh);
    const [then, now] = [recorded.run.moment, live.run.moment];
    const showsClock = pairs.some(({ kind }) => isClock(kind));
    // A date that the model has worked out from today's cannot be moved back with it.
    if (showsClock && said.mayNameDate && then && now && dayOf(then) !== dayOf(now)) return undefined;
    const { reply, wire } = opened(fresh, rebinderBack(live, recorded, pairs, said.replyAndFrames));
    const { wire: former = {} } = entry.exchange;
    // A new port of the same host matters only where the reply links to it.
    const keepsRoute = former.origin && isSameRoute(former, wire) && !said.replyAndFrames.includes(wire.origin ?? '');
    const route = keepsRoute && { origin: former.origin, upstream: former.upstream };
    const clock = showsClock ? entry.run.at : wire.clock;
    const exchange = {
      ...fresh,
      ...{ marker, varies, http, earlier, prompt, later, body, request },
      reply: fresh.reply && reply.blocks,
      wire: { ...wire, ...route, clock, headers: fresh.wire?.headers && wire.headers },
    };
    const checked = this.#checked(entry, exchange);
    const [served, received] = [opened(exchange, checked?.comparison.rebinder), opened(fresh)].map(renderRecording);
    return checked && received && served?.body.equals(received.body) ? checked : undefined;
  }

  #storedBeside({ cassette, bytes }: Entry, exchange: Exchange): StoredRequest {
    return new StoredRequest(new Entry(cassette, bytes, exchange), this.#live.rules);
  }

  #compare(recorded: StoredRequest): Comparison {
    return compare(recorded, this.#live, { ...this.#store.optionsFor(this.#live), rules: this.#live.rules });
  }

  /** An exchange as the successor, provided that the new request matches it. */
  #checked(entry: Entry, exchange: Exchange): (Successor & { comparison: Comparison }) | undefined {
    const stored = this.#storedBeside(entry, exchange);
    const comparison = this.#compare(stored);
    const matches = !comparison.differences.some(isOfRequest) && this.#agreesWithChain(comparison);
    return matches ? { exchange, stored, comparison } : undefined;
  }

  /** A request that continues a reply by its id inherits that one's pairs, so it may have no other for the same values. */
  #agreesWithChain({ pairs }: Comparison): boolean {
    const { continued } = this.#live;
    const inherited = new Set(this.#store.chains.inheritedBy(this.#live)?.map(({ to }) => to));
    const own = continued ? pairs.filter(({ kind, to }) => !isClock(kind) && !inherited.has(to)) : [];
    const held = own.length > 0 ? JSON.stringify(continued?.state.held) : '';
    return !own.some(({ to }) => to.length >= SHORTEST_ID && held.includes(to));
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
      !recorded.isFormat1 &&
      sameJson([was.previous, was.signatures, was.violations], [previous, signatures, violations]);
    return holds ? exchange : this.#restated(recorded, comparison);
  }

  #restated(recorded: StoredRequest, comparison: Comparison): Exchange {
    const { stream, signatures, violations } = this.#fresh.request ?? {};
    const version = restated(this.#live, recorded, comparison);
    const [was, is] = [recorded.previous, this.#live.previous];
    // A reply echoes the id of the one that it continues.
    const shapes = version.wire?.shapes?.map((shape) =>
      typeof shape === 'string' && was && is ? shape.replaceAll(`"${was}"`, () => `"${is}"`) : shape,
    );
    return {
      ...version,
      request: { ...version.request, stream, signatures, violations },
      wire: { ...version.wire, shapes },
    };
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
    if (haveSameFrames(old, fresh)) return renderRecording(old) && aliasesOf(issuedBy(old, fresh));
    this.#content ??= contentOf(fresh);
    const [was, is] = [contentOf(old), this.#content];
    const mayDiffer = (path: string): boolean => hasSessionIds(exchange) && is?.ids.has(path) === true;
    if (!was || !is || !changedPaths(was, is).every(mayDiffer)) return undefined;
    const hasSameFields = was.fields.size === is.fields.size && [...was.fields].every((path) => is.fields.has(path));
    if (!hasSameFields) return undefined;
    const { previous, call } = this.#live;
    const inFrames = [...is.ids]
      .flatMap(([path, ids]) => ids.map((id, at) => [id, was.ids.get(path)?.[at]]))
      .filter(([id, former]) => id !== former && id !== previous);
    // An id that the request holds is not the provider's own: the reply cites another of the app's documents.
    const echoed = clientIdsIn(this.#fresh);
    if (inFrames.some(([id = '']) => !echoed.includes(id) && call.bytes.includes(`"${id}"`))) return undefined;
    return aliasesOf([...inFrames, ...issuedBy(old, fresh), ...nameAliases(exchange, this.#fresh)]);
  }
}
